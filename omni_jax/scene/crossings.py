"""Find where a link goes through a thin part from one frame to the next, although it is clear of it in both."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from omni_jax.geometry.vectors import Pose, stage
from omni_jax.geometry.worklists import Worker, read_at, write_at
from omni_jax.robot.patches import Patches
from omni_jax.scene.contacts import OPPOSITE, PackPoses
from omni_jax.scene.search import Core, Witness
from omni_jax.scene.surface import nearest
from omni_jax.scene.tracking import Obstacle

_STOPS = 7
_THINNEST = 0.01
"""Metres. A smaller core is a stud or a tip, which may clip a rim on its way around."""
_HEART = 0.3
"""The share of a link's radius within which its middle has met the surface."""


def crossings(
    patches: Patches, obstacle: Obstacle, witness: Witness, world_from_pack: PackPoses, frames: Array, worker: Worker
) -> Array:
    """(frames,): how deep the mesh is in a link on its way to each frame, or zero. `frames` flags those that count."""
    world_from_link, world_from_mesh, core = (
        Pose.of(world_from_pack),
        obstacle.pose(),
        Core.of(patches.cores[..., None]),
    )
    middle = world_from_mesh.unapply(world_from_link.apply(core.start + core.along * 0.5))
    middle, normal = stage((middle, world_from_mesh.unrotate(witness.normal)))
    before, normal_before = jax.tree.map(lambda part: jnp.roll(part, 1, axis=-1), (middle, normal))
    step, radius = stage(before - middle), jnp.broadcast_to(core.radius + patches.radii[..., None], middle.x.shape)
    flipped = (normal.dot(normal_before) < OPPOSITE) & (step.norm() > radius) & (radius > _THINNEST)
    flipped &= frames & (jnp.arange(len(frames)) > 0) & (witness.distance(world_from_link) < step.norm())

    def measure(depths: Array, index: Array) -> Array:
        start, along, own = read_at((middle, step, radius), index)
        stops = start[None] + along[None] * (np.arange(1, _STOPS + 1, dtype=np.float32)[:, None] / (_STOPS + 1))
        closest = jax.lax.map(lambda row: nearest(obstacle.surface, row).distance, stops).min(axis=0)
        return write_at(depths, index, jnp.where(closest < _HEART * own, own - closest, 0))

    return worker.for_each(flipped, measure, jnp.zeros_like(middle.x)).max(axis=(0, 1))
