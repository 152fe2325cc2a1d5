"""Read a tensor that PyTorch saved, without PyTorch and without running the file's code."""

import io
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from omni_jax.errors import InputError
from omni_jax.inert_pickle import DTYPES, strided


class _TensorsOnly(pickle.Unpickler):
    """A pickle can call only what `find_class` hands it, and this one hands it nothing but `strided` and a dict."""

    def __init__(self, archive: zipfile.ZipFile, member: str) -> None:
        super().__init__(io.BytesIO(archive.read(member)))
        self.archive, self.folder = archive, member.removesuffix("data.pkl")
        marker = f"{self.folder}byteorder"
        self.order = ">" if marker in archive.namelist() and archive.read(marker) == b"big" else "<"

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: strided(*arguments)  # a fresh function, since a pickle can set attributes
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module == "torch" and name in DTYPES:
            return DTYPES[name]
        raise InputError(f"it holds a pickled {module}.{name}; only floating-point tensors are read")

    def persistent_load(self, pid: tuple) -> np.ndarray:
        _, dtype, key, *_ = pid
        return np.frombuffer(self.archive.read(f"{self.folder}data/{key}"), self.order + dtype)


def load_tensors(path: Path) -> Any:
    """What `torch.load` would return, with NumPy arrays for its tensors."""
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        if not members:
            raise InputError("it is not a PyTorch file")
        return _TensorsOnly(archive, members[0]).load()
