"""Whether an object can start where a variant puts it. No motion of the robot mends a bad first place."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from omni_jax.problem.layout import ObjectLayout, Placement, TerrainLayout
from omni_jax.problem.variants import Variant
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.samples import cover, exposed_cover, thinned

_FOOT_ROOM, _FOOT_HEIGHT = 0.075, 0.12
"""Metres around the line from heel to toe, and over it, that a foot and its ankle need."""
_SPACING = 0.02
TOLERANCE = 0.02
"""Metres by which an object may start further into the terrain, or off its support, than the nominal one does."""


@dataclass(frozen=True)
class FirstPlace:
    """In the problem's world."""

    layout: ObjectLayout
    terrain: TerrainLayout | None
    object_points: np.ndarray
    """About the object's centre: its surface, up to where a foot could meet it."""
    terrain_points: np.ndarray
    """And those of the other objects, where they start."""
    feet: np.ndarray
    """(feet, 2, 3): each heel and toe, where they start."""

    @staticmethod
    def of(
        layout: ObjectLayout, terrain: TerrainLayout | None, object: Mesh, others: list[Mesh], feet: np.ndarray
    ) -> FirstPlace:
        """`others` are the terrain and the other objects where they start, in the problem's world."""
        points = thinned(cover(object, _SPACING).points, _SPACING) - object.centre
        heights = points @ layout.path[0, 2, :3] + layout.path[0, 2, 3]
        around = np.vstack(
            [np.zeros((0, 3)), *(exposed_cover(m, 1.5 * _SPACING, on_ground=True).points for m in others)]
        )
        near = np.linalg.norm((around - layout.path[0, :, 3])[:, :2], axis=1) < 3 + 2 * np.abs(points).max()
        return FirstPlace(layout, terrain, points[heights < feet[..., 2].max() + 2 * _FOOT_HEIGHT], around[near], feet)

    def _placed(self, variant: Variant) -> Placement:
        return self.layout.place(variant, self.terrain, slice(1))

    def _foot_room(self, variant: Variant) -> float:
        placed, room = self._placed(variant), _FOOT_ROOM
        (pose,) = np.asarray(placed.world_from_mesh)
        points = self.object_points @ (pose[:, :3] @ placed.stretch).T + pose[:, 3]
        for heel, toe in self.feet:
            low, along = (points - heel)[points[:, 2] < heel[2] + _FOOT_HEIGHT, :2], (toe - heel)[:2]
            beside = low - np.clip(low @ along / (along @ along + 1e-12), 0, 1)[:, None] * along
            room = np.square(beside).sum(axis=1).min(initial=room**2) ** 0.5
        return room

    def _against_terrain(self, variant: Variant) -> np.ndarray:
        """How deep the terrain is in the object's bounding box, and how far the object is off what is under it."""
        placed, axes = self._placed(variant), self.layout.axes
        (pose,) = np.asarray(placed.world_from_mesh)
        outline = self.layout.outline @ np.asarray(placed.stretch)
        points = self.terrain_points - pose[:, 3]
        points += 0 if self.terrain is None else self.terrain.shifts(variant, self.terrain_points)
        local, box = points @ pose[:, :3] @ axes.T, outline @ axes.T
        depth = np.minimum(local - box.min(axis=0), box.max(axis=0) - local).min(axis=1).max(initial=0)
        support = points[np.linalg.norm(points[:, :2], axis=1) < 2 * _SPACING, 2].max(initial=-pose[2, 3])
        return np.array([depth, abs((outline @ pose[2, :3]).min() - support)])

    @cached_property
    def _nominal(self) -> tuple[float, np.ndarray]:
        return self._foot_room(Variant()), self._against_terrain(Variant())

    def terrain_miss(self, variant: Variant) -> float:
        """Metres by which the object starts further into the terrain, or off its support, than the nominal one."""
        if not len(self.terrain_points):
            return 0.0
        nominal = self._nominal[1]
        depth, gap = self._against_terrain(variant) - nominal
        return float(max(0, depth, gap * (nominal[1] < 2 * TOLERANCE)))

    def is_free(self, variant: Variant) -> bool:
        return self._foot_room(variant) >= self._nominal[0] and self.terrain_miss(variant) <= TOLERANCE
