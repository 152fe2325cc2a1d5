"""Results in, files for a tracker out."""

import csv
import io
import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from omni_jax.errors import InputError
from omni_jax.exports.labels import LABELS, labels
from omni_jax.exports.rollout import Rollout, resampled
from omni_jax.exports.scenes import scene_files
from omni_jax.exports.trackers import Format, format_named
from omni_jax.files import as_npz, check_writable, digest, write_whole
from omni_jax.motion.motion import checked_fps
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.importing import scene_folder
from omni_jax.problem.variants import PARAMETERS
from omni_jax.results.dataset import Dataset, load_dataset
from omni_jax.results.index import METRICS, Entry, as_text
from omni_jax.results.physics import Physics
from omni_jax.results.result import Result, is_result, load_result
from omni_jax.scene.convex_parts import TOLERANCE, object_parts
from omni_jax.tables import check_names, number

LISTING = "exported.csv"
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_SPLITS = ("train", "test")


class Exported(NamedTuple):
    file: Path
    """The motion's."""
    frames: int
    fps: float
    notes: tuple[str, ...]
    """What its user should know before training on it."""


def _condition(text: str) -> Callable[[Entry], bool]:
    """An entry that lacks the figure, as a walk lacks those on hands, passes."""
    if not (parts := re.fullmatch(r"\s*(\w+)\s*(<=|>=|<|>|=)=?\s*(\S+)\s*", text)):
        raise InputError(f"--where takes conditions such as 'torque_share<1', not {text!r}")
    name, compare, bound = parts[1], _COMPARISONS[parts[2]], number(parts[1], parts[3])
    check_names([name], (*METRICS, *PARAMETERS, "mirrored"), "figure")
    return lambda entry: name not in (cells := entry.cells()) or compare(cells[name], bound)


def _chosen(dataset: Dataset, infeasible: bool, where: Sequence[str]) -> list[Entry]:
    conditions, entries = list(map(_condition, where)), dataset.select(infeasible)
    for name in {re.findall(r"\w+", text)[0] for text in where} & {*METRICS}:
        if entries and not any(name in entry.metrics for entry in entries):
            raise InputError(f"no result of dataset {dataset.folder} has a figure for {name}")
    if not (entries := [entry for entry in entries if all(holds(entry) for holds in conditions)]):
        raise InputError(
            f"dataset {dataset.folder} has no {'' if infeasible else 'feasible '}result that meets the conditions"
        )
    return entries


def _splits(dataset: Dataset, test_share: float, seed: int) -> dict[str, str]:
    """By clip, so that no variant of a test clip is trained on. It does not depend on which results are chosen."""
    clips = sorted({entry.clip for entry in dataset.entries if entry.file}, key=partial(digest, seed))
    if not 0 <= test_share < 1 or (test_share and len(clips) < 2):
        raise InputError(f"--test-share must be from 0 to below 1, and needs two clips; the dataset has {len(clips)}")
    tested = min(max(round(test_share * len(clips)), 1), len(clips) - 1)
    return {clip: _SPLITS[place < tested] if test_share else "" for place, clip in enumerate(clips)}


def _check_free(stem: Path, out: Path) -> None:
    """Of a result, and of an earlier export's copy in another split."""
    if is_result(stem.with_name(f"{stem.name}.npz")):
        raise InputError(f"output {stem}.npz is a result, which an export would replace; give another --out")
    for folder in {out / split for split in _SPLITS} - {stem.parent}:
        if any((folder / f"{stem.name}{suffix}").exists() for suffix in (".npz", ".csv", ".pkl")):
            raise InputError(f"output {folder} already has {stem.name}, which now belongs elsewhere; give a new --out")


def _write(result: Result, stem: Path, format: Format, fps: float | None, physics: Physics | None) -> Exported:
    """The motion is written last, so one that is there has its scene."""
    timed = resampled(result, fps or format.fps or result.fps)
    files = {stem.with_name(stem.name + ending): content for ending, content in format.write(Rollout(timed)).items()}
    motion, notes = next(iter(files)), ["it is infeasible"] * (not result.feasible)
    if result.feasible and (missed := len(timed.checks[-1].failing_frames) if timed.checks else 0):
        notes.append(
            f"{missed} new frame(s) are slightly in collision or off a foothold; solve with --fps {timed.fps:g}"
        )
    if physics is not None:
        for name, content in (scene_files(timed, physics) | {LABELS: as_npz(labels(timed))}).items():
            write_whole(scene_folder(motion) / name, content, durable=False)
        excess = max((object_parts(mesh).excess for mesh in result.scene.objects), default=0)
        notes += [f"an object's convex parts stick out of it by up to {1e3 * excess:.1f} mm"] * (excess > TOLERANCE)
    for path, content in reversed(files.items()):
        write_whole(path, content)
    return Exported(motion, len(timed.qpos), timed.fps, tuple(notes))


def export(
    source: str | Path | Result | Dataset,
    out: str | Path,
    format: str,
    *,
    fps: float | None = None,
    scene: bool = True,
    physics: Physics | None = None,
    infeasible: bool = False,
    where: Sequence[str] = (),
    test_share: float = 0.0,
    seed: int = 0,
    name: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Exported]:
    """Write a result, or a dataset's results, as a tracker reads them.

    Args:
        source: A result, a dataset, or the path of either.
        out: The folder to write in.
        format: mjlab, beyondmimic, holosoma, csv, omniretarget, gmr or protomotions.
        fps: In place of the format's frame rate.
        scene: Whether each motion gets a folder beside it, with its scene and its contact labels.
        physics: The objects' masses and the friction, for the scene.
        infeasible: Whether a dataset's infeasible results are exported too.
        where: Conditions on a dataset's index, such as `"torque_share<1"`.
        test_share: The share of a dataset's clips whose results go to `test/`. The others then go to `train/`.
        seed: For that split.
        name: A lone result's. Without it, that is its file's.
        progress: Called with how many are done, and how many there are.
    """
    out, fps = Path(out), None if fps is None else checked_fps(fps, "--fps")
    write = partial(_write, format=format_named(format), fps=fps, physics=(physics or Physics()) if scene else None)
    use_compile_cache()
    if isinstance(source, str | Path):
        name, source = name or Path(source).stem, load_dataset(source) if Path(source).is_dir() else load_result(source)
    if isinstance(source, Result):
        if where or test_share:
            raise InputError("--where and --test-share are for a dataset")
        _check_free(out / (name or "motion"), out)
        check_writable(out / LISTING)
        return [write(source, out / (name or "motion"))]

    entries, splits = (
        _chosen(source, infeasible, [where] if isinstance(where, str) else where),
        _splits(source, test_share, seed),
    )
    stems = [out / splits[entry.clip] / f"{entry.clip.replace('/', '__')}__{entry.name}" for entry in entries]
    if len({stem.name.casefold() for stem in stems}) < len(stems):
        raise InputError(f"two clips of dataset {source.folder} would get the same file name; rename one")
    for stem in stems:
        _check_free(stem, out)
    check_writable(out / LISTING)
    done, listing = [], csv.writer(text := io.StringIO())
    listing.writerow(["file", "split", "clip", "name", "status", "frames", "fps"])
    for entry, stem in zip(entries, stems):
        done.append(each := write(source.load(entry), stem))
        row = (
            each.file.relative_to(out).as_posix(),
            splits[entry.clip],
            entry.clip,
            entry.name,
            entry.status,
            *each[1:3],
        )
        listing.writerow(map(as_text, row))
        if progress:
            progress(len(done), len(entries))
    write_whole(out / LISTING, text.getvalue().encode(errors="backslashreplace"))
    return done
