"""Find a humanoid's legs and arms in its kinematic tree, from shape and mass. Names only tell left from right."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, compress
from typing import NamedTuple

import mujoco
import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import IDENTITY, even_directions, unit
from omni_jax.names import side_of, words
from omni_jax.robot.mjcf import Linkage, collision_geoms, geom_core, visual_geoms

_UNLIKE = 0.35
"""How much two twin limbs may differ, as the log of a ratio. They may carry different hands."""
_MIDDLE, _TOE = 0.41, 0.06
"""Shares of a limb's length: from its top to its knee or elbow, and the least from its ankle to a toe's joint."""
_FINGER_WORDS = {"finger", "thumb", "index", "gripper", "jaw"}


@dataclass(frozen=True, eq=False)
class Figure:
    """A model as it is drawn. Arrays have an entry for each link, in the frame that `world_from_root` gives."""

    linkage: Linkage
    world_from_root: np.ndarray
    """A quaternion."""

    def posed(self, joints: np.ndarray | None = None) -> mujoco.MjData:
        model, data = self.linkage.model, mujoco.MjData(self.linkage.model)
        data.qpos = np.r_[0, 0, 0, self.world_from_root, model.qpos0[7:] if joints is None else joints]
        mujoco.mj_kinematics(model, data)
        return data

    @cached_property
    def data(self) -> mujoco.MjData:
        return self.posed()

    @property
    def anchors(self) -> np.ndarray:
        return self.data.xanchor

    @cached_property
    def axes(self) -> np.ndarray:
        """Zero for a slide."""
        return self.data.xaxis * np.r_[False, self.linkage.tree.turn_axes.any(axis=1)][:, None]

    def link_of(self, geom: int) -> int:
        return self.linkage.bodies[self.linkage.model.geom_bodyid[geom]][0]

    def core(self, geom: int) -> tuple[np.ndarray, float]:
        points, radius = geom_core(self.linkage.model, geom)
        return points @ self.data.geom_xmat[geom].reshape(3, 3).T + self.data.geom_xpos[geom], radius

    def surface(self, geoms: list[int]) -> np.ndarray:
        ball = even_directions(64)
        parts = [(points[:, None] + r * ball).reshape(-1, 3) if r else points for points, r in map(self.core, geoms)]
        return np.vstack([np.zeros((0, 3)), *parts])

    @cached_property
    def points(self) -> list[np.ndarray]:
        """On all of each link's shapes, visual ones too."""
        geoms = [*collision_geoms(self.linkage.model), *visual_geoms(self.linkage.model)]
        return [self.surface([g for g in geoms if self.link_of(g) == link]) for link in range(len(self.anchors))]

    def below(self, link: int) -> list[int]:
        """With the link itself."""
        return np.flatnonzero(self.linkage.tree.moves[self.linkage.tree.dof_links == link][0]).tolist()

    def points_below(self, link: int) -> np.ndarray:
        return np.vstack([self.anchors[link], *(self.points[each] for each in self.below(link))])

    def children(self, link: int) -> list[int]:
        return [child for child, parent in enumerate(self.linkage.tree.parents) if child and parent == link]

    @cached_property
    def reach(self) -> np.ndarray:
        """From each link's joint, along the tree, to the furthest point."""
        reach = np.array([np.linalg.norm(p - a, axis=1).max(initial=0) for p, a in zip(self.points, self.anchors)])
        for link, parent in reversed(list(enumerate(self.linkage.tree.parents))):
            reach[parent] = max(reach[parent], reach[link] + np.linalg.norm(self.anchors[link] - self.anchors[parent]))
        return reach

    def body(self, link: int) -> int:
        return int(self.linkage.model.jnt_bodyid[link])

    def mass(self, link: int) -> float:
        return float(self.linkage.model.body_subtreemass[self.body(link)])

    def bulk(self, link: int) -> np.ndarray:
        return np.array([self.reach[link] + 1e-9, self.mass(link)])

    def name(self, link: int) -> str:
        return f"{self.linkage.model.joint(link).name} {self.linkage.model.body(self.body(link)).name}"


class Limb(NamedTuple):
    """Links, from the trunk outward."""

    upper: list[int]
    """Those of the hip or the shoulder."""
    middle: int
    """The knee or the elbow."""
    lower: list[int]
    """Those of the ankle or the wrist, which may be none."""

    @property
    def links(self) -> list[int]:
        return [*self.upper, self.middle, *self.lower]


class Humanoid(NamedTuple):
    figure: Figure
    """With X forward and Z up."""
    legs: list[Limb]
    arms: list[Limb]


def _twins(figure: Figure) -> list[tuple[int, int]]:
    """The first links of like branches, the longest first."""

    def unlike(pair: tuple[int, int]) -> float:
        return np.abs(np.log(figure.bulk(pair[0]) / figure.bulk(pair[1]))) @ [1, 0.5]

    branches = [[c for c in figure.children(link) if figure.children(c)] for link in range(len(figure.anchors))]
    chosen: list[tuple[int, int]] = []
    for pair in sorted((pair for each in branches for pair in combinations(each, 2)), key=unlike):
        if unlike(pair) < _UNLIKE and not {*pair} & {link for each in chosen for link in each}:
            chosen.append(pair)
    inside = {link for pair in chosen for top in pair for link in figure.below(top)[1:]}
    return sorted((pair for pair in chosen if pair[0] not in inside), key=lambda pair: -figure.reach[pair[0]])


