"""A mesh as convex parts, for simulators, which collide nothing else.

The parts hardly stick out of the mesh, or a robot that rests on it would start inside them.
"""

import heapq
from itertools import count
from typing import NamedTuple

import jax
import numpy as np
from scipy.spatial import ConvexHull, HalfspaceIntersection
from trimesh.bounds import oriented_bounds
from trimesh.intersections import slice_faces_plane

from omni_jax.cache import kept_on_disk
from omni_jax.geometry.poses import even_directions
from omni_jax.geometry.vectors import Vec3
from omni_jax.scene.meshes import Mesh, once_per_mesh
from omni_jax.scene.prepared import object_surface
from omni_jax.scene.samples import cover, scatter
from omni_jax.scene.surface import Surface, nearest

TOLERANCE, MOST_PARTS = 0.003, 400
"""Metres by which a part may stick out, unless that would take more parts."""
_MOST_GIVEN_PARTS = 200
_VERTICES, _BLOCK, _THINNEST = 64, 4096, 5e-4
_DIRECTIONS = even_directions(512)
_PARED = 0.005
"""Metres by which a part may be pared down, and so fall short of the mesh's bumps."""
_PRISM = 0.01
"""Metres: how thick a face of terrain is made, at its middle."""


class Decomposition(NamedTuple):
    parts: list[np.ndarray]
    """Each one's vertices."""
    excess: float
    """The furthest that one sticks out of the mesh."""


def given_parts(mesh: Mesh) -> list[np.ndarray] | None:
    """Each part's vertices, if all parts are closed and convex."""
    if not mesh.parts.all() or mesh.parts.max() > _MOST_GIVEN_PARTS:
        return None
    volumes = np.bincount(mesh.parts, ((mesh.triangles[:, 0] - mesh.centre) * mesh.area_vectors).sum(axis=1) / 3)[1:]
    parts = [mesh.vertices[np.unique(mesh.faces[mesh.parts == part])] for part in range(1, len(volumes) + 1)]
    convex = all(volume > 1e-9 and volume > 0.999 * ConvexHull(part).volume for part, volume in zip(parts, volumes))
    return parts if convex else None


def hull_of(points: np.ndarray) -> Mesh:
    """With its faces outward."""
    hull = ConvexHull(points, qhull_options="QJ")
    mesh = Mesh(points, hull.simplices)
    inward = (mesh.area_vectors * hull.equations[:, :3]).sum(axis=1, keepdims=True) < 0
    return Mesh(
        points[hull.vertices], np.searchsorted(hull.vertices, np.where(inward, mesh.faces[:, ::-1], mesh.faces))
    )


@jax.jit
def _signed(surface: Surface, points: jax.Array) -> jax.Array:
    return nearest(surface, Vec3.of(points.T)).distance


