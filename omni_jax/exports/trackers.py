"""The layouts that trackers read. docs/export.md lists them."""

import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from omni_jax.errors import InputError
from omni_jax.exports.rollout import Rollout, velocity_arrays
from omni_jax.files import as_npz
from omni_jax.geometry.poses import IDENTITY, angular_velocities, rates
from omni_jax.robot.robot import Robot

XYZW = [1, 2, 3, 0]
Files = dict[str, bytes]
"""By what follows the motion's name."""


class Format(NamedTuple):
    write: Callable[[Rollout], Files]
    fps: float | None = None
    """None keeps the result's."""


def depth_first(robot: Robot) -> list[int]:
    """The root, and the bodies that have a joint."""
    return sorted({*robot.linkage.model.jnt_bodyid.tolist()})


def breadth_first(robot: Robot) -> tuple[list[int], np.ndarray]:
    """The same bodies, and the joints, as Isaac Lab orders them."""
    model, depths = robot.linkage.model, {0: 0}
    for body in range(1, model.nbody):
        depths[body] = depths[model.body_parentid[body]] + (model.body_jntnum[body] > 0)
    joints = np.argsort([depths[body] for body in model.jnt_bodyid[1:]], kind="stable")
    return sorted(depth_first(robot), key=lambda body: depths[body]), joints


def _npz(arrays: Mapping[str, Any]) -> Files:
    return {".npz": as_npz(arrays, compress=False)}


def _names(robot: Robot, bodies: list[int]) -> list[str]:
    return [robot.linkage.model.body(body).name for body in bodies]


def _rate(rollout: Rollout) -> float:
    """Some loaders need a whole number to be an integer."""
    return int(fps) if (fps := float(rollout.result.fps)).is_integer() else fps


def _omniretarget(rollout: Rollout) -> Files:
    result = rollout.result
    poses = [np.roll(each, 4, axis=1) for each in (result.qpos[:, :7], *result.object_tracks)]
    return _npz({"qpos": np.hstack([poses[0], result.joints, *poses[1:]]), "fps": _rate(rollout)})


def _csv(rollout: Rollout) -> Files:
    qpos, text = rollout.result.qpos, io.BytesIO()
    np.savetxt(text, np.hstack([qpos[:, :3], qpos[:, 3:7][:, XYZW], rollout.result.joints]), "%.7f", ",")
    return {".csv": text.getvalue()}


def _tracking(rollout: Rollout, bodies: list[int], joints: np.ndarray, at_centre: bool) -> dict[str, Any]:
    """Only holosoma reads the names. They are there for the others' users, and cost nothing."""
    robot, values = rollout.result.robot, rollout.result.joints[:, joints]
    names = {"joint_names": np.array(robot.joint_names)[joints], "body_names": _names(robot, bodies)}
    own = {"fps": [_rate(rollout)], "joint_pos": values, "joint_vel": rates(values, rollout.result.fps)}
    return own | rollout.bodies(bodies, at_centre) | names


def _all_joints(robot: Robot) -> np.ndarray:
    return np.arange(len(robot.joint_names))


def _mjlab(rollout: Rollout) -> Files:
    robot = rollout.result.robot
    return _npz(_tracking(rollout, depth_first(robot), _all_joints(robot), at_centre=False))


def _beyondmimic(rollout: Rollout) -> Files:
    return _npz(_tracking(rollout, *breadth_first(rollout.result.robot), at_centre=True))


def _holosoma(rollout: Rollout) -> Files:
    result, base = rollout.result, rollout.result.qpos[:, :7]
    arrays = _tracking(rollout, [*result.robot.linkage.bodies], _all_joints(result.robot), at_centre=True)
    arrays["joint_pos"] = np.hstack([base, arrays["joint_pos"]])
    twist = [rates(base[:, :3], result.fps), angular_velocities(base[:, 3:], result.fps)]
    arrays["joint_vel"] = np.hstack([*twist, arrays["joint_vel"]])
    if (poses := result.object_poses) is not None:
        arrays |= velocity_arrays("object", poses, poses[:, :3], result.fps)
    return _npz(arrays)


class _PortablePickler(pickle.Pickler):
    """NumPy 2's own pickles do not open in NumPy 1, which Isaac Gym needs."""

    def reducer_override(self, value: Any) -> Any:
        return (np.array, (value.tolist(),)) if isinstance(value, np.ndarray) else NotImplemented


def _gmr(rollout: Rollout) -> Files:
    result, bodies, file = rollout.result, [*rollout.result.robot.linkage.bodies], io.BytesIO()
    at_origin = np.hstack([np.tile(IDENTITY, (len(result.qpos), 1)), result.qpos[:, 7:]])
    held = {
        "fps": _rate(rollout),
        "root_pos": result.qpos[:, :3],
        "root_rot": result.qpos[:, 3:7][:, XYZW],
        "dof_pos": result.joints,
        "local_body_pos": Rollout(replace(result, qpos=at_origin)).bodies(bodies, at_centre=False)["body_pos_w"],
        "link_body_list": _names(result.robot, bodies),
    }
    _PortablePickler(file, protocol=4).dump(held)
    return {".pkl": file.getvalue()}


def _protomotions(rollout: Rollout) -> Files:
    result = rollout.result
    base = {"base_frame_pos": result.qpos[:, :3], "base_frame_wxyz": result.qpos[:, 3:7]}
    motion = _npz(base | {"joint_angles": result.joints, "fps": _rate(rollout)})
    return motion | {"_contacts.npz": as_npz({"foot_contacts": result.planted.astype(np.float32)})}


FORMATS = {
    "mjlab": Format(_mjlab, 50.0),
    "beyondmimic": Format(_beyondmimic, 50.0),
    "holosoma": Format(_holosoma, 50.0),
    "csv": Format(_csv, 30.0),
    "omniretarget": Format(_omniretarget),
    "gmr": Format(_gmr),
    "protomotions": Format(_protomotions),
}


def format_named(name: str) -> Format:
    if (key := {"unitree": "csv"}.get(name.lower(), name.lower())) not in FORMATS:
        raise InputError(f"there is no format {name!r}; the formats are {', '.join(FORMATS)}")
    return FORMATS[key]
