"""A hand reaches for an object, carries it to another place on the table, and lets go. Or it points at one."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hand_clips import human
from hand_clips.things import KINDS, Thing, X, Z, pointed_at
from omni_jax.geometry.poses import MIRROR, as_matrices, lowest_heights, placed
from omni_jax.hands.clips.clip import HandClip
from omni_jax.timeline import eased

FPS, _FRAMES = 30.0, 140
_CLOSED, _CARRIED, _RELEASED = 1.2, (1.4, 3.25), 3.45
"""Seconds."""
_NOISE, _WANDER = 0.001, 0.0015
"""Metres of a tracker's error in each coordinate: from frame to frame, and slowly."""
_SECONDS = np.arange(_FRAMES) / FPS


def _carry(random: np.random.Generator, thing: Thing) -> np.ndarray:
    """(frames, 7)."""
    along, up = eased(_SECONDS, _CARRIED[0] + 0.2, _CARRIED[1] - 0.2), np.sin(np.pi * eased(_SECONDS, *_CARRIED)) ** 1.5
    heading, lean = random.uniform(0, 2 * np.pi, 2)
    shift = random.uniform(0.1, 0.22) * np.array([np.cos(heading), np.sin(heading), 0])
    tilt = random.uniform(0.1, 0.45) / (1 + thing.take.both_hands) * np.array([np.cos(lean), np.sin(lean), 0])
    turns = Rotation.from_rotvec(np.outer(along, random.uniform(-0.6, 0.6) * Z)) * Rotation.from_rotvec(
        np.outer(up**2, tilt)
    )
    heights = random.uniform(0.08, 0.18) * up - lowest_heights(np.vstack(thing.parts), turns.as_matrix())
    return np.hstack([np.outer(along, shift) + np.outer(heights, Z), turns.as_quat(scalar_first=True)])


def _reach(random: np.random.Generator, thing: Thing) -> np.ndarray:
    """(frames, 21, 3) in the object's frame."""
    size, fingers = random.uniform(0.92, 1.08), ~np.isnan(thing.take.tips[:, :1])
    position, turn, angles = human.fit(thing, size)
    away = np.maximum(_CLOSED - _SECONDS, _SECONDS - _RELEASED)
    opened = angles + eased(away, 0, 0.35)[:, None, None] * fingers * (human.OPEN - angles) * random.uniform(0.7, 1)
    near = np.outer(eased(away, 0.1, 0.6), turn.apply([-0.04 * (fingers.sum() > 1), 0, -0.03]))
    far = eased(away, 0.25, 1.15)[:, None]
    turns = Rotation.from_rotvec(far * random.normal(0, 0.2, 3)) * turn
    positions = position + near + far * (random.normal(0, 0.02, 3) - 0.1 * X + 0.06 * Z)
    return positions[:, None] + np.array([human.keypoints(each, size) for each in opened]) @ turns.as_matrix().mT


def generated(kind: str, seed: int) -> tuple[HandClip, Thing]:
    """Of one of `KINDS`, or `pointing`. Every fourth seed is left-handed."""
    random = np.random.default_rng([seed, *kind.encode()])
    thing = (pointed_at if kind == "pointing" else KINDS[kind])(random.uniform)
    track, right = _carry(random, thing), _reach(random, thing)
    track, mesh = track[: 1 if kind == "pointing" else None] * np.ones((_FRAMES, 1)), thing.mesh
    hands = {"left": right @ MIRROR, "right": right}
    if not thing.take.both_hands:
        del hands["right" if seed % 4 == 3 else "left"]
        mesh = mesh.transformed(MIRROR) if "left" in hands else mesh

    def error() -> np.ndarray:
        slow = gaussian_filter1d(random.normal(size=right.shape), 0.2 * FPS, axis=0)
        return random.normal(0, _NOISE, right.shape) + _WANDER * slow / slow.std()

    clip = HandClip(
        {side: placed(as_matrices(track), own) + error() for side, own in hands.items()}, FPS, (track,), (mesh,)
    )
    room = Rotation.from_rotvec(random.uniform(0, 2 * np.pi) * Z).as_matrix()
    return clip.moved(room, np.r_[random.normal(0, 0.5, 2), random.uniform(0.6, 0.9)]), thing
