"""Ask a mesh, on the host, what is nearest to a point and what is under it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import closest_point

from omni_jax.geometry.poses import unit
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.samples import Samples

UP = np.array([0.0, 0.0, 1.0])
_NEIGHBOURS = 6
_FLOOR = 0.5
"""The least upward part of the normal of a face that can be stood on."""
_UNDERFOOT = 0.3


class Spot(NamedTuple):
    """Places on a surface, shaped as the points that were asked about."""

    point: np.ndarray
    normal: np.ndarray


def _tree(points: np.ndarray) -> KDTree:
    return KDTree(points, balanced_tree=False, compact_nodes=False)


@dataclass(frozen=True, eq=False)
class Probe:
    mesh: Mesh
    samples: Samples
    """Of what can be touched."""

    @cached_property
    def _all(self) -> KDTree:
        return _tree(self.samples.points)

    @cached_property
    def _floors(self) -> Samples:
        return self.samples.where(self.mesh.normals[self.samples.faces, 2] > _FLOOR)

    def within(self, points: np.ndarray, reach: float) -> np.ndarray:
        """Whether each point is that near to a sample."""
        return np.isfinite(self._all.query(points, distance_upper_bound=reach)[0])

    def around(self, points: np.ndarray, reach: float) -> tuple[np.ndarray, Spot]:
        """The distance to a sample that is about the nearest, and that sample. Beyond `reach` it is infinite."""
        distances, index = self._all.query(points, distance_upper_bound=reach, eps=0.1)
        nearest = self.samples.where(index.clip(max=self._all.n - 1))
        return distances, Spot(nearest.points, self.mesh.normals[nearest.faces])

    def nearest(self, points: np.ndarray) -> Spot:
        """For points (N, 3), with the normal of the nearest face."""
        faces = self.samples.faces.take(self._all.query(points, k=_NEIGHBOURS)[1], mode="clip")
        options = closest_point(self.mesh.triangles[faces.ravel()], points.repeat(_NEIGHBOURS, axis=0))
        options = options.reshape(*faces.shape, 3)
        best = np.arange(len(points)), np.square(options - points[:, None]).sum(axis=2).argmin(axis=1)
        return Spot(options[best], self.mesh.normals[faces[best]])

    def floor(self, points: np.ndarray, ground: float, aside: float = 2.0) -> Spot:
        """Straight under or over each point: the plane of the nearest floor, which may be the ground.

        A metre sideways counts as `aside` metres of height.
        """
        stretch, floors = [aside, aside, 1], self._floors
        distance, index = _tree(floors.points * stretch).query(
            points * stretch, k=_NEIGHBOURS, distance_upper_bound=_UNDERFOOT
        )
        on_mesh = distance[..., :1] < np.abs(points[..., 2:] - ground)
        normals = np.vstack([self.mesh.normals[floors.faces], 0 * UP])[index]
        anchors = np.where(on_mesh, np.vstack([floors.points, UP])[index[..., 0]], ground * UP)
        normals = np.where(on_mesh, unit(normals.sum(axis=-2)), UP)
        over = ((points - anchors) * normals).sum(axis=-1, keepdims=True) / normals[..., 2:]
        return Spot(points - over * UP, normals)


def floor_under(terrain: Probe | None, points: np.ndarray, ground: float, aside: float = 2.0) -> Spot:
    if terrain is not None:
        return terrain.floor(points, ground, aside)
    return Spot(points * (1 - UP) + ground * UP, np.broadcast_to(UP, points.shape))
