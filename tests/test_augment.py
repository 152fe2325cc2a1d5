"""Variants of the generated clip."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from helpers import box, keypoints, mean_distance, mesh_of, soles
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax import InputError, Ranges, Variant
from omni_jax.geometry.poses import MIRROR, as_matrices
from omni_jax.motion import synthetic
from omni_jax.pipeline import production
from omni_jax.solvers import chunks
from omni_jax.solvers.banded.hardware import GPU
from omni_jax.solvers.banded.schedule import CAREFUL, WARM

LIFT = slice(72, 156)
"""The human stands before the box, and lifts it."""
FILE_TURN = Rotation.from_euler("zx", [27, 70], degrees=True)


@pytest.fixture(scope="module")
def lift(clip):
    """The box's file has it at a slant, and off its origin."""
    mesh = mesh_of(trimesh.creation.box(synthetic.BOX_SIZE)).transformed(FILE_TURN.as_matrix(), np.array([0.3, 0, 0.1]))
    poses = clip.box_poses[LIFT].copy()
    poses[:, :3] -= FILE_TURN.inv().apply([0.3, 0, 0.1])
    poses[:, 3:] = FILE_TURN.inv().as_quat(scalar_first=True)
    return {"motion": omni_jax.motion_from_joints(clip.joints[LIFT], 30, object_poses=poses), "object": mesh}


@pytest.fixture(scope="module")
def drawn(lift, tmp_path_factory):
    return omni_jax.augment(out=tmp_path_factory.mktemp("drawn"), variants=6, seed=3, **lift)


def _corners(result):
    """(frames, 8, 3) in the world."""
    poses = as_matrices(result.object_poses)
    return result.object_meshes[0].vertices @ poses[..., :3].swapaxes(1, 2) + poses[:, None, :, 3]


def _assert_sound(result):
    metrics = omni_jax.evaluate(result)
    assert (result.feasible, metrics.failures) == (True, [])
    assert metrics.hand_contact_kept is None or metrics.hand_contact_kept > 0.9


def test_drawn_variants_are_sound_anchored_and_in_their_ranges(drawn):
    nominal, *variants = drawn.results()
    assert len(variants) == 6
    for entry, result in zip(drawn.entries[1:], variants):
        _assert_sound(result)
        assert np.abs(soles(result)[0] - soles(nominal)[0]).max() < 1e-3
        assert mean_distance(keypoints(result), keypoints(nominal)) > 5e-3
        assert len(entry.variant.changes()) == 6
        assert all(
            low <= getattr(entry.variant, n) <= high for n in entry.variant.changes() for low, high in [Ranges().of(n)]
        )
        assert entry.metrics["hand_contact_kept"] == pytest.approx(
            omni_jax.evaluate(result).hand_contact_kept, abs=0.03
        )


def test_the_nominal_result_is_retargets(drawn, lift):
    np.testing.assert_allclose(next(drawn.results()).qpos, omni_jax.retarget(**lift).qpos, atol=1e-6)


def test_a_resized_box_is_a_box_that_rests_on_the_ground_and_is_held(lift, tmp_path):
    variant = Variant(object_depth=0.8, object_width=1.2, object_height=1.1)
    nominal, resized = omni_jax.augment(out=tmp_path, variants=[variant], **lift).results()
    corners = _corners(resized)
    np.testing.assert_allclose(np.ptp(corners[0], axis=0), synthetic.BOX_SIZE * [0.8, 1.2, 1.1], atol=1e-4)
    np.testing.assert_allclose(np.ptp(np.abs(corners[0] - corners[0].mean(axis=0)), axis=0), 0, atol=1e-4)
    np.testing.assert_allclose(corners[..., 2].min(axis=1), _corners(nominal)[..., 2].min(axis=1), atol=1e-6)
    _assert_sound(resized)
    with np.load(tmp_path / "clips/clip/0000.npz") as file:
        np.testing.assert_allclose(lift["object"].vertices @ file["mesh_scale"].T, resized.object_meshes[0].vertices)


@pytest.mark.parametrize("fps", [30, 45])
def test_an_offset_holds_until_the_object_moves_and_then_decays(lift, tmp_path, fps):
    nominal, moved = omni_jax.augment(
        out=tmp_path, variants=[Variant(forward=0.1, left=0.05, yaw=20)], fps=fps, **lift
    ).results()
    centres = [_corners(each).mean(axis=1) for each in (nominal, moved)]
    turns = [Rotation.from_quat(each.object_poses[:, 3:], scalar_first=True) for each in (nominal, moved)]
    first = np.flatnonzero(np.linalg.norm(centres[0] - centres[0][0], axis=1) > 0.01)[0]
    frames = (np.arange(len(nominal.qpos)) - first + 1).clip(min=0)[:, None] * 30 / fps
    np.testing.assert_allclose(centres[1] - centres[0], [0.1, 0.05, 0] * np.exp(-frames / 50), atol=1e-3)
    np.testing.assert_allclose(
        (turns[1] * turns[0].inv()).as_rotvec(True), [0, 0, 20] * np.exp(-frames / 25), atol=1e-3
    )


