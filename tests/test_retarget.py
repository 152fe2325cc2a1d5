from dataclasses import replace

import numpy as np
import pytest
from helpers import box, keypoints, mean_distance, mesh_of

import omni_jax
from omni_jax.motion import synthetic
from omni_jax.solvers.banded.hardware import compiled
from omni_jax.solvers.banded.solve import solve


def test_the_frame_rate_does_not_change_the_motion(walk, walked):
    assert mean_distance(keypoints(omni_jax.retarget(walk, fps=50))[::5], keypoints(walked)[::3]) < 5e-3


def test_another_length_and_other_weights_compile_nothing(walk, walked):
    programs = compiled(solve)._cache_size()
    for frames in (2, 40):
        shorter = walk.at(slice(frames))
        result = omni_jax.retarget(shorter, weights=omni_jax.Weights(acceleration=1e-5))
        assert (len(result.qpos), result.feasible) == (frames, True)
    assert compiled(solve)._cache_size() == programs


def test_speed_limits_hold_where_they_bind(walk, walked, g1):
    slow = replace(g1, speed_limits=np.full(29, 2.0))
    assert omni_jax.evaluate(replace(walked, robot=slow)).joint_speed_share > 1.3
    metrics = omni_jax.evaluate(omni_jax.retarget(walk, robot=slow))
    assert metrics.failures == []
    assert metrics.joint_speed_share > 0.9


@pytest.mark.slow
def test_the_robot_ducks_under_a_low_ceiling(walk, walked):
    result = omni_jax.retarget(walk, terrain=mesh_of(box([0.4, -1, 1.62], [0.9, 1, 1.8])))
    assert "penetration_mm" in omni_jax.evaluate(replace(walked, scene=result.scene)).failures
    assert result.feasible
    assert omni_jax.evaluate(result).failures == []


def test_terrain_below_zero_lowers_the_ground(walk):
    sunk = replace(walk, positions=walk.positions - [0, 0, 1])
    result = omni_jax.retarget(sunk, terrain=mesh_of(box([-2, -2, -1.2], [4, 2, -1]), box([3, -2, -1], [4, 2, 0])))
    assert result.ground_height == pytest.approx(-result.scale)
    assert omni_jax.evaluate(result).failures == []


def test_a_box_on_the_ground_pushes_a_foot_out_sideways(walk):
    poses = np.tile([1.5, 0, 0.15, 1, 0, 0, 0], (len(walk.positions), 1))  # the full-size box covers the robot's toes
    result = omni_jax.retarget(
        replace(walk, object_tracks=(poses,)), object=mesh_of(box([-0.15, -0.3, -0.15], [0.15, 0.3, 0.15]))
    )
    toes = keypoints(result)[-1, [result.keypoint_names.index(name) for name in ("left_toe", "right_toe")]]
    assert result.feasible
    assert omni_jax.evaluate(result).failures == []
    assert (toes[:, 0] < result.object_poses[0, 0] - 0.15).all()


@pytest.mark.slow
def test_the_t1_walks(walk):
    result = omni_jax.retarget(walk, robot="t1")
    assert result.qpos.shape == (75, 30)
    assert omni_jax.evaluate(result).failures == []


def test_a_y_up_clip_turns_its_terrain_with_it(clip, tmp_path):
    y_up = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    platform = mesh_of(box(*synthetic.PLATFORM_BOUNDS))
    upright, turned = (
        omni_jax.retarget(omni_jax.motion_from_joints(clip.joints[150:] @ m.T, 30), terrain=platform.transformed(m))
        for m in (np.eye(3), y_up)
    )
    assert mean_distance(keypoints(upright), keypoints(turned)) < 2e-3
    turned.save(tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as file:
        np.testing.assert_allclose(file["mesh_scale"] @ y_up, turned.scale * np.eye(3), atol=1e-9)
