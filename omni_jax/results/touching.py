"""Where a result's links and objects touch the scene, from the geometry alone.

Their surfaces are points about 2 cm apart, so a distance is good to a few millimetres.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from omni_jax.geometry.poses import as_matrices, even_directions, unit
from omni_jax.results.contacts import TOUCH
from omni_jax.results.result import Result
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites
from omni_jax.scene.convex_parts import hull_of
from omni_jax.scene.meshes import Mesh, once_per_mesh
from omni_jax.scene.prepared import object_probe
from omni_jax.scene.probe import UP, Probe
from omni_jax.scene.samples import Samples, cover, cubes, spread
from omni_jax.scene.scene import Body

_SPACING, _CLUSTER = 0.02, 0.06
"""Metres between points, and across a cluster of them."""
_SQUARELY = 0.5
_SAMPLED = 0.007
"""Metres: the furthest that a point on a mesh is from a sample of it."""
_FRAMES_AT_ONCE = 256
_RESTS = 0.03
"""Metres within which an object touches. A tracked chair seldom has all its legs nearer to the floor."""


class Touching(NamedTuple):
    """One entry for each point of a mover that is within `TOUCH` of a body. Vectors are in the world."""

    frame: np.ndarray
    """An index into the frames that were asked about."""
    mover: np.ndarray
    """A link. The objects count on from the last link."""
    body: np.ndarray
    on_mover: np.ndarray
    """In the mover's frame."""
    point: np.ndarray
    """On the body."""
    normal: np.ndarray
    """Out of the body."""
    distance: np.ndarray
    """Never below zero."""

    def where(self, chosen: np.ndarray) -> Touching:
        return Touching(*(column[chosen] for column in self))

    def groups(self) -> np.ndarray:
        """A number for each frame, mover and body."""
        return (self.frame * 256 + self.mover) * 256 + self.body


class _Cloud(NamedTuple):
    """Points in small clusters, which are ruled out as wholes."""

    points: np.ndarray
    outward: np.ndarray
    counts: np.ndarray
    centres: np.ndarray
    movers: np.ndarray
    """Each cluster's."""


def _cloud(points: np.ndarray, outward: np.ndarray, mover: int) -> _Cloud:
    """Of the points in a small cube, the one that is furthest out is kept."""
    order = np.argsort(-np.linalg.norm(points - points.mean(axis=0), axis=1))
    order = order[cubes(points[order], _SPACING)[0]]
    cluster = cubes(points[order], _CLUSTER)[1]
    order, counts = order[cluster.argsort()], np.bincount(cluster)
    centres = np.add.reduceat(points[order], counts.cumsum() - counts) / counts[:, None]
    return _Cloud(points[order], outward[order], counts, centres, np.full(len(counts), mover))


