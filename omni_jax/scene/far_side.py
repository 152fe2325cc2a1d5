"""Turn around the contacts of patches that have got through a thin wall.

To the search, such a patch is clear of the wall, and must stay so. It would hold its link there like a barb.
"""

import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.convex import lowest_along
from omni_jax.geometry.vectors import Pose, Vec3, select, stage
from omni_jax.geometry.worklists import Worker, read_at, write_at
from omni_jax.robot.patches import Patches
from omni_jax.scene.contacts import OPPOSITE, PackPoses
from omni_jax.scene.surface import nearest
from omni_jax.scene.tracking import AT_ONCE, Obstacle, Tracker, placed_at

_BEHIND, _ON_WALL = 0.008, 0.003
"""Metres by which a link's joint must be behind a contact's plane, and within which a point is on the wall."""


def from_near_side(
    patches: Patches, obstacle: Obstacle, tracker: Tracker, world_from_pack: PackPoses, frames: Array, worker: Worker
) -> Tracker:
    """The side that counts is the one that a link's joint sees, if that is out in the open."""
    world_from_link, witness = Pose.of(world_from_pack), tracker.witness
    centre = world_from_link.apply(Vec3.of(patches.vertices.mean(axis=-1)[..., None]))
    joint, middle = (witness.normal.dot(point) - witness.offset for point in (world_from_link.origin, centre))
    suspect = (joint < -_BEHIND) & ((middle > 0) | (witness.distance(world_from_link) < 0))

    def check(now: Tracker, index: Array) -> Tracker:
        placed = placed_at(patches, obstacle, world_from_pack, index)
        mesh_from_link, (old, due) = placed.mesh_from_link(), read_at((now.witness, now.due), index)
        wall = nearest(obstacle.surface, mesh_from_link.origin)
        outward, normal = stage((mesh_from_link.unrotate(wall.normal), placed.world_from_mesh.rotate(wall.normal)))
        deepest = lowest_along(placed.vertices, outward)
        drop = -outward.dot(deepest)
        # Where the line from the joint to that vertex meets the wall's plane, there must really be wall.
        on_plane = stage(mesh_from_link.apply(deepest * (wall.distance / jnp.maximum(drop, 1e-6))))
        through = (wall.distance > 0) & (drop > wall.distance) & (normal.dot(old.normal) < OPPOSITE)
        through &= nearest(obstacle.surface, on_plane).distance < _ON_WALL
        offset = normal.dot(placed.world_from_link.origin) - wall.distance
        turned = old._replace(on_link=deepest, normal=normal, offset=offset)
        new = select(through, (turned, jnp.full_like(due, AT_ONCE)), (old, due))
        return Tracker(*write_at((now.witness, now.due), index, new), now.travel)

    return worker.for_each(stage(suspect & frames & (patches.radii >= 0)[..., None]), check, tracker)
