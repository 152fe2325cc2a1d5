"""What the human touched, and how near the robot came."""

from typing import NamedTuple

import numpy as np

TOUCH = 0.01
"""Metres within which a hand keeps its contact."""
_OFF, _ASIDE = 0.02, 0.05
"""Metres from the surface, and along it from the human's place, beyond which a part has not reached it."""


class ContactRecord(NamedTuple):
    """Arrays are (frames, parts, ...), for the left and right hand, foot and knee, and then the seat."""

    body: np.ndarray
    """What the human's part touches: 0 for nothing, 1 the ground, 2 the terrain, and from 3 up the objects."""
    points: np.ndarray
    """Where on its surface, in the robot's world. This and the rest are zero where it touches nothing."""
    normals: np.ndarray
    flat: np.ndarray
    """Whether the human's palm or sole lies flat on it."""
    still: np.ndarray
    """Whether the human's part does not slide over it."""
    gaps: np.ndarray
    """From the robot's part to the surface, by the solver's own model."""
    offsets: np.ndarray
    """From the robot's part to the point, along the surface. Zero for a planted foot, which may stand elsewhere."""

    @property
    def unreached(self) -> np.ndarray:
        return (self.gaps > _OFF) | (self.offsets > _ASIDE)
