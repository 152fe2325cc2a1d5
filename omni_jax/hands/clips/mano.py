"""A hand's 21 keypoints from MANO parameters and the user's own MANO model."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError, reading
from omni_jax.motion.body_model import model_arrays
from omni_jax.motion.rig import Rig

_PARENTS = (-1, 0, 1, 2, 0, 4, 5, 0, 7, 8, 0, 10, 11, 0, 13, 14)
"""The wrist, and then the index, middle, little and ring finger and the thumb."""
_FIRST_JOINTS = np.array([13, 1, 4, 10, 7])
_TIPS = {"left": [745, 317, 445, 556, 673], "right": [745, 317, 444, 556, 673]}
"""Vertices, from the thumb to the little finger: those that TACO's own loader takes."""
_KEYS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights")


def _file(folder: Path, side: str) -> Path:
    files = [file for depth in range(3) for file in sorted(folder.glob("*/" * depth + "*"))]
    if not (own := [file for file in files if file.name.lower() in (f"mano_{side}.pkl", f"mano_{side}.npz")]):
        raise InputError(f"--mano must be a folder with MANO_{side.upper()}.pkl in it, and {folder} is not")
    return own[0]


def mano_keypoints(folder: Path, side: str, poses: np.ndarray, wrists: np.ndarray, betas: np.ndarray) -> np.ndarray:
    """`poses` (frames, 48) are rotation vectors from a flat hand, and `wrists` (frames, 3) is where the wrist is."""
    with reading(file := _file(folder, side), "MANO model"):
        template, shapes, corrections, regressor, weights = model_arrays(file, _KEYS, "MANO")
        shaped, tips = template + shapes[..., : len(betas)] @ betas, _TIPS[side]
        rest = regressor @ shaped
        turns = [Rotation.from_rotvec(each) for each in poses.reshape(len(poses), 16, 3).swapaxes(0, 1)]
        offsets = [wrists, *(rest[1:] - rest[[*_PARENTS[1:]]])]
        rig = Rig.posed([""] * len(_PARENTS), _PARENTS, zip(offsets, turns))
        bends = np.hstack([(turn.as_matrix() - np.eye(3)).reshape(-1, 9) for turn in turns[1:]])
        bent = shaped[tips] + np.einsum("vxk,tk->tvx", corrections[tips], bends)
        shares = [
            weights[tips, joint, None] * ((bent - rest[joint]) @ turn.as_matrix().mT + rig.positions[:, None, joint])
            for joint, turn in enumerate(rig.rotations)
        ]
    fingers = np.concatenate(
        [rig.positions[:, _FIRST_JOINTS[:, None] + np.arange(3)], np.sum(shares, axis=0)[:, :, None]], axis=2
    )
    return np.concatenate([rig.positions[:, :1], fingers.reshape(-1, 20, 3)], axis=1)
