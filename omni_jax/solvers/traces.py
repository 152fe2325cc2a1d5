"""Keep traced programs on disk. JAX keeps what it has compiled, but finds that only after tracing again for seconds."""

import enum
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FunctionType
from typing import Any

import jax
import numpy as np
from jax import export
from jax.tree_util import PyTreeDef

from omni_jax.cache import kept_on_disk
from omni_jax.geometry.vectors import Vec3
from omni_jax.scene.search import Witness
from omni_jax.solvers.banded.hardware import jit
from omni_jax.solvers.solution import Solution

Program = Callable[..., Solution]
_POINT = Vec3.of(np.zeros(3))
_WITNESS = jax.tree.structure(Witness(_POINT, _POINT, _POINT.x, (_POINT,) * 3))


class _Foreign(Exception):
    """Part of a program is not this package's code, so nothing tells whether it has changed."""


def _described(value: Any) -> Any:
    """The same in every process, and different for whatever traces differently."""
    if isinstance(value, PyTreeDef):
        return _described((value.node_data(), value.children()))
    if isinstance(value, tuple | list):
        return [*map(_described, value)]
    if isinstance(value, type | FunctionType):
        own = str(value.__module__).partition(".")[0] in ("omni_jax", "builtins")
        if own and "<" not in value.__qualname__:
            return f"{value.__module__}.{value.__qualname__}"
    elif value is None or isinstance(value, bool | int | float | str | enum.Enum | np.generic):
        return repr(value)
    raise _Foreign


def _from_disk(function: partial[Solution], arguments: tuple) -> Solution:
    """An exported function takes and returns only Python's own containers."""
    leaves, structure = jax.tree.flatten(arguments)
    types = [jax.ShapeDtypeStruct(each.shape, each.dtype, weak_type=each.weak_type) for each in map(jax.typeof, leaves)]

    def plain(*leaves: Any) -> dict[str, Any]:
        solution = function(*jax.tree.unflatten(structure, leaves))
        return vars(solution) | {"contacts": [*map(jax.tree.leaves, solution.contacts)]}

    def trace() -> dict[str, Any]:
        return {"program": np.frombuffer(export.export(jax.jit(plain))(*types).serialize(), np.uint8)}

    setting = jax.__version__, jax.default_backend(), jax.config.values["jax_enable_x64"]
    key = _described((setting, function.func, function.args, structure, repr(types)))
    exported = export.deserialize(bytearray(kept_on_disk(trace, "trace", key)["program"]))
    fields = exported.call(*leaves)
    return Solution(**fields | {"contacts": tuple(jax.tree.unflatten(_WITNESS, each) for each in fields["contacts"])})


def kept(function: partial[Solution]) -> Program:
    """Like `jit`. A program with a user's term in it is traced in each process."""

    def solve(*arguments: Any) -> Solution:
        if jax.config.values["jax_enable_compilation_cache"]:
            with suppress(_Foreign):
                return _from_disk(function, arguments)
        return function(*arguments)

    return jit(solve)
