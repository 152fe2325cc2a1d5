"""A humanoid's retargeted clip, and its file. docs/formats.md lists the keys."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from omni_jax.errors import InputError
from omni_jax.files import as_npz, write_whole
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import FEET, PARTS
from omni_jax.motion.stored import motion_arrays, stored_motion
from omni_jax.problem.settings import Settings
from omni_jax.problem.settings_file import as_toml, from_toml
from omni_jax.problem.variants import Variant
from omni_jax.results.contacts import ContactRecord
from omni_jax.robot.rig import Rig
from omni_jax.robot.robot import Robot, describe_robot
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.scene import Body, Scene, body_name, stretches
from omni_jax.terms.non_penetration import SELF_COLLISION

FORMAT_VERSION = 4
_ARRAYS = ("qpos", "human_keypoints", "planted", "hand_contact", "object_stretch", "terrain_stretch")
_PLAIN = (*_ARRAYS, "fps", "scale", "ground_height", "converged", "iterations", "device")
"""Fields that are stored as they are, under their own names."""
_VARIABLE = "variable_"
_SINCE_VERSION_2 = ("object_stretch", "terrain_stretch")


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


class WithObjects:
    """What every kind of result says of its trajectory and its objects."""

    qpos: np.ndarray
    robot: Robot | Rig
    scene: Scene
    object_stretch: np.ndarray
    checks: tuple[Check, ...]

    @property
    def feasible(self) -> bool:
        """Every hard constraint holds."""
        return not any(len(check.failing_frames) for check in self.checks)

    @property
    def joints(self) -> np.ndarray:
        return self.qpos[:, 7 : 7 + len(self.robot.joint_names)]

    @property
    def object_tracks(self) -> list[np.ndarray]:
        """Each object's columns of `qpos`."""
        return [self.qpos[:, first : first + 7] for first in range(self.robot.linkage.model.nq, self.qpos.shape[1], 7)]

    @property
    def object_stretches(self) -> list[np.ndarray]:
        return stretches(self.object_stretch, len(self.scene.objects))

    @property
    def object_meshes(self) -> list[Mesh]:
        """In the frames that `object_tracks` move."""
        return [mesh.transformed(stretch) for mesh, stretch in zip(self.scene.objects, self.object_stretches)]

    @property
    def object_poses(self) -> np.ndarray | None:
        """The first object's."""
        return next(iter(self.object_tracks), None)

    def check_qpos(self, frames: int) -> None:
        shape = (frames, self.robot.linkage.model.nq + 7 * len(self.scene.objects))
        if self.qpos.shape != shape or not np.isfinite(self.qpos).all():
            raise InputError(f"its qpos must be finite and of shape {shape}")


@dataclass(frozen=True, eq=False)
class Result(WithObjects):
    """It holds its robot and meshes, so the file stands alone. In metres and radians, with Z up."""

    qpos: np.ndarray
    """For each frame `x y z qw qx qy qz`, the joints, then the same seven values for each object."""
    fps: float
    robot: Robot
    scene: Scene
    """The meshes as they were given. `object_meshes` and `terrain_mesh` are those that the robot meets."""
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
    object_stretch: np.ndarray = field(default_factory=partial(np.eye, 3))
    """(3, 3): how a variant has resized or mirrored the first object. The others are only ever mirrored."""
    terrain_stretch: np.ndarray = field(default_factory=partial(np.eye, 3))
    contacts: ContactRecord | None = None
    """None for a file from before format version 3."""
    term_costs: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What each cost is in each frame. The objective is the sum of their means."""
    history: np.ndarray = field(default_factory=partial(np.empty, (0, 2)))
    """For each iteration over the whole clip: the objective, and the worst miss as a multiple of its tolerance."""
    variables: Mapping[str, np.ndarray] = field(default_factory=dict)
    """A `Graph`'s further variables, by the name of their type, with a row for each."""
    source: Motion | None = None
    """The clip at the result's frame rate, neither mirrored nor with its leads. None before format version 4."""
    settings: Settings | None = None
    """Likewise."""
    variant: Variant | None = None
    """What was changed, in a dataset's result."""

    @property
    def keeps_apart(self) -> bool:
        """It was solved with self-collision."""
        return any(check.name == SELF_COLLISION for check in self.checks)

    @property
    def touching(self) -> np.ndarray:
        """(frames, parts): the human's contacts, other than planted feet."""
        touching = np.zeros((len(self.qpos), len(PARTS)), bool) if self.contacts is None else self.contacts.body > 0
        touching[:, FEET] &= ~self.planted
        return touching

    @property
    def keypoints(self) -> np.ndarray:
        """(frames, keypoints, 3): the robot's, to compare with `human_keypoints`."""
        return self.robot.linkage.locate(self.robot.sites(self.keypoint_names), self.qpos)

    @property
    def terrain_mesh(self) -> Mesh | None:
        """In the robot's world."""
        return self.scene.terrain and self.scene.terrain.transformed(self.scale * self.terrain_stretch)

    def save(self, path: str | Path) -> None:
        """Write the file whole, or leave what was there."""
        shared = {
            key: array for part in shared_parts(self.robot, self.scene, self.source) for key, array in part.items()
        }
        write_whole(Path(path), as_npz(own_arrays(self) | shared))


