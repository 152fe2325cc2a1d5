"""Turn the robot's hands as the human's are. No keypoint decides a wrist."""

import numpy as np
from jax import Array

from omni_jax.geometry.vectors import total
from omni_jax.robot.robot import Hand
from omni_jax.robot.tree import Sites
from omni_jax.terms.term import Cost, Frame, Term

HAND_ORIENTATION = "hand orientation"


def _axis_errors(frame: Frame, human_axes: Array, axes: Array) -> Array:
    return (total(frame.rotations[:, None, :, i] * axes[..., i, None] for i in range(3)) - human_axes).ravel()


def hand_orientation(hands: tuple[Hand, ...], human_axes: np.ndarray, weight: float) -> Term:
    """`human_axes` is (frames, hands, 2, 3), in the world: see `Hand.axes`."""
    sites = Sites(tuple(hand.link for hand in hands), np.zeros((len(hands), 3)))
    axes = np.array([hand.axes for hand in hands])
    return Term(
        HAND_ORIENTATION,
        _axis_errors,
        Cost(weight),
        sites=sites,
        data=human_axes * axes.any(axis=2, keepdims=True),
        params=axes,
    )