def test_an_object_that_is_put_down_stays_where_it_is(clip, lift, tmp_path):
    there_and_back = np.r_[0:84:2, 83:0:-2, [0] * 15]
    motion = lift["motion"]
    motion = motion.at(there_and_back)
    dataset = omni_jax.augment(motion, tmp_path, [Variant(forward=0.1, yaw=15)], object=lift["object"])
    nominal, moved = dataset.results(infeasible=True)
    assert np.ptp(moved.object_poses[-20:], axis=0).max() < 1e-9
    assert np.linalg.norm(_corners(moved)[-1] - _corners(nominal)[-1], axis=1).min() > 0.01


@pytest.mark.slow
def test_neither_the_chunk_size_nor_the_count_changes_a_variant(drawn, lift, tmp_path):
    together = omni_jax.augment(out=tmp_path, variants=5, seed=3, chunk=4, **lift)
    assert [entry.variant for entry in together.entries] == [entry.variant for entry in drawn.entries[:6]]
    for alone, batched in zip(drawn.results(), together.results()):
        assert mean_distance(keypoints(alone), keypoints(batched)) < 2e-3


def test_the_gpu_algorithm_gives_the_same_variants(drawn, lift, tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "this_hardware", lambda: GPU._replace(search_block=2048))
    monkeypatch.setattr(chunks, "streams", lambda: 1)
    monkeypatch.setattr(chunks, "_FRAMES_AT_ONCE", 300)  # two lanes at a time, of eight
    together = omni_jax.augment(out=tmp_path, variants=6, seed=3, chunk=8, **lift)
    for alone, batched in zip(drawn.results(), together.results(), strict=True):
        assert mean_distance(keypoints(alone), keypoints(batched)) < 2e-3


_ON_TWO_DEVICES = """
import sys, jax, omni_jax
from omni_jax.solvers import chunks
run = chunks.run
def spy(program, *arguments):
    print(len(program(*arguments).trajectory.devices()))
    return run(program, *arguments)
chunks.run = spy
omni_jax.augment(sys.argv[1], sys.argv[3], 3, seed=3, object=sys.argv[2], chunk=4)
"""


@pytest.mark.slow
def test_variants_are_shared_out_among_devices(drawn, lift, tmp_path):
    np.savez(tmp_path / "clip", joints=lift["motion"].positions, object_poses=lift["motion"].object_poses, fps=30)
    trimesh.Trimesh(lift["object"].vertices, lift["object"].faces, process=False).export(tmp_path / "box.ply")
    command = [sys.executable, "-c", _ON_TWO_DEVICES, tmp_path / "clip.npz", tmp_path / "box.ply", tmp_path / "out"]
    run = subprocess.run(command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, capture_output=True, text=True)
    assert run.stdout.split()[:2] == ["1", "2"], run.stderr
    spread = list(omni_jax.load_dataset(tmp_path / "out").results())
    assert len(spread) == 4
    for alone, result in zip(drawn.results(), spread):
        assert mean_distance(keypoints(alone), keypoints(result)) < 2e-3


def test_only_what_fails_the_first_attempt_is_tried_again(lift, tmp_path, monkeypatch):
    monkeypatch.setattr(production, "SCHEDULES", (replace(WARM, most_iterations=7), CAREFUL))
    dataset = omni_jax.augment(
        out=tmp_path, variants=[Variant(left=0.002), Variant(forward=0.25, left=0.2, yaw=45)], **lift
    )
    _, easy, hard = dataset.entries
    assert (easy.status, hard.status) == ("feasible", "feasible")
    assert easy.metrics["iterations"] < 7 < CAREFUL.thorough <= hard.metrics["iterations"]


@pytest.mark.slow
def test_an_impossible_variant_is_marked_and_left_out(lift, tmp_path):
    dataset = omni_jax.augment(
        out=tmp_path, variants=[Variant(forward=1.5), Variant(forward=-0.25), Variant(left=0.1)], **lift
    )
    assert [entry.status for entry in dataset.entries] == ["feasible", "infeasible", "infeasible", "feasible"]
    assert "hand contact" in dataset.entries[1].message
    assert [result.feasible for result in dataset.results()] == [True, True]
    assert [result.feasible for result in dataset.results(infeasible=True)] == [True, False, False, True]


