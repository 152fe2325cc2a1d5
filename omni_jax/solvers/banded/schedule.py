"""How the solver's penalties, barrier and damping change from one iteration to the next."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from omni_jax.pytrees import pytree


class Stage(NamedTuple):
    """The schedule at one iteration."""

    firmness: Array
    """The share of its full stiffness that a constraint has."""
    barrier: Array
    leeway: Array
    """Metres that a link may move before its contacts with a mesh are searched for again."""


@pytree
class Schedule:
    """All of it is traced, so a change compiles nothing. Counts after `warm_up` start at its end."""

    most_iterations: int = 100
    warm_up: int = 5
    """Iterations with only the costs and the joints' limits. The first guess is too rough for contacts to mean much."""
    escape: int = 9
    """Iterations in which a limb that is deep in a mesh is steered back out the way it went in."""
    thorough: int = 5
    """From this iteration on, contacts with a rough mesh are also checked against its peaks."""
    first_firmness: float = 5e-4
    firmness_growth: float = 2.1
    first_barrier: float = 2e-3
    barrier_decay: float = 0.5
    last_barrier: float = 2e-5
    first_leeway: float = 0.02
    leeway_decay: float = 0.7
    last_leeway: float = 5e-4
    first_damping: float = 0.2
    least_damping: float = 0.02
    longest_step: float = 0.7
    """Radians or metres, for any one coordinate."""
    stall: float = 4e-3
    """Once an iteration changes the cost by less than this share, or after `patience`, the damping is raised until
    the motion comes to rest and only the constraints still move it."""
    patience: int = 30
    step_tolerance: float = 3e-3
    """The solve has converged when the constraints hold and the last step's RMS is below this."""

    def at(self, iteration: Array) -> Stage:
        since = jnp.maximum(iteration - self.warm_up, 0)
        return Stage(
            jnp.minimum(self.first_firmness * self.firmness_growth**since, 1),
            jnp.maximum(self.first_barrier * self.barrier_decay**since, self.last_barrier),
            jnp.maximum(self.first_leeway * self.leeway_decay**since, self.last_leeway),
        )

    def stalled(self, iteration: Array, last_cost: Array, cost: Array) -> Array:
        """A steady cost means little while the constraints are still soft."""
        steady = (self.at(iteration).firmness > 0.1) & (jnp.abs(cost - last_cost) < self.stall * cost)
        return steady | (iteration >= self.warm_up + self.patience)
