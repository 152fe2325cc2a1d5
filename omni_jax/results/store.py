"""Writing a dataset so that a killed run can resume.

Each result file is written whole, and holds its own row of the index and digests of what it was made from. So the
files are the only record, and the index is made from them.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import filelock
import numpy as np

from omni_jax.errors import InputError
from omni_jax.files import PARTIAL, as_npz, check_writable, digest, read_npz, write_whole
from omni_jax.results.dataset import INDEX, Dataset
from omni_jax.results.hand_result import own_hand_arrays
from omni_jax.results.index import Entry, index_text, is_index, result_file
from omni_jax.results.opening import AnyResult
from omni_jax.results.result import Result, own_arrays

NOMINAL, MIRRORED = "nominal", "mirrored"


class Record(NamedTuple):
    """What a result file says of itself."""

    entry: Entry
    source: str
    """A digest of the clip, the meshes, the robot, the settings and this package's code."""
    request: str
    """A digest of how the variant was asked for."""


def shared_file(part: Mapping[str, Any]) -> str:
    """Named by its content, so that clips with the same mesh share the file."""
    return f"shared/{next(iter(part)).partition('_')[0]}_{digest(*part.values())}.npz"


def encode(record: Record, result: AnyResult, shared_files: Sequence[str]) -> bytes:
    """Not compressed: trajectories hardly shrink, and compressing would cost a GPU's host more than all else."""
    up = "../" * len(PurePosixPath(result_file(record.entry.clip, record.entry.name)).parent.parts)
    described = json.dumps({"entry": record.entry.cells(), "source": record.source, "request": record.request})
    arrays = {"record": described.encode(), "shared_files": [up + name for name in shared_files]}
    own = own_arrays(result) if isinstance(result, Result) else own_hand_arrays(result)
    return as_npz(own | arrays, compress=False)


class Store:
    """A dataset's folder while one run writes to it. Use `open_store`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._records: dict[tuple[str, str], Record] = {}
        self._sources: dict[str, str | None] = {}
        """Of this run's clips. None for one that could not be read."""
        self._failures: dict[str, Entry] = {}
        for place in ("", "shared/", "clips/**/"):
            for partial in folder.glob(place + PARTIAL):
                partial.unlink()
        for path in (folder / "clips").rglob("*.npz"):
            with suppress(Exception):  # a damaged file is no result, and is made again
                self._take_in(path)

    def _take_in(self, path: Path) -> None:
        described = json.loads(read_npz(path, "record")["record"])
        record = Record(Entry.of_cells(described["entry"]), described["source"], described["request"])
        if path == self.folder / result_file(record.entry.clip, record.entry.name):
            self._records[record.entry.clip, record.entry.name] = record

    def expect(self, clip: str, source: str) -> None:
        self._sources[clip] = source

    def find(self, clip: str, name: str, request: str) -> Entry | None:
        """The result that is already there, if it was made from the same inputs and settings."""
        record = self._records.get((clip, name))
        return record.entry if record and (record.source, record.request) == (self._sources[clip], request) else None

    def qpos(self, entry: Entry) -> np.ndarray:
        return read_npz(self.folder / result_file(entry.clip, entry.name), "qpos")["qpos"]

    def share(self, name: str, part: Mapping[str, Any]) -> None:
        if not (self.folder / name).is_file():
            write_whole(self.folder / name, as_npz(part))

    def add(self, record: Record, content: bytes) -> bool:
        """Returns whether it took another result's place."""
        (self.folder / INDEX).unlink(missing_ok=True)  # it must never describe a file that has been replaced
        key = (record.entry.clip, record.entry.name)
        write_whole(self.folder / result_file(*key), content)
        replaced, self._records[key] = key in self._records, record
        return replaced

    def fail(self, entry: Entry) -> None:
        self._sources.setdefault(entry.clip, None)
        self._failures[entry.clip] = entry

    def _marked(self, record: Record) -> Entry:
        clip = record.entry.clip
        current = self._sources.get(clip, self._records.get((clip, NOMINAL), record).source)
        return record.entry if record.source == current else replace(record.entry, status="stale")

    def finish(self) -> Dataset:
        """Write the index, of this run's results and of all others in the folder."""

        def order(entry: Entry) -> tuple[str, int, str]:
            return entry.clip, {NOMINAL: -2, MIRRORED: -1}.get(entry.name, len(entry.name)), entry.name

        entries = sorted([*map(self._marked, self._records.values()), *self._failures.values()], key=order)
        write_whole(self.folder / INDEX, index_text(entries).encode(errors="backslashreplace"))
        return Dataset(self.folder, tuple(entries))


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    check_writable(folder / INDEX)
    if (folder / INDEX).exists() and not (folder / "clips").is_dir() and not is_index(folder / INDEX):
        raise InputError(f"output {folder} has an {INDEX} that is not a dataset's, which would be replaced")
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"output {folder} is being written by another run") from None
    with lock:
        yield Store(folder)
