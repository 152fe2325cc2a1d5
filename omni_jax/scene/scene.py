"""The meshes that a clip plays among, unscaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import MIRROR
from omni_jax.scene.meshes import Mesh, load_mesh, once_per_mesh

_OBJECT_SIZES, _TERRAIN_SIZES, _TERRAIN_HEIGHT = (0.01, 5.0), (0.05, 200.0), 30.0
_UNTURNED = np.eye(3)

MeshSource = str | Path | Mesh
Objects = MeshSource | Sequence[MeshSource] | None


class Body(IntEnum):
    """What a part of the human touches. Result files store these numbers."""

    NONE = 0
    GROUND = 1
    TERRAIN = 2
    OBJECT = 3
    """The first. Further objects count on from it."""


@dataclass(frozen=True, eq=False)
class Scene:
    """The ground is always there."""

    objects: tuple[Mesh, ...] = ()
    """Each follows one of the motion's object tracks."""
    terrain: Mesh | None = None
    """It stands still, in the motion's world."""
    terrain_turn: np.ndarray = field(default_factory=_UNTURNED.copy)
    """The rotation that took the given terrain's vertices to Z up."""

    @property
    def object(self) -> Mesh | None:
        """The first, which is the one that variants change."""
        return self.objects[0] if self.objects else None

    @property
    def bodies(self) -> list[str]:
        """The names of the meshes that it has."""
        return [name for name in ("object", "terrain") if getattr(self, name) is not None]

    def mirrored(self) -> Scene:
        return Scene(tuple(map(_mirrored, self.objects)), self.terrain and _mirrored(self.terrain), self.terrain_turn)


def body_name(body: int) -> str:
    """`ground`, `terrain`, `object`, `object2` and so on."""
    return Body(body).name.lower() if body <= Body.OBJECT else f"object{body - Body.OBJECT + 1}"


def stretches(first: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of so many objects, given a variant's stretch of the first. The others are only ever mirrored."""
    others = MIRROR if np.linalg.det(first) < 0 else np.eye(3)
    return [others if number else first for number in range(count)]


@once_per_mesh
def _mirrored(mesh: Mesh) -> Mesh:
    return mesh.transformed(MIRROR)


def _checked(source: MeshSource, what: str, sizes: tuple[float, float], up: np.ndarray = _UNTURNED[2]) -> Mesh:
    mesh = source if isinstance(source, Mesh) else load_mesh(Path(source), f"{what} mesh")
    size = np.ptp(mesh.vertices, axis=0)
    if not sizes[0] <= size.max() <= sizes[1] or size @ np.abs(up) > _TERRAIN_HEIGHT:
        name = "" if isinstance(source, Mesh) else f" {source}"
        guess = "is it in millimetres or centimetres?" if size.max() > sizes[0] else "that is too small."
        raise InputError(
            f"{what} mesh{name} measures {' × '.join(f'{s:.4g}' for s in size)}: {guess} Give it in metres"
        )
    return mesh


def load_scene(objects: Objects = None, terrain: MeshSource | None = None, turn: np.ndarray = _UNTURNED) -> Scene:
    """`turn` is what brought the motion to Z up. The terrain shares the motion's world, so it turns too."""
    turned = None if terrain is None else _checked(terrain, "terrain", _TERRAIN_SIZES, turn[2]).transformed(turn)
    sources = [objects] if isinstance(objects, MeshSource) else objects or ()
    return Scene(tuple(_checked(each, "object", _OBJECT_SIZES) for each in sources), turned, turn)
