"""Put one or two hands, each on its own carrier, together as a `Rig`.

A carrier is an arm, or for a floating hand three slides and three hinges. So every joint can have a position servo.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

import numpy as np

from omni_jax.geometry.poses import as_poses, placed, square
from omni_jax.hands.robots.anatomy import Hand
from omni_jax.hands.robots.servos import Part
from omni_jax.robot.hulls import colliding_pairs
from omni_jax.robot.mjcf import UNLIMITED, collision_geoms
from omni_jax.robot.rig import Rig
from omni_jax.robot.standalone import numbers_text
from omni_jax.robot.tree import Sites

GANTRY = ("x", "y", "z", "rx", "ry", "rz")
_SLIDE = {"kp": "5000", "kv": "160", "forcerange": "-150 150"}
_HINGE = {"kp": "150", "kv": "3", "forcerange": "-28 28"}
"""A floating wrist is about as stiff and as strong as a small arm's."""
_NAMES = ("name", "mesh", "joint", "joint1", "joint2")


@dataclass(frozen=True, eq=False)
class Arm:
    part: Part
    link_from_flange: np.ndarray
    """On the last link."""

    @property
    def last_body(self) -> tuple[str, np.ndarray]:
        """Its name, and the flange's pose on it."""
        linkage = self.part.linkage
        body = linkage.link_bodies[-1]
        return linkage.model.body(body).name, np.linalg.inv(linkage.bodies[body][1]) @ self.link_from_flange


class Limb(NamedTuple):
    """One hand's share of a rig."""

    side: str
    hand: Hand
    carrier: slice
    fingers: slice
    """These two are of the joints."""
    link_from_wrist: np.ndarray

    @property
    def joints(self) -> slice:
        return slice(self.carrier.start, self.fingers.stop)

    @property
    def palm(self) -> int:
        return self.carrier.stop

    def sites(self, own: Sites) -> Sites:
        """The hand's own sites, on the rig's links."""
        on_root = placed(self.link_from_wrist @ np.linalg.inv(self.hand.root_from_wrist), np.asarray(own.offsets))
        links = np.array(own.links)
        return Sites(tuple((self.palm + links).tolist()), np.where(links[:, None] > 0, own.offsets, on_root))

    def wrists(self, rig: Rig, joints: np.ndarray) -> np.ndarray:
        """(frames, 4, 4)."""
        return square(rig.locate(Sites((self.palm,), np.zeros((1, 3))), joints)[:, 0]) @ self.link_from_wrist


def _posed(element: Element, pose: np.ndarray) -> Element:
    values = as_poses(pose[None])[0]
    element.attrib.update(pos=numbers_text(values[:3]), quat=numbers_text(values[3:]))
    return element


def _prefixed(part: Part, prefix: str) -> Element:
    own = fromstring(part.mjcf)
    for element in own.iter():
        element.attrib.update({key: prefix + element.attrib[key] for key in _NAMES if key in element.attrib})
    return own


def _attach(root: Element, parent: Element, part: Part, prefix: str, pose: np.ndarray) -> None:
    own = _prefixed(part, prefix)
    body = _posed(own.findall("worldbody/body")[0], pose)
    body.remove(body.findall("joint")[0])
    parent.append(body)
    for section in ("asset", "equality", "actuator"):
        root.findall(section)[0].extend(own.findall(f"{section}/*"))


def _body_named(root: Element, name: str) -> Element:
    return next(body for body in root.iter("body") if body.get("name") == name)


def _cuff(root: Element, wrist: Element, arm: Arm, prefix: str) -> None:
    own, (name, body_from_flange) = _prefixed(arm.part, prefix), arm.last_body
    cuff = _posed(SubElement(wrist, "body", name=prefix + name), np.linalg.inv(body_from_flange))
    cuff.extend(_body_named(own, prefix + name).findall("geom"))
    root.findall("asset")[0].extend(own.findall("asset/*"))


def _gantry(root: Element, stand: Element, side: str, mount: np.ndarray) -> Element:
    """The slides are along the stand's axes, and the hinges about the mount's."""
    body = _posed(SubElement(stand, "body", name=f"{side}/wrist"), mount)
    SubElement(body, "inertial", pos="0 0 0", mass="0.1", diaginertia="1e-4 1e-4 1e-4")
    for number, (name, axis) in enumerate(zip(GANTRY, np.vstack([mount[:3, :3], np.eye(3)]))):
        kind, gains = ("slide", _SLIDE) if number < 3 else ("hinge", _HINGE)
        SubElement(body, "joint", name=f"{side}/wrist_{name}", type=kind, axis=numbers_text(axis), armature="0.005")
        SubElement(root.findall("actuator")[0], "position", gains, joint=f"{side}/wrist_{name}")
    return body


