"""The iteration. docs/method.md derives it."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.vectors import select
from omni_jax.problem.problem import Problem
from omni_jax.pytrees import pytree
from omni_jax.robot.kinematics import advance, link_poses, twists
from omni_jax.scene import tracking
from omni_jax.scene.contacts import ground_contacts, pack_poses
from omni_jax.solvers.banded import lagrangian
from omni_jax.solvers.banded.linear import solve_by_halving, solve_in_sequence
from omni_jax.solvers.banded.linearize import ContactRows, Motion, Rows, linearize, linearize_contacts, predict
from omni_jax.solvers.banded.normal_equations import assemble
from omni_jax.solvers.solution import Solution
from omni_jax.terms.term import Constraint, ContactTerm, Cost, Proximity, Sparsity


@pytree
class Schedule:
    most_iterations: int = 80
    warm_up: int = 5
    first_firmness: float = 0.002
    growth: float = 1.5
    first_damping: float = 1.0
    least_damping: float = 0.01
    up: float = 3.0
    down: float = 0.6
    longest_step: float = 0.7
    step_tolerance: float = 2e-3
    kick: float = 0.1
    share: float = 0.0
    calm: float = 1e-3
    last_firmness: float = 1.0
    first_barrier: float = 1e-2
    last_barrier: float = 2e-5
    shrink: float = 0.65
    keep: float = 0.2
    thorough: int = 5
    trouble: int = 12
    tlevel: float = 0.7
    tkick: float = 0.1
    escape: int = 6
    linear: float = 3.0
    most: float = 1.0
    anneal: float = 3.0
    soonest: int = 10
    stall: float = 2e-3
    ceiling: float = 30.0
    patience: int = 35
    still: float = 0.01
    shrink2: float = 0.8
    rounds: int = 2


class _State(NamedTuple):
    trajectory: Array
    multipliers: dict[str, Array]
    trackers: tuple[tracking.Tracker, ...]
    world_from_pack: Array
    damping: Array
    step: Array
    best: Solution
    best_score: Array
    iteration: Array
    cost: Array
    floor: Array


DEBUG = False


def _linearized(problem: Problem, motion: Motion, trackers: tuple, world_from_pack: Array, escaping=False) -> list[Rows | ContactRows]:
    ground = ground_contacts(problem.patches, world_from_pack)
    meshes = (tracking.mesh_contacts(problem.patches, o, tracker, world_from_pack, escaping) for o, tracker in zip(problem.obstacles, trackers))
    near = Proximity(problem.patches.links, (ground, *meshes))
    return [
        linearize_contacts(term, near, motion) if isinstance(term, ContactTerm) else linearize(term, motion)
        for term in problem.terms
    ]


def _iterate(problem: Problem, schedule: Schedule, wide: bool, state: _State) -> _State:
    real = jnp.arange(len(problem.start)) < problem.frames
    poses = link_poses(problem.tree, state.trajectory)
    motion = Motion(problem.tree, state.trajectory[:, 7:], poses, twists(problem.tree, poses))
    world_from_pack = pack_poses(problem.patches, poses)
    warm = state.iteration >= schedule.warm_up
    trackers = []
    for obstacle, tracker in zip(problem.obstacles, state.trackers):
        tracker = jax.lax.cond(
            state.iteration == schedule.warm_up,
            lambda t: tracking.start_tracking(problem.patches, obstacle, world_from_pack),
            lambda t: tracking.moved(problem.patches, t, state.world_from_pack, world_from_pack), tracker)
        trackers.append(tracking.refresh(problem.patches, obstacle, tracker, world_from_pack, wanted=real & warm, block=8192 if wide else 256, leeway=jnp.maximum(schedule.still * schedule.shrink2 ** (state.iteration - schedule.warm_up), 5e-4), rounds=jnp.where(state.iteration == schedule.warm_up, 3, schedule.rounds), thorough=state.iteration >= schedule.warm_up + schedule.thorough))
    rows = _linearized(problem, motion, trackers, world_from_pack, state.iteration < schedule.warm_up + schedule.escape)

    since = jnp.maximum(state.iteration - schedule.warm_up, 0)
    stage = lagrangian.Stage(
        jnp.minimum(schedule.first_firmness * schedule.growth**since, schedule.last_firmness),
        jnp.maximum(schedule.first_barrier * schedule.shrink**since, schedule.last_barrier), schedule.keep, schedule.linear, schedule.most)
    loads, misses, cost, worst, duals = [], {}, 0.0, [], {}
    for term, row in zip(problem.terms, rows):
        active = lagrangian.activity(term, real)
        early = not isinstance(term, ContactTerm) and (isinstance(term.role, Cost) or term.sparsity is Sparsity.PER_JOINT)
        if isinstance(term.role, Constraint):
            fresh = state.iteration == 0 if early else state.iteration <= schedule.warm_up
            duals[term.name] = select(fresh, lagrangian.first_duals(term.role, row.values, stage), state.multipliers[term.name])
        loads.append(lagrangian.load(term.role, row.values, active * (early | warm), duals.get(term.name), stage))
        if isinstance(term.role, Constraint):
            misses[term.name] = lagrangian.misses(term, row.values, active)
            worst.append(misses[term.name] / term.role.tolerance)
        else:
            cost += (loads[-1].force * row.values).sum() / problem.frames
    worst = jnp.stack(worst)
    feasible = warm & (worst.max() <= 1)
    rms = jnp.sqrt(jnp.square(state.step).sum() / (problem.frames * problem.tree.dofs))
    converged = feasible & (rms < schedule.step_tolerance)
    score = jnp.where(warm, jnp.maximum(worst - 1, 0).sum(), jnp.inf)
    current = Solution(state.trajectory, misses, cost, feasible, converged, state.iteration)
    best, best_score = select(score <= state.best_score, (current, score), (state.best, state.best_score))

    bands, gradient = assemble(zip(rows, loads), motion, state.damping)
    step = (solve_by_halving if wide else solve_in_sequence)(bands, -gradient, problem.frames)
    failed = ~jnp.isfinite(step).all()
    step = jnp.where(failed, 0, step)
    size = jnp.abs(step).max(axis=1, keepdims=True)
    step = step * jnp.minimum(1, schedule.longest_step / (size + 1e-9))
    multipliers = {
        term.name: lagrangian.next_duals(term.role, row.values, predict(row, motion, step), lagrangian.activity(term, real), duals[term.name], stage)
        for term, row, load in zip(problem.terms, rows, loads)
        if isinstance(term.role, Constraint)
    }
    swung = (step * state.step < -0.3 * state.step**2) & (jnp.abs(step) > schedule.calm)
    damping = jnp.where(swung | failed, jnp.maximum(state.damping * schedule.up, schedule.kick), state.damping * schedule.down)
    troubled = (jnp.convolve(1.0 * (worst.max(0) > schedule.tlevel), jnp.ones(3), "same") > 0) & (since >= schedule.trouble)
    damping = jnp.where(troubled[:, None], jnp.maximum(state.damping * schedule.up, schedule.tkick), damping)
    settling = (state.floor > schedule.least_damping) | (state.iteration >= schedule.patience) | ((since >= schedule.soonest) & (jnp.abs(cost - state.cost) < schedule.stall * cost))
    floor = jnp.where(settling, jnp.minimum(state.floor * schedule.anneal, schedule.ceiling), state.floor)
    damping = jnp.clip(damping, floor, 1e3)
    if DEBUG:
        jax.debug.print("{} cost {:.2f} rms {:.4f} max {:.3f} at {} damp {:.2f} worst {} at {} n {} failed {}", state.iteration, cost * problem.frames, rms, size.max(), jnp.array(divmod(jnp.abs(step).argmax(), step.shape[1])), damping.mean(), worst.max(1), worst.argmax(1), (worst > 1).sum(1), failed)
    return _State(advance(state.trajectory, step), multipliers, tuple(trackers), world_from_pack, damping, step, best, best_score, state.iteration + 1, cost, floor)


@partial(jax.jit, static_argnames="wide")
def solve(problem: Problem, schedule: Schedule = Schedule(), wide: bool = False) -> Solution:
    with jax.default_matmul_precision("highest"):
        start = jnp.asarray(problem.start)
        step = jnp.zeros((len(start), problem.tree.dofs), start.dtype)

        def shapes():
            poses = link_poses(problem.tree, start)
            world_from_pack = pack_poses(problem.patches, poses)
            trackers = tuple(tracking.start_tracking(problem.patches, o, world_from_pack) for o in problem.obstacles)
            rows = _linearized(problem, Motion(problem.tree, start[:, 7:], poses, twists(problem.tree, poses)), trackers, world_from_pack)
            return {t.name: lagrangian.first_duals(t.role, r.values, lagrangian.Stage(1., 1., 1., 1., 1.)) for t, r in zip(problem.terms, rows) if isinstance(t.role, Constraint)}, trackers, world_from_pack

        multipliers, trackers, world_from_pack = jax.tree.map(jnp.zeros_like, jax.eval_shape(shapes))
        no = jnp.array(False)
        best = Solution(start, {name: step[:, 0] for name in multipliers}, step[0, 0], no, no, jnp.array(0))
        state = _State(start, multipliers, trackers, world_from_pack, step + schedule.first_damping, step, best, jnp.inf + step[0, 0], jnp.array(0), step[0, 0], step[0, 0] + schedule.least_damping)
        state = jax.lax.while_loop(
            lambda state: ~state.best.converged & (state.iteration < schedule.most_iterations),
            partial(_iterate, problem, schedule, wide),
            state,
        )
        return state.best
