"""What the human does in a clip: where the table is, and when each hand grasps or only touches the object."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_propagation, gaussian_filter1d, median_filter

from omni_jax.errors import InputError
from omni_jax.geometry.poses import as_matrices, into_frame, lowest_heights, square
from omni_jax.hands.clips.clip import HandClip, fingers_of
from omni_jax.hands.solid import Solid, solids_of
from omni_jax.problem.object_path import at_rest, box_corners
from omni_jax.scene.contacts import OPPOSITE
from omni_jax.timeline import runs

GRASPING, TOUCHING, LIFTED = 0.02, 0.012, 0.01
"""Metres from the surface within which a finger takes part in a grasp or touches, and over the table."""
_GAP, _SHORTEST = 0.4, 0.2
"""Seconds: a grasp that is lost for less goes on, and one that lasts less is a hand passing by."""
_SETTLING, _AHEAD = 0.2, 0.17
"""Seconds from the fingers' coming near until they are closed, and by which they are before the object moves."""
_MOVING, _LOST = 0.004, 0.08
_NO_TABLE, _SUNK = 0.15, 0.02
"""Metres: how far below everything a table goes that cannot be found, and how far an object may be in a given one."""


class Hold(NamedTuple):
    """A hand is closed on the object from `first` to `last`, both included."""

    side: str
    first: int
    last: int
    lifted: bool

    @property
    def frames(self) -> slice:
        return slice(self.first, self.last + 1)


class Nearness(NamedTuple):
    """Of the middles of each finger's three bones and of its tip: (frames, fingers, 4). In the object's frame."""

    distances: np.ndarray
    points: np.ndarray
    normals: np.ndarray

    @staticmethod
    def of(solid: Solid, keypoints: np.ndarray) -> Nearness:
        return Nearness(*solid.nearest(bone_points(keypoints)))

    def opposes(self, own: tuple[slice, slice], other: Nearness, others: tuple[slice, slice]) -> np.ndarray:
        """(frames,): whether some of its points and some of another's are near faces that look opposite ways."""
        first, second = (
            (each.normals * (each.distances < GRASPING)[..., None])[:, *part].reshape(len(self.distances), -1, 3)
            for each, part in ((self, own), (other, others))
        )
        return (first @ second.mT).min(axis=(1, 2)) < OPPOSITE


_THUMB, _OTHERS, _ALL = (slice(0, 1), slice(2, 4)), (slice(1, 5), slice(1, 4)), (slice(0, 5), slice(1, 4))


def bone_points(keypoints: np.ndarray) -> np.ndarray:
    fingers = fingers_of(keypoints)
    return np.concatenate([(fingers[..., 1:, :] + fingers[..., :-1, :]) / 2, fingers[..., 3:, :]], axis=-2)


@dataclass(frozen=True, eq=False)
class Episodes:
    """A clip in the table's frame, in which the table is the plane z = 0."""

    clip: HandClip
    origin: np.ndarray
    """Of that frame, in the given clip's world."""
    nearness: dict[str, Nearness]
    """By side, and empty without an object."""
    holds: tuple[Hold, ...]
    bases: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By side, the 4 × 4 pose of an arm's base where that is not to be chosen."""

    @cached_property
    def solids(self) -> list[Solid]:
        return solids_of(self.clip.meshes, self.clip.stretch)

    @cached_property
    def paths(self) -> list[np.ndarray]:
        """(frames, 4, 4) for each object."""
        return [square(as_matrices(poses)) for poses in self.clip.object_tracks]

    @property
    def objects(self) -> list[tuple[Solid, np.ndarray]]:
        return [*zip(self.solids, self.paths)]

    @cached_property
    def handled(self) -> np.ndarray:
        """(frames,): whether any hand grasps or touches."""
        return np.any([self.holding(side) | self.touching(side).any(axis=1) for side in self.clip.hands], axis=0)

    def holding(self, side: str) -> np.ndarray:
        frames = np.arange(self.clip.frames)
        own = [(frames >= hold.first) & (frames <= hold.last) for hold in self.holds if hold.side == side]
        return np.any([frames < 0, *own], axis=0)

    def touching(self, side: str) -> np.ndarray:
        """(frames, fingers): the tips that are on the object while the hand does not grasp it, nor is about to."""
        if side not in self.nearness:
            return np.zeros((self.clip.frames, 5), bool)
        near, width = self.nearness[side].distances, 2 * int(_SHORTEST * self.clip.fps / 2) + 1
        around = binary_propagation(
            self.holding(side), mask=self.holding(side) | (near.min(axis=(1, 2)) < 2 * GRASPING)
        )
        return median_filter(near[..., 3] < TOUCHING, (width, 1), mode="nearest") & ~around[:, None]


def bottoms(solid: Solid, poses: np.ndarray) -> np.ndarray:
    return lowest_heights(solid.mesh.outline, as_matrices(poses)[..., :3]) + poses[:, 2]


def _steady(chosen: np.ndarray, fps: float) -> np.ndarray:
    chosen = chosen.copy()
    for start, end in runs(~chosen):
        chosen[start:end] = end - start < _GAP * fps and start > 0 and end < len(chosen)
    for start, end in runs(chosen):
        chosen[start:end] = end - start >= min(_SHORTEST * fps, len(chosen))
    return chosen


