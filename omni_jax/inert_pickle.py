"""Read the arrays in a pickled dict, without importing or calling anything that the file names."""

import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from omni_jax.errors import InputError

DTYPES = {"HalfStorage": "f2", "FloatStorage": "f4", "DoubleStorage": "f8"}
"""Of PyTorch's storages."""


class _Record:
    """Stands in for every class and function. It only keeps what it is given."""

    arguments: tuple = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Inert(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type(name, (_Record,), {})

    def persistent_load(self, pid: Any) -> Any:
        return pid


def strided(storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any) -> np.ndarray:
    """A tensor. NumPy checks that the view stays inside the storage."""
    size = storage.itemsize
    view = np.ndarray(shape, storage.dtype, storage, offset * size, [stride * size for stride in strides])
    if view.size > storage.size:
        raise InputError("its tensor is larger than the data behind it")
    return view


def _from_bytes(data: Any, dtype: _Record, shape: tuple[int, ...], order: Any) -> np.ndarray:
    data = data.arguments[0] if isinstance(data, _Record) else data  # how protocol 2 writes bytes
    kind = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind).reshape(shape, order=order)


def _array(record: Any) -> Any:
    """NumPy's, SciPy's sparse columns, chumpy's or PyTorch's; or plain numbers."""
    if not isinstance(record, _Record):
        return np.array(record, float)
    state = record.state
    match type(record).__name__, state:
        case "array", _:
            return _array(record.arguments[0])
        case "_rebuild_parameter", _:
            return _array(record.arguments[0])
        case "_rebuild_tensor_v2", _:
            return _tensor(*record.arguments)
        case "scalar", _:
            return _from_bytes(record.arguments[1], record.arguments[0], (), "C")
        case "_frombuffer", _:
            return _from_bytes(*record.arguments[:4])
        case "_reconstruct", (_, shape, dtype, fortran, data):
            return _from_bytes(data, dtype, shape, "F" if fortran else "C")
        case _, {"indptr": _}:
            matrix = csc_array(tuple(_array(state[key]) for key in ("data", "indices", "indptr")), state["_shape"])
            matrix.check_format()
            return matrix.toarray()
        case _, {"x": values}:
            return _array(values)
    raise InputError(f"it holds a pickled {type(record).__name__}, and only arrays are read")


def _tensor(storage: _Record, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any) -> np.ndarray:
    """A storage is pickled as a file: three pickles of header, its own, one of keys, a count, and then its numbers."""
    data = storage.arguments[0]
    file = io.BytesIO(data.arguments[0].encode("latin1") if isinstance(data, _Record) else data)
    kind = [_Inert(file).load() for _ in range(5)][3][1]
    return strided(np.frombuffer(file.read()[8:], "<" + DTYPES[kind.__name__]), offset, shape, strides)


def _load(path: Path) -> dict:
    with path.open("rb") as file:
        held = _Inert(file, encoding="latin1").load()
    return held if isinstance(held, dict) else {}


def load_arrays(path: Path, keys: Sequence[str]) -> dict[str, np.ndarray]:
    held = _load(path)
    return {key: _array(held[key]) for key in keys if key in held}


def load_series(path: Path, keys: Sequence[str]) -> list[np.ndarray]:
    """For each key the arrays of a dict of dicts, stacked in the order of the outer keys."""
    held = _load(path)
    if not held or not all(isinstance(each, dict) and {*keys} <= {*each} for each in held.values()):
        raise InputError(f"expected a dict of frames, each with {' and '.join(keys)}")
    return [np.array([_array(held[frame][key]) for frame in sorted(held)]) for key in keys]
