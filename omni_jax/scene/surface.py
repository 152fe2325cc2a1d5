"""A mesh on the device: the signed distance of any point, from the true triangles near it."""

from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, Int

from omni_jax.geometry.triangles import nearest_to_origin
from omni_jax.geometry.vectors import Pose, Vec3, argmin, fold, pick, select, stage
from omni_jax.pytrees import AnyArray, pytree

CANDIDATES, PEAKS = 12, 128
_MAJORITY = 0.2


@pytree
class Surface:
    """A grid whose every node lists the triangles nearest to it. Arrays are padded, so most meshes share a program."""

    triangles: Float[AnyArray, "faces 10"]
    """Three corners, then the number of the face's part."""
    lists: Int[AnyArray, "lists CANDIDATES"]
    cells: Int[AnyArray, " nodes"]
    """For each node, twice the number of its list, plus one if points near it may be inside the mesh."""
    peaks: Float[AnyArray, "regions 3 PEAKS"]
    """For each small region of the surface, the points around it that stick out."""
    region_of_list: Int[AnyArray, " lists"]
    has_peaks: Bool[AnyArray, ""]
    """False for terrain of closed parts with large faces, on which a local search is not fooled."""
    nodes: Int[AnyArray, "3"]
    corner: Float[AnyArray, "3"]
    spacing: Float[AnyArray, ""]
    centre: Float[AnyArray, "3"]
    on_ground: Bool[AnyArray, ""] | bool
    """Terrain, as against an object."""
    stretch: tuple[Pose, Pose] | None = None
    """A linear map on the mesh, and its inverse transposed. The tables stay, so all sizes of a mesh share them."""

    def stretched(self, matrix: Float[AnyArray, "3 3"]) -> Surface:
        zero = Vec3.of(jnp.zeros(3))
        x, y, z = (Vec3.of(matrix[:, i]) for i in range(3))
        a, b, c = (each * (1 / x.dot(y.cross(z))) for each in (y.cross(z), z.cross(x), x.cross(y)))
        return replace(self, stretch=stage((Pose(x, y, z, zero), Pose(a, b, c, zero))), centre=matrix @ self.centre)

    def from_table(self, points: Vec3) -> Vec3:
        return points if self.stretch is None else self.stretch[0].rotate(points)

    def to_table(self, points: Vec3) -> Vec3:
        return points if self.stretch is None else self.stretch[1].unrotate(points)


class Hit(NamedTuple):
    distance: Array
    """Negative inside."""
    normal: Vec3
    """The direction in which the distance grows."""
    facing: Vec3
    """The nearest triangle's normal, on the side that is outside."""
    corners: tuple[Vec3, ...]
    """The nearest triangle."""


def _rows(table: AnyArray, index: Array) -> Array:
    """`table[index]`, with the table's columns on the first axis."""
    return stage(jnp.moveaxis(stage(jnp.asarray(table).at[index].get(mode="promise_in_bounds")), -1, 0))


def _corners(surface: Surface, rows: Array) -> tuple[Vec3, ...]:
    return tuple(surface.from_table(Vec3.of(rows[first : first + 3])) for first in (0, 3, 6))


def _cells(surface: Surface, points: Vec3) -> Array:
    place = (surface.to_table(points).stack() - surface.corner[:, None]) / surface.spacing
    i, j, k = jnp.clip(jnp.round(place).astype(jnp.int32), 0, surface.nodes[:, None] - 1)
    node = (i * surface.nodes[1] + j) * surface.nodes[2] + k
    return stage(jnp.asarray(surface.cells)[node])


def peaks_near(surface: Surface, points: Vec3) -> Vec3:
    """(points, PEAKS), in the mesh's frame."""
    region = jnp.asarray(surface.region_of_list)[_cells(surface, points) >> 1]
    return surface.from_table(Vec3(*stage(jnp.unstack(jnp.asarray(surface.peaks)[region], axis=1))))


def nearest(surface: Surface, points: Vec3, candidates: int = CANDIDATES) -> Hit:
    """The nearest triangle to each point of a flat list, in the mesh's frame.

    It is exact near the surface. Far from it, or with fewer candidates, the distance can be a cell or two too long.
    """
    cell = _cells(surface, points)
    faces = _rows(surface.lists, cell >> 1)[:candidates]

    def measure(rows: Array) -> tuple[Vec3, Array, Vec3, Array]:
        a, b, c = stage([corner - points for corner in _corners(surface, rows)])
        found, area = nearest_to_origin(a, b, c), (b - a).cross(c - a)
        return -found.point, found.on_face, area, -area.unit().dot(a)

    rows = _rows(surface.triangles, faces)
    offset, on_face, across, height = measure(rows)
    distance, on_face, area, height = stage((offset.norm(), on_face, across.norm(), height))
    # Faces that share the nearest edge tie. The one that faces the point most squarely has the right sign.
    rank = stage(distance - 1e-2 * jnp.abs(height))
    closest = argmin(rank, 0)
    own_part = rows[9] == stage(pick(rows[9], closest))
    # Scans have fins and folds, so one face proves nothing: its part's faces vote, roughly by their solid angles.
    vote = height / (distance + 1e-9) * area / (area + 8 * distance**2 + 1e-20)
    inside = fold(jnp.add, stage(jnp.where(own_part, vote + _MAJORITY * jnp.abs(vote), 0))) < 0
    inside &= pick(stage(height < -0.3 * jnp.maximum(distance - surface.spacing, 0)), closest)
    # Where closed parts overlap, a point inside one is inside, however near it is to the outside of another.
    other = argmin(stage(jnp.where(own_part, jnp.finfo(jnp.float32).max, rank)), 0)
    in_other = ~inside & pick(stage(~own_part & on_face & (height < 0) & (rows[9] > 0)), other)

    face, inside = stage(
        (pick(faces, stage(jnp.where(in_other, other, closest))), (inside | in_other) & (cell & 1 == 1))
    )
    rows = _rows(surface.triangles, face)
    offset, on_face, across, height = stage(measure(rows))
    side = jnp.where(inside | (height >= 0), 1.0, -1.0)
    facing, by_plane = across.unit() * side, on_face | inside | (offset.norm() < 1e-6)
    distance = jnp.where(by_plane, side * height, offset.norm())
    return stage(Hit(distance, select(by_plane, facing, offset.unit()), facing, _corners(surface, rows)))
