"""The commands that write a dataset."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from tqdm import tqdm
from tyro.conf import OmitArgPrefixes, Positional, arg

import omni_jax
from omni_jax.cli import printing
from omni_jax.errors import InputError
from omni_jax.problem.variants import Ranges, load_variants, parse_grid

_LOG_SECONDS = 10


@dataclass(frozen=True)
class Variants:
    """Which variants to make: drawn from the ranges, a grid, or a list."""

    variants: int | None = None
    """How many to draw."""
    seed: int = 0
    """The same seed gives the same draws."""
    grid: tuple[str, ...] = ()
    """Every combination of values, as in: --grid yaw=-45,0,45 forward=0,0.2"""
    listed: Annotated[Path | None, arg(name="list")] = None
    """A CSV file with a column for each parameter that changes, and a row for each variant."""
    mirror: bool = False
    """Swap left and right in every second draw, or add a mirrored twin of each given variant."""

    def arguments(self, ranges: Ranges, needed: bool) -> dict[str, Any]:
        ways = (self.variants is not None) + bool(self.grid) + (self.listed is not None)
        if ways > 1 or (needed and not ways and not self.mirror):
            raise InputError("give one of --variants, --grid and --list")
        if self.variants is None and ranges != Ranges():
            raise InputError("ranges are for drawing from: give --variants")
        given = parse_grid(self.grid) if self.grid else self.listed and load_variants(self.listed)
        return {"variants": given or self.variants or 0, "seed": self.seed, "ranges": ranges, "mirror": self.mirror}


def _run(function: Callable[..., omni_jax.Dataset], began: float) -> int:
    """Call it with a progress bar, and sum up."""
    bar: Any = None
    last: Any = None
    told = 0

    def show(progress: omni_jax.Progress) -> None:
        nonlocal bar, last, told
        if bar is None:
            interval = 0.2 if sys.stderr.isatty() else _LOG_SECONDS
            bar = tqdm(
                total=progress.total, unit=" results", mininterval=interval, miniters=0, delay=interval, leave=False
            )
        for clip, message in list(progress.failures.items())[told:]:
            bar.write(f"omni-jax: clip {clip} failed: {message}", file=sys.stderr)
        bar.total, last, told = progress.total, progress, len(progress.failures)
        bar.set_postfix(infeasible=progress.statuses["infeasible"], failed_clips=told, refresh=False)
        bar.update(progress.done - bar.n)

    try:
        dataset = function(progress=show)
    finally:
        if bar is not None:
            bar.close()
    print(printing.dataset_summary(dataset, last, time.perf_counter() - began))
    return printing.BAD_INPUT if last.failures else printing.UNMET if last.statuses["infeasible"] else printing.SOLVED


def augment(
    motion: Positional[Path],
    out: Path,
    which: Annotated[Variants, arg(name="")] = Variants(),
    ranges: OmitArgPrefixes[Ranges] = Ranges(),
    robot: str = "g1",
    object: Path | None = None,
    terrain: Path | None = None,
    human_height: float | None = None,
    source_fps: float | None = None,
    fps: float = 30.0,
    up_axis: Literal["y", "z"] | None = None,
    solver: Literal["banded"] = "banded",
    chunk: int | None = None,
) -> int:
    """Retarget a clip, then solve it again with its object or terrain changed. Exits with 3 if any is infeasible.

    Args:
        motion: An InterMimic .pt, or joint positions as .npy or .npz.
        out: The dataset's folder. A run that was stopped resumes there.
        robot: g1, t1, or a robot's TOML file.
        object: The mesh of the object that the clip tracks, in metres.
        terrain: A mesh that stands still in the clip's world, in metres.
        human_height: In metres. Without it, the height is estimated from the skeleton.
        source_fps: The clip's frame rate, for a file that stores none.
        fps: The results' frame rate.
        up_axis: Which way is up in the motion. Without it, that is read from the body.
        solver: The whole-trajectory solver.
        chunk: The most variants to solve at once. Without it, that follows from the device's memory.
    """
    began, options = time.perf_counter(), which.arguments(ranges, needed=True)
    clip = omni_jax.load_motion(motion, fps=source_fps, height=human_height, up_axis=up_axis)
    options |= {"robot": robot, "object": object, "terrain": terrain, "fps": fps, "name": motion.stem, "chunk": chunk}
    status = _run(partial(omni_jax.augment, clip, out, **options), began)
    print(f"Source: {'; '.join(clip.notes)}.")
    return status


def batch(
    clips: Positional[Path],
    out: Path,
    which: Annotated[Variants, arg(name="")] = Variants(),
    ranges: OmitArgPrefixes[Ranges] = Ranges(),
    robot: str = "g1",
    meshes: Path | None = None,
    human_height: float | None = None,
    source_fps: float | None = None,
    fps: float = 30.0,
    up_axis: Literal["y", "z"] | None = None,
    solver: Literal["banded"] = "banded",
    chunk: int | None = None,
    ray: str | None = None,
    workers: int | None = None,
) -> int:
    """Retarget many clips, with or without variants. Exits with 2 if a clip was bad, else 3 if any is infeasible.

    Args:
        clips: A folder, in which clips find their meshes by name, or a CSV manifest.
        out: The dataset's folder. A run that was stopped resumes there.
        robot: g1, t1, or a robot's TOML file.
        meshes: Another folder for a folder's clips to find their meshes in.
        human_height: In metres. Without it, each height is the file's, or is estimated from the skeleton.
        source_fps: The frame rate of the clips that store none.
        fps: The results' frame rate.
        up_axis: Which way is up in the motions. Without it, that is read from each body.
        solver: The whole-trajectory solver.
        chunk: The most problems to solve at once. Without it, that follows from the device's memory.
        ray: The address of a Ray cluster to solve on, or auto.
        workers: How many Ray workers. Without it, there is one for each GPU, or for each machine if there are none.
    """
    began, options = time.perf_counter(), which.arguments(ranges, needed=False)
    options |= {"robot": robot, "meshes": meshes, "fps": fps, "chunk": chunk, "ray": ray, "workers": workers}
    options |= {"human_height": human_height, "source_fps": source_fps, "up_axis": up_axis}
    return _run(partial(omni_jax.batch, clips, out, **options), began)
