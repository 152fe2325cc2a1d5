"""A mesh made ready for the device: the signed distance of any point, from the true triangles near it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from scipy.ndimage import distance_transform_edt

from omni_jax.errors import InputError
from omni_jax.geometry.triangles import nearest_to_origin
from omni_jax.geometry.vectors import Vec3, argmin, pick, select, stage
from omni_jax.pytrees import AnyArray, pytree
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.samples import cover, exposed

CANDIDATES = 12
_COARSEST = 0.04
"""Metres between the grid's nodes, at most, where memory allows."""
_MOST_NODES = 2**24
_MAJORITY = 0.2
_NO_FACE = [1e3] * 9 + [0]
"""Fills a short list: a face of no area, far from everything."""


@pytree
class Surface:
    """A grid whose every node lists the triangles nearest to it. Arrays are padded, so most meshes share a program."""

    triangles: Float[AnyArray, "faces 10"]
    """Three corners, then the number of the face's part."""
    lists: Int[AnyArray, "lists CANDIDATES"]
    list_of_node: Int[AnyArray, " nodes"]
    nodes: Int[AnyArray, "3"]
    corner: Float[AnyArray, "3"]
    spacing: Float[AnyArray, ""]
    centre: Float[AnyArray, "3"]


class Hit(NamedTuple):
    distance: Array
    """Negative inside."""
    normal: Vec3
    """The direction in which the distance grows."""
    facing: Vec3
    """The nearest triangle's normal, on the side that is outside."""
    corners: tuple[Vec3, Vec3, Vec3]
    """The nearest triangle."""


def _padded(array: np.ndarray, least: int, dtype: type) -> np.ndarray:
    size = least
    while size < len(array):
        size *= 4
    padded: np.ndarray = np.zeros((size, *array.shape[1:]), dtype)
    padded[: len(array)] = array
    return padded


def index_surface(mesh: Mesh, on_ground: bool) -> Surface:
    """List at each node the faces that touch its eight cells. Other nodes borrow the nearest such list."""
    low, size = mesh.vertices.min(axis=0), np.ptp(mesh.vertices, axis=0)
    spacing = min(_COARSEST, 1.2 * np.sqrt(mesh.areas.mean()))  # the cells around a node then hold about ten faces
    while np.prod(size / spacing + 8) > _MOST_NODES:
        spacing *= 1.2
    corner, nodes = low - 3.3 * spacing, (size / spacing + 8).astype(int)  # .3 keeps flat sides off the nodes

    samples = cover(mesh, 0.7 * spacing)
    samples = samples.where(exposed(mesh, samples, on_ground))
    if not len(samples.points):
        raise InputError("the terrain lies wholly under the ground, which is at z = 0")
    place = ((samples.points - corner) / spacing).astype(np.float32)
    cell, around, strides = place.astype(int), np.indices((2, 2, 2)).reshape(3, 8), [nodes[1] * nodes[2], nodes[2], 1]
    node = (cell @ strides)[:, None] + strides @ around
    inside = (place - cell).astype(np.float32)
    rank = (np.square(inside).sum(axis=1)[:, None] - 2 * inside @ around + around.sum(axis=0)) * 85  # fits 8 bits

    # Plain sorts of packed keys: first keep a face's nearest sample at each node, then order a node's faces.
    key = np.sort((node << 28 | samples.faces[:, None] << 8 | rank.astype(int)).ravel())
    key = key[np.r_[True, np.diff(key >> 8) != 0]]
    key = np.sort(key >> 28 << 28 | (key & 0xFF) << 20 | key >> 8 & 0xFFFFF)
    starts = np.flatnonzero(np.r_[True, np.diff(key >> 28) != 0])
    slot = starts[:, None] + np.arange(CANDIDATES)
    listed = slot < np.r_[starts[1:], len(key)][:, None]
    lists = np.where(listed, key.take(slot, mode="clip") & 0xFFFFF, len(mesh.faces))

    list_of_node = np.full(nodes, -1, np.int32)
    list_of_node.flat[key[starts] >> 28] = np.arange(len(starts))
    nearest_listed = distance_transform_edt(list_of_node < 0, return_distances=False, return_indices=True)
    return Surface(
        triangles=_padded(np.vstack([np.c_[mesh.triangles.reshape(-1, 9), mesh.parts], _NO_FACE]), 2**15, np.float32),
        lists=_padded(lists, 2**16, np.int32),
        list_of_node=_padded(list_of_node[tuple(nearest_listed)].ravel(), 2**20, np.int32),
        nodes=nodes,
        corner=corner,
        spacing=np.asarray(spacing),
        centre=mesh.centre,
    )


def _rows(table: AnyArray, index: Array) -> Array:
    """`table[index]`, with the table's columns on the first axis."""
    return stage(jnp.moveaxis(stage(jnp.asarray(table).at[index].get(mode="promise_in_bounds")), -1, 0))


def _corners(rows: Array) -> tuple[Vec3, Vec3, Vec3]:
    return Vec3.of(rows[0:3]), Vec3.of(rows[3:6]), Vec3.of(rows[6:9])


def nearest(surface: Surface, points: Vec3, candidates: int = CANDIDATES) -> Hit:
    """The nearest triangle to each point of a flat list, in the mesh's frame.

    It is exact near the surface. Far from it, or with fewer candidates, the distance can be a cell or two too long.
    """
    place = (points.stack() - surface.corner[:, None]) / surface.spacing
    i, j, k = jnp.clip(jnp.round(place).astype(jnp.int32), 0, surface.nodes[:, None] - 1)
    node = (i * surface.nodes[1] + j) * surface.nodes[2] + k
    faces = _rows(surface.lists, jnp.asarray(surface.list_of_node)[node])[:candidates]

    def measure(rows: Array) -> tuple[Vec3, Array, Vec3, Array]:
        a, b, c = stage([corner - points for corner in _corners(rows)])
        found, area = nearest_to_origin(a, b, c), (b - a).cross(c - a)
        return -found.point, found.on_face, area, -area.unit().dot(a)

    rows = _rows(surface.triangles, faces)
    offset, on_face, area, height = measure(rows)
    distance, on_face, area, height = stage((offset.norm(), on_face, area.norm(), height))
    # Faces that share the nearest edge tie. The one that faces the point most squarely has the right sign.
    rank = distance - 1e-2 * jnp.abs(height)
    # Scans have fins and folds, so one face proves nothing: its part's faces vote, roughly by their solid angles.
    vote = stage(height / (distance + 1e-9) * area / (area + 8 * distance**2 + 1e-20))
    same_part = rows[9][:, None] == rows[9]
    inside = jnp.where(same_part, (vote + _MAJORITY * jnp.abs(vote))[:, None], 0).sum(axis=0) < 0
    inside = stage(inside & (height < -0.3 * jnp.maximum(distance - surface.spacing, 0)))
    # Where closed parts overlap, a point inside one is inside, however near it is to the outside of another.
    first_of_part = rank <= jnp.where(same_part, rank[:, None], jnp.inf).min(axis=0)
    best = stage(argmin(stage(jnp.where(inside & on_face & first_of_part, -1 / (rank + 1e-6), rank)), 0))

    face, inside = pick((faces, inside), best)
    rows = _rows(surface.triangles, face)
    offset, on_face, area, height = stage(measure(rows))
    side = jnp.where(inside | (height >= 0), 1.0, -1.0)
    facing, by_plane = area.unit() * side, on_face | inside | (offset.norm() < 1e-6)
    distance = jnp.where(by_plane, side * height, offset.norm())
    return stage(Hit(distance, select(by_plane, facing, offset.unit()), facing, _corners(rows)))
