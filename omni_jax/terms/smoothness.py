"""Costs on velocity and acceleration, per second, so that the frame rate does not change the answer."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from omni_jax.terms.term import Cost, Frame, Rows, Sparsity, Term


def base_coordinates(frame: Frame) -> Array:
    """The origin and the rotation's entries, scaled so that a small turn by one radian moves them by one."""
    return jnp.concatenate([frame.positions[0], frame.rotations[0].ravel() * 0.5**0.5])


def joint_rates(before: Frame, now: Frame, data: None, fps: Array) -> Array:
    return (now.joints - before.joints) * fps


def _base_rates(before: Frame, now: Frame, data: None, fps: Array) -> Array:
    return (base_coordinates(now) - base_coordinates(before)) * fps


def _joint_accelerations(first: Frame, middle: Frame, last: Frame, data: None, fps: Array) -> Array:
    return (first.joints - 2 * middle.joints + last.joints) * fps**2


def _base_accelerations(first: Frame, middle: Frame, last: Frame, data: None, fps: Array) -> Array:
    return (base_coordinates(first) - 2 * base_coordinates(middle) + base_coordinates(last)) * fps**2


def base_cost(shift: float, turn: float) -> Cost:
    return Cost(np.array([shift] * 3 + [turn] * 9))


def velocity(fps: float, joints: Rows, shift: float, turn: float) -> list[Term]:
    """Weights on the squared speed of the joints, of the base's origin, and of its turning."""
    return [
        Term("joint velocity", joint_rates, Cost(joints), span=2, params=fps, sparsity=Sparsity.PER_JOINT),
        Term("base velocity", _base_rates, base_cost(shift, turn), span=2, params=fps, sparsity=Sparsity.BASE),
    ]


def acceleration(fps: float, joints: Rows, shift: float, turn: float) -> list[Term]:
    """Weights on the squared acceleration of the joints, of the base's origin, and of its turning."""
    base = base_cost(shift, turn)
    return [
        Term("joint acceleration", _joint_accelerations, Cost(joints), span=3, params=fps, sparsity=Sparsity.PER_JOINT),
        Term("base acceleration", _base_accelerations, base, span=3, params=fps, sparsity=Sparsity.BASE),
    ]
