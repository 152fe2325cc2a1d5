"""Helper processes for the host's work. Most of it holds Python's lock, so threads alone would leave a GPU waiting.

What many calls have in common goes to a private folder once. Each helper keeps its copy, with all that it has cached.
"""

import copyreg
import io
import pickle
import secrets
import signal
import tempfile
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, is_dataclass
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

_IDLE_SECONDS = 60
"""After which the processes end. Until then, the next run finds them started."""
_ENVIRONMENT = {"JAX_PLATFORMS": "cpu", "OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"}
"""loky would take the copies that a helper keeps for a leak, and restart it."""

_by_file: weakref.WeakValueDictionary[Path, Any] = weakref.WeakValueDictionary()
"""This process's copy of each lasting object."""
_recent: dict[type, deque] = defaultdict(deque)
_submitting = threading.Lock()


def _fetch(file: Path, most_kept: int) -> Any:
    if (value := _by_file.get(file)) is None:
        value = _by_file[file] = pickle.loads(file.read_bytes())
        _recent[type(value)] = deque([*_recent[type(value)], value], most_kept)
    return value


class _Pickler(pickle.Pickler):
    reducer_override: Callable[[Any], Any]


def _pickled(value: Any, reduced: Callable[[Any], Any]) -> bytes:
    pickler = _Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    pickler.reducer_override = reduced
    pickler.dump(value)
    return buffer.getvalue()


def _start(module: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the run itself answers Ctrl-C
    import_module(module)


@lru_cache(maxsize=1)
def _pool(count: int, module: str) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=_start, initargs=(module,), env=_ENVIRONMENT)


def _submit(count: int, module: str, function: Callable[..., Any], *arguments: Any) -> Future:
    """When a helper dies, the calls at hand fail. Later ones get a new pool."""
    with _submitting:
        with suppress(BrokenProcessPool):
            return _pool(count, module).submit(function, *arguments)
        _pool.cache_clear()
        return _pool(count, module).submit(function, *arguments)


def _answer(call: bytes) -> bytes:
    """In a helper. A lasting object goes back by its file's name, which the run resolves to the original."""
    function, group = pickle.loads(call)
    files = {id(value): file for file, value in _by_file.items()}
    returned = [*function(group)]
    return _pickled(returned, lambda each: (_fetch, (files[id(each)], 0)) if id(each) in files else NotImplemented)


@dataclass(frozen=True)
class Helpers:
    """Use `open_helpers`. `call` may be called from several threads."""

    count: int
    module: str
    folder: Path
    lasting: Mapping[type, int]
    left_out: tuple[type, ...]
    _files: weakref.WeakKeyDictionary[Any, Path] = field(default_factory=weakref.WeakKeyDictionary)
    _lock: Any = field(default_factory=threading.RLock)

    def _file(self, value: Any) -> Path:
        with self._lock:
            if value not in self._files:
                file = self.folder / secrets.token_hex(8)
                file.write_bytes(_pickled(value, lambda each: self._reduced(each, whole=each is value)))
                weakref.finalize(value, file.unlink, missing_ok=True)
                self._files[value], _by_file[file] = file, value
            return self._files[value]

    def _reduced(self, value: Any, whole: bool = False) -> Any:
        kind = type(value)
        if isinstance(value, self.left_out):
            return type(None), ()
        if kind in self.lasting and not whole:
            return _fetch, (self._file(value), self.lasting[kind])
        if is_dataclass(kind):  # from a copy, since another thread may be adding a cached property
            return copyreg.__newobj__, (kind,), vars(value).copy()  # type: ignore[attr-defined]
        return NotImplemented

    def call(self, function: Callable[[list], Iterable], group: list) -> list:
        """`list(function(group))`, in a helper."""
        sent = _pickled((function, group), self._reduced)
        return pickle.loads(_submit(self.count, self.module, _answer, sent).result())


@contextmanager
def open_helpers(count: int, module: str, lasting: Mapping[type, int], left_out: tuple[type, ...]) -> Iterator[Helpers]:
    """Start the processes, without waiting for them.

    Args:
        count: How many.
        module: Where the functions are that they will be given.
        lasting: The types whose objects are sent once, and how many of each a helper keeps.
        left_out: The types whose objects are large and of no use to a helper. They arrive as None.
    """
    with tempfile.TemporaryDirectory(prefix="omni-jax-") as folder:
        _submit(count, module, int)
        yield Helpers(count, module, Path(folder), lasting, left_out)
