"""The one-off work on a mesh. It is kept in memory while the mesh lives, and on disk for later runs."""

from dataclasses import replace

import numpy as np

from omni_jax.cache import kept_on_disk
from omni_jax.scene.indexing import as_surface, surface_tables
from omni_jax.scene.meshes import Mesh, once_per_mesh
from omni_jax.scene.probe import UP, Probe
from omni_jax.scene.samples import Samples, exposed_cover
from omni_jax.scene.surface import Surface

_USUAL_SCALE = 0.75
"""Terrain is indexed once, at about a robot's scale, and the tables are then scaled for each clip."""


def _surface(mesh: Mesh, on_ground: bool) -> Surface:
    return as_surface(kept_on_disk(lambda: surface_tables(mesh, on_ground), mesh.vertices, mesh.faces, on_ground))


@once_per_mesh
def object_surface(mesh: Mesh) -> Surface:
    """About the mesh's centre."""
    return _surface(mesh.transformed(np.eye(3), -mesh.centre), on_ground=False)


@once_per_mesh
def object_probe(mesh: Mesh) -> Probe:
    return Probe(mesh, exposed_cover(mesh, 0.01, on_ground=False))


def terrain_surface(mesh: Mesh, ground: float, scale: float, origin: np.ndarray) -> Surface:
    """Of the terrain times `scale`, about `origin`. `ground` is its unscaled height."""
    middle = np.r_[mesh.centre[:2], ground]
    surface = _surface(mesh.transformed(_USUAL_SCALE * np.eye(3), -_USUAL_SCALE * middle), on_ground=True)
    factor, shift = scale / _USUAL_SCALE, scale * middle - origin
    return replace(
        surface,
        triangles=surface.triangles * np.array([factor] * 9 + [1], np.float32)
        + np.array([*shift] * 3 + [0], np.float32),
        peaks=surface.peaks * np.float32(factor) + shift.astype(np.float32)[:, None],
        corner=factor * surface.corner + shift,
        spacing=np.asarray(factor * surface.spacing),
        centre=factor * surface.centre + shift,
    )


def terrain_probe(mesh: Mesh, ground: float) -> Probe:
    def sample() -> dict[str, np.ndarray]:
        return exposed_cover(mesh.transformed(np.eye(3), -ground * UP), 0.015, on_ground=True)._asdict()

    points, faces = Samples(**kept_on_disk(sample, "samples", mesh.vertices, mesh.faces, ground))
    return Probe(mesh, Samples(points + ground * UP, faces))
