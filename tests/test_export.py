"""Exports for trackers, their scenes, and reading them back."""

import csv
import json
import pickle
import pickletools
import shutil
from dataclasses import replace

import mujoco
import numpy as np
import pytest
import trimesh
from helpers import deepest_in_mujoco, mesh_of, write_walks
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax import InputError, Physics, export, import_result
from omni_jax.cli.main import main
from omni_jax.exports.trackers import FORMATS
from omni_jax.motion import synthetic
from omni_jax.scene.convex_parts import TOLERANCE, hull_of, object_parts, terrain_parts
from omni_jax.scene.samples import scatter

BREADTH_FIRST = [
    0,
    6,
    12,
    1,
    7,
    13,
    2,
    8,
    14,
    3,
    9,
    15,
    22,
    4,
    10,
    16,
    23,
    5,
    11,
    17,
    24,
    18,
    25,
    19,
    26,
    20,
    27,
    21,
    28,
]


@pytest.fixture(scope="module")
def lifted(clip):
    """Turned, so that the world's axes are not the base's."""
    turn, frames = Rotation.from_euler("z", 2.0), slice(72, 156)
    poses = np.c_[turn.apply(clip.box_poses[frames, :3]), np.tile(turn.as_quat(scalar_first=True), (84, 1))]
    motion = omni_jax.motion_from_joints(clip.joints[frames] @ turn.as_matrix().T, 30, object_poses=poses)
    return omni_jax.retarget(motion, object=mesh_of(trimesh.creation.box(synthetic.BOX_SIZE)))


