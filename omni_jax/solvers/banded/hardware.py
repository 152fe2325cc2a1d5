"""What differs between a CPU and a GPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, NamedTuple

import jax
from jax import Array
from jax.custom_batching import sequential_vmap
from threadpoolctl import threadpool_limits

from omni_jax.geometry.worklists import Worker
from omni_jax.solvers.banded.linear import Bands, solve_by_halving, solve_in_sequence


class Hardware(NamedTuple):
    linear_solver: Callable[[Bands, Array, Any], Array]
    search_block: int
    """How many contacts are searched for at once: few enough for the cache, or enough to fill the device."""
    lanes: str | None = None
    """The name of the `vmap` axis that the solve runs under, if it has one."""

    @property
    def worker(self) -> Worker:
        return Worker(self.search_block, self.most)

    def most(self, count: Array) -> Array:
        """The largest count of any lane. A loop whose length differs by lane copies its whole state on each turn."""
        return count if self.lanes is None else jax.lax.pmax(count, self.lanes)


# jaxlib's batched LAPACK calls wait on its thread pool, and hang if every thread of the pool is in one.
CPU = Hardware(sequential_vmap(solve_in_sequence), 256)
GPU = Hardware(solve_by_halving, 2**14)

_CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


def this_hardware() -> Hardware:
    return CPU if jax.default_backend() == "cpu" else GPU


@cache
def compiled_for_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, compiler_options=_CPU_OPTIONS)


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`jax.jit` with the compiler's options that suit the solver. JAX accepts options on the outermost `jit` only."""
    return jax.jit(function, compiler_options=_CPU_OPTIONS if this_hardware() is CPU else None)


compiled = cache(jit)


def serial_blas() -> AbstractContextManager:
    """OpenBLAS gains nothing on the solver's small blocks, and its waiting threads spin on every other core."""
    return threadpool_limits(limits=1, user_api="blas")
