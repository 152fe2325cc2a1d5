"""Scale the objects' paths, although the objects keep their size."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import binary_opening, gaussian_filter1d

from omni_jax.geometry.poses import as_matrices, lowest_heights
from omni_jax.problem.touches import Source
from omni_jax.scene.probe import Probe, floor_under
from omni_jax.scene.samples import thinned
from omni_jax.timeline import runs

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


def _with_larger(
    probe: Probe, given: np.ndarray, larger: Probe, its: np.ndarray, scale: float
) -> tuple[np.ndarray, ...]:
    """Where an object's middle belongs in a `larger` one's frame, and from 0 to 1 how much that matters.

    Scaled by their middles, two objects that keep their size would overlap. So near each other, only the gap is scaled.
    """
    relative = its[..., :3].mT @ (given - its * [0, 0, 0, 1])
    middles = relative @ np.r_[probe.mesh.centre, 1]
    points = thinned(probe.samples.points, np.ptp(probe.mesh.vertices, axis=0).max() / 6) @ relative[..., :3].mT
    points += relative[:, None, :, 3]
    closing = (1 - scale) * np.linalg.norm(middles - larger.mesh.centre, axis=1)
    distances, spots = larger.around(points, 2.5 * max(closing.min(), 0) + np.ptp(larger.mesh.vertices, axis=0).max())
    nearest = np.arange(len(points)), distances.argmin(axis=1)
    share = np.interp(distances[nearest] / np.maximum(np.abs(closing), 1e-9), [1, 2.5], [1, 0])
    return middles - (1 - scale) * (points - spots.point)[nearest], share


def object_paths(tracks: Sequence[np.ndarray], source: Source, scale: float, fps: float) -> tuple[np.ndarray, ...]:
    """Scale the path of each object's middle across the ground, and the height of its lowest point.

    For an object that starts on the ground this is the paper's `z0 + s (z - z0)`. It also holds for a clip that starts
    in mid-carry, and for an object that is tipped over. On or beside a larger object, it keeps its place on that.
    """
    paths: dict[int, np.ndarray] = {}
    for number in sorted(range(len(tracks)), key=lambda number: -source.objects[number].mesh.areas.sum()):
        probe, given = source.objects[number], as_matrices(tracks[number])
        middles, path = given @ np.r_[probe.mesh.centre, 1], given.copy()
        path[:, :2, 3] += (scale - 1) * middles[:, :2]
        path[:, 2, 3] += (scale - 1) * (lowest_heights(probe.mesh.outline, given[..., :3]) + given[:, 2, 3])
        for other, placed in paths.items():
            wanted, share = _with_larger(probe, given, source.objects[other], as_matrices(tracks[other]), scale)
            shifts = (placed @ np.c_[wanted, np.ones(len(wanted))][..., None])[..., 0] - path @ np.r_[
                probe.mesh.centre, 1
            ]
            path[..., 3] += gaussian_filter1d(share[:, None] * shifts, 0.05 * fps, axis=0, mode="nearest")
        paths[number] = _set_down(probe, given, path, source, scale, fps)
    return tuple(np.hstack([paths[number][..., 3], poses[:, 3:]]) for number, poses in enumerate(tracks))


def _set_down(
    probe: Probe, given: np.ndarray, path: np.ndarray, source: Source, scale: float, fps: float
) -> np.ndarray:
    """On its support wherever it rests, and nowhere in the ground."""
    mesh, points = probe.mesh, probe.mesh.outline
    below = lowest_heights(mesh.outline, given[..., :3])
    bottom = below + path[:, 2, 3]
    if source.terrain is not None:
        points = np.vstack([points, thinned(probe.samples.points, 0.03)])
    drops = np.full(len(path), np.nan)
    for start, end in runs(at_rest(mesh.outline, given, fps)):
        middle = (start + end) // 2
        if (drop := _drop(points, given[middle], path[middle], source, scale)) is not None:
            drops[start:end] = drop + bottom[start:end] - bottom[middle]
    if len(known := np.flatnonzero(~np.isnan(drops))):
        bottom -= np.interp(np.arange(len(path)), known, drops[known])
    path[:, 2, 3] = np.maximum(bottom, scale * source.ground) - below
    return path
