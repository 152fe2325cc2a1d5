"""Where the human touches the scene, and whether the robot does too."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import box, job_for, mesh_of, sheet, soles
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax.cli.printing import summary
from omni_jax.geometry.poses import as_matrices, into_frame
from omni_jax.motion import synthetic
from omni_jax.motion.skeletons import FEET, HANDS, PARTS, SMPL
from omni_jax.problem.phases import find_phases
from omni_jax.scene.scene import Body, Scene

BOX = mesh_of(box(-synthetic.BOX_SIZE / 2, synthetic.BOX_SIZE / 2))
LIFT, SQUAT = slice(72, 200), 113
KNEES, SEAT = slice(4, 6), PARTS.index("seat")


def _motion(joints, pose=None):
    poses = None if pose is None else np.broadcast_to(pose, (len(joints), 7))
    return omni_jax.motion_from_joints(joints, 30, object_poses=poses, up_axis="z")


def _palms(result):
    """(frames, hands, 3), in the object's frame."""
    return into_frame(result.object_poses, result.robot.linkage.locate(result.robot.parts.sites[HANDS], result.qpos))


@pytest.fixture(scope="module")
def lifted(clip):
    return omni_jax.retarget(_motion(clip.joints[LIFT], clip.box_poses[LIFT]), object=BOX)


def test_palms_lie_still_on_the_humans_places_of_the_full_size_box(lifted):
    held, metrics = slice(50, None), omni_jax.evaluate(lifted)
    places = into_frame(lifted.object_poses, lifted.contacts.points[:, HANDS])[held]
    assert (lifted.contacts.body[held, HANDS] == Body.OBJECT).all()
    np.testing.assert_allclose(places[..., 1] - [0.18, -0.18], 0, atol=1e-4)
    assert np.linalg.norm(_palms(lifted)[held] - places, axis=2).max() < 0.025
    assert max(metrics.left_palm_distance_mm, metrics.right_palm_distance_mm) < 15
    assert metrics.palm_angle_deg < 10
    assert metrics.hand_slip_mm_s < 5
    assert not lifted.contacts.unreached.any()
    assert "reach" not in summary(lifted, "a.npz", 0)


def test_a_hand_slides_where_the_humans_does(clip):
    poses = clip.box_poses[LIFT].copy()
    poses[:, 2] += 0.08 * np.clip((np.arange(len(poses)) - 90) / 20, 0, 1)  # the box rises between the hands
    heights = _palms(omni_jax.retarget(_motion(clip.joints[LIFT], poses), object=BOX))[..., 2]
    np.testing.assert_allclose(heights[84] - heights[-1], 0.08, atol=0.015)
    assert np.ptp(heights[-10:], axis=0).max() < 0.002


def test_a_place_out_of_reach_is_reported_and_breaks_no_constraint(clip, tmp_path):
    joints = np.tile(clip.joints[0], (30, 1, 1))
    for shoulder, elbow, wrist in SMPL.arms:
        joints[:, [elbow, wrist]] = joints[:, [shoulder]] + np.array([[0, 0, 0.28], [0, 0, 0.55]])
    pose = np.r_[joints[0, SMPL.arms[0][2]] * [1, 0, 1] + [0, 0, 0.15 - 1], 1, 0, 0, 0]
    gallows = mesh_of(box([-0.1, -0.4, 1], [0.1, 0.4, 1.05]), box([1.2, -0.1, -pose[2]], [1.3, 0.1, 1]))
    result = omni_jax.retarget(_motion(joints, pose), object=gallows)
    result.save(tmp_path / "a.npz")
    assert result.feasible
    assert "left hand: up to" in summary(result, "a.npz", 0)
    with np.load(tmp_path / "a.npz") as file:
        assert file["contact_unreached"][:, HANDS].all()
        assert file["contact_gaps"][:, HANDS].min() > 0.1


def test_the_robot_sits_on_a_stool_of_full_height(clip):
    joints = clip.joints[np.r_[75:SQUAT, [SQUAT] * 25]]
    x, _, z = joints[-1, [1, 2]].mean(axis=0)
    stool = mesh_of(box([-0.2, -0.2, 0], [0.05, 0.2, z - 0.1]))
    result = omni_jax.retarget(_motion(joints, [x, 0, 0, 1, 0, 0, 0]), object=stool)
    assert result.contacts.body[[0, -1], SEAT].tolist() == [Body.NONE, Body.OBJECT]
    assert result.contacts.points[-1, SEAT, 2] == pytest.approx(z - 0.1, abs=1e-3)
    assert result.contacts.gaps[-10:, SEAT].max() < 3e-3
    assert not result.contacts.unreached[-10:].any()
    assert omni_jax.evaluate(result).failures == []


