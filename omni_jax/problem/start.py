"""The first guess: the rest pose, with the trunk laid over the human's in each frame."""

import numpy as np
from scipy.spatial.transform import Rotation


def first_guess(human_trunk: np.ndarray, robot_trunk: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Fit `robot_trunk` (points, 3), in the base's frame, rigidly to `human_trunk` (frames, points, 3)."""
    human_middle, robot_middle = human_trunk.mean(axis=1), robot_trunk.mean(axis=0)
    left, _, right = np.linalg.svd((human_trunk - human_middle[:, None]).swapaxes(1, 2) @ (robot_trunk - robot_middle))
    left[..., 2] *= np.linalg.det(left @ right)[:, None]  # a turn, never a mirror
    rotation = Rotation.from_matrix(left @ right)
    joints = np.broadcast_to(rest, (len(human_trunk), len(rest)))
    return np.hstack([human_middle - rotation.apply(robot_middle), rotation.as_quat(scalar_first=True), joints])
