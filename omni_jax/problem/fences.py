"""On which side the human's limbs pass the parts of the scene that are next to them, in the unscaled source."""

from typing import NamedTuple

import numpy as np

from omni_jax.geometry.poses import into_frame, unit
from omni_jax.motion.motion import Motion
from omni_jax.problem.touches import Source
from omni_jax.scene.probe import Probe
from omni_jax.scene.scene import Body

_STRETCHES = np.array([[0.2, 1.0], [1.0, 1.5], [1.5, 2.0]])
"""Each of these along a limb has a fence. They count bones from the shoulder or the hip."""
_SAMPLES = 4
_FLESH, _NEAR, _FAR = 0.05, 0.12, 0.2
"""Metres from a limb's axis. Within the first, the capture's error can put it on the wrong side. A fence fades out
between the other two."""


class Fences(NamedTuple):
    """Arrays are (frames, fences, ...), limb after limb. Vectors are in the frame of each fence's body."""

    body: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    distances: np.ndarray

    @property
    def share(self) -> np.ndarray:
        return np.interp(self.distances, [_NEAR, _FAR], [1, 0])


def _steadied(offsets: np.ndarray, trusted: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Where the side is in doubt, it is that from which the limb came, and to which it goes back."""
    frames, known = np.arange(len(offsets)), np.flatnonzero(trusted | ~seen)
    if not len(known):
        return offsets
    around = np.column_stack([np.interp(frames, known, each[known]) for each in (unit(offsets) * trusted[:, None]).T])
    wrong_way = (offsets * unit(around)).sum(axis=1, keepdims=True).clip(max=0)
    return offsets - wrong_way * unit(around) + _FLESH * around


def _fences(limbs: np.ndarray, probe: Probe, body: Body) -> Fences:
    """`limbs` is (frames, limbs, 3 joints, 3)."""
    places = np.linspace(*_STRETCHES.T, _SAMPLES).T
    along = np.einsum("fsj,tljx->tlfsx", np.maximum(1 - np.abs(places[..., None] - np.arange(3)), 0), limbs)
    distances, spots = probe.around(along, _FAR)
    best = distances.argmin(axis=3)[..., None, None]
    points, faces = (np.take_along_axis(each, best, axis=3)[..., 0, :] for each in spots)

    bone = _STRETCHES[:, 0].astype(int)
    bones, starts = np.diff(limbs, axis=2)[:, :, bone], limbs[:, :, bone] - points
    shares = (-(starts * bones).sum(axis=-1) / (np.square(bones).sum(axis=-1) + 1e-12)).clip(0, 1)
    offsets = starts + shares[..., None] * bones
    points, faces, offsets = (each.reshape(len(limbs), -1, 3) for each in (points, faces, offsets))
    distances = distances.min(axis=3).reshape(len(limbs), -1)
    trusted = np.isfinite(distances) & (distances > _FLESH) & ((offsets * faces).sum(axis=2) > -0.3 * distances.clip(max=1))
    normals = np.stack([*map(_steadied, offsets.swapaxes(0, 1), trusted.T, np.isfinite(distances).T)], axis=1)
    # From a limb that is inside a rod, the nearest face may be the one that it must not be on.
    normals, seen = unit(normals), np.isfinite(distances)
    outside = (points + _FLESH * 1.5 * normals)[seen]
    points[seen] = probe.around(outside, np.inf)[1].point
    distances[seen] += np.where((unit(outside - points[seen]) * normals[seen]).sum(axis=1) > 0.85, 0, np.inf)
    return Fences(np.full(distances.shape, body), points, normals, distances)


def find_fences(motion: Motion, source: Source) -> Fences | None:
    limbs = motion.positions[:, [chain[:3] for chain in (*motion.skeleton.arms, *motion.skeleton.legs)]]
    found = [] if source.terrain is None else [_fences(limbs, source.terrain, Body.TERRAIN)]
    if source.object is not None and motion.object_poses is not None:
        around = into_frame(motion.object_poses, limbs.reshape(len(limbs), -1, 3)).reshape(limbs.shape)
        found.append(_fences(around, source.object, Body.OBJECT))
    if not found:
        return None
    nearer = found[0].distances < found[-1].distances
    return Fences(*(np.where(nearer.T, a.T, b.T).T for a, b in zip(found[0], found[-1])))
