"""When the human's feet are planted, and what else touches the scene. All of it is read from the unscaled source."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from omni_jax.errors import InputError
from omni_jax.geometry.poses import unit
from omni_jax.motion.corrections import overrides
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import FEET, KEYPOINTS
from omni_jax.problem.touches import Source, Touches, find_touches, steady
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.prepared import object_probe, terrain_probe
from omni_jax.scene.probe import Spot, floor_under
from omni_jax.scene.scene import Scene

_STILL = 0.15
"""Metres a second below which a toe or an ankle may be planted."""
_STILL_IF_NOISY = 0.6
"""The most that is raised to, in a clip whose feet never come to rest, such as one from video."""
_TOE_HEIGHT, _ANKLE_HEIGHT = 0.06, 0.11
"""Metres over the support, beyond the clip's usual toe height, below which they may be."""
_ABOVE_FEET = [name for name in KEYPOINTS if not name.endswith(("ankle", "toe"))]
_FLESH = 0.02
"""Metres by which those joints are at least further from the floor than a toe is."""
_FLAT, _TILTED, _STEEPEST_FLAT = np.radians([7, 14, 40])
"""A foot is flat within the first of these of its usual pitch, and not at all beyond the second. The line from toe to
ankle of a flat foot is never steeper than the third."""


@dataclass(frozen=True)
class Phases:
    """Arrays are (frames, 2): left, then right."""

    toes: np.ndarray
    heels: np.ndarray
    """Planted while the toe is not."""
    flat: np.ndarray
    """From 0 to 1: whether the whole sole is down."""
    touches: Touches
    lift: np.ndarray
    """(frames,): how far the planted toes are over their support: the flesh under them, and the capture's drift."""
    source: Source

    @property
    def planted(self) -> np.ndarray:
        return self.toes | self.heels


def _ground(bottoms: np.ndarray, terrain: Mesh | None) -> float:
    """Zero, unless the clip plainly has its floor elsewhere. `bottoms` is the body's lowest height in each frame."""
    lowest = float(np.percentile(bottoms, 2))
    if terrain is None:
        return 0.0 if -0.03 < lowest < 0.12 else lowest - 0.04
    floors = terrain.triangles[terrain.normals[:, 2] > 0.5, :, 2]
    return float(floors.min(initial=0.0)) if lowest < -0.1 else 0.0


def _source(bottoms: np.ndarray, scene: Scene) -> Source:
    ground = _ground(bottoms, scene.terrain)
    terrain = None if scene.terrain is None else terrain_probe(scene.terrain, ground)
    return Source(ground, terrain, tuple(map(object_probe, scene.objects)))


def _lift(heights: np.ndarray, toes: np.ndarray, usual: float, fps: float) -> np.ndarray:
    standing = np.flatnonzero(toes.any(axis=1))
    if not len(standing):
        return np.full(len(toes), usual)
    lowest = np.where(toes, heights, np.inf).min(axis=1)[standing]
    return gaussian_filter1d(np.interp(np.arange(len(toes)), standing, lowest), 0.3 * fps, mode="nearest")


def _flat(feet: np.ndarray, normals: np.ndarray, toes: np.ndarray) -> np.ndarray:
    """Skeletons put the toe and the ankle at different heights, so each foot's usual pitch is read from the clip."""
    pitch = np.arcsin((unit(feet[:, 2:] - feet[:, :2]) * normals).sum(axis=2).clip(-1, 1))
    usual = [np.percentile(own[down], 30) if down.any() else 0 for own, down in zip(pitch.T, toes.T)]
    return toes * np.interp(np.abs(pitch - np.minimum(usual, _STEEPEST_FLAT)), [_FLAT, _TILTED], [1, 0])


def find_phases(motion: Motion, scene: Scene) -> Phases:
    feet = motion.keypoints(["left_toe", "right_toe", "left_ankle", "right_ankle"])
    body = motion.keypoints(_ABOVE_FEET)[..., 2].min(axis=1) - _FLESH  # lower than the toes, in one who lies down
    source = _source(np.minimum(feet[:, :2, 2].min(axis=1), body), scene)
    floors = floor_under(source.terrain, feet, source.ground)
    heights = feet[..., 2] - floors.point[..., 2]
    usual = np.percentile(np.minimum(heights[:, :2].min(axis=1), body - source.ground), 25)
    if scene.terrain is not None and abs(usual) > 0.15:
        raise InputError(
            f"the human's feet stay {usual:+.2f} m off the terrain and the ground: do the two share a frame?"
        )
    speeds = np.linalg.norm(np.gradient(feet, axis=0), axis=2) * motion.fps
    still = speeds < np.clip(2.5 * np.percentile(speeds.min(axis=1), 20), _STILL, _STILL_IF_NOISY)
    down = steady(still & (heights < usual + np.repeat([_TOE_HEIGHT, _ANKLE_HEIGHT], 2)), motion.fps)
    told = overrides(motion.corrections, len(feet), motion.fps)
    down[:, :2] |= (told[:, FEET] > 0) & ~down[:, 2:]
    down &= np.tile(told[:, FEET], 2) >= 0
    toes, heels = down[:, :2], down[:, 2:] & ~down[:, :2]

    under = Spot(*(np.where(heels[..., None], each[:, 2:], each[:, :2]) for each in floors))
    touches = find_touches(motion, source, toes | heels, under, told)
    lift = _lift(
        np.minimum(heights[:, :2], (body - source.ground)[:, None]), toes & (told[:, FEET] == 0), usual, motion.fps
    )
    return Phases(toes, heels, _flat(feet, under.normal, toes), touches, lift, source)
