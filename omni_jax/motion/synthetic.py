"""A generated clip: a human walks to a box, lifts it, and carries it up onto a platform."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from omni_jax.geometry.two_bones import reach
from omni_jax.motion.skeletons import SMPL

FPS, SECONDS = 30, 9.0
BOX_SIZE, BOX_X = np.array([0.26, 0.36, 0.36]), 1.62
PLATFORM_BOUNDS = np.array([[2.1, -0.6, 0.0], [3.3, 0.6, 0.15]])

_THIGH, _SHIN, _UPPER_ARM, _FOREARM = 0.41, 0.42, 0.28, 0.27
_SPINE = np.array([0.09, 0.21, 0.35, 0.41, 0.58, 0.72])
"""Metres from between the hips to each joint of the spine."""
_SHOULDER = 0.53
_STEPS = (  # for each foot: when it lifts and lands, in seconds, and where, in x and z
    ((0.3, 0.75, 0.4, 0), (1.4, 1.9, 1.2, 0), (5.2, 5.7, 1.8, 0), (6.55, 7.15, 2.65, 0.15)),
    ((0.85, 1.3, 0.8, 0), (2.0, 2.4, 1.2, 0), (5.8, 6.45, 2.25, 0.15), (7.25, 7.8, 2.65, 0.15)),
)


class Clip(NamedTuple):
    joints: np.ndarray
    """(frames, 22, 3) in SMPL's order."""
    box_poses: np.ndarray


def _ease(time: np.ndarray, start: float, end: float) -> np.ndarray:
    """A column that goes smoothly from 0 to 1."""
    share = np.clip((time[:, None] - start) / (end - start), 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def _ankle_path(time: np.ndarray, steps: tuple, y: float) -> np.ndarray:
    path, x_before, z_before = np.tile([0, y, 0.075], (len(time), 1)), 0.0, 0.0
    for lift, land, x, z in steps:
        middle = (lift + land) / 2
        rising, falling = _ease(time, lift, middle), _ease(time, middle, land)
        path += _ease(time, lift, land) * [x - x_before, 0, 0] + (rising * (z - z_before + 0.08) - falling * 0.08) * [
            0,
            0,
            1,
        ]
        x_before, z_before = x, z
    return path


def carry_onto_platform() -> Clip:
    time = np.arange(int(SECONDS * FPS)) / FPS
    ankles = [_ankle_path(time, steps, y) for steps, y in zip(_STEPS, (0.11, -0.11))]
    reaching, lifted = _ease(time, 2.5, 3.7), _ease(time, 3.9, 5.1)
    squat = reaching - lifted

    between_feet = np.column_stack([(ankles[0] + ankles[1])[:, 0] / 2, 0 * time, np.minimum(*ankles)[:, 2]])
    hips = (
        gaussian_filter1d(between_feet, 0.15 * FPS, axis=0, mode="nearest") + [0, 0, 0.785] + squat * [-0.2, 0, -0.36]
    )
    trunk = np.hstack([np.sin(0.05 + squat), 0 * squat, np.cos(0.05 + squat)])
    box = (1 - lifted) * [BOX_X, 0, BOX_SIZE[2] / 2] + lifted * (hips + np.array([0.38, 0, 0.05]))

    joints = np.empty((len(time), SMPL.joint_count, 3))
    joints[:, SMPL.spine] = hips[:, None] + _SPINE[:, None] * trunk[:, None]
    for side, sign in enumerate((1, -1)):
        across = np.array([0, sign, 0])
        leg = reach(hips + 0.09 * across, ankles[side], _THIGH, _SHIN, [1, 0.25 * sign, 0])
        joints[:, SMPL.legs[side]] = np.concatenate([leg, leg[:, 2:] + [0.14, 0, -0.055]], axis=1)
        shoulder = hips + _SHOULDER * trunk + 0.19 * across
        hanging = shoulder + [0.05, 0.06 * sign, -0.52] + 0.35 * (ankles[1 - side] - ankles[side]) * [1, 0, 0]
        holding = box + np.array([-0.1, (BOX_SIZE[1] / 2 + 0.035) * sign, 0.13])
        wrist = (1 - reaching) * hanging + reaching * holding
        joints[:, SMPL.arms[side]] = reach(shoulder, wrist, _UPPER_ARM, _FOREARM, [-1, 0.5 * sign, 0])
        joints[:, 13 + side] = shoulder - 0.12 * across  # the collar
    return Clip(joints, np.hstack([box, np.tile([1, 0, 0, 0], (len(time), 1))]))