def _skin(mesh: Mesh, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Its corners and the samples, with their normals."""
    corners = mesh.triangles.reshape(-1, 3)
    return np.vstack([corners, samples.points]), np.vstack(
        [mesh.normals.repeat(3, axis=0), mesh.normals[samples.faces]]
    )


def _joined(clouds: list[_Cloud]) -> _Cloud:
    return _Cloud(*map(np.concatenate, zip(*clouds)))


@lru_cache(maxsize=4)
def _robot_cloud(robot: Robot) -> _Cloud:
    clouds = []
    for link, vertices, _, radius in robot.linkage.shapes():
        if radius:
            axis = np.linspace(vertices[0], vertices[-1], 2 + int(np.ptp(vertices, axis=0).max() / _SPACING))
            ball = even_directions(max(30, int(40 * (radius / _SPACING) ** 2)))
            clouds.append(_cloud((axis[:, None] + radius * ball).reshape(-1, 3), np.tile(ball, (len(axis), 1)), link))
        else:
            hull = hull_of(vertices)
            hull = Mesh(hull.vertices, hull.faces[hull.areas > 1e-10])
            clouds.append(_cloud(*_skin(hull, cover(hull, _SPACING)), link))
    return _joined(clouds)


@once_per_mesh
def _object_cloud(mesh: Mesh) -> _Cloud:
    return _cloud(*_skin(mesh, object_probe(mesh).samples), 0)


@once_per_mesh
def _rough(mesh: Mesh) -> Probe:
    samples = object_probe(mesh).samples
    return Probe(mesh, samples.where(cubes(samples.points, 1.5 * _SPACING)[0]))


def _bodies(result: Result, frames: np.ndarray) -> Iterator[tuple[int, Mesh, np.ndarray]]:
    """Each mesh as it was given, and the maps (frames, 3, 4) that take it into the world."""
    if result.scene.terrain is not None:
        placed = np.c_[result.scale * result.terrain_stretch, np.zeros(3)]
        yield Body.TERRAIN, result.scene.terrain, np.broadcast_to(placed, (len(frames), 3, 4))
    for number, (mesh, poses) in enumerate(zip(result.scene.objects, result.object_tracks)):
        placed = as_matrices(poses[frames])
        placed[..., :3] @= result.object_stretches[number]
        yield Body.OBJECT + number, mesh, placed


def _apply(maps: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...j->...i", maps[..., :3], points) + maps[..., 3]


def _near(cloud: _Cloud, poses: np.ndarray, wanted: np.ndarray, body: int) -> Touching:
    """The points of the `wanted` (frames, clusters), with their own places and normals, and no distances yet."""
    frame, cluster = np.nonzero(wanted)
    owner, share = spread(cloud.counts[cluster])
    frame, cluster = frame[owner], cluster[owner]
    index = (cloud.counts.cumsum() - cloud.counts)[cluster] + (share * cloud.counts[cluster]).astype(int)
    mover, points = cloud.movers[cluster], cloud.points[index]
    pose = poses[frame, mover]
    outward = np.einsum("nij,nj->ni", pose[..., :3], cloud.outward[index])
    return Touching(
        frame, mover, np.full(len(frame), body), points, _apply(pose, points), outward, np.zeros(len(frame))
    )


def _measured(near: Touching, normals: np.ndarray, distances: np.ndarray) -> Touching:
    return near._replace(
        point=near.point - distances[:, None] * normals, normal=normals, distance=distances.clip(min=0)
    )


def _on_mesh(
    cloud: _Cloud, poses: np.ndarray, centres: np.ndarray, body: int, mesh: Mesh, placed: np.ndarray
) -> Touching:
    """`centres` are the clusters', (frames, clusters, 3)."""
    back = np.linalg.inv(placed[..., :3])
    slack = np.linalg.norm(back[0], 2)
    wanted = _rough(mesh).within((centres - placed[:, None, :, 3]) @ back.mT, slack * _CLUSTER)
    near = _near(cloud, poses, wanted, body)
    local = np.einsum("nij,nj->ni", back[near.frame], near.point - placed[near.frame, :, 3])
    gaps, spots = object_probe(mesh).around(local, slack * _SPACING)
    normals = unit(np.einsum("nji,nj->ni", back[near.frame], spots.normal))
    heights = ((near.point - _apply(placed[near.frame], spots.point)) * normals).sum(axis=1)
    # A scan's faces may point either way. The skin's own normal says which, and where that is edge-on, its place does.
    facing = (normals * near.normal).sum(axis=1)
    side = np.where(np.abs(facing) > _SQUARELY, -np.sign(facing), np.where(heights < 0, -1, 1))
    measured = _measured(near, side[:, None] * normals, side * heights)
    return measured._replace(distance=np.maximum(np.abs(heights), gaps / slack - _SAMPLED))


def _in_frames(result: Result, frames: np.ndarray) -> Iterator[Touching]:
    """An object meets the robot, and the objects before it."""
    links, bodies = len(result.robot.linkage.tree.parents), list(_bodies(result, frames))
    poses = result.robot.linkage.site_poses(Sites(tuple(range(links)), np.zeros((links, 3))), result.qpos[frames])
    poses = np.concatenate([poses, *(placed[:, None] for body, _, placed in bodies if body >= Body.OBJECT)], axis=1)
    clouds = [_robot_cloud(result.robot)]
    for mover, cloud in enumerate(map(_object_cloud, result.scene.objects), start=links):
        clouds.append(cloud._replace(movers=cloud.movers + mover))
    whole = _joined(clouds)
    centres = _apply(poses[:, whole.movers], whole.centres)

    near = _near(whole, poses, centres[..., 2] < result.ground_height + _CLUSTER, Body.GROUND)
    yield _measured(near, np.broadcast_to(UP, near.point.shape), near.point[:, 2] - result.ground_height)
    for body, mesh, placed in bodies:
        cloud = whole if body == Body.TERRAIN else _joined(clouds[: 1 + body - Body.OBJECT])
        yield _on_mesh(cloud, poses, centres[:, : len(cloud.counts)], body, mesh, placed)


def find_touching(result: Result, frames: np.ndarray) -> Touching:
    """Sorted by frame, mover and body."""
    links = len(result.robot.linkage.tree.parents)
    found = [
        each._replace(frame=each.frame + first).where(each.distance < np.where(each.mover < links, TOUCH, _RESTS))
        for first in range(0, len(frames), _FRAMES_AT_ONCE)
        for each in _in_frames(result, frames[first : first + _FRAMES_AT_ONCE])
    ]
    whole = Touching(*map(np.concatenate, zip(*found)))
    return whole.where(np.lexsort([whole.distance, whole.groups()]))
