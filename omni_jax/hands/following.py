"""Follow the scaled human, by kinematics alone."""

from typing import NamedTuple

import numpy as np

from omni_jax.geometry.poses import placed
from omni_jax.hands.episodes import Episodes
from omni_jax.hands.robots.assembly import HandRobot, Limb
from omni_jax.hands.robots.mounts import Mounting, gantry, place_arm
from omni_jax.hands.scaling import PALM, Scaled, keypoint_sites
from omni_jax.hands.solving import Aims, Solved, solve_aims
from omni_jax.robot.rig import Rig
from omni_jax.solvers.banded.schedule import Schedule

TIP = 1e4
"""The weight on a fingertip's squared error. The other weights of hands are set against it."""
_JOINT, _PALM, _REST = 0.05 * TIP, 0.05 * TIP, 0.02
_UNHINDERED = Schedule(most_iterations=10, warm_up=10)
_HINDERED = Schedule(most_iterations=40, warm_up=10, first_leeway=0.02)


class Posed(NamedTuple):
    """A rig, and its joints in each frame."""

    rig: Rig
    joints: np.ndarray
    mounts: dict[str, np.ndarray]


def keypoints_of(limb: Limb, rig: Rig, joints: np.ndarray) -> np.ndarray:
    """(frames, sites, 3): the robot's, as `Scaled.keypoints` are the human's."""
    return rig.locate(limb.sites(keypoint_sites(limb.hand)), joints)[..., 3]


def carried(robot: HandRobot, episodes: Episodes, wrists: list[np.ndarray], fingers: list[np.ndarray]) -> Posed:
    """Mount each hand for a path of its wrist. A second arm keeps away from the first."""
    mountings: list[Mounting] = []
    objects = [placed(path, solid.mesh.centre[None]) for solid, path in episodes.objects]
    for number, (side, own) in enumerate(zip(robot.hands, wrists)):
        hands = [placed(each, PALM) for other, each in enumerate(wrists) if other != number]
        others = np.concatenate(
            [np.full((len(own), 1, 3), -1e3), *objects, *hands, *(each.skeleton for each in mountings)], axis=1
        )
        mountings.append(
            place_arm(robot.arm, own, others, episodes.clip.fps, episodes.bases.get(side)) if robot.arm else gantry(own)
        )
    mounts = {side: each.mount for side, each in zip(robot.hands, mountings)}
    joints = [
        part * np.ones((len(each.joints), 1)) for each, own in zip(mountings, fingers) for part in (each.joints, own)
    ]
    return Posed(robot.mounted(mounts), np.hstack(joints), mounts)


def remounted(robot: HandRobot, episodes: Episodes, source: HandRobot, posed: Posed) -> Posed:
    """The same motion of the hands as the `source` robot has, on other carriers."""
    wrists = [limb.wrists(posed.rig, posed.joints) for limb in source.limbs]
    return carried(robot, episodes, wrists, [posed.joints[:, limb.fingers] for limb in source.limbs])


def keypoint_weights(limb: Limb, palm: float, joints: float, tips: float) -> np.ndarray:
    return np.r_[np.full(len(PALM), palm), np.tile([joints, joints, tips], len(limb.hand.fingers))]


def posture_weights(limb: Limb, carrier: float, fingers: float) -> np.ndarray:
    return np.r_[np.full(limb.carrier.stop - limb.carrier.start, carrier), np.full(len(limb.hand.rest_pose), fingers)]


def follow(robot: HandRobot, episodes: Episodes, scaled: list[Scaled], hindered: bool) -> tuple[Posed, Solved]:
    """Unless `hindered`, it passes through everything."""
    first = carried(robot, episodes, [each.wrists for each in scaled], [limb.hand.rest_pose for limb in robot.limbs])
    aims = [
        Aims.of(
            own.keypoints,
            keypoint_weights(limb, _PALM, _JOINT, TIP),
            first.joints[:, limb.joints],
            posture_weights(limb, 0, _REST),
        )
        for limb, own in zip(robot.limbs, scaled)
    ]
    solved = solve_aims(
        robot,
        first.rig,
        aims,
        first.joints,
        episodes.objects,
        episodes.clip.fps,
        _HINDERED if hindered else _UNHINDERED,
    )
    return first._replace(joints=solved.joints), solved
