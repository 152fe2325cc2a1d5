"""What a simulator needs to know of a scene, and its meshes do not say."""

import math
from dataclasses import dataclass

from omni_jax.errors import InputError

GRAVITY = 9.81


@dataclass(frozen=True)
class Physics:
    object_mass: tuple[float, ...] | float = (2.0,)
    """Kilograms, for each object in turn. The last also serves any further ones."""
    friction: float = 0.8
    """The coefficient of friction of all contacts."""

    def __post_init__(self) -> None:
        if not self.masses or not all(0 < mass < math.inf for mass in self.masses):
            raise InputError(f"--object-mass must be kilograms above zero, not {self.object_mass}")
        if not 0 < self.friction <= 10:
            raise InputError(f"--friction must be above 0 and at most 10, not {self.friction:g}")

    @property
    def masses(self) -> tuple[float, ...]:
        return (self.object_mass,) if isinstance(self.object_mass, int | float) else tuple(self.object_mass)

    def mass_of(self, number: int) -> float:
        return self.masses[min(number, len(self.masses) - 1)]
