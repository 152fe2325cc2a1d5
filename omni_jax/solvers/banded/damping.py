"""Levenberg–Marquardt damping, for each coordinate of each frame by itself.

Every step is taken. One line search for a whole clip would hold all its frames back for the sake of the worst one.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from omni_jax.solvers.banded.schedule import Schedule

_RAISE, _LOWER = 3.0, 0.45
_AFTER_SWING, _HIGHEST_FLOOR, _HIGHEST = 0.1, 30.0, 1e3
_CALM = 1e-3
"""Radians or metres: a smaller step is no swing."""


class Damping(NamedTuple):
    values: Float[Array, "frames dofs"]
    floor: Array
    last_step: Float[Array, "frames dofs"]


def first_damping(schedule: Schedule, zeros: Float[Array, "frames dofs"]) -> Damping:
    return Damping(zeros + schedule.first_damping, zeros[0, 0] + schedule.least_damping, zeros)


def limit_step(schedule: Schedule, damping: Damping, step: Array, stalled: Array) -> tuple[Array, Damping]:
    """Returns the step to take, and the next damping: higher where a coordinate swung back, and lower elsewhere."""
    failed = ~jnp.isfinite(step).all()  # the factorisation ran out of float32's precision
    step = jnp.where(failed, 0, step)
    step *= schedule.longest_step / jnp.maximum(jnp.abs(step).max(axis=1, keepdims=True), schedule.longest_step)
    swung = (step * damping.last_step < -0.3 * damping.last_step**2) & (jnp.abs(step) > _CALM)
    values = jnp.where(swung | failed, jnp.maximum(damping.values * _RAISE, _AFTER_SWING), damping.values * _LOWER)
    settling = stalled | (damping.floor > schedule.least_damping)
    floor = jnp.where(settling, jnp.minimum(damping.floor * _RAISE, _HIGHEST_FLOOR), damping.floor)
    return step, Damping(jnp.clip(values, floor, _HIGHEST), floor, jnp.where(failed, damping.last_step, step))
