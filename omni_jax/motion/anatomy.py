"""Find the arms and legs in a rig. Its shape decides, and its names help: the same name means different joints.

A limb is two long, straight bones of like length that bend between them, and it has a twin on the other side.
"""

import re
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import unit
from omni_jax.motion.bvh import END_SITE
from omni_jax.motion.rig import Rig
from omni_jax.motion.skeletons import ARM, LEG, SIDES, chain
from omni_jax.names import side_of, words

_LIMB_JOINTS = tuple(name for side in SIDES for name in chain(side, LEG[:3] + ARM))
_MOST_STEPS, _CANDIDATES = 6, 80
"""Joints along one bone, with those that only twist it, and limbs that are tried against each other."""
_ANKLE, _WRIST = re.compile("foot|ankle"), re.compile("hand|wrist")
_NO_END = re.compile(r"toe|ball|heel|finger|thumb|index|middle|ring|pinky|little|twist|\b(ik|end|nub|tip)\b")
_FINGERS = ("index|fore ?finger|finger 1", "mid|finger 2", "pinky|little|finger 4")
_HELP = "name its joints in a --joint-map file"


class _Limb(NamedTuple):
    joints: tuple[int, int, int]
    bones: np.ndarray
    merit: float


class _Pair(NamedTuple):
    limbs: tuple[_Limb, _Limb]
    merit: float

    @property
    def joints(self) -> np.ndarray:
        return np.array([limb.joints for limb in self.limbs])

    @property
    def length(self) -> float:
        return self.limbs[0].bones.sum()


def _said(rig: Rig, joint: int) -> str:
    return " ".join(words(rig.names[joint]))


def _as_an_end(rig: Rig, joint: int) -> float:
    """How much its name speaks for a joint as an ankle or a wrist."""
    said = _said(rig, joint)
    return 0.6 if _NO_END.search(said) else 2.0 if _ANKLE.search(said) or _WRIST.search(said) else 1.0


