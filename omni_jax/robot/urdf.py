"""Read a URDF as it is published. MuJoCo's own reader does the rest, once the meshes have been found for it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size

_MOST_MESH_BYTES = 500e6
_SYMMETRIC = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
_COMPILER = {
    "fusestatic": "false",
    "discardvisual": "false",
    "balanceinertia": "true",
    "boundmass": "1e-6",
    "boundinertia": "1e-12",
}


def _places(name: str, urdf: Path) -> Iterator[Path]:
    """A package is a folder of its name: above the file, beside one that is, or on `ROS_PACKAGE_PATH`.

    Folders get renamed and flattened when they are copied, so shorter and shorter ends of the path are tried too.
    """
    path = Path(unquote(name).replace("\\", "/").split("://")[-1])
    yield urdf.parent / path
    roots = [*urdf.resolve().parents, *map(Path, os.environ.get("ROS_PACKAGE_PATH", ".").split(os.pathsep))]
    for skipped in range(len(path.parts)):
        yield from (Path(root, *path.parts[skipped:]) for root in roots[: 2 if skipped > 1 else None])
    yield from (urdf.parent / folder / path.name for folder in ("meshes", "assets"))


def _hull(name: str, urdf: Path) -> np.ndarray:
    file = next((place for place in _places(name, urdf) if place.is_file()), None)
    if file is None:
        raise InputError(f"its mesh {name} is nowhere around it or on ROS_PACKAGE_PATH")
    with reading(file, "its mesh"):
        check_size(file, _MOST_MESH_BYTES)
        scene = trimesh.load_scene(file, process=False, skip_materials=True)
        metres = (
            trimesh.units.unit_conversion(scene.units or "meters", "meters") if file.suffix.lower() == ".dae" else 1
        )
        points = metres * scene.to_mesh().vertices
        return points[ConvexHull(points, qhull_options="QJ").vertices]


def _with_hulls(link: ElementTree.Element, urdf: Path, hulls: dict[str, np.ndarray]) -> None:
    """What is only to be looked at is kept, if it can be read, for a link that has nothing but spheres to collide."""
    solid = link.findall("collision")
    covered = any(shape.find("geometry/sphere") is None for shape in solid)
    for shape in [*solid, *link.findall("visual")]:
        link.remove(shape)
        kept = ElementTree.Element(shape.tag)
        kept.extend(part for part in shape if part.tag in ("origin", "geometry"))
        if (covered and shape not in solid) or kept.find("geometry/*") is None:
            continue
        with suppress(*(() if shape in solid else (InputError,))):
            if (mesh := kept.find("geometry/mesh")) is not None:
                points = _hull(mesh.get("filename", ""), urdf) * np.array(mesh.get("scale", "1").split(), float)
                if np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[-1] < 1e-4:  # a decal encloses nothing
                    continue
                mesh.attrib = {"filename": f"hull{len(hulls)}.stl"}
                hulls[f"hull{len(hulls)}"] = points
            link.append(kept)


def read_urdf(text: bytes, path: Path) -> tuple[mujoco.MjSpec, dict[str, float]]:
    """Returns the model, and the speed limits of the joints that have one."""
    if b"<xacro:" in text:
        raise InputError("it has xacro macros; expand them with `xacro` first")
    robot = ElementTree.fromstring(re.sub(rb"(?s)<gazebo[^>]*(?<!/)>.*?</gazebo>", b"", text).strip(b" \t\r\n\0"))
    plain, hulls = ElementTree.Element("robot", name=robot.get("name", "robot")), dict[str, np.ndarray]()
    ElementTree.SubElement(ElementTree.SubElement(plain, "mujoco"), "compiler", _COMPILER)
    plain.extend([*robot.findall("link"), *robot.findall("joint")])
    for link in plain.findall("link"):
        _with_hulls(link, path, hulls)
    joints = {joint.attrib["name"]: joint for joint in plain.findall("joint") if joint.get("type") != "fixed"}
    mimics = {name: mimic for name, joint in joints.items() if (mimic := joint.find("mimic")) is not None}
    for name, mimic in mimics.items():
        joints[name].remove(mimic)

    spec = mujoco.MjSpec.from_string(ElementTree.tostring(plain, encoding="unicode"))
    for body in spec.bodies:  # published inertias are often no real body's, and nothing here depends on them
        if not np.isnan(full := body.fullinertia).any() and np.linalg.eigvalsh(full[_SYMMETRIC]).min() < 1e-12:
            body.fullinertia = np.r_[np.abs(full[:3]) + 1e-9, 0, 0, 0]
    for mesh in spec.meshes:
        mesh.file, mesh.uservert = "", hulls[mesh.name].ravel()
    for name, mimic in mimics.items():
        if (leader := mimic.get("joint")) not in joints:
            raise InputError(f"its joint {name} mimics {leader}, which is no joint that moves")
        equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, objtype=mujoco.mjtObj.mjOBJ_JOINT)
        equality.name1, equality.name2 = name, leader
        equality.data[:5] = float(mimic.get("offset", 0)), float(mimic.get("multiplier", 1)), 0, 0, 0
    limits = {name: limit for name, joint in joints.items() if (limit := joint.find("limit")) is not None}
    return spec, {name: speed for name, limit in limits.items() if (speed := float(limit.get("velocity", 0))) > 0}
