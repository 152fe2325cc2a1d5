import io
import os
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from omni_jax import InputError, load_motion, motion_from_joints
from omni_jax.motion.skeletons import KEYPOINTS, LAFAN1, SMPL
from omni_jax.motion.torch_file import load_tensors
from omni_jax.motion.up_axis import z_up_from


def test_y_up_becomes_z_up_without_a_mirror(clip):
    y_up = Rotation.from_euler("x", -90, degrees=True).as_matrix()
    turns = np.tile(Rotation.from_matrix(y_up).as_quat(scalar_first=True), (len(clip.joints), 1))
    poses = np.hstack([clip.box_poses[:, :3] @ y_up.T, turns])
    motion = motion_from_joints(clip.joints @ y_up.T, 30, object_poses=poses)
    np.testing.assert_allclose(motion.positions, clip.joints, atol=1e-9)
    np.testing.assert_allclose(motion.object_poses, clip.box_poses, atol=1e-9)


@pytest.mark.parametrize("axis", ["x", "-x", "-y", "-z"])
def test_a_rare_up_axis_is_found_from_a_floor_at_zero(clip, axis):
    away = clip.joints + np.array([4, 4, 0])
    np.testing.assert_allclose(motion_from_joints(away @ z_up_from(axis), 30).positions, away, atol=1e-9)


@pytest.mark.parametrize("metres", [0.01, 0.001, 0.0254])
def test_joints_and_their_object_in_another_unit_come_out_in_metres(clip, metres):
    for poses in (clip.box_poses, clip.box_poses / np.r_[[metres] * 3, [1] * 4]):
        motion = motion_from_joints(clip.joints / metres, 30, object_poses=poses)
        np.testing.assert_allclose(motion.positions, clip.joints, atol=1e-9)
        np.testing.assert_allclose(motion.object_poses, clip.box_poses, atol=1e-9)


def test_start_and_end_are_seconds_and_what_is_cut_off_may_be_broken(clip, tmp_path):
    joints = clip.joints.copy()
    joints[3] = np.nan
    np.savez(tmp_path / "a.npz", joints=joints, object_poses=clip.box_poses, fps=30)
    motion = load_motion(tmp_path / "a.npz", start=1, end=4.5)
    np.testing.assert_allclose(motion.positions, clip.joints[30:136])
    np.testing.assert_allclose(motion.object_poses, clip.box_poses[30:136])
    assert len(load_motion(tmp_path / "a.npz", start=1, end=100).positions) == 240


