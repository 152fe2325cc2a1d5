"""Forward kinematics and its derivative, for a whole trajectory, with time on the last axis."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxlie import SO3
from jaxtyping import Float

from omni_jax.geometry.vectors import Pose, Vec3, stage, total
from omni_jax.pytrees import AnyArray
from omni_jax.robot.tree import BASE_DOFS, Sites, Tree

Trajectory = Float[AnyArray, "frames 7+joints"]
"""MuJoCo's `qpos` for each frame: `x y z qw qx qy qz`, then the joints."""

LinkPoses = Float[Array, "3 4 links frames"]
"""`world_from_link` as `[rotation, origin]`."""


class Twists(NamedTuple):
    """How each direction of the configuration moves the links below it. Each array is (dofs, frames).

    A point moves by `linear + angular × (point - base origin)`. Lever arms start at the base so that float32
    keeps its precision however far the robot walks.
    """

    linear: Vec3
    angular: Vec3


def _compose(a: Array, b: Array) -> Array:
    product = a[:, 0, None] * b[0] + a[:, 1, None] * b[1] + a[:, 2, None] * b[2]
    return product + a * np.array([0, 0, 0, 1], np.float32)[:, None, None]


def _parent_from_link(tree: Tree, joints: Float[Array, "joints frames"]) -> Array:
    """Rodrigues' formula, with the fixed offset multiplied in."""
    rest = jnp.asarray(tree.parent_from_link)
    cross = jnp.cross(jnp.eye(3), tree.turn_axes[:, None])
    once = rest[..., :3] @ cross
    slide = rest[..., :3] @ tree.slide_axes[..., None]
    parts = (jnp.pad(once, ((0, 0), (0, 0), (0, 1))), jnp.pad(once @ cross, ((0, 0), (0, 0), (0, 1))))
    rest, sine, versine, travel = stage(
        [jnp.moveaxis(part, 0, -1)[..., None] for part in (rest, *parts, jnp.pad(slide, ((0, 0), (0, 0), (3, 0))))]
    )
    sin, cos = stage((jnp.sin(joints), jnp.cos(joints)))
    return rest + sine * sin + versine * (1 - cos) + travel * joints


def link_poses(tree: Tree, trajectory: Trajectory) -> LinkPoses:
    """Pose every link by pointer doubling: each round doubles the length of chain that a link has multiplied in."""
    trajectory = jnp.asarray(trajectory)
    base = jnp.concatenate([SO3(trajectory[:, 3:7]).as_matrix(), trajectory[:, :3, None]], axis=2)
    base, joints = stage((jnp.moveaxis(base, 0, -1)[:, :, None], trajectory[:, 7:].T))
    world = jnp.broadcast_to(jnp.eye(3, 4, dtype=base.dtype)[..., None, None], base.shape)
    poses = jnp.concatenate([base, stage(_parent_from_link(tree, joints)), world], axis=2)
    links = len(tree.parents)
    above = np.array([links, *tree.parents[1:], links])
    while (above < links).any():
        poses = stage(poses)
        poses, above = _compose(stage(poses[:, :, above]), poses), above[above]
    return stage(poses[:, :, :links])


def site_points(sites: Sites, poses: LinkPoses) -> Float[Array, "3 sites frames"]:
    world_from_link = Pose.of(stage(poses[:, :, np.array(sites.links)]))
    return stage(world_from_link.apply(Vec3.of(sites.offsets.T[..., None])).stack())


def twists(tree: Tree, poses: LinkPoses) -> Twists:
    def in_world(axes: AnyArray) -> Vec3:
        return Vec3.of(total(poses[:, i, 1:] * axes[:, i, None] for i in range(3)))

    angular = in_world(tree.turn_axes)
    linear = Vec3.of(poses[:, 3, 1:] - poses[:, 3, :1]).cross(angular) + in_world(tree.slide_axes)
    unit = jnp.broadcast_to(jnp.eye(BASE_DOFS, dtype=poses.dtype)[..., None], (BASE_DOFS, BASE_DOFS, poses.shape[-1]))
    unit = jnp.zeros_like(unit) if tree.fixed else unit
    base = Twists(Vec3.of(unit[:3]), Vec3.of(unit[3:]))
    return stage(jax.tree.map(lambda *parts: jnp.concatenate(parts), base, Twists(linear, angular)))


def advance(trajectory: Trajectory, step: Float[Array, "frames dofs"]) -> Array:
    """Move each frame along `step`, staying on SE(3) × joints."""
    turned = (SO3.exp(step[:, 3:6]) @ SO3(jnp.asarray(trajectory[:, 3:7]))).normalize()
    return jnp.concatenate([trajectory[:, :3] + step[:, :3], turned.wxyz, trajectory[:, 7:] + step[:, 6:]], axis=1)
