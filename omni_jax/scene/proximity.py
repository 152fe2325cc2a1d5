"""Where each patch of the robot is nearest to the ground and to each mesh, in each frame.

A contact is a point on a patch and a plane that touches the obstacle. Against the ground it is exact. Against a mesh
it is searched for, and kept until the link has moved far enough for it to matter. So the cost of an iteration follows
what is near and still moving, and there is no list of candidates to overflow.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.convex import gap
from omni_jax.geometry.vectors import Pose, Vec3, argmin, pick, select, stage
from omni_jax.pytrees import AnyArray, pytree
from omni_jax.robot.kinematics import LinkPoses
from omni_jax.robot.patches import PATCH_VERTICES, Patches
from omni_jax.scene.surface import Surface, nearest

import os
_DEEPEST = 0.02
_LIFT = float(os.environ.get("LIFT",0.004))
"""Metres by which a patch is moved clear before its nearest point is sought: overlapping shapes have none."""
_SETTLED = 1e-4
"""A search that changes a distance by less than this many metres is the last."""
_NEAR, _STILL = 0.004, 5e-4
"""A contact nearer than the first is searched again once its link has moved by the second, in metres."""
_PINCHED = 0.05
"""An underside less than this many metres above the ground leaves a link no room to pass below it."""
_ROUNDS = 3


@pytree
class Obstacle:
    surface: Surface
    world_from_mesh: Float[AnyArray, "frames 3 4"]


@pytree
class Contacts:
    """One contact for each entry of arrays shaped (per link, links, frames), in the world."""

    point: Vec3
    """On the link."""
    normal: Vec3
    """Out of the obstacle."""
    distance: Array
    """Negative in penetration."""


class _Memory(NamedTuple):
    """What a search leaves for the next, per patch and frame."""

    on_link: Vec3
    """In the link's frame."""
    normal: Vec3
    """In the world."""
    offset: Array
    """The touching plane is `normal · x = offset`."""
    slack: Array
    """How far the link may move before the next search."""
    simplex: tuple[Vec3, ...]


_MEMORY = jax.tree.structure(_Memory(Vec3(0, 0, 0), Vec3(0, 0, 0), 0, 0, (Vec3(0, 0, 0),) * 3))  # type: ignore[arg-type]


class Tracker(NamedTuple):
    """The contacts with one mesh. Arrays are (PACK, packs, frames)."""

    memory: Float[Array, "fields PACK packs frames"]
    travel: Array
    """A bound on the path that each link's points have covered, (packs, frames). `slack` counts on this scale."""


def _unpack(memory: Array) -> _Memory:
    return jax.tree.unflatten(_MEMORY, jnp.unstack(memory))


def _pack(memory: _Memory) -> Array:
    return jnp.stack(jnp.broadcast_arrays(*stage(jax.tree.leaves(memory))))


def pack_poses(patches: Patches, poses: LinkPoses) -> Float[Array, "3 4 packs frames"]:
    return stage(poses[:, :, np.array(patches.links)])


def ground_contacts(patches: Patches, world_from_pack: Array) -> Contacts:
    """Each patch's lowest vertex."""
    vertices = jnp.asarray(patches.vertices)
    lowest = argmin(Vec3.of(vertices)[:, :, None].dot(Vec3.of(world_from_pack[2, :3])[..., None]), -1)
    lowest = jnp.take_along_axis(vertices, lowest[None], -1, mode="promise_in_bounds")
    point = stage(Pose.of(world_from_pack).apply(Vec3.of(stage(lowest))))
    zero = jnp.zeros_like(point.z)
    return Contacts(point, Vec3(zero, zero, zero + 1), point.z - patches.radii[..., None])


def mesh_contacts(patches: Patches, obstacle: Obstacle, tracker: Tracker, world_from_pack: Array, escaping: Array) -> Contacts:
    """While `escaping`, the far side of a slab pushes the same way as its near side, so a limb sunk through it gets out."""
    memory = _unpack(tracker.memory)
    point = stage(Pose.of(world_from_pack).apply(memory.on_link))
    core = stage(_world_from_mesh(obstacle).apply(Vec3.of(obstacle.surface.core)))
    far_side = stage(escaping & (memory.normal.dot((point - core).unit()) < -0.5))
    distance = memory.normal.dot(point) - memory.offset - patches.radii[..., None]
    return stage(Contacts(point, select(far_side, -memory.normal, memory.normal), distance))


