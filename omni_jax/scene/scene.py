"""The meshes that a clip plays among, as the user gave them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from omni_jax.errors import InputError
from omni_jax.scene.meshes import Mesh, load_mesh

_OBJECT_SIZES, _TERRAIN_SIZES, _TERRAIN_HEIGHT = (0.01, 5.0), (0.05, 200.0), 30.0


@dataclass(frozen=True)
class Scene:
    """The ground is always there."""

    object: Mesh | None = None
    """It follows the motion's object poses."""
    terrain: Mesh | None = None
    """It stands still, in the motion's world."""


def _checked(source: str | Path | Mesh | None, what: str, sizes: tuple[float, float]) -> Mesh | None:
    if source is None:
        return None
    mesh = source if isinstance(source, Mesh) else load_mesh(Path(source), f"{what} mesh")
    size = np.ptp(mesh.vertices, axis=0)
    if not sizes[0] <= size.max() <= sizes[1] or size[2] > _TERRAIN_HEIGHT:
        name = "" if isinstance(source, Mesh) else f" {source}"
        guess = "is it in millimetres or centimetres?" if size.max() > sizes[0] else "that is too small."
        raise InputError(
            f"{what} mesh{name} measures {' × '.join(f'{s:.4g}' for s in size)}: {guess} Give it in metres"
        )
    return mesh


def load_scene(object: str | Path | Mesh | None = None, terrain: str | Path | Mesh | None = None) -> Scene:
    return Scene(_checked(object, "object", _OBJECT_SIZES), _checked(terrain, "terrain", _TERRAIN_SIZES))
