"""Where a variant puts the object and the terrain. All is on the host, in the problem's world."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from omni_jax.geometry.poses import lowest_heights
from omni_jax.problem.object_path import at_rest, box_corners
from omni_jax.problem.problem import longer
from omni_jax.problem.variants import Variant
from omni_jax.pytrees import AnyArray, pytree
from omni_jax.scene.axes import object_axes, ordered, stretch_along, upright_axes
from omni_jax.scene.scene import Body

_UP = np.array([0.0, 0.0, 1.0])
_SHIFT_SECONDS, _YAW_SECONDS = 50 / 30, 25 / 30
"""The paper's time constants."""
_MOVED = 0.01
"""Metres from its first place at which an object has moved."""
_CARRIED = (0.3, 0.8)
"""Metres from the object between which the robot stops moving along with it."""
_CATCH_UP = 1.3
"""Seconds in which the robot gets there from where its feet are pinned."""
_SMOOTH = 0.3
"""Seconds."""


@pytree
class Placement:
    """One mesh in one variant."""

    stretch: AnyArray
    """(3, 3) on the vertices, in the mesh's frame."""
    world_from_mesh: AnyArray
    """(frames, 3, 4)."""


@pytree
class Change:
    """A variant as arrays."""

    terrain: Placement | None
    objects: tuple[Placement, ...]
    base_shift: AnyArray
    """(frames, 3): how far the terrain's change carries the robot."""
    hand_turns: AnyArray
    """(frames, hands): radians about the vertical by which the object's yaw turns each hand."""
    carry: AnyArray
    """(frames, 6): the shift and the turn of a base that moves along with the object."""
    caught_up: AnyArray
    """(frames,): from 0 to 1, how much of that the robot can have done."""
    near: AnyArray
    """(frames,): from 0 to 1, whether the robot is near enough to the object to mind its change."""
    grip: float = 1.0
    """A factor on the weight of the hands' touch."""

    @property
    def placements(self) -> dict[int, Placement]:
        """By `Body`, in the order of the problem's obstacles."""
        terrain: dict[int, Placement] = {} if self.terrain is None else {Body.TERRAIN: self.terrain}
        return terrain | dict(enumerate(self.objects, Body.OBJECT))


