"""Real clips, judged by the independent referee in the test data."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers import deepest_in_mujoco, keypoints, mean_distance, soles
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax.geometry.poses import moved_poses
from omni_jax.scene.meshes import load_mesh

CLIPS = {
    "box_carry": ("sub3_largebox_003.pt", {"object": "largebox.obj"}),
    "table": ("sub2_largetable_000.pt", {"object": "largetable.obj"}),
    "chair": ("sub2_woodchair_000.pt", {"object": "woodchair.obj"}),
    "robot_only": ("sub3_largebox_003.pt", {}),
    "climb_0": ("climb_0.npy", {"terrain": "climb_0.obj"}),
    "climb_1": ("climb_1.npy", {"terrain": "climb_1.obj"}),
    "walk": ("lafan1_walk_60s.bvh", {}),
    "get_up": ("lafan1_fallAndGetUp1_subject1.bvh", {}),
    "wall_flip": ("wall_flip_smplx_amass.npz", {"terrain": "wall_flip_scene.obj"}),
}


def _slow(*names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


@cache
def _solved(data, name, robot="g1"):
    motion, meshes = CLIPS[name]
    meshes = {key: data / "scenes" / file for key, file in meshes.items()}
    return omni_jax.retarget(data / "motions" / motion, robot=robot, **meshes)


def _judge(referee, data, name, file, gate, robot=None):
    with np.load(data / f"cases/{name}.npz") as case, np.load(file) as result:
        figures = referee.score(dict(case), result["qpos"].astype(float), robot, result["mesh_scale"])
        assert referee.misses(figures, *referee.bounds(gate, case)) == []
    return figures


@pytest.mark.parametrize(
    "name",
    ["robot_only", *_slow("box_carry", "climb_1", "box_carry_shifted", "box_carry_t1", "climb_0", "climb_0_taller")],
)
def test_recorded_problems_pass_the_recorded_gate(referee, data, script, tmp_path, capsys, name):
    script("benchmarks/recorded.py").main(data / f"cases/{name}.npz", tmp_path / "a.npz")
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["warm_seconds"] > 0
    _judge(referee, data, name, tmp_path / "a.npz", "recorded")


@pytest.mark.parametrize(
    "name", ["box_carry", "table", "robot_only", "climb_1", *_slow("chair", "climb_0", "walk", "get_up")]
)
def test_raw_clips_pass_the_contact_gate_and_the_three_judges_agree(referee, data, tmp_path, name):
    result = _solved(data, name)
    assert result.feasible
    result.save(tmp_path / "a.npz")
    figures = _judge(referee, data, name, tmp_path / "a.npz", "contact", data / "robots/hulls/g1_rev_1_0.xml")
    metrics = omni_jax.evaluate(result)
    own_model = max(1e3 * check.misses.max() for check in result.checks if "penetration" in check.name)
    assert metrics.failures == []
    assert result.scene.object is None or metrics.palm_distance_mm < 30
    assert metrics.self_penetration_mm == pytest.approx(figures["self_penetration_mm"], abs=1)
    assert metrics.penetration_mm == pytest.approx(own_model, abs=1)
    assert metrics.penetration_mm == pytest.approx(figures["penetration_mm"], abs=1)


@pytest.mark.parametrize("name", ["box_carry", "climb_1", *_slow("chair", "climb_0")])
def test_exported_scenes_are_free_of_collisions_in_mujoco(data, tmp_path, name):
    (exported,) = omni_jax.export(_solved(data, name), tmp_path, "mjlab")
    assert exported.notes == ()
    assert deepest_in_mujoco(tmp_path / "motion_scene") < 5e-3


def test_a_real_carry_is_plausible_unless_it_is_too_fast_or_too_heavy(data):
    result = _solved(data, "box_carry")
    assert omni_jax.check_dynamics(result).plausible
    assert not omni_jax.check_dynamics(replace(result, fps=150)).plausible
    assert not omni_jax.check_dynamics(result, omni_jax.Physics(object_mass=100)).plausible


def test_a_hand_that_hangs_beside_a_narrow_hip_does_not_jump_through_the_thigh(data):
    result = omni_jax.retarget(omni_jax.load_motion(data / "motions/xsens_walk.bvh", end=2.5))
    assert result.feasible
    assert np.abs(np.diff(result.joints[:, 15:], 2, axis=0)).max() * 30**2 < 80


@pytest.mark.slow
def test_a_flip_from_video_stays_out_of_its_wall_and_has_planted_feet(data):
    result = _solved(data, "wall_flip")
    assert result.feasible
    assert result.planted.any(axis=1).mean() > 0.2
    assert mean_distance(keypoints(result), result.human_keypoints) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["box_carry", "climb_0", "walk"])
@pytest.mark.parametrize("robot", ["h1", "t1"])
def test_the_other_built_in_robots_solve(data, robot, name):
    result = _solved(data, name, robot)
    assert (result.feasible, omni_jax.evaluate(result).failures) == (True, [])


@pytest.mark.parametrize("name", ["box_carry", "climb_1"])
@pytest.mark.parametrize(("yaw", "shift", "cut"), [(180, 0, 0), (0, 500, 0), (0, 0, 45)])
def test_turning_moving_or_cutting_a_clip_gives_the_same_motion(data, name, yaw, shift, cut):
    file, meshes = CLIPS[name]
    motion, nominal = omni_jax.load_motion(data / "motions" / file), _solved(data, name)
    turn, shift = Rotation.from_euler("z", yaw, degrees=True), np.array([shift, 0, 0])
    motion = motion.at(slice(round(cut * motion.fps / 30), None))
    meshes = {key: load_mesh(data / "scenes" / mesh) for key, mesh in meshes.items()}
    if "terrain" in meshes:
        meshes["terrain"] = meshes["terrain"].transformed(turn.as_matrix(), shift)
    tracks = tuple(moved_poses(poses, turn.as_matrix(), 1) + np.r_[shift, 0, 0, 0, 0] for poses in motion.object_tracks)
    joints = (motion.positions @ turn.as_matrix().T + shift).astype(np.float32)
    moved = omni_jax.motion_from_joints(joints, motion.fps)
    result = omni_jax.retarget(replace(moved, axes=motion.axes @ turn.as_matrix().T, object_tracks=tracks), **meshes)
    moved_back = (keypoints(result) - result.scale * shift) @ turn.as_matrix()
    assert result.feasible
    assert mean_distance(moved_back[30:], keypoints(nominal)[cut + 30 :]) < 5e-3


@pytest.mark.parametrize("name", ["table", *_slow("box_carry", "chair", "climb_0")])
def test_variants_are_feasible_and_the_hardest_passes_the_variant_gate(referee, data, tmp_path, name):
    motion, meshes = CLIPS[name]
    meshes = {key: data / "scenes" / file for key, file in meshes.items()}
    dataset = omni_jax.augment(data / "motions" / motion, tmp_path, 16, **meshes)
    assert [entry.status for entry in dataset.entries] == ["feasible"] * 17
    nominal, *variants = dataset.results()
    assert max(np.abs(soles(each)[0] - soles(nominal)[0]).max() for each in variants) < 1e-3
    for entry in sorted(dataset.entries, key=lambda entry: entry.metrics["cost"])[-1:]:
        _judge(referee, data, name, dataset.path(entry), "variant", data / "robots/hulls/g1_rev_1_0.xml")