def _world_from_mesh(obstacle: Obstacle) -> Pose:
    return Pose.of(stage(jnp.moveaxis(obstacle.world_from_mesh, 0, -1)))


def _slack(distance: Array) -> Array:
    return 0.7 * jnp.maximum(distance - _NEAR, 0)


def start_tracking(patches: Patches, obstacle: Obstacle, world_from_pack: Array) -> Tracker:
    """The broad phase: a patch whose centre is further from the mesh than its own size needs no search yet."""
    centre = patches.vertices.mean(axis=-1)
    size = jnp.linalg.norm(patches.vertices - centre[..., None], axis=0).max(axis=-1) + patches.radii
    world_from_mesh = _world_from_mesh(obstacle)
    point = stage(Pose.of(world_from_pack).apply(Vec3.of(centre[..., None])))
    local = stage(world_from_mesh.unapply(point)).map(lambda v: v.reshape(-1, v.shape[-1]))
    found = jax.lax.map(lambda row: nearest(obstacle.surface, row, candidates=1)[:2], local)
    distance, normal = jax.tree.map(lambda v: v.reshape(point.x.shape), found)
    normal = stage(world_from_mesh.rotate(normal))
    clear = distance - size[..., None] - obstacle.surface.spacing
    on_link = Vec3.of(centre[..., None])
    slack = jnp.where(clear > _NEAR, _slack(clear), -1)
    memory = _Memory(on_link, normal, normal.dot(point) - distance, slack, (on_link,) * 3)
    return Tracker(_pack(memory), jnp.zeros_like(world_from_pack[0, 0]))


def moved(patches: Patches, tracker: Tracker, before: Array, after: Array) -> Tracker:
    """Account for a step from one `world_from_pack` to the next."""
    reach = patches.reach[:, None]
    x, y, z, shift = (Vec3.of(column) for column in jnp.unstack(after - before, axis=1))
    turn = jnp.sqrt((x.dot(x) + y.dot(y) + z.dot(z)) / 2)
    return tracker._replace(travel=tracker.travel + shift.norm() + reach * turn)


