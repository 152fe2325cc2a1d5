"""A folder of results, as its users read it. docs/datasets.md has the layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from omni_jax.errors import InputError, reading
from omni_jax.results.index import Entry, parse_index
from omni_jax.results.opening import AnyResult, load_result

INDEX = "index.csv"


@dataclass(frozen=True)
class Dataset:
    folder: Path
    entries: tuple[Entry, ...]
    """Every row of the index."""

    def select(self, infeasible: bool = False) -> list[Entry]:
        """The results that are fit to use, and the infeasible ones too if asked for."""
        wanted = ("feasible", "infeasible") if infeasible else ("feasible",)
        return [entry for entry in self.entries if entry.status in wanted]

    def path(self, entry: Entry) -> Path:
        if entry.file is None:
            raise InputError(f"clip {entry.clip} has no result: {entry.message}")
        return self.folder / entry.file

    def load(self, entry: Entry) -> AnyResult:
        return load_result(self.path(entry))

    def results(self, infeasible: bool = False) -> Iterator[AnyResult]:
        """Load those of `select`, one at a time."""
        return map(self.load, self.select(infeasible))


def load_dataset(folder: str | Path) -> Dataset:
    folder = Path(folder)
    if (folder / "clips").is_dir() and not (folder / INDEX).exists():
        raise InputError(f"dataset {folder} is unfinished: run its command again, and it will resume")
    with reading(folder / INDEX, "dataset index"), (folder / INDEX).open(encoding="utf-8-sig", newline="") as file:
        return Dataset(folder, tuple(parse_index(file)))
