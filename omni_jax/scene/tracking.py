"""Keep every patch's contact with a mesh up to date over a whole trajectory.

A contact is kept until its link has moved far enough for that to matter. So the cost of an iteration follows what is
near and still moving, and there is no list of candidates to overflow.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.vectors import Pose, Vec3, select, stage
from omni_jax.geometry.worklists import Worker, read_at, write_at
from omni_jax.pytrees import AnyArray, pytree
from omni_jax.robot.patches import Patches
from omni_jax.scene.contacts import Contacts, PackPoses
from omni_jax.scene.search import Core, Placed, Witness, at_deepest_peak, improve
from omni_jax.scene.surface import Surface, nearest

_NEAR = 0.004
"""Metres within which a contact has no room to move in."""
_SUSPECT = 0.04
"""Metres within which a patch is also checked against the mesh's peaks."""
_DEEPER, _SAME = 1e-4, 1e-6
AT_ONCE = -1e3


@pytree
class Obstacle:
    surface: Surface
    world_from_mesh: Float[AnyArray, "frames 3 4"]
    known: Witness | None = None
    """The contacts of the problem's first guess, where an earlier solve has found them."""
    clearance: AnyArray | float = 0.0
    """Metres within which a patch counts as touching, and so is watched as closely."""

    def pose(self) -> Pose:
        return Pose.of(stage(jnp.moveaxis(self.world_from_mesh, 0, -1)))

    def changed(self, stretch: Float[AnyArray, "3 3"], world_from_mesh: Float[AnyArray, "frames 3 4"]) -> Obstacle:
        """Resize and move the mesh. Each known contact's plane goes with it, and so stays on the same face."""
        new = Obstacle(self.surface.stretched(stretch), world_from_mesh, clearance=self.clearance)
        if self.known is None or new.surface.stretch is None:
            return new
        before, after = self.pose(), new.pose()
        normal = after.rotate(new.surface.stretch[1].rotate(before.unrotate(self.known.normal)))
        offset = (self.known.offset - self.known.normal.dot(before.origin) + normal.dot(after.origin)) / normal.norm()
        return replace(new, known=self.known._replace(normal=normal.unit(), offset=offset))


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
    settled_too: Array
    """Whether that also goes for the close ones that are not overdue."""
    worker: Worker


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
    clear = distance - size[..., None] - obstacle.surface.spacing - obstacle.clearance
    on_link = Vec3.of(jnp.broadcast_to(centre[..., None], (3, *distance.shape)))
    witness = Witness(on_link, normal, normal.dot(point) - distance, (on_link,) * 3)
    if obstacle.known is not None:
        witness = select(clear > _NEAR, witness, obstacle.known)
    return Tracker(witness, jnp.where(clear > _NEAR, _room(clear), AT_ONCE), jnp.zeros_like(world_from_pack[0, 0]))


def moved(patches: Patches, tracker: Tracker, before: PackPoses, after: PackPoses) -> Tracker:
    change = Pose.of(after - before)
    turn = jnp.sqrt(sum(axis.dot(axis) for axis in (change.x_axis, change.y_axis, change.z_axis)) / 2)
    centre, radius = Vec3.of(patches.spheres[:3, :, None]), patches.spheres[3, :, None]
    return tracker._replace(travel=tracker.travel + change.apply(centre).norm() + radius * turn)


def _of_patch(array: AnyArray, patch: Array) -> Array:
    return stage(jnp.take(array.reshape(len(array), -1, *array.shape[3:]), patch, axis=1, mode="clip"))


def placed_at(patches: Patches, obstacle: Obstacle, world_from_pack: PackPoses, index: Array) -> Placed:
    """For flat indices into (PACK, packs, frames)."""
    packs, frames = world_from_pack.shape[2:]
    patch, pose, frame = stage((index // frames, index % (packs * frames), index % frames))
    return Placed(
        Vec3.of(_of_patch(patches.vertices, patch)),
        Vec3.of(_of_patch(patches.inward, patch)),
        Core.of(_of_patch(patches.cores, patch)),
        Pose.of(stage(jnp.take(world_from_pack.reshape(3, 4, -1), pose, axis=2, mode="clip"))),
        Pose.of(stage(jnp.moveaxis(jnp.take(obstacle.world_from_mesh, frame, axis=0, mode="clip"), 0, -1))),
    )


def _search(
    patches: Patches, obstacle: Obstacle, world_from_pack: PackPoses, from_peak: Array, tracker: Tracker, index: Array
) -> Tracker:
    """One search for each of the contacts at the flat `index`. One from a peak is kept only if it comes out deeper."""
    placed, surface = placed_at(patches, obstacle, world_from_pack, index), obstacle.surface
    patch, pose = stage((index // tracker.due.shape[-1], index % tracker.travel.size))
    world_from_link, (old, old_due) = placed.world_from_link, read_at((tracker.witness, tracker.due), index)
    start, outside = jax.lax.cond(
        from_peak,
        lambda: at_deepest_peak(surface, placed, _of_patch(patches.planes, patch), old),
        lambda: (old, jnp.zeros(index.shape, bool)),
    )
    new, settled = improve(surface, placed, start)
    distance = stage(new.distance(world_from_link))
    due = jnp.where(
        settled,
        read_at(tracker.travel, pose) + _room(distance - read_at(patches.radii, patch) - obstacle.clearance),
        AT_ONCE,
    )
    no_better = from_peak & (distance > old.distance(world_from_link) - _DEEPER)
    # A start that is buried in the mesh can come back as the contact, although it is no point of the link.
    no_better |= outside & ((new.on_link - start.on_link).norm() < _SAME)
    witness, due = write_at((tracker.witness, tracker.due), index, select(no_better, (old, old_due), (new, due)))
    return Tracker(witness, due, tracker.travel)


def refresh(
    patches: Patches, obstacle: Obstacle, tracker: Tracker, world_from_pack: PackPoses, effort: Effort
) -> Tracker:
    """Search again for the contacts that are overdue."""
    worker, from_peaks = effort.worker, effort.thorough & obstacle.surface.has_peaks

    def overdue(now: Tracker) -> Array:
        return (now.due + effort.leeway < now.travel) & effort.frames

    def suspect(now: Tracker) -> Array:
        return (
            from_peaks
            & at_first
            & (now.witness.distance(Pose.of(world_from_pack)) - patches.radii[..., None] < _SUSPECT)
        )

    def search_round(number: Array, now: Tracker) -> Tracker:
        from_peak = number == effort.rounds
        search = partial(_search, patches, obstacle, world_from_pack, from_peak)
        return worker.for_each(jax.lax.cond(from_peak, suspect, overdue, now), search, now)

    at_first = overdue(tracker) | (effort.frames & effort.settled_too)
    return jax.lax.fori_loop(0, effort.rounds + worker.most(from_peaks.astype(int)), search_round, tracker)


def mesh_contacts(patches: Patches, tracker: Tracker, world_from_pack: PackPoses) -> Contacts:
    on_link, normal, offset, _ = tracker.witness
    point = stage(Pose.of(world_from_pack).apply(on_link))
    return stage(Contacts(point, normal, normal.dot(point) - offset - patches.radii[..., None]))
