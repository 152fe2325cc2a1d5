"""The commands that write a dataset."""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tyro.conf import Positional

import omni_jax
from omni_jax.cli import printing
from omni_jax.cli.options import Common, Flat, Meshes, Variants

_TERMINAL_SECONDS, _LOG_SECONDS = 0.2, 10
"""Between two showings of the progress."""


def run_with_progress(function: Callable[..., omni_jax.Dataset], began: float, notes: tuple[str, ...] = ()) -> int:
    """Call it with a progress bar, and sum up."""
    every = _TERMINAL_SECONDS if sys.stderr.isatty() else _LOG_SECONDS
    bar = tqdm(unit=" results", mininterval=every, miniters=0, delay=_TERMINAL_SECONDS, smoothing=0.05)
    last: Any = None
    told = 0

    def show(progress: omni_jax.Progress) -> None:
        nonlocal last, told
        for clip, message in islice(progress.failures.items(), told, None):
            bar.write(f"omni-jax: clip {clip} failed: {message}", file=sys.stderr)
        bar.total, last, told = progress.total, progress, len(progress.failures)
        bar.set_postfix(infeasible=progress.statuses["infeasible"], failed_clips=told, refresh=False)
        bar.update(progress.done - bar.n)

    with bar:
        dataset = function(progress=show)
    print(printing.dataset_summary(dataset, last, notes, time.perf_counter() - began))
    return printing.BAD_INPUT if last.failures else printing.UNMET if last.statuses["infeasible"] else printing.SOLVED


def augment(
    motion: Positional[Path], out: Path, meshes: Flat[Meshes], common: Flat[Common], which: Flat[Variants]
) -> int:
    """Retarget a clip, then solve it again with its object or terrain changed. Exits with 3 if any is infeasible.

    Args:
        motion: A BVH file, SMPL parameters (AMASS, GVHMR), an InterMimic .pt, or joint positions as .npy or .npz.
        out: The dataset's folder. A run that was stopped resumes there.
    """
    began, options, clip = time.perf_counter(), which.arguments(needed=True), common.load(motion, meshes)
    options |= meshes.scene | common.solving | {"name": motion.stem}
    return run_with_progress(partial(omni_jax.augment, clip, out, **options), began, clip.notes)


def batch(
    clips: Positional[Path],
    out: Path,
    common: Flat[Common],
    which: Flat[Variants],
    meshes: Path | None = None,
    ray: str | None = None,
    workers: int | None = None,
) -> int:
    """Retarget many clips, with or without variants. Exits with 2 if a clip was bad, else 3 if any is infeasible.

    Args:
        clips: A folder, in which clips find their meshes by name, or a CSV manifest.
        out: The dataset's folder. A run that was stopped resumes there.
        meshes: Another folder for a folder's clips to find their meshes in.
        ray: The address of a Ray cluster to solve on, or auto.
        workers: How many Ray workers. Without it, there is one for each GPU, or for each machine if there are none.
    """
    began, options = time.perf_counter(), which.arguments(needed=False)
    options |= common.solving | common.reading | {"human_height": common.human_height, "source_fps": common.source_fps}
    return run_with_progress(
        partial(omni_jax.batch, clips, out, meshes=meshes, ray=ray, workers=workers, **options), began
    )
