"""Make up the frames in which a human gets from a pose to standing. One foot stays, and the other takes a step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.geometry.poses import unit
from omni_jax.geometry.two_bones import reach
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import FEET, Skeleton
from omni_jax.problem.phases import Phases
from omni_jax.scene.probe import UP, floor_under

_RISE, _SETTLE, _STEP = (0.0, 0.8), (0.0, 0.4), (0.4, 0.75)
"""Between these shares of the time, the body straightens, the foot that stays goes flat, and the other steps."""
_LEAN_IN, _LEAN_BACK, _LEAN = (0.1, 0.6), (0.5, 1.0), 0.6
"""Likewise for the hips' sway toward the foot that stays, and the share of the way that they go."""
_COAST = 0.12
"""Seconds in which the clip's own motion dies away."""
_STEP_HEIGHT, _STANCE = 0.08, 0.25
"""Metres."""
_STRAIGHT = 0.985
"""The share of its length that a standing leg has."""
_TOE_DIP, _ARM_SPREAD = 0.42, 0.2
"""Slopes: from a flat foot's ankle down to its toe, and of a hanging arm away from the body."""
_LEVEL = 1 - UP


class _Stand(NamedTuple):
    """Where it ends."""

    still: int
    """The foot that stays."""
    toe: np.ndarray
    """That foot's."""
    forward: np.ndarray

    @property
    def left(self) -> np.ndarray:
        return np.cross(UP, self.forward)


def ease(count: int, window: tuple[float, float]) -> np.ndarray:
    """A column of so many frames, which goes smoothly from 0 to 1 between two shares of them."""
    return np.sin(np.interp(np.arange(1, count + 1) / count, window, [0, np.pi / 2]))[:, None] ** 2


def _toward(vectors: np.ndarray, directions: np.ndarray, share: np.ndarray | float = 1.0) -> Rotation:
    """For each frame, that share of the shortest turn from a vector to a direction."""
    axes, cosines = np.cross(unit(vectors), unit(directions)), (unit(vectors) * unit(directions)).sum(axis=1)
    return Rotation.from_rotvec(share * np.arctan2(np.linalg.norm(axes, axis=1), cosines)[:, None] * unit(axes))


def _stand(legs: np.ndarray, phases: Phases, frame: int) -> _Stand:
    """From `legs` (2, 4 joints, 3): on the foot that is planted, or else the lower."""
    still = int(np.argmin(legs[:, 3, 2] - phases.planted[frame]))
    ankle, toe = legs[still, 2:]
    floor = floor_under(phases.source.terrain, toe, phases.source.ground).point + phases.lift[frame] * UP
    hips_forward = np.cross(unit(legs[0, 0] - legs[1, 0]), UP)  # for a foot that points straight up or down
    return _Stand(still, floor, unit((unit(toe - ankle) + 0.3 * hips_forward) * _LEVEL))


def _foot_paths(joints: np.ndarray, legs: np.ndarray, stand: _Stand) -> np.ndarray:
    """(feet, frames, 2, 3): the ankles and the toes."""
    paths = joints[:, legs[:, 2:]].swapaxes(0, 1).copy()
    paths[stand.still] = paths[stand.still, 0]
    for foot, (ankle, toe) in enumerate(paths.swapaxes(1, 2)):
        steps = foot != stand.still
        share, place = (
            ease(len(joints), _STEP if steps else _SETTLE),
            stand.toe + steps * _STANCE * (1, -1)[foot] * stand.left,
        )
        sole = _toward(toe - ankle, stand.forward - _TOE_DIP * UP, share).apply(toe - ankle)
        toe += share * (place - toe) + steps * 4 * share * (1 - share) * _STEP_HEIGHT * UP
        ankle[:] = toe - sole
    return paths


def _straighten(motion: Motion, stand: _Stand, ankles: np.ndarray, leg_length: float) -> Motion:
    """Turn the whole body upright, and bring its hips over where the `ankles` end."""
    joints, count = motion.positions, len(motion.positions)
    hips, shoulders = (joints[:, np.array(limbs)[:, 0]] for limbs in (motion.skeleton.legs, motion.skeleton.arms))
    up, left = (shoulders - hips)[0].sum(axis=0), np.subtract(*(hips + shoulders)[0])
    whole_turn, rise = Rotation.align_vectors([UP, stand.left], [up, left], [np.inf, 1])[0], ease(count, _RISE)
    turn, middle = Rotation.from_rotvec(rise * whole_turn.as_rotvec()).as_matrix().mT, hips.mean(axis=1)
    standing = ankles.mean(axis=0) + _STRAIGHT * leg_length * UP
    sway = _LEAN * ease(count, _LEAN_IN) * (1 - ease(count, _LEAN_BACK)) * (ankles[stand.still] - standing) * _LEVEL
    path = middle + rise * (standing - middle) + sway
    return replace(
        motion, positions=(joints - middle[:, None]) @ turn + path[:, None], axes=motion.axes @ turn[:, None]
    )


def _lower_arm(joints: np.ndarray, hand_axes: np.ndarray, skeleton: Skeleton, side: int, stand: _Stand) -> None:
    """In place, to hang with the elbow bent."""
    arm, aside = skeleton.arms[side], _ARM_SPREAD * (1, -1)[side] * stand.left
    hand = [joint for pair in (skeleton.fingers, skeleton.knuckles) if pair for joint in pair[side]]
    for bone, direction in enumerate((aside - UP, aside + stand.forward - UP)):
        below, pivot = [*arm[bone + 1 :], *hand], joints[:, arm[bone], None]
        swing = _toward(joints[:, arm[bone + 1]] - pivot[:, 0], direction, ease(len(joints), _RISE)).as_matrix().mT
        joints[:, below], hand_axes[:] = (joints[:, below] - pivot) @ swing + pivot, hand_axes @ swing


def coming_to_stand(motion: Motion, phases: Phases, frame: int, count: int) -> Motion:
    """So many frames that follow on from the last frame (-1), or backward from the first (0)."""
    legs, pose = np.array(motion.skeleton.legs), motion.positions[frame]
    step = pose - motion.positions[1 if frame == 0 else -2]
    step[legs[phases.planted[frame], 2:]] = 0
    coasting = _COAST * motion.fps * -np.expm1(-np.arange(1, count + 1) / (_COAST * motion.fps))
    held = replace(motion.at(np.full(count, frame)), positions=pose + coasting[:, None, None] * step)

    stand, bones = _stand(pose[legs], phases, frame), np.diff(pose[legs], axis=1)
    feet, lengths = _foot_paths(held.positions, legs, stand), np.linalg.norm(bones[:, :2], axis=2)
    new = _straighten(held, stand, feet[:, -1, 0], lengths.sum() / 2)
    for side, (leg, foot, (thigh, shin, sole)) in enumerate(zip(legs, feet, bones)):
        knee_out = unit(unit(thigh) - unit(shin) + 0.05 * stand.forward) + 2 * ease(count, _RISE) * stand.forward
        new.positions[:, leg[:3]] = reach(
            new.positions[:, leg[0]], foot[:, 0], lengths[side, 0], lengths[side, 1], knee_out
        )
        new.positions[:, leg[2:]] = foot
        new.axes[:, FEET][:, side] = held.axes[:, FEET][:, side] @ _toward(sole, foot[:, 1] - foot[:, 0]).as_matrix().mT
        _lower_arm(new.positions, new.axes[:, side], motion.skeleton, side, stand)
    return new
