"""From a maker's MJCF or URDF to a model with one free body at its root, and with shapes that are quick to collide."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from omni_jax.cache import kept_on_disk
from omni_jax.errors import InputError, reading
from omni_jax.files import check_size
from omni_jax.robot.enclosing import enclosing_hull
from omni_jax.robot.mjcf import Geom, Joint, collision_geoms, visual_geoms
from omni_jax.robot.standalone import own_hulls, standalone_mjcf
from omni_jax.robot.urdf import read_urdf

SUFFIXES = (".xml", ".mjcf", ".urdf")
MENAGERIE_HELP = 'a MuJoCo Menagerie name (with the extra "menagerie" installed)'
_MOST_BYTES, _MOST_JOINTS = 200e6, 200
_MOST_VERTICES = 450
"""A hull with more is replaced by a simpler one around it."""


class Model(NamedTuple):
    compiled: mujoco.MjModel
    speed_limits: dict[str, float]
    """By joint, where the file has them."""


def menagerie_files(name: str, entries: Sequence[str] = ()) -> list[Path]:
    """Those of the `entries` that a robot has, or else its usual model. It is downloaded on first use."""
    if find_spec("mujoco_menagerie") is None:
        return []
    import mujoco_menagerie as menagerie

    if name not in menagerie.names():
        return []
    try:
        robot = menagerie.get(name)
        return [*map(robot.xml, [each for each in entries if each in robot.entry_names] or [robot.default_model])]
    except menagerie.MenagerieError as error:
        raise InputError(f"robot {name} cannot be fetched from MuJoCo Menagerie: {error}") from error


def menagerie_file(name: str) -> Path | None:
    """The robot alone, without its scene."""
    return next(iter(menagerie_files(name)), None)


def name_all(spec: mujoco.MjSpec) -> None:
    for kind, parts in (("body", spec.bodies), ("joint", spec.joints)):
        for number, part in enumerate(parts):
            part.name = part.name or f"{kind}_{number}"


def _limit_torques(spec: mujoco.MjSpec) -> None:
    """Move what an actuator's ranges say of its joint's torque onto the joint."""
    joints = {joint.name: joint for joint in spec.joints}
    for actuator in spec.actuators:
        is_motor = actuator.biastype == mujoco.mjtBias.mjBIAS_NONE
        most = np.abs(actuator.forcerange).max() or is_motor * np.abs(actuator.gainprm[0] * actuator.ctrlrange).max()
        if most and (joint := joints.get(actuator.target)) and not joint.actfrcrange.any():
            joint.actfrcrange = abs(actuator.gear[0]) * most * np.array([-1, 1])


def floating(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """The robot is the body with the most joints below it. A scene's other bodies go, and what refers to joints too."""
    _limit_torques(spec)
    for part in (*spec.keys, *spec.sensors, *spec.actuators, *spec.pairs):
        spec.delete(part)
    tops = sorted(spec.worldbody.bodies, key=lambda body: len(body.find_all("joint")))
    if not tops:
        raise InputError("it has no bodies")
    for body in tops[:-1]:
        spec.delete(body)
    below = tops[-1].find_all("joint")
    free = [joint for joint in below if joint.type == Joint.mjJNT_FREE]
    for joint in [*free, *(joint for joint in tops[-1].joints if joint.type != Joint.mjJNT_FREE)]:
        spec.delete(joint)
    tops[-1].mocap = False
    tops[-1].add_freejoint()
    spec.compiler.discardvisual = spec.compiler.fusestatic = False
    spec.compiler.boundmass, spec.compiler.boundinertia = 1e-6, 1e-12
    name_all(spec)
    if len(spec.joints) > _MOST_JOINTS:
        raise InputError(f"it has {len(spec.joints):,} joints, over the limit of {_MOST_JOINTS}")
    return spec.compile()


def read_spec(path: Path) -> tuple[mujoco.MjSpec, dict[str, float]]:
    """The model as its maker wrote it, and its speed limits."""
    check_size(path, _MOST_BYTES)
    text = re.sub(rb"(?s)<!--.*?-->", b"", path.read_bytes())  # robots' own parsers allow anything in a comment
    kind = re.search(rb"<(robot|mujoco)[\s>]", text)
    if kind is None:
        raise InputError("it is neither MJCF nor URDF: it has no <mujoco> or <robot>")
    return read_urdf(text, path) if kind[1] == b"robot" else (mujoco.MjSpec.from_file(str(path)), {})


def read_model(path: Path, what: str) -> Model:
    with reading(path, what):
        spec, speed_limits = read_spec(path)
        return Model(floating(spec), speed_limits)


def _simple(points: np.ndarray) -> np.ndarray:
    if len(points) <= _MOST_VERTICES:
        return points
    return kept_on_disk(lambda: {"vertices": enclosing_hull(points)}, "hull", points)["vertices"]


def for_collision(model: mujoco.MjModel, solid: Sequence[str]) -> mujoco.MjModel:
    """The visual shapes of the bodies in `solid` collide too. It changes the given model."""
    names = [model.body(body).name for body in range(model.nbody)]
    if unknown := [name for name in solid if name not in names]:
        raise InputError(f"solid: the model has no body {unknown[0]!r}; it has {', '.join(names[1:])}")
    promoted = [geom for geom in visual_geoms(model) if names[model.geom_bodyid[geom]] in solid]
    model.geom_contype[promoted] = 1
    meshes = [geom for geom in collision_geoms(model) if Geom(model.geom_type[geom]) == Geom.mjGEOM_MESH]
    if not promoted and model.mesh_vertnum[model.geom_dataid[meshes]].max(initial=0) <= _MOST_VERTICES:
        return model
    with ThreadPoolExecutor(4) as pool:
        hulls = list(pool.map(lambda body: list(map(_simple, own_hulls(model, body))), range(model.nbody)))
    return mujoco.MjModel.from_xml_string(standalone_mjcf(model, hulls.__getitem__))
