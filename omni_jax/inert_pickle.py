"""Read the arrays in a pickled dict, without importing or calling anything that the file names."""

import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from omni_jax.errors import InputError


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


def _from_bytes(data: Any, dtype: _Record, shape: tuple[int, ...], order: Any) -> np.ndarray:
    data = data.arguments[0] if isinstance(data, _Record) else data  # how protocol 2 writes bytes
    kind = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1])
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind).reshape(shape, order=order)


def _array(record: Any) -> Any:
    """NumPy's, SciPy's sparse columns, or chumpy's; or plain numbers."""
    if not isinstance(record, _Record):
        return np.array(record, float)
    state = record.state
    match type(record).__name__, state:
        case "array", _:
            return _array(record.arguments[0])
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


def load_arrays(path: Path, keys: Sequence[str]) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        held = _Inert(file, encoding="latin1").load()
    return {key: _array(held[key]) for key in keys if isinstance(held, dict) and key in held}
