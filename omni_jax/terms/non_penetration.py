"""No part of the robot is inside the ground, the terrain, the object or another part."""

from dataclasses import replace

from omni_jax.scene.contacts import Contacts, Movers
from omni_jax.terms.term import Constraint, ContactTerm, Proximity

TOLERANCE = 1e-3
STIFFNESS, STRENGTH = 1e5, 200.0
SELF_COLLISION = "self-collision"
_APART = Constraint(TOLERANCE, STIFFNESS, STRENGTH, "m", lower=0.0)


def _all_patches(proximity: Proximity, obstacle: int, data: None) -> tuple[tuple[int, ...], Contacts]:
    return proximity.links, proximity.contacts[obstacle]


def non_penetration(mesh_names: list[str]) -> list[ContactTerm]:
    """One term for the ground, and one for each of the problem's meshes."""
    names = ["ground", *mesh_names]
    return [ContactTerm(f"{name} penetration", _all_patches, _APART, choice=i) for i, name in enumerate(names)]


def _with_itself(proximity: Proximity, choice: None, data: None) -> tuple[Movers, Contacts]:
    assert proximity.own is not None, "the problem has no hulls"
    return proximity.own


def self_collision() -> ContactTerm:
    """Each hull is about a millimetre larger than its shape, so most of the tolerance is not real overlap."""
    return ContactTerm(SELF_COLLISION, _with_itself, replace(_APART, tolerance=2 * TOLERANCE))