@dataclass(frozen=True, eq=False)
class HandRobot:
    """Hands, and the arm that each is on. It becomes a `Rig` once it is known where they are mounted."""

    hands: Mapping[str, Hand]
    """By side."""
    arm: Arm | None = None
    cuff: Arm | None = None
    """An arm whose last link's shapes a floating hand takes along."""

    @property
    def name(self) -> str:
        names = " + ".join(dict.fromkeys(hand.part.name for hand in self.hands.values()))
        return f"{names} on {self.arm.part.name}" if self.arm else names

    @cached_property
    def floating(self) -> HandRobot:
        """A stand-in that goes anywhere."""
        return replace(self, arm=None, cuff=self.arm) if self.arm else self

    @cached_property
    def limbs(self) -> tuple[Limb, ...]:
        limbs, first = [], 0
        for side, hand in self.hands.items():
            carrier = slice(first, first + (len(self.arm.part.speed_limits) if self.arm else len(GANTRY)))
            first = carrier.stop + len(hand.rest_pose)
            link_from_wrist = self.arm.link_from_flange if self.arm else np.eye(4)
            limbs.append(Limb(side, hand, carrier, slice(carrier.stop, first), link_from_wrist))
        return tuple(limbs)

    def _by_joint(self, carrier: np.ndarray, fingers: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([part for own in fingers for part in (carrier, own)])

    @property
    def speed_limits(self) -> np.ndarray:
        carrier = self.arm.part.speed_limits if self.arm else np.full(len(GANTRY), UNLIMITED)
        return self._by_joint(carrier, [hand.part.speed_limits for hand in self.hands.values()])

    @property
    def rest_pose(self) -> np.ndarray:
        return self._by_joint(np.zeros(self.limbs[0].carrier.stop), [hand.rest_pose for hand in self.hands.values()])

    @cached_property
    def apart(self) -> Rig:
        """With the hands mounted far from each other, for what does not depend on where they are."""
        mounts = [square(np.c_[np.eye(3), [5 * number, 0, 0]]) for number in range(len(self.hands))]
        return Rig(self.name, tostring(self._assembled(mounts), encoding="unicode"))

    @cached_property
    def colliding_pairs(self) -> list[tuple[int, int]]:
        return colliding_pairs(self.apart.linkage, self.rest_pose)

    def _with_hand(self, root: Element, stand: Element, limb: Limb, mount: np.ndarray) -> None:
        side, wrist_from_root = limb.side, np.linalg.inv(limb.hand.root_from_wrist)
        if self.arm:
            _attach(root, stand, self.arm.part, f"{side}/arm/", mount)
            name, body_from_wrist = self.arm.last_body
            parent = _body_named(stand, f"{side}/arm/{name}")
        else:
            parent, body_from_wrist = _gantry(root, stand, side, mount), np.eye(4)
        if self.cuff:
            _cuff(root, parent, self.cuff, f"{side}/cuff/")
        _attach(root, parent, limb.hand.part, f"{side}/", body_from_wrist @ wrist_from_root)

    def _assembled(self, mounts: list[np.ndarray]) -> Element:
        root = Element("mujoco")
        SubElement(root, "compiler", angle="radian", inertiafromgeom="false", balanceinertia="true")
        _, world, *_ = (SubElement(root, section) for section in ("asset", "worldbody", "equality", "actuator"))
        stand = SubElement(world, "body", name="stand")
        SubElement(stand, "inertial", pos="0 0 0", mass="1", diaginertia="1 1 1")
        SubElement(stand, "joint", name="stand", type="free")
        for limb, mount in zip(self.limbs, mounts):
            self._with_hand(root, stand, limb, mount)
        return root

    def mounted(self, mounts: Mapping[str, np.ndarray]) -> Rig:
        """By side, each mount is the 4 × 4 pose of an arm's base, or the turn of a floating hand's hinges."""
        root, model = self._assembled([mounts[side] for side in self.hands]), self.apart.linkage.model
        bodies, contact = model.geom_bodyid[collision_geoms(model)].tolist(), SubElement(root, "contact")
        kept = {(bodies[a], bodies[b]) for a, b in self.colliding_pairs}
        for first, second in sorted({*combinations(sorted({*bodies}), 2)} - kept):
            SubElement(contact, "exclude", body1=model.body(first).name, body2=model.body(second).name)
        indent(root, " ")
        return Rig(self.name, tostring(root, encoding="unicode"))
