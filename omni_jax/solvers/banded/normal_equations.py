"""Sum the linearised terms into the banded Gauss–Newton matrix and the gradient."""

from collections.abc import Iterable
from itertools import combinations_with_replacement
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.vectors import stage
from omni_jax.robot.tree import BASE_DOFS
from omni_jax.solvers.banded.linearize import ContactRows, Motion, Rows, screws
from omni_jax.terms.term import Sparsity

_UPPER = np.triu_indices(6)
_ENTRY = np.zeros((6, 6), int)
_ENTRY[_UPPER] = _ENTRY.T[_UPPER] = np.arange(21)


class Load(NamedTuple):
    """The first and second derivative of the objective with respect to each of a term's values."""

    force: Array
    stiffness: Array


def _later(array: Array, frames: int) -> Array:
    return jnp.pad(array[frames:], [(0, frames)] + [(0, 0)] * (array.ndim - 1))


def _fold(contacts: list[tuple[ContactRows, Load]], motion: Motion) -> tuple[Array, Array]:
    """Contacts need no Jacobian rows. Those below a joint sum to one 6 × 6 stiffness `C` and one wrench.

    The matrix entry of two joints on one chain is then `sᵢᵀ C sⱼ`, with their screws `s` and the `C` of the lower one.
    """
    tree, sums = motion.tree, []
    for rows, load in contacts:
        weighted = stage(jnp.concatenate([rows.wrenches * load.stiffness, load.force[None]]))
        left, right = np.r_[_UPPER[0], [6] * 6], np.r_[_UPPER[1], 0:6]
        per_pack = [sum(weighted[i, p] * rows.wrenches[j, p] for p in range(len(rows.values))) for i, j in zip(left, right)]
        sums.append(jnp.stack(per_pack, axis=1))
    below = tree.moves[:, sum((rows.links for rows, _ in contacts), ())].astype(np.float32)
    total = stage(jnp.tensordot(below, jnp.concatenate(sums), 1))
    screw = screws(motion.twists)
    gradient = sum(screw[i] * total[:, 21 + i] for i in range(6))
    pushed = stage(jnp.stack([sum(total[:, _ENTRY[i, j]] * screw[j] for j in range(6)) for i in range(6)]))
    screw, pushed = stage((screw.transpose(2, 0, 1), pushed.transpose(2, 0, 1)))
    on_chain = tree.moves[:, tree.dof_links] & np.triu(np.ones((tree.dofs,) * 2, bool))
    lower = sum(pushed[:, i, :, None] * screw[:, i, None] for i in range(6))
    upper = sum(screw[:, i, :, None] * pushed[:, i, None] for i in range(6))
    return jnp.where(on_chain, upper, jnp.where(on_chain.T, lower, 0)), gradient.T


def assemble(
    terms: Iterable[tuple[Rows | ContactRows, Load]], motion: Motion, damping: Float[Array, "frames dofs"]
) -> tuple[list[Array], Float[Array, "frames dofs"]]:
    """Returns the bands, as `linear.py` takes them, and the gradient."""
    frames, dofs = damping.shape
    terms = list(terms)
    general = [(rows, load) for rows, load in terms if isinstance(rows, Rows)]
    contacts = [(rows, load) for rows, load in terms if isinstance(rows, ContactRows)]
    width = max([2] + [len(rows.jacobians) for rows, _ in general])

    bands = [jnp.zeros((frames, dofs, dofs), damping.dtype)] * width
    diagonals, gradient = [damping] + [jnp.zeros_like(damping)] * (width - 1), jnp.zeros_like(damping)
    if contacts:
        bands[0], gradient = _fold(contacts, motion)
    for rows, load in general:
        per_joint = rows.sparsity is Sparsity.PER_JOINT
        columns = (BASE_DOFS, 0) if per_joint else (0, dofs - rows.jacobians[0].shape[-1])
        for back, jacobian in enumerate(rows.jacobians):
            pull = jacobian * load.force if per_joint else (jacobian * load.force[..., None]).sum(1)
            gradient += jnp.pad(_later(pull, back), ((0, 0), columns))
        for (near, later), (far, sooner) in combinations_with_replacement(enumerate(rows.jacobians), 2):
            if per_joint:
                diagonals[far - near] += jnp.pad(_later(sooner * load.stiffness * later, near), ((0, 0), columns))
            else:
                block = sooner.mT @ (load.stiffness[..., None] * later)
                bands[far - near] += jnp.pad(_later(block, near), ((0, 0), columns, columns))
    identity = np.eye(dofs, dtype=np.float32)
    return stage(([band + identity * diagonal[:, None] for band, diagonal in zip(bands, stage(diagonals))], gradient))
