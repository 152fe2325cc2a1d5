"""Writing a file whole or not at all, `.npz` files without pickle, and digests to name them by."""

import hashlib
import io
import os
import secrets
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from omni_jax.errors import InputError

PARTIAL = ".????????????????.partial"
"""The names of files that are still being written."""


def _partial_beside(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(8)}.partial")


@contextmanager
def _writing(path: Path) -> Iterator[Path]:
    """Make the file's folder, and give a temporary path in it."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"output {path} cannot be written: it is a folder or a device")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = _partial_beside(path)
        try:
            yield partial
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        reason = "part of its path is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"output {path} cannot be written: {reason}") from error


def check_writable(path: Path) -> None:
    """Make the file's folder, and prove that a file can be written in it."""
    with _writing(path) as probe:
        probe.touch(exist_ok=False)


def check_free(out: Path, inputs: Sequence[object]) -> None:
    """It can be written, and is none of those `inputs` that are paths."""
    files = [Path(each) for each in inputs if isinstance(each, str | Path)]
    if out.exists() and any(file.exists() and out.samefile(file) for file in files):
        raise InputError(f"output {out} is one of the inputs, which it would replace")
    check_writable(out)


def write_whole(path: Path, content: bytes, durable: bool = True) -> None:
    """Write the file whole, or leave what was there. Unless `durable`, that need not outlast a power cut."""
    with _writing(path) as partial:
        with partial.open("xb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)


def as_npz(arrays: Mapping[str, Any], compress: bool = True) -> bytes:
    buffer = io.BytesIO()
    (np.savez_compressed if compress else np.savez)(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def check_size(path: Path, most_bytes: float) -> None:
    """An archive counts as what it unpacks to."""
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > most_bytes:
        limit = f"{most_bytes / 1e9:g} GB" if most_bytes >= 1e9 else f"{most_bytes / 1e6:g} MB"
        raise InputError(f"it is over the limit of {limit}")


def as_paths(given: str | Path | Sequence[str | Path] | None) -> list[Path]:
    """From none, one or several."""
    return [Path(each) for each in ([given] if isinstance(given, str | Path) else given or ())]


@contextmanager
def open_npz(path: Path) -> Iterator[np.lib.npyio.NpzFile]:
    """An array is read when it is asked for, and a pickled one is refused."""
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
        yield file


def read_npz(path: Path, *only: str) -> dict[str, Any]:
    """All arrays, or those named that it has. An array of no dimensions comes as a plain value."""
    with open_npz(path) as file:
        keys = [key for key in file.files if key in only or not only]
        return {key: array.item() if (array := file[key]).ndim == 0 else array for key in keys}


def digest(*parts: Any) -> str:
    """Of arrays and bytes by their content, and of all else by its `repr`."""
    total = hashlib.sha256()
    for part in parts:
        content = part if isinstance(part, bytes) else repr(part).encode()
        if isinstance(part, np.ndarray):
            content = f"{part.dtype} {part.shape}".encode() + part.tobytes()
        total.update(len(content).to_bytes(8) + content)
    return total.hexdigest()[:24]
