"""Reading a scene mesh, and making its faces point outward."""

import io
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size

MOST_FACES = 500_000
_MOST_BYTES = 500e6


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in metres. They need not be convex, connected or watertight."""

    vertices: np.ndarray
    faces: np.ndarray

    def transformed(self, matrix: np.ndarray, shift: np.ndarray | float = 0.0) -> Mesh:
        """The faces of a mirror image still point outward."""
        return Mesh(self.vertices @ matrix.T + shift, self.faces[:, ::-1] if np.linalg.det(matrix) < 0 else self.faces)

    @cached_property
    def triangles(self) -> np.ndarray:
        """(faces, 3 corners, xyz)."""
        return self.vertices[self.faces]

    @cached_property
    def area_vectors(self) -> np.ndarray:
        """Each face's normal times its area."""
        a, b, c = self.triangles.transpose(1, 0, 2)
        return np.cross(b - a, c - a) / 2

    @cached_property
    def areas(self) -> np.ndarray:
        return np.linalg.norm(self.area_vectors, axis=1)

    @cached_property
    def normals(self) -> np.ndarray:
        return self.area_vectors / self.areas[:, None]

    @cached_property
    def centre(self) -> np.ndarray:
        """The centroid of the surface."""
        return self.areas @ self.triangles.mean(axis=1) / self.areas.sum()

    @cached_property
    def outline(self) -> np.ndarray:
        """The vertices of the convex hull."""
        enough = len(self.vertices) > 4
        return self.vertices[ConvexHull(self.vertices, qhull_options="QJ").vertices] if enough else self.vertices

    @cached_property
    def parts(self) -> np.ndarray:
        """For each face, the number of its closed part, from 1 up. All faces of open parts have 0."""
        first, second = (sides // 3 for sides in twin_edges(self.faces))
        part = _components(first, second, len(self.faces))
        closed = 2 * np.bincount(part[first], minlength=part.max() + 1) == 3 * np.bincount(part)
        return (np.cumsum(closed) * closed)[part]


def once_per_mesh[T](function: Callable[[Mesh], T]) -> Callable[[Mesh], T]:
    """Keep a result for as long as its mesh lives: the clips of a batch share a few objects."""
    kept: WeakKeyDictionary[Mesh, T] = WeakKeyDictionary()
    lock = threading.Lock()

    @wraps(function)
    def cached(mesh: Mesh) -> T:
        with lock:
            if mesh not in kept:
                kept[mesh] = function(mesh)
            return kept[mesh]

    return cached


def load_mesh(path: Path, what: str = "mesh") -> Mesh:
    """Read any format that trimesh does. Corners at one place become one vertex."""
    with reading(path, what):
        check_size(path, _MOST_BYTES)
        kind = path.suffix[1:].lower()
        source: Path | io.StringIO = path
        if kind in ("obj", "off"):  # trimesh splits their lines on "\n" and " " only, and keeps a byte order mark
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            source = io.StringIO(re.sub(r"^ +", "", text.expandtabs(1), flags=re.MULTILINE))
        loaded = trimesh.load_mesh(source, file_type=kind, process=False, skip_materials=True)
        return clean_mesh(loaded.vertices, loaded.faces)


def clean_mesh(vertices: np.ndarray, faces: np.ndarray) -> Mesh:
    """Check a mesh, weld it, drop its faces of no area and turn the others outward."""
    vertices, faces = np.asarray(vertices, float), np.asarray(faces, np.int64).reshape(-1, 3)
    if len(faces) > MOST_FACES:
        raise InputError(f"it has {len(faces):,} faces, over the limit of {MOST_FACES:,}; decimate it")
    if not np.isfinite(vertices).all():
        raise InputError("it has vertices that are NaN or infinite")
    if len(faces):
        faces = faces[Mesh(vertices, faces).areas > 1e-14]
    if not len(faces):
        raise InputError("it is empty: it has no faces")
    # Closed parts that only touch stay apart: welded, their shared edges would have four faces.
    parts = Mesh(vertices, faces).parts
    corners = np.column_stack([vertices[faces.ravel()], np.repeat(parts, 3)]) + 0.0  # the sum turns -0.0 into 0.0
    _, first, faces = np.unique(corners.view("V32"), return_index=True, return_inverse=True)
    return _outward(Mesh(corners[first, :3], faces.reshape(-1, 3)))


def twin_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides of each edge that has exactly two faces. Side `3 f + i` starts at corner i of face f."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    key = np.minimum(start, end) * (faces.max() + 1) + np.maximum(start, end)
    order = key.argsort()
    same = np.r_[False, np.diff(key[order]) == 0, False]
    at = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    return order[at], order[at + 1]


def _components(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    return connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), directed=False)[1]


def _outward(mesh: Mesh) -> Mesh:
    """Wind each connected part one way: out of the volume it wraps, or upward if it is an open sheet."""
    count = len(mesh.faces)
    first, second = twin_edges(mesh.faces)
    first, second, clash = first // 3, second // 3, mesh.faces.flat[first] == mesh.faces.flat[second]
    # Node i is face i as given, and node count + i is its flip. Each way to wind a part is one component.
    label = _components(np.r_[first, first + count], np.r_[second + count * clash, second + count * ~clash], 2 * count)
    part = np.unique(np.minimum(label[:count], label[count:]), return_inverse=True)[1]
    sign = np.where(label[:count] <= label[count:], 1.0, -1.0)

    def total(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(part, column) for column in values.reshape(count, -1).T], axis=1)

    centres, vectors, area = mesh.triangles.mean(axis=1), mesh.area_vectors * sign[:, None], total(mesh.areas)
    from_middle = centres - (total(centres * mesh.areas[:, None]) / area)[part]
    volume, facing = total((vectors * from_middle).sum(axis=1))[:, 0], total(vectors) / area
    as_given = total(sign * mesh.areas)[:, 0]
    wraps = (np.linalg.norm(facing, axis=1) < 0.2) & (np.abs(volume) > 1e-12)
    is_floor = (np.abs(facing[:, 2]) > 0.2) & (area[:, 0] > 0.5 * area.sum())
    outward = np.where(wraps, volume, np.where(is_floor, facing[:, 2], as_given))
    return Mesh(mesh.vertices, np.where((sign * outward[part] < 0)[:, None], mesh.faces[:, ::-1], mesh.faces))
