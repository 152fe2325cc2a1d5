"""Find a hand's fingers, pads and side, or a gripper's jaws, from its shapes and joints alone.

A wrist's frame has z along the fingers and x out of the palm, so y is toward a right hand's thumb.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import IDENTITY, frame_from, placed, square, unit
from omni_jax.hands.robots.servos import Part
from omni_jax.robot.mjcf import joint_ranges
from omni_jax.robot.tree import Sites

_ONE_JOINT = 0.02
"""Metres within which two axes are one knuckle's."""
_PARALLEL, _SNAP = 0.95, 0.9
_TOWARD_TIP = 0.4
"""How far a pad leans from the finger's underside to its tip."""
_FLAT, _FROM_TIP = 1e-3, 0.012
"""Metres: how far below a face's highest point the face still is, and how far a jaw's pad is from its end."""


class Finger(NamedTuple):
    human: int
    """From 0 for the thumb to 4 for the little finger."""
    points: Sites
    """The knuckle, two joints and the tip. A jaw has its pad four times."""
    pad: Sites
    normal: np.ndarray
    """Out of the pad, in its link's frame."""


@dataclass(frozen=True, eq=False)
class Hand:
    part: Part
    side: str | None
    """None for a gripper, which serves either."""
    fingers: tuple[Finger, ...]
    """The thumb first."""
    root_from_wrist: np.ndarray
    rest_pose: np.ndarray
    """Open, and bent a little."""

    def in_wrist(self, sites: Sites) -> np.ndarray:
        """(sites, 3) at rest."""
        return placed(np.linalg.inv(self.root_from_wrist), _Posed.of(self.part, self.rest_pose).locate(sites))


class _Posed(NamedTuple):
    part: Part
    links: np.ndarray
    """(links, 3, 4), in the root's frame."""

    @staticmethod
    def of(part: Part, joints: np.ndarray) -> _Posed:
        count = len(part.linkage.tree.parents)
        qpos = np.r_[IDENTITY, part.couplings.applied(joints)][None]
        return _Posed(part, part.linkage.site_poses(Sites(tuple(range(count)), np.zeros((count, 3))), qpos)[0])

    def locate(self, sites: Sites) -> np.ndarray:
        return placed(self.links[[*sites.links]], np.asarray(sites.offsets)[:, None])[:, 0]

    def site(self, link: int, point: np.ndarray) -> Sites:
        return Sites((link,), ((point - self.links[link, :, 3]) @ self.links[link, :, :3])[None])

    def axis(self, link: int) -> np.ndarray:
        return self.links[link, :, :3] @ np.asarray(self.part.linkage.tree.turn_axes[link - 1])

    def skin(self, link: int, direction: np.ndarray | float = 0.0) -> np.ndarray:
        """The vertices of a link's shapes, with the round ones grown in one direction."""
        linkage = self.part.linkage
        if not (shapes := [each for each in linkage.shapes() if each.link == link]):
            raise InputError(f"its body {linkage.model.body(linkage.link_bodies[link]).name} has no collision shape")
        return np.vstack([placed(self.links[link], each.vertices) + each.radius * direction for each in shapes])

    def face(self, link: int, direction: np.ndarray, depth: float = _FLAT) -> np.ndarray:
        """The points of a link that stick out furthest."""
        skin = self.skin(link, direction)
        return skin[skin @ direction > (skin @ direction).max() - depth]


def _chains(part: Part) -> list[list[int]]:
    """The links from below the root to each end."""
    tree = part.linkage.tree
    ends = [link for link in range(1, len(tree.parents)) if link not in tree.parents]
    return [tree.dof_links[tree.moves[:, end] & (tree.dof_links > 0)].tolist() for end in ends]


def _tip(posed: _Posed, link: int) -> np.ndarray:
    along = unit(posed.skin(link).mean(axis=0) - posed.links[link, :, 3])
    return posed.face(link, along).mean(axis=0)