def _legs_and_arms(figure: Figure) -> tuple[tuple[int, int], tuple[int, int]]:
    twins = _twins(figure)
    twins = [pair for pair in twins if figure.reach[pair[0]] > 0.35 * figure.reach[twins[0][0]]]
    if len(twins) != 2:
        names = "; ".join(" and ".join(figure.linkage.model.joint(link).name for link in pair) for pair in twins)
        raise InputError(
            f"it is no humanoid with two legs and two arms: it has {2 * len(twins)} limbs in like pairs"
            + f", which start at {names}" * bool(twins)
        )
    arms, legs = sorted(twins, key=lambda pair: figure.mass(pair[0]))
    if np.allclose(figure.bulk(arms[0]), figure.bulk(legs[0]), rtol=0.02):
        raise InputError("it is no humanoid: its four limbs are alike")
    return legs, arms


def _upright(figure: Figure, legs: tuple[int, int], arms: tuple[int, int]) -> Figure:
    """Turned so that the first leg is on the left. Models are drawn along their root's axes, in any order."""

    def along_an_axis(direction: np.ndarray) -> np.ndarray:
        return np.sign(direction) * (np.arange(3) == np.abs(direction).argmax())

    left = along_an_axis(np.subtract(*(figure.points_below(leg).mean(axis=0) for leg in legs)))
    up = along_an_axis((figure.anchors[[*arms]] - figure.anchors[[*legs]]).sum(axis=0) * (left == 0))
    turn = np.empty(4)
    mujoco.mju_mat2Quat(turn, np.array([np.cross(left, up), left, up]).ravel())
    return replace(figure, world_from_root=turn)


def _chain(figure: Figure, top: int, merit: np.ndarray) -> list[int]:
    chain = [top]
    while children := figure.children(chain[-1]):
        chain.append(max(children, key=lambda child: merit[child]))
    return chain


def _split(figure: Figure, chain: list[int]) -> Limb:
    """The knee or the elbow has a long lever on both sides of its axis, and is a little short of halfway along."""
    points = figure.points_below(chain[0])
    ends = figure.anchors[chain[0]], points[np.linalg.norm(points - figure.anchors[chain[0]], axis=1).argmax()]
    levers = np.min([np.linalg.norm(np.cross(e - figure.anchors[chain], figure.axes[chain]), axis=1) for e in ends], 0)
    astray = np.abs(1 - figure.reach[chain] / figure.reach[chain[0]] - _MIDDLE) - 0.01 * levers / figure.reach[chain[0]]
    if not (middle := int(np.where(levers > 0.5 * levers.max(), astray, 1).argmin())):
        raise InputError(f"its limb at {figure.linkage.model.joint(chain[0]).name} has no knee or elbow")
    return Limb(chain[:middle], chain[middle], chain[middle + 1 :])


def _with_a_shape(figure: Figure, limb: Limb) -> Limb:
    """It ends at its last link that has one."""
    while limb.lower and len(figure.points_below(limb.lower[-1])) == 1:
        limb = limb._replace(lower=limb.lower[:-1])
    return limb


def _leg(figure: Figure, top: int) -> Limb:
    """It ends before a toe, which pitches as the ankle does, but well ahead of it."""
    depths = np.array([-figure.points_below(link)[:, 2].min() for link in range(len(figure.anchors))])
    limb = _split(figure, _chain(figure, top, depths))
    pitching = [link for link in limb.lower if abs(figure.axes[link, 1]) > 0.8]
    ahead = np.abs(figure.anchors[pitching, 0] - figure.anchors[pitching[:1], 0]) / figure.reach[top]
    toe = min(compress(pitching, ahead > _TOE), default=len(figure.anchors))
    return _with_a_shape(figure, limb._replace(lower=[link for link in limb.lower if link < toe]))


def _arm(figure: Figure, top: int) -> Limb:
    """It ends after three joints of a wrist, or where it branches into fingers."""
    parents = figure.linkage.tree.parents
    from_parent = np.linalg.norm(figure.anchors - figure.anchors[[*parents]], axis=1)
    limb = _split(figure, _chain(figure, top, from_parent + figure.reach))

    def is_finger(link: int) -> bool:
        others = [each for each in figure.children(parents[link]) if each != link]
        named = _FINGER_WORDS & {*words(figure.linkage.model.joint(link).name)}
        return bool(named) or not figure.axes[link].any() or any(3 * figure.mass(e) > figure.mass(link) for e in others)

    count = [*map(is_finger, limb.lower[:3]), True].index(True)
    return _with_a_shape(figure, limb._replace(lower=limb.lower[:count]))


def _first_is_left(figure: Figure, legs: tuple[int, int]) -> bool:
    """Without names, by the feet, which stick out further in front."""
    named = sum(sign * side_of(figure.name(link)) for sign, leg in zip((1, -1), legs) for link in figure.below(leg))
    foot = _leg(figure, legs[0]).links[-1]
    along = (figure.points_below(foot) - figure.anchors[foot])[:, 0]
    overhang = (along.max() + along.min()) * (abs(along.max() + along.min()) > 0.02 * figure.reach[legs[0]])
    faces_x = unit(figure.data.xmat[figure.body(0)].reshape(3, 3).sum(axis=1))[0]
    return (named or overhang or faces_x) > 0


def find_humanoid(linkage: Linkage) -> Humanoid:
    figure = Figure(linkage, IDENTITY[3:])
    legs, arms = _legs_and_arms(figure)
    legs = legs if _first_is_left(_upright(figure, legs, arms), legs) else legs[::-1]
    figure = _upright(figure, legs, arms)
    ordered = sorted(arms, key=lambda arm: -figure.anchors[figure.below(arm), 1].mean())
    return Humanoid(figure, [_leg(figure, leg) for leg in legs], [_arm(figure, arm) for arm in ordered])