def _search(surface: Surface, vertices: Vec3, inward: Vec3, world_from_link: Pose, world_from_mesh: Pose, old: _Memory) -> _Memory:
    """Improve a flat list of contacts. `vertices` is (list, PATCH_VERTICES), and the work is in the links' frames.

    A patch touches a face with a vertex, or it touches an edge or corner with any part of itself. The first case is
    one distance query. For the second, the patch is lifted clear and measured against the triangle nearest to it.
    """
    axes = (world_from_link.x_axis, world_from_link.y_axis, world_from_link.z_axis)
    mesh_from_link = stage(Pose(*map(world_from_mesh.unrotate, axes), world_from_mesh.unapply(world_from_link.origin)))
    normal = stage(world_from_link.unrotate(old.normal))
    offset = stage(old.offset - old.normal.dot(world_from_link.origin))

    def lowest(direction: Vec3) -> Vec3:
        index = stage(argmin(vertices.dot(direction[:, None]), 1))[:, None]
        return stage(vertices.map(lambda v: jnp.take_along_axis(v, index, 1, mode="promise_in_bounds")[:, 0]))

    vertex = lowest(normal)
    expected = normal.dot(old.on_link) - offset
    lift = stage(normal * (_LIFT + jnp.clip(-expected, 0, _DEEPEST)))
    queries = stage((mesh_from_link.apply(old.on_link + lift), mesh_from_link.apply(vertex)))
    hits = nearest(surface, stage(jax.tree.map(lambda *both: jnp.concatenate(both), *queries)))
    at_lifted, at_vertex = (jax.tree.map(lambda v, i=i: v.reshape(2, -1)[i], hits) for i in range(2))

    corners = stage([mesh_from_link.unapply(corner) - lift for corner in at_lifted.corners])
    triangle, simplex = (stage(jax.tree.map(lambda *v: jnp.stack(v), *three)) for three in (corners, old.simplex))

    def on_triangle(direction: Vec3) -> Vec3:
        return pick(triangle, argmin(triangle.dot(direction), 0))

    found = gap(lowest, on_triangle, simplex, triangle, steps=3)
    direction = stage(found.vector.unit())
    length, at_least = stage((found.vector.norm(), direction.dot(lowest(direction) - on_triangle(-direction))))
    apart = at_least > 0
    facing = stage(mesh_from_link.unrotate(at_lifted.facing))
    way_out = (normal + facing + inward * (2.0 * (inward.dot(facing) > -0.3))).unit()
    direction = stage(select(apart, direction, way_out))
    distance = jnp.where(apart, length, 0) - direction.dot(lift)

    buried = at_lifted.distance < 0
    by_point = select(
        buried & (at_lifted.distance - lift.norm() < at_vertex.distance),
        (old.on_link, at_lifted.normal, at_lifted.distance - at_lifted.normal.dot(mesh_from_link.rotate(lift))),
        (vertex, at_vertex.normal, at_vertex.distance),
    )
    use_point = buried | (at_vertex.distance < distance + _SETTLED / 2)
    by_gap = (found.on_first, mesh_from_link.rotate(direction), distance)
    on_link, new_normal, distance = stage(select(use_point, by_point, by_gap))

    point, new_normal = stage((world_from_link.apply(on_link), world_from_mesh.rotate(new_normal)))
    tolerance = _SETTLED + 0.1 * jnp.abs(distance)
    settled = (jnp.abs(distance - expected) < tolerance) & (buried | (length - at_least < 3 * tolerance))
    settled &= new_normal.dot(old.normal) > 0.9

    pinched = (new_normal.z < -0.7) & (point.z + distance < _PINCHED) & (distance < 0)
    outward = point - world_from_mesh.apply(Vec3.of(surface.core))
    new_normal = stage(select(pinched, Vec3(outward.x, outward.y, jnp.maximum(outward.z, 0)).unit(), new_normal))
    slack = jnp.where(settled, _slack(distance), -1.0)
    return _Memory(on_link, new_normal, new_normal.dot(point) - distance, slack, tuple(found.simplex[i] for i in range(3)))


def refresh(
    patches: Patches, obstacle: Obstacle, tracker: Tracker, world_from_pack: Array, wanted: Array, block: int, still=5e-4, rounds=3
) -> Tracker:
    """Search again, `block` at a time, for each contact that is out of date in the `wanted` frames."""
    fields, _, packs, frames = tracker.memory.shape
    count = tracker.memory[0].size
    vertices = jnp.asarray(patches.vertices).reshape(3, -1, PATCH_VERTICES)
    world_from_mesh = jnp.moveaxis(obstacle.world_from_mesh, 0, -1)

    def search_block(index: Array, memory: Array) -> Array:
        def at(array: Array, place: Array, axis: int = -1) -> Array:
            return stage(jnp.take(array, place, axis, mode="clip"))

        patch, pose, frame = stage((index // frames, index % (packs * frames), index % frames))
        link, mesh = Pose.of(at(world_from_pack.reshape(3, 4, -1), pose)), Pose.of(at(world_from_mesh, frame))
        new = _search(obstacle.surface, Vec3.of(at(vertices, patch, 1)), Vec3.of(at(patches.inward.reshape(3, -1), patch)), link, mesh, _unpack(at(memory, index)))
        new = new._replace(slack=new.slack + at(tracker.travel.ravel(), pose))
        return memory.at[:, index].set(_pack(new), mode="drop")

    def search_round(_: int, memory: Array) -> Array:
        stale = (_unpack(memory.reshape(tracker.memory.shape)).slack + still < tracker.travel) & wanted
        rank = jnp.cumsum(stale.ravel())
        queue = jnp.full(count + block, count).at[jnp.where(stale.ravel(), rank - 1, count + block)]
        queue = queue.set(jnp.arange(count), mode="drop")
        return jax.lax.fori_loop(
            0,
            -(-rank[-1] // block),
            lambda i, memory: search_block(jax.lax.dynamic_slice_in_dim(queue, i * block, block), memory),
            memory,
        )

    memory = jax.lax.fori_loop(0, rounds, search_round, tracker.memory.reshape(fields, count))
    return tracker._replace(memory=memory.reshape(tracker.memory.shape))
