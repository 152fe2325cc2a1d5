"""When and where the human's hands, feet, knees and seat touch the scene, in the unscaled source."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_closing, binary_opening, distance_transform_edt, gaussian_filter1d

from omni_jax.geometry.poses import into_frame, unit
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import FEET, PARTS
from omni_jax.scene.probe import UP, Probe, Spot, floor_under
from omni_jax.scene.scene import Body

_FINGER_REACH, _WRIST_REACH = 0.03, 0.06
_REACH = {"foot": 0.045, "knee": 0.07, "seat": 0.14}
"""Metres from the joint to just past the skin."""
_RESTING, _LEAST_SECONDS = 0.2, 0.15
"""A foot, a knee or the seat only brushes past, unless it is slower than these metres a second for this long."""
_BEHIND_PALM = 0.025
"""Metres. A capture can put the palm inside a thin part, and its surface is looked for from this far behind."""
_FLICKER = 0.07
"""Seconds. A shorter break does not end a phase."""
_LEVEL = 0.6
"""The least upward part of the normal of a surface that bears weight."""
_SMOOTH = 0.07
"""Seconds."""


@dataclass(frozen=True)
class Touches:
    """Arrays are (frames, PARTS, ...). Vectors are in the frame of the body of the part's nearest touch in time."""

    body: np.ndarray
    """A `Body`, or a further object's number."""
    nearest: np.ndarray
    """The frame of that touch."""
    seconds_away: np.ndarray
    """From it: zero during one, and infinite for a part that has none."""
    places: np.ndarray
    """On the surface."""
    normals: np.ndarray
    points: np.ndarray
    """The human's palms, toes and knees, and the point between the hips."""
    speeds: np.ndarray
    """Of those points over the body."""
    facing: np.ndarray
    """The cosine between a palm's normal and the way to its place. It is 1 where a hand has no axes, else 0."""

    @property
    def touched(self) -> np.ndarray:
        """The `Body` that each part touches in each frame."""
        return np.where(self.seconds_away == 0, self.body, Body.NONE)


class Source(NamedTuple):
    """The scene as the human met it."""

    ground: float
    terrain: Probe | None
    objects: tuple[Probe, ...]


class _Part(NamedTuple):
    """In the frame of one body."""

    kind: str
    point: np.ndarray
    joints: np.ndarray
    """(frames, joints, 3): the part touches when one of these is within `reach`."""
    reach: float
    inner: np.ndarray
    """A joint nearer the trunk, which is out in the open."""
    palm_normal: np.ndarray
    up: np.ndarray = UP

    def seen_from(self, poses: np.ndarray) -> _Part:
        points = np.stack([self.point, self.inner, self.point + self.palm_normal, self.point + UP], axis=1)
        point, inner, tip, top = into_frame(poses, points).swapaxes(0, 1)
        return _Part(self.kind, point, into_frame(poses, self.joints), self.reach, inner, tip - point, top - point)


def steady(flags: np.ndarray, fps: float) -> np.ndarray:
    return flags | binary_closing(flags.T, np.array([1] * (int(_FLICKER * fps) + 1), ndmin=flags.ndim)).T


def _hand(motion: Motion, side: int) -> _Part:
    skeleton, palm = motion.skeleton, motion.palms()[:, side]
    normal = np.cross(*motion.axes[:, side].swapaxes(0, 1)) * (1, -1)[side]
    _, elbow, wrist = motion.positions[:, skeleton.arms[side]].swapaxes(0, 1)
    if not skeleton.fingers:
        return _Part("hand", palm, np.stack([wrist, palm, 2 * palm - wrist], axis=1), _WRIST_REACH, elbow, normal)
    joints = motion.positions[:, [skeleton.arms[side][2], *skeleton.fingers[side]]]
    return _Part("hand", palm, joints, _FINGER_REACH, elbow, normal)


def _parts(motion: Motion) -> list[_Part]:
    hips, knees, _, toes = motion.positions[:, np.array(motion.skeleton.legs)].transpose(2, 1, 0, 3)
    chest = motion.positions[:, motion.skeleton.spine[-2]]
    others = [*zip(["foot"] * 2, toes, knees), *zip(["knee"] * 2, knees, hips), ("seat", hips.mean(axis=0), chest)]
    return [_hand(motion, side) for side in (0, 1)] + [
        _Part(kind, point, point[:, None], _REACH[kind], inner, 0 * point) for kind, point, inner in others
    ]


def _speeds(part: _Part, fps: float) -> np.ndarray:
    return np.linalg.norm(gaussian_filter1d(part.point, _SMOOTH * fps, axis=0, order=1, mode="nearest"), axis=1) * fps


