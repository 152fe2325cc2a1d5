from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import box, job_for, keypoints, mean_distance, mesh_of, random_poses

from omni_jax.geometry.poses import unit
from omni_jax.geometry.vectors import Vec3
from omni_jax.robot.couplings import Couplings
from omni_jax.robot.kinematics import advance, site_points
from omni_jax.robot.tree import Sites
from omni_jax.scene.contacts import Contacts, Movers, ground_contacts, pack_poses
from omni_jax.solvers.banded.hardware import GPU, compiled
from omni_jax.solvers.banded.linear import solve_by_halving, solve_in_sequence
from omni_jax.solvers.banded.linearize import linearize, linearize_contacts, pose, predict
from omni_jax.solvers.banded.normal_equations import Load, assemble
from omni_jax.solvers.banded.solve import solve
from omni_jax.terms.anchor import first_feet
from omni_jax.terms.coupled_joints import coupled_joints
from omni_jax.terms.orientation import orientation
from omni_jax.terms.places import Places
from omni_jax.terms.term import Constraint, Proximity, Term

PAIRS = (22, 4), (15, 10)


def _dense(bands):
    frames, n, _ = bands[0].shape
    matrix = np.zeros((frames, n, frames, n))
    for back, band in enumerate(bands):
        for t in range(back, frames):
            matrix[t, :, t - back], matrix[t - back, :, t] = band[t].T, band[t]
    return matrix.reshape(frames * n, -1)


@pytest.mark.parametrize("solver", [solve_in_sequence, solve_by_halving])
@pytest.mark.parametrize(("width", "frames"), [(2, 7), (2, 16), (3, 2), (3, 22)])
def test_banded_solvers_match_a_dense_solve(random, solver, width, frames):
    bands = [random.normal(size=(frames, 5, 5)) * (np.arange(frames) >= k)[:, None, None] for k in range(width)]
    bands[0] = bands[0] + bands[0].swapaxes(1, 2) + 20 * np.eye(5)
    rhs = random.normal(size=(frames, 5))
    expected = np.linalg.solve(_dense(bands), rhs.ravel())
    np.testing.assert_allclose(jax.jit(solver)(bands, rhs, frames).ravel(), expected, atol=1e-5)


def test_every_terms_derivative_and_their_normal_equations_match_finite_differences(g1, walk, random):
    frames, wall = 4, mesh_of(box([-1, 0.3, 0], [2, 0.5, 2]))
    problem = job_for(walk, terrain=wall).problem
    terms = [replace(t, data=jax.tree.map(lambda a: a[:frames], t.data)) for t in problem.terms]
    terms = [
        replace(t, data=t.data._replace(normal=unit(random.normal(size=t.data.normal.shape))))
        if isinstance(t.data, Places)
        else t
        for t in terms
    ]
    terms.append(orientation(*g1.oriented, random.normal(size=(frames, 5, 2, 3))))
    terms.append(coupled_joints(Couplings(np.array([3]), np.array([7]), np.ones((2, 1)), np.full((5, 1), 0.1))))
    terms.append(first_feet(Sites((6, 12), np.zeros((2, 3))), random.normal(size=(2, 3, 4)), np.zeros(2, bool)))
    trajectory = random_poses(g1, random, frames)

    def rows_after(step):
        posed = pose(problem.tree, advance(trajectory, step))
        ground = ground_contacts(problem.patches, pack_poses(problem.patches, posed.poses))
        # Two points on two links, and the direction between them, make a contact whose distance is known exactly.
        one, other = (Vec3.of(site_points(Sites(links, np.full((2, 3), 0.05)), posed.poses))[None] for links in PAIRS)
        movers = Movers(*(np.tile(np.array(links)[:, None], frames) for links in PAIRS))
        own = movers, Contacts(one, (one - other).unit(), (one - other).norm())
        near = Proximity(problem.patches.links, (ground, ground), own)
        return posed, [
            linearize(t, posed) if isinstance(t, Term) else linearize_contacts(t, near, posed) for t in terms
        ]

    @jax.jit
    def both_ways(step):
        posed, rows = rows_after(0 * step)
        changes = [predict(row, posed, step) - row.values for row in rows]
        ahead, behind = rows_after(1e-7 * step)[1], rows_after(-1e-7 * step)[1]
        differences = [(a.values - b.values) / 2e-7 for a, b in zip(ahead, behind)]
        loads = []
        for term, row in zip(terms, rows):
            whole_window = jnp.arange(len(row.values))[:, None] >= term.span - 1 if isinstance(term, Term) else 1
            loads.append(Load(jnp.sin(row.values) * whole_window, (2 + jnp.cos(row.values)) * whole_window))
        return changes, differences, loads, assemble(zip(rows, loads), posed, 0 * step)

    with jax.enable_x64():
        for step in random.normal(size=(3, frames, problem.tree.dofs)):
            changes, differences, loads, (bands, gradient) = jax.device_get(both_ways(step))
            for term, change, difference in zip(terms, changes, differences):
                np.testing.assert_allclose(change, difference, rtol=1e-4, atol=1e-4, err_msg=term.name)
            slope = sum((load.force * change).sum() for load, change in zip(loads, changes))
            curvature = sum((load.stiffness * change**2).sum() for load, change in zip(loads, changes))
            assert (gradient * step).sum() == pytest.approx(slope, rel=1e-9)
            assert step.ravel() @ _dense(bands) @ step.ravel() == pytest.approx(curvature, rel=1e-10)


def _solve_as_on_a_gpu(problem):
    return solve(problem, hardware=GPU._replace(search_block=2048))


@pytest.mark.slow
def test_the_gpu_algorithm_gives_the_same_motion(walk, walked):
    job = job_for(walk)
    result = job.result(compiled(_solve_as_on_a_gpu)(job.problem))
    assert result.feasible
    assert mean_distance(keypoints(result), keypoints(walked)) < 1e-3


def _base_height(frame, data, params):
    return frame.positions[:, 2]


def _solve_under_ceilings(problem, ceilings):
    def one(ceiling):
        role = Constraint(tolerance=1e-3, stiffness=1e5, strength=1e3, unit="m", upper=ceiling)
        return solve(replace(problem, terms=(*problem.terms, Term("crouch", _base_height, role))))

    return jax.vmap(one)(ceilings)


@pytest.mark.slow
def test_a_new_constraint_is_one_function_and_solves_under_vmap(walk, walked):
    solutions = compiled(_solve_under_ceilings)(job_for(walk).problem, np.array([0.6, 2.0]))
    crouched, free = np.asarray(solutions.trajectory)[:, :75, 2]
    assert solutions.feasible.all()
    assert crouched.max() <= 0.601 < free.min()
    np.testing.assert_allclose(free, walked.qpos[:, 2], atol=2e-3)