def _stretches(rig: Rig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each joint up by each number of steps: the joint there, the distance, and how unlike one bone the way is."""
    parents, points = np.array(rig.parents), rig.glimpses
    tops, path, rows = np.arange(len(parents)), 0.0, []
    for _ in range(_MOST_STEPS):
        above = np.where(tops < 0, -1, parents[tops])
        path, tops = path + np.linalg.norm(points[:, above] - points[:, tops], axis=2), above
        chord = np.linalg.norm(points[:, tops] - points, axis=2) + 1e-12
        fault = ((path - chord).mean(axis=0) + chord.std(axis=0)) / chord.mean(axis=0)
        rows.append((tops, chord.mean(axis=0), np.where(tops < 0, np.inf, fault)))
    return tuple(map(np.array, zip(*rows)))  # type: ignore[return-value]


def _limbs(rig: Rig) -> list[_Limb]:
    middles, lower, lower_fault = _stretches(rig)
    tops, upper, upper_fault = (each[:, middles] for each in (middles, lower, lower_fault))
    merits = (upper + lower) * np.exp(-np.abs(np.log(upper / lower / 1.1)) - 15 * (upper_fault + lower_fault))
    merits *= [_as_an_end(rig, joint) for joint in range(len(rig.names))]

    def limb(up: int, down: int, end: int) -> _Limb:
        joints = int(tops[up, down, end]), int(middles[down, end]), int(end)
        first, second = unit(np.diff(rig.glimpses[:, joints], axis=1)).swapaxes(0, 1)
        bends = np.linalg.norm(first - second, axis=1).max() > 0.02
        return _Limb(joints, np.array([upper[up, down, end], lower[down, end]]), merits[up, down, end] / (2 - bends))

    best = np.argsort(-merits, axis=None, kind="stable")[:_CANDIDATES]
    return [limb(*place) for place in zip(*np.unravel_index(best, merits.shape)) if merits[place] > 0]


def _apart(rig: Rig, first: _Limb, second: _Limb) -> bool:
    return first.joints[0] not in rig.lineage(second.joints[2]) and second.joints[0] not in rig.lineage(first.joints[2])


def _pairs(rig: Rig) -> list[_Pair]:
    """The best first. No two share a joint."""
    options = []
    for a, b in combinations(_limbs(rig), 2):
        unlike = np.abs(np.log(a.bones / b.bones)).max()
        if unlike < 0.25 and _apart(rig, a, b):
            width = rig.distance(a.joints[0], b.joints[0]) / a.bones.sum()
            if 0.05 < width < 1.5 and rig.fork(a.joints[0], b.joints[0]) >= 0:
                ours, theirs = (np.array([len(rig.lineage(joint)) for joint in each.joints]) for each in (a, b))
                unlike += 0.5 * np.abs(ours - theirs).sum() + 1e-3 * ours[0]  # of joints at one place, the highest
                options.append(_Pair((a, b), (a.merit + b.merit) * np.exp(-unlike)))
    chosen: list[_Pair] = []
    for pair in sorted(options, key=lambda pair: -pair.merit):
        if all(_apart(rig, limb, other) for limb in pair.limbs for each in chosen for other in each.limbs):
            chosen.append(pair)
    return chosen


def _legs_and_arms(rig: Rig) -> tuple[np.ndarray, np.ndarray]:
    """Each is (2 limbs, 3 joints), in no order of sides."""
    pairs = _pairs(rig)
    if len(pairs) < 2 or not 0.3 < pairs[1].length / pairs[0].length < 3 or pairs[1].merit < 0.1 * pairs[0].merit:
        raise InputError(f"its skeleton has no two legs and two arms that could be found; {_HELP}")
    if len(pairs) > 2 and pairs[2].merit > 0.55 * pairs[1].merit:
        ends = "; ".join(" and ".join(rig.names[end] for end in pair.joints[:, 2]) for pair in pairs[:4])
        raise InputError(f"its skeleton has more than four limbs, which end in {ends}; {_HELP}")

    def as_legs(pair: _Pair) -> tuple[int, int, float]:
        said = _said(rig, pair.joints[0, 2])
        named = bool(_ANKLE.search(said)) - bool(_WRIST.search(said))
        return named, -len(rig.lineage(rig.fork(*pair.joints[:, 0]))), pair.length

    arms, legs = sorted(pairs[:2], key=as_legs)
    return legs.joints, arms.joints


def find_toe(rig: Rig, knee: int, ankle: int) -> int | None:
    """The first joint that is well ahead of the ankle, on the way to the foot's furthest one."""
    shin, size = unit(rig.glimpses[:, ankle] - rig.glimpses[:, knee]), rig.distance(knee, ankle)

    def ahead(joint: int) -> float:
        return np.median(np.linalg.norm(np.cross(rig.glimpses[:, joint] - rig.glimpses[:, ankle], shin), axis=1)) / size

    on_foot = [joint for joint in rig.below(ankle) if ahead(joint) > 0.17 and rig.distance(ankle, joint) < size]
    return min({*rig.lineage(max(on_foot, key=ahead))} & {*on_foot}) if on_foot else None


def leftward(rig: Rig, legs: np.ndarray) -> np.ndarray:
    """(frames, 3): knees bend backward and toes point forward, each about an axis that points to the left."""
    total = np.zeros((len(rig.glimpses), 3))
    for hip, knee, ankle in legs[:, :3]:
        thigh, shin = unit(np.diff(rig.glimpses[:, [hip, knee, ankle]], axis=1)).swapaxes(0, 1)
        toe = find_toe(rig, knee, ankle)
        total += np.cross(thigh + (0 if toe is None else unit(rig.glimpses[:, toe] - rig.glimpses[:, ankle])), shin)
    return total


def _leftness(rig: Rig, legs: np.ndarray) -> float:
    """Above zero if the first leg is the left one. It is zero where the body does not show that."""
    across = unit(rig.glimpses[:, legs[0, 0]] - rig.glimpses[:, legs[1, 0]])
    leftness = (leftward(rig, legs) * across).sum(axis=1).mean()
    return leftness * (abs(leftness) > 0.15)


def _crossed(rig: Rig, legs: np.ndarray, arms: np.ndarray) -> bool:
    hips, shoulders = (rig.glimpses[:, each[0, 0]] - rig.glimpses[:, each[1, 0]] for each in (legs, arms))
    return bool((hips * shoulders).sum() < 0)


def _found(rig: Rig) -> dict[str, int]:
    legs, arms = _legs_and_arms(rig)
    named = side_of(rig.names[legs[0, 2]]) - side_of(rig.names[legs[1, 2]])
    if not (leftness := _leftness(rig, legs) or named):
        raise InputError(f"neither its names nor its pose show which side is the left; {_HELP}")
    legs = legs if leftness > 0 else legs[::-1]
    arms = arms[::-1] if _crossed(rig, legs, arms) else arms
    return dict(zip(_LIMB_JOINTS, np.hstack([legs, arms]).ravel().tolist()))


def find_limbs(rig: Rig, given: Mapping[str, int]) -> dict[str, int]:
    """The joint of each keypoint on the limbs. A foot may lack its toe. Those that are `given` stand."""
    joints = dict(given) if {*_LIMB_JOINTS} <= {*given} else _found(rig) | dict(given)
    legs, arms = (np.array([[joints[name] for name in chain(side, limb)] for side in SIDES]) for limb in (LEG[:3], ARM))
    for top, middle, end in (*legs, *arms):
        if not (top in rig.lineage(middle)[:-1] and middle in rig.lineage(end)[:-1]):
            names = ", ".join(rig.names[joint] for joint in (top, middle, end))
            raise InputError(f"the joint map makes a limb of {names}, which do not follow one another")
    if _leftness(rig, legs) < 0 or _crossed(rig, legs, arms):
        raise InputError("the joint map has left and right the other way round from the body")
    for side, (_, knee, ankle) in zip(SIDES, legs.tolist()):
        if (toe := find_toe(rig, knee, ankle)) is not None:
            joints.setdefault(f"{side}_toe", toe)
    return joints


def find_knuckles(rig: Rig, elbow: int, wrist: int) -> tuple[int, ...]:
    """The bases of the index, middle and little fingers, by their names. Some rigs also have joints inside the palm."""
    hand = [joint for joint in rig.below(wrist) if not rig.names[joint].endswith(END_SITE)]
    palm = 0.35 * rig.distance(elbow, wrist)
    fingers = [[joint for joint in hand if re.search(name, _said(rig, joint))] for name in _FINGERS]
    if not fingers[0] or not fingers[2]:
        return ()
    return tuple(min(each or fingers[0], key=lambda joint: abs(rig.distance(wrist, joint) - palm)) for each in fingers)
