"""A result's scene as MJCF, URDF and OBJ, at the size that it was solved at."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

import numpy as np

from omni_jax.results.dynamics import mass_properties
from omni_jax.results.physics import Physics
from omni_jax.results.result import Result
from omni_jax.robot.standalone import numbers_text
from omni_jax.scene.convex_parts import hull_of, object_parts, terrain_parts
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.scene import Body, body_name

_AROUND = 2.0
"""Metres around the robot's path within which a scanned terrain's faces collide in MuJoCo."""
_INERTIAS = {"ixx": (0, 0), "iyy": (1, 1), "izz": (2, 2), "ixy": (0, 1), "ixz": (0, 2), "iyz": (1, 2)}


class _Thing(NamedTuple):
    name: str
    mesh: Mesh
    parts: list[np.ndarray]
    pose: np.ndarray | None = None
    """This and the rest are an object's."""
    mass: float = 0.0
    centre: np.ndarray = np.zeros(3)
    inertia: np.ndarray = np.zeros((3, 3))


def _things(result: Result, physics: Physics) -> Iterator[_Thing]:
    for number, (given, stretch) in enumerate(zip(result.scene.objects, result.object_stretches)):
        parts, mass = [part @ stretch.T for part in object_parts(given).parts], physics.mass_of(number)
        pose, solid = result.object_tracks[number][0], mass_properties(given, stretch, mass)
        yield _Thing(body_name(Body.OBJECT + number), given.transformed(stretch), parts, pose, mass, *solid)
    if (terrain := result.terrain_mesh) is not None:
        bases = result.qpos[:, :3]
        yield _Thing(
            "terrain", terrain, terrain_parts(terrain, bases.min(axis=0) - _AROUND, bases.max(axis=0) + _AROUND)
        )


def _obj(mesh: Mesh) -> bytes:
    vertices = "v %.6f %.6f %.6f\n" * len(mesh.vertices) % tuple(mesh.vertices.ravel().tolist())
    return (vertices + "f %d %d %d\n" * len(mesh.faces) % tuple((mesh.faces + 1).ravel().tolist())).encode()


def _xml(root: Element) -> bytes:
    indent(root, " ")
    return tostring(root, encoding="utf-8") + b"\n"


def _urdf(thing: _Thing, collisions: list[str], friction: float) -> bytes:
    root = Element("robot", name=thing.name)
    link = SubElement(root, "link", name=f"{thing.name}_link")
    SubElement(SubElement(link, "contact"), "lateral_friction", value=f"{friction:g}")
    if thing.mass:
        inertial = SubElement(link, "inertial")
        SubElement(inertial, "origin", xyz=numbers_text(thing.centre))
        SubElement(inertial, "mass", value=f"{thing.mass:g}")
        SubElement(inertial, "inertia", {key: f"{thing.inertia[at]:.9g}" for key, at in _INERTIAS.items()})
    for kind, file in (("visual", f"{thing.name}.obj"), *(("collision", file) for file in collisions)):
        SubElement(SubElement(SubElement(link, kind), "geometry"), "mesh", filename=file)
    return _xml(root)


def scene_mjcf(result: Result, physics: Physics) -> str:
    """Its `qpos` is the result's. The robot collides with itself only where the solver kept it apart."""
    root, model, things = fromstring(result.robot.mjcf), result.robot.linkage.model, _things(result, physics)
    assets, world = root.findall("asset")[0], root.findall("worldbody")[0]
    SubElement(SubElement(root, "default"), "geom", friction=f"{physics.friction:g}")
    SubElement(world, "light", pos="0 0 5", directional="true")
    SubElement(world, "geom", name="ground", type="plane", size="0 0 1", pos=f"0 0 {result.ground_height:.6f}")
    for thing in things:
        body = SubElement(world, "body", name=thing.name)
        if thing.pose is not None:
            body.attrib.update(pos=numbers_text(thing.pose[:3]), quat=numbers_text(thing.pose[3:]))
            inertia = numbers_text(np.array([thing.inertia[at] for at in _INERTIAS.values()]), 12)
            SubElement(body, "inertial", pos=numbers_text(thing.centre), mass=f"{thing.mass:g}", fullinertia=inertia)
            SubElement(body, "freejoint", name=thing.name)
        for number, part in enumerate(thing.parts):
            name = f"{thing.name}_part_{number}"
            SubElement(assets, "mesh", name=name, vertex=numbers_text(part, 6), inertia="shell")
            SubElement(body, "geom", name=name, type="mesh", mesh=name, rgba="0.8 0.65 0.4 1")
    contact = SubElement(root, "contact")
    for first, second in (
        result.robot.overlapping_bodies if result.keeps_apart else combinations(result.robot.linkage.bodies, 2)
    ):
        SubElement(contact, "exclude", body1=model.body(first).name, body2=model.body(second).name)
    SubElement(SubElement(root, "keyframe"), "key", name="start", qpos=numbers_text(result.qpos[0]))
    return _xml(root).decode()


def scene_files(result: Result, physics: Physics) -> dict[str, bytes]:
    """By their paths in the scene's folder."""
    files = {"scene.xml": scene_mjcf(result, physics).encode()}
    for thing in _things(result, physics):
        parts = {
            f"{thing.name}_parts/{n}.obj": _obj(hull_of(part))
            for n, part in enumerate(thing.parts if thing.mass else ())
        }
        urdf = _urdf(thing, [*parts] or [f"{thing.name}.obj"], physics.friction)
        files |= parts | {f"{thing.name}.obj": _obj(thing.mesh), f"{thing.name}.urdf": urdf}
    return files
