"""Solve symmetric positive definite block-banded systems. `bands[k][t]` is the block at row `t - k`, column `t`."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.lax.linalg import cholesky, triangular_solve
from jaxtyping import Float

Bands = Sequence[Float[Array, "frames n n"]]


def shifted(blocks: Array, by: int) -> Array:
    """`result[t] = blocks[t + by]`, and zero past either end."""
    return jax.lax.pad(blocks, jnp.zeros((), blocks.dtype), [(-by, by, 0)] + [(0, 0, 0)] * (blocks.ndim - 1))


def solve_in_sequence(bands: Bands, rhs: Float[Array, "frames n"], frames: Array) -> Float[Array, "frames n"]:
    """Block Cholesky from the last real frame to the first: the least arithmetic, so the fastest on a CPU."""
    length, n = rhs.shape
    width = (len(bands) - 1) * n

    def eliminate(i: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        # `owed` is what the frames after t take from rows t, t - 1, ...: their blocks, then the right-hand side.
        owed, factors, rows = state
        t = frames - 1 - i
        blocks, right = jnp.pad(owed[:, :-1], ((0, n), (0, n))), jnp.pad(owed[:, -1:], ((0, n), (0, 0)))
        factor = cholesky((bands[0][t] - blocks[:n, :n]).T, symmetrize_input=False)  # .T is LAPACK's own layout
        row = jnp.concatenate([*(band[t] for band in bands[1:]), rhs[t][None]])
        row -= jnp.concatenate([blocks[n:, :n], right[:n].T])
        row = triangular_solve(factor, row.T, left_side=True, lower=True).T
        owed = jnp.concatenate([blocks[n:, n:], right[n:]], axis=1) + row[:-1] @ row.T
        return owed, factors.at[t].set(factor.T), rows.at[t].set(row)

    empty = (
        jnp.zeros((width, width + 1), rhs.dtype),
        jnp.zeros_like(bands[0]),
        jnp.zeros((length, width + 1, n), rhs.dtype),
    )
    _, factors, rows = jax.lax.fori_loop(0, frames, eliminate, empty)

    def substitute(t: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        earlier, solution = state
        known = jnp.append(-earlier, 1) @ rows[t]
        x = triangular_solve(factors[t].T, known[:, None], left_side=True, lower=True, transpose_a=True)[:, 0]
        return jnp.concatenate([x, earlier])[:width], solution.at[t].set(x)

    return jax.lax.fori_loop(0, frames, substitute, (jnp.zeros(width, rhs.dtype), jnp.zeros_like(rhs)))[1]


def solve_by_halving(bands: Bands, rhs: Float[Array, "frames n"], frames: Array) -> Float[Array, "frames n"]:
    """Block cyclic reduction: a logarithmic number of batched steps, so the fastest for one clip on a GPU."""
    group, n = len(bands) - 1, rhs.shape[1]
    zero = jnp.zeros_like(bands[0][::group])

    def block(row: int, column: int) -> Array:
        """Between two frames, counted from the first of each group."""
        if row > column:
            return block(column, row).mT
        return bands[column - row][column::group] if column - row <= group else zero

    diagonal = jnp.block([[block(i, j) for j in range(group)] for i in range(group)])
    above = jnp.block([[block(i - group, j) for j in range(group)] for i in range(group)])
    return _halve(diagonal, above, rhs.reshape(-1, group * n, 1)).reshape(rhs.shape)


def _halve(diagonal: Array, above: Array, rhs: Array) -> Array:
    """Eliminate the even blocks of a tridiagonal system, and solve for the odd ones in the same way."""
    count, n = rhs.shape[:2]
    if count == 0:
        return rhs
    odd = count // 2
    factor = cholesky(diagonal[::2], symmetrize_input=False)
    sides = jnp.concatenate([above[::2].mT, shifted(above, 1)[::2], rhs[::2]], axis=2)
    sides = triangular_solve(factor, sides, left_side=True, lower=True)
    products = sides[..., :-1].mT @ sides
    before, after = products[:odd, n:], shifted(products, 1)[:odd, :n]
    solved = _halve(
        diagonal[1::2] - before[..., n:-1] - after[..., :n],
        -products[:odd, :n, n:-1],
        rhs[1::2] - before[..., -1:] - after[..., -1:],
    )
    solved = jnp.pad(solved, ((0, count % 2), (0, 0), (0, 0)))
    known = sides[..., -1:] - sides[..., :-1] @ jnp.concatenate([shifted(solved, -1), solved], axis=1)
    even = triangular_solve(factor, known, left_side=True, lower=True, transpose_a=True)
    return jnp.stack([even, solved], axis=1).reshape(-1, n, 1)[:count]
