"""Open a result's file, of any kind and version."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from omni_jax.errors import InputError, reading
from omni_jax.files import read_npz
from omni_jax.results.hand_result import FORMAT_VERSION, HandResult, stored_hand_result
from omni_jax.results.result import Result, stored_result

AnyResult = Result | HandResult


def is_result(path: Path) -> bool:
    with suppress(Exception):  # what cannot be read is none
        return bool(read_npz(path, "format_version"))
    return False


def _values(path: Path) -> dict[str, Any]:
    version = read_npz(path, "format_version").get("format_version")
    if version is None:
        raise InputError("it is not an omni_jax result: it has no format_version")
    if version > FORMAT_VERSION:
        raise InputError(f"its format, version {version}, is newer than this omni_jax; upgrade")
    values = read_npz(path)
    for name in values.get("shared_files", ()):
        part = path.resolve().parent / name
        if not part.is_file():
            raise InputError(f"it belongs to a dataset, and needs that folder's {name}; move the folder whole")
        values |= read_npz(part)
    return values


def load_result(path: str | Path) -> AnyResult:
    """A humanoid's `Result`, or a `HandResult`."""
    path = Path(path)
    with reading(path, "result"):
        values = _values(path)
        return stored_hand_result(values) if "joint_targets" in values else stored_result(values)


def of_humanoid(result: AnyResult, what: str) -> Result:
    if isinstance(result, HandResult):
        raise InputError(f"{what} is for a humanoid's result, and this one is of hands; `omni-jax replay` judges it")
    return result
