"""Options that several commands share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from tyro.conf import FlagCreatePairsOff, UseAppendAction, arg

import omni_jax
from omni_jax.choices import Solver
from omni_jax.errors import InputError
from omni_jax.motion.skeletons import UpAxis
from omni_jax.problem.variants import Ranges, load_variants, parse_grid
from omni_jax.results.physics import Physics

type Flat[T] = Annotated[T, arg(name="")]
"""A group of options whose flags have no prefix."""


@dataclass(frozen=True)
class Common:
    robot: str = "g1"
    """g1, h1, t1, a robot's TOML file, a humanoid's MJCF or URDF, or a MuJoCo Menagerie name."""
    human_height: float | None = None
    """In metres. Without it, the height is the file's, or is estimated from the skeleton."""
    source_fps: float | None = None
    """The clip's frame rate, for a file that stores none."""
    fps: float = 30.0
    """The result's frame rate."""
    start: float | None = None
    """Seconds into the clip at which to start."""
    end: float | None = None
    """Seconds into the clip at which to end."""
    lead_in: float = 0.0
    """Seconds to add before the clip, in which the robot gets there from standing. 2 is about right."""
    lead_out: float = 0.0
    """Seconds to add after it, in which the robot comes to stand."""
    up_axis: UpAxis | None = None
    """Which way is up in the motion. Without it, that is read from the body."""
    units: str | None = None
    """Of the motion's lengths: m, cm, mm, in, dm, ft, cmu, or a number of metres. Else the body's size decides."""
    joint_map: Path | None = None
    """A TOML file with lines such as left_knee = "LeftShin", for a BVH file whose joints are not found rightly."""
    body_model: Path | None = None
    """Your SMPL, SMPL-H or SMPL-X model, or a folder of them. Without it, SMPL parameters pose a mean skeleton."""
    fill_gaps: bool = False
    """Fill in joints that are NaN or far astray, and frames that are zeros or repeats, for up to a second."""
    denoise: bool = True
    """Smooth a clip that is found to be noisy."""
    settings: Path | None = None
    """A TOML file of weights, margins and terms, or a result to take them from. Flags override it."""
    set: UseAppendAction[tuple[str, ...]] = ()
    """One setting, as in that file: --set weights.touch=100 --set terms.minimum_root_height.height=0.5"""
    solver: Solver | None = None
    """banded, unless the settings say otherwise. framewise is the paper's, and jaxls the general one."""
    joint_share: float | None = None
    """The share of each joint's range, about its middle, that may be used. Without it, 0.9."""
    clearance: float | None = None
    """Metres that the robot keeps from what it is not meant to touch, where there is room. Without it, 0.003."""
    no_self_collision: FlagCreatePairsOff[bool] = False
    """Let the robot's links enter each other."""

    @property
    def solving(self) -> dict[str, Any]:
        settings = omni_jax.load_settings(self.settings, self.set)
        margins = {name: value for name in ("joint_share", "clearance") if (value := getattr(self, name)) is not None}
        apart = settings.self_collision and not self.no_self_collision
        settings = replace(settings, margins=replace(settings.margins, **margins), self_collision=apart)
        return {"robot": self.robot, "fps": self.fps, "solver": self.solver, "settings": settings}

    @property
    def reading(self) -> dict[str, Any]:
        names = ("up_axis", "units", "joint_map", "body_model", "start", "end", "lead_in", "lead_out")
        return {name: getattr(self, name) for name in (*names, "fill_gaps", "denoise")}

    def load(self, motion: Path, meshes: Meshes) -> omni_jax.Motion:
        if meshes.object_poses and not meshes.object:
            raise InputError("--object-poses needs the object's mesh: give --object")
        return omni_jax.load_motion(
            motion,
            fps=self.source_fps,
            height=self.human_height,
            object_poses=meshes.object_poses,
            corrections=meshes.corrections,
            **self.reading,
        )


@dataclass(frozen=True)
class Meshes:
    object: UseAppendAction[tuple[Path, ...]] = ()
    """The mesh of an object that the clip tracks, in metres. Give it once for each object."""
    object_poses: UseAppendAction[tuple[Path, ...]] = ()
    """An .npz or .csv with the path of an object that the motion's file has none for, in the order of the meshes."""
    terrain: Path | None = None
    """A mesh that stands still in the clip's world, in metres."""
    corrections: Path | None = None
    """A CSV file with the columns part, start, end and contact, which overrides when feet stand and hands hold on."""

    @property
    def scene(self) -> dict[str, Any]:
        return {"object": self.object, "terrain": self.terrain}


@dataclass(frozen=True)
class Masses:
    object_mass: UseAppendAction[tuple[float, ...]] = ()
    """Kilograms; once for each object. Without it, 2."""
    friction: float = Physics.friction
    """The coefficient of friction of all contacts."""

    @property
    def physics(self) -> Physics:
        return Physics(self.object_mass or Physics.object_mass, self.friction)


@dataclass(frozen=True)
class Requests:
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

    def requested(self, needed: bool) -> dict[str, Any]:
        ways = (self.variants is not None) + bool(self.grid) + (self.listed is not None)
        if ways > 1 or (needed and not ways and not self.mirror):
            raise InputError("give one of --variants, --grid and --list")
        if self.variants is None and self.ranges != Ranges():
            raise InputError("ranges are for drawing from: give --variants")
        given = parse_grid(self.grid) if self.grid else self.listed and load_variants(self.listed)
        return {
            "variants": given or self.variants or 0,
            "seed": self.seed,
            "ranges": self.ranges,
            "mirror": self.mirror,
        }


@dataclass(frozen=True, kw_only=True)
class Variants(Requests):
    masses: Flat[Masses]
    chunk: int | None = None
    """The most problems to solve at once. Without it, that follows from the device's memory."""
    dynamics: bool = True
    """Put the figures of the dynamics check in the index."""

    def arguments(self, needed: bool) -> dict[str, Any]:
        return self.requested(needed) | {"physics": self.masses.physics, "chunk": self.chunk, "dynamics": self.dynamics}
