"""One reader for each kind of motion file. A reader returns what its file holds, as `motion_from_joints` names it."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from omni_jax.errors import InputError, reading
from omni_jax.motion.motion import Motion, motion_from_joints
from omni_jax.motion.skeletons import UpAxis
from omni_jax.motion.torch_file import load_tensors

_MOST_BYTES = 2e9
_JOINT_KEYS = ("global_joint_positions", "joints", "positions")


def _intermimic(path: Path) -> dict[str, Any]:
    table = load_tensors(path)
    if not isinstance(table, np.ndarray) or table.shape[1:] != (591,):
        found = f"shape {table.shape}" if isinstance(table, np.ndarray) else f"a {type(table).__name__}"
        raise InputError(f"expected one InterMimic tensor of shape (frames, 591), but found {found}")
    poses = table[:, [318, 319, 320, 324, 321, 322, 323]]  # its quaternion is xyzw
    return {
        "positions": table[:, 162:318].reshape(-1, 52, 3),
        "object_poses": poses if poses.any() else None,
        "fps": 30.0,
        "up_axis": "z",
    }


def _array(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {"positions": np.lib.format.read_array(file)}


def _archive(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:  # read by key: others may be pickled
        keys = [key for key in _JOINT_KEYS if key in archive] or archive.files
        if len(keys) != 1:
            raise InputError(
                f"expected joints under one of {', '.join(_JOINT_KEYS)}; it has {', '.join(archive.files)}"
            )
        numbers = {key: float(archive[key].item()) for key in ("fps", "height") if key in archive}
        return {"positions": archive[keys[0]], "object_poses": archive.get("object_poses"), **numbers}


READERS: dict[str, Callable[[Path], dict[str, Any]]] = {".pt": _intermimic, ".npy": _array, ".npz": _archive}


def _unpacked_bytes(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def load_motion(
    path: str | Path,
    *,
    fps: float | None = None,
    height: float | None = None,
    up_axis: UpAxis | None = None,
    fallback_fps: float | None = None,
) -> Motion:
    """Read a clip. What is given here overrides what the file holds, but `fallback_fps` is for a file with no rate."""
    path = Path(path)
    with reading(path, "motion"):
        if path.suffix.lower() not in READERS:
            raise InputError(f"unknown format {path.suffix!r}; the formats are {', '.join(READERS)}")
        if _unpacked_bytes(path) > _MOST_BYTES:
            raise InputError(f"it is over the limit of {_MOST_BYTES / 1e9:.0f} GB")
        given: dict[str, Any] = {"fps": fps, "height": height, "up_axis": up_axis}
        held: dict[str, Any] = {"fps": fallback_fps} | READERS[path.suffix.lower()](path)
        return motion_from_joints(**held | {key: value for key, value in given.items() if value is not None})
