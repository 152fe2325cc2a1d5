"""Distances between a posed robot and the true meshes. It shares no distance code with the solver, which it checks."""

from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull, KDTree

from omni_jax.geometry.poses import IDENTITY, into_frame, unit
from omni_jax.results.opening import AnyResult
from omni_jax.results.result import Result
from omni_jax.robot.mjcf import Linkage, collision_geoms, geom_core
from omni_jax.scene.convex_parts import given_parts
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.samples import cover

FAR = 0.1
"""Metres. Longer distances to a mesh are reported as this."""
_PRECISION = 5e-5
_IN_TERRAIN, _IN_OBJECT = 0.5, 0.95
"""Terrain needs no bottom, but a roof alone encloses nothing. Nor does an open container."""


class Clearances(NamedTuple):
    """Signed distances in metres, (frames, geoms)."""

    links: np.ndarray
    """(geoms,): the link of each."""
    ground: np.ndarray
    meshes: np.ndarray
    """To the nearest of the objects and the terrain."""


def _lowest_on(triangles: np.ndarray, planes: np.ndarray, best: float) -> float:
    """The least height of the triangles over a hull's planes, found by splitting those that could beat `best`."""
    for _ in range(16):
        heights = triangles @ planes[:, :3].T + planes[:, 3]
        best = min(best, heights.max(axis=2).min(initial=best))
        floor = heights.min(axis=1).max(axis=1)
        hopeful = np.flatnonzero(floor < best - _PRECISION - 0.02 * abs(best))
        if not len(hopeful):
            break
        a, b, c = triangles[hopeful[floor[hopeful].argsort()[:256]]].transpose(1, 0, 2)
        ab, bc, ca = (a + b) / 2, (b + c) / 2, (c + a) / 2
        triangles = np.array([(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]).swapaxes(1, 2).reshape(-1, 3, 3)
    return best


def _winding(triangles: np.ndarray, point: np.ndarray) -> float:
    """The share of all directions in which a point sees the triangles' backs (Van Oosterom and Strackee, 1983)."""
    a, b, c = unit(triangles - point).swapaxes(0, 1)
    return float(
        np.arctan2((a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1)).sum() / (2 * np.pi)
    )


class _Soup:
    """A mesh that is not made of convex parts: how deep its surface reaches into each of the robot's hulls."""

    def __init__(self, mesh: Mesh, model: mujoco.MjModel, geoms: list[int], enclosed: float) -> None:
        self.enclosed = enclosed
        self.mesh, self.spacing = mesh, max(0.02, np.sqrt(mesh.areas.sum() / 1e6))
        self.samples = cover(mesh, self.spacing)
        self.tree, ball = KDTree(self.samples.points), trimesh.creation.icosphere(2).vertices
        cores = [geom_core(model, geom) for geom in geoms]
        self.hulls = [ConvexHull((p[:, None] + radius * ball).reshape(-1, 3) if radius else p) for p, radius in cores]
        self.reach = np.array([np.linalg.norm(hull.points, axis=1).max() for hull in self.hulls])

    def distances(self, centres: np.ndarray, rotations: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """Geom poses are in the mesh's frame. A distance over `wanted` may come back as that."""
        to_samples, nearest = self.tree.query(centres, k=range(1, 1 + min(16, self.tree.n)))
        behind = ((centres[:, None] - self.tree.data[nearest]) * self.mesh.normals[self.samples.faces[nearest]]).sum(2)
        buried = (behind < -0.3 * to_samples).mean(axis=1) > 0.8
        buried[buried] = [_winding(self.mesh.triangles, centre) > self.enclosed for centre in centres[buried]]
        result = wanted.copy()
        for geom in np.flatnonzero(to_samples[:, 0] < self.reach + wanted + self.spacing):
            hull, centre, rotation = self.hulls[geom], centres[geom], rotations[geom]
            first = (self.tree.data[nearest[geom]] - centre) @ rotation @ hull.equations[:, :3].T + hull.equations[:, 3]
            best = min(wanted[geom], first.max(axis=1).min())
            near = self.tree.query_ball_point(centre, self.reach[geom] + max(best, 0) + self.spacing)
            triangles = (self.mesh.triangles[np.unique(self.samples.faces[near])] - centre) @ rotation
            beside = np.maximum(hull.min_bound - triangles.max(axis=1), triangles.min(axis=1) - hull.max_bound)
            result[geom] = _lowest_on(triangles[beside.max(axis=1) < best], hull.equations, best)
        return np.where(buried, np.minimum(result, np.abs(behind).mean(axis=1) * -1), result)


def _placed_meshes(result: AnyResult) -> Iterator[tuple[Mesh, np.ndarray, float]]:
    """Each mesh at the robot's scale, its poses in the robot's world, and the `_winding` over which it encloses."""
    if (terrain := result.terrain_mesh) is not None:
        yield terrain, np.tile(IDENTITY, (len(result.qpos), 1)), _IN_TERRAIN
    for mesh, poses in zip(result.object_meshes, result.object_tracks):
        yield mesh, poses, _IN_OBJECT


def _to_mesh(result: AnyResult, mesh: Mesh, poses: np.ndarray, enclosed: float, wanted: np.ndarray) -> np.ndarray:
    """Works in the mesh's frame, about its centre: the robot is moved, and the mesh stays."""
    base = into_frame(poses, result.qpos[:, None, :3])[:, 0] - mesh.centre
    mesh = mesh.transformed(np.eye(3), -mesh.centre)
    spec, parts = mujoco.MjSpec.from_string(result.robot.mjcf), given_parts(mesh)
    for number, part in enumerate(parts or []):
        spec.add_mesh(name=f"scene part {number}", uservert=part.ravel())
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"scene part {number}")
    model = spec.compile()
    data, geoms, scene_geoms = mujoco.MjData(model), collision_geoms(model), np.flatnonzero(model.geom_bodyid == 0)
    soup = None if parts else _Soup(mesh, model, geoms, enclosed)

    distances = wanted.copy()
    for row, qpos, position, pose in zip(distances, result.qpos, base, poses):
        data.qpos = np.r_[position, qpos[3 : model.nq]]
        mujoco.mju_mulQuat(data.qpos[3:7], pose[3:] * [1, -1, -1, -1], qpos[3:7])
        mujoco.mj_kinematics(model, data)
        if soup:
            row[:] = soup.distances(data.geom_xpos[geoms], data.geom_xmat[geoms].reshape(-1, 3, 3), row)
        apart = np.linalg.norm(data.geom_xpos[geoms, None] - data.geom_xpos[scene_geoms], axis=2)
        for i, j in np.argwhere(apart < model.geom_rbound[geoms, None] + model.geom_rbound[scene_geoms] + FAR):
            row[i] = min(row[i], mujoco.mj_geomDistance(model, data, geoms[i], scene_geoms[j], FAR, None))
    return distances


def measure_clearances(result: AnyResult) -> Clearances:
    """Distances to a mesh are exact in penetration, and up to `FAR` for planted feet and for hands in contact."""
    robot = result.robot
    model = mujoco.MjModel.from_xml_string(robot.mjcf)
    data, geoms = mujoco.MjData(model), collision_geoms(model)
    bodies = Linkage.of(model, robot.linkage.held).bodies
    links = np.array([bodies[body][0] for body in model.geom_bodyid[geoms]])

    up, height = np.empty((len(result.qpos), len(geoms), 3)), np.empty((len(result.qpos), len(geoms)))
    for frame, qpos in enumerate(result.qpos):
        data.qpos = qpos[: model.nq]
        mujoco.mj_kinematics(model, data)
        up[frame], height[frame] = data.geom_xmat[geoms, 6:], data.geom_xpos[geoms, 2]
    for i, (points, radius) in enumerate(geom_core(model, geom) for geom in geoms):
        height[:, i] += (up[:, i] @ points.T).min(axis=1) - radius - result.ground_height

    meshes = np.zeros_like(height)
    if isinstance(result, Result):
        ends = np.equal.outer([*(foot.link for foot in result.robot.feet), *result.robot.hand_links], links)
        meshes[np.hstack([result.planted, result.hand_contact]) @ ends] = FAR
    for placed in _placed_meshes(result):
        meshes = _to_mesh(result, *placed, meshes)
    return Clearances(links, height, meshes)


def self_penetration(result: Result) -> np.ndarray:
    """(frames,): the deepest overlap of the robot's `colliding_pairs`, by MuJoCo's own distances."""
    model = mujoco.MjModel.from_xml_string(result.robot.mjcf)
    data, depths = mujoco.MjData(model), np.zeros(len(result.qpos))
    pairs = np.array(collision_geoms(model))[np.array(result.robot.colliding_pairs, int).reshape(-1, 2)]
    reach = model.geom_rbound[pairs].sum(axis=1)
    for frame, joints in enumerate(result.joints):
        data.qpos[7:] = joints
        mujoco.mj_kinematics(model, data)
        near = pairs[np.linalg.norm(np.subtract(*data.geom_xpos[pairs.T]), axis=1) < reach].tolist()
        depths[frame] -= min((mujoco.mj_geomDistance(model, data, a, b, 0, None) for a, b in near), default=0)
    return depths
