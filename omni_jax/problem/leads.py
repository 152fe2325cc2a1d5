"""Lengthen a clip with a human who gets from its first or last pose to standing, in one step.

The solver then treats these frames as any others, so they are as free of collisions and sliding.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError
from omni_jax.geometry.poses import as_matrices, unit
from omni_jax.geometry.two_bones import reach
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import HANDS
from omni_jax.problem.phases import Phases, find_phases
from omni_jax.scene.probe import UP, floor_under
from omni_jax.scene.scene import Body, Scene

_RISE, _STEP = (0.0, 0.8), (0.4, 0.75)
"""Between these shares of the lead, the body straightens, and one foot comes beside the other."""
_COAST = 0.12
"""Seconds in which the clip's own motion dies away."""
_STEP_HEIGHT, _STANCE = 0.08, 0.25
"""Metres."""
_KNEES = 0.985
"""The share of its length that a standing leg has."""
_TOE_DIP = 0.42
"""The sine of the angle by which a flat foot's toe is below its ankle."""
_CARRIED = 0.05
"""Metres over the floor."""


def _ease(shares: np.ndarray, window: tuple[float, float]) -> np.ndarray:
    """A column that goes smoothly from 0 to 1."""
    return np.sin(np.interp(shares, window, [0, np.pi / 2]))[:, None] ** 2


def _toward(vectors: np.ndarray, directions: np.ndarray, share: np.ndarray) -> Rotation:
    """For each frame, that share of the shortest turn from a vector to a direction."""
    axes = np.cross(unit(vectors), directions)
    angles = np.arctan2(np.linalg.norm(axes, axis=1), (unit(vectors) * directions).sum(axis=1))
    return Rotation.from_rotvec(share * angles[:, None] * unit(axes))


def _trunk_turn(pose: np.ndarray, motion: Motion, left: np.ndarray, share: np.ndarray) -> Rotation:
    hips, shoulders = (pose[np.array(limbs)[:, 0]] for limbs in (motion.skeleton.legs, motion.skeleton.arms))
    now = [(shoulders - hips).sum(axis=0), np.subtract(*(hips + shoulders))]
    return Rotation.from_rotvec(share * Rotation.align_vectors([UP, left], now, [np.inf, 1])[0].as_rotvec())


def _feet(motion: Motion, joints: np.ndarray, shares: np.ndarray, still: int, floor: float) -> tuple[np.ndarray, ...]:
    """The ankles' and the toes' paths (feet, frames, 3), and the way that the foot which stays `still` points."""
    ankles, toes = joints[:, np.array(motion.skeleton.legs)[:, 2:]].transpose(2, 1, 0, 3).copy()
    ankles[still], toes[still] = ankles[still, 0], toes[still, 0]
    hips_left = np.subtract(*joints[0, np.array(motion.skeleton.legs)[:, 0]])
    forward = unit((unit(toes[still, 0] - ankles[still, 0]) + 0.3 * np.cross(unit(hips_left), UP)) * (1 - UP))
    beside = np.cross(UP, forward) * _STANCE * (2 * still - 1)
    for foot, window in ((still, (0.0, _STEP[0])), (1 - still, _STEP)):
        share, last = _ease(shares, window), toes[still, 0] * (1 - UP) + floor * UP + beside * (foot != still)
        sole = toes[foot] - ankles[foot]
        sole = _toward(sole, unit(forward - _TOE_DIP * UP), share).apply(sole)
        toes[foot] += share * (last - toes[foot]) + 4 * share * (1 - share) * _STEP_HEIGHT * UP * (foot != still)
        ankles[foot] = toes[foot] - sole
    return ankles, toes, forward


