"""A contact is a point on a patch of the robot, and a plane that touches an obstacle."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.vectors import Pose, Vec3, argmin, stage
from omni_jax.pytrees import pytree
from omni_jax.robot.kinematics import LinkPoses
from omni_jax.robot.patches import Patches

OPPOSITE = -0.3
"""The cosine below which two normals are on different sides of a part, and not just around a corner."""

PackPoses = Float[Array, "3 4 packs frames"]
"""`world_from_link` for each pack of patches."""


@pytree
class Contacts:
    """One contact for each entry of arrays shaped (per link, links, frames), in the world."""

    point: Vec3
    """On the link."""
    normal: Vec3
    """Out of the obstacle."""
    distance: Array
    """Negative in penetration."""


class Movers(NamedTuple):
    """The links of contacts that are not always on the same one. Arrays are (slots, frames)."""

    first: Array
    second: Array | None = None
    """The link that is the obstacle, if one is."""
    came_from: Array | None = None
    """The slot that each contact had in the last iteration, or -1 if it is new. Its multiplier moves with it."""


Links = tuple[int, ...] | Movers


def pack_poses(patches: Patches, poses: LinkPoses) -> PackPoses:
    return stage(poses[:, :, np.array(patches.links)])


def ground_contacts(patches: Patches, world_from_pack: PackPoses) -> Contacts:
    """Each patch's lowest vertex, against the plane z = 0."""
    vertices = jnp.asarray(patches.vertices)
    lowest = argmin(Vec3.of(vertices)[:, :, None].dot(Vec3.of(world_from_pack[2, :3])[..., None]), -1)
    on_link = Vec3.of(vertices).map(lambda part: jnp.take_along_axis(part, lowest, -1, mode="promise_in_bounds"))
    point = stage(Pose.of(world_from_pack).apply(stage(on_link)))
    zero = jnp.zeros_like(point.z)
    return Contacts(point, Vec3(zero, zero, zero + 1), point.z - patches.radii[..., None])