def _table(clip: HandClip, grasped: np.ndarray) -> tuple[float, str]:
    """Where an object rests by itself, or in a hand before it is raised."""
    lowest = min(points[..., 2].min() for points in clip.hands.values())
    rests = []
    for solid, poses, held in zip(solids_of(clip.meshes, clip.stretch), clip.object_tracks, (grasped, False)):
        bottom, still = bottoms(solid, poses), at_rest(solid.mesh.outline, as_matrices(poses), clip.fps)
        raised = bottom.max() > bottom.min() + 3 * LIFTED and lowest > bottom.min() - LIFTED
        rests += [*bottom[still & (bottom < bottom.min() + _SUNK) & (~np.asarray(held) | raised)]]
        lowest = min(lowest, bottom.min())
    if rests:
        height = float(np.median([each for each in rests if each < min(rests) + LIFTED]))
        return height, f"the table is at {height:.3f} m, where an object rests"
    return lowest - _NO_TABLE, f"no object rests, so the table is put {_NO_TABLE:g} m below everything; or give --table"


def _on_table(solid: Solid, poses: np.ndarray, fps: float, given: bool) -> np.ndarray:
    """Nowhere in the table, and exactly on it where it rests within the capture's error."""
    bottom = bottoms(solid, poses)
    if given and bottom.min() < -_SUNK:
        raise InputError(f"an object goes {-100 * bottom.min():.0f} cm into the table that --table gives")
    resting = np.flatnonzero(at_rest(solid.mesh.outline, as_matrices(poses), fps) & (bottom < LIFTED / 2))
    drop = np.interp(np.arange(len(poses)), resting, bottom[resting]) if len(resting) else 0.0
    return poses - np.minimum(drop, bottom)[:, None] * np.eye(7)[2]


def _closed(start: int, end: int, corners: np.ndarray, fps: float) -> tuple[int, int]:
    """A run of grasping frames without the fingers' coming and going, but with all of the object's moving."""

    def margin(path: np.ndarray, room: int) -> int:
        """`path` starts `room` frames before the run."""
        moved = np.linalg.norm(path - path[0], axis=1).max(axis=1) > _MOVING
        return round(min(_SETTLING * fps, len(path) / 3, np.r_[moved, True].argmax() - room - _AHEAD * fps))

    reach = round(_SETTLING * fps)
    before, after = min(reach, start), min(reach, len(corners) - end)
    first = start and start + margin(corners[start - before : end], before)
    last = end - 1 - (end < len(corners)) * margin(corners[start : end + after][::-1], after)
    return max(first, 0), min(max(first, last), len(corners) - 1)


def _holds(side: str, grasping: np.ndarray, solid: Solid, poses: np.ndarray, fps: float) -> list[Hold]:
    lifted = bottoms(solid, poses) > LIFTED
    corners = gaussian_filter1d(box_corners(solid.mesh.outline, as_matrices(poses)), 0.02 * fps, axis=0, mode="nearest")
    closed = np.zeros(len(poses), bool)
    for start, end in runs(_steady(grasping, fps)):
        first, last = _closed(start, end, corners, fps)
        closed[first : last + 1] = True
    return [Hold(side, start, end - 1, bool(lifted[start:end].any())) for start, end in runs(closed).tolist()]


def _carrying(
    grasping: dict[str, np.ndarray], nearness: dict[str, Nearness], solid: Solid, poses: np.ndarray, fps: float
) -> dict[str, np.ndarray]:
    """Two hands on opposing faces of a lifted object grasp it too.

    An object that stays in the air beside a hand that has grasped it is still in that hand. If it moves there and no
    hand is seen to hold it, the tracker has lost the fingers, and the hand may be further off.
    """
    lifted = bottoms(solid, poses) > LIFTED
    if len(nearness) == 2:
        between = nearness["left"].opposes(_ALL, nearness["right"], _ALL)
        grasping = {side: own | binary_propagation(between & lifted, mask=between) for side, own in grasping.items()}
    unexplained = ~np.any([*grasping.values()], axis=0) & ~at_rest(solid.mesh.outline, as_matrices(poses), fps)
    reach = np.where(unexplained, _LOST, GRASPING)
    return {
        side: binary_propagation(own, mask=own | lifted & (nearness[side].distances.min(axis=(1, 2)) < reach))
        for side, own in grasping.items()
    }


def find_episodes(clip: HandClip) -> Episodes:
    """A grasp has the thumb and a finger on opposing faces."""
    solids, fps = solids_of(clip.meshes, clip.stretch), clip.fps
    nearness = {
        side: Nearness.of(solids[0], into_frame(clip.object_tracks[0], points))
        for side, points in clip.hands.items()
        if solids
    }
    grasping = {side: near.opposes(_THUMB, near, _OTHERS) for side, near in nearness.items()}
    height, note = (clip.table, "") if clip.table is not None else _table(clip, np.any([*grasping.values()], axis=0))
    middle = clip.object_tracks[0][0] if solids else np.mean([points[0, 0] for points in clip.hands.values()], axis=0)
    origin = np.r_[middle[:2], height]
    local = clip.moved(np.eye(3), -origin)
    tracks = tuple(_on_table(solid, poses, fps, not note) for solid, poses in zip(solids, local.object_tracks))
    local = replace(local, object_tracks=tracks, table=0.0, notes=clip.notes + (note,) * bool(note))
    grasping = _carrying(grasping, nearness, solids[0], tracks[0], fps) if solids else {}
    holds = [hold for side, own in grasping.items() for hold in _holds(side, own, solids[0], tracks[0], fps)]
    return Episodes(local, origin, nearness, tuple(sorted(holds, key=lambda hold: hold.first)))
