"""What there is to run, and where its figures are kept."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from omni_jax.choices import SOLVERS
from omni_jax.errors import reading
from omni_jax.files import write_whole

REFERENCE = "reference"
BASELINES = ("phc", "gmr", "videomimic", "imma")
METHODS = (REFERENCE, *BASELINES, *SOLVERS)
SCALED_CLIP = "box_carry"
"""The one that is made longer or shorter, and that is varied."""

Figures = dict[str, Any]


class Task(NamedTuple):
    method: str
    clip: str
    length: int = 0
    """In frames, if the clip is cut, or played forward and back."""
    batch: int = 0
    """How many variants, if it is augmented."""

    @property
    def is_plain(self) -> bool:
        return not self.length and not self.batch

    @property
    def name(self) -> str:
        return self.clip + f"_{self.length}_frames" * bool(self.length) + f"_{self.batch}_variants" * bool(self.batch)

    def file(self, out: Path, suffix: str = ".json") -> Path:
        return out / self.method / f"{self.name}{suffix}"

    def is_done(self, out: Path) -> bool:
        return self.file(out).is_file() and "error" not in read_figures(self.file(out))


def tasks_of(method: str, clips: list[str], lengths: Iterable[int], batches: Iterable[int]) -> Iterator[Task]:
    """The plain ones come first, so that the others do not count toward their peak memory."""
    yield from (Task(method, clip) for clip in clips)
    if SCALED_CLIP in clips and method != REFERENCE:
        yield from (Task(method, SCALED_CLIP, length=length) for length in lengths)
    if SCALED_CLIP in clips and method in SOLVERS:
        yield from (Task(method, SCALED_CLIP, batch=batch) for batch in batches)


def read_figures(path: Path) -> Figures:
    with reading(path, "figures"):
        return json.loads(path.read_text())


def write_figures(path: Path, figures: Figures) -> None:
    write_whole(path, json.dumps(figures, indent=1).encode())


def save(task: Task, out: Path, figures: Figures) -> None:
    write_figures(task.file(out), task._asdict() | figures)


def task_of(figures: Figures) -> Task:
    return Task(*(figures[field] for field in Task._fields))


def all_figures(out: Path) -> list[Figures]:
    """Of every task that has been run in the folder."""
    return [read_figures(path) for method in METHODS for path in sorted((out / method).glob("*.json"))]