def test_a_draw_never_starts_the_object_on_the_feet(lift, tmp_path):
    dataset = omni_jax.augment(out=tmp_path, variants=4, ranges=Ranges(forward=(-0.3, 0.05)), **lift)
    assert len(dataset.select()) == 5
    assert min(entry.variant.forward for entry in dataset.entries) > -0.15


def test_a_mirrored_variant_is_the_mirror_image(clip, lift, tmp_path):
    dataset = omni_jax.augment(out=tmp_path, variants=[Variant(left=0.1, yaw=20)], mirror=True, **lift)
    assert [(e.name, e.variant.mirrored) for e in dataset.entries] == [
        ("nominal", 0),
        ("mirrored", 1),
        ("0000", 0),
        ("0001", 1),
    ]
    nominal, mirrored, _, twin = dataset.results()
    other_side = np.r_[0, 8:15, 1:8]
    assert mean_distance(keypoints(mirrored), keypoints(nominal)[:, other_side] @ MIRROR) < 0.015
    np.testing.assert_allclose(_corners(mirrored), _corners(nominal) @ MIRROR, atol=1e-6)
    np.testing.assert_allclose((_corners(twin) - _corners(mirrored))[0].mean(axis=0), [0, 0.1, 0], atol=2e-3)
    _assert_sound(twin)
    assert len(list((tmp_path / "shared").iterdir())) == 3


@pytest.mark.parametrize("place", [(0, 0, 0), (300, -40, 0)])
@pytest.mark.slow
def test_terrain_is_stretched_about_the_start_and_carries_the_robot_and_the_box(clip, tmp_path, place):
    poses = clip.box_poses + np.r_[place, 0, 0, 0, 0]
    motion = omni_jax.motion_from_joints(clip.joints + place, 30, object_poses=poses)
    meshes = {
        "object": mesh_of(trimesh.creation.box(synthetic.BOX_SIZE)),
        "terrain": mesh_of(box(*synthetic.PLATFORM_BOUNDS + place)),
    }
    variants = [Variant(terrain_height=1.6), Variant(terrain_depth=1.1, terrain_width=0.8, left=0.1)]
    nominal, taller, deeper = omni_jax.augment(motion, tmp_path, variants, **meshes).results()
    for result in (taller, deeper):
        _assert_sound(result)
    rise = 0.6 * 0.15 * nominal.scale
    np.testing.assert_allclose(soles(taller)[0], soles(nominal)[0], atol=1e-3)
    assert soles(taller)[-1, :, 2].min() - soles(nominal)[-1, :, 2].min() == pytest.approx(rise, abs=3e-3)
    np.testing.assert_allclose((taller.object_poses - nominal.object_poses)[[0, -1], 2], [0, rise], atol=5e-3)

    def from_start(result):
        return (result.terrain_mesh.vertices - soles(result)[0].mean(axis=0))[:, :2]

    np.testing.assert_allclose(from_start(deeper), from_start(nominal) * [1.1, 0.8], atol=0.015)


@pytest.mark.slow
def test_an_object_on_a_stand_rises_with_it_and_may_not_be_moved_off_it(clip, tmp_path):
    poses = clip.box_poses[LIFT].copy()
    poses[:, 2] += 0.1
    meshes = {
        "object": mesh_of(trimesh.creation.box(synthetic.BOX_SIZE * [1, 1, 0.8])),
        "terrain": mesh_of(box([1.5, -0.15, 0], [1.9, 0.15, 0.1 + 0.1 * synthetic.BOX_SIZE[2]])),
    }
    motion = omni_jax.motion_from_joints(clip.joints[LIFT], 30, object_poses=poses)
    dataset = omni_jax.augment(
        motion, tmp_path, [Variant(terrain_height=1.2, object_height=0.9), Variant(left=0.2)], **meshes
    )
    _, raised = dataset.results()
    assert _corners(raised)[0, :, 2].min() == pytest.approx(raised.terrain_mesh.vertices[:, 2].max(), abs=1e-3)
    assert "object placement" in dataset.entries[2].message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"variants": 3, "object": None}, "nothing to vary"),
        ({"variants": [Variant(terrain_height=1.1)]}, "no --terrain"),
        ({"variants": -1}, "number of variants"),
        ({"variants": 10**9}, "number of variants"),
        ({"variants": 3, "chunk": 0}, "--chunk"),
        ({"variants": 3, "name": "../elsewhere"}, "plain relative path"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(lift, tmp_path, arguments, cause):
    with pytest.raises(InputError, match=cause):
        omni_jax.augment(out=tmp_path / "out", **lift | arguments)
    assert not any(tmp_path.iterdir())
