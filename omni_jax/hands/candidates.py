"""Grasps to choose from: sets of contact points near the human's, reached by the robot, ranked by the loads they bear.

The sets are the frames of one problem, so they are solved as one batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter
from scipy.spatial.transform import Rotation
from scipy.special import expit

from omni_jax.geometry.poses import into_frame, placed, unit
from omni_jax.hands.episodes import GRASPING, TOUCHING, Episodes, Hold, Nearness, bone_points
from omni_jax.hands.following import TIP, Posed, keypoint_weights, posture_weights
from omni_jax.hands.forces import Grip, find_grip, needed_wrenches, weakness
from omni_jax.hands.physics.world import World
from omni_jax.hands.robots.assembly import HandRobot, Limb
from omni_jax.hands.robots.mounts import gantry_joints
from omni_jax.hands.scaling import keypoint_sites
from omni_jax.hands.solid import Solid
from omni_jax.hands.solving import Aims, solve_aims
from omni_jax.problem.problem import padded_length
from omni_jax.scene.contacts import OPPOSITE
from omni_jax.solvers.banded.schedule import Schedule

SETS = 144
_SPREAD, _SHIFT, _TURN = 0.006, 0.007, 0.3
"""Standard deviations: metres for each contact and for all of a set together, and radians for the whole hand."""
_WITHOUT_FINGER, _WRAPPED = 0.15, 0.6
"""The chances that a set does without one of the last fingers, and that it takes the human's other contacts too."""
_PAD, _FACING, _WRAP = 0.3 * TIP, 0.6, 2 * TIP
_SCHEDULE = Schedule(most_iterations=26, warm_up=8, first_leeway=0.02, longest_step=0.4, patience=12.0)
_TOO_DEEP, _ON = 0.0015, 0.002


class Grasp(NamedTuple):
    hold: Hold
    object_from_wrist: np.ndarray
    fingers: np.ndarray
    wrapping: np.ndarray
    """Which of the palm and the bones are on the object."""


def _drawn(random: np.random.Generator, weights: np.ndarray) -> int:
    return int(np.argmax(np.log(weights + 1e-30) + random.gumbel(size=len(weights))))


def _contact_set(random: np.random.Generator, solid: Solid, near: Nearness, pads: np.ndarray, limb: Limb) -> np.ndarray:
    """For each finger the number of a sample of the surface, or -1. `near` and `pads` are the human's.

    A point is on the side of a thin wall that the human's pad is on, and faces the thumb's if it can.
    """
    points, normals = solid.samples.points, solid.mesh.normals[solid.samples.faces]
    shift, chosen = random.normal(0, _SHIFT, 3), list[int]()
    for finger in limb.hand.fingers:
        spot, own = near.points[finger.human, 2:].mean(axis=0), pads[finger.human]
        if limb.hand.side is None and chosen:
            across = points - points[chosen[0]]
            depth = -across @ normals[chosen[0]]
            aside = np.square(across).sum(axis=1) - depth**2
            chosen.append(
                int(np.argmin(aside + 0.02 * np.abs(depth) + (normals @ normals[chosen[0]] > -0.7) + (depth < 0)))
            )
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


