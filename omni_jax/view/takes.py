"""What is to be shown: results with their names, from files or from a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from omni_jax.errors import InputError
from omni_jax.files import check_free
from omni_jax.problem.variants import Variant
from omni_jax.results.dataset import Dataset, load_dataset
from omni_jax.results.index import Entry
from omni_jax.results.opening import AnyResult, load_result, of_humanoid
from omni_jax.results.result import Check, Result
from omni_jax.results.selection import chosen
from omni_jax.timeline import runs
from omni_jax.view.palette import OVERLAID

Source = str | Path | AnyResult | Dataset
MOST_IN_GRID = 64


def printable(name: str) -> str:
    """A file's name need not be valid text."""
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def amount(value: float, unit: str) -> str:
    value, unit = (1e3 * value, "mm") if unit == "m" else (value, unit)
    return f"{value:.{0 if value >= 100 else 1 if value >= 1 else 3}f} {unit}"


def words(name: str) -> str:
    return name.replace("_", " ")


def parameter_unit(name: str) -> str:
    return {"forward": "m", "left": "m", "yaw": "°"}.get(name, "×")


def parameter_text(name: str, value: float) -> str:
    return {"m": f"{value:+.2f} m", "°": f"{value:+.0f}°", "×": f"×{value:.2f}"}[parameter_unit(name)]


def changes_text(variant: Variant) -> list[str]:
    changes = [f"{words(name)} {parameter_text(name, getattr(variant, name))}" for name in variant.changes()]
    return ["mirrored"] * variant.mirrored + changes


def shares(check: Check) -> np.ndarray:
    """Each frame's miss over the tolerance. One that is no number is the worst."""
    return np.nan_to_num(check.misses / check.tolerance, nan=np.inf)


@dataclass(frozen=True, eq=False)
class Take:
    name: str
    result: AnyResult
    entry: Entry | None = None
    """Its row, if it is of a dataset."""
    file: Path | None = None

    @staticmethod
    def of_entry(dataset: Dataset, entry: Entry) -> Take:
        one_clip = dataset.entries[0].clip == dataset.entries[-1].clip
        name = entry.name if one_clip else f"{entry.clip}/{entry.name}"
        return Take(printable(name), dataset.load(entry), entry, dataset.path(entry))

    @property
    def variant(self) -> Variant | None:
        return self.entry.variant if self.entry else self.result.variant

    @property
    def humanoid(self) -> Result:
        return of_humanoid(self.result, "a report of one result")

    @property
    def seconds(self) -> float:
        return (len(self.result.qpos) - 1) / self.result.fps

    def frame_at(self, seconds: float) -> int:
        return min(round(seconds * self.result.fps), len(self.result.qpos) - 1)

    @cached_property
    def severity(self) -> np.ndarray:
        """(frames,): over 1 where a constraint is unmet."""
        return np.max([np.zeros(len(self.result.qpos)), *map(shares, self.result.checks)], axis=0)

    @property
    def telling_time(self) -> float:
        """Seconds: the worst frame, else where the hands first hold on, else the middle."""
        held = runs(self.result.hand_contact.max(axis=1))
        if not self.result.feasible:
            return int(self.severity.argmax()) / self.result.fps
        return min(held[0, 0] / self.result.fps + 0.2, self.seconds) if len(held) else self.seconds / 2

    def unmet_at(self, frame: int) -> list[str]:
        """The worst first."""
        checks = sorted(self.result.checks, key=lambda check: -shares(check)[frame])
        return [f"{each.name} {amount(each.misses[frame], each.unit)}" for each in checks if shares(each)[frame] > 1]


def as_sources(given: Source | Sequence[Source]) -> list[Source]:
    return [given] if isinstance(given, Source) else list(given)


def opened(sources: Sequence[Source]) -> Dataset | list[Take]:
    """One dataset, or results to overlay."""
    datasets = [
        each for each in sources if isinstance(each, Dataset) or (isinstance(each, str | Path) and Path(each).is_dir())
    ]
    if not 1 <= len(sources) <= (1 if datasets else len(OVERLAID)):
        raise InputError(f"give one dataset, or from 1 to {len(OVERLAID)} results")
    if datasets:
        return datasets[0] if isinstance(datasets[0], Dataset) else load_dataset(datasets[0])
    files = [Path(each) if isinstance(each, str | Path) else None for each in sources]
    names = [file.name if file else "result" for file in files]
    if len({*names}) < len(names):
        names = [f"{number}: {file or 'result'}" for number, file in enumerate(files, start=1)]
    return [
        Take(printable(name), source if isinstance(source, AnyResult) else load_result(file or ""), file=file)
        for name, source, file in zip(names, sources, files)
    ]


def pages(shown: Dataset | list[Take], most: int, where: Sequence[str]) -> list[list[Entry]]:
    """A dataset's results, infeasible ones included, as many at a time as one grid holds."""
    if not 1 <= most <= MOST_IN_GRID:
        raise InputError(f"--most must be from 1 to {MOST_IN_GRID}, not {most}")
    if not isinstance(shown, Dataset):
        if where:
            raise InputError("--where is for a dataset's folder")
        return []
    entries = chosen(shown, True, where)
    return [entries[first : first + most] for first in range(0, len(entries), most)]


def check_output(out: Path, suffixes: Sequence[str], inputs: Sequence[Source | None]) -> None:
    if out.suffix.lower() not in suffixes:
        raise InputError(f"output {out} must end in {' or '.join(suffixes)}")
    check_free(out, inputs)
