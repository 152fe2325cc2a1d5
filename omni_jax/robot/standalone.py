"""Write a robot as one MJCF text that needs no other file: bodies, inertias, joints, couplings and shapes."""

from collections.abc import Callable
from xml.etree import ElementTree

import mujoco
import numpy as np

from omni_jax.robot.couplings import joint_equalities
from omni_jax.robot.mjcf import Geom, Joint, collision_geoms, core_in_body, hull_faces

Hulls = Callable[[int], list[np.ndarray]]
"""For a body, the vertices of each of its convex hulls, in its frame."""


def numbers_text(values: np.ndarray | float, decimals: int = 9) -> str:
    return " ".join(f"{value:.9g}" for value in np.round(np.ravel(values), decimals) + 0.0)


def _geoms_of(model: mujoco.MjModel, body: int, meshes: bool) -> list[int]:
    own = [geom for geom in collision_geoms(model) if model.geom_bodyid[geom] == body]
    return [geom for geom in own if (Geom(model.geom_type[geom]) == Geom.mjGEOM_MESH) == meshes]


def own_hulls(model: mujoco.MjModel, body: int) -> list[np.ndarray]:
    cores = {geom: core_in_body(model, geom)[0] for geom in _geoms_of(model, body, meshes=True)}
    return [points[np.unique(hull_faces(model, geom, points))] for geom, points in cores.items()]


def standalone_mjcf(model: mujoco.MjModel, hulls: Hulls | None = None, skip: frozenset[int] = frozenset()) -> str:
    """`hulls` replaces the model's mesh geoms, and the bodies in `skip` are left out."""
    root, add = ElementTree.Element("mujoco"), ElementTree.SubElement
    add(root, "compiler", angle="radian", inertiafromgeom="false", balanceinertia="true")
    assets, elements = add(root, "asset"), {0: add(root, "worldbody")}
    for index in np.flatnonzero(model.body_rootid == model.jnt_bodyid[0]).tolist():
        if index in skip:
            continue
        body = model.body(index)
        element = elements[index] = add(elements[body.parentid[0]], "body", name=body.name)
        element.attrib.update(pos=numbers_text(body.pos), quat=numbers_text(body.quat))
        if body.mass[0] > 1e-9:
            inertia = {"mass": numbers_text(body.mass), "diaginertia": numbers_text(body.inertia, 18)}
            add(element, "inertial", inertia, pos=numbers_text(body.ipos), quat=numbers_text(body.iquat))
        for joint in range(body.jntadr[0], body.jntadr[0] + body.jntnum[0]):
            add(element, "joint", _joint(model, joint))
        for number, points in enumerate(hulls(index) if hulls else own_hulls(model, index)):
            name = f"{body.name or index}_{number}"
            add(assets, "mesh", name=name, vertex=numbers_text(points, 5))
            add(element, "geom", type="mesh", mesh=name)
        for geom in map(model.geom, _geoms_of(model, index, meshes=False)):
            kind = Geom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
            add(
                element,
                "geom",
                type=kind,
                size=numbers_text(geom.size),
                pos=numbers_text(geom.pos),
                quat=numbers_text(geom.quat),
            )
    for equality in map(model.eq, joint_equalities(model)):
        first, second = (model.joint(joint[0]).name for joint in (equality.obj1id, equality.obj2id))
        add(add(root, "equality"), "joint", joint1=first, joint2=second, polycoef=numbers_text(equality.data[:5]))
    ElementTree.indent(root, " ")
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _joint(model: mujoco.MjModel, index: int) -> dict[str, str]:
    joint = model.joint(index)
    kind = Joint(joint.type[0])
    attributes = {"name": joint.name, "type": kind.name.removeprefix("mjJNT_").lower()}
    if kind == Joint.mjJNT_FREE:
        return attributes
    attributes |= {"pos": numbers_text(joint.pos), "axis": numbers_text(joint.axis), "ref": numbers_text(joint.qpos0)}
    if joint.limited[0]:
        attributes["range"] = numbers_text(joint.range)
    if model.jnt_actfrclimited[index]:
        attributes["actuatorfrcrange"] = numbers_text(model.jnt_actfrcrange[index])
    return attributes
