"""The scene's side of the interaction mesh. None of it depends on where the clip is, faces or starts."""

import numpy as np
from scipy.spatial import KDTree

from omni_jax.scene.meshes import Mesh
from omni_jax.scene.samples import exposed, scatter

_OBJECT_POINTS, _TERRAIN_POINTS, _GROUND_POINTS = 80, 48, 24
_TOP_DENSITY, _SIDE_DENSITY = 30.0, 6.0
"""Points on a square metre of terrain."""
_GROUND_RADIUS = 0.8


def object_points(mesh: Mesh) -> np.ndarray:
    """(points, 3) in the mesh's frame, each as far as can be from those before it."""
    pool = scatter(mesh, 10 * _OBJECT_POINTS).points
    chosen, distance = [0], np.full(len(pool), np.inf)
    while len(chosen) < _OBJECT_POINTS:
        distance = np.minimum(distance, np.square(pool - pool[chosen[-1]]).sum(axis=1))
        chosen.append(int(distance.argmax()))
    return pool[chosen]


def terrain_points(mesh: Mesh, pelvis: np.ndarray) -> np.ndarray:
    """(frames, points, 3): of points that are fixed to the terrain, those nearest to the human."""
    density = np.where(mesh.normals[:, 2] > 0.5, _TOP_DENSITY, _SIDE_DENSITY)
    samples = scatter(mesh, max(int(mesh.areas @ density), 2 * _TERRAIN_POINTS), density)
    pool = samples.points[exposed(mesh, samples, on_ground=True)]
    if not len(pool):
        return np.zeros((len(pelvis), 0, 3))
    return pool[KDTree(pool).query(pelvis, k=range(1, 1 + min(_TERRAIN_POINTS, len(pool))))[1]]


def ground_points(base_poses: np.ndarray) -> np.ndarray:
    """(frames, points, 3): a sunflower pattern, which has no ties for Delaunay, that moves and turns with the human."""
    index = np.arange(_GROUND_POINTS) + 0.5
    radius, angle = _GROUND_RADIUS * np.sqrt(index / _GROUND_POINTS), index * np.pi * (3 - np.sqrt(5))
    w, z = base_poses[:, 3], base_poses[:, 6]
    angle = angle + 2 * np.arctan2(z, w)[:, None]
    return np.stack(
        [base_poses[:, :1] + radius * np.cos(angle), base_poses[:, 1:2] + radius * np.sin(angle), 0 * angle], 2
    )
