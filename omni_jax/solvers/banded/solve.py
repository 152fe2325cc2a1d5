"""The solver's loop, for one problem and for many together. Both are pure functions.

Compile them with `hardware.compiled` to get their full speed.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool

from omni_jax.problem.problem import Problem
from omni_jax.solvers.banded.hardware import Hardware, this_hardware
from omni_jax.solvers.banded.iteration import State, Stepper, finish, first_state, iterate
from omni_jax.solvers.banded.schedule import Schedule
from omni_jax.solvers.solution import Solution

_LANES = "lanes"
_IN_STEP = State(None, *[0] * (len(State._fields) - 1))  # type: ignore[arg-type]
"""`vmap` axes. The lanes share their iteration count, so what depends on it stays a branch and is not run both ways."""


def last_state(problem: Problem, schedule: Schedule, hardware: Hardware, stepper: type[Stepper]) -> State:
    return jax.lax.while_loop(
        lambda state: ~state.best.converged & (state.iteration < schedule.most_iterations),
        partial(iterate, problem, schedule, hardware, stepper),
        first_state(problem, schedule, stepper),
    )


@jax.default_matmul_precision("highest")
def solve(
    problem: Problem,
    schedule: Schedule | None = None,
    hardware: Hardware | None = None,
    stepper: type[Stepper] = Stepper,
) -> Solution:
    hardware = hardware or this_hardware()
    return finish(problem, hardware, last_state(problem, schedule or Schedule(), hardware, stepper))


@jax.default_matmul_precision("highest")
def solve_together(
    problem_of: Callable[[Any], Problem],
    lanes: Any,
    used: Bool[Array, " lanes"],
    schedule: Schedule,
    hardware: Hardware,
    width: int,
    stepper: type[Stepper] = Stepper,
) -> Solution:
    """Solve `problem_of(lane)` for each entry along the first axis of `lanes` that is `used`.

    Each iteration gathers the unfinished lanes, `width` at a time, under one `vmap`. So a lane that has converged costs
    nothing more, and a slow one holds up no others. `width` must divide the number of lanes.
    """
    hardware = hardware._replace(lanes=_LANES)

    def iterate_lane(lane: Any, state: State) -> State:
        return iterate(problem_of(lane), schedule, hardware, stepper, state)

    def iterate_unfinished(states: State) -> State:
        # A group searches for as long as its busiest lane does, and a lane is about as busy as its last step was long.
        busy = jnp.abs(states.damping.last_step).sum(axis=(1, 2))
        queue = jnp.lexsort((-busy, states.best.converged)).reshape(-1, width)

        def iterate_group(group: Array, whole: State) -> State:
            inputs, before = jax.tree.map(lambda part: part[queue[group]], (lanes, whole))
            after = jax.vmap(iterate_lane, (0, _IN_STEP), _IN_STEP, axis_name=_LANES)(
                inputs, before._replace(iteration=states.iteration)
            )
            return jax.tree.map(
                lambda all, part: all.at[queue[group]].set(part, unique_indices=True, mode="promise_in_bounds"),
                whole,
                after._replace(iteration=None),  # type: ignore[arg-type]
            )

        groups = -(-jnp.sum(~states.best.converged) // width)
        after = jax.lax.fori_loop(0, groups, iterate_group, states._replace(iteration=None))  # type: ignore[arg-type]
        return after._replace(iteration=states.iteration + 1)

    first = jax.vmap(lambda lane: first_state(problem_of(lane), schedule, stepper), out_axes=_IN_STEP)(lanes)
    last = jax.lax.while_loop(
        lambda states: ~states.best.converged.all() & (states.iteration < schedule.most_iterations),
        iterate_unfinished,
        first._replace(best=replace(first.best, converged=~used)),
    )
    return jax.vmap(lambda lane, state: finish(problem_of(lane), hardware, state), (0, _IN_STEP), axis_name=_LANES)(
        lanes, last
    )
