"""Contacts as smooth functions: each keeps its point on the robot, and its plane on the other body."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from omni_jax.geometry.vectors import Pose, Vec3
from omni_jax.problem.problem import Problem
from omni_jax.robot.kinematics import LinkPoses
from omni_jax.scene.contacts import Contacts, Movers, pack_poses
from omni_jax.scene.tracking import Obstacle
from omni_jax.terms.term import Proximity


class Held(NamedTuple):
    point: Vec3
    """In the frame of the robot's link."""
    on_plane: Vec3
    """In the other body's frame, before a mesh is stretched. So is the normal."""
    normal: Vec3


class HeldContacts(NamedTuple):
    scene: tuple[Held, ...]
    own: tuple[Movers, Held] | None


class _Body(NamedTuple):
    """A map to the world, and its inverse transposed, which takes normals there."""

    points: Pose
    normals: Pose

    @staticmethod
    def of(obstacle: Obstacle) -> _Body:
        pose = obstacle.pose()
        if obstacle.surface.stretch is None:
            return _Body(pose, pose)
        maps = ((each.x_axis, each.y_axis, each.z_axis) for each in obstacle.surface.stretch)
        return _Body(*(Pose(*map(pose.rotate, axes), origin=pose.origin) for axes in maps))  # type: ignore[misc]


def _scene(problem: Problem) -> list[_Body]:
    ground = Pose.of(np.eye(3, 4))
    return [_Body(ground, ground), *map(_Body.of, problem.obstacles)]


def _links(poses: LinkPoses, links: Array | None) -> Pose:
    assert links is not None
    return Pose.of(jnp.take_along_axis(poses, links[None, None], axis=2, mode="promise_in_bounds"))


def _hold(contacts: Contacts, link: Pose, other: _Body) -> Held:
    on_plane = contacts.point - contacts.normal * contacts.distance - other.points.origin
    return Held(link.unapply(contacts.point), other.normals.unrotate(on_plane), other.points.unrotate(contacts.normal))


def _placed(held: Held, link: Pose, other: _Body, radius: Array | float = 0.0) -> Contacts:
    point, normal = link.apply(held.point), other.normals.rotate(held.normal).unit()
    return Contacts(point, normal, normal.dot(point - other.points.apply(held.on_plane)) - radius)


def hold(problem: Problem, found: Proximity, poses: LinkPoses) -> HeldContacts:
    packs, radii = Pose.of(pack_poses(problem.patches, poses)), problem.patches.radii[..., None]
    cores = (Contacts(each.point, each.normal, each.distance + radii) for each in found.contacts)
    scene = tuple(_hold(each, packs, body) for each, body in zip(cores, _scene(problem)))
    if found.own is None:
        return HeldContacts(scene, None)
    movers, contacts = found.own
    assert movers.second is not None
    empty, second = contacts.normal.dot(contacts.normal) == 0, _links(poses, movers.second)
    # An empty slot becomes a link's contact with itself, which never changes.
    movers = Movers(jnp.where(empty[0], movers.second, movers.first), movers.second)
    contacts = Contacts(contacts.point, contacts.normal + Vec3.of(np.eye(3)[2]) * empty, contacts.distance)
    return HeldContacts(scene, (movers, _hold(contacts, _links(poses, movers.first), _Body(second, second))))


def held_proximity(problem: Problem, held: HeldContacts, poses: LinkPoses) -> Proximity:
    packs, radii = Pose.of(pack_poses(problem.patches, poses)), jnp.asarray(problem.patches.radii)[..., None]
    scene = tuple(_placed(each, packs, body, radii) for each, body in zip(held.scene, _scene(problem)))
    if held.own is None:
        return Proximity(problem.patches.links, scene, None)
    movers, own = held.own
    second = _links(poses, movers.second)
    return Proximity(
        problem.patches.links, scene, (movers, _placed(own, _links(poses, movers.first), _Body(second, second)))
    )
