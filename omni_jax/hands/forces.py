"""The forces with which contacts carry an object, and the offsets of the servos' targets that produce them."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls

from omni_jax.geometry.poses import angular_velocities, as_matrices, frame_from, placed, rates
from omni_jax.hands.episodes import Hold
from omni_jax.hands.physics.world import TWIST, World
from omni_jax.hands.robots.assembly import HandRobot
from omni_jax.results.physics import GRAVITY
from omni_jax.scene.probe import UP
from omni_jax.timeline import eased

OFFSETS = (0.05, 0.25)
"""Radians: the range of the largest offset of a finger's servo in a squeeze."""
NEAR = 0.002
"""Metres within which a link counts as on the object."""
_DISTINCT, _MOST_CONTACTS = 0.01, 12
_ANGLES = np.linspace(0, 2 * np.pi, 6, endpoint=False)
_EDGES = len(_ANGLES) + 2
_RAMP, _SMOOTH = 0.13, 0.05
"""Seconds."""
_SAFETY, _HARDEST = 8.0, 30.0
"""How many times as hard as the load needs a hand squeezes, and the most newtons at one contact."""
_JOSTLE = 0.3
"""A grasp is also asked for this share of the weight in each direction, and for its torque at the object's radius."""


class Grip(NamedTuple):
    """The edges of the friction cones of a hand's contacts, as unit loads on the object and in its frame."""

    bodies: np.ndarray
    points: np.ndarray
    forces: np.ndarray
    moments: np.ndarray

    @staticmethod
    def joined(grips: Sequence[Grip]) -> Grip:
        return Grip(*map(np.concatenate, zip(*grips)))


def find_grip(world: World, joints: np.ndarray, objects: Sequence[np.ndarray], own: slice) -> Grip:
    """Of the bodies that the `own` joints move. The world's margin is `NEAR`."""
    found, kept = world.touches(joints, objects), list[int]()
    found = found.where((found.others == 1) & (found.distances < NEAR) & world.below(own)[found.bodies])
    close = (found.bodies[:, None] == found.bodies) & (
        np.linalg.norm(found.points[:, None] - found.points, axis=2) < _DISTINCT
    )
    for contact in np.argsort(found.distances):
        kept += [contact] * (len(kept) < _MOST_CONTACTS and not close[contact, kept].any())
    found, pose = found.where(np.array(kept, int)), as_matrices(objects[0][None])[0]
    inward = -found.normals @ pose[:, :3]
    cone = np.c_[
        world.matter.friction * np.array([[*np.cos(_ANGLES), 0, 0], [*np.sin(_ANGLES), 0, 0]]).T, np.ones(_EDGES)
    ]
    forces = cone @ frame_from(inward, np.eye(3)[np.abs(inward).argmin(axis=1)]).mT
    moments = np.r_[0 * _ANGLES, TWIST, -TWIST][:, None] * inward[:, None]
    points = ((found.points - pose[:, 3]) @ pose[:, :3]).repeat(_EDGES, axis=0)
    return Grip(found.bodies.repeat(_EDGES), points, forces.reshape(-1, 3), moments.reshape(-1, 3))


def _radius(world: World) -> float:
    return float(np.sqrt(np.trace(world.solids[0].inertia(1.0)) / 2))


def needed_wrenches(world: World, poses: np.ndarray) -> np.ndarray:
    """(frames, 6): m (a - g), and the torque as a force at the object's radius. In the object's frame."""
    solid, mass, fps, path = world.solids[0], world.matter.mass, world.fps, as_matrices(poses)
    spin = path[..., :3] @ solid.inertia(mass) @ path[..., :3].mT @ angular_velocities(poses[:, 3:], fps)[..., None]
    momenta = np.stack([mass * rates(path @ np.r_[solid.centre, 1], fps), spin[..., 0] / _radius(world)], axis=1)
    changes = gaussian_filter1d(rates(momenta, fps), _SMOOTH * fps, axis=0, mode="nearest")
    return ((changes + np.outer([mass * GRAVITY, 0], UP)) @ path[..., :3]).reshape(-1, 6)


def _grasp_matrix(world: World, grip: Grip) -> np.ndarray:
    return np.hstack(
        [grip.forces, (np.cross(grip.points - world.solids[0].centre, grip.forces) + grip.moments) / _radius(world)]
    ).T


def _offsets(world: World, grip: Grip, pose: np.ndarray) -> np.ndarray:
    """(servos, edges), as last posed: by how much each target must lead for each edge to carry one newton."""
    assert world.rig is not None
    turn = as_matrices(pose[None])[0]
    loads = placed(turn, grip.points), grip.forces @ turn[:, :3].T, grip.moments @ turn[:, :3].T
    return (world.torques(grip.bodies, *loads) / world.rig.stiffness).T