def _aims(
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
    keypoints = free.rig.locate(limb.sites(keypoint_sites(limb.hand)), joints)[..., 3]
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


def _idle(limb: Limb, free: Posed, shown: np.ndarray) -> tuple[Aims, np.ndarray]:
    keypoints, start = (
        free.rig.locate(limb.sites(keypoint_sites(limb.hand)), free.joints[shown])[..., 3],
        free.joints[shown, limb.joints],
    )
    return Aims.of(keypoints, keypoint_weights(limb, 0.01 * TIP, 0, 0), start, posture_weights(limb, 0, 0.1)), start


def _lowest_frames(episodes: Episodes, holds: Sequence[Hold]) -> np.ndarray:
    """One in each half of the time that all the hands hold, in which they are nearest to the table."""
    frames = np.arange(max(hold.first for hold in holds), min(hold.last for hold in holds) + 1)
    local = [into_frame(episodes.clip.object_tracks[0], episodes.clip.hands[hold.side])[frames] for hold in holds]
    heights = placed(episodes.paths[0][frames], np.median(np.hstack(local), axis=0))[..., 2].min(axis=1)
    return np.array(
        [frames[half[heights[half].argmin()]] for half in np.array_split(np.arange(len(frames)), min(2, len(frames)))]
    )


def locked(
    grasp: Grasp, limb: Limb, floating: Posed, number: int, path: np.ndarray, frames: slice | np.ndarray
) -> np.ndarray:
    """A floating hand's joints while it goes along with the object."""
    carrier = gantry_joints(
        floating.mounts[number], path[frames] @ grasp.object_from_wrist, floating.joints[frames, limb.carrier]
    )
    return np.hstack([carrier, np.tile(grasp.fingers, (len(carrier), 1))])


def _weakness(
    robot: HandRobot,
    episodes: Episodes,
    world: World,
    floating: Posed,
    grasps: Sequence[Grasp],
    wrenches: np.ndarray,
    low: np.ndarray,
) -> float:
    """Also counts how far a hand is in the table where it is lowest."""
    limbs, sunk, grips = (
        {limb.side: (number, limb) for number, limb in enumerate(robot.floating.limbs)},
        0.0,
        list[Grip](),
    )
    for frame in low:
        joints, objects = floating.joints[frame].copy(), [track[frame] for track in episodes.clip.object_tracks]
        for grasp in grasps:
            number, limb = limbs[grasp.hold.side]
            joints[limb.joints] = locked(grasp, limb, floating, number, episodes.paths[0], np.array([frame]))[0]
        grips = [find_grip(world, joints, objects, limbs[grasp.hold.side][1].joints) for grasp in grasps]
        found = world.touches(joints, objects)
        own = np.any([world.below(limbs[grasp.hold.side][1].joints) for grasp in grasps], axis=0)
        sunk = max(sunk, -found.distances[own[found.bodies] & (found.others != 1)].min(initial=0))
    return weakness(world, Grip.joined(grips), objects[0], wrenches) + 30 * sunk


def ranked_grasps(
    robot: HandRobot, episodes: Episodes, holds: Sequence[Hold], free: Posed, floating: Posed, world: World, seed: int
) -> list[tuple[Grasp, ...]]:
    """For holds that overlap in time, one for each hand. The best come first.

    `free` follows the human, `floating` is the same on the floating stand-in, and `world` is that one's with a margin.
    """
    random, low, by_side = (
        np.random.default_rng(seed),
        _lowest_frames(episodes, holds),
        {hold.side: hold for hold in holds},
    )
    # One more set can make the problem as long as the clip's, and spare it a program of its own.
    shown = np.resize(low, SETS + (padded_length(episodes.clip.frames) == padded_length(SETS + 1)))
    aims, starts = zip(
        *(
            _aims(random, episodes, limb, by_side[limb.side], free, shown)
            if limb.side in by_side
            else _idle(limb, free, shown)
            for limb in robot.limbs
        )
    )
    objects = [(solid, path[shown]) for solid, path in episodes.objects]
    solved = solve_aims(robot, free.rig, [*aims], np.hstack(starts), objects, None, _SCHEDULE)
    depths = np.max(
        [check.misses for check in solved.checks if "penetration" in check.name or "collision" in check.name], axis=0
    )
    each_hand = [
        [
            Grasp(by_side[limb.side], *each)
            for each in zip(
                np.linalg.inv(objects[0][1]) @ limb.wrists(free.rig, solved.joints),
                solved.joints[:, limb.fingers],
                gaps < _ON,
            )
        ]
        for limb, gaps in zip(robot.limbs, solved.gaps)
        if limb.side in by_side
    ]
    sets, held = [*zip(*each_hand)], slice(min(hold.first for hold in holds), max(hold.last for hold in holds) + 1)
    wrenches = needed_wrenches(world, episodes.clip.object_tracks[0])[held]
    wrenches = wrenches[np.linspace(0, len(wrenches) - 1, 6).astype(int)]
    sound = np.flatnonzero(depths <= max(_TOO_DEEP, np.sort(depths)[SETS // 8]))
    scores = [
        _weakness(robot, episodes, world, floating, sets[each], wrenches, low) + 30 * depths[each] for each in sound
    ]
    return [sets[each] for each in sound[np.argsort(scores)]]
