"""A trajectory as jaxls variables, and what this package reads of jaxls that is not its public API."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jaxlie
import jaxls
import numpy as np
from jax import Array
from loguru import logger

from omni_jax.robot.tree import BASE_DOFS

logger.disable("jaxls")  # it would describe every problem that is traced


class BaseVar(
    jaxls.Var[jaxlie.SE3], default_factory=jaxlie.SE3.identity, retract_fn=jaxlie.manifold.rplus, tangent_dim=6
):  # type: ignore[call-arg]
    """The base's pose in one frame, whose number is the id. A type of its own leaves `SE3Var`'s ids to users."""


@cache
def joints_var(count: int) -> Any:
    class JointsVar(jaxls.Var[Array], default_factory=lambda: jnp.zeros(count)):  # type: ignore[call-arg]
        """The joints that move, in one frame."""

    return JointsVar


def as_se3(trajectory: Array) -> jaxlie.SE3:
    return jaxlie.SE3(jnp.concatenate([trajectory[:, 3:7], trajectory[:, :3]], axis=1))


def trajectory_values(trajectory: Array, origin: Any = 0.0) -> list[Any]:
    ids, moved = np.arange(len(trajectory)), trajectory.at[:, :3].add(origin)
    return [BaseVar(ids).with_value(as_se3(moved)), joints_var(trajectory.shape[1] - 7)(ids).with_value(moved[:, 7:])]


def turned(rotations: Array, steps: Array) -> Array:
    """Turn the base's part of each row of `steps` (frames, ..., dofs). jaxls has it in the base's frame."""
    base = steps[..., :BASE_DOFS].reshape(len(steps), -1, 3) @ rotations.mT
    return steps.at[..., :BASE_DOFS].set(base.reshape(*steps.shape[:-1], BASE_DOFS))


class Linearized(NamedTuple):
    """Costs at some values. Vectors are flat: each type of variable has its stretch of them."""

    residuals: Array
    jacobian: Any
    problem: Any

    @staticmethod
    def of(costs: Sequence[Any], values: Any) -> Linearized:
        variables = [kind(ids) for kind, ids in values.ids_from_type.items()]
        problem = jaxls.LeastSquaresProblem(costs, variables).analyze()
        found = problem._compute_cost_info(values)
        return Linearized(found.residual_vector, problem._compute_jac_values(values, found.jac_cache), problem)

    def times(self, tangent: Array) -> Array:
        return self.jacobian.multiply(tangent)

    def pull(self, forces: Array) -> Array:
        """The transpose's product."""
        return jax.linear_transpose(self.times, jnp.zeros(self.jacobian.shape[1], forces.dtype))(forces)[0]

    def stretch(self, kind: Any, values: Any) -> slice:
        first = self.problem._tangent_start_from_var_type[kind]
        return slice(first, first + kind.tangent_dim * len(values.ids_from_type[kind]))

    def retract(self, values: Any, tangent: Array) -> Any:
        return values._retract(tangent, self.problem._tangent_ordering)


def last_frames(cost: Any) -> Array:
    """For each of a batch of costs, the last frame that it involves, or 0."""
    ids = [each.id for each in cost._get_variables() if type(each).__module__ == __name__]
    return jnp.stack(jnp.broadcast_arrays(jnp.zeros(cost._get_batch_axes(), int), *ids)).max(axis=0).ravel()


def involved(cost: Any) -> set[Any]:
    """The types of its variables."""
    return {*map(type, cost._get_variables())}
