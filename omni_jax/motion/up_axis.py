"""Which way is up in a motion, as the body shows it."""

from typing import get_args

import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import unit
from omni_jax.motion.skeletons import Skeleton, UpAxis

_NAMES: tuple[UpAxis, ...] = get_args(UpAxis)
_TURNS = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
}
_NEAR_FLOOR, _STEADY = 0.15, 0.04
"""Metres: how far from zero the lowest joint usually is, and how much it varies, on a floor."""
_OFF_FLOOR = 0.05
"""Metres: the lowest that a pelvis lies."""


def z_up_from(axis: UpAxis) -> np.ndarray:
    """A rotation, and never a mirror: that would swap left and right."""
    if axis not in _NAMES:
        raise InputError(f"the up axis must be one of {', '.join(_NAMES)}, not {axis!r}")
    return _TURNS[axis[-1]] * np.array([[1], [-1], [-1]]) ** axis.startswith("-")


def find_up_axis(positions: np.ndarray, skeleton: Skeleton) -> UpAxis:
    """The axis along which the body stands. Lying or crawling looks the same, so the floor must agree.

    Axes other than Y and Z are rare, and are believed only with a floor at zero that neither of those has.
    """
    ups = np.array([z_up_from(name)[2] for name in _NAMES]).T
    body = positions[:, skeleton.spine[-1]] - positions[:, np.array(skeleton.legs)[:, 2]].mean(axis=1)
    upright = (unit(body) @ ups > 0.7).mean(axis=0)
    lowest = np.minimum(positions.min(axis=1) @ ups, positions.max(axis=1) @ ups)
    on_floor = np.percentile(np.abs(lowest), 40, axis=0) < _NEAR_FLOOR
    on_floor &= np.median(positions[:, skeleton.spine[0]] @ ups, axis=0) > _OFF_FLOOR  # not just centred on the origin
    steady = np.subtract(*np.percentile(lowest, [75, 25], axis=0)) < _STEADY
    usual, stands = np.isin(_NAMES, ("y", "z")), upright > 0.05

    if (usual & on_floor).any():
        likely = usual & on_floor & stands
        if not likely.any() and not (usual & stands & steady).any():  # it lies on that floor throughout
            likely = usual & on_floor & steady
    else:
        likely = on_floor & stands & ~(usual & stands & steady).any()
        likely = likely if likely.any() else usual & stands
    (found,) = np.nonzero(likely & (3 * upright >= upright[likely].max(initial=0)))
    if len(found) != 1:
        raise InputError("the body does not show which way is up; give --up-axis y or z")
    return _NAMES[found[0]]