def test_an_archive_that_unpacks_to_too_much_is_refused_unread(clip, tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", joints=clip.joints, padding=np.zeros(10**6))
    monkeypatch.setattr("omni_jax.motion.readers._MOST_BYTES", 1e6)
    with pytest.raises(InputError, match="over the limit of 1 MB"):
        load_motion(tmp_path / "a.npz", fps=30)


def test_a_body_that_moves_in_place_about_the_origin_stands(clip):
    centred = (clip.joints[:60] - clip.joints[:60, :1]) @ Rotation.from_euler("z", 90, degrees=True).as_matrix()
    assert (motion_from_joints(centred, 30).up_axis, motion_from_joints(centred @ z_up_from("y"), 30).up_axis) == (
        "z",
        "y",
    )


def test_a_body_that_lies_along_y_is_not_taken_for_y_up(clip):
    lying = clip.joints[:10] @ Rotation.from_euler("zx", [90, -90], degrees=True).as_matrix().T + [0, 3, 0.15]
    with pytest.raises(InputError, match="--up-axis"):
        motion_from_joints(lying, 30)
    np.testing.assert_allclose(motion_from_joints(lying, 30, up_axis="z").positions, lying)


def test_the_two_22_joint_orders_are_told_apart(clip, walk):
    reordered = np.zeros_like(clip.joints[:75])
    for ours, theirs in zip((SMPL.spine, *SMPL.legs, *SMPL.arms), (LAFAN1.spine, *LAFAN1.legs, *LAFAN1.arms)):
        reordered[:, theirs] = clip.joints[:75, ours]
    motion = motion_from_joints(reordered, 30)
    assert (walk.skeleton, motion.skeleton) == (SMPL, LAFAN1)
    np.testing.assert_array_equal(motion.keypoints(KEYPOINTS), walk.keypoints(KEYPOINTS))


@given(source=st.sampled_from([20, 29.97, 30, 59.94, 100, 120, 240]), target=st.sampled_from([15, 30, 50]))
def test_frame_k_is_the_source_at_time_k_over_fps(clip, source, target):
    time = np.arange(101) / source
    turns = Rotation.from_rotvec(time[:, None] * [0, 0, 0.5]).as_quat(scalar_first=True)
    turns[::2] *= -1  # the same rotations
    poses = np.hstack([time[:, None] * [1, 0, 0], turns])
    motion = motion_from_joints(clip.joints[0] + time[:, None, None] * [1, 0, 0], source, object_poses=poses)
    resampled = motion.resampled(target)
    expected = np.arange(len(resampled.positions)) / target
    assert expected[-1] <= time[-1] + 1e-9 < expected[-1] + 1 / target
    np.testing.assert_allclose(resampled.positions[:, 0, 0] - clip.joints[0, 0, 0], expected, atol=1e-9)
    angles = Rotation.from_quat(resampled.object_poses[:, 3:], scalar_first=True).magnitude()
    np.testing.assert_allclose(angles, 0.5 * expected, atol=1e-7)


def test_a_rate_next_to_a_whole_number_is_that_number(clip):
    assert motion_from_joints(clip.joints, 1 / 0.0083333).fps == 120
    assert motion_from_joints(clip.joints, 29.97).fps == 29.97


def test_an_archive_gives_its_height_and_is_read_past_pickled_members(clip, tmp_path):
    np.savez(tmp_path / "a.npz", global_joint_positions=clip.joints, height=1.6, extra=np.array([{}], object))
    assert load_motion(tmp_path / "a.npz", fps=30).height == 1.6
    assert load_motion(tmp_path / "a.npz", fps=30, height=1.9).height == 1.9


class _Payload:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_pickled_code_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
        archive.writestr("a/data.pkl", pickle.dumps(_Payload(marker)))
    np.save(tmp_path / "a.npy", np.array([_Payload(marker)], object))
    for name in ("a.pt", "a.npy"):
        with pytest.raises(InputError, match="pickle"):
            load_motion(tmp_path / name, fps=30)
    assert not marker.exists()


def _torch_file(values, offset, shape, strides):
    """The opcodes that `torch.save` writes for one view of a storage."""

    def literal(value):
        return pickle.dumps(value, protocol=2)[2:-1]

    storage = b"(" + literal("storage") + b"ctorch\nFloatStorage\n" + literal("0") + literal("cpu") + b"K\x00tQ"
    arguments = storage + b"".join(map(literal, (offset, shape, strides, False)))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a/data.pkl", b"\x80\x02ctorch._utils\n_rebuild_tensor_v2\n(" + arguments + b"tR.")
        archive.writestr("a/data/0", values.astype("<f4").tobytes())
    return file


def test_a_tensor_that_is_a_view_keeps_its_offset_and_strides():
    values = np.arange(14.0)
    np.testing.assert_array_equal(load_tensors(_torch_file(values, 2, (4, 3), (1, 4))), values[2:].reshape(3, 4).T)
    with pytest.raises(ValueError, match="buffer"):
        load_tensors(_torch_file(values, 2, (4, 3), (100, 4)))


@pytest.mark.parametrize(
    ("name", "height", "fps"),
    [("sub3_largebox_003.pt", 1.94, 30), ("sub2_woodchair_000.pt", 1.84, 30), ("climb_0.npy", 1.78, 120)],
)
def test_real_clips_give_their_height_and_hands(data, name, height, fps):
    motion = load_motion(data / "motions" / name)
    assert motion.height == pytest.approx(height, rel=0.025)
    assert motion.fps == fps
    left_shoulder, right_shoulder, ankle, toe = motion.keypoints(
        ["left_shoulder", "right_shoulder", "left_ankle", "left_toe"]
    )[0]
    assert np.cross(toe - ankle, left_shoulder - right_shoulder)[2] > 0  # facing forward, the left is on the left
    np.testing.assert_allclose(np.linalg.norm(motion.axes[:, :2], axis=-1), 1, atol=1e-6)
