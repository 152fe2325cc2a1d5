"""A mesh made ready for the device: the signed distance of any point, from the true triangles near it."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int
from scipy.ndimage import distance_transform_edt, maximum_filter

from omni_jax.errors import InputError
from omni_jax.geometry.triangles import nearest_to_origin
from omni_jax.geometry.vectors import Vec3, argmin, fold, pick, select, stage
from omni_jax.pytrees import AnyArray, pytree
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.samples import exposed_cover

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
    cells: Int[AnyArray, " nodes"]
    """For each node, twice the number of its list, plus one if points near it may be inside the mesh."""
    nodes: Int[AnyArray, "3"]
    corner: Float[AnyArray, "3"]
    spacing: Float[AnyArray, ""]
    core: Float[AnyArray, "3"]
    """Away from this point is roughly out of the mesh: an object's centre, or deep under terrain."""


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


def _face_lists(node: np.ndarray, rank: np.ndarray, faces: np.ndarray, filler: int) -> tuple[np.ndarray, np.ndarray]:
    """From (node, rank in 0..255, face) triples: the nodes that occur, and each one's best-ranked distinct faces."""
    # Plain sorts of packed keys: first keep a face's best rank at each node, then order a node's faces.
    key = np.sort((node << 28 | faces << 8 | rank).ravel())
    key = key[np.r_[True, np.diff(key >> 8) != 0]]
    key = np.sort(key >> 28 << 28 | (key & 0xFF) << 20 | key >> 8 & 0xFFFFF)
    starts = np.flatnonzero(np.r_[True, np.diff(key >> 28) != 0])
    slot = starts[:, None] + np.arange(CANDIDATES)
    listed = slot < np.r_[starts[1:], len(key)][:, None]
    return key[starts] >> 28, np.where(listed, key.take(slot, mode="clip") & 0xFFFFF, filler)


def _may_be_solid(flux: Callable[[int], np.ndarray], on_ground: bool) -> np.ndarray:
    """Count the surface that rays cross on their way to each node. Fins cancel out, and a hole fools one ray of six.

    `flux(axis)` is the surface around each node as seen along an axis, in cell faces. Terrain is seen from above only.
    """
    if on_ground:
        return np.cumsum(flux(2)[..., ::-1], axis=2)[..., ::-1] > 0.25
    entered = [(np.cumsum(-each, axis), each, axis) for axis, each in enumerate(map(flux, range(3)))]
    votes = sum((ahead > 0.25) * 1 + (ahead + each + each.sum(axis, keepdims=True) > 0.25) for ahead, each, axis in entered)
    return np.greater_equal(votes, 5)


def index_surface(mesh: Mesh, on_ground: bool) -> Surface:
    """List at each node the faces that touch its eight cells. Other nodes borrow the nearest such list."""
    spacing = min(_COARSEST, 1.2 * np.sqrt(mesh.areas.mean()))  # the cells around a node then hold about ten faces
    points, faces = exposed_cover(mesh, 0.7 * spacing, on_ground)
    if not len(points):
        raise InputError("no part of the terrain is above the ground; leave it out")
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    while np.prod(size / spacing + 8) > _MOST_NODES:
        spacing *= 1.2
    corner, nodes = low - 3.3 * spacing, (size / spacing + 8).astype(int)  # .3 keeps flat sides off the nodes

    cell, within = np.divmod(((points - corner) / spacing).astype(np.float32), 1)
    around, strides = np.indices((2, 2, 2)).reshape(3, 8), [nodes[1] * nodes[2], nodes[2], 1]
    node = (cell.astype(int) @ strides)[:, None] + strides @ around
    x, y, z = (np.abs(within[:, axis, None] - around[axis].astype(np.float32)) for axis in range(3))
    listed, lists = _face_lists(node, (85 * (x * x + y * y + z * z)).astype(int), faces[:, None], len(mesh.faces))
    list_of_node = np.full(nodes, -1, np.int32)
    list_of_node.flat[listed] = np.arange(len(listed))
    nearest_listed = distance_transform_edt(list_of_node < 0, return_distances=False, return_indices=True)

    share = (1 - x) * (1 - y) * (1 - z) / (spacing**2 * np.bincount(faces)[faces, None])

    def flux(axis: int) -> np.ndarray:
        return np.bincount(node.ravel(), (share * mesh.area_vectors[faces, axis, None]).ravel(), nodes.prod()).reshape(nodes)

    solid = _may_be_solid(flux, on_ground)
    solid |= maximum_filter(solid, 3) & (list_of_node >= 0)
    triangles = np.vstack([np.c_[mesh.triangles.reshape(-1, 9), mesh.parts], _NO_FACE])
    return Surface(
        triangles=_padded(triangles, 2**15, np.float32),
        lists=_padded(lists, 2**16, np.int32),
        cells=_padded((2 * list_of_node[tuple(nearest_listed)] + solid).ravel(), 2**20, np.int32),
        nodes=nodes,
        corner=corner,
        spacing=np.asarray(spacing),
        core=mesh.centre - [0, 0, 1e4 * on_ground],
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
    cell = stage(jnp.asarray(surface.cells)[node])
    faces = _rows(surface.lists, cell >> 1)[:candidates]

    def measure(rows: Array) -> tuple[Vec3, Array, Vec3, Array]:
        a, b, c = stage([corner - points for corner in _corners(rows)])
        found, area = nearest_to_origin(a, b, c), (b - a).cross(c - a)
        return -found.point, found.on_face, area, -area.unit().dot(a)

    rows = _rows(surface.triangles, faces)
    offset, on_face, area, height = measure(rows)
    distance, on_face, area, height = stage((offset.norm(), on_face, area.norm(), height))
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

    face, inside = stage((pick(faces, stage(jnp.where(in_other, other, closest))), (inside | in_other) & (cell & 1 == 1)))
    rows = _rows(surface.triangles, face)
    offset, on_face, area, height = stage(measure(rows))
    side = jnp.where(inside | (height >= 0), 1.0, -1.0)
    facing, by_plane = area.unit() * side, on_face | inside | (offset.norm() < 1e-6)
    distance = jnp.where(by_plane, side * height, offset.norm())
    return stage(Hit(distance, select(by_plane, facing, offset.unit()), facing, _corners(rows)))
