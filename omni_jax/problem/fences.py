"""On which side the human's limbs pass the parts of the scene that are next to them, in the unscaled source."""

from typing import NamedTuple

import numpy as np

from omni_jax.geometry.poses import into_frame, unit
from omni_jax.motion.motion import Motion
from omni_jax.problem.touches import Source
from omni_jax.scene.probe import Probe, Spot
from omni_jax.scene.scene import Body
from omni_jax.terms.sides import JOINTS, STRETCHES

_SAMPLES = 4
_FLESH, _NEAR, _FAR = 0.05, 0.12, 0.2
"""Metres from a limb's axis. Within the first, the capture's error can put it on the wrong side. A fence fades out
between the other two."""
_SQUARELY = 0.85
"""The least cosine between a fence's direction and the surface's own."""


class Fences(NamedTuple):
    """Arrays are (frames, fences, ...): the arms', then the legs'. Vectors are in the frame of each fence's body."""

    body: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    distances: np.ndarray

    @property
    def share(self) -> np.ndarray:
        return np.interp(self.distances, [_NEAR, _FAR], [1, 0])


def _nearest(limbs: np.ndarray, probe: Probe) -> tuple[np.ndarray, Spot, np.ndarray]:
    """For each stretch of the limbs (frames, limbs, JOINTS, 3): the distance, the spot, and the way from it."""
    bone = STRETCHES[:, 0].astype(int)
    starts, bones = (each[:, :, bone].reshape(len(limbs), -1, 3) for each in (limbs, np.diff(limbs, axis=2)))
    shares = np.tile(np.linspace(STRETCHES[:, 0], STRETCHES[:, 1], _SAMPLES) - bone, limbs.shape[1])[:, None, :, None]
    distances, spots = probe.around(starts + shares * bones, _FAR)
    spot = Spot(*(np.take_along_axis(each, distances.argmin(axis=0)[None, ..., None], 0)[0] for each in spots))
    share = ((spot.point - starts) * bones).sum(axis=2) / (np.square(bones).sum(axis=2) + 1e-12)
    return distances.min(axis=0), spot, starts + share.clip(0, 1)[..., None] * bones - spot.point


def _steadied(offsets: np.ndarray, trusted: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """One fence over time. Where the side is in doubt, it is that from which the limb came, and to which it goes."""
    frames, known = np.arange(len(offsets)), np.flatnonzero(trusted | ~seen)
    if not len(known):
        return offsets
    around = np.column_stack([np.interp(frames, known, each[known]) for each in (unit(offsets) * trusted[:, None]).T])
    wrong_way = (offsets * unit(around)).sum(axis=1, keepdims=True).clip(max=0)
    return offsets - wrong_way * unit(around) + _FLESH * around


def _fences(limbs: np.ndarray, probe: Probe, body: int) -> Fences:
    distances, (points, faces), offsets = _nearest(limbs, probe)
    seen = np.isfinite(distances)
    trusted = seen & (distances > _FLESH) & ((unit(offsets) * faces).sum(axis=2) > -0.3)
    normals = unit(np.stack([*map(_steadied, offsets.swapaxes(0, 1), trusted.T, seen.T)], axis=1))
    # From inside a rod, the nearest face may be the wrong one. Look again from where the limb belongs.
    outside = (points + 1.5 * _FLESH * normals)[seen]
    points[seen] = probe.around(outside, np.inf)[1].point
    distances[seen] += np.where((unit(outside - points[seen]) * normals[seen]).sum(axis=1) > _SQUARELY, 0, np.inf)
    return Fences(np.full(distances.shape, body), points, normals, distances)


def find_fences(motion: Motion, source: Source) -> Fences | None:
    """Each stretch of a limb gets the nearest mesh. None for a scene with no mesh."""
    limbs = motion.limbs().reshape(len(motion.positions), -1, JOINTS, 3)
    found = [] if source.terrain is None else [_fences(limbs, source.terrain, Body.TERRAIN)]
    for body, (poses, probe) in enumerate(zip(motion.object_tracks, source.objects), start=Body.OBJECT):
        found.append(_fences(into_frame(poses, limbs.reshape(len(limbs), -1, 3)).reshape(limbs.shape), probe, body))
    if not found:
        return None
    nearest = np.argmin([each.distances for each in found], axis=0)
    return Fences(*(np.array(options)[nearest, *np.indices(nearest.shape)] for options in zip(*found)))
