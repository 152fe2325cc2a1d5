"""Meshes that are far from their convex hulls: rods, single sheets, open containers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from helpers import box, keypoints, mesh_of, sheet

import omni_jax
from omni_jax.geometry.poses import IDENTITY, into_frame
from omni_jax.geometry.vectors import Vec3
from omni_jax.geometry.worklists import Worker
from omni_jax.motion.skeletons import HANDS
from omni_jax.robot.kinematics import link_poses
from omni_jax.scene.contacts import pack_poses
from omni_jax.scene.crossings import crossings
from omni_jax.scene.indexing import index_surface
from omni_jax.scene.meshes import clean_mesh
from omni_jax.scene.surface import nearest
from omni_jax.scene.tracking import Obstacle, start_tracking


def _bin(size, hole=None):
    """Single walls. It lacks its top, or a hole of that radius in it."""
    whole = trimesh.creation.box(size)
    vertices, faces = trimesh.remesh.subdivide_to_size(whole.vertices, whole.faces, 0.04)
    centres = vertices[faces].mean(axis=1)
    missing = (centres[:, 2] > size[2] / 2 - 1e-6) & (np.linalg.norm(centres[:, :2], axis=1) < (hole or np.inf))
    return clean_mesh(vertices, faces[~missing])


def _distances(mesh, points, on_ground=False):
    return np.asarray(jax.jit(nearest)(index_surface(mesh, on_ground), Vec3.of(np.transpose(points))).distance)


def test_an_open_bin_is_hollow_and_a_box_with_a_flaw_is_solid():
    points = [[0.19, 0, 0], [0, 0.05, -0.18]]
    np.testing.assert_allclose(_distances(_bin([0.4] * 3), points), [0.01, 0.02], atol=1e-4)
    np.testing.assert_allclose(_distances(_bin([0.4] * 3, hole=0.025), points), [-0.01, -0.02], atol=1e-4)


def test_a_raised_sheet_is_solid_just_under_its_middle_and_open_below():
    roof = sheet(lambda x, y: 0 * x + 1.2, x=(0, 2), y=(0, 2))
    np.testing.assert_allclose(_distances(roof, [[1, 1, 1.15], [1, 1, 0.4]], True), [-0.05, 0.8], atol=1e-4)


def test_hands_press_on_the_inside_of_a_bins_walls(clip):
    frames = np.r_[60:116, 115:80:-1]
    motion = omni_jax.motion_from_joints(clip.joints[frames], 30, object_poses=clip.box_poses[0 * frames])
    result = omni_jax.retarget(motion, object=_bin([0.44, 0.52, 0.36]))
    palms = into_frame(result.object_poses, result.robot.linkage.locate(result.robot.parts.sites[HANDS], result.qpos))
    metrics = omni_jax.evaluate(result)
    assert (result.feasible, metrics.failures) == (True, [])
    assert metrics.hand_contact_kept > 0.95
    assert (np.abs(palms[55]) < [0.22, 0.26, 0.18]).all()


def test_the_robot_walks_between_the_legs_of_a_frame(walk):
    posts = [box([x, y, 0], [x + 0.04, y + 0.04, 1.9]) for x in (0.3, 0.9) for y in (-0.45, 0.41)]
    frame = mesh_of(*posts, box([0.3, -0.45, 1.9], [0.94, 0.45, 1.94]))
    motion = omni_jax.motion_from_joints(walk.positions, 30, object_poses=np.tile(IDENTITY, (75, 1)))
    through, free = omni_jax.retarget(motion, object=frame), omni_jax.retarget(walk)
    assert through.feasible
    assert np.abs(keypoints(through) - keypoints(free))[..., 1].max() < 0.1


@jax.jit
def _crossed(robot, obstacle, trajectory):
    tree, patches = robot
    poses = pack_poses(patches, link_poses(tree, trajectory))
    witness = start_tracking(patches, obstacle, poses).witness
    return crossings(patches, obstacle, witness, poses, jnp.ones(len(trajectory), bool), Worker(256, lambda n: n))


@pytest.mark.parametrize(("aside", "crosses"), [(0, True), (0.6, False)])
def test_a_jump_through_a_wall_between_two_frames_is_found(g1, aside, crosses):
    wall = index_surface(mesh_of(box([-0.005, aside - 0.3, -1], [0.005, aside + 0.3, 1])), on_ground=False)
    trajectory = np.array([np.r_[x, IDENTITY[1:], g1.rest_pose] for x in (-0.3, -0.29, 0.2, 0.21)])
    depths = _crossed((g1.linkage.tree, g1.patches), Obstacle(wall, np.tile(np.eye(3, 4), (4, 1, 1))), trajectory)
    assert (np.asarray(depths) > 0).tolist() == [False, False, crosses, False]
