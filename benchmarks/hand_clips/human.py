"""A human right hand with three angles a finger, and its fit to an object."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from hand_clips.things import Thing

_BASES = np.array([[12, 22, 25], [0, 24, 90], [0, 3, 94], [2, -16, 87], [5, -33, 79]]) / 1000
_BONES = np.array([[40, 32, 28], [40, 23, 23], [44, 27, 24], [41, 26, 24], [32, 19, 21]]) / 1000
OPEN = np.array([[0.9, 1.15, 0.0], [0.1, 0.1, 0.15], [0, 0.1, 0.15], [-0.1, 0.1, 0.15], [-0.2, 0.1, 0.15]])
"""For a finger its spread, its knuckle's bend and its curl. For the thumb its opposition, its spread and its curl."""
_HALF_SHUT, _CURLED = (
    OPEN + np.array([[0.4, -0.3, 0.3], *[[0, 0.4, 0.5]] * 4]),
    np.array([[1.2, 0.6, 0.9], *[[0, 1.3, 1.5]] * 4]),
)
_RANGES = np.array([[[0.2, 0.2, -0.1], *[[-0.3, -0.2, 0]] * 4], [[1.9, 1.3, 1.0], *[[0.3, 1.5, 1.7]] * 4]])
_RADIUS, _PALM_RADIUS = 0.0075, 0.013


class Held(NamedTuple):
    """In the object's frame."""

    position: np.ndarray
    turn: Rotation
    angles: np.ndarray


def keypoints(angles: np.ndarray, size: float) -> np.ndarray:
    """(21, 3) in the wrist's frame."""
    spread, bend, curl = angles.T[..., None]
    pitch = bend + curl * np.array([[0, -0.6, -1.5], *[[0, 1, 1.7]] * 4])
    bones = np.stack([np.sin(pitch), np.cos(pitch) * np.sin(spread), np.cos(pitch) * np.cos(spread)], axis=2)
    bones[0] = np.c_[np.sin(pitch[0]) * np.sin(spread[0]), np.sin(pitch[0]) * np.cos(spread[0]), np.cos(pitch[0])]
    joints = np.concatenate([_BASES[:, None], _BONES[..., None] * bones], axis=1).cumsum(axis=1)
    return size * np.vstack([np.zeros(3), joints.reshape(-1, 3)])


def fit(thing: Thing, size: float) -> Held:
    """The tips are on the surface near their places, and nothing is in the object or the table."""
    take, hulls = thing.take, [ConvexHull(part).equations for part in thing.parts]
    used, starts, planes = ~np.isnan(take.tips[:, 0]), np.cumsum([0, *map(len, hulls)])[:-1], np.vstack(hulls)
    usual = np.where(
        used[:, None], OPEN if (take.both_hands and thing.width > 0.1) or used.sum() == 1 else _HALF_SHUT, _CURLED
    )

    def held(values: np.ndarray) -> Held:
        return Held(
            values[:3], Rotation.from_matrix(take.axes) * Rotation.from_rotvec(values[3:6]), values[6:].reshape(5, 3)
        )

    def residuals(values: np.ndarray, solid: float) -> np.ndarray:
        position, turn, angles = held(values)
        points = position + turn.apply(keypoints(angles, size))
        fingers = points[1:].reshape(5, 4, 3)
        skin = np.vstack(
            [
                *fingers.swapaxes(0, 1)[::-1],
                *(fingers[:, 1:] + fingers[:, :-1]).swapaxes(0, 1) / 2,
                (fingers[:, 0] + points[0]) / 2,
            ]
        )
        gaps = np.maximum.reduceat(skin @ planes[:, :3].T + planes[:, 3], starts, axis=1).min(axis=1)
        gaps -= np.r_[[0.002] * 5, [_RADIUS] * 10, [_PALM_RADIUS] * 5, [_RADIUS] * 15, [_PALM_RADIUS] * 5]
        return np.r_[
            (fingers[:, 3] - take.tips)[used].ravel(),
            2 * solid * gaps[:5][used],
            4 * solid * gaps.clip(max=0),
            0.5 * take.wraps * gaps[[*range(6, 10), *range(21, 30)]],
            4 * (skin[:, 2] - _RADIUS).clip(max=0),
            0.03 * values[3:6],
            (np.where(used, 0.005, 0.1)[:, None] * (angles - usual)).ravel(),
        ]

    position = np.nanmean(take.tips, axis=0) - take.axes @ keypoints(usual, size)[4::4][used].mean(axis=0)
    values = np.r_[position, 0, 0, 0, usual.ravel()]
    bounds = [np.r_[[side] * 6, own.ravel()] for side, own in zip((-9, 9), _RANGES)]
    for solid in (0.1, 1.0):
        values = least_squares(residuals, values, bounds=bounds, args=(solid,), max_nfev=25, x_scale="jac").x
    return held(values)
