"""A retargeted clip, and its file. docs/formats.md lists the keys."""

import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from omni_jax.errors import InputError, reading
from omni_jax.robot.robot import Robot, describe_robot
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.scene import Scene

FORMAT_VERSION = 1
_ARRAYS = ("qpos", "human_keypoints", "planted", "hand_contact")
_PLAIN = (*_ARRAYS, "fps", "scale", "ground_height", "converged", "iterations", "device")
"""Fields that are stored as they are, under their own names."""


class Check(NamedTuple):
    """How well one hard constraint holds, by the solver's own model."""

    name: str
    unit: str
    tolerance: float
    misses: np.ndarray
    """By how much each frame misses it."""

    @property
    def failing_frames(self) -> np.ndarray:
        return np.flatnonzero(~(self.misses <= self.tolerance))


@dataclass(frozen=True, eq=False)
class Result:
    """It holds its robot and meshes, so the file stands alone. In metres and radians, with Z up."""

    qpos: np.ndarray
    """For each frame `x y z qw qx qy qz`, the joints, then the same seven values for the object if there is one."""
    fps: float
    robot: Robot
    scene: Scene
    """The robot's world has the terrain times `scale`, and the object at its real size."""
    scale: float
    ground_height: float
    keypoint_names: tuple[str, ...]
    human_keypoints: np.ndarray
    """(frames, keypoints, 3): the scaled human, in the robot's world."""
    planted: np.ndarray
    """(frames, 2): whether the human's left and right foot are planted."""
    hand_contact: np.ndarray
    """(frames, 2): whether the human's hands touch the object or the terrain."""
    checks: tuple[Check, ...]
    converged: bool
    iterations: int
    device: str
    notes: tuple[str, ...]

    @property
    def feasible(self) -> bool:
        """Every hard constraint holds."""
        return not any(len(check.failing_frames) for check in self.checks)

    @property
    def joints(self) -> np.ndarray:
        return self.qpos[:, 7 : 7 + len(self.robot.joint_names)]

    @property
    def object_poses(self) -> np.ndarray | None:
        return None if self.scene.object is None else self.qpos[:, -7:]

    def save(self, path: str | Path) -> None:
        """Write the file whole, or leave what was there."""
        path = Path(path)
        check_writable(path)
        partial = _partial_beside(path)
        try:
            with partial.open("xb") as file:
                np.savez_compressed(file, allow_pickle=False, **self._arrays())
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            raise InputError(f"output {path} cannot be written: {error.strerror}") from error
        finally:
            partial.unlink(missing_ok=True)

    def _arrays(self) -> dict[str, Any]:
        arrays = {key: getattr(self, key) for key in _PLAIN}
        arrays |= {f"constraint_{field}": column for field, column in zip(Check._fields, zip(*self.checks))}
        for name, mesh in (("object", self.scene.object), ("terrain", self.scene.terrain)):
            if mesh is not None:
                arrays |= {f"{name}_vertices": mesh.vertices, f"{name}_faces": mesh.faces.astype(np.int32)}
        only_terrain = self.scene.terrain is not None and self.scene.object is None
        return arrays | {
            "format_version": FORMAT_VERSION,
            "feasible": self.feasible,
            "joint_names": self.robot.joint_names,
            "mesh_scale": self.scale * self.scene.terrain_turn if only_terrain else np.eye(3),
            "terrain_turn": self.scene.terrain_turn,
            "keypoint_names": self.keypoint_names,
            "notes": np.array(self.notes, str),
            "robot_name": self.robot.name,
            "robot_toml": self.robot.description.encode(),
            "robot_mjcf": self.robot.mjcf.encode(),
        }


def _partial_beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(8)}.partial")


def check_writable(path: Path) -> None:
    """Make the file's folder, and prove that a file can be written in it."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"output {path} cannot be written: it is a folder or a device")
        path.parent.mkdir(parents=True, exist_ok=True)
        probe = _partial_beside(path)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        reason = "part of its path is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"output {path} cannot be written: {reason}") from error


def load_result(path: str | Path) -> Result:
    path = Path(path)
    with reading(path, "result"), path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
        if "format_version" not in file:
            raise InputError("it is not an omni_jax result: it has no format_version")
        if file["format_version"] > FORMAT_VERSION:
            raise InputError(f"its format, version {file['format_version']}, is newer than this omni_jax; upgrade")
        values: dict[str, Any] = {key: array.item() if (array := file[key]).ndim == 0 else array for key in file.files}

        def mesh(name: str) -> Mesh | None:
            if f"{name}_faces" not in values:
                return None
            return Mesh(values[f"{name}_vertices"], values[f"{name}_faces"].astype(np.int64))

        model = mujoco.MjModel.from_xml_string(values["robot_mjcf"].decode())
        columns = [values[f"constraint_{field}"] for field in Check._fields]
        result = Result(
            robot=describe_robot(values["robot_name"], values["robot_toml"].decode(), model),
            scene=Scene(mesh("object"), mesh("terrain"), values["terrain_turn"]),
            keypoint_names=tuple(values["keypoint_names"].tolist()),
            checks=tuple(map(Check, *(column.tolist() for column in columns[:3]), columns[3])),
            notes=tuple(values["notes"].tolist()),
            **{key: values[key] for key in _PLAIN},
        )
        shape = (len(result.planted), model.nq + 7 * (result.scene.object is not None))
        if result.qpos.shape != shape or not np.isfinite(result.qpos).all():
            raise InputError(f"its qpos must be finite and of shape {shape}")
        return result
