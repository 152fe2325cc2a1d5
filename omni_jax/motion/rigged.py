"""From a rig of any layout to the keypoints that every skeleton has."""

import tomllib
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size
from omni_jax.geometry.poses import unit
from omni_jax.motion.anatomy import find_knuckles, find_limbs
from omni_jax.motion.capture import Capture
from omni_jax.motion.orientations import body_axes, own_axis
from omni_jax.motion.rig import Rig
from omni_jax.motion.skeletons import ARM, KEYPOINTS, LEG, SIDES, Skeleton, chain
from omni_jax.names import side_of
from omni_jax.tables import check_names

_PELVIS, _HEAD = 0.18, 0.48
"""From the hips to the pelvis, and from the shoulders to the head's joint, as shares of the trunk's length."""
_UPRIGHT = np.cos(np.radians(45))
"""A trunk may lean far from its pelvis for a whole clip."""
_TOE = (0.3, 0.13)
"""Ahead of the ankle and below it, as shares of the shin's length, for a rig that has none."""


def read_joint_map(path: Path | None, names: tuple[str, ...]) -> dict[str, int]:
    """A TOML file of lines such as `left_knee = "LeftShin"`."""
    if path is None:
        return {}
    with reading(path, "joint map"):
        check_size(path, 1e6)
        lines = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        check_names([key.lower() for key in lines], KEYPOINTS, "keypoint")
        folded = [name.casefold() for name in names]
        for name in map(str, lines.values()):
            if folded.count(name.casefold()) != 1:
                raise InputError(f"{name!r} is not the name of one joint; the joints are {', '.join(names)}")
        return {key.lower(): folded.index(str(name).casefold()) for key, name in lines.items()}


def _spine(rig: Rig, joints: dict[str, int]) -> list[np.ndarray]:
    """Four points from the pelvis to the head, at the same places of the body in every rig.

    A rig's own spine may start level with the hips or well behind them, and would tip the robot's pelvis.
    """
    tops = [[joints[f"{side}_{top}"] for side in SIDES] for top in ("hip", "shoulder")]
    hips, neck = (rig.positions[:, pair].mean(axis=1) for pair in tops)
    low, high = (rig.fork(*pair) for pair in tops)
    way = np.stack([hips, *(rig.positions[:, joint] for joint in rig.lineage(high) if joint > low), neck], axis=1)
    from_hips, from_neck = (np.linalg.norm(way - end[:, None], axis=2).mean(axis=0) for end in (hips, neck))
    middle = way[:, np.abs(from_hips - from_neck).argmin()]
    trunk = np.median(np.linalg.norm(middle - hips, axis=1) + np.linalg.norm(neck - middle, axis=1))
    up = rig.rotations[low].apply(own_axis(rig.rotations[low], neck - hips, _UPRIGHT))
    up = unit(up + unit(neck - hips))  # a robot bends lower down than a back does, and less
    pelvis = rig.positions[:, joints["pelvis"]] if "pelvis" in joints else hips + _PELVIS * trunk * up
    back = (middle + (pelvis + neck) / 2) / 2
    return [pelvis, back, neck, neck + _HEAD * trunk * unit(neck - back)]


def _made_up_toe(rig: Rig, joints: dict[str, int], side: str) -> np.ndarray:
    knee, ankle = joints[f"{side}_knee"], joints[f"{side}_ankle"]
    shin, turn = rig.positions[:, ankle] - rig.positions[:, knee], rig.rotations[ankle]
    left = rig.positions[:, joints["left_hip"]] - rig.positions[:, joints["right_hip"]]
    down, left = own_axis(turn, shin), own_axis(turn, left)
    offset = rig.distance(knee, ankle) * (_TOE @ unit(np.array([np.cross(down, left), down])))
    return rig.positions[:, ankle] + turn.apply(offset)


def _turn_of(rig: Rig, joint: int) -> Rotation:
    """Some rigs split a joint's turn among several at one place. The last has all of it."""
    reach = {other: rig.distance(joint, other) for other in rig.below(joint)}
    line = rig.lineage(max(reach, key=lambda other: reach[other], default=joint))
    return rig.rotations[max(other for other in line if other == joint or reach.get(other, 1) < 1e-9)]


def _described(rig: Rig, joints: dict[str, int]) -> list[str]:
    leg, arm = (
        " > ".join(rig.names[joints[key]] for key in chain("left", each) if key in joints) for each in (LEG, ARM)
    )
    notes = [f"left leg {leg}", f"left arm {arm}"]
    if side_of(rig.names[joints["left_ankle"]]) < 0:
        notes.append("its names have the sides swapped, and the body's are used")
    return notes


def rig_capture(rig: Rig, kind: str, given: dict[str, int], describe: bool = True) -> Capture:
    """`given` has the joints of the keypoints that need not be looked for."""
    joints = find_limbs(rig, given)
    hands = [(joints[f"{side}_elbow"], joints[f"{side}_wrist"]) for side in SIDES]
    knuckles = [find_knuckles(rig, *hand) for hand in hands]
    points = _spine(rig, joints)

    def added(*more: np.ndarray) -> tuple[int, ...]:
        points.extend(more)
        return tuple(range(len(points) - len(more), len(points)))

    def limb(side: str, names: tuple[str, ...]) -> tuple[int, ...]:
        keys = chain(side, names)
        return added(
            *(rig.positions[:, joints[key]] if key in joints else _made_up_toe(rig, joints, side) for key in keys)
        )

    legs, arms = ((limb("left", names), limb("right", names)) for names in (LEG, ARM))
    fingers, bases = [], []
    for (elbow, wrist), own in zip(hands, knuckles) if all(knuckles) else ():
        hand = [joint for joint in rig.below(wrist) if rig.distance(wrist, joint) < rig.distance(elbow, wrist)]
        fingers.append(added(*rig.positions[:, hand].swapaxes(0, 1)))
        bases.append(added(*rig.positions[:, own].swapaxes(0, 1)))
    skeleton = Skeleton(kind, len(points), (0, 1, 2, 3), legs, arms, tuple(fingers), tuple(bases))

    turns = {key: _turn_of(rig, joint) for key, joint in joints.items()}
    turns["chest"] = rig.rotations[rig.fork(joints["left_shoulder"], joints["right_shoulder"])]
    positions = np.stack(points, axis=1)
    notes = (kind, *(_described(rig, joints) if describe else ()))
    return Capture(positions, skeleton, body_axes(positions, skeleton, turns), notes)