def _finger(posed: _Posed, chain: list[int], human: int, bends: np.ndarray) -> Finger:
    """A finger starts at its first joint that bends it as its last one does. A thumb starts at its first."""
    end, tip, origins = chain[-1], _tip(posed, chain[-1]), posed.links[..., 3]
    while human and abs(posed.axis(chain[0]) @ posed.axis(end)) < _PARALLEL:
        chain = chain[1:]
    joints = [link for link, below in pairwise(chain) if np.linalg.norm(origins[link] - origins[below]) > _ONE_JOINT]
    stops = [(link, origins[link]) for link in (*joints, end)]
    stops = stops[:1] + stops[1:][-2:]
    while len(stops) < 3:
        stops.append((end, (stops[-1][1] + tip) / 2))
    along = unit(tip - origins[end])
    normal = unit(unit(np.cross(bends[end - 1] * posed.axis(end), along)) + _TOWARD_TIP * along)
    return Finger(
        human,
        Sites.join([posed.site(*stop) for stop in (*stops, (end, tip))]),
        posed.site(end, posed.face(end, normal).mean(axis=0)),
        normal @ posed.links[end, :, :3],
    )


def _wrist(posed: _Posed, along: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """At the middle of the root's rear end, which is where a flange meets it."""

    def snapped(axis: np.ndarray) -> np.ndarray:
        return np.sign(axis) * (np.abs(axis) > _SNAP) if np.abs(axis).max() > _SNAP else axis

    axes = frame_from(snapped(unit(along)), snapped(unit(normal)))
    rear = posed.face(0, -axes[:, 2], 5 * _FLAT) @ axes
    middle = (rear.min(axis=0) + rear.max(axis=0)) / 2
    return square(np.c_[axes, axes @ np.r_[middle[:2], rear[:, 2].min()]])


def _gripper(part: Part, lower: np.ndarray, upper: np.ndarray) -> Hand:
    ends = [_Posed.of(part, each) for each in (lower, upper)]
    if len(leaves := [chain[-1] for chain in _chains(part)]) < 2:
        raise InputError("it has neither two jaws nor a thumb and fingers")
    jaws = sorted(leaves, key=lambda link: -np.linalg.norm(ends[0].skin(link), axis=1).max())[:2]
    middles = np.array([[end.skin(jaw).mean(axis=0) for jaw in jaws] for end in ends])
    opened = int(np.linalg.norm(middles[:, 0] - middles[:, 1], axis=1).argmax())
    posed = ends[opened]
    wrist = _wrist(posed, middles[opened].mean(axis=0), middles[opened, 0] - middles[opened, 1])

    def jaw(human: int, link: int, inward: np.ndarray) -> Finger:
        face, along = posed.face(link, inward), wrist[:3, 2]
        middle = face.mean(axis=0)
        pad = posed.site(link, middle + along * max(((face - middle) @ along).max() - _FROM_TIP, 0))
        return Finger(human, Sites.join([pad] * 4), pad, inward @ posed.links[link, :, :3])

    fingers = jaw(0, jaws[0], -wrist[:3, 0]), jaw(1, jaws[1], wrist[:3, 0])
    return Hand(part, None, fingers, wrist, part.couplings.applied((lower, upper)[opened]))


def find_hand(part: Part) -> Hand:
    """A model with one servo, or with two ends, is a parallel gripper."""
    (lower, upper), chains = joint_ranges(part.linkage.model), _chains(part)
    if part.linkage.model.nu == 1 or len(chains) < 3:
        return _gripper(part, lower, upper)
    if len(chains) > 5:
        raise InputError(f"it has {len(chains)} fingers, and a hand has at most 5")
    flat, bends = np.zeros_like(lower).clip(lower, upper), np.where(lower + upper < 0, -1, 1)
    posed = _Posed.of(part, flat)
    tips = np.array([_tip(posed, chain[-1]) for chain in chains])
    thumb = int(np.linalg.norm(tips - tips.mean(axis=0), axis=1).argmax())
    others = [_finger(posed, chain, 1, bends) for number, chain in enumerate(chains) if number != thumb]
    points = np.array([posed.locate(each.points) for each in others])
    facing = np.mean([posed.links[each.pad.links[0], :, :3] @ each.normal for each in others], axis=0)
    along = unit((points[:, 3] - points[:, 0]).mean(axis=0))
    wrist = _wrist(posed, along, facing - along * (facing @ along))
    thumbward = np.sign((tips[thumb] - points[:, 0].mean(axis=0)) @ wrist[:3, 1])
    order = np.argsort(-thumbward * points[:, 0] @ wrist[:3, 1])
    fingers = (
        _finger(posed, chains[thumb], 0, bends),
        *(others[each]._replace(human=human) for human, each in enumerate(order, 1)),
    )
    rest_pose = part.couplings.applied(flat + 0.4 * ((lower + upper) / 2 - flat))
    return Hand(part, "right" if thumbward > 0 else "left", fingers, wrist, rest_pose)
