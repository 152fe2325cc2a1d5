"""Work on the few entries of a large array that need it, a block at a time. No list of them can overflow."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.vectors import stage


class Worker(NamedTuple):
    block: int
    """How many entries are worked on at once."""
    most: Callable[[Array], Array]
    """The largest of a count over the problems that are solved together."""

    def for_each[T](self, chosen: Array, work: Callable[[T, Array], T], state: T) -> T:
        """`work(state, index)` gets flat indices of chosen entries. The last block is filled up past the end."""
        rank, end, block = jnp.cumsum(chosen.ravel()), chosen.size, self.block
        place = jnp.where(chosen.ravel(), rank - 1, end + block)
        queue = jnp.full(end + block, end).at[place].set(jnp.arange(end), mode="drop")

        def one_block(number: Array, now: T) -> T:
            return work(now, jax.lax.dynamic_slice_in_dim(queue, number * block, block))

        return jax.lax.fori_loop(0, self.most(-(-rank[-1] // block)), one_block, state)


def read_at[T](arrays: T, index: Array) -> T:
    return stage(jax.tree.map(lambda part: jnp.ravel(part).at[index].get(mode="clip"), arrays))


def write_at[T](arrays: T, index: Array, values: T) -> T:
    return jax.tree.map(
        lambda whole, part: whole.ravel().at[index].set(part, mode="drop").reshape(whole.shape), arrays, stage(values)
    )
