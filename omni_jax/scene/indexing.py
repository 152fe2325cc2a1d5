"""Turn a mesh into the tables of a `Surface`."""

from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from omni_jax.errors import InputError
from omni_jax.scene.meshes import Mesh, twin_edges
from omni_jax.scene.samples import cubes, exposed_cover, spread, thinned
from omni_jax.scene.solidity import may_be_solid
from omni_jax.scene.surface import CANDIDATES, PEAKS, Surface

_COARSEST = 0.04
"""Metres between the grid's nodes, at most, where memory allows."""
_MOST_NODES = 2**24
_LEAST_ROWS = {"triangles": 2**15, "lists": 2**16, "cells": 2**20, "peaks": 2**12, "region_of_list": 2**16}
_NO_FACE = [1e3] * 9 + [0]
"""Fills a short list: a face of no area, far from everything."""
_PEAK_SPACING, _HILL_SPACING, _REGION = 0.007, 0.018, 0.03
_RIDGE = 0.25
"""Radians by which the surface must fall away at an edge."""
_LARGE_FACE = 0.01
"""Square metres: larger than any patch of a robot."""


def _padded(array: np.ndarray, least: int) -> np.ndarray:
    size = least
    while size < len(array):
        size *= 4
    padded: np.ndarray = np.zeros((size, *array.shape[1:]), array.dtype)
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


def _peaks(mesh: Mesh, core: np.ndarray) -> np.ndarray:
    """Dense points along ridges and sparse ones for gentle hills: in each cube, the furthest from `core`."""
    start, end = mesh.triangles.reshape(-1, 3), np.roll(mesh.triangles, -1, axis=1).reshape(-1, 3)
    first, second = twin_edges(mesh.faces)
    a, b = mesh.normals[first // 3], mesh.normals[second // 3]
    bend = np.full(len(start), np.pi)
    bend[first] = np.arctan2(
        (np.cross(a, b) * (end - start)[first]).sum(axis=1),
        (a * b).sum(axis=1) * np.linalg.norm((end - start)[first], axis=1),
    )
    bend[second] = 0
    bend[bend < -2.5] = np.pi  # a fold is a fin, whichever way it turns
    ridges = bend > _RIDGE
    start, along = start[ridges], (end - start)[ridges]
    edge, share = spread(np.ceil(np.linalg.norm(along, axis=1) / _PEAK_SPACING).astype(int))
    on_ridges = np.vstack([mesh.vertices[:1], start, start + along, start[edge] + share[:, None] * along[edge]])

    def outermost(points: np.ndarray, spacing: float) -> np.ndarray:
        points = points[np.argsort(-np.linalg.norm(points - core, axis=1))]
        return thinned(points, spacing)

    return np.vstack([outermost(on_ridges, _PEAK_SPACING), outermost(mesh.vertices, _HILL_SPACING)])


def _peak_table(peaks: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group `places` into regions. Returns each region's nearest peaks, and each place's region."""
    first, region = cubes(places, _REGION)
    nearest = KDTree(peaks).query((np.floor(places[first] / _REGION) + 0.5) * _REGION, k=PEAKS)[1]
    return peaks.take(nearest, axis=0, mode="clip").swapaxes(1, 2), region


def surface_tables(mesh: Mesh, on_ground: bool) -> dict[str, Any]:
    """List at each node the faces that touch its eight cells. Other nodes borrow the nearest such list."""
    spacing = min(_COARSEST, 1.2 * np.sqrt(mesh.areas.mean()))  # the cells around a node then hold about ten faces
    points, faces = exposed_cover(mesh, 0.7 * spacing, on_ground)
    if not len(points):
        raise InputError("no part of the terrain is above the ground; leave it out")
    low = points.min(axis=0) * [1, 1, not on_ground]  # what is under a raised floor needs nodes too
    size = points.max(axis=0) - low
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
    to_surface, nearest_listed = distance_transform_edt(list_of_node < 0, return_indices=True)

    share = (1 - x) * (1 - y) * (1 - z) / (spacing**2 * np.bincount(faces)[faces, None])

    def flux(axis: int) -> np.ndarray:
        return np.bincount(node.ravel(), (share * mesh.area_vectors[faces, axis, None]).ravel(), nodes.prod()).reshape(
            nodes
        )

    solid = may_be_solid(flux, to_surface, spacing, corner[2] + spacing * np.arange(nodes[2]) if on_ground else None)
    triangles = np.vstack([np.c_[mesh.triangles.reshape(-1, 9), mesh.parts], _NO_FACE])
    has_peaks = not on_ground or not mesh.parts.all() or np.median(mesh.areas) < _LARGE_FACE
    peaks, regions = np.zeros((0, 3, PEAKS)), np.zeros(len(lists), int)
    if has_peaks:
        places = corner + spacing * np.column_stack(np.unravel_index(listed, nodes))
        peaks, regions = _peak_table(_peaks(mesh, mesh.centre - [0, 0, 1e3 * on_ground]), places)
    return {
        "triangles": triangles.astype(np.float32),
        "lists": lists.astype(np.int32),
        "cells": (2 * list_of_node[tuple(nearest_listed)] + solid).ravel(),
        "peaks": peaks.astype(np.float32),
        "region_of_list": regions.astype(np.int32),
        "has_peaks": has_peaks,
        "nodes": nodes,
        "corner": corner,
        "spacing": spacing,
        "centre": mesh.centre,
        "on_ground": on_ground,
    }


def as_surface(tables: dict[str, Any]) -> Surface:
    arrays: dict[str, Any] = {name: np.asarray(table) for name, table in tables.items()}
    arrays |= {name: _padded(tables[name], least) for name, least in _LEAST_ROWS.items()}
    return Surface(**arrays)


def index_surface(mesh: Mesh, on_ground: bool) -> Surface:
    return as_surface(surface_tables(mesh, on_ground))
