"""How the hands, the feet and the torso are turned: see `Motion.axes`.

Rigs differ in which of a joint's own axes is which, so that is read from the body too.
"""

from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.geometry.poses import unit
from omni_jax.motion.skeletons import ARM, FEET, HANDS, SIDES, Skeleton, chain

_SNAP = np.cos(np.radians(30))


def own_axis(world_from_joint: Rotation, directions: np.ndarray, least_cosine: float = _SNAP) -> np.ndarray:
    """In the joint's frame: the mean of some directions in the world, or the joint's own axis that is that near it."""
    mean = unit(np.nansum(world_from_joint.apply(directions, inverse=True), axis=0))
    nearest = np.abs(mean).argmax()
    return np.eye(3)[nearest] * np.sign(mean[nearest]) if abs(mean[nearest]) > least_cosine else mean


def _squared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(frames, 2, 3): unit vectors, with the second made square to the first."""
    return unit(np.stack([first, np.cross(np.cross(first, second), first)], axis=1))


def _torso(positions: np.ndarray, skeleton: Skeleton, chest: Rotation) -> np.ndarray:
    hips, shoulders = (positions[:, np.array(limbs)[:, 0]] for limbs in (skeleton.legs, skeleton.arms))
    left = own_axis(chest, shoulders[:, 0] - shoulders[:, 1])
    up = own_axis(chest, (shoulders - hips).sum(axis=1))
    return _squared(chest.apply(np.cross(left, up)), chest.apply(up))


def _foot(leg: np.ndarray, ankle: Rotation, hips_left: np.ndarray) -> np.ndarray:
    thigh, shin, foot = unit(np.diff(leg, axis=1)).swapaxes(0, 1)
    left = ankle.apply(own_axis(ankle, np.cross(thigh + foot, shin) + 0.2 * hips_left))
    up = np.cross(foot, left)
    return _squared(np.cross(left, up), up)


def _hand(arm: np.ndarray, turns: list[Rotation], forward: np.ndarray, drawn_forward: np.ndarray | None) -> np.ndarray:
    """From the `turns` of the arm's three joints.

    With all joints at zero, a rig that is drawn standing has its thumbs forward, and others to where the elbow bends.
    """
    (upper, lower), (shoulder, elbow, wrist) = unit(np.diff(arm, axis=1)).swapaxes(0, 1), turns
    if drawn_forward is not None:
        return _squared(wrist.apply(own_axis(elbow, lower, least_cosine=1)), wrist.apply(drawn_forward))
    flexion = own_axis(shoulder, np.cross(np.cross(upper, lower + 0.05 * forward), upper), least_cosine=0)
    return _squared(wrist.apply(own_axis(wrist, lower, least_cosine=0)), wrist.apply(flexion))


def _drawn_forward(legs: np.ndarray, turns: Mapping[str, Rotation], torso: np.ndarray) -> np.ndarray | None:
    """The chest's own forward axis, if its joints all share their axes, as they do in a rig that is drawn standing."""
    forward, up = turns["chest"][0].apply(torso[0], inverse=True)
    shins = [own_axis(turns[f"{side}_knee"], leg[:, 1] - leg[:, 2]) for side, leg in zip(SIDES, legs)]
    return forward if min(np.dot(shins, up)) > _SNAP else None


def body_axes(positions: np.ndarray, skeleton: Skeleton, turns: Mapping[str, Rotation] | None = None) -> np.ndarray:
    """`turns` has the chest's rotations and those of the limbs' keypoints, if the source has any."""
    axes = np.zeros((len(positions), 5, 2, 3))
    arms, legs = (positions[:, np.array(limbs)].swapaxes(0, 1) for limbs in (skeleton.arms, skeleton.legs))
    if turns is not None:
        axes[:, -1], left = _torso(positions, skeleton, turns["chest"]), unit(legs[0, :, 0] - legs[1, :, 0])
        drawn_forward = _drawn_forward(legs, turns, axes[:, -1])
        for number, side in enumerate(SIDES):
            axes[:, FEET][:, number] = _foot(legs[number], turns[f"{side}_ankle"], left)
            on_arm = [turns[name] for name in chain(side, ARM)]
            axes[:, HANDS][:, number] = _hand(arms[number], on_arm, axes[:, -1, 0], drawn_forward)
    for number, knuckles in enumerate(skeleton.knuckles):
        index, middle, little = positions[:, knuckles].swapaxes(0, 1)
        axes[:, number] = _squared(middle - arms[number, :, 2], index - little)
    return axes
