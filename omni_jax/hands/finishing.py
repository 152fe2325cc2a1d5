"""The last solve: the real rig's whole trajectory along a floating guide, under all the hard constraints."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter1d

from omni_jax.geometry.poses import placed
from omni_jax.hands.approach import CLEARANCE
from omni_jax.hands.episodes import Episodes
from omni_jax.hands.following import TIP, Posed, keypoint_weights, keypoints_of, posture_weights, remounted
from omni_jax.hands.grasp import Grasp
from omni_jax.hands.robots.assembly import HandRobot, Limb
from omni_jax.hands.scaling import tip_columns
from omni_jax.hands.solving import FROM_NEARBY, Aims, Solved, solve_aims
from omni_jax.timeline import eased

_LIGHTLY = 0.001
"""Metres that a touching finger stays off the surface, so that its servo's error does not push."""
_CALMER = 15.0


def _with_touches(aims: Aims, episodes: Episodes, limb: Limb, caution: int) -> None:
    """A touching tip goes to the human's place on the surface."""
    used, tips = [finger.human for finger in limb.hand.fingers], tip_columns(limb.hand)
    touching = 1.0 * episodes.touching(limb.side)[:, used]
    touching = gaussian_filter1d(touching, 0.07 * episodes.clip.fps, axis=0, mode="nearest")
    places = placed(episodes.paths[0], episodes.nearness[limb.side].points[:, used, 3])
    aims.keypoints[:, tips] += touching[..., None] * (places - aims.keypoints[:, tips])
    aims.keypoint_weights[:, tips] *= 1 + 5 * touching
    aims.wrap_weights[:, 3::3] += 10 * TIP * touching**4
    aims.clearances[:, :-1] += np.minimum(4 * touching, 1) * ((1 + caution) * _LIGHTLY - aims.clearances[:, :-1])


def _aims(episodes: Episodes, limb: Limb, keypoints: np.ndarray, joints: np.ndarray, grasps: Sequence[Grasp]) -> Aims:
    """Keep to the guide, and clear of the object. What a grasp has on it stays there."""
    aims = Aims.of(keypoints, keypoint_weights(limb, 0.5 * TIP, 0.3 * TIP, TIP), joints, posture_weights(limb, 0.01, 1))
    holding = episodes.holding(limb.side)
    away = distance_transform_edt(~holding) / episodes.clip.fps if holding.any() else np.full(len(holding), np.inf)
    aims.clearances += CLEARANCE / 2 * eased(away, 0.05, 0.3)[:, None]
    for grasp in grasps:
        if grasp.hold.side == limb.side:
            aims.wrap_weights[grasp.hold.frames] = 0.5 * TIP * grasp.wrapping
    return aims


def finish(
    robot: HandRobot, episodes: Episodes, guide: Posed, grasps: Sequence[Grasp], caution: int
) -> tuple[Posed, Solved]:
    """With each step of `caution`, a touch stays further off and the fingers move more calmly."""
    posed, aims = remounted(robot, episodes, robot.floating, guide), []
    for limb, stand_in in zip(robot.limbs, robot.floating.limbs):
        keypoints = keypoints_of(stand_in, guide.rig, guide.joints)
        aims.append(_aims(episodes, limb, keypoints, posed.joints[:, limb.joints], grasps))
        _with_touches(aims[-1], episodes, limb, caution)
        aims[-1].calm[:, -len(limb.hand.rest_pose) :] = _CALMER**caution
    solved = solve_aims(robot, posed.rig, aims, posed.joints, episodes.objects, episodes.clip.fps, FROM_NEARBY)
    return posed._replace(joints=solved.joints), solved
