"""Keep every patch's contact with a mesh up to date over a whole trajectory.

A contact is kept until its link has moved far enough for that to matter. So the cost of an iteration follows what is
near and still moving, and there is no list of candidates to overflow.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.vectors import Pose, Vec3, select, stage
from omni_jax.pytrees import AnyArray, pytree
from omni_jax.robot.patches import Patches
from omni_jax.scene.contacts import Contacts, PackPoses
from omni_jax.scene.search import Placed, Witness, at_deepest_peak, improve
from omni_jax.scene.surface import Surface, nearest

_NEAR = 0.004
"""Metres within which a contact has no room to move in."""
_SUSPECT = 0.012
"""Metres within which a patch is also checked against the mesh's peaks."""
_AT_ONCE = -1e3


@pytree
class Obstacle:
    surface: Surface
    world_from_mesh: Float[AnyArray, "frames 3 4"]

    def pose(self) -> Pose:
        return Pose.of(stage(jnp.moveaxis(self.world_from_mesh, 0, -1)))


class Tracker(NamedTuple):
    """Arrays are (PACK, packs, frames)."""

    witness: Witness
    due: Array
    """The `travel` at which each contact needs its next search."""
    travel: Array
    """(packs, frames): a bound on the path that the pack's points have covered."""


class Effort(NamedTuple):
    """How much one refresh does."""

    frames: Array
    """Which frames count."""
    leeway: Array
    """Metres by which a contact may be overdue."""
    rounds: Array
    """How many searches a contact gets while it has not settled."""
    thorough: Array
    """Whether the close ones then get one more, from the mesh's deepest peak."""


def _room(distance: Array) -> Array:
    """How far a patch can move unwatched. Far distances are approximate, so it is less than all."""
    return 0.7 * jnp.maximum(distance - _NEAR, 0)


def start_tracking(patches: Patches, obstacle: Obstacle, world_from_pack: PackPoses) -> Tracker:
    """The broad phase: a patch whose centre is further from the mesh than its own size needs no search yet."""
    centre, world_from_mesh = patches.vertices.mean(axis=-1), obstacle.pose()
    size = jnp.linalg.norm(patches.vertices - centre[..., None], axis=0).max(axis=-1) + patches.radii
    point = stage(Pose.of(world_from_pack).apply(Vec3.of(centre[..., None])))
    local = stage(world_from_mesh.unapply(point)).map(lambda part: part.reshape(len(part), -1))
    found = jax.lax.map(lambda row: nearest(obstacle.surface, row, candidates=1)[:2], local)
    distance, normal = jax.tree.map(lambda part: part.reshape(point.x.shape), found)
    normal = stage(world_from_mesh.rotate(normal))
    clear = distance - size[..., None] - obstacle.surface.spacing
    on_link = Vec3.of(jnp.broadcast_to(centre[..., None], (3, *distance.shape)))
    witness = Witness(on_link, normal, normal.dot(point) - distance, (on_link,) * 3)
    return Tracker(witness, jnp.where(clear > _NEAR, _room(clear), _AT_ONCE), jnp.zeros_like(world_from_pack[0, 0]))


def moved(patches: Patches, tracker: Tracker, before: PackPoses, after: PackPoses) -> Tracker:
    change = Pose.of(after - before)
    turn = jnp.sqrt(sum(axis.dot(axis) for axis in (change.x_axis, change.y_axis, change.z_axis)) / 2)
    centre, radius = Vec3.of(patches.spheres[:3, :, None]), patches.spheres[3, :, None]
    return tracker._replace(travel=tracker.travel + change.apply(centre).norm() + radius * turn)


def _queue(chosen: Array, block: int) -> tuple[Array, Array]:
    """The flat indices of the chosen entries, followed by indices past the end; and how many blocks they fill."""
    rank, end = jnp.cumsum(chosen.ravel()), chosen.size
    queue = (
        jnp.full(end + block, end)
        .at[jnp.where(chosen.ravel(), rank - 1, end + block)]
        .set(jnp.arange(end), mode="drop")
    )
    return queue, -(-rank[-1] // block)


def refresh(
    patches: Patches, obstacle: Obstacle, tracker: Tracker, world_from_pack: PackPoses, effort: Effort, block: int
) -> Tracker:
    """Search again for the contacts that are overdue, `block` at a time."""
    wanted, leeway, rounds, thorough = effort
    _, packs, frames = tracker.due.shape
    world_from_mesh, stale_at_first = obstacle.pose(), (tracker.due + leeway < tracker.travel) & wanted

    def search_block(index: Array, from_peak: Array, state: tuple[Witness, Array]) -> tuple[Witness, Array]:
        def at(arrays: object, place: Array) -> object:
            return stage(jax.tree.map(lambda part: jnp.ravel(part).at[place].get(mode="clip"), arrays))

        def of_patch(array: AnyArray) -> Array:
            return stage(jnp.take(array.reshape(len(array), -1, *array.shape[3:]), patch, axis=1, mode="clip"))

        patch, pose, frame = stage((index // frames, index % (packs * frames), index % frames))
        world_from_link = Pose.of(stage(jnp.take(world_from_pack.reshape(3, 4, -1), pose, axis=2, mode="clip")))
        placed = Placed(
            Vec3.of(of_patch(patches.vertices)),
            Vec3.of(of_patch(patches.inward)),
            world_from_link,
            at(world_from_mesh, frame),
        )
        old = at(state, index)
        start = jax.lax.cond(
            from_peak,
            lambda: at_deepest_peak(obstacle.surface, placed, of_patch(patches.planes), old[0]),
            lambda: old[0],
        )
        witness, settled = improve(obstacle.surface, placed, start)
        distance = stage(witness.distance(world_from_link))
        due = jnp.where(settled, at(tracker.travel, pose) + _room(distance - at(patches.radii, patch)), _AT_ONCE)
        new = stage(select(from_peak & (distance > old[0].distance(world_from_link) - 1e-4), old, (witness, due)))
        return jax.tree.map(lambda whole, part: whole.at[index].set(part, mode="drop"), state, new)

    def search_round(round: Array, state: tuple[Witness, Array]) -> tuple[Witness, Array]:
        witness, due = jax.tree.map(lambda part: part.reshape(tracker.due.shape), state)
        chosen = jax.lax.cond(
            round == rounds,
            lambda: stale_at_first & (witness.distance(Pose.of(world_from_pack)) - patches.radii[..., None] < _SUSPECT),
            lambda: (due + leeway < tracker.travel) & wanted,
        )
        queue, blocks = _queue(chosen, block)
        return jax.lax.fori_loop(
            0,
            blocks,
            lambda i, now: search_block(jax.lax.dynamic_slice_in_dim(queue, i * block, block), round == rounds, now),
            state,
        )

    state = jax.tree.map(jnp.ravel, (tracker.witness, tracker.due))
    state = jax.lax.fori_loop(0, rounds + (thorough & obstacle.surface.has_peaks), search_round, state)
    return Tracker(*jax.tree.map(lambda part: part.reshape(tracker.due.shape), state), tracker.travel)


def mesh_contacts(patches: Patches, tracker: Tracker, world_from_pack: PackPoses) -> Contacts:
    on_link, normal, offset, _ = tracker.witness
    point = stage(Pose.of(world_from_pack).apply(on_link))
    return stage(Contacts(point, normal, normal.dot(point) - offset - patches.radii[..., None]))
