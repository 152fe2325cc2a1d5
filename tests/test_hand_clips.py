"""Reading clips of hands, and finding what happens in them. Nothing here solves."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hand_data import made, then_backward, write_h2o, write_mesh, write_npz
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax.geometry.poses import as_matrices, into_frame, square
from omni_jax.hands.episodes import bottoms, find_episodes
from omni_jax.hands.variants import mirrored, varied
from omni_jax.inert_pickle import load_series
from omni_jax.motion.up_axis import z_up_from


def _table(clip):
    return (clip.meshes[0].vertices @ as_matrices(clip.object_tracks[0])[0, 2, :3]).min() + clip.object_tracks[0][0, 2]


def _in_object(clip, side="right"):
    return into_frame(clip.object_tracks[0], clip.hands[side])


def test_an_npz_is_read_cut_and_turned_upright(tmp_path):
    clip = made("block")
    file, mesh = write_npz(clip.moved(z_up_from("-y").T, np.zeros(3)), tmp_path)
    read = omni_jax.load_hand_clip(file, object=mesh, up_axis="-y", start=1, end=2)
    np.testing.assert_allclose(read.hands["right"], clip.hands["right"][30:61], atol=1e-9)
    np.testing.assert_allclose(as_matrices(read.object_tracks[0]), as_matrices(clip.object_tracks[0][30:61]), atol=1e-9)


def test_a_short_gap_is_filled_and_a_long_one_refused(tmp_path):
    clip, points = made("block"), made("block").hands["right"].copy()
    points[60:66] = np.nan
    read = omni_jax.load_hand_clip(write_npz(clip, tmp_path, right=points)[0])
    assert np.abs(read.hands["right"] - clip.hands["right"]).max() < 0.01 and "filled in for 6" in read.notes[1]
    points[60:100] = np.nan
    with pytest.raises(omni_jax.InputError, match="the right hand is missing from frame 60 to 99"):
        omni_jax.load_hand_clip(write_npz(clip, tmp_path, right=points)[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda points: {"fps": None}, "--source-fps"),
        (lambda points: {"right": None}, "under left or right"),
        (lambda points: {"right": 1000 * points}, "give metres"),
        (lambda points: {"right": None, "left": points}, "it is the other hand"),
        (lambda points: {"right": points[:, :20]}, r"shape \(140, 21, 3\)"),
        (lambda points: {"right": points[:100]}, "140 poses for the hands' 100 frames"),
        (lambda points: {"object_pose": None}, "poses of 0 object"),
        (lambda points: {"object_pose": np.ones((140, 4, 4))}, "rigid"),
        (lambda points: {"mesh_scale": 100}, "across"),
    ],
)
def test_bad_clips_are_refused_by_name(tmp_path, change, message):
    file, mesh = write_npz(made("block"), tmp_path, **change(made("block").hands["right"]))
    with pytest.raises(omni_jax.InputError, match=message):
        omni_jax.load_hand_clip(file, object=mesh)


@pytest.mark.parametrize(("kind", "folder"), [("block", "obj_pose_rt"), ("bottle", "obj_pose_RT")])
def test_an_h2o_take_comes_out_level_with_its_mesh(tmp_path, kind, folder):
    clip = made(kind)
    read = omni_jax.load_hand_clip(write_h2o(clip, tmp_path, trimesh.transformations.euler_matrix(2.3, 0.2, 1), folder))
    assert [*read.hands] == ["right"] and read.fps == 30
    np.testing.assert_allclose(_in_object(read), _in_object(clip), atol=1e-5)
    heights = [each.hands["right"][..., 2] - _table(each) for each in (read, clip)]
    np.testing.assert_allclose(*heights, atol=1e-3)


def _mano(folder, random):
    """A model whose joints are its first vertices, and whose tips go with the last joints."""
    hand = made("block").hands["right"][0]
    joints = hand[[0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3]]
    template, weights, tips = np.zeros((778, 3)), np.zeros((778, 16)), [745, 317, 444, 556, 673]
    template[:16], template[tips], weights[tips, [15, 3, 6, 12, 9]] = joints, hand[4::4], 1
    model = {"v_template": template, "J_regressor": np.eye(16, 778), "weights": weights}
    model |= {"shapedirs": template[..., None] * np.eye(10)[0], "posedirs": np.zeros((778, 3, 135))}
    folder.mkdir()
    (folder / "MANO_RIGHT.pkl").write_bytes(pickle.dumps(model, protocol=2))
    return hand - hand[0]


def test_a_taco_sequence_is_posed_with_the_users_mano_model(tmp_path, random):
    rest, clip = _mano(tmp_path / "mano", random), made("block")
    hands, objects = (tmp_path / kind / "(brush, brush, box)/20230927_027" for kind in ("Hand_Poses", "Object_Poses"))
    poses, wrists = np.zeros((20, 48)), np.linspace(0, 0.1, 20)[:, None] * np.ones(3)
    poses[:, 2], poses[:, 9] = 0.5, 0.3  # the whole hand, and the index finger's last joint
    for folder in (hands, objects):
        folder.mkdir(parents=True)
    frames = {f"{frame + 1:05}": {"hand_pose": poses[frame], "hand_trans": wrists[frame]} for frame in range(20)[::-1]}
    (hands / "right_hand.pkl").write_bytes(pickle.dumps(frames))
    (hands / "right_hand_shape.pkl").write_bytes(pickle.dumps({"hand_shape": 0.1 * np.eye(10)[0]}))
    for role, number, shift in (("tool", "071", 0), ("target", "146", 1)):
        np.save(
            objects / f"{role}_{number}.npy", square(as_matrices(clip.object_tracks[0][:20] + shift * np.eye(7)[0]))
        )
        write_mesh(clip.meshes[0], tmp_path / f"Object_Models/{number}_cm.obj", 100)

    read = omni_jax.load_hand_clip(objects, mano=tmp_path / "mano", swap_objects=True)
    rest[8] = rest[7] + Rotation.from_rotvec([0.3, 0, 0]).apply(rest[8] - rest[7])
    np.testing.assert_allclose(
        read.hands["right"], wrists[:, None] + Rotation.from_rotvec([0, 0, 0.5]).apply(1.1 * rest), atol=1e-9
    )
    np.testing.assert_allclose(
        np.ptp(read.meshes[0].vertices, axis=0), np.ptp(clip.meshes[0].vertices, axis=0), atol=1e-6
    )
    assert read.object_tracks[0][0, 0] == pytest.approx(read.object_tracks[1][0, 0] + 1)
    with pytest.raises(omni_jax.InputError, match="--mano"):
        omni_jax.load_hand_clip(hands)


def test_pickled_torch_tensors_are_read_without_torch():
    """PyTorch wrote the file: rows of arange(96) as views of one storage, and a parameter."""
    poses, shifts = load_series(Path(__file__).parent / "data/torch_frames.pkl", ("hand_pose", "hand_trans"))
    np.testing.assert_array_equal(poses, np.arange(96).reshape(2, 48))
    np.testing.assert_array_equal(shifts, [[0, 0, 0], [1, 1, 1]])


@pytest.mark.parametrize(("kind", "sides"), [("block", 1), ("bowl", 1), ("basket", 1), ("carton", 2)])
def test_a_grasp_spans_the_carry_and_the_table_is_found(kind, sides):
    episodes = find_episodes(made(kind))
    assert episodes.origin[2] == pytest.approx(_table(made(kind)), abs=1e-4)
    assert len(episodes.holds) == sides
    assert all(hold.lifted and 25 < hold.first < 42 and 98 < hold.last < 115 for hold in episodes.holds)


def test_pointing_is_a_touch_of_one_finger():
    episodes = find_episodes(made("pointing"))
    assert not episodes.holds
    assert episodes.touching("right").any(axis=0).tolist() == [False, True, False, False, False]


def test_a_clip_may_start_in_hand_or_have_two_grasps():
    assert find_episodes(made("pan").at(slice(70, None))).holds[0].first == 0
    assert len(find_episodes(then_backward(made("pan"))).holds) == 2


def test_a_table_that_the_object_is_in_is_refused():
    with pytest.raises(omni_jax.InputError, match="10 cm into the table"):
        find_episodes(replace(made("block"), table=_table(made("block")) + 0.1))


@settings(max_examples=8)
@given(st.floats(-0.2, 0.2), st.floats(-90, 90), st.floats(0.7, 1.3), st.booleans())
def test_in_a_variant_the_object_stays_on_the_table_and_in_the_hand(forward, yaw, size, mirror):
    before = find_episodes(mirrored(made("block")) if mirror else made("block"))
    after = find_episodes(
        varied(before, omni_jax.Variant(forward=forward, yaw=yaw, object_height=size, object_depth=size))
    )
    side = "left" if mirror else "right"
    assert after.origin[2] == pytest.approx(before.origin[2], abs=1e-4)
    assert np.linalg.norm((after.origin - before.origin)[:2]) == pytest.approx(abs(forward), abs=1e-3)
    np.testing.assert_allclose(
        *(bottoms(each.solids[0], each.clip.object_tracks[0]) for each in (before, after)), atol=1e-3
    )
    assert after.holding(side)[45:95].all() and after.nearness[side].distances[45:95, :3, 3].max() < 0.012
