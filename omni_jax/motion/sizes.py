"""How tall a skeleton is, and so which unit it is in."""

import numpy as np

from omni_jax.errors import InputError
from omni_jax.motion.motion import HEIGHTS
from omni_jax.motion.skeletons import Skeleton

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254, "dm": 0.1, "ft": 0.3048, "cmu": 0.0254 / 0.45}
"""In metres. The last is that of the CMU motion capture database."""
USUAL_HEIGHT = 1.7
_STATURE = 1.13
"""Standing height over the length of leg and spine. It is 1.125 to 1.131 for three OMOMO subjects of 1.65 to 1.94 m."""


def estimate_height(positions: np.ndarray, skeleton: Skeleton) -> float:
    """From the bones between ankle and head, so any pose will do."""
    legs = positions[:, np.array(skeleton.legs)[:, :3]]
    spine = np.concatenate([legs[:, :, 0].mean(axis=1, keepdims=True), positions[:, skeleton.spine]], axis=1)
    leg_length, spine_length = (
        np.linalg.norm(np.diff(chain, axis=-2), axis=-1).sum(axis=-1) for chain in (legs, spine)
    )
    return _STATURE * float(np.median(leg_length.mean(axis=1) + spine_length))


def likely_unit(height: float) -> str | None:
    """The one in which a body of so many units has the most usual height, if that is a human's at all."""
    name = min(UNITS, key=lambda name: abs(np.log(max(height, 1e-30) * UNITS[name] / USUAL_HEIGHT)))
    return name if HEIGHTS[0] <= height * UNITS[name] <= HEIGHTS[1] else None


def in_metres(units: str | float) -> float:
    """The length of a unit that is given by its name, or as a number of metres."""
    try:
        metres = UNITS.get(str(units).lower()) or float(units)
    except ValueError:
        metres = 0.0
    if not 0 < metres < np.inf:
        raise InputError(f"the units must be one of {', '.join(UNITS)} or a length in metres, not {units!r}")
    return metres
