"""The iteration. docs/method.md derives it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.vectors import select
from omni_jax.problem.problem import Problem
from omni_jax.robot.kinematics import advance
from omni_jax.scene import tracking
from omni_jax.scene.contacts import PackPoses, ground_contacts, pack_poses
from omni_jax.scene.escape import toward_way_in
from omni_jax.solvers.banded import lagrangian
from omni_jax.solvers.banded.damping import Damping, first_damping, limit_step
from omni_jax.solvers.banded.hardware import Hardware, this_hardware
from omni_jax.solvers.banded.linearize import ContactRows, Posed, Rows, linearize, linearize_contacts, pose, predict
from omni_jax.solvers.banded.normal_equations import Load, assemble
from omni_jax.solvers.banded.schedule import Schedule
from omni_jax.solvers.solution import Solution
from omni_jax.terms.term import AnyTerm, Constraint, ContactTerm, Cost, Proximity, Sparsity, Term


class _Scene(NamedTuple):
    trackers: tuple[tracking.Tracker, ...]
    world_from_pack: PackPoses


class _State(NamedTuple):
    iteration: Array
    trajectory: Array
    duals: dict[str, lagrangian.Duals]
    scene: _Scene
    damping: Damping
    cost: Array
    best: Solution
    best_excess: Array


def _real_frames(problem: Problem) -> Array:
    return jnp.arange(len(problem.start)) < problem.frames


def _track(problem: Problem, schedule: Schedule, hardware: Hardware, state: _State, posed: Posed) -> _Scene:
    patches, world_from_pack = problem.patches, pack_poses(problem.patches, posed.poses)
    since = state.iteration - schedule.warm_up

    def track(obstacle: tracking.Obstacle, tracker: tracking.Tracker) -> tracking.Tracker:
        tracker = jax.lax.cond(
            since == 0,
            lambda: tracking.start_tracking(patches, obstacle, world_from_pack),
            lambda: tracking.moved(patches, tracker, state.scene.world_from_pack, world_from_pack),
        )
        effort = tracking.Effort(
            frames=_real_frames(problem),
            leeway=schedule.at(state.iteration).leeway,
            rounds=jnp.select([since < 0, since == 0], [0, 3], 2),  # the first searches start furthest off
            thorough=since >= schedule.thorough,
        )
        return tracking.refresh(patches, obstacle, tracker, world_from_pack, effort, hardware.search_block)

    return _Scene(tuple(map(track, problem.obstacles, state.scene.trackers)), world_from_pack)


def _linearize(problem: Problem, posed: Posed, scene: _Scene, escaping: Array | bool) -> list[Rows | ContactRows]:
    contacts = [ground_contacts(problem.patches, scene.world_from_pack)]
    for obstacle, tracker in zip(problem.obstacles, scene.trackers):
        found = tracking.mesh_contacts(problem.patches, tracker, scene.world_from_pack)
        below = jnp.where(obstacle.surface.on_ground, posed.poses[2, 3, 0], -jnp.inf)
        steer = partial(toward_way_in, tree=problem.tree, links=problem.patches.links, undersides_below=below)
        contacts.append(replace(found, normal=jax.lax.cond(escaping, steer, lambda same: same.normal, found)))
    proximity = Proximity(problem.patches.links, tuple(contacts))
    return [
        linearize_contacts(term, proximity, posed) if isinstance(term, ContactTerm) else linearize(term, posed)
        for term in problem.terms
    ]


def _first_iteration(term: AnyTerm, schedule: Schedule) -> int:
    early = isinstance(term, Term) and (isinstance(term.role, Cost) or term.sparsity is Sparsity.PER_JOINT)
    return 0 if early else schedule.warm_up


def _keep_best(
    problem: Problem, schedule: Schedule, state: _State, cost: Array, misses: dict
) -> tuple[Solution, Array]:
    """The latest iterate of those that miss the constraints least."""
    tolerances = {term.name: term.role.tolerance for term in problem.terms if isinstance(term.role, Constraint)}
    excess = sum((jnp.maximum(misses[name] / tolerances[name] - 1, 0).sum() for name in misses), 0 * cost)
    excess = jnp.where(state.iteration >= schedule.warm_up + schedule.thorough, excess, jnp.inf)
    step_rms = jnp.sqrt(jnp.square(state.damping.last_step).sum() / (problem.frames * problem.tree.dofs))
    converged = (excess == 0) & (step_rms < schedule.step_tolerance)
    now = Solution(state.trajectory, misses, cost, excess == 0, converged, state.iteration)
    return select(excess <= state.best_excess, (now, excess), (state.best, state.best_excess))


def _iterate(problem: Problem, schedule: Schedule, hardware: Hardware, state: _State) -> _State:
    stage, since = schedule.at(state.iteration), state.iteration - schedule.warm_up
    posed = pose(problem.tree, state.trajectory)
    scene = _track(problem, schedule, hardware, state, posed)
    rows = _linearize(problem, posed, scene, escaping=since < schedule.escape)

    loads: list[Load] = []
    duals, misses, cost = {}, {}, jnp.zeros_like(state.cost)
    for term, row in zip(problem.terms, rows):
        active, first = lagrangian.activity(term, _real_frames(problem)), _first_iteration(term, schedule)
        begun = active * (state.iteration >= first)
        if isinstance(term.role, Constraint):
            fresh = lagrangian.first_duals(term.role, row.values, stage)
            duals[term.name] = select(state.iteration <= first, fresh, state.duals[term.name])
            misses[term.name] = lagrangian.misses(term, row.values, active)
            loads.append(lagrangian.constraint_load(term.role, row.values, begun, duals[term.name], stage))
        else:
            loads.append(lagrangian.cost_load(term.role, row.values, begun))
            cost += jnp.vdot(loads[-1].force, row.values) / problem.frames

    bands, gradient = assemble(zip(rows, loads), posed, state.damping.values)
    step = hardware.linear_solver(bands, -gradient, problem.frames)
    step, damping = limit_step(schedule, state.damping, step, schedule.stalled(state.iteration, state.cost, cost))
    for term, row in zip(problem.terms, rows):
        if isinstance(term.role, Constraint):
            predicted = predict(row, posed, step)
            duals[term.name] = lagrangian.next_duals(term.role, row.values, predicted, duals[term.name], stage)
    best = _keep_best(problem, schedule, state, cost, misses)
    return _State(state.iteration + 1, advance(state.trajectory, step), duals, scene, damping, cost, *best)


def _first_state(problem: Problem, schedule: Schedule) -> _State:
    def shapes() -> tuple[dict[str, lagrangian.Duals], _Scene]:
        posed = pose(problem.tree, start)
        world_from_pack = pack_poses(problem.patches, posed.poses)
        trackers = (tracking.start_tracking(problem.patches, each, world_from_pack) for each in problem.obstacles)
        scene = _Scene(tuple(trackers), world_from_pack)
        return {
            term.name: lagrangian.first_duals(term.role, row.values, schedule.at(count))
            for term, row in zip(problem.terms, _linearize(problem, posed, scene, escaping=False))
            if isinstance(term.role, Constraint)
        }, scene

    start, count, no = jnp.asarray(problem.start), jnp.zeros((), int), jnp.zeros((), bool)
    zeros = jnp.zeros((len(start), problem.tree.dofs), start.dtype)
    duals, scene = jax.tree.map(jnp.zeros_like, jax.eval_shape(shapes))  # each is set before it is first used
    best = Solution(start, dict.fromkeys(duals, zeros[:, 0] + jnp.inf), zeros[0, 0], no, no, count)
    return _State(count, start, duals, scene, first_damping(schedule, zeros), zeros[0, 0], best, zeros[0, 0] + jnp.inf)


def solve(problem: Problem, schedule: Schedule | None = None, hardware: Hardware | None = None) -> Solution:
    """A pure function, for `jit` and `vmap`. Compile it with `hardware.compiled` to get its full speed."""
    schedule, hardware = schedule or Schedule(), hardware or this_hardware()
    with jax.default_matmul_precision("highest"):
        return jax.lax.while_loop(
            lambda state: ~state.best.converged & (state.iteration < schedule.most_iterations),
            partial(_iterate, problem, schedule, hardware),
            _first_state(problem, schedule),
        ).best
