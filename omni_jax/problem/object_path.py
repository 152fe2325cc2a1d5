"""Scale an object's path, although the object keeps its size."""

import numpy as np
from scipy.ndimage import binary_opening, gaussian_filter1d

from omni_jax.geometry.poses import as_matrices, lowest_heights
from omni_jax.problem.touches import Source
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.probe import floor_under
from omni_jax.scene.samples import thinned

_STILL = 0.04
"""Metres a second below which an object is at rest."""
_SUPPORTED = 0.03
"""Metres. An object at rest that is this near to a floor is on it, and the gap is the capture's error."""
_BEARING = 0.01
"""Metres over its deepest point within which an object bears on its support."""


def box_corners(outline: np.ndarray, path: np.ndarray) -> np.ndarray:
    """(frames, 3, 6): the outermost points along each axis, for a `path` of 3 × 4 poses."""
    return path @ np.c_[outline[np.r_[outline.argmin(axis=0), outline.argmax(axis=0)]], np.ones(6)].T


def at_rest(outline: np.ndarray, path: np.ndarray, fps: float, unless: np.ndarray | bool = False) -> np.ndarray:
    steps = gaussian_filter1d(box_corners(outline, path), 0.1 * fps, axis=0, order=1, mode="nearest")
    still = np.linalg.norm(steps, axis=1).max(axis=1) * fps < _STILL
    return binary_opening(still & ~np.asarray(unless), np.ones(int(0.2 * fps) + 1))


def _drop(points: np.ndarray, given: np.ndarray, scaled: np.ndarray, source: Source, scale: float) -> float | None:
    """How far an object's `scaled` pose is over the scaled floor that it stood on in its `given` one, if any."""
    before, after = (points @ pose[:, :3].T + pose[:, 3] for pose in (given, scaled))
    floor = floor_under(source.terrain, before, source.ground, aside=10)
    gaps = (before - floor.point)[:, 2]
    if abs(gaps.min()) > _SUPPORTED:
        return None
    over = ((after - scale * floor.point) * floor.normal).sum(axis=1) / floor.normal[:, 2]
    return over[gaps < gaps.min() + _BEARING].min()


def object_path(mesh: Mesh, poses: np.ndarray, source: Source, scale: float, fps: float) -> np.ndarray:
    """Scale the path of the object's middle across the ground, and the height of its lowest point.

    For an object that starts on the ground this is the paper's `z0 + s (z - z0)`. It also holds for a clip that starts
    in mid-carry, and for an object that is tipped over. Wherever it rests, it is then set down on its support.
    """
    given = as_matrices(poses)
    path, below = given.copy(), lowest_heights(mesh.outline, given[..., :3])
    path[:, :2, 3] += (scale - 1) * (given @ np.r_[mesh.centre, 1])[:, :2]
    bottom = scale * (below + given[:, 2, 3])
    path[:, 2, 3] = bottom - below

    points = mesh.outline
    if source.terrain is not None and source.object is not None:
        points = np.vstack([points, thinned(source.object.samples.points, 0.03)])
    drops = np.full(len(path), np.nan)
    for start, end in np.flatnonzero(np.diff(np.r_[False, at_rest(mesh.outline, given, fps), False])).reshape(-1, 2):
        middle = (start + end) // 2
        if (drop := _drop(points, given[middle], path[middle], source, scale)) is not None:
            drops[start:end] = drop + bottom[start:end] - bottom[middle]
    if len(known := np.flatnonzero(~np.isnan(drops))):
        bottom -= np.interp(np.arange(len(path)), known, drops[known])
    return np.column_stack([path[:, :2, 3], np.maximum(bottom, scale * source.ground) - below, poses[:, 3:]])