def _arrays(path):
    with np.load(path) as file:
        return dict(file)


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_reads_back_as_the_same_trajectory(lifted, tmp_path, format):
    (each,) = export(lifted, tmp_path, format)
    fps = {"mjlab": 50, "beyondmimic": 50, "holosoma": 50}.get(format, 30)
    with_scene = import_result(each.file)
    shutil.rmtree(tmp_path / "motion_scene")
    alone = import_result(each.file)
    assert (alone.fps, len(alone.qpos), each.notes) == (fps, int(83 * fps / 30) + 1, ())
    np.testing.assert_allclose(with_scene.qpos[:: fps // 10], lifted.qpos[::3], atol=1e-6)
    np.testing.assert_allclose(alone.qpos, with_scene.qpos[:, :36], atol=1e-6)
    metrics = omni_jax.evaluate(with_scene)
    assert (metrics.failures, metrics.hand_contact_kept > 0.95, metrics.keypoint_error_mm) == ([], True, None)


@pytest.mark.parametrize("format", ["mjlab", "beyondmimic", "holosoma"])
def test_velocities_agree_with_differences_of_the_poses_and_with_mujoco(lifted, tmp_path, format):
    file = _arrays(export(lifted, tmp_path, format, scene=False)[0].file)
    model, result = lifted.robot.linkage.model, import_result(tmp_path / "motion.npz")
    bodies = [model.body(name).id for name in file["body_names"]]
    turns = (
        Rotation.from_quat(file["body_quat_w"].reshape(-1, 4), scalar_first=True)
        .as_matrix()
        .reshape(-1, len(bodies), 3, 3)
    )
    points = file["body_pos_w"] + (format != "mjlab") * np.einsum("tbij,bj->tbi", turns, model.body_ipos[bodies])
    np.testing.assert_allclose(file["body_lin_vel_w"][1:-1], 25 * (points[2:] - points[:-2]), atol=1e-9)
    np.testing.assert_allclose(
        file["joint_vel"][1:-1, -29:], 25 * (file["joint_pos"][2:] - file["joint_pos"][:-2])[:, -29:]
    )

    data, twist = mujoco.MjData(model), np.empty(6)
    for frame in (20, 40, 90):
        data.qpos = result.qpos[frame]
        mujoco.mj_differentiatePos(model, data.qvel, 2 / 50, result.qpos[frame - 1], result.qpos[frame + 1])
        mujoco.mj_forward(model, data)
        for number, body in enumerate(bodies):
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, body, twist, 0)
            np.testing.assert_allclose(
                file["body_ang_vel_w"][frame, number], twist[:3], atol=0.01 + 0.01 * np.abs(twist[:3]).max()
            )
    if format == "holosoma":
        np.testing.assert_allclose(file["joint_vel"][:, 3:6], file["body_ang_vel_w"][:, 0], atol=1e-9)
        np.testing.assert_allclose(file["joint_vel"][:, :3], np.gradient(file["joint_pos"][:, :3], 0.02, axis=0))
        np.testing.assert_allclose(file["object_lin_vel_w"], np.gradient(file["object_pos_w"], 0.02, axis=0))


def test_each_format_has_its_own_order(lifted, tmp_path):
    files = {format: export(lifted, tmp_path / format, format, scene=False)[0].file for format in FORMATS}
    x, y, z, w, i, j, k = lifted.qpos[0, :7]
    np.testing.assert_allclose(_arrays(files["omniretarget"])["qpos"][0, :7], [w, i, j, k, x, y, z], atol=1e-6)
    np.testing.assert_allclose(_arrays(files["omniretarget"])["qpos"][0, -3:], lifted.object_poses[0, :3], atol=1e-6)
    np.testing.assert_allclose(
        np.loadtxt(files["csv"], delimiter=",")[0], [x, y, z, i, j, k, w, *lifted.joints[0]], atol=1e-6
    )
    lab, mimic = _arrays(files["mjlab"]), _arrays(files["beyondmimic"])
    assert (lab["body_pos_w"].shape, lab["fps"].shape) == ((139, 30, 3), (1,))
    np.testing.assert_array_equal(mimic["joint_pos"], lab["joint_pos"][:, BREADTH_FIRST])
    np.testing.assert_array_equal(mimic["body_pos_w"], lab["body_pos_w"][:, [0, *np.add(BREADTH_FIRST, 1)]])
    gmr = pickle.loads(files["gmr"].read_bytes())  # written just above
    np.testing.assert_allclose(gmr["root_rot"][0], [i, j, k, w], atol=1e-6)
    assert (gmr["link_body_list"][0], gmr["local_body_pos"][:, 0].any()) == ("pelvis", False)
    assert not any("_core" in str(value) for _, value, _ in pickletools.genops(files["gmr"].read_bytes()))
    np.testing.assert_array_equal(
        _arrays(tmp_path / "protomotions/motion_contacts.npz")["foot_contacts"], lifted.planted
    )


@pytest.mark.parametrize("format", ["mjlab", "beyondmimic"])
def test_another_tools_file_without_names_is_ordered_by_its_bodies(walked, tmp_path, capsys, format):
    arrays = _arrays(export(walked, tmp_path, format, scene=False)[0].file)
    np.savez(tmp_path / "other.npz", **{key: value for key, value in arrays.items() if "names" not in key})
    other = import_result(tmp_path / "other.npz")
    np.testing.assert_allclose(other.qpos[::5], walked.qpos[::3], atol=1e-6)
    assert other.planted.any(axis=0).all()
    assert main(["evaluate", str(tmp_path / "other.npz"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["plausible"]
    assert main(["evaluate", str(tmp_path / "other.npz"), "--robot", "t1"]) == 2
    assert "give --robot" in capsys.readouterr().err


def test_with_its_source_another_tools_sliding_is_seen(walk, walked, tmp_path):
    sliding = replace(walked, qpos=walked.qpos + np.outer(0.005 * np.arange(75), np.arange(36) == 0))
    file = export(sliding, tmp_path, "csv", scene=False)[0].file
    assert omni_jax.evaluate(import_result(file, source=walk)).failures == ["stance_drift_mm"]


def test_the_scene_has_the_solved_size_its_mass_and_friction_and_simulates(lifted, tmp_path):
    stretch = np.diag([0.9, -1, 1])
    export(replace(lifted, object_stretch=stretch), tmp_path, "mjlab", physics=Physics(5, 0.6))
    folder, size = tmp_path / "motion_scene", synthetic.BOX_SIZE * [0.9, 1, 1]
    assert deepest_in_mujoco(folder) < 2e-3
    written = trimesh.load_mesh(folder / "object.obj")
    assert (written.volume, trimesh.load_mesh(folder / "object_parts/0.obj").volume) == pytest.approx(
        (size.prod(),) * 2, rel=1e-4
    )
    model, spec = (
        mujoco.MjModel.from_xml_path(str(folder / "scene.xml")),
        mujoco.MjSpec.from_file(str(folder / "object.urdf")),
    )
    inertia = 5 * (np.square(size).sum() - np.square(size)) / 12
    np.testing.assert_allclose(np.sort(model.body("object").inertia), np.sort(inertia), rtol=1e-4)
    np.testing.assert_allclose(spec.body("object_link").fullinertia[:3], inertia, rtol=1e-4)
    assert (model.body("object").mass, spec.body("object_link").mass, {*model.geom_friction[:, 0]}) == (5, 5, {0.6})
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 50)
    np.testing.assert_allclose(data.qpos[-7:-4], lifted.object_poses[0, :3], atol=2e-3)


def test_labels_put_the_hands_on_the_boxs_sides_in_its_own_frame(lifted, tmp_path):
    export(lifted, tmp_path, "csv")
    labels = _arrays(tmp_path / "motion_scene/labels.npz")
    links, bodies = labels["link_names"].tolist(), labels["scene_names"].tolist()
    assert bodies == ["ground", "terrain", "object"]
    for side, sign in (("left", 1), ("right", -1)):
        hand = labels["contact"][:, links.index(f"{side}_wrist_yaw_link"), 2]
        points = labels["contact_points"][hand, links.index(f"{side}_wrist_yaw_link"), 2]
        assert (hand[0], hand[-20:].all()) == (False, True)
        np.testing.assert_allclose(points[-20:, 1], sign * synthetic.BOX_SIZE[1] / 2, atol=5e-3)
        assert labels["contact"][:, links.index(f"{side}_ankle_roll_link"), 0].all()
    assert not labels["contact"][:, links.index("torso_link")].any()


def _heights_over(parts, points):
    return np.min(
        [(points @ (planes := ConvexHull(part).equations)[:, :3].T + planes[:, 3]).max(axis=1) for part in parts],
        axis=0,
    )


def test_convex_parts_cover_a_ring_and_leave_its_hole_open(random):
    ring = mesh_of(trimesh.creation.torus(0.15, 0.03))
    parts, excess = object_parts(ring)
    assert (len(parts) < 60, max(map(len, parts)) <= 64, excess <= TOLERANCE) == (True, True, True)
    assert _heights_over(parts, scatter(ring, 3000).points).max() < 0.008
    on_parts = np.vstack([scatter(hull_of(part), 300).points for part in parts])
    assert np.hypot(np.hypot(*on_parts.T[:2]) - 0.15, on_parts[:, 2]).max() < 0.03 + 1.2 * TOLERANCE


def test_open_terrain_is_solid_just_under_its_faces_near_the_robot():
    bumps = trimesh.Trimesh(*trimesh.remesh.subdivide_to_size([[0, 0, 0], [8, 0, 1], [0, 2, 0]], [[0, 1, 2]], 0.5))
    parts = terrain_parts(mesh_of(bumps), np.full(3, -2), np.full(3, 2))
    assert 0 < len(parts) < 0.8 * len(bumps.faces)
    assert np.max([(part[:, 2] - part[:, 0] / 8).max() for part in parts]) < 1e-9


def test_a_dataset_is_filtered_and_split_by_clip(clip, tmp_path, capsys):
    dataset = omni_jax.batch(write_walks(tmp_path / "in", clip, 5), tmp_path / "all", mirror=True)
    assert all(entry.metrics["implausible_share"] < 0.2 for entry in dataset.entries)
    command = f"export {tmp_path}/all --format csv --no-scene --out {tmp_path}/out --test-share 0.4"
    assert main([*command.split(), "--where", "frames>=41", "--where", "torque_share < 1"]) == 0
    with (tmp_path / "out/exported.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert sorted(tmp_path / "out" / row["file"] for row in rows) == sorted(tmp_path.glob("out/*/*.csv"))
    train, test = ({row["clip"] for row in rows if row["split"] == split} for split in ("train", "test"))
    assert (len(rows), train | test, train & test, bool(test)) == (8, {f"walk_{i}" for i in range(1, 5)}, set(), True)
    for arguments, cause in (
        ("--test-share 0.8", "left from another export"),
        ("--where frames>42", "left from another export"),
        ("--where speed<1", "no figure 'speed'"),
        ("--where frames>99", "no feasible result"),
        ("--where hand_gap_mm<3", "has a figure for hand_gap_mm"),
        ("--format fbx", "the formats are mjlab"),
        ("--object-mass 0", "above zero"),
    ):
        assert main([*command.split(), *arguments.split()]) == 2
        assert cause in capsys.readouterr().err


def test_an_export_never_replaces_a_result(walked, tmp_path):
    walked.save(tmp_path / "walk.npz")
    with pytest.raises(InputError, match="is a result"):
        export(tmp_path / "walk.npz", tmp_path, "mjlab")
    assert [file.name for file in tmp_path.iterdir()] == ["walk.npz"]
