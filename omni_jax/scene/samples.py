"""Points on the exposed surface of a mesh."""

from typing import NamedTuple

import numpy as np

from omni_jax.scene.meshes import Mesh

_TOUCHING = 1e-3
"""Metres within which a face counts as lying against the ground or another part."""
_MOST_PLANES = 200
_MOST_SAMPLES = 4e6


class Samples(NamedTuple):
    points: np.ndarray
    faces: np.ndarray

    def where(self, chosen: np.ndarray) -> Samples:
        return Samples(self.points[chosen], self.faces[chosen])


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For `counts[i]` items of each owner i: each item's owner, and its place between 0 and 1."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, (np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner] + 0.5) / counts[owner]


def cubes(points: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The first point in each occupied cube of a grid, and each point's cube."""
    x, y, z = np.floor((points - points.min(axis=0) // size * size) / size).astype(np.int64).T
    return np.unique(x << 42 | y << 21 | z, return_index=True, return_inverse=True)[1:]


def thinned(points: np.ndarray, spacing: float) -> np.ndarray:
    return points[cubes(points, spacing)[0]]


def cover(mesh: Mesh, spacing: float) -> Samples:
    """At least one point on every face, and none further than about `spacing` from the next.

    Rows run parallel to a face's longest edge, so a sliver costs its length and not the square of it.
    """
    lengths = np.linalg.norm(mesh.triangles - np.roll(mesh.triangles, -1, axis=1), axis=2)
    corners = (lengths.argmax(axis=1)[:, None] + np.arange(3)) % 3
    a, b, apex = np.take_along_axis(mesh.triangles, corners[..., None], axis=1).transpose(1, 0, 2)
    base = lengths.max(axis=1)
    face, height = spread(np.ceil(np.maximum(2 * mesh.areas / base, base / 4) / spacing).astype(int))
    row, along = spread(np.ceil(base[face] * (1 - height) / spacing).astype(int))
    face, height, along = face[row], height[row, None], along[:, None]
    return Samples((a[face] + along * (b - a)[face]) * (1 - height) + apex[face] * height, face)


def exposed(mesh: Mesh, samples: Samples, on_ground: bool) -> np.ndarray:
    """Which samples can be touched: not those against or inside another convex part, nor those in the ground."""
    outside = samples.points + _TOUCHING * mesh.normals[samples.faces]
    open_air = samples.points[:, 2] > _TOUCHING if on_ground else np.ones(len(outside), bool)
    for part in range(1, mesh.parts.max() + 1):
        own = mesh.parts == part
        if own.all() or own.sum() > _MOST_PLANES:
            continue
        corners, normals = mesh.triangles[own], mesh.normals[own]
        offsets = (corners[:, 0] * normals).sum(axis=1)
        near = np.flatnonzero(((outside > corners.min((0, 1))) & (outside < corners.max((0, 1)))).all(axis=1))
        open_air[near[(outside[near] @ normals.T < offsets).all(axis=1)]] = False  # behind every face, so inside
    return open_air


def exposed_cover(mesh: Mesh, spacing: float, on_ground: bool) -> Samples:
    """`cover` of what can be touched. A vast mesh gets a wider spacing, and a floor at z = 0 is left to the ground."""
    faces = np.flatnonzero(mesh.triangles[..., 2].max(axis=1) > (_TOUCHING if on_ground else -np.inf))
    spacing = max(spacing, np.sqrt(mesh.areas[faces].sum() / _MOST_SAMPLES))
    points, among = cover(Mesh(mesh.vertices, mesh.faces[faces]), spacing)
    samples = Samples(points, faces[among])
    return samples.where(exposed(mesh, samples, on_ground))


def scatter(mesh: Mesh, count: int, density: np.ndarray | float = 1.0) -> Samples:
    """Random points, `density` times as thick on each face. They are seeded, and move with the mesh if it is moved."""
    random = np.random.default_rng(0)
    share = np.cumsum(mesh.areas * density)
    faces = np.searchsorted(share, (np.arange(count) + random.random(count)) / count * share[-1])
    return Samples(np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), count), mesh.triangles[faces]), faces)
