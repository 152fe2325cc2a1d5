"""The first guess: the rest pose, with the trunk laid over the human's in each frame."""

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.geometry.poses import IDENTITY
from omni_jax.robot.mjcf import Linkage
from omni_jax.robot.tree import Sites


def first_guess(human_trunk: np.ndarray, linkage: Linkage, trunk: Sites, rest: np.ndarray) -> np.ndarray:
    """Fit the robot's `trunk` rigidly to `human_trunk` (frames, sites, 3)."""
    (robot_trunk,) = linkage.locate(trunk, np.r_[IDENTITY, rest][None])
    human_middle, robot_middle = human_trunk.mean(axis=1), robot_trunk.mean(axis=0)
    left, _, right = np.linalg.svd((human_trunk - human_middle[:, None]).swapaxes(1, 2) @ (robot_trunk - robot_middle))
    left[..., 2] *= np.linalg.det(left @ right)[:, None]  # a turn, never a mirror
    rotation = Rotation.from_matrix(left @ right)
    joints = np.broadcast_to(rest, (len(human_trunk), len(rest)))
    return np.hstack([human_middle - rotation.apply(robot_middle), rotation.as_quat(scalar_first=True), joints])