def weakness(world: World, grip: Grip, pose: np.ndarray, wrenches: np.ndarray) -> float:
    """How badly a grip, as last posed, supplies some wrenches: what is left of them, and the offsets that it takes."""
    weight = world.matter.mass * GRAVITY
    if not len(grip.bodies):
        return np.inf
    effort = weight * _offsets(world, grip, pose) / OFFSETS[1]
    rows = np.vstack(
        [_grasp_matrix(world, grip), 0.2 * effort[np.abs(effort).max(axis=1) > 1e-3], 0.03 * np.eye(len(grip.bodies))]
    )
    asked = np.vstack(
        [wrenches / weight, wrenches.mean(axis=0) / weight + _JOSTLE * np.vstack([np.eye(6), -np.eye(6)])]
    )
    return float(np.sqrt(np.mean([nnls(rows, np.pad(each, (0, len(rows) - 6)))[1] ** 2 for each in asked])))


def _shared(matrix: np.ndarray, wrench: np.ndarray, preferred: np.ndarray) -> np.ndarray:
    """The edges' forces that supply a wrench, and are otherwise nearest to the preferred ones."""
    return nnls(np.vstack([30 * matrix, np.eye(len(preferred))]), np.r_[30 * wrench, preferred])[0]


def ramp(hold: Hold, frames: int, fps: float) -> np.ndarray:
    """From 0 to 1. A hold that is under way when the clip starts or ends is not eased there."""
    numbers, steps = np.arange(frames), min(_RAMP * fps, (hold.last - hold.first + 1) / 2)
    rising = eased(numbers, hold.first, hold.first + steps) if hold.first else 1.0
    return np.ones(frames) * rising * (eased(numbers, hold.last, hold.last - steps) if hold.last < frames - 1 else 1.0)


def squeeze(
    robot: HandRobot, world: World, joints: np.ndarray, tracks: Sequence[np.ndarray], holds: Sequence[Hold]
) -> np.ndarray:
    """(frames, servos): the offsets that carry the object, and press on it with forces that cancel."""
    assert world.rig is not None
    lifting, limbs = [hold for hold in holds if hold.lifted], {limb.side: limb for limb in robot.limbs}
    offsets, wrenches = np.zeros((len(joints), len(world.rig.driven))), needed_wrenches(world, tracks[0])
    fingers = ~np.isin(
        world.rig.driven, [joint for limb in robot.limbs for joint in range(limb.carrier.start, limb.carrier.stop)]
    )
    ramps = np.array([ramp(hold, len(joints), world.fps) for hold in lifting]).reshape(-1, len(joints))

    def at(frame: int) -> tuple[np.ndarray, list[np.ndarray]]:
        return joints[frame], [track[frame] for track in tracks]

    grips = [find_grip(world, *at((hold.first + hold.last) // 2), limbs[hold.side].joints) for hold in lifting]
    for active in np.unique(ramps > 0, axis=1).T:
        if not any(len(grips[each].bodies) for each in np.flatnonzero(active)):
            continue
        frames, grip = np.flatnonzero((active == (ramps > 0).T).all(axis=1)), Grip.joined([*compress(grips, active)])
        matrix, leads = _grasp_matrix(world, grip), []
        for frame in frames.tolist():
            world.pose(*at(frame))
            leads.append(_offsets(world, grip, tracks[0][frame]))
        lead, none = leads[len(frames) // 2][fingers], np.zeros(len(grip.bodies))
        pressing = _shared(matrix, np.zeros(6), none + 1)
        needs = np.abs(lead @ _shared(matrix, wrenches[frames].mean(axis=0), none)).max()
        most = np.clip(_SAFETY * needs + OFFSETS[0], *OFFSETS)
        pressing /= max(
            np.abs(lead @ pressing).max() / most, pressing.reshape(-1, _EDGES).sum(axis=1).max() / _HARDEST, 1e-3
        )
        own = np.array([each @ _shared(matrix, wrench, pressing) for each, wrench in zip(leads, wrenches[frames])])
        own[:, fingers] *= OFFSETS[1] / np.abs(own[:, fingers]).max(axis=1, keepdims=True).clip(min=OFFSETS[1])
        offsets[frames] = own * ramps[active][:, frames].max(axis=0)[:, None]
    return gaussian_filter1d(offsets, 0.02 * world.fps, axis=0, mode="nearest")
