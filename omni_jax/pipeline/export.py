"""Results in, files for a tracker out."""

import csv
import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from omni_jax.errors import InputError
from omni_jax.exports.labels import LABELS, labels
from omni_jax.exports.rollout import Rollout, resampled
from omni_jax.exports.scenes import scene_files
from omni_jax.exports.trackers import Format, format_named
from omni_jax.files import as_npz, check_writable, write_whole
from omni_jax.hands.export import HAND_FORMAT, scene_mjcf, target_arrays
from omni_jax.motion.motion import checked_fps
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.importing import scene_folder
from omni_jax.results.dataset import Dataset, load_dataset
from omni_jax.results.hand_result import HandResult
from omni_jax.results.index import Entry, as_text
from omni_jax.results.opening import AnyResult, is_result, load_result
from omni_jax.results.physics import Physics
from omni_jax.results.selection import SPLITS, chosen, splits
from omni_jax.scene.convex_parts import TOLERANCE, object_parts

LISTING = "exported.csv"


class Exported(NamedTuple):
    file: Path
    """The motion's."""
    frames: int
    fps: float
    notes: tuple[str, ...]
    """What its user should know before training on it."""


def _check_free(stem: Path) -> None:
    if is_result(stem.with_name(f"{stem.name}.npz")):
        raise InputError(f"output {stem}.npz is a result, which an export would replace; give another --out")


def _check_alone(stems: list[Path], out: Path) -> None:
    """A tracker trains on a whole folder, and so on what an earlier export has left in it."""
    planned = {*stems}
    if len({stem.name.casefold() for stem in stems}) < len(stems):
        raise InputError("two clips of the dataset would get the same file name; rename one")
    for file in (file for folder in ("", *SPLITS) for file in (out / folder).glob("*__*.*") if file.is_file()):
        if file.with_name(file.stem.removesuffix("_contacts")) not in planned:
            raise InputError(f"output {file} is left from another export, and would be trained on; give a new --out")


def _write_hands(result: HandResult, stem: Path, fps: float | None, physics: Physics | None) -> Exported:
    if physics not in (None, Physics()):
        raise InputError("a result of hands keeps the mass and friction that it was solved for; give those to `hands`")
    motion, arrays = stem.with_name(f"{stem.name}.npz"), target_arrays(result, fps or result.fps)
    if physics is not None:
        write_whole(scene_folder(motion) / "scene.xml", scene_mjcf(result).encode(), durable=False)
    write_whole(motion, as_npz(arrays))
    notes = ["it is infeasible"] * (not result.feasible)
    notes += [f"it fails in replay ({result.outcome})"] * (result.outcome not in ("", "success"))
    return Exported(motion, len(arrays["joint_targets"]), fps or result.fps, tuple(notes))


def _write(
    result: AnyResult, stem: Path, format: Format | None, fps: float | None, physics: Physics | None
) -> Exported:
    """The motion is written last, so one that is there has its scene. No `format` is that of hands."""
    if isinstance(result, HandResult) and format is None:
        return _write_hands(result, stem, fps, physics)
    if isinstance(result, HandResult) or format is None:
        raise InputError(f"--format {HAND_FORMAT} is for results of hands, and the other formats are for humanoids")
    timed = resampled(result, fps or format.fps or result.fps)
    files = {stem.with_name(stem.name + ending): content for ending, content in format.write(Rollout(timed)).items()}
    motion, notes = next(iter(files)), ["it is infeasible"] * (not result.feasible)
    if result.feasible and (missed := sum(len(check.failing_frames) for check in timed.checks)):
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


def _write_all(
    dataset: Dataset,
    entries: list[Entry],
    split_of: dict[str, str],
    out: Path,
    write: Callable[[AnyResult, Path], Exported],
    progress: Callable[[int, int], None] | None,
) -> list[Exported]:
    stems = [out / split_of[entry.clip] / f"{entry.clip.replace('/', '__')}__{entry.name}" for entry in entries]
    _check_alone(stems, out)
    for stem in stems:
        _check_free(stem)
    check_writable(out / LISTING)
    done, listing = [], csv.writer(text := io.StringIO())
    listing.writerow(["file", "split", "clip", "name", "status", "frames", "fps"])
    for entry, stem in zip(entries, stems):
        done.append(each := write(dataset.load(entry), stem))
        described = each.file.relative_to(out).as_posix(), split_of[entry.clip], entry.clip, entry.name, entry.status
        listing.writerow([*map(as_text, described), each.frames, as_text(each.fps)])
        if progress:
            progress(len(done), len(entries))
    write_whole(out / LISTING, text.getvalue().encode(errors="backslashreplace"))
    return done


def export(
    source: str | Path | AnyResult | Dataset,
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
        format: mjlab, beyondmimic, holosoma, csv, omniretarget, gmr or protomotions; for hands, targets.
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
    tracker = None if format == HAND_FORMAT else format_named(format)
    write = partial(_write, format=tracker, fps=fps, physics=(physics or Physics()) if scene else None)
    use_compile_cache()
    if isinstance(source, str | Path):
        name, source = name or Path(source).stem, load_dataset(source) if Path(source).is_dir() else load_result(source)
    if isinstance(source, AnyResult):
        if where or test_share:
            raise InputError("--where and --test-share are for a dataset")
        _check_free(out / (name or "motion"))
        check_writable(out / LISTING)
        return [write(source, out / (name or "motion"))]

    entries = chosen(source, infeasible, [where] if isinstance(where, str) else where)
    return _write_all(source, entries, splits(source, test_share, seed), out, write, progress)
