"""No part of the robot is inside the ground, the terrain or the object."""

from omni_jax.scene.contacts import Contacts
from omni_jax.terms.term import Constraint, ContactTerm, Proximity

TOLERANCE = 1e-3
STIFFNESS, STRENGTH = 1e5, 200.0


def _all_patches(proximity: Proximity, obstacle: int) -> tuple[tuple[int, ...], Contacts]:
    return proximity.links, proximity.contacts[obstacle]


def non_penetration(mesh_names: list[str]) -> list[ContactTerm]:
    """One term for the ground, and one for each of the problem's meshes."""
    role = Constraint(TOLERANCE, STIFFNESS, STRENGTH, "m", lower=0.0)
    names = ["ground", *mesh_names]
    return [ContactTerm(f"{name} penetration", _all_patches, role, choice=i) for i, name in enumerate(names)]
