import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import box, mesh_of

from omni_jax import InputError, evaluate, load_result
from omni_jax.results.clearance import measure_clearances
from omni_jax.scene.meshes import clean_mesh
from omni_jax.scene.scene import Scene


def test_a_result_opens_whole_without_pickle_from_another_folder(walked, tmp_path):
    result = replace(walked, scene=Scene(terrain=mesh_of(box([5, 5, 0], [6, 6, 1]))))
    result.save(tmp_path / "new" / "a.npz")
    moved = (tmp_path / "new" / "a.npz").rename(tmp_path / "b.npz")
    with np.load(moved, allow_pickle=False) as file:
        arrays = dict(file)
    assert arrays["qpos"].shape == (75, 36)
    assert (arrays["format_version"], arrays["fps"], arrays["joint_names"][0]) == (4, 30, "left_hip_pitch_joint")
    np.testing.assert_array_equal(arrays["mesh_scale"], walked.scale * np.eye(3))
    loaded = load_result(moved)
    np.testing.assert_array_equal(loaded.qpos, result.qpos)
    for stored, given in zip(loaded.contacts, result.contacts, strict=True):
        np.testing.assert_array_equal(stored, given, strict=True)
    assert vars(evaluate(loaded)) == pytest.approx(vars(evaluate(result)), abs=0.02)
    assert (loaded.feasible, loaded.notes, loaded.checks[0].name) == (True, result.notes, "joint limits")


def test_a_result_with_no_checks_opens_again(walked, tmp_path):
    replace(walked, checks=()).save(tmp_path / "a.npz")
    assert load_result(tmp_path / "a.npz").checks == ()


def test_a_failed_write_leaves_the_old_file_and_no_other(walked, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "a.npz").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(InputError, match="No space left"):
        walked.save(tmp_path / "a.npz")
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("a.npz", b"old")]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_an_older_result_opens_whole(tmp_path, version):
    old = Path(__file__).parent / f"data/format_{version}.npz"
    result = load_result(old)
    assert (result.feasible, evaluate(result).failures, evaluate(result).hand_contact_kept) == (True, [], 1)
    assert (result.contacts is None, evaluate(result).palm_distance_mm is None) == (version < 3,) * 2
    assert (result.source, result.settings) == (None, None)
    result.save(tmp_path / "a.npz")
    with np.load(old) as before, np.load(tmp_path / "a.npz") as after:
        for key in set(before) - {"format_version", "robot_mjcf"}:
            np.testing.assert_array_equal(after[key], before[key], err_msg=key)


def test_a_result_of_version_4_opens_whole(tmp_path):
    old = Path(__file__).parent / "data/format_4.npz"
    result = load_result(old)
    assert result.feasible and not evaluate(result).failures and len(result.source.positions) == len(result.qpos)
    result.save(tmp_path / "a.npz")
    with np.load(old) as before, np.load(tmp_path / "a.npz") as after:
        for key in set(before) - {"robot_mjcf"}:
            np.testing.assert_array_equal(after[key], before[key], err_msg=key)


def test_a_newer_format_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", format_version=99)
    with pytest.raises(InputError, match="version 99"):
        load_result(tmp_path / "a.npz")


def _changed(result, column, change):
    qpos = result.qpos.copy()
    qpos[:, column] += change
    return evaluate(replace(result, qpos=qpos))


def test_evaluate_sees_each_kind_of_fault(walked):
    assert evaluate(walked).failures == []
    sunk = _changed(walked, 2, -0.02)
    assert (sunk.failures, sunk.paper_penetration_duration) == (["penetration_mm"], 1)
    assert sunk.penetration_mm == pytest.approx(20, abs=1)
    assert _changed(walked, 2, 0.02).failures == ["stance_hover_mm"]
    creeping = _changed(walked, 0, 1e-3 * np.arange(75))
    assert (creeping.failures, creeping.paper_skating_duration) == (["stance_drift_mm"], 0)
    assert _changed(walked, 0, 0.02 * np.arange(75)).paper_skating_duration > 0.9
    assert _changed(walked, -1, -2.0).failures == ["limit_excess_rad"]
    assert _changed(walked, -1, -1.0 * (np.arange(75) == 30)).failures == ["joint_speed_share"]


def test_depth_in_an_open_mesh_agrees_with_mujocos_in_the_closed_one(walked):
    slab = box([-1, -1, 0.01], [3, 1, 0.015])
    slab.vertices[:, 2] -= 0.5 * (slab.vertices[:, 2] < 0.012)
    fine = trimesh.Trimesh(*trimesh.remesh.subdivide(slab.vertices, slab.faces))
    closed, opened = mesh_of(slab), clean_mesh(fine.vertices, fine.faces[fine.face_normals[:, 2] > -0.5])
    depths = [measure_clearances(replace(walked, scene=Scene(terrain=m))).meshes.min(axis=1) for m in (closed, opened)]
    assert depths[0].max() < -0.01
    np.testing.assert_allclose(*depths, atol=1e-3)
