"""Options that several commands share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from tyro.conf import arg

import omni_jax
from omni_jax.errors import InputError
from omni_jax.problem.variants import Ranges, load_variants, parse_grid

T = TypeVar("T")
Flat = Annotated[T, arg(name="")]
"""A group of options whose flags have no prefix."""


@dataclass(frozen=True)
class Common:
    robot: str = "g1"
    """g1, t1, or a robot's TOML file."""
    human_height: float | None = None
    """In metres. Without it, the height is the file's, or is estimated from the skeleton."""
    source_fps: float | None = None
    """The clip's frame rate, for a file that stores none."""
    fps: float = 30.0
    """The result's frame rate."""
    up_axis: Literal["y", "z"] | None = None
    """Which way is up in the motion. Without it, that is read from the body."""
    self_collision: bool = True
    """Keep the robot's links out of each other."""
    solver: Literal["banded"] = "banded"
    """The whole-trajectory solver."""

    @property
    def solving(self) -> dict[str, Any]:
        return {"robot": self.robot, "fps": self.fps, "self_collision": self.self_collision}

    def load(self, motion: Path) -> omni_jax.Motion:
        return omni_jax.load_motion(motion, fps=self.source_fps, height=self.human_height, up_axis=self.up_axis)


@dataclass(frozen=True)
class Meshes:
    object: Path | None = None
    """The mesh of the object that the clip tracks, in metres."""
    terrain: Path | None = None
    """A mesh that stands still in the clip's world, in metres."""


@dataclass(frozen=True)
class Variants:
    ranges: Flat[Ranges]
    variants: int | None = None
    """How many variants to draw from the ranges."""
    seed: int = 0
    """The same seed gives the same draws."""
    grid: tuple[str, ...] = ()
    """In place of draws, every combination of values: --grid yaw=-45,0,45 forward=0,0.2"""
    listed: Annotated[Path | None, arg(name="list")] = None
    """In place of draws, a CSV file with a column for each parameter that changes and a row for each variant."""
    mirror: bool = False
    """Swap left and right in every second draw, or add a mirrored twin of each given variant."""
    chunk: int | None = None
    """The most problems to solve at once. Without it, that follows from the device's memory."""

    def arguments(self, needed: bool) -> dict[str, Any]:
        ways = (self.variants is not None) + bool(self.grid) + (self.listed is not None)
        if ways > 1 or (needed and not ways and not self.mirror):
            raise InputError("give one of --variants, --grid and --list")
        if self.variants is None and self.ranges != Ranges():
            raise InputError("ranges are for drawing from: give --variants")
        given = parse_grid(self.grid) if self.grid else self.listed and load_variants(self.listed)
        shared = {name: getattr(self, name) for name in ("seed", "ranges", "mirror", "chunk")}
        return {"variants": given or self.variants or 0, **shared}
