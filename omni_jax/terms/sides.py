"""Bring each limb to the human's side of what is next to it, before collisions are looked for.

A collision only pushes a limb out by the nearest way. An arm that starts across a chair's leg would end up inside of it
in some frames and outside in others.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from omni_jax.robot.tree import Sites
from omni_jax.terms.places import Places, dots, rotated
from omni_jax.terms.term import Cost, Frame, Term

STRETCHES = np.array([[0.2, 1.0], [1.0, 1.5], [1.5, 2.0]])
"""Each of these along a limb of the human has one fence. They count bones from the shoulder or the hip."""
JOINTS = 4
"""Along each limb."""
SCAFFOLD = Cost(600.0)
_CLEARANCE, _SOFT = 0.02, 0.008
"""Metres from a limb's axis, and over which the push sets in: one that switched on and off would make it rattle."""


def hinge(excess: Array) -> Array:
    return _SOFT * jax.nn.softplus(excess / _SOFT)


def _nearest_on_bone(start: Array, end: Array, point: Array) -> Array:
    along, offset = end - start, point - start
    return start + along * jnp.clip(dots(offset, along) / (dots(along, along) + 1e-12), 0, 1)[..., None]


def _overstep(frame: Frame, fences: Places, params: None) -> Array:
    """A fence of the lower bone holds whichever is nearer of that and the hand or foot: a robot's is often shorter."""
    joints = frame.positions.reshape(-1, JOINTS, 3).repeat(len(STRETCHES), axis=0)
    bone, each = np.resize(STRETCHES[:, 0].astype(int), len(joints)), np.arange(len(joints))
    point = rotated(fences.world_from_body, fences.point) + fences.world_from_body[..., 3]
    own = _nearest_on_bone(joints[each, bone], joints[each, bone + 1], point) - point
    last = _nearest_on_bone(joints[:, 2], joints[:, 3], point) - point
    offset = jnp.where(((bone > 0) & (dots(last, last) < dots(own, own)))[:, None], last, own)
    return hinge(_CLEARANCE - dots(offset, rotated(fences.world_from_body, fences.normal)))


def same_sides(limbs: Sites, fences: Places, share: np.ndarray) -> Term:
    """A fence is a point of the scene, with the side on which a limb passes."""
    return Term("same sides", _overstep, SCAFFOLD, sites=limbs, data=fences, active=share, scaffold=True)