def _spots(part: _Part, frames: np.ndarray, probe: Probe | None, ground: float) -> Spot:
    """The normal points to the part, so it is right on an edge, on a rod and on either side of a sheet."""
    seen_from = (part.point - _BEHIND_PALM * part.palm_normal)[frames]
    if probe is None:
        return floor_under(None, seen_from, ground)
    place, face = probe.nearest(seen_from)
    outward, inner_side = seen_from - place, ((part.inner[frames] - place) * face).sum(axis=1, keepdims=True)
    sunk = ((outward * face).sum(axis=1, keepdims=True) < 0.005) & (inner_side > 0)
    return Spot(place, np.where(sunk, face, unit(outward)))


def _touching(part: _Part, body: int, probe: Probe | None, ground: float, fps: float) -> np.ndarray:
    near = part.joints[..., 2] < ground + part.reach if probe is None else probe.within(part.joints, part.reach)
    touching = np.asarray(near.any(axis=1))
    if part.kind == "hand":
        return steady(touching, fps)
    touching &= _speeds(part, fps) < _RESTING
    if part.kind != "knee" and touching.any():
        up = np.broadcast_to(part.up, part.point.shape)[touching]
        upward = (_spots(part, touching, probe, ground).normal * up).sum(axis=1) > _LEVEL
        # A seat is sat on, and is no load held against the belly. Whether a foot is on a floor is for stance to say.
        touching[touching] = upward if part.kind == "seat" else ~upward | (body >= Body.OBJECT)
    return binary_opening(steady(touching, fps), np.ones(int(_LEAST_SECONDS * fps) + 1))


def _track(
    part: _Part, motion: Motion, source: Source, standing: np.ndarray, floor: Spot, told: np.ndarray
) -> tuple[np.ndarray, ...]:
    """One part's column of each of the fields of `Touches`. Where it is `standing`, it touches the `floor`.

    Where it is `told` to touch, that is the nearest body.
    """
    frames, fps = len(part.point), motion.fps
    views: dict[int, tuple[_Part, Probe | None]] = {Body.GROUND: (part, None)}
    if source.terrain is not None:
        views[Body.TERRAIN] = part, source.terrain
    for name, (poses, own) in enumerate(zip(motion.object_tracks, source.objects), start=Body.OBJECT):
        views[name] = part.seen_from(poses), own

    body, places, normals = np.full(frames, Body.NONE), floor.point.copy(), floor.normal.copy()
    gaps = np.full(frames, np.inf)
    for name, (seen, probe) in views.items():  # a later body wins, but of two objects the nearer
        found = _touching(seen, name, probe, source.ground, fps) & (told == 0)
        if (now := (found | (told > 0)) & ~standing).any():
            spots = _spots(seen, now, probe, source.ground)
            gap = np.linalg.norm(seen.point[now] - spots.point, axis=1)
            now[now] = wins = (gap < gaps[now]) | (body[now] < Body.OBJECT) & found[now]
            body[now], places[now], normals[now], gaps[now] = name, spots.point[wins], spots.normal[wins], gap[wins]
    body[standing] = np.where(floor.point[standing, 2] == source.ground, Body.GROUND, Body.TERRAIN)

    away, nearest = np.full(frames, np.inf), np.arange(frames)
    if body.any():
        away, (nearest,) = distance_transform_edt(body == Body.NONE, return_indices=True)
    body, places, normals = body[nearest], places[nearest], normals[nearest]
    points, palm_normals, speeds = part.point.copy(), part.palm_normal.copy(), _speeds(part, fps)
    for name, (seen, _) in views.items():
        own = body == name
        points[own], palm_normals[own], speeds[own] = seen.point[own], seen.palm_normal[own], _speeds(seen, fps)[own]
    facing = (part.kind == "hand" and not part.palm_normal.any()) - (palm_normals * normals).sum(axis=1)
    return body, nearest, away / fps, places, normals, points, speeds, facing[nearest]


def find_touches(motion: Motion, source: Source, planted: np.ndarray, floors: Spot, told: np.ndarray) -> Touches:
    """`floors` is what is under each foot, (frames, 2), and `told` is from `corrections.overrides`."""
    standing = np.zeros((len(planted), len(PARTS)), bool)
    standing[:, FEET] = planted
    columns = (
        _track(
            part, motion, source, standing[:, number], Spot(*(each[:, number % 2] for each in floors)), told[:, number]
        )
        for number, part in enumerate(_parts(motion))
    )
    return Touches(*(np.stack(field, axis=1) for field in zip(*columns)))
