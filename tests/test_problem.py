from dataclasses import replace

import numpy as np
import pytest
from helpers import box, job_for, mesh_of
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from omni_jax import InputError, Weights, motion_from_joints
from omni_jax.motion import synthetic
from omni_jax.problem.interaction_mesh import mesh_laplacian
from omni_jax.problem.phases import find_phases
from omni_jax.problem.problem import padded_length
from omni_jax.scene.scene import Body, Scene

PLATFORM = mesh_of(box(*synthetic.PLATFORM_BOUNDS))
BOX = mesh_of(box(-synthetic.BOX_SIZE / 2, synthetic.BOX_SIZE / 2))


@given(seed=st.integers(0, 2**32 - 1))
def test_the_reduced_laplacian_differs_from_the_whole_by_a_constant(seed):
    random = np.random.default_rng(seed)
    points = 0.1 * random.normal(size=(40, 3))
    whole, (starts, neighbours) = np.eye(40), Delaunay(points).vertex_neighbor_vertices
    for i in range(40):
        whole[i, neighbours[starts[i] : starts[i + 1]]] = -1 / (starts[i + 1] - starts[i])
    (factor,), (follow,) = mesh_laplacian(points[None, :15], points[15:])
    shifts, moves = random.normal(size=(25, 3)), random.normal(size=(3, 15, 3))
    rest = [np.square(whole @ np.r_[k, shifts]).sum() - np.square(factor @ (k + follow @ shifts)).sum() for k in moves]
    assert np.ptp(rest) < 1e-3


def test_lengths_share_few_programs_and_waste_little():
    frames = np.arange(100, 18_000)
    lengths = np.array([padded_length(count) for count in frames])
    assert (lengths >= frames).all()
    assert (lengths < 1.55 * frames).all()
    assert len(set(lengths)) <= 15


@pytest.mark.parametrize("fps", [15, 30, 120])
def test_stance_and_touch_do_not_depend_on_the_frame_rate(clip, fps):
    motion = motion_from_joints(clip.joints, 30, object_poses=clip.box_poses).resampled(fps)
    phases = find_phases(motion, Scene((BOX,), PLATFORM))
    standing, left_swings, right_swings, on_platform = (round(seconds * fps) for seconds in (3, 0.53, 1.07, 8.5))
    assert phases.toes[[standing, left_swings, right_swings, on_platform]].tolist() == [[1, 1], [0, 1], [1, 0], [1, 1]]
    assert phases.touches.touched[[left_swings, on_platform], :2].tolist() == [[Body.NONE] * 2, [Body.OBJECT] * 2]


def test_a_foot_held_still_in_the_air_is_not_planted(clip):
    phases = find_phases(motion_from_joints(clip.joints, 30), Scene())  # the platform is left out
    assert phases.planted[90].all()
    assert not phases.planted[-10:].any()


def test_a_floor_away_from_zero_is_found_and_the_object_stays_on_it(clip):
    jobs = [
        job_for(motion_from_joints(clip.joints + up, 30, object_poses=clip.box_poses + np.r_[up, [0] * 4]), object=BOX)
        for up in np.array([[0, 0, 0], [0, 0, -0.9]])
    ]
    np.testing.assert_allclose(*(job.scaled.keypoints for job in jobs), atol=1e-6)
    for job in jobs:
        assert job.scaled.object_tracks[0][0, 2] == pytest.approx(synthetic.BOX_SIZE[2] / 2, abs=0.02)


def test_the_object_path_does_not_depend_on_where_the_clip_starts(clip):
    whole = motion_from_joints(clip.joints, 30, object_poses=clip.box_poses)
    cut = whole.at(slice(150, None))
    paths = [job_for(motion, object=BOX, terrain=PLATFORM).scaled.object_tracks[0] for motion in (whole, cut)]
    np.testing.assert_allclose(paths[0][150:], paths[1], atol=1e-9)


def test_the_floor_is_under_the_back_of_one_who_lies_with_the_feet_up(clip):
    lying = clip.joints[[0] * 10] @ Rotation.from_euler("y", -105, degrees=True).as_matrix().T
    lying[..., 2] += 0.08 - lying[..., 2].min()
    job = job_for(motion_from_joints(lying, 30, up_axis="z"))
    assert not job.phases.planted.any()
    assert job.scaled.keypoints[..., 2].min() > 0


def test_feet_that_never_come_to_rest_in_a_noisy_clip_are_still_planted(walk, random):
    clean = find_phases(walk, Scene()).planted
    noisy = find_phases(
        replace(walk, positions=walk.positions + 0.006 * random.normal(size=(75, 1, 3))), Scene()
    ).planted
    assert (noisy == clean).mean() > 0.85


def test_a_negative_weight_is_refused():
    with pytest.raises(InputError, match="touch"):
        Weights(touch=-1)
