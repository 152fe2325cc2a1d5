"""Keep what is slow to work out on disk, in the user's cache folder. Losing it only costs time."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from omni_jax.errors import InputError
from omni_jax.files import as_npz, digest, read_npz, write_whole

_MOST_BYTES = 2e9


def cache_folder() -> Path:
    """Raises RuntimeError for a user with no home."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "omni_jax"


@cache
def code_digest() -> str:
    """Another version of this package may work things out differently."""
    return digest(*(file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))))


def _trim(folder: Path) -> None:
    """Drop what has gone unused for longest."""
    total = 0
    for file in sorted(folder.glob("*.npz"), key=lambda file: -file.stat().st_mtime):
        total += file.stat().st_size
        if total > _MOST_BYTES:
            file.unlink()


def kept_on_disk(work: Callable[[], dict[str, Any]], *inputs: Any) -> dict[str, Any]:
    """The arrays that `work` gives, from an earlier call with the same `inputs` if there was one."""
    name = f"meshes/{digest(code_digest(), *inputs)}.npz"
    with suppress(Exception):  # a file that is missing or damaged is made again
        arrays = read_npz(cache_folder() / name)
        with suppress(OSError):
            os.utime(cache_folder() / name)
        return arrays
    arrays = work()
    with suppress(InputError, OSError, RuntimeError):  # with nowhere to write, runs are only slower
        write_whole(cache_folder() / name, as_npz(arrays, compress=False))
        _trim(cache_folder() / "meshes")
    return arrays