def _to_standing(motion: Motion, phases: Phases, frame: int, count: int) -> Motion:
    """So many frames that follow on from the first or the last."""
    skeleton, pose, shares = motion.skeleton, motion.positions[frame], np.arange(1, count + 1) / count
    legs, step = np.array(skeleton.legs), pose - motion.positions[1 if frame == 0 else -2]
    coasting = _COAST * motion.fps * -np.expm1(-shares * count / (_COAST * motion.fps))
    step[legs[phases.planted[frame], 2:]] = 0
    joints, rise = pose + coasting[:, None, None] * step, _ease(shares, _RISE)

    still = int(np.argmin(pose[legs[:, 3], 2] - phases.planted[frame]))
    floor = floor_under(phases.source.terrain, pose[legs[still, 3]], phases.source.ground).point[2] + phases.lift[frame]
    ankles, toes, forward = _feet(motion, joints, shares, still, floor)
    bones = np.linalg.norm(np.diff(pose[legs[:, :3]], axis=1), axis=2)
    hips, standing = joints[:, legs[:, 0]].mean(axis=1), ankles[:, -1].mean(axis=0) + _KNEES * bones.sum() / 2 * UP
    over_one_foot = (
        2.4 * _ease(shares, (0.1, 0.6)) * (1 - _ease(shares, (0.5, 1))) * (ankles[still, -1] - standing) * (1 - UP) / 4
    )
    turn = _trunk_turn(pose, motion, np.cross(UP, forward), rise)
    new = (joints - hips[:, None]) @ turn.as_matrix().mT + (hips + rise * (standing - hips) + over_one_foot)[:, None]
    axes = motion.axes[frame] @ turn.as_matrix().mT[:, None]

    for side, (hip, knee, ankle, toe) in enumerate(legs):
        out = unit(
            np.cross(
                np.cross(pose[ankle] - pose[hip], pose[knee] - pose[hip] + 0.02 * forward), pose[ankle] - pose[hip]
            )
        )
        new[:, [hip, knee, ankle]] = reach(
            new[:, hip], ankles[side], bones[side, 0], bones[side, 1], out + 2 * rise * forward
        )
        new[:, [ankle, toe]] = np.stack([ankles[side], toes[side]], axis=1)
        axes[:, 2 + side] = (
            motion.axes[frame, 2 + side]
            @ _toward(
                np.broadcast_to(pose[toe] - pose[ankle], toes[side].shape),
                unit(toes[side] - ankles[side]),
                1 + 0 * rise,
            )
            .as_matrix()
            .mT
        )
        hand = [
            *(skeleton.fingers[side] if skeleton.fingers else ()),
            *(skeleton.knuckles[side] if skeleton.knuckles else ()),
        ]
        aside, arm = 0.2 * np.cross(UP, forward) * (1, -1)[side], skeleton.arms[side]
        for bone, direction in enumerate((aside - UP, aside + forward - UP)):
            swing = _toward(new[:, arm[bone + 1]] - new[:, arm[bone]], unit(direction), rise).as_matrix().mT
            below, pivot = [*arm[bone + 1 :], *hand], new[:, arm[bone], None]
            new[:, below], axes[:, side] = (new[:, below] - pivot) @ swing + pivot, axes[:, side] @ swing
    return replace(motion.at(np.full(count, frame)), positions=new, axes=axes)


def _check_put_down(motion: Motion, scene: Scene, phases: Phases, frame: int) -> None:
    for body in {*phases.touches.touched[frame, HANDS].tolist()} - {*range(Body.OBJECT)}:
        (pose,) = as_matrices(motion.object_tracks[body - Body.OBJECT][[frame]])
        points = scene.objects[body - Body.OBJECT].outline @ pose[:, :3].T + pose[:, 3]
        if (points - floor_under(phases.source.terrain, points, phases.source.ground).point)[:, 2].min() > _CARRIED:
            end, flag = ("starts", "--lead-in") if frame == 0 else ("ends", "--lead-out")
            raise InputError(
                f"the clip {end} with an object in the air, so {flag} would let go of it; cut it elsewhere"
            )


def with_leads(motion: Motion, scene: Scene) -> tuple[Motion, np.ndarray]:
    """Returns the longer motion, and for each frame from 0 to 1 how firmly the robot is to be in its rest pose."""
    if not any(motion.leads):
        return motion, np.zeros(len(motion.positions))
    phases, parts, firmness = (
        find_phases(replace(motion, corrections=()), scene),
        [motion],
        [np.zeros(len(motion.positions))],
    )
    for frame, seconds in zip((0, -1), motion.leads):
        if count := round(seconds * motion.fps):
            _check_put_down(motion, scene, phases, frame)
            order, place = (slice(None, None, -1), 0) if frame == 0 else (slice(None), len(parts))
            parts.insert(place, _to_standing(motion, phases, frame, count).at(order))
            firmness.insert(place, _ease(np.arange(1, count + 1) / count, (0.6, 1))[order, 0] ** 2)
    positions, axes = (np.concatenate([getattr(part, name) for part in parts]) for name in ("positions", "axes"))
    tracks = tuple(map(np.concatenate, zip(*(part.object_tracks for part in parts))))
    return replace(motion, positions=positions, axes=axes, object_tracks=tracks, leads=(0, 0)), np.concatenate(firmness)
