"""One iteration. docs/method.md derives it."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.vectors import select
from omni_jax.problem.problem import Problem
from omni_jax.robot.kinematics import advance, link_poses, site_points
from omni_jax.solvers.banded import lagrangian
from omni_jax.solvers.banded.collisions import Collisions, crossing_depths, first_collisions, proximity, track
from omni_jax.solvers.banded.damping import Damping, first_damping, limit_step
from omni_jax.solvers.banded.hardware import Hardware
from omni_jax.solvers.banded.linearize import (
    AnyRows,
    ContactRows,
    LooseRows,
    Posed,
    linearize,
    linearize_contacts,
    pose,
    predict,
)
from omni_jax.solvers.banded.normal_equations import Load, assemble
from omni_jax.solvers.banded.schedule import Schedule, Stage
from omni_jax.solvers.solution import CROSSING, CROSSING_TOLERANCE, Solution
from omni_jax.terms.term import AnyTerm, Constraint, ContactTerm, Cost, Sparsity, Term


class State(NamedTuple):
    iteration: Array
    progress: Array
    """See `Schedule.pace`."""
    trajectory: Array
    duals: dict[str, lagrangian.Duals]
    scene: Collisions
    damping: Damping
    cost: Array
    best: Solution
    best_excess: Array


def _real_frames(problem: Problem) -> Array:
    return jnp.arange(len(problem.start)) < problem.frames


def _step_rms(problem: Problem, step: Array) -> Array:
    return jnp.sqrt(jnp.square(step).sum() / (problem.frames * problem.tree.dofs))


def _linearize(problem: Problem, posed: Posed, scene: Collisions, escaping: Array | bool) -> list[AnyRows]:
    near = proximity(problem, scene, posed.poses, escaping)
    return [
        linearize_contacts(term, near, posed) if isinstance(term, ContactTerm) else linearize(term, posed)
        for term in problem.terms
    ]


def _gaps(problem: Problem, rows: list[AnyRows]) -> dict[str, Array]:
    return {
        term.name: row.values.min(axis=0).T
        for term, row in zip(problem.terms, rows)
        if isinstance(term, ContactTerm) and isinstance(term.role, Cost)
    }


def _first_iteration(term: AnyTerm, schedule: Schedule) -> int:
    early = isinstance(term, Term) and (isinstance(term.role, Cost) or term.sparsity is Sparsity.PER_JOINT)
    return 0 if early else schedule.warm_up


def _duals(term: AnyTerm, row: AnyRows, schedule: Schedule, stage: Stage, state: State) -> lagrangian.Duals:
    """They begin afresh until the term's first iteration, and for contacts until the first search."""
    assert isinstance(term.role, Constraint)
    afresh = state.iteration <= _first_iteration(term, schedule) + isinstance(row, ContactRows) * schedule.unsearched
    duals = state.duals[term.name]
    if isinstance(row, LooseRows) and (slots := row.came_from) is not None:
        afresh |= slots < 0
        duals = jax.tree.map(lambda part: jnp.take_along_axis(part, slots[None], 1, mode="clip"), duals)
    return select(afresh, lagrangian.first_duals(term.role, row.values, stage), duals)


def _keep_best(
    problem: Problem, schedule: Schedule, state: State, cost: Array, misses: dict, gaps: dict
) -> tuple[Solution, Array]:
    """The latest iterate of those that miss the constraints least."""
    tolerances = {term.name: term.role.tolerance for term in problem.terms if isinstance(term.role, Constraint)}
    excess = sum((jnp.maximum(misses[name] / tolerances[name] - 1, 0).sum() for name in misses), 0 * cost)
    trusted = state.iteration >= schedule.warm_up + jnp.maximum(schedule.thorough, schedule.scaffold)
    excess = jnp.where(trusted, excess, jnp.inf)
    converged = (excess == 0) & (_step_rms(problem, state.damping.last_step) < schedule.step_tolerance)
    now = Solution(state.trajectory, misses, gaps, cost, excess == 0, converged, state.iteration)
    better = (excess <= state.best_excess) & ~state.best.converged  # under vmap, a finished lane may run on
    return select(better, (now, excess), (state.best, state.best_excess))


