"""A rig, a table and objects as one MuJoCo model, in the table's frame. The first object is free, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

import mujoco
import numpy as np

from omni_jax.errors import InputError
from omni_jax.hands.solid import Solid
from omni_jax.robot.rig import Rig
from omni_jax.robot.standalone import numbers_text
from omni_jax.scene.scene import Body, body_name

STEP = 0.002
"""Seconds, at most."""
TWIST = 0.005
"""Metres: the torque that a contact resists about its normal, for each newton that presses on it."""
_FIRM = {"solref": "0.005 1", "solimp": "0.95 0.99 0.001"}
_ROBOT, _OBJECT = 1, 2
"""MuJoCo's contact bits."""


@dataclass(frozen=True)
class Matter:
    mass: float
    """Of the first object, in kilograms."""
    friction: float = 0.8

    def __post_init__(self) -> None:
        if not 0.001 <= self.mass <= 100:
            raise InputError(f"--object-mass must be from 0.001 to 100 kilograms, not {self.mass:g}")
        if not 0 < self.friction <= 10:
            raise InputError(f"--friction must be above 0 and at most 10, not {self.friction:g}")


class Touches(NamedTuple):
    """Contacts between the robot and anything else."""

    bodies: np.ndarray
    """The robot's."""
    others: np.ndarray
    """0 for the table, and the objects' numbers from 1."""
    points: np.ndarray
    normals: np.ndarray
    """Toward the robot."""
    distances: np.ndarray

    def where(self, chosen: np.ndarray) -> Touches:
        return Touches(*(part[chosen] for part in self))


@dataclass(frozen=True, eq=False)
class World:
    """Its `qpos` is the rig's joints, and then the first object's pose."""

    rig: Rig | None
    solids: Sequence[Solid]
    matter: Matter
    fps: float
    margin: float = 0.0
    """With one, it serves only to find what is that near to the robot."""

    @property
    def substeps(self) -> int:
        return int(np.ceil(1 / (self.fps * STEP)))

    def _robot(self) -> Element:
        root = fromstring(self.rig.mjcf if self.rig else "<mujoco><asset/><worldbody/></mujoco>")
        for stand in root.iterfind("worldbody/body"):
            stand.remove(stand.findall("joint")[0])
        for geom in root.iterfind("worldbody//geom"):
            geom.attrib.update(contype=str(_ROBOT), conaffinity=str(0 if self.margin else _ROBOT))
        for equality in root.iterfind("equality/joint"):
            equality.attrib.update(_FIRM)
        return root

    @cached_property
    def mjcf(self) -> str:
        root, matter = self._robot(), self.matter
        step = f"{1 / (self.fps * self.substeps):.12g}"
        SubElement(root, "option", timestep=step, integrator="implicitfast", cone="elliptic", impratio="10")
        SubElement(SubElement(root, "default"), "geom", _FIRM, condim="4", friction=f"{matter.friction:g} {TWIST:g}")
        assets, world = root.findall("asset")[0], root.findall("worldbody")[0]
        fixed = {"contype": "0", "conaffinity": str(_ROBOT | _OBJECT), "margin": f"{self.margin:g}"}
        SubElement(world, "light", pos="0 0 2", directional="true")
        SubElement(world, "geom", fixed, name="table", type="plane", size="0 0 1")
        for number, solid in enumerate(self.solids):
            name = body_name(Body.OBJECT + number)
            body, bits = SubElement(world, "body", name=name, mocap=str(number > 0).lower()), fixed
            inertia = numbers_text(solid.inertia(matter.mass)[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], 14)
            SubElement(body, "inertial", pos=numbers_text(solid.centre), mass=f"{matter.mass:g}", fullinertia=inertia)
            if not number:
                SubElement(body, "freejoint", name=name)
                bits = fixed | {"contype": str(0 if self.margin else _OBJECT), "conaffinity": str(_ROBOT)}
            for count, part in enumerate(solid.parts):
                SubElement(assets, "mesh", name=f"{name}_{count}", vertex=numbers_text(part, 6), inertia="shell")
                SubElement(body, "geom", bits, type="mesh", mesh=f"{name}_{count}", rgba="0.8 0.65 0.4 1")
        indent(root, " ")
        return tostring(root, encoding="unicode") + "\n"

    @cached_property
    def model(self) -> mujoco.MjModel:
        return mujoco.MjModel.from_xml_string(self.mjcf)

    @cached_property
    def data(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    @property
    def joints(self) -> int:
        return len(self.rig.joint_names) if self.rig else 0

    @cached_property
    def _moves(self) -> np.ndarray:
        """(bodies, joints)."""
        model, moves = self.model, np.zeros((self.model.nbody, self.joints), bool)
        moves[model.jnt_bodyid[: self.joints], np.arange(self.joints)] = True
        for body in range(1, model.nbody):
            moves[body] |= moves[model.body_parentid[body]]
        return moves

    def pose(self, joints: np.ndarray, objects: Sequence[np.ndarray]) -> None:
        data = self.data
        data.qpos = np.concatenate([joints, *objects[:1]])
        for number, pose in enumerate(objects[1:]):
            data.mocap_pos[number], data.mocap_quat[number] = pose[:3], pose[3:]
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_comPos(self.model, data)

    def touches(self, joints: np.ndarray, objects: Sequence[np.ndarray]) -> Touches:
        self.pose(joints, objects)
        mujoco.mj_collision(self.model, self.data)
        found, before_objects = self.data.contact, self.model.nbody - len(self.solids) - 1
        bodies = self.model.geom_bodyid[found.geom]
        own = (bodies > 0) & (bodies <= before_objects)
        others = ((bodies * ~own).sum(axis=1) - before_objects).clip(min=0)
        normals = found.frame[:, :3] * np.where(own[:, 1:], 1, -1)
        return Touches((bodies * own).sum(axis=1), others, found.pos, normals, found.dist).where(own[:, 0] != own[:, 1])

    def torques(
        self, bodies: np.ndarray, points: np.ndarray, forces: np.ndarray, moments: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """(loads, servos) as last posed: what each load on a body comes to at each servo."""
        assert self.rig is not None
        wrenches = np.hstack([np.cross(points - self.data.subtree_com[1], forces) + moments, forces])
        return (wrenches @ self.data.cdof[: self.joints].T * self._moves[bodies]) @ self.rig.gearing

    def below(self, joints: slice) -> np.ndarray:
        """(bodies,): those that some of these joints move."""
        return self._moves[:, joints].max(axis=1)