def _between(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values` where they are `known`, and straight lines in between."""
    frames = np.flatnonzero(known)
    return np.interp(np.arange(len(known)), frames, values[frames]) if len(frames) else np.zeros(len(known))


def _heading(toward: np.ndarray) -> np.ndarray:
    angle = np.arctan2(toward[1], toward[0])
    return np.array([np.cos(angle), np.sin(angle), 0])


def footing(bases: np.ndarray, soles: np.ndarray, planted: np.ndarray, fps: float) -> np.ndarray:
    """(frames, 3): the place under the base that the robot stands on. `soles` is the height of each foot."""
    height = _between(planted.max(axis=1), (soles * planted).sum(axis=1) / np.maximum(planted.sum(axis=1), 1))
    return np.column_stack([bases[:, :2], gaussian_filter1d(height, _SMOOTH * fps, mode="nearest")])


@dataclass(frozen=True)
class TerrainLayout:
    axes: np.ndarray
    fixed: np.ndarray
    """The point of the ground where the robot starts, which stays."""

    @staticmethod
    def of(outline: np.ndarray, start: np.ndarray) -> TerrainLayout:
        axes = upright_axes(outline, _UP)
        along = outline @ axes.T
        middle = (along.min(axis=0) + along.max(axis=0)) / 2 @ axes
        return TerrainLayout(ordered(axes, _heading(middle - start), _UP), start * [1, 1, 0])

    def stretch(self, variant: Variant) -> np.ndarray:
        return stretch_along(self.axes, (variant.terrain_depth, variant.terrain_width, variant.terrain_height))

    def shifts(self, variant: Variant, points: np.ndarray) -> np.ndarray:
        return (points - self.fixed) @ (self.stretch(variant) - np.eye(3))


@dataclass(frozen=True)
class ObjectLayout:
    outline: np.ndarray
    """About the object's centre."""
    path: np.ndarray
    """(frames, 3, 4): the nominal `world_from_mesh`."""
    axes: np.ndarray
    forward: np.ndarray
    bottom: np.ndarray
    """(frames,): the height of its lowest point."""
    support: np.ndarray
    """(frames, 3): the point of the terrain that it moves with: under it at rest, and under the robot when carried."""
    seconds_moved: np.ndarray
    """(frames,): the clock of the decay. It starts when the object first moves, and stops while it is left at rest."""
    grip: np.ndarray
    """(frames, hands): 1 while a hand holds it, fading to 0 around those times."""

    @staticmethod
    def of(outline: np.ndarray, path: np.ndarray, held: np.ndarray, footing: np.ndarray, fps: float) -> ObjectLayout:
        bottom = lowest_heights(outline, path[..., :3]) + path[:, 2, 3]
        corners = box_corners(outline, path)
        moved = np.logical_or.accumulate(np.linalg.norm(corners - corners[0], axis=1).max(axis=1) > _MOVED)
        resting = ~moved | at_rest(outline, path, fps, unless=held.max(axis=1))

        lowest = bottom.argmin() if held[0].any() else 0
        forward = _heading(path[0, :, 3] - footing[0])
        axes = ordered(object_axes(outline, path[lowest, 2, :3]), forward @ path[0, :, :3], path[lowest, 2, :3])
        on_support = resting & (
            ~held.any(axis=1) | (bottom < bottom.min() + _MOVED) & (bottom < footing[:, 2] + _MOVED)
        )
        support = np.column_stack([path[:, :2, 3], footing[:, 2] + _between(on_support, bottom - footing[:, 2])])
        grip = (2 * gaussian_filter1d(held * 1.0, _SMOOTH * fps, axis=0, mode="nearest")).clip(max=1)
        return ObjectLayout(outline, path, axes, forward, bottom, support, np.cumsum(~resting) / fps, grip)

    def yaws(self, variant: Variant) -> np.ndarray:
        return np.radians(variant.yaw) * np.exp(-self.seconds_moved / _YAW_SECONDS)

    def shifts(self, variant: Variant) -> np.ndarray:
        offset = variant.forward * self.forward + variant.left * np.cross(_UP, self.forward)
        return offset * np.exp(-self.seconds_moved[:, None] / _SHIFT_SECONDS)

    def nearness(self, bases: np.ndarray) -> np.ndarray:
        away = np.linalg.norm((bases - self.path[..., 3])[:, :2], axis=1) - np.linalg.norm(self.outline, axis=1).max()
        return np.interp(away, _CARRIED, [1, 0])

    def carry(self, variant: Variant, bases: np.ndarray) -> np.ndarray:
        """(frames, 6): how a robot next to it moves along. Started so, its arms are already around the right parts."""
        arms, share = (bases - self.path[..., 3]) * (1 - _UP), self.nearness(bases)[:, None]
        turns = share * self.yaws(variant)[:, None] * _UP
        return np.hstack([share * self.shifts(variant) + Rotation.from_rotvec(turns).apply(arms) - arms, turns])

    def place(self, variant: Variant, terrain: TerrainLayout | None, frames: slice = slice(None)) -> Placement:
        """Its lowest point keeps its height over the support, whatever its size."""
        stretch = stretch_along(self.axes, (variant.object_depth, variant.object_width, variant.object_height))
        rotations = Rotation.from_rotvec(self.yaws(variant)[frames, None] * _UP).as_matrix() @ self.path[frames, :, :3]
        centres = self.path[frames, :, 3] + self.shifts(variant)[frames]
        centres[:, 2] = self.bottom[frames] - lowest_heights(self.outline, rotations @ stretch)
        if terrain is not None:
            centres += terrain.shifts(variant, self.support[frames])
        return Placement(stretch, np.concatenate([rotations, centres[..., None]], axis=2))


@dataclass(frozen=True)
class Layout:
    """What a clip's variants are made from. Its arrays have the clip's real frames."""

    footing: np.ndarray
    terrain: TerrainLayout | None
    objects: tuple[ObjectLayout, ...]
    """A variant changes the first. The others only move with the terrain."""
    fps: float

    def change(self, variant: Variant) -> Change:
        """Padded as the problem is."""
        frames = len(self.footing)
        terrain, base_shift, hand_turns = None, np.zeros((frames, 3)), np.zeros((frames, 2))
        carry, near = np.zeros((frames, 6)), np.ones(frames)
        if self.terrain is not None:
            moved = np.c_[np.eye(3), self.terrain.shifts(variant, np.zeros(3))]
            terrain = Placement(self.terrain.stretch(variant), longer(np.broadcast_to(moved, (frames, 3, 4))))
            base_shift = self.terrain.shifts(variant, self.footing)
        own = [variant, *[variant.limited_to(["terrain"])] * len(self.objects)]
        placed = (layout.place(each, self.terrain) for layout, each in zip(self.objects, own))
        objects = tuple(Placement(each.stretch, longer(each.world_from_mesh)) for each in placed)
        if self.objects:
            hand_turns = self.objects[0].yaws(variant)[:, None] * self.objects[0].grip
            carry, near = self.objects[0].carry(variant, self.footing), self.objects[0].nearness(self.footing)
        caught_up = np.sin(np.minimum(np.arange(frames) / (_CATCH_UP * self.fps), 1) * np.pi / 2) ** 2
        return Change(terrain, objects, *longer((base_shift, hand_turns, carry, caught_up, near)))
