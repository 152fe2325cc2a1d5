"""No part of the robot is inside the ground, the terrain, an object or another part."""

from dataclasses import replace

import numpy as np
from jax import Array

from omni_jax.geometry.vectors import stage
from omni_jax.scene.contacts import Contacts, Links, Movers
from omni_jax.terms.term import Constraint, ContactTerm, Groups, Proximity

TOLERANCE = 1e-3
STIFFNESS, STRENGTH = 1e5, 200.0
SELF_COLLISION = "self-collision"
_APART = Constraint(TOLERANCE, STIFFNESS, STRENGTH, "m", lower=0.0)


def _all_patches(proximity: Proximity, choice: tuple[int, Groups], gaps: Array | None) -> tuple[Links, Contacts]:
    obstacle, groups = choice
    contacts = proximity.contacts[obstacle]
    if gaps is None:
        return proximity.links, contacts
    group_of = np.full(contacts.distance.shape[:2], len(groups))
    for number, group in enumerate(groups):
        group_of.flat[[*group]] = number
    return proximity.links, replace(contacts, distance=contacts.distance - stage(gaps.T)[group_of])


def non_penetration(mesh_names: list[str], groups: Groups = (), gaps: np.ndarray | None = None) -> list[ContactTerm]:
    """One term for the ground, and one for each of the problem's meshes.

    `gaps` (frames, groups + 1) is how far from them each of the `groups` of patches keeps, and then all others.
    """
    names = ["ground", *mesh_names]
    return [ContactTerm(f"{name} penetration", _all_patches, _APART, (i, groups), gaps) for i, name in enumerate(names)]


def _with_itself(proximity: Proximity, choice: None, data: None) -> tuple[Movers, Contacts]:
    assert proximity.own is not None, "the problem has no hulls"
    return proximity.own


def self_collision() -> ContactTerm:
    """Each hull is about a millimetre larger than its shape, so most of the tolerance is not real overlap."""
    return ContactTerm(SELF_COLLISION, _with_itself, replace(_APART, tolerance=2 * TOLERANCE))
