"""Every term's values, and how they change with a step."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.vectors import Vec3, stage
from omni_jax.robot.kinematics import LinkPoses, Twists, link_poses, site_points, twists
from omni_jax.robot.tree import BASE_DOFS, Tree
from omni_jax.scene.contacts import Movers
from omni_jax.terms.term import AnyTerm, ContactTerm, Frame, Proximity, Sparsity, Term


class Posed(NamedTuple):
    """A trajectory with its kinematics."""

    tree: Tree
    joints: Float[Array, "frames joints"]
    poses: LinkPoses
    twists: Twists


def pose(tree: Tree, trajectory: Array) -> Posed:
    poses = link_poses(tree, trajectory)
    return Posed(tree, trajectory[:, 7:], poses, twists(tree, poses))


class Rows(NamedTuple):
    """A general term, linearised."""

    values: Float[Array, "frames values"]
    jacobians: list[Array]
    """`[k]` is with respect to the frame k before: (frames, values, columns), or only its diagonal if per joint."""
    sparsity: Sparsity


class ContactRows(NamedTuple):
    """A contact term, linearised. A distance changes by its wrench times its link's twist."""

    values: Float[Array, "per_link links frames"]
    wrenches: list[Array]
    """The normal, then its moment about the base's origin."""
    links: tuple[int, ...]


class LooseRows(NamedTuple):
    """A contact term whose links change, so that it cannot be folded. Its few contacts get a Jacobian row each."""

    values: Float[Array, "1 slots frames"]
    dense: Rows
    came_from: Array | None


AnyRows = Rows | ContactRows | LooseRows


def earlier(array: Array, frames: int) -> Array:
    """`result[t] = array[t - frames]`, with the first frame repeated."""
    return jnp.concatenate([array[:1]] * frames + [array[: len(array) - frames]]) if frames else array


def _frame(term: Term, poses: LinkPoses, joints: Array) -> Frame:
    rotations = stage(poses[:, :, np.array(term.sites.links)])[:, :3].transpose(3, 2, 0, 1)
    return stage(Frame(site_points(term.sites, poses).T, rotations, joints))


def _frames(term: Term, posed: Posed) -> tuple[Frame, Frame]:
    """What the term sees in each frame, and its derivative along each direction that the term depends on."""
    links, points = np.array(term.sites.links), site_points(term.sites, posed.poses)
    frame = _frame(term, posed.poses, posed.joints)
    if term.sparsity is Sparsity.PER_JOINT:  # one direction that moves every joint gives the whole diagonal
        still = jax.tree.map(lambda part: jnp.zeros((*part.shape, 1), part.dtype), frame)
        return frame, still._replace(joints=jnp.ones_like(still.joints))

    columns = BASE_DOFS if term.sparsity is Sparsity.BASE else posed.tree.dofs
    linear, angular = (part.map(lambda v: v[:columns].T) for part in posed.twists)
    linear, angular = (part[:, None] for part in stage((linear, angular)))
    moves = posed.tree.moves[:columns, links].T.astype(np.float32)
    arms = Vec3.of(stage((points - posed.poses[:, 3, :1]).mT))[..., None]
    axes = Vec3.of(jnp.moveaxis(frame.rotations, 2, 0))[..., None]
    joints = jnp.eye(posed.joints.shape[1], columns, BASE_DOFS, dtype=posed.joints.dtype)
    return frame, Frame(
        ((linear + angular.cross(arms)) * moves).stack(2),
        (angular[:, :, None].cross(axes) * moves[:, None]).stack(2),
        jnp.broadcast_to(joints, (len(posed.joints), *joints.shape)),
    )


def _data(term: Term) -> object:
    return _windows(term.data, term.span)[::-1] if term.foreign else term.data


def _windows[T](per_frame: T, span: int) -> list[T]:
    """The latest first."""
    return [jax.tree.map(partial(earlier, frames=back), per_frame) for back in range(span)]


def values_of(term: Term, poses: LinkPoses, joints: Float[Array, "frames joints"]) -> Float[Array, "frames values"]:
    frames = _windows(_frame(term, poses[..., : term.leading], joints[: term.leading]), term.span)
    return jax.vmap(lambda window, data: term.function(*window, data, term.params))(frames[::-1], _data(term))


