"""Bend a limb of two bones to reach a point."""

import numpy as np

from omni_jax.geometry.poses import unit


def reach(root: np.ndarray, end: np.ndarray, upper: float, lower: float, bend: np.ndarray | list) -> np.ndarray:
    """(frames, 3 joints, 3): from `root` toward `end`, with the middle joint out toward `bend`."""
    distance = np.linalg.norm(end - root, axis=1, keepdims=True)
    along, length = (end - root) / distance, distance.clip(1.005 * abs(upper - lower) + 1e-6, 0.995 * (upper + lower))
    out = unit(bend - along * (along * bend).sum(axis=1, keepdims=True))
    forward = (upper**2 - lower**2 + length**2) / (2 * length)
    return np.stack(
        [root, root + along * forward + out * np.sqrt(upper**2 - forward**2), root + along * length], axis=1
    )