def check_arrays(checks: tuple[Check, ...]) -> dict[str, Any]:
    return {f"constraint_{name}": [getattr(check, name) for check in checks] for name in Check._fields}


def own_arrays(result: Result) -> dict[str, Any]:
    scene = result.scene
    arrays = {key: getattr(result, key) for key in _PLAIN}
    arrays |= check_arrays(result.checks)
    if result.contacts is not None:
        arrays |= {f"contact_{key}": getattr(result.contacts, key) for key in (*ContactRecord._fields, "unreached")}
    if result.settings is not None:
        arrays |= {"settings": as_toml(result.settings).encode(), "history": result.history}
        arrays |= {"cost_name": [*result.term_costs], "cost_values": np.array([*result.term_costs.values()])}
        arrays |= {_VARIABLE + name: values for name, values in result.variables.items()}
    if result.variant is not None:
        arrays["variant"] = json.dumps(vars(result.variant)).encode()
    only_terrain = scene.terrain is not None and scene.object is None
    terrain_scale = result.scale * result.terrain_stretch @ scene.terrain_turn
    return arrays | {
        "format_version": FORMAT_VERSION,
        "feasible": result.feasible,
        "joint_names": result.robot.joint_names,
        "mesh_scale": terrain_scale if only_terrain else result.object_stretch,
        "terrain_turn": scene.terrain_turn,
        "keypoint_names": result.keypoint_names,
        "notes": np.array(result.notes, str),
    }


def shared_parts(robot: Robot, scene: Scene, source: Motion | None) -> list[dict[str, Any]]:
    """The robot, the clip and each mesh. A lone result holds these arrays, and a dataset stores each part once."""
    model = {"robot_name": robot.name, "robot_toml": robot.description.encode(), "robot_mjcf": robot.mjcf.encode()}
    return [model, *([] if source is None else [motion_arrays(source)]), *mesh_parts(scene)]


def mesh_parts(scene: Scene) -> list[dict[str, Any]]:
    return [
        {f"{body_name(body)}_vertices": mesh.vertices, f"{body_name(body)}_faces": mesh.faces.astype(np.int32)}
        for body, mesh in (*enumerate(scene.objects, Body.OBJECT), (Body.TERRAIN, scene.terrain))
        if mesh is not None
    ]


@lru_cache(maxsize=8)
def _robot(name: str, toml: bytes, mjcf: bytes) -> Robot:
    return describe_robot(name, toml.decode(), mujoco.MjModel.from_xml_string(mjcf.decode()))


@lru_cache(maxsize=8)
def _mesh(vertices: bytes, faces: bytes) -> Mesh:
    """The results of a dataset then share what is worked out once for a mesh."""
    return Mesh(np.frombuffer(vertices).reshape(-1, 3).copy(), np.frombuffer(faces, np.int64).reshape(-1, 3).copy())


def _stored_mesh(values: Mapping[str, Any], name: str) -> Mesh:
    return _mesh(values[f"{name}_vertices"].astype(float).tobytes(), values[f"{name}_faces"].astype(np.int64).tobytes())


def stored_objects(values: Mapping[str, Any]) -> tuple[Mesh, ...]:
    names = takewhile(lambda name: f"{name}_faces" in values, map(body_name, count(Body.OBJECT)))
    return tuple(_stored_mesh(values, name) for name in names)


def stored_checks(values: Mapping[str, Any]) -> tuple[Check, ...]:
    columns = [values[f"constraint_{field}"] for field in Check._fields]
    return tuple(map(Check, *(column.tolist() for column in columns[:3]), columns[3]))


def _since_version_4(values: dict[str, Any]) -> dict[str, Any]:
    if "settings" not in values:
        return {}
    return {
        "settings": from_toml(values["settings"].decode()),
        "history": values["history"],
        "term_costs": dict(zip(values["cost_name"].tolist(), values["cost_values"])),
        "variables": {key.removeprefix(_VARIABLE): values[key] for key in values if key.startswith(_VARIABLE)},
        "source": stored_motion(values),
        "variant": Variant(**json.loads(values["variant"])) if "variant" in values else None,
    }


def stored_result(values: dict[str, Any]) -> Result:
    """From a file's arrays, of any version."""
    if values["format_version"] == 1:
        values |= {key: np.eye(3) for key in _SINCE_VERSION_2}
    terrain = _stored_mesh(values, "terrain") if "terrain_faces" in values else None
    contacts = [values[f"contact_{field}"] for field in ContactRecord._fields if "contact_body" in values]
    result = Result(
        contacts=ContactRecord(*contacts) if contacts else None,
        robot=_robot(values["robot_name"], values["robot_toml"], values["robot_mjcf"]),
        scene=Scene(stored_objects(values), terrain, values["terrain_turn"]),
        keypoint_names=tuple(values["keypoint_names"].tolist()),
        checks=stored_checks(values),
        notes=tuple(values["notes"].tolist()),
        **{key: values[key] for key in _PLAIN},
        **_since_version_4(values),
    )
    result.check_qpos(len(result.planted))
    return result
