"""Where a carrier is mounted for a path of the wrist, and the joint values with which it follows that path."""

from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.spatial.transform import Rotation

from omni_jax.geometry.poses import as_matrices, as_poses, even_directions, frame_from, square, unit
from omni_jax.hands.robots.assembly import Arm
from omni_jax.robot.kinematics import link_poses, twists
from omni_jax.robot.mjcf import joint_ranges
from omni_jax.robot.tree import BASE_DOFS, Tree

_DISTANCES, _BEARINGS = (0.45, 0.6, 0.75), np.radians([-80, -55, -30, 0, 30, 55, 80])
"""Where bases are tried: shares of the arm's length from the path, and angles from where the forearm points back."""
_LANES, _KEPT, _FIRST_STEPS, _LONGEST_STEP = 512, 128, 30, 0.5
_LEVER = 0.2
"""Metres at which a turn counts as a shift."""
_OVER_TABLE, _FROM_OTHERS = 0.08, 0.2
"""Metres that an arm's joints should keep."""


class Mounting(NamedTuple):
    mount: np.ndarray
    """(4, 4), for `HandRobot.mounted`."""
    joints: np.ndarray
    """(frames, the carrier's joints)."""
    skeleton: np.ndarray
    """(frames, points, 3): what another arm keeps away from."""


def gantry_joints(mount: np.ndarray, wrists: np.ndarray, near: np.ndarray | None = None) -> np.ndarray:
    """The angles go on from frame to frame, and are within half a turn of other joint values on average."""
    angles = np.unwrap(Rotation.from_matrix(mount[:3, :3].T @ wrists[:, :3, :3]).as_euler("XYZ"), axis=0)
    if near is not None:
        angles += 2 * np.pi * np.round((near[:, 3:] - angles).mean(axis=0) / (2 * np.pi))
    return np.hstack([wrists[:, :3, 3], angles])


def gantry(wrists: np.ndarray) -> Mounting:
    """The hinges lock where the fingers point along the first one's axis, so that is where they least do."""
    options = even_directions(200)
    axis = options[np.abs(wrists[:, :3, 2] @ options.T).max(axis=0).argmin()]
    mount = square(np.c_[frame_from(axis, wrists[0, :3, 2])[:, [2, 1, 0]] * [1, -1, 1], np.zeros(3)])
    return Mounting(mount, gantry_joints(mount, wrists), wrists[:, None, :3, 3])


@jax.jit
@jax.default_matmul_precision("highest")
def _toward(tree: Tree, ranges: Array, lanes: Array, wanted: Array) -> tuple[Array, Array, Array]:
    """One damped Newton step of each lane's last link. Also returns the error before it, and the links' origins."""
    poses = link_poses(tree, lanes)
    axes, origin = poses[:, :3, -1].T, poses[:, 3, -1].T
    error = jnp.hstack([wanted[:3, 3] - origin, _LEVER * jnp.cross(axes, wanted[:3, :3].T).sum(axis=1) / 2])
    linear, angular = (part.stack()[:, BASE_DOFS:].T for part in twists(tree, poses))
    columns = jnp.concatenate([linear + jnp.cross(angular, (origin - lanes[:, :3])[:, None]), _LEVER * angular], axis=2)
    step = (columns @ jnp.linalg.solve(columns.mT @ columns + 2e-4 * jnp.eye(6), error[..., None]))[..., 0]
    step *= _LONGEST_STEP / jnp.maximum(jnp.abs(step).max(axis=1, keepdims=True), _LONGEST_STEP)
    miss = jnp.linalg.norm(error[:, :3], axis=1) + _LEVER * jnp.linalg.norm(axes - wanted[:3, :3].T, axis=(1, 2))
    return lanes.at[:, 7:].set(jnp.clip(lanes[:, 7:] + step, *ranges)), miss, poses[:, 3].T


def _bases(arm: Arm, wrists: np.ndarray) -> np.ndarray:
    """(bases, 7): on the table, behind the hand."""
    length = np.linalg.norm(arm.part.linkage.tree.parent_from_link[1:, :, 3], axis=1).sum()
    back = -unit(wrists[:, :2, 2].mean(axis=0) - 0.5 * unit(wrists[:, :2, 3].mean(axis=0)))
    bases = []
    for share, bearing in product(_DISTANCES, np.arctan2(back[1], back[0]) + _BEARINGS):
        place = wrists[:, :2, 3].mean(axis=0) + share * length * np.array([np.cos(bearing), np.sin(bearing)])
        bases.append([*place, 0, np.cos(bearing / 2), 0, 0, np.sin(bearing / 2)])
    return np.array(bases)


def _crowding(origins: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(lanes,): by how many metres the links (lanes, links, 3) are too near to the table or to other points."""
    points = np.concatenate([origins[:, :-2], (origins[:, 1:-2] + origins[:, :-3]) / 2], axis=1)
    apart = np.linalg.norm(points[:, :, None] - others, axis=3).min(axis=(1, 2))
    return (_OVER_TABLE - origins[:, 1:, 2].min(axis=1)).clip(min=0) + (_FROM_OTHERS - apart).clip(min=0)


def place_arm(arm: Arm, wrists: np.ndarray, others: np.ndarray, fps: float, base: np.ndarray | None = None) -> Mounting:
    """Follow the path from many bases and on each branch of the arm, and keep the one that does so most easily.

    Each frame starts from the last, so a lane stays on its branch. `others` is (frames, points, 3) to keep away from.
    """
    (lower, upper), wanted = joint_ranges(arm.part.linkage.model), wrists @ np.linalg.inv(arm.link_from_flange)
    tree, ranges = jax.device_put((arm.part.linkage.tree, np.array([lower, upper])))

    def settled(lanes: np.ndarray, frame: int, steps: int) -> list[np.ndarray]:
        for _ in range(steps):
            lanes, miss, origins = _toward(tree, ranges, lanes, wanted[frame])
        return [np.array(each) for each in (lanes, miss, origins)]

    bases = _bases(arm, wrists) if base is None else as_poses(base[None])
    seeds = np.random.default_rng(0).uniform(-np.pi, np.pi, (_LANES, len(lower)))
    lanes, miss, origins = settled(np.hstack([np.resize(bases, (_LANES, 7)), seeds], dtype=np.float32), 0, _FIRST_STEPS)
    turns = np.round((lanes[:, 7:] - (lower + upper) / 2) / (2 * np.pi))
    lanes[:, 7:] -= 2 * np.pi * turns * np.asarray(arm.part.linkage.tree.turn_axes).any(axis=1)
    distinct = np.unique(lanes.round(1), axis=0, return_index=True)[1]
    ranks = 10 * miss + _crowding(origins, others[0]) + ~np.isin(np.arange(len(lanes)), distinct)
    lanes, path, worst = lanes[np.argsort(ranks)[:_KEPT]], [], np.zeros((2, _KEPT))
    for frame in range(len(wrists)):
        lanes, miss, origins = settled(lanes, frame, 3)
        worst = np.maximum(worst, [miss, _crowding(origins, others[frame])])
        path.append((lanes, origins))
    qpos, origins = map(np.array, zip(*path))
    speeds = (np.abs(np.diff(qpos[..., 7:], axis=0)) * fps / arm.part.speed_limits).max(axis=(0, 2))
    high = origins[:, :, 1:, 2].mean(axis=(0, 2))
    best = (20 * worst[0] + 10 * worst[1] + 0.5 * speeds + (speeds - 1).clip(min=0) - 0.5 * high).argmin()
    return Mounting(square(as_matrices(qpos[:1, best, :7]))[0], qpos[:, best, 7:].astype(float), origins[:, best])
