"""Objects whose paths come in files of their own, and several objects at once."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from helpers import box, mesh_of
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax import InputError, Variant, load_motion
from omni_jax.cli.main import main
from omni_jax.geometry.poses import as_matrices
from omni_jax.motion import synthetic
from omni_jax.pipeline.clips import find_clips
from omni_jax.pipeline.job import prepare
from omni_jax.problem.settings import Settings
from omni_jax.scene.scene import Scene

LIFT = slice(72, 156)
BOX, STAND = (
    mesh_of(trimesh.creation.box(synthetic.BOX_SIZE * [1, 1, 0.7])),
    mesh_of(box([-0.2, -0.4, 0], [0.4, 0.4, 0.1])),
)
STAND_POSE = [1.65, 0, 0, 1, 0, 0, 0]


def _csv(path, header, rows, delimiter=","):
    np.savetxt(path, np.atleast_2d(rows), delimiter=delimiter, header=delimiter.join(header.split()))
    return path


@pytest.fixture
def human(clip, tmp_path):
    np.savez(tmp_path / "human.npz", joints=clip.joints[LIFT], fps=30)
    return tmp_path / "human.npz"


@pytest.fixture
def poses(clip):
    """Of a box that starts on the stand."""
    return clip.box_poses[LIFT] + [0, 0, 0.1 - 0.15 * synthetic.BOX_SIZE[2], 0, 0, 0, 0]


def test_a_track_is_the_same_in_each_layout(human, tmp_path):
    def at(time):
        turns = Rotation.from_rotvec(np.outer(time, [0.1, 0.2, 0.3])).as_quat(scalar_first=True)
        return np.hstack([np.outer(time, [1, 2, 3]), turns])

    poses, fine = at(np.arange(84) / 30), np.arange(290) / 100
    np.savez(tmp_path / "plain.npz", poses)
    np.savez(tmp_path / "rate.npz", object_poses=at(fine), fps=100)
    np.savez(
        tmp_path / "matrices.npz",
        object_pose=np.concatenate([as_matrices(poses), np.tile([0, 0, 0, 1], (84, 1, 1))], 1),
    )
    _csv(tmp_path / "xyzw.csv", "frame X Y Z QX QY QZ QW", np.c_[1:85, poses[:, [0, 1, 2, 4, 5, 6, 3]]], ";")
    _csv(tmp_path / "timed.csv", "time x y z qw qx qy qz", np.c_[fine, at(fine)])
    files = [file for file in tmp_path.iterdir() if file != human]
    tracks = load_motion(human, object_poses=files, start=1).object_tracks
    np.testing.assert_allclose(tracks, [poses[30:]] * 5, atol=1e-6)


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        ("x y z qw qx qy qz", [STAND_POSE] * 50, "50 rows for the motion's 84 frames"),
        ("time x y z qw qx qy qz", [[0, *STAND_POSE], [1, *STAND_POSE]], "cover 0.00 to 1.00 s"),
        ("time x y z qw qx qy qz", [[3, *STAND_POSE], [0, *STAND_POSE]], "that rise"),
        ("x y z", [[0, 0, 0]], "line 2: it has no qw, qx, qy, qz"),
        ("0 0 0 1 0 0 0", [STAND_POSE], "the columns are time, frame, x, y, z, qw"),
        ("x y z qw qx qy qz", [[0, 0, 0, 90, 0, 0, 0]], "not of unit length"),
    ],
)
def test_a_bad_track_names_its_fault(human, tmp_path, header, rows, cause):
    with pytest.raises(InputError, match=cause):
        load_motion(human, object_poses=_csv(tmp_path / "a.csv", header, rows))


def _corners(mesh, poses):
    return mesh.vertices @ as_matrices(poses)[..., :3].mT + poses[:, None, :3]


def test_objects_side_by_side_do_not_overlap_once_scaled(walk, g1):
    tracks = tuple(np.tile([2.0, y, z, 1, 0, 0, 0], (75, 1)) for y, z in ((0.6, 0.126), (0, 0)))
    scaled = prepare(replace(walk, object_tracks=tracks), Scene((BOX, STAND)), g1, Settings()).scaled
    small, large = (_corners(mesh, poses)[0] for mesh, poses in zip((BOX, STAND), scaled.object_tracks))
    assert small[:, 1].min() - large[:, 1].max() == pytest.approx(0.02 * scaled.scale, abs=0.005)
    np.testing.assert_allclose([small[:, 2].min(), large[:, 2].min()], 0, atol=1e-6)


@pytest.mark.slow
def test_a_box_is_lifted_off_another_object_beside_terrain(human, poses, tmp_path):
    for name, mesh in (("box", BOX), ("stand", STAND), ("wall", mesh_of(box([0, 0.8, 0], [3, 1, 1])))):
        trimesh.Trimesh(mesh.vertices, mesh.faces).export(tmp_path / f"{name}.obj")
    np.savez(tmp_path / "box.npz", poses)
    _csv(tmp_path / "stand.csv", "x y z qw qx qy qz", STAND_POSE)
    arguments = "--object {0}/stand.obj --object-poses {0}/stand.csv --object {0}/box.obj --object-poses {0}/box.npz"
    assert (
        main(f"retarget {human} {arguments} --terrain {{0}}/wall.obj --out {{0}}/a.npz".format(tmp_path).split()) == 0
    )
    result = omni_jax.load_result(tmp_path / "a.npz")
    stand, lifted = map(_corners, result.object_meshes, result.object_tracks)
    assert result.qpos.shape == (84, 36 + 14)
    assert lifted[0, :, 2].min() == pytest.approx(stand[0, :, 2].max(), abs=3e-3)
    assert {*result.contacts.body[-1, :2]} == {4}
    metrics = omni_jax.evaluate(result)
    assert (metrics.failures, metrics.hand_contact_kept > 0.95, metrics.palm_distance_mm < 30) == ([], True, True)


@pytest.mark.slow
def test_variants_change_the_first_object_and_mirror_all(clip, poses, tmp_path):
    motion = omni_jax.motion_from_joints(clip.joints[LIFT], 30, object_poses=np.stack([poses, [STAND_POSE] * 84], 1))
    stand = STAND.transformed(np.eye(3), np.array([0, 0.05, 0]))
    variants = [Variant(left=0.1, object_height=0.9, mirrored=True), Variant(left=0.7)]
    dataset = omni_jax.augment(motion, tmp_path / "a", variants, object=[BOX, stand])
    nominal, _, moved = dataset.results()
    before, after = (_corners(each.object_meshes[1], each.object_tracks[1]) for each in (nominal, moved))
    np.testing.assert_allclose(after, before * [1, -1, 1], atol=1e-6)
    assert omni_jax.evaluate(moved).failures == []
    assert "object placement" in dataset.entries[-1].message
    with pytest.raises(InputError, match="object 2 stands on it"):
        omni_jax.augment(
            replace(motion, object_tracks=motion.object_tracks[::-1]), tmp_path / "b", 1, object=[stand, BOX]
        )


def test_a_manifest_names_several_objects_and_how_to_read_each_clip(tmp_path):
    (tmp_path / "all.csv").write_text(
        "motion;object;object poses;start;units\na.bvh;b.obj | c.obj;b.csv|c.npz;1,5;CM\n"
    )
    (clip,) = find_clips(tmp_path / "all.csv", None, tmp_path / "out")
    assert clip.objects == (tmp_path / "b.obj", tmp_path / "c.obj")
    assert clip.reading == {"start": 1.5, "units": "cm", "object_poses": (tmp_path / "b.csv", tmp_path / "c.npz")}
