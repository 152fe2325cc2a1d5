"""Steer limbs that start deep inside a mesh back out the way they went in.

The nearest face is a poor guide for them. It can be the far side of a slab, or the wall under a ledge.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from omni_jax.geometry.vectors import Vec3, fold, select, stage
from omni_jax.robot.tree import Tree
from omni_jax.scene.contacts import Contacts

_SHALLOW = 0.015
"""Metres. Contacts within about this of the surface are where a limb goes in."""
_PARENT_SHARE = 0.6


def _kinship(tree: Tree, links: tuple[int, ...]) -> np.ndarray:
    """(packs, packs): how much the second pack's way in counts for the first. It fades up the chain toward the base."""
    share = np.eye(len(tree.parents), dtype=np.float32)
    for link, parent in enumerate(tree.parents[1:], start=1):
        share[link] += _PARENT_SHARE * share[parent]
    return share[np.ix_(links, links)]


def toward_way_in(contacts: Contacts, tree: Tree, links: tuple[int, ...], undersides_below: Array) -> Vec3:
    """Better normals: undersides below the given height push up, and deep contacts follow the shallow ones."""
    far_side = (contacts.normal.z < -0.5) & (contacts.point.z < undersides_below)
    normal = stage(select(far_side, -contacts.normal, contacts.normal))
    votes = normal * stage(jnp.exp(-jnp.square(contacts.distance / _SHALLOW)))
    way_in = stage(votes.map(lambda part: _kinship(tree, links) @ fold(jnp.add, part)))
    follows = (contacts.distance < -_SHALLOW) & (way_in.norm() > 0.1)
    return select(follows, way_in.unit(), normal)
