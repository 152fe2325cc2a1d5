"""Sum the linearised terms into the banded Gauss–Newton matrix and the gradient."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.vectors import fold, stage, total
from omni_jax.robot.tree import BASE_DOFS
from omni_jax.solvers.banded.linear import shifted
from omni_jax.solvers.banded.linearize import AnyRows, ContactRows, LooseRows, Posed, Rows, screws
from omni_jax.terms.term import Sparsity

_SLACK = 1e-12
"""A stiffness too small to matter, which keeps a root from zero."""
_UPPER = np.triu_indices(6)
_ENTRY = np.zeros((6, 6), int)
_ENTRY[_UPPER] = _ENTRY.T[_UPPER] = np.arange(21)


class Load(NamedTuple):
    """The first and second derivative of the objective with respect to each of a term's values."""

    force: Array
    stiffness: Array


def _fold(contacts: list[tuple[ContactRows, Load]], posed: Posed) -> tuple[Array, Array]:
    """Contacts need no Jacobian rows. Those below a joint sum to one 6 × 6 stiffness `C` and one wrench.

    The matrix entry of two joints on one chain is then `sᵢᵀ C sⱼ`, with their screws `s` and the `C` of the lower one.
    """
    tree, sums = posed.tree, []
    for rows, load in contacts:
        wrenches, (force, stiffness) = rows.wrenches, stage(load)
        entries = [stiffness * wrenches[i] * wrenches[j] for i, j in zip(*_UPPER)] + [force * part for part in wrenches]
        sums.append([fold(jnp.add, entry) for entry in entries])
    below = tree.moves[:, sum((rows.links for rows, _ in contacts), ())].astype(np.float32)
    summed = stage([below @ stage(jnp.concatenate(stage(entry))) for entry in zip(*sums)])
    screw = screws(posed)
    gradient = total(screw[i] * summed[21 + i] for i in range(6))
    pushed = jnp.stack(stage([total(summed[_ENTRY[i, j]] * screw[j] for j in range(6)) for i in range(6)]))
    screw, pushed = stage((screw.transpose(2, 0, 1), stage(pushed).transpose(2, 0, 1)))
    on_chain = tree.moves[:, tree.dof_links] & np.triu(np.ones((tree.dofs,) * 2, bool))
    return jnp.where(on_chain, screw.mT @ pushed, jnp.where(on_chain.T, pushed.mT @ screw, 0)), gradient.T


def _products(terms: list[tuple[Rows, Load]], width: int) -> tuple[list[Array], Array]:
    """The bands and the gradient of terms with the same columns. Their rows are stacked, for one product a band."""
    scaled, forces = [], []
    for rows, load in terms:
        root = stage(jnp.sqrt(load.stiffness + _SLACK))  # with a root on either side, a band's two stacks are one
        scaled.append([root[..., None] * jacobian for jacobian in rows.jacobians])
        forces += [shifted(load.force / root, back) for back in range(len(rows.jacobians))]

    def stack(band: int, side: int) -> Array:
        parts = [shifted(pair[side], back) for each in scaled for back, pair in enumerate(zip(each[band:], each))]
        return stage(jnp.concatenate(stage(parts), axis=1))

    whole = stack(0, 0)
    bands = [whole.mT @ whole] + [stack(band, 0).mT @ stack(band, 1) for band in range(1, width)]
    return bands, (jnp.concatenate(forces, axis=1)[:, None] @ whole)[:, 0]


def _diagonals(terms: list[tuple[Rows, Load]], width: int) -> tuple[list[Array], Array]:
    """The same for terms that act on each joint by itself."""
    bands: list[list[Array]] = [[] for _ in range(width)]
    pulls = []
    for rows, load in terms:
        for back, later in enumerate(rows.jacobians):
            pulls.append(shifted(later * load.force, back))
            for band, sooner in zip(bands, rows.jacobians[back:]):
                band.append(shifted(sooner * load.stiffness * later, back))
    return list(map(total, bands)), total(pulls)


def assemble(
    terms: Iterable[tuple[AnyRows, Load]], posed: Posed, damping: Float[Array, "frames dofs"]
) -> tuple[list[Array], Float[Array, "frames dofs"]]:
    """Returns the bands, as `linear.py` takes them, and the gradient."""
    frames, dofs = damping.shape
    contacts: list[tuple[ContactRows, Load]] = []
    groups: dict[tuple[Sparsity, int], list[tuple[Rows, Load]]] = defaultdict(list)
    for rows, load in terms:
        if isinstance(rows, LooseRows):
            rows, load = rows.dense, Load(load.force[0].T, load.stiffness[0].T)
        if isinstance(rows, Rows):
            groups[rows.sparsity, len(rows.values)].append((rows, stage(load)))
        else:
            contacts.append((rows, stage(load)))
    spans = {kind: max(len(rows.jacobians) for rows, _ in group) for kind, group in groups.items()}
    width = max(2, *spans.values())

    bands = [jnp.zeros((frames, dofs, dofs), damping.dtype)] * width
    diagonals, gradient = [damping] + [jnp.zeros_like(damping)] * (width - 1), jnp.zeros_like(damping)
    if contacts:
        bands[0], gradient = _fold(contacts, posed)
    for (sparsity, length), span in spans.items():
        per_joint = sparsity is Sparsity.PER_JOINT
        blocks, pull = stage((_diagonals if per_joint else _products)(groups[sparsity, length], span))
        later, columns = (0, frames - length), (BASE_DOFS, 0) if per_joint else (0, dofs - pull.shape[1])
        gradient += jnp.pad(pull, (later, columns))
        for band, block in enumerate(blocks):
            if per_joint:
                diagonals[band] += jnp.pad(block, (later, columns))
            else:
                bands[band] += jnp.pad(block, (later, columns, columns))
    identity = np.eye(dofs, dtype=np.float32)
    return stage(([band + identity * diagonal[:, None] for band, diagonal in zip(bands, stage(diagonals))], gradient))