def _distances(surface: Surface, points: np.ndarray) -> np.ndarray:
    blocks = np.resize(points, (-(-len(points) // _BLOCK), _BLOCK, 3))
    return np.concatenate([_signed(surface, block) for block in blocks])[: len(points)]


def _few_vertices(points: np.ndarray) -> np.ndarray:
    """Those that stick out furthest, as many as a GPU simulator takes. A flat part is given some thickness."""
    middle = points.mean(axis=0)
    normal = np.linalg.eigh((points - middle).T @ (points - middle))[1][:, 0]
    if np.ptp(points @ normal) < 2 * _THINNEST:
        points = np.vstack([points + _THINNEST * normal, points - _THINNEST * normal])
    points = hull_of(points).vertices
    heights = points @ _DIRECTIONS.T
    extent, chosen, reached = heights.max(axis=0), list[int](), np.full(len(_DIRECTIONS), -np.inf)
    while len(chosen) < _VERTICES and (extent > reached).any():
        chosen.append(heights[:, (extent - reached).argmax()].argmax())
        reached = np.maximum(reached, heights[chosen[-1]])
    return points[chosen]


def _excess(surface: Surface, vertices: np.ndarray) -> tuple[float, np.ndarray, np.ndarray | None]:
    """How far a hull sticks out, and where. If that is only over a scan's roughness, also the hull pared down."""
    hull = hull_of(vertices)
    points, faces = cover(hull, max(TOLERANCE, np.sqrt(hull.areas.sum() / 2000)))
    distances, middle = _distances(surface, points), vertices.mean(axis=0)
    cuts, pared = np.zeros(len(hull.faces)), None
    np.maximum.at(cuts, faces, distances - 0.7 * TOLERANCE)
    real = hull.areas > 1e-9
    normals = hull.area_vectors[real] / hull.areas[real, None]
    offsets = (normals @ (vertices - middle).T).max(axis=1) - cuts[real]
    if TOLERANCE < distances.max() < TOLERANCE + _PARED and offsets.min() > _THINNEST:
        pared = _few_vertices(
            middle + HalfspaceIntersection(np.c_[normals, -offsets], np.zeros(3), qhull_options="QJ").intersections
        )
    return distances.max(), points[distances.argmax()], pared


class _Cell(NamedTuple):
    """What is left of the surface, and of points inside it, between some planes."""

    skin: Mesh
    inside: np.ndarray
    axes: np.ndarray
    """The whole mesh's own."""

    def side(self, normal: np.ndarray, origin: np.ndarray) -> _Cell | None:
        vertices, faces, _ = slice_faces_plane(self.skin.vertices, self.skin.faces, normal, origin)
        skin = Mesh(vertices, faces.reshape(-1, 3))
        return (
            _Cell(skin, self.inside[(self.inside - origin) @ normal > 0], self.axes)
            if skin.areas.sum() > 1e-6
            else None
        )

    def cut(self, worst: np.ndarray) -> list[_Cell]:
        """By the plane that leaves the least volume in the two hulls."""
        points = np.vstack([scatter(self.skin, 400).points, self.inside[:: 1 + len(self.inside) // 100]])

        def places(axis: np.ndarray) -> list[float]:
            heights = np.sort(points @ axis)[4:-4]
            widest = np.diff(heights).argmax()
            return [heights[widest : widest + 2].mean(), worst @ axis, *np.linspace(heights[0], heights[-1], 7)[1:-1]]

        def cost(plane: tuple[np.ndarray, float]) -> float:
            over = points @ plane[0] > plane[1]
            if not 4 < over.sum() < len(over) - 4:
                return np.inf
            volume = sum(ConvexHull(points[side], qhull_options="QJ").volume for side in (over, ~over))
            return (volume + 1e-12) * (1 + 0.3 * (over.mean() - 0.5) ** 2) / np.ptp(points @ plane[0]) ** 0.03

        axes = np.vstack([np.linalg.eigh(np.cov(points.T))[1].T, self.axes])
        normal, height = min(((axis, at) for axis in axes for at in places(axis)), key=cost)
        return [cell for sign in (1, -1) if (cell := self.side(sign * normal, height * normal))]


def _decompose(mesh: Mesh) -> dict[str, np.ndarray]:
    """Keep cutting the part that sticks out furthest."""
    surface, centred = jax.device_put(object_surface(mesh)), mesh.transformed(np.eye(3), -mesh.centre)
    grid = np.stack(
        np.meshgrid(*np.linspace(centred.vertices.min(axis=0), centred.vertices.max(axis=0), 24).T), -1
    ).reshape(-1, 3)
    order = count()

    def measured(cell: _Cell) -> tuple[float, int, _Cell, np.ndarray, np.ndarray]:
        vertices = _few_vertices(np.vstack([cell.skin.vertices[np.unique(cell.skin.faces)], cell.inside]))
        excess, worst, pared = _excess(surface, vertices)
        if pared is not None and (after := _excess(surface, pared)[0]) <= TOLERANCE:
            vertices, excess = pared, after
        return -excess, next(order), cell, vertices, worst

    cells = [
        measured(
            _Cell(
                centred,
                grid[_distances(surface, grid) < -TOLERANCE],
                oriented_bounds(hull_of(_few_vertices(centred.vertices)).vertices)[0][:3, :3],
            )
        )
    ]
    for _ in range(4 * MOST_PARTS):
        if -cells[0][0] <= TOLERANCE or len(cells) >= MOST_PARTS:
            break
        *_, cell, _, worst = heapq.heappop(cells)
        for half in cell.cut(worst):
            heapq.heappush(cells, measured(half))
    parts = [each[3] + mesh.centre for each in cells]
    return {"vertices": np.vstack(parts), "ends": np.cumsum([*map(len, parts)]), "excess": np.array(-cells[0][0])}


@once_per_mesh
def object_parts(mesh: Mesh) -> Decomposition:
    if (parts := given_parts(mesh)) is not None:
        return Decomposition(parts, 0.0)
    arrays = kept_on_disk(lambda: _decompose(mesh), "parts", mesh.vertices, mesh.faces)
    return Decomposition(np.split(arrays["vertices"], arrays["ends"][:-1]), max(float(arrays["excess"]), 0.0))


def terrain_parts(mesh: Mesh, low: np.ndarray, high: np.ndarray) -> list[np.ndarray]:
    """Its own convex parts, or else a flat pyramid under each face that reaches into a box."""
    if (parts := given_parts(mesh)) is not None:
        return parts
    near = ((mesh.triangles.max(axis=1) > low) & (mesh.triangles.min(axis=1) < high)).all(axis=1) & (mesh.areas > 1e-7)
    return list(
        np.concatenate([mesh.triangles, (mesh.triangles.mean(axis=1) - _PRISM * mesh.normals)[:, None]], axis=1)[near]
    )
