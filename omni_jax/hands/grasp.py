"""A hand that is closed on an object, and goes along with it."""

from typing import NamedTuple

import numpy as np

from omni_jax.hands.episodes import Hold
from omni_jax.hands.following import Posed
from omni_jax.hands.robots.assembly import Limb
from omni_jax.hands.robots.mounts import gantry_joints


class Grasp(NamedTuple):
    hold: Hold
    object_from_wrist: np.ndarray
    fingers: np.ndarray
    wrapping: np.ndarray
    """Which of the palm and the bones are on the object."""

    def joints(self, limb: Limb, floating: Posed, path: np.ndarray, frames: slice) -> np.ndarray:
        """(frames, the limb's joints) of a floating hand, for the object's `path`."""
        wrists, near = path[frames] @ self.object_from_wrist, floating.joints[frames, limb.carrier]
        carrier = gantry_joints(floating.mounts[limb.side], wrists, near)
        return np.hstack([carrier, np.tile(self.fingers, (len(carrier), 1))])
