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
from omni_jax.scene.meshes import Mesh, once_per_mesh
from omni_jax.scene.prepared import object_probe
from omni_jax.scene.probe import UP, Probe
from omni_jax.scene.samples import cover, cubes, spread
from omni_jax.scene.scene import Body

_SPACING, _CLUSTER = 0.02, 0.06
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

    def where(self, chosen: np.ndarray) -> "Touching":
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


def _cloud(points: np.ndarray, mover: int) -> _Cloud:
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    points = points[np.argsort(-np.linalg.norm(points - middle, axis=1))]  # of a cube's points, the outermost is kept
    points = points[cubes(points, _SPACING)[0]]
    cluster = cubes(points, _CLUSTER)[1]
    points, counts = points[cluster.argsort()], np.bincount(cluster)
    centres = np.add.reduceat(points, counts.cumsum() - counts) / counts[:, None]
    return _Cloud(points, unit(points - middle), counts, centres, np.full(len(counts), mover))


def _joined(clouds: list[_Cloud]) -> _Cloud:
    return _Cloud(*map(np.concatenate, zip(*clouds)))


@lru_cache(maxsize=4)
def _robot_cloud(robot: Robot) -> _Cloud:
    clouds = []
    for link, vertices, faces, radius in robot.linkage.shapes():
        if radius:
            axis = np.linspace(vertices[0], vertices[-1], 2 + int(np.ptp(vertices, axis=0).max() / _SPACING))
            points = (axis[:, None] + radius * even_directions(max(30, int(40 * (radius / _SPACING) ** 2)))).reshape(
                -1, 3
            )
        else:
            points = np.vstack([vertices[np.unique(faces)], cover(Mesh(vertices, faces), _SPACING).points])
        clouds.append(_cloud(points, link))
    return _joined(clouds)


@once_per_mesh
def _object_cloud(mesh: Mesh) -> _Cloud:
    return _cloud(np.vstack([mesh.outline, object_probe(mesh).samples.points]), 0)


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


def _near(cloud: _Cloud, poses: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, ...]:
    """The frame, mover, index and place in the world of each point of the `wanted` (frames, clusters)."""
    frame, cluster = np.nonzero(wanted)
    owner, share = spread(cloud.counts[cluster])
    frame, cluster = frame[owner], cluster[owner]
    index = (cloud.counts.cumsum() - cloud.counts)[cluster] + (share * cloud.counts[cluster]).astype(int)
    return frame, cloud.movers[cluster], index, _apply(poses[frame, cloud.movers[cluster]], cloud.points[index])


def _in_frames(result: Result, frames: np.ndarray) -> Iterator[Touching]:
    links, bodies = len(result.robot.linkage.tree.parents), list(_bodies(result, frames))
    objects = [(mesh, placed) for body, mesh, placed in bodies if body >= Body.OBJECT]
    poses = result.robot.linkage.site_poses(Sites(tuple(range(links)), np.zeros((links, 3))), result.qpos[frames])
    poses = np.concatenate([poses, *(placed[:, None] for _, placed in objects)], axis=1)
    own = [
        (cloud := _object_cloud(mesh))._replace(movers=cloud.movers + links + i) for i, (mesh, _) in enumerate(objects)
    ]
    cloud = _joined([_robot_cloud(result.robot), *own])
    centres = _apply(poses[:, cloud.movers], cloud.centres)

    frame, mover, index, points = _near(cloud, poses, centres[..., 2] < result.ground_height + _CLUSTER)
    heights, normals = points[:, 2] - result.ground_height, np.broadcast_to(UP, points.shape)
    yield Touching(
        frame, mover, 0 * frame + Body.GROUND, cloud.points[index], points - heights[:, None] * UP, normals, heights
    )

    for body, mesh, placed in bodies:
        probe, back = object_probe(mesh), np.linalg.inv(placed[..., :3])
        slack = np.linalg.norm(back[0], 2)
        others = cloud.movers < links + body - Body.OBJECT if body >= Body.OBJECT else cloud.movers >= 0
        wanted = np.zeros(centres.shape[:2], bool)
        wanted[:, others] = _rough(mesh).within(
            (centres[:, others] - placed[:, None, :, 3]) @ back.mT, slack * _CLUSTER
        )
        frame, mover, index, points = _near(cloud, poses, wanted)
        gaps, spots = probe.around(np.einsum("nij,nj->ni", back[frame], points - placed[frame, :, 3]), slack * _SPACING)
        normals = unit(np.einsum("nji,nj->ni", back[frame], spots.normal))
        outward = np.einsum("nij,nj->ni", poses[frame, mover, :, :3], cloud.outward[index])
        normals *= np.where((normals * outward).sum(axis=1, keepdims=True) > 0.5, -1, 1)  # the other side of a sheet
        heights = np.where(
            np.isfinite(gaps), ((points - _apply(placed[frame], spots.point)) * normals).sum(axis=1), np.inf
        )
        heights = np.maximum(heights, gaps / slack - _SPACING / 2 + np.minimum(heights, 0))  # beside an edge
        places = points - np.nan_to_num(heights, posinf=0)[:, None] * normals
        yield Touching(frame, mover, 0 * frame + body, cloud.points[index], places, normals, heights)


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
