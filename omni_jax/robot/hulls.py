"""A robot's collision shapes as they meet each other: which pairs count, and a simple hull around each shape."""

from itertools import combinations
from typing import NamedTuple

import mujoco
import numpy as np
from jaxtyping import Float, Int

from omni_jax.geometry.poses import even_directions, unit
from omni_jax.pytrees import AnyArray, pytree, static
from omni_jax.robot.mjcf import Linkage, collision_geoms
from omni_jax.robot.patches import Shape

VERTICES = 64
_NEIGHBOURS = 3
"""Shapes with no more joints than this between them are parts of one shoulder or hip, and overlap by design."""
_STUD = 0.01
"""Metres. A shape that sticks out of another on its link by less than this, as on a sole, becomes part of that one."""
_DIRECTIONS = even_directions(1024)


@pytree
class Hulls:
    """Each is the convex hull of its vertices, grown by its radius. All is in the links' frames."""

    links: tuple[int, ...] = static()
    pairs: Int[AnyArray, "2 pairs"]
    vertices: Float[AnyArray, "3 hulls VERTICES"]
    radii: Float[AnyArray, " hulls"]
    ends: Float[AnyArray, "3 2 hulls"]
    """Of the axis of a capsule around each."""
    girths: Float[AnyArray, " hulls"]
    """That capsule's radius."""


class _Whole(NamedTuple):
    shape: Shape
    members: list[int]


def colliding_pairs(linkage: Linkage, rest_pose: np.ndarray) -> list[tuple[int, int]]:
    """Indices into `Linkage.shapes`. A pair that overlaps both as the model is drawn and at rest is left out."""
    model, geoms = linkage.model, collision_geoms(linkage.model)
    above = linkage.tree.moves[:, [linkage.bodies[body][0] for body in model.geom_bodyid[geoms]]]
    joints_between = (above[:, :, None] != above[:, None]).sum(axis=0)
    overlapping = pairs = [pair for pair in combinations(range(len(geoms)), 2) if joints_between[pair] > _NEIGHBOURS]
    data = mujoco.MjData(model)
    for joints in (model.qpos0[7:], rest_pose):
        data.qpos[7:] = joints
        mujoco.mj_kinematics(model, data)
        overlapping = [
            (a, b) for a, b in overlapping if mujoco.mj_geomDistance(model, data, geoms[a], geoms[b], 1e-3, None) < 0
        ]
    return [pair for pair in pairs if pair not in overlapping]


def _extent(shape: Shape) -> np.ndarray:
    return (shape.vertices @ _DIRECTIONS.T).max(axis=0) + shape.radius


def _merged(shapes: list[Shape]) -> list[_Whole]:
    wholes: list[_Whole] = []
    extents = list(map(_extent, shapes))
    for index in np.argsort([-extent.mean() for extent in extents]).tolist():
        shape = shapes[index]
        for number, (host, members) in enumerate(wholes):
            if host.link == shape.link and not host.radius and (extents[index] - extents[members[0]]).max() < _STUD:
                surface = (shape.vertices[:, None] + shape.radius * _DIRECTIONS[::16]).reshape(-1, 3)
                wholes[number] = _Whole(host._replace(vertices=np.vstack([host.vertices, surface])), [*members, index])
                break
        else:
            wholes.append(_Whole(shape, [index]))
    return wholes


def simplified(shape: Shape) -> tuple[np.ndarray, float]:
    """Keep adding the vertex that sticks out furthest. The radius makes up for the rest: about a millimetre."""
    heights = shape.vertices @ _DIRECTIONS.T
    outermost, extent = heights.argmax(axis=0), heights.max(axis=0)
    chosen, reached = [], np.full_like(extent, -1e3)
    for _ in range(VERTICES):
        chosen.append(outermost[(extent - reached).argmax()])
        reached = np.maximum(reached, heights[chosen[-1]])
    return shape.vertices[chosen], shape.radius + (extent - reached).max()


def _capsule(vertices: np.ndarray) -> tuple[np.ndarray, float]:
    """The ends of an axis along the longest direction, and the radius that encloses the vertices."""
    axes = np.linalg.svd(vertices - vertices.mean(axis=0), full_matrices=False)[2]
    local = vertices @ axes.T
    middle = (local.min(axis=0) + local.max(axis=0)) / 2
    along, aside = local[:, 0], np.linalg.norm((local - middle)[:, 1:], axis=1)
    girth = 1.05 * aside.max()  # a little more girth shortens it a lot
    cap = np.sqrt(girth**2 - aside**2)
    ends = np.array([middle, middle])
    ends[:, 0] = (along + cap).min(), (along - cap).max()
    return ends @ unit(axes), girth


def make_hulls(shapes: list[Shape], pairs: list[tuple[int, int]]) -> Hulls | None:
    """None for a robot that cannot touch itself."""
    if not pairs:
        return None
    wholes = _merged(shapes)
    whole_of = {member: number for number, whole in enumerate(wholes) for member in whole.members}
    vertices, radii = map(np.array, zip(*(simplified(whole.shape) for whole in wholes)))
    ends, girths = map(np.array, zip(*map(_capsule, vertices)))
    return Hulls(
        links=tuple(whole.shape.link for whole in wholes),
        pairs=np.array(sorted({tuple(sorted((whole_of[a], whole_of[b]))) for a, b in pairs})).T,
        vertices=np.moveaxis(vertices, -1, 0),
        radii=radii,
        ends=ends.T,
        girths=girths + radii,
    )
