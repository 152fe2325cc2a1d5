"""Stretches of frames, and easing into them."""

import numpy as np


def runs(chosen: np.ndarray) -> np.ndarray:
    """(runs, 2): the first frame of each run of true ones, and the frame after it."""
    return np.flatnonzero(np.diff(np.r_[False, chosen, False])).reshape(-1, 2)


def eased(values: np.ndarray | float, start: float, end: float) -> np.ndarray:
    """Smoothly from 0 at `start` to 1 at `end`, which may be the lower."""
    return np.sin(np.pi / 2 * np.clip((values - start) / (end - start), 0, 1)) ** 2
