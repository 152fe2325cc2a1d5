"""Where a robot's hand would be if it were the human's: each finger scaled from its knuckle by its own length ratio."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from omni_jax.geometry.poses import frame_from, placed, square
from omni_jax.hands.clips.clip import KNUCKLES, fingers_of, palm_axes
from omni_jax.hands.episodes import GRASPING, Episodes
from omni_jax.hands.robots.anatomy import Hand
from omni_jax.robot.tree import Sites

PALM = np.array([[0, 0, 0], [0, 0.04, 0.09], [0, -0.04, 0.09]])
"""Three points in the wrist's frame, which stand for its pose."""
_STEADY = 0.15
"""Seconds over which the hand's shift toward the human's fingertips is smoothed."""


class Scaled(NamedTuple):
    wrists: np.ndarray
    """(frames, 4, 4)."""
    fingers: np.ndarray
    """(frames, the robot's fingers, 3 points after the knuckle, 3)."""

    @property
    def keypoints(self) -> np.ndarray:
        """(frames, sites, 3), for `keypoint_sites`."""
        return np.concatenate([placed(self.wrists, PALM), self.fingers.reshape(len(self.wrists), -1, 3)], axis=1)


def keypoint_sites(hand: Hand) -> Sites:
    palm = Sites((0,) * len(PALM), placed(hand.root_from_wrist, PALM))
    return Sites.join([palm, *(finger.points[1:] for finger in hand.fingers)])


def tip_columns(hand: Hand) -> np.ndarray:
    """The tips, among the keypoints."""
    return len(PALM) + 3 * np.arange(len(hand.fingers)) + 2


def _lengths(fingers: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(fingers, axis=-2), axis=-1).sum(axis=-1)


def _dexterous(hand: Hand, keypoints: np.ndarray, side: str) -> Scaled:
    """The ratio is taken in each frame, since a tracker's bones grow and shrink."""
    human, axes = fingers_of(keypoints)[:, [finger.human for finger in hand.fingers]], palm_axes(keypoints, side)
    robot = np.array([hand.in_wrist(finger.points) for finger in hand.fingers])
    origins = keypoints[:, KNUCKLES][:, : len(robot) - 1].mean(axis=1) - axes @ robot[1:, 0].mean(axis=0)
    wrists, ratios = square(np.concatenate([axes, origins[..., None]], axis=2)), _lengths(robot) / _lengths(human)
    return Scaled(
        wrists, placed(wrists, robot[:, 0])[:, :, None] + ratios[..., None, None] * (human[:, :, 1:] - human[:, :, :1])
    )


def _gripper(hand: Hand, keypoints: np.ndarray, side: str, holding: np.ndarray) -> Scaled:
    """One jaw is the thumb, and the other the first two fingers. It keeps one turn against the human's palm."""
    human, axes = fingers_of(keypoints), palm_axes(keypoints, side)
    thumb, others = human[:, 0], human[:, 1:3].mean(axis=1)
    middle, across = (thumb[:, 3] + others[:, 3]) / 2, (thumb - others)[:, 2:].mean(axis=1)
    pointing = frame_from(across, middle - (keypoints[:, 0] + others[:, 0]) / 2)[..., [2, 1, 0]] * [1, -1, 1]
    axes = axes @ Rotation.from_matrix(axes.mT @ pointing).mean(holding + 1e-3).as_matrix()
    pads = np.vstack([hand.in_wrist(finger.pad) for finger in hand.fingers])
    wrists = square(np.concatenate([axes, (middle - axes @ pads.mean(axis=0))[..., None]], axis=2))
    half = (
        np.minimum(np.linalg.norm(thumb[:, 3] - others[:, 3], axis=1), np.ptp(pads[:, 0]))[:, None] / 2 * axes[..., 0]
    )
    return Scaled(wrists, np.stack([middle + half, middle - half], axis=1)[:, :, None].repeat(3, axis=2))


def scaled_hand(hand: Hand, episodes: Episodes, side: str) -> Scaled:
    """With an object, the larger hand stands back, so that the tips nearest to the object are where the human's are."""
    keypoints, used = episodes.clip.hands[side], [finger.human for finger in hand.fingers]
    if hand.side is None:
        return _gripper(hand, keypoints, side, episodes.holding(side))
    scaled = _dexterous(hand, keypoints, side)
    if side not in episodes.nearness:
        return scaled
    shares = np.r_[2.0, np.ones(len(used) - 1)] / (1 + (episodes.nearness[side].distances[:, used, 3] / GRASPING) ** 2)
    behind = (fingers_of(keypoints)[:, used, 3] - scaled.fingers[:, :, 2]) * (
        shares / shares.sum(axis=1, keepdims=True)
    )[..., None]
    axes = scaled.wrists[:, :3, :3]
    local = gaussian_filter1d(behind.sum(axis=1)[:, None] @ axes, _STEADY * episodes.clip.fps, axis=0, mode="nearest")
    shifts = (local @ axes.mT)[:, 0]
    scaled.wrists[:, :3, 3] += shifts
    return Scaled(scaled.wrists, scaled.fingers + shifts[:, None, None])