def linearize(term: Term, posed: Posed) -> Rows:
    """Autodiff sees only the term's own function: the kinematics' derivative is known in closed form."""

    def at_one_frame(window: list[Frame], tangents: list[Frame], data: object) -> tuple[Array, list[Array]]:
        def values(back: int, frame: Frame) -> Array:
            frames = [*window[:back], frame, *window[back + 1 :]]
            return term.function(*reversed(frames), data, term.params)

        def derivative(back: int, tangent: Frame) -> Array:
            return jax.jvp(partial(values, back), (window[back],), (tangent,))[1]

        jacobians = [jax.vmap(partial(derivative, k), -1, -1)(tangent) for k, tangent in enumerate(tangents)]
        return values(0, window[0]), jacobians

    poses, moves = jax.tree.map(lambda part: part[..., : term.leading], (posed.poses, posed.twists))
    seen = _frames(term, Posed(posed.tree, posed.joints[: term.leading], poses, moves))
    window, tangents = zip(*_windows(seen, term.span))
    values, jacobians = jax.vmap(at_one_frame)(list(window), list(tangents), _data(term))
    if term.sparsity is Sparsity.PER_JOINT:
        jacobians = [jacobian[..., 0] for jacobian in jacobians]
    return Rows(*stage((values, jacobians)), term.sparsity)


def linearize_contacts(term: ContactTerm, proximity: Proximity, posed: Posed) -> ContactRows | LooseRows:
    links, contacts = term.function(proximity, term.choice, term.data)
    moment = (contacts.point - Vec3.of(posed.poses[:, 3, 0])).cross(contacts.normal)
    values, wrenches = stage((contacts.distance, jax.tree.leaves((contacts.normal, moment))))
    if not isinstance(links, Movers):
        return ContactRows(values, wrenches, links)
    moves = jnp.asarray(posed.tree.moves.T, values.dtype)
    relative = moves[links.first.T] - (0 if links.second is None else moves[links.second.T])
    wrench, screw = stage((jnp.concatenate(wrenches).T, screws(posed).transpose(2, 0, 1)))
    return LooseRows(values, Rows(*stage((values[0].T, [wrench @ screw * relative])), Sparsity.DENSE), links.came_from)


def _columns(rows: Rows, step: Array) -> Array:
    step = step[: len(rows.values)]
    return step[:, BASE_DOFS:] if rows.sparsity is Sparsity.PER_JOINT else step[:, : rows.jacobians[0].shape[-1]]


def predict(rows: AnyRows, posed: Posed, step: Float[Array, "frames dofs"]) -> Array:
    """A term's values after `step`, to first order."""
    if isinstance(rows, LooseRows):
        return predict(rows.dense, posed, step).T[None]
    if isinstance(rows, ContactRows):
        moves = posed.tree.moves[:, rows.links].T.astype(np.float32)
        link_twists = stage(moves @ (screws(posed) * stage(step.T)))
        return rows.values + sum(rows.wrenches[i] * link_twists[i] for i in range(6))
    steps = [earlier(_columns(rows, step), k) for k in range(len(rows.jacobians))]
    if rows.sparsity is Sparsity.PER_JOINT:
        return rows.values + sum(jacobian * part for jacobian, part in zip(rows.jacobians, steps))
    return rows.values + sum((jacobian @ part[..., None])[..., 0] for jacobian, part in zip(rows.jacobians, steps))


def by_frame(rows: AnyRows, array: Array) -> Float[Array, "frames values"]:
    """An array that broadcasts against a term's values, laid out as those of its `dense` rows."""
    array = jnp.broadcast_to(array, rows.values.shape)
    return array if isinstance(rows, Rows) else array.reshape(-1, array.shape[-1]).T


def dense(rows: AnyRows, posed: Posed) -> Rows:
    """A whole Jacobian row for each value, for the solvers that cannot fold contacts."""
    if isinstance(rows, LooseRows):
        return rows.dense
    if isinstance(rows, ContactRows):
        wrenches = stage(jnp.stack([by_frame(rows, part) for part in rows.wrenches], axis=2))
        moves = np.tile(posed.tree.moves[:, rows.links].T, (len(rows.values), 1)).astype(np.float32)
        jacobians = [wrenches @ stage(screws(posed).transpose(2, 0, 1)) * moves]
    elif rows.sparsity is Sparsity.PER_JOINT:
        diagonal = np.eye(rows.values.shape[1], posed.tree.dofs, BASE_DOFS, dtype=np.float32)
        jacobians = [each[..., None] * diagonal for each in rows.jacobians]
    else:
        jacobians = [jnp.pad(each, ((0, 0), (0, 0), (0, posed.tree.dofs - each.shape[2]))) for each in rows.jacobians]
    return Rows(by_frame(rows, rows.values), jacobians, Sparsity.DENSE)


def linearize_all(terms: Iterable[AnyTerm], proximity: Proximity, posed: Posed) -> list[AnyRows]:
    return [
        linearize_contacts(term, proximity, posed) if isinstance(term, ContactTerm) else linearize(term, posed)
        for term in terms
    ]


def screws(posed: Posed) -> Float[Array, "6 dofs frames"]:
    return stage(jnp.concatenate([part.stack() for part in posed.twists]))
