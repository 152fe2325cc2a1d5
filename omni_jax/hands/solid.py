"""A hand-sized object: its surface to ask about, its convex parts, and its mass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from omni_jax.geometry.poses import unit
from omni_jax.scene.convex_parts import hull_of, object_parts
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.samples import Samples, exposed_cover, scatter, thinned
from omni_jax.scene.scene import stretches

ENLARGED = 4.0
"""The collision code's lengths suit a humanoid's limbs. In a world this much larger, they suit fingers."""
DENSITY, MASSES = 500.0, (0.03, 0.5)
"""kg/m³, as of wood or a half-full bottle, and the kilograms that it is kept between: large things are hollow."""
_SPACING, _MOST_SAMPLES, _MODEL_POINTS = 0.0025, 60_000, 500
_FINER = 2.5
"""How many times as close to the mesh its convex parts are as those for a humanoid."""
_ABOVE = 0.004
"""Metres over the surface from which the way to a point is a steadier normal than the nearest face's."""


@dataclass(frozen=True, eq=False)
class Solid:
    """All is in the mesh's own frame."""

    mesh: Mesh
    source: tuple[Solid, np.ndarray] | None = None
    """Another solid, and the linear map that makes this one of it."""

    @cached_property
    def enlarged(self) -> Mesh:
        return self.mesh.transformed(ENLARGED * np.eye(3))

    @cached_property
    def parts(self) -> list[np.ndarray]:
        """Each convex part's vertices."""
        if self.source is not None:
            return [part @ self.source[1].T for part in self.source[0].parts]
        return [part / _FINER for part in object_parts(self.mesh.transformed(_FINER * np.eye(3))).parts]

    @cached_property
    def samples(self) -> Samples:
        return exposed_cover(self.mesh, max(_SPACING, np.sqrt(self.mesh.areas.sum() / _MOST_SAMPLES)), on_ground=False)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.samples.points, balanced_tree=False, compact_nodes=False)

    @cached_property
    def model_points(self) -> np.ndarray:
        return scatter(self.mesh, _MODEL_POINTS).points

    @cached_property
    def diameter(self) -> float:
        return float(pdist(thinned(self.mesh.outline, np.ptp(self.mesh.outline, axis=0).max() / 50)).max())

    @cached_property
    def _body(self) -> trimesh.triangles.MassProperties:
        speck = self.mesh.centre + 1e-3 * np.array([*product((-1, 1), repeat=3)])  # so that a sheet has a volume
        return trimesh.triangles.mass_properties(np.vstack([hull_of(part).triangles for part in (*self.parts, speck)]))

    @property
    def usual_mass(self) -> float:
        return float(np.clip(DENSITY * self._body.volume, *MASSES))

    @property
    def centre(self) -> np.ndarray:
        """Of mass, at an even density."""
        return np.asarray(self._body.center_mass)

    def inertia(self, mass: float) -> np.ndarray:
        return np.asarray(self._body.inertia) * mass / self._body.mass

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distances, the points on the surface, and the outward normals."""
        distances, index = self.tree.query(points, eps=0.05)
        found, faces = self.samples.where(index)
        normals, away = self.mesh.normals[faces], points - found
        return distances, found, np.where((away * normals).sum(axis=-1, keepdims=True) > _ABOVE, unit(away), normals)


@lru_cache(maxsize=8)
def _solid(mesh: Mesh, stretch: bytes) -> Solid:
    if (matrix := np.frombuffer(stretch).reshape(3, 3)).tolist() == np.eye(3).tolist():
        return Solid(mesh)
    return Solid(mesh.transformed(matrix), (_solid(mesh, np.eye(3).tobytes()), matrix))


def solids_of(meshes: Sequence[Mesh], stretch: np.ndarray) -> list[Solid]:
    return [_solid(mesh, each.astype(float).tobytes()) for mesh, each in zip(meshes, stretches(stretch, len(meshes)))]
