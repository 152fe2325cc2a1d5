"""A retargeted clip of hands, and its file. docs/hands.md lists the keys."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from omni_jax.errors import InputError
from omni_jax.files import as_npz, write_whole
from omni_jax.motion.skeletons import SIDES
from omni_jax.problem.variants import Variant
from omni_jax.results.result import Check, WithObjects, check_arrays, mesh_parts, stored_checks, stored_objects
from omni_jax.robot.rig import Rig
from omni_jax.scene.scene import Scene

FORMAT_VERSION = 5
"""A humanoid's result has not changed since version 4, and is still written as that."""
_PLAIN = (
    *("qpos", "joint_targets", "fps", "ground_height", "object_stretch", "mass", "friction", "method", "outcome"),
    *("grasping", "touching", "contact_points", "fingertip_errors", "iterations"),
)


@dataclass(frozen=True, eq=False)
class HandResult(WithObjects):
    """It holds its robot and meshes, so the file stands alone. In metres and radians, with Z up."""

    qpos: np.ndarray
    """For each frame the stand's pose, which stays, then the joints, then `x y z qw qx qy qz` for each object."""
    joint_targets: np.ndarray
    """(frames, servos), for the joints in `servo_names`."""
    fps: float
    robot: Rig
    scene: Scene
    object_stretch: np.ndarray
    ground_height: float
    """The table's."""
    mass: float
    """Kilograms of the first object that the squeeze is for, or 0 without one."""
    friction: float
    method: str
    outcome: str
    """Of its replay in MuJoCo: `success`, the cause of failure, or empty without an object."""
    human_hands: Mapping[str, np.ndarray]
    """By side, (frames, 21, 3)."""
    grasping: np.ndarray
    """(frames, 2): whether the human's left and right hand are closed on the object."""
    touching: np.ndarray
    """(frames, 2, 5): whether each of the human's fingers is on it, in a grasp or in a touch."""
    contact_points: np.ndarray
    """(frames, 2, 5, 3): where, or zero."""
    fingertip_errors: np.ndarray
    """(frames, the robot's fingertips): from the scaled human's."""
    checks: tuple[Check, ...]
    iterations: int
    notes: tuple[str, ...]
    variant: Variant | None = None

    @property
    def servo_names(self) -> tuple[str, ...]:
        return tuple(self.robot.joint_names[joint] for joint in self.robot.driven)

    @property
    def hand_contact(self) -> np.ndarray:
        """(frames, 2)."""
        return self.grasping | self.touching.any(axis=2)

    @property
    def terrain_mesh(self) -> None:
        return None

    def save(self, path: str | Path) -> None:
        """Write the file whole, or leave what was there."""
        shared = {key: array for part in shared_hand_parts(self) for key, array in part.items()}
        write_whole(Path(path), as_npz(own_hand_arrays(self) | shared))


def own_hand_arrays(result: HandResult) -> dict[str, Any]:
    arrays = {key: getattr(result, key) for key in (*_PLAIN, "feasible", "servo_names")} | check_arrays(result.checks)
    arrays |= {f"human_{side}": points.astype(np.float32) for side, points in result.human_hands.items()}
    if result.variant is not None:
        arrays["variant"] = json.dumps(vars(result.variant)).encode()
    return arrays | {
        "format_version": FORMAT_VERSION,
        "joint_names": result.robot.joint_names,
        "mesh_scale": result.object_stretch,
        "notes": np.array(result.notes, str),
    }


def shared_hand_parts(result: HandResult) -> list[dict[str, Any]]:
    return [{"robot_name": result.robot.name, "robot_mjcf": result.robot.mjcf.encode()}, *mesh_parts(result.scene)]


_rig = lru_cache(maxsize=8)(Rig)


def stored_hand_result(values: dict[str, Any]) -> HandResult:
    result = HandResult(
        robot=_rig(values["robot_name"], values["robot_mjcf"].decode()),
        scene=Scene(stored_objects(values)),
        human_hands={side: values[f"human_{side}"].astype(float) for side in SIDES if f"human_{side}" in values},
        checks=stored_checks(values),
        notes=tuple(values["notes"].tolist()),
        variant=Variant(**json.loads(values["variant"])) if "variant" in values else None,
        **{key: values[key] for key in _PLAIN},
    )
    result.check_qpos(len(result.grasping))
    shape = (len(result.qpos), len(result.servo_names))
    if result.joint_targets.shape != shape or not np.isfinite(result.joint_targets).all():
        raise InputError(f"its joint_targets must be finite and of shape {shape}")
    return result
