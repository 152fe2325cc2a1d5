"""Read a trajectory in any tracker's layout, whichever tool wrote it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from omni_jax.errors import InputError, reading
from omni_jax.exports.trackers import FORMATS, breadth_first, depth_first
from omni_jax.files import check_size, open_npz
from omni_jax.geometry.poses import unit
from omni_jax.inert_pickle import load_arrays
from omni_jax.motion.motion import finite
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites

_MOST_BYTES = 2e9
_WXYZ = [3, 0, 1, 2]
_AGREES = 0.03
"""Metres within which a file's bodies are where its joints put them, on average."""


class Played(NamedTuple):
    base: np.ndarray
    joints: np.ndarray
    fps: Any
    objects: tuple[np.ndarray, ...] = ()


def _split(table: np.ndarray, robot: Robot, most_objects: int) -> list[np.ndarray]:
    """The base, the joints, and each object."""
    width = 7 + len(robot.joint_names)
    if table.ndim != 2 or table.shape[1] not in range(width, width + 7 * most_objects + 1, 7):
        raise InputError(f"it has shape {table.shape}, but the {robot.name} needs {width} columns; give --robot")
    return np.split(table, [7, *range(width, table.shape[1], 7)], axis=1)


def _by_name(held: Mapping[str, Any], joints: np.ndarray, robot: Robot) -> np.ndarray:
    names = held["joint_names"].tolist()
    if missing := [name for name in robot.joint_names if name not in names]:
        raise InputError(f"it has no joint {missing[0]}, which the {robot.name} has; give --robot")
    return joints[:, [names.index(name) for name in robot.joint_names]]


def _by_its_bodies(held: Mapping[str, Any], base: np.ndarray, joints: np.ndarray, robot: Robot) -> np.ndarray:
    """mjlab's and BeyondMimic's files have the same keys. The order is the one in which the bodies fit the joints."""
    _split(np.hstack([base, joints]), robot, 0)
    bodies, order = breadth_first(robot)
    some, positions = slice(None, None, 1 + len(joints) // 20), held["body_pos_w"]
    for own, values in ((depth_first(robot), joints), (bodies, joints[:, order.argsort()])):
        origins = Sites.join([robot.linkage.sites(robot.linkage.model.body(body).name, [0, 0, 0]) for body in own])
        placed = robot.linkage.locate(origins, np.hstack([base, values])[some])
        if placed.shape == positions[some].shape and np.linalg.norm(placed - positions[some], axis=2).mean() < _AGREES:
            return values
    raise InputError(
        f"its bodies are not where its joints put the {robot.name}'s, in mjlab's order or in BeyondMimic's"
    )


def _tracking(held: Mapping[str, Any], robot: Robot) -> Played:
    joints, objects = (
        held["joint_pos"],
        [np.hstack([held["object_pos_w"], held["object_quat_w"]])] if "object_pos_w" in held else [],
    )
    if joints.shape[1] == held["joint_vel"].shape[1] + 1:  # holosoma's start with the base
        base, joints = joints[:, :7], joints[:, 7:]
    else:
        base = np.hstack([held["body_pos_w"][:, 0], held["body_quat_w"][:, 0]])
    joints = _by_name(held, joints, robot) if "joint_names" in held else _by_its_bodies(held, base, joints, robot)
    return Played(base, joints, held.get("fps"), tuple(objects))


def _quaternion_first(poses: np.ndarray) -> np.ndarray:
    """OmniRetarget's dataset has it first, and its released code has it last, under the same key."""
    first, last = (np.abs(np.linalg.norm(part, axis=1) - 1).max() for part in (poses[:, :4], poses[:, 3:]))
    return np.roll(poses, 3, axis=1) if first <= last else poses


def _archive(held: Mapping[str, Any], robot: Robot) -> Played:
    if "joint_pos" in held:
        return _tracking(held, robot)
    if "base_frame_pos" in held:
        return Played(
            np.hstack([held["base_frame_pos"], held["base_frame_wxyz"]]), held["joint_angles"], held.get("fps")
        )
    if "qpos" not in held:
        raise InputError(f"it is not an omni_jax result, nor in any of the formats {', '.join(FORMATS)}")
    base, joints, *objects = _split(held["qpos"], robot, most_objects=8)
    return Played(_quaternion_first(base), joints, held.get("fps"), tuple(map(_quaternion_first, objects)))


def _any(path: Path, robot: Robot) -> Played:
    if path.suffix.lower() == ".csv":
        text = path.read_text(encoding="utf-8-sig")
        delimiter = max(",;\t", key=text.count)
        if len(rows := [row for line in text.split("\n") if (row := line.strip().rstrip(delimiter))]) < 2:
            raise InputError("it needs at least two rows")
        base, joints = _split(np.loadtxt(rows, delimiter=delimiter, quotechar='"', comments=None, ndmin=2), robot, 0)
        return Played(np.hstack([base[:, :3], base[:, 3:][:, _WXYZ]]), joints, FORMATS["csv"].fps)
    if path.suffix.lower() == ".pkl":
        held = load_arrays(path, ("fps", "root_pos", "root_rot", "dof_pos"))
        if missing := [key for key in ("root_pos", "root_rot", "dof_pos") if key not in held]:
            raise InputError(f"it is not GMR's: it lacks {', '.join(missing)}")
        return Played(np.hstack([held["root_pos"], held["root_rot"][:, _WXYZ]]), held["dof_pos"], held.get("fps"))
    with open_npz(path) as archive:
        return _archive(archive, robot)


def _checked(poses: np.ndarray) -> np.ndarray:
    if np.abs(np.linalg.norm(finite(poses, "poses")[:, 3:], axis=1) - 1).max() > 0.05:
        raise InputError("its quaternions are not of unit length")
    return np.hstack([poses[:, :3], unit(poses[:, 3:].astype(float))])


def read_played(path: Path, robot: Robot) -> Played:
    """Its layout is told from its suffix and its keys."""
    with reading(path, "result"):
        check_size(path, _MOST_BYTES)
        base, joints, fps, objects = _any(path, robot)
        _split(np.hstack([base, joints]), robot, 0)
        if len(base) < 2:
            raise InputError("it needs at least two frames")
        rate = None if fps is None else float(np.asarray(fps).item())
        return Played(_checked(base), finite(joints, "joints"), rate, tuple(map(_checked, objects)))
