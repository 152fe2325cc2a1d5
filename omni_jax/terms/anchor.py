"""Hold a variant to its nominal solution. Left free, the robot would move along with the object and do nothing new."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.poses import as_matrices
from omni_jax.pytrees import AnyArray
from omni_jax.robot.tree import Sites
from omni_jax.terms.smoothness import base_coordinates, base_cost
from omni_jax.terms.term import Constraint, Cost, Frame, Sparsity, Term

VARIANTS_ONLY = BASE_ANCHOR, _LEG_ANCHOR, _JOLTS, _FEET = "base anchor", "leg anchor", "base jolts", "feet start"
_LEVER = 0.1
"""Metres that a turn of a foot by one radian counts as."""
_JOLT_SECONDS = 0.155
"""An acceleration counts as itself times the square of this."""


def _from_base(frame: Frame, nominal: tuple[Array, Array], params: None) -> Array:
    origin, rotation = nominal
    return base_coordinates(frame) - base_coordinates(frame._replace(positions=origin[None], rotations=rotation[None]))


def _from_joints(frame: Frame, nominal: Array, params: None) -> Array:
    return frame.joints - nominal


def toward_nominal(nominal: np.ndarray, legs: np.ndarray, share: np.ndarray, weight: float) -> list[Term]:
    """Draw the base and the joints flagged in `legs` toward a trajectory, with `share` of the weight in each frame."""
    base, active = as_matrices(nominal[:, :7]), share[:, None]
    base_role = base_cost(weight, weight / 4)  # the paper's weight is on a quaternion, which turns by half the angle
    return [
        Term(
            BASE_ANCHOR,
            _from_base,
            base_role,
            data=(base[..., 3], base[..., :3]),
            active=active,
            sparsity=Sparsity.BASE,
        ),
        Term(
            _LEG_ANCHOR,
            _from_joints,
            Cost(weight * legs),
            data=nominal[:, 7:],
            active=active,
            sparsity=Sparsity.PER_JOINT,
        ),
    ]


def _added_acceleration(first: Frame, middle: Frame, last: Frame, nominal: Array, fps: Array) -> Array:
    return (first.positions[0] - 2 * middle.positions[0] + last.positions[0] - nominal) * fps**2


def as_smooth_as(nominal: np.ndarray, fps: float, weight: float) -> Term:
    """A body that strains toward a moved object would leap at the moment that a foot is let go."""
    bends = np.pad(np.diff(nominal[:, :3], 2, axis=0), ((2, 0), (0, 0)))
    role = Cost(weight * _JOLT_SECONDS**4)
    return Term(_JOLTS, _added_acceleration, role, 3, data=bends, params=fps, sparsity=Sparsity.BASE)


def _from_places(frame: Frame, data: None, places: tuple[Array, Array]) -> Array:
    positions, rotations = places
    turns = jnp.cross(rotations, frame.rotations, axis=1).sum(axis=2) / 2
    return jnp.concatenate([frame.positions - positions, _LEVER * turns], axis=1).ravel()


def first_feet(soles: Sites, poses: Float[np.ndarray, "feet 3 4"], raised: np.ndarray) -> Term:
    """The feet start at `poses`. One that is `raised` on terrain keeps its place and heading, and follows the slope."""
    active = np.where(raised[:, None], [1.0, 1, 0, 0, 0, 1], 1).reshape(1, -1)
    role = Constraint(tolerance=5e-4, stiffness=1e7, strength=1e4, unit="m")
    places = (poses[..., 3], poses[..., :3])
    return Term(_FEET, _from_places, role, sites=soles, params=places, active=active, leading=1)


def with_shifted_base(term: Term, shift: Float[AnyArray, "frames 3"]) -> Term:
    return replace(term, data=(term.data[0] + shift, term.data[1]))
