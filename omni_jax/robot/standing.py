"""A humanoid's rest pose: upright, with knees and elbows a little bent, so that a solve bends them the right way."""

from collections.abc import Callable
from functools import partial

import mujoco
import numpy as np
from scipy.optimize import least_squares

from omni_jax.geometry.poses import unit
from omni_jax.motion.skeletons import ARM, LEG, SIDES, chain
from omni_jax.robot.couplings import Couplings
from omni_jax.robot.landmarks import Mark
from omni_jax.robot.limbs import Figure, Humanoid, Limb
from omni_jax.robot.mjcf import joint_ranges

_KNEE_BEND = 0.15
"""Radians by which the thigh leans forward, and the shin back."""
_LEFT_ARM = unit(np.array([[0, 0.2, -1], [0.7, 0.15, -0.7]]))
"""The directions of the upper arm and the forearm."""
_TRUNK, _ANKLE_ROLL, _TWIST = 10, 3, 2
"""Factors on the stiffness of joints that the keypoints say little about."""


def turn_of(figure: Figure, data: mujoco.MjData, link: int) -> np.ndarray:
    """How a link has turned from how it is drawn."""
    return data.xmat[figure.body(link)].reshape(3, 3) @ figure.data.xmat[figure.body(link)].reshape(3, 3).T


def _bones(figure: Figure, data: mujoco.MjData, marks: list[Mark]) -> np.ndarray:
    points = [
        data.xpos[figure.body(link)] + turn_of(figure, data, link) @ (point - figure.data.xpos[figure.body(link)])
        for link, point in marks
    ]
    return unit(np.diff(points, axis=0))


def _standing(figure: Figure, marks: list[Mark], foot: int, sole: np.ndarray, data: mujoco.MjData) -> np.ndarray:
    thigh, shin = _bones(figure, data, marks)
    along_and_across = unit(np.array([np.subtract(*sole).sum(axis=0), np.subtract(*sole.swapaxes(0, 1)).sum(axis=0)]))
    tilt = along_and_across @ turn_of(figure, data, foot).T - np.eye(3)[:2]
    return np.r_[thigh[0] - _KNEE_BEND, shin[0] + _KNEE_BEND, shin[1], tilt.ravel() / 2]


def _hanging(figure: Figure, marks: list[Mark], sign: int, data: mujoco.MjData) -> np.ndarray:
    return (_bones(figure, data, marks) - _LEFT_ARM * [1, sign, 1]).ravel()


def _fit(figure: Figure, pose: np.ndarray, limb: Limb, links: list[int], errors: Callable) -> np.ndarray:
    """Of the two ways to bend the limb's middle, the one that keeps the joints nearer the middle of their ranges."""
    couplings, (lower, upper) = Couplings.of(figure.linkage.model), joint_ranges(figure.linkage.model)
    free = np.flatnonzero(couplings.spread(np.isin(np.arange(1, len(pose) + 1), links)) & (upper > lower + 1e-3))
    low, high = lower[free], upper[free]
    middle = np.where(high - low < 6, (low + high) / 2, 0)

    def whole(values: np.ndarray) -> np.ndarray:
        changed = pose.copy()
        changed[free] = values
        return couplings.applied(changed)

    def residuals(values: np.ndarray) -> np.ndarray:
        return np.r_[errors(figure.posed(whole(values))), 0.01 * (values - middle), 0.01 * (values - pose[free])]

    starts = [
        (pose[free] + 0.1 + bend * (free == limb.middle - 1)).clip(low + 1e-4, high - 1e-4) for bend in (0.6, -0.8)
    ]
    fits = [least_squares(residuals, start, bounds=(low, high), ftol=1e-4, max_nfev=60) for start in (*starts, middle)]
    return whole(min(fits, key=lambda fit: fit.cost).x)


def rest_pose(humanoid: Humanoid, marks: dict[str, Mark], soles: list[np.ndarray]) -> np.ndarray:
    figure, model = humanoid.figure, humanoid.figure.linkage.model
    pose = model.qpos0[7:].clip(*joint_ranges(model))
    for side, sign, leg, sole, arm in zip(SIDES, (1, -1), humanoid.legs, soles, humanoid.arms):
        on_leg, on_arm = ([marks[name] for name in chain(side, names)] for names in (LEG[:3], ARM))
        pose = _fit(figure, pose, leg, leg.links, partial(_standing, figure, on_leg, leg.links[-1], sole))
        pose = _fit(figure, pose, arm, [*arm.upper[-3:], arm.middle], partial(_hanging, figure, on_arm, sign))
    return pose


def rest_stiffness(humanoid: Humanoid, trunk: list[int]) -> dict[int, int]:
    """By link."""
    axes, stiffness = np.abs(humanoid.figure.axes), dict.fromkeys(trunk, _TRUNK)
    for leg, arm in zip(humanoid.legs, humanoid.arms):
        stiffness |= dict.fromkeys(arm.upper[:-3], _TRUNK) | dict.fromkeys(arm.lower, _TWIST)
        stiffness |= {link: _TWIST for link in leg.links if axes[link, 2] > 0.8}
        stiffness |= {link: _ANKLE_ROLL for link in leg.lower if axes[link, 0] > 0.8}
    return stiffness