def test_the_robot_kneels_on_the_ground(clip):
    pose = clip.joints[0] - [0, 0, 0.32]
    for hip, *lower in SMPL.legs:
        pose[lower] = pose[hip] * [1, 1, 0] + [[0.02, 0, 0.055], [-0.38, 0, 0.16], [-0.36, 0, 0.02]]
    result = omni_jax.retarget(_motion(np.tile(pose, (20, 1, 1))))
    assert (result.contacts.body[:, KNEES] == Body.GROUND).all()
    assert result.contacts.gaps[:, KNEES].max() < 3e-3
    assert omni_jax.evaluate(result).failures == []


def test_a_knee_that_brushes_past_and_a_load_at_the_belly_are_no_contacts(clip):
    wall = mesh_of(box([0.3, 0.17, 0], [0.7, 0.3, 0.6]))
    assert not find_phases(_motion(clip.joints[:60]), Scene(terrain=wall)).touches.touched[:, KNEES].any()
    at_belly = np.r_[clip.joints[0, 0] + [0.23, 0, 0], 1, 0, 0, 0]
    assert not find_phases(_motion(clip.joints[[0] * 20], at_belly), Scene((BOX,))).touches.touched[:, SEAT].any()


@pytest.mark.slow
def test_soles_lie_flat_on_an_open_slope(walk):
    slope = np.array([0.25, 0.12, 0])
    joints = walk.positions + (walk.positions @ slope + 0.4)[..., None] * [0, 0, 1]
    result = omni_jax.retarget(_motion(joints), terrain=sheet(lambda x, y: 0.25 * x + 0.12 * y + 0.4))
    heights = (soles(result) @ ([0, 0, 1] - slope) - 0.4 * result.scale).reshape(-1, 2, 4)
    assert result.contacts.flat[:, FEET].sum() > 0.9 * result.planted.sum()
    assert np.ptp(heights, axis=2)[result.contacts.flat[:, FEET]].mean() < 3e-3
    assert omni_jax.evaluate(result).failures == []
    assert omni_jax.evaluate(result).sole_tilt_deg < 1


def test_a_raised_heel_is_not_flat(walk):
    joints = walk.positions[[0] * 40].copy()
    joints[25:, 7] = joints[25:, 10] + [-0.09, 0, 0.12]
    phases = find_phases(replace(walk.at(slice(40)), positions=joints), Scene())
    assert phases.planted[-1].all()
    assert phases.flat[[0, -1]].tolist() == [[1, 1], [0, 1]]


@given(slope=st.floats(-0.3, 0.3), height=st.floats(0.4, 1), error=st.floats(-0.02, 0.02), yaw=st.floats(0, 3))
def test_an_object_at_rest_is_on_its_support_after_scaling(walk, slope, height, error, yaw):
    normal = np.array([0, -slope, 1]) / np.hypot(slope, 1)
    turn = Rotation.from_euler("x", np.arctan(slope)) * Rotation.from_euler("z", yaw)
    pose = np.r_[[3, 0, height] + (0.18 + error) * normal, turn.as_quat(scalar_first=True)]
    table = sheet(lambda x, y: height + slope * y, x=(2.5, 3.5), y=(-0.5, 0.5))
    scaled = job_for(_motion(walk.positions[:10], pose), object=BOX, terrain=table).scaled
    corners = as_matrices(scaled.object_tracks[0]) @ np.c_[BOX.vertices, np.ones(8)].T
    np.testing.assert_allclose((normal @ corners).min(axis=1), scaled.scale * height * normal[2], atol=1e-4)


@given(seed=st.integers(0, 2**32 - 1))
def test_a_tumbling_object_never_enters_the_ground(walk, seed):
    random = np.random.default_rng(seed)
    turns = Rotation.from_rotvec(random.normal(0, 0.2, (10, 3)).cumsum(axis=0)).as_quat(scalar_first=True)
    poses = np.hstack([random.uniform([2, 0, 0.1], [2.2, 0.2, 0.3], (10, 3)), turns])
    path = job_for(_motion(walk.positions[:10], poses), object=BOX).scaled.object_tracks[0]
    assert (as_matrices(path)[:, 2] @ np.c_[BOX.vertices, np.ones(8)].T).min() > -1e-9


def test_evaluate_sees_a_palm_off_its_place_and_a_sunken_object(lifted):
    qpos = lifted.qpos.copy()
    qpos[:, -5] -= 0.05
    points = lifted.contacts.points - [0, 0, 0.05]
    metrics = omni_jax.evaluate(replace(lifted, qpos=qpos, contacts=lifted.contacts._replace(points=points)))
    assert metrics.palm_distance_mm > 40
    assert metrics.object_sink_mm == pytest.approx(50, abs=0.01)