def _step(
    problem: Problem,
    schedule: Schedule,
    hardware: Hardware,
    posed: Posed,
    rows: list[AnyRows],
    loads: list[Load],
    cost: Array,
    state: State,
) -> State:
    bands, gradient = assemble(zip(rows, loads), posed, state.damping.values)
    # The last iteration only confirms the one before it, and needs no step.
    step = hardware.linear_solver(bands, -gradient, hardware.most(jnp.where(state.best.converged, 0, problem.frames)))
    step, damping = limit_step(schedule, state.damping, step, schedule.stalled(state.progress, state.cost, cost))
    stage = schedule.at(state.progress)
    duals = {
        term.name: lagrangian.next_duals(
            term.role, row.values, predict(row, posed, step), state.duals[term.name], stage
        )
        for term, row in zip(problem.terms, rows)
        if isinstance(term.role, Constraint)
    }
    progress = state.progress + (state.iteration >= schedule.warm_up) * schedule.pace(_step_rms(problem, step))
    trajectory = advance(state.trajectory, step)
    return State(
        state.iteration + 1, progress, trajectory, duals, state.scene, damping, cost, state.best, state.best_excess
    )


def iterate(problem: Problem, schedule: Schedule, hardware: Hardware, state: State) -> State:
    stage, since = schedule.at(state.progress), state.iteration - schedule.warm_up
    posed = pose(problem.tree, state.trajectory)
    unfinished = _real_frames(problem) & ~state.best.converged
    scene = track(problem, schedule, hardware.worker, state.scene, posed.poses, since, unfinished)
    rows = _linearize(problem, posed, scene, escaping=since < schedule.escape)

    loads: list[Load] = []
    duals, misses, cost = {}, {}, jnp.zeros_like(state.cost)
    for term, row in zip(problem.terms, rows):
        active = lagrangian.activity(term, _real_frames(problem))
        begun = active * (state.iteration >= _first_iteration(term, schedule))
        if isinstance(term, Term) and term.scaffold:
            begun *= schedule.scaffolding(since)
        if isinstance(term.role, Constraint):
            duals[term.name] = _duals(term, row, schedule, stage, state)
            misses[term.name] = lagrangian.misses(term, row.values, active, len(state.trajectory))
            loads.append(lagrangian.constraint_load(term.role, row.values, begun, duals[term.name], stage))
        else:
            loads.append(lagrangian.cost_load(term.role, row.values, begun))
            cost += jnp.vdot(loads[-1].force, row.values) / problem.frames
    best, excess = _keep_best(problem, schedule, state, cost, misses, _gaps(problem, rows))

    state = state._replace(duals=duals, scene=scene, best=best, best_excess=excess)
    return _step(problem, schedule, hardware, posed, rows, loads, cost, state)


def first_state(problem: Problem, schedule: Schedule) -> State:
    def shapes() -> tuple[dict[str, lagrangian.Duals], dict[str, Array]]:
        rows = _linearize(problem, posed, scene, escaping=False)
        duals = {
            term.name: lagrangian.first_duals(term.role, row.values, schedule.at(zero))
            for term, row in zip(problem.terms, rows)
            if isinstance(term.role, Constraint)
        }
        return duals, _gaps(problem, rows)

    start, count, no = jnp.asarray(problem.start), jnp.zeros((), int), jnp.zeros((), bool)
    zero, zeros = jnp.zeros((), start.dtype), jnp.zeros((len(start), problem.tree.dofs), start.dtype)
    posed = pose(problem.tree, start)
    scene = first_collisions(problem, posed.poses)
    duals, gaps = jax.tree.map(jnp.zeros_like, jax.eval_shape(shapes))  # each is set before it is first used
    best = Solution(start, dict.fromkeys(duals, zeros[:, 0] + jnp.inf), gaps, zero, no, no, count)
    return State(count, zero, start, duals, scene, first_damping(schedule, zeros), zero, best, zero + jnp.inf)


def finish(problem: Problem, hardware: Hardware, state: State) -> Solution:
    """The best iterate, with what is measured only once."""
    best, poses = state.best, link_poses(problem.tree, state.best.trajectory)
    if problem.obstacles:
        depths = crossing_depths(problem, hardware.worker, state.scene, poses, _real_frames(problem))
        feasible = best.feasible & (depths.max() <= CROSSING_TOLERANCE)
        best = replace(best, misses=best.misses | {CROSSING: depths}, feasible=feasible)
    contacts = tuple(tracker.witness for tracker in state.scene.trackers)
    return replace(best, contacts=contacts, watched=site_points(problem.watched, poses).T)
