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


def _margins(choice: tuple[int, Groups], gaps: Array | None, shape: tuple[int, ...]) -> Array | float:
    if gaps is None:
        return 0.0
    group_of = np.full(shape[:2], len(choice[1]))
    for number, group in enumerate(choice[1]):
        group_of.flat[[*group]] = number
    return stage(gaps.T)[group_of]


def _all_patches(proximity: Proximity, choice: tuple[int, Groups], gaps: Array | None) -> tuple[Links, Contacts]:
    contacts = proximity.contacts[choice[0]]
    return proximity.links, replace(
        contacts, distance=contacts.distance - _margins(choice, gaps, contacts.distance.shape)
    )


def non_penetration(mesh_names: list[str], groups: Groups = (), gaps: np.ndarray | None = None) -> list[ContactTerm]:
    """One term for the ground, and one for each of the problem's meshes.

    `gaps` (frames, groups + 1) is how far from them each of the `groups` of patches keeps, and then all others, where
    there is room: an arm that is wedged between a chair and the chest only has to stay out of both.
    """
    names = ["ground", *mesh_names]
    return [
        ContactTerm(f"{name} penetration", _all_patches, _APART, (i, groups), gaps, margins=_margins)
        for i, name in enumerate(names)
    ]


def _with_itself(proximity: Proximity, choice: None, data: None) -> tuple[Movers, Contacts]:
    assert proximity.own is not None, "the problem has no hulls"
    return proximity.own


def self_collision() -> ContactTerm:
    """Each hull is about a millimetre larger than its shape, so most of the tolerance is not real overlap."""
    return ContactTerm(SELF_COLLISION, _with_itself, replace(_APART, tolerance=2 * TOLERANCE))
