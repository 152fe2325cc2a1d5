"""Draw sets of contact points near the human's, as aims for the solver: one set a frame."""

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation
from scipy.special import expit

from omni_jax.geometry.poses import into_frame, placed, unit
from omni_jax.hands.episodes import GRASPING, TOUCHING, Episodes, Hold, Nearness, bone_points
from omni_jax.hands.following import TIP, Posed, keypoint_weights, keypoints_of, posture_weights
from omni_jax.hands.robots.assembly import Limb
from omni_jax.hands.solid import Solid
from omni_jax.hands.solving import Aims
from omni_jax.scene.contacts import OPPOSITE

_SPREAD, _SHIFT, _TURN = 0.006, 0.007, 0.3
"""Standard deviations: metres for each contact and for all of a set together, and radians for the whole hand."""
_WITHOUT_FINGER, _WRAPPED = 0.15, 0.6
"""The chances that a set does without one of the last fingers, and that it takes the human's other contacts too."""
_PAD, _FACING, _WRAP = 0.3 * TIP, 0.6, 2 * TIP


def _drawn(random: np.random.Generator, weights: np.ndarray) -> int:
    return int(np.argmax(np.log(weights + 1e-30) + random.gumbel(size=len(weights))))


def _across_from(sample: int, points: np.ndarray, normals: np.ndarray) -> int:
    """Where a parallel gripper's second jaw goes: straight through the object, on the first face that looks away."""
    across = points - points[sample]
    depth = -across @ normals[sample]
    aside = np.square(across).sum(axis=1) - depth**2
    return int(np.argmin(aside + 0.02 * np.abs(depth) + (normals @ normals[sample] > -0.7) + (depth < 0)))


def _contact_set(random: np.random.Generator, solid: Solid, near: Nearness, pads: np.ndarray, limb: Limb) -> np.ndarray:
    """For each finger the number of a sample of the surface, or -1. `near` and `pads` are the human's.

    A point is on the side of a thin wall that the human's pad is on, and faces the thumb's if it can.
    """
    points, normals = solid.samples.points, solid.mesh.normals[solid.samples.faces]
    shift, chosen = random.normal(0, _SHIFT, 3), list[int]()
    for finger in limb.hand.fingers:
        spot, own = near.points[finger.human, 2:].mean(axis=0), pads[finger.human]
        if limb.hand.side is None and chosen:
            chosen.append(_across_from(chosen[0], points, normals))
            continue
        around = np.array(solid.tree.query_ball_point(spot, GRASPING), int)
        away = near.distances[finger.human, 2:].min() > GRASPING and limb.hand.side is not None
        if away or not len(around) or (finger.human > 2 and random.random() < _WITHOUT_FINGER):
            chosen.append(-1)
            continue
        weights = np.exp(-np.square(points[around] - spot - shift).sum(axis=1) / (2 * _SPREAD**2))
        weights *= expit(8 * (unit(own - points[around]) * normals[around]).sum(axis=1) - 2)
        if chosen and chosen[0] >= 0:
            weights *= 0.02 + (normals[around] @ normals[chosen[0]] < OPPOSITE)
        chosen.append(around[_drawn(random, weights)])
    return np.array(chosen)


def drawn_aims(
    random: np.random.Generator, episodes: Episodes, limb: Limb, hold: Hold, free: Posed, shown: np.ndarray
) -> tuple[Aims, np.ndarray]:
    """And the joints to start from. Each set takes after a frame of the hold, and is posed in one of those `shown`."""
    solid, path, count, fingers = episodes.solids[0], episodes.paths[0], len(shown), limb.hand.fingers
    human = into_frame(episodes.clip.object_tracks[0], episodes.clip.hands[hold.side])[hold.frames]
    human = median_filter(human, (int(0.2 * episodes.clip.fps) * 2 + 1, 1, 1), mode="reflect")
    after = (random.uniform(0.1, 0.9, count) * len(human)).astype(int)
    near, pads = Nearness.of(solid, human[after]), bone_points(human[after])[:, :, 2]
    chosen = np.array([_contact_set(random, solid, Nearness(*each), own, limb) for *each, own in zip(*near, pads)])
    used, (points, faces) = chosen >= 0, solid.samples.where(chosen)

    joints = free.joints[hold.first + after]
    keypoints = keypoints_of(limb, free.rig, joints)
    keypoints = placed(np.linalg.inv(path[hold.first + after]), keypoints)
    turns = Rotation.from_rotvec(random.normal(0, _TURN, (count, 3)) * random.random((count, 1))).as_matrix()
    pivots = near.points[:, :3, 3].mean(axis=1, keepdims=True)
    keypoints = placed(path[shown], (keypoints - pivots) @ turns.mT + pivots)

    start = np.hstack([free.joints[shown, limb.carrier], joints[:, limb.fingers]])
    aims = Aims.of(
        keypoints, keypoint_weights(limb, 0.03 * TIP, 0.005 * TIP, 0.005 * TIP), start, posture_weights(limb, 0, 0.05)
    )
    aims.pads, aims.outward = placed(path[shown], points), solid.mesh.normals[faces] @ path[shown, :3, :3].mT
    bones = near.distances[:, [finger.human for finger in fingers], :3] < 1.2 * TOUCHING
    bones &= (random.random(count) < _WRAPPED)[:, None, None] & used[..., None] & (limb.hand.side is not None)
    aims.pad_weights = _PAD * used * np.where(bones[..., :2].any(axis=2), 0.3, 1)
    aims.facing_weights = _FACING * used * (1 if limb.hand.side else 20)
    aims.wrap_weights[:, 1:] = _WRAP * np.where([False, False, True], used[..., None], 0.3 * bones).reshape(count, -1)
    aims.clearances[:, :-1] = 0.003 * ~used
    return aims, start


def idle_aims(limb: Limb, free: Posed, shown: np.ndarray) -> tuple[Aims, np.ndarray]:
    keypoints, start = keypoints_of(limb, free.rig, free.joints[shown]), free.joints[shown, limb.joints]
    return Aims.of(keypoints, keypoint_weights(limb, 0.01 * TIP, 0, 0), start, posture_weights(limb, 0, 0.1)), start
