"""Bring each limb to the human's side of what is next to it, before collisions are looked for.

A collision only pushes a limb out by the nearest way. An arm that starts across a chair's leg would end up inside of it
in some frames and outside in others.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from omni_jax.geometry.vectors import argmin, total
from omni_jax.robot.tree import Sites
from omni_jax.terms.places import Places, dots, rotated
from omni_jax.terms.term import Cost, Frame, Term

LIMBS, JOINTS = 4, 4
_CLEARANCE, _SOFT = 0.02, 0.008
"""Metres from a limb's axis, and over which the push sets in: one that switched on and off would make it rattle."""


def nearest_on_limbs(joints: Array, points: Array) -> Array:
    """For chains (..., JOINTS, 3) and points (..., 3): the weights on the joints that give the nearest point."""
    along, offsets = jnp.diff(joints, axis=-2), points[..., None, :] - joints[..., :-1, :]
    shares = jnp.clip(dots(offsets, along) / (dots(along, along) + 1e-12), 0, 1)
    aside = offsets - shares[..., None] * along
    bone = argmin(dots(aside, aside) + np.array([[0, 9, 9], [9, 0, 0], [9, 0, 0]]), -1)[..., None]
    place = bone + jnp.take_along_axis(shares, bone, -1)
    return jnp.maximum(1 - jnp.abs(place - jnp.arange(JOINTS)), 0)


def _overstep(frame: Frame, fences: Places, params: Array) -> Array:
    joints = frame.positions.reshape(LIMBS, 1, JOINTS, 3)
    point = rotated(fences.world_from_body, fences.point) + fences.world_from_body[..., 3]
    point, normal = (each.reshape(LIMBS, -1, 3) for each in (point, rotated(fences.world_from_body, fences.normal)))
    weights = nearest_on_limbs(jax.lax.stop_gradient(joints), point)
    on_limb = total(weights[..., i, None] * joints[:, :, i] for i in range(JOINTS))
    return params[1] * jax.nn.softplus((params[0] - dots(on_limb - point, normal)) / params[1]).ravel()


def same_sides(limbs: Sites, fences: Places, share: np.ndarray, weight: float) -> Term:
    """Each limb has as many fences: points of the scene, with the direction in which the limb passes them."""
    return Term("same sides", _overstep, Cost(weight), sites=limbs, data=fences, active=share, params=np.array([_CLEARANCE, _SOFT]), scaffold=True)
