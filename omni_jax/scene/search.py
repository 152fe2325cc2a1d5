"""Find where patches are nearest to a mesh, for a flat list of patches in their poses.

The search is local, and starts from the last contact. The work is in the links' frames.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.convex import gap, lowest_along
from omni_jax.geometry.vectors import Pose, Vec3, argmin, column, pick, select, stage
from omni_jax.pytrees import AnyArray
from omni_jax.scene.surface import Hit, Surface, nearest, peaks_near

_LIFT, _DEEPEST = 0.004, 0.02
"""Overlapping shapes have no nearest points, so a patch is first moved clear: by its depth, up to the second of these,
and by the first on top of that. In metres."""
_PIERCED = 0.002
"""Metres into a link's core from which that decides the way out."""
_SQUARELY = 0.99
"""The cosine above which a point is over a face, and not beside an edge."""
_SETTLED = 1e-4
"""A search that changes a distance by less than this many metres is the last."""
_PINCHED = 0.05
"""An underside less than this many metres above the ground leaves a link no room to pass below it."""


class Core(NamedTuple):
    """See `Patches.cores`."""

    start: Vec3
    along: Vec3
    radius: Array

    @staticmethod
    def of(columns: AnyArray) -> Core:
        return Core(Vec3.of(columns[:3]), Vec3.of(columns[3:6]), jnp.asarray(columns[6]))

    def nearest(self, point: Vec3) -> Vec3:
        share = (point - self.start).dot(self.along) / (self.along.dot(self.along) + 1e-12)
        return self.start + self.along * jnp.clip(share, 0, 1)


class Placed(NamedTuple):
    """Patches, and where they and the mesh are. Arrays are (list,) or (list, VERTICES)."""

    vertices: Vec3
    inward: Vec3
    core: Core
    world_from_link: Pose
    world_from_mesh: Pose

    def mesh_from_link(self) -> Pose:
        return stage(self.world_from_mesh.undo(self.world_from_link))


class Witness(NamedTuple):
    """A contact, in a form that stays valid to first order while the link moves."""

    on_link: Vec3
    """In the link's frame."""
    normal: Vec3
    """In the world."""
    offset: Array
    """The touching plane is `normal · x = offset`."""
    simplex: tuple[Vec3, ...]
    """Three vertices around `on_link`."""

    def distance(self, world_from_link: Pose) -> Array:
        return self.normal.dot(world_from_link.apply(self.on_link)) - self.offset


def _from_core(hit: Hit, from_core: Vec3, at_core: Hit) -> Hit:
    """A point that has got through a thin wall, as seen from its link's core, is as deep in it as in a solid."""
    height = at_core.distance + at_core.normal.dot(from_core)
    through = (hit.normal.dot(at_core.normal) < -0.5) & (hit.normal.dot(hit.facing) > _SQUARELY)
    through &= (height < 0) & (at_core.distance > 0) & (at_core.normal.dot(at_core.facing) > _SQUARELY)
    return select(through, Hit(height, at_core.normal, at_core.normal, hit.corners), hit)


def improve(surface: Surface, placed: Placed, old: Witness) -> tuple[Witness, Array]:
    """Returns better contacts, and whether each has settled.

    A patch touches a face with a vertex, or it touches an edge or a corner with any part of itself. The first case is
    one distance query. For the second, the patch is lifted clear and measured against the triangle nearest to it.
    """
    world_from_link, mesh_from_link = placed.world_from_link, placed.mesh_from_link()
    normal, expected = stage((world_from_link.unrotate(old.normal), old.distance(world_from_link)))

    lowest = partial(lowest_along, placed.vertices)
    vertex, lift = lowest(normal), stage(normal * (_LIFT + jnp.clip(-expected, 0, _DEEPEST)))
    centre = stage(placed.core.nearest(old.on_link - normal * expected))
    queries = stage([mesh_from_link.apply(point) for point in (old.on_link + lift, vertex, centre)])
    hits = nearest(surface, stage(jax.tree.map(lambda *three: jnp.concatenate(three), *queries)))
    at_lifted, at_vertex, at_ball = (jax.tree.map(lambda v, i=i: v.reshape(3, -1)[i], hits) for i in range(3))
    at_lifted, at_vertex = stage(
        [_from_core(hit, point - queries[2], at_ball) for hit, point in zip((at_lifted, at_vertex), queries)]
    )

    corners = stage([mesh_from_link.unapply(corner) - lift for corner in at_lifted.corners])
    triangle, simplex = (stage(jax.tree.map(lambda *v: jnp.stack(v), *three)) for three in (corners, old.simplex))
    found = gap(lowest, lambda along: pick(triangle, argmin(triangle.dot(along), 0)), simplex, triangle, steps=4)
    # If it still crosses, try next time between the triangle's way out and the patch's.
    facing = mesh_from_link.unrotate(at_lifted.facing)
    way_out = normal + facing + placed.inward * (2.0 * (placed.inward.dot(facing) > -0.3))
    direction = stage(select(found.at_least > 0, found.vector, select(found.crossing, way_out, normal)).unit())
    by_gap = (
        found.on_first,
        mesh_from_link.rotate(direction),
        ~found.crossing * found.vector.norm() - direction.dot(lift),
    )

    buried = at_lifted.distance < 0
    unlifted = at_lifted.distance - at_lifted.normal.dot(mesh_from_link.rotate(lift))
    by_vertex = (vertex, at_vertex.normal, at_vertex.distance)
    by_point = select(buried & (unlifted < at_vertex.distance), (old.on_link, at_lifted.normal, unlifted), by_vertex)
    use_point = stage(buried | (at_vertex.distance < by_gap[2] + _SETTLED / 2))
    by_patch = stage(select(use_point, by_point, by_gap))
    # A rod through a link crosses patches all around it, and they hold it there. The link's inside knows the way out.
    on_ball = centre - mesh_from_link.unrotate(at_ball.normal) * placed.core.radius
    by_ball = (on_ball, at_ball.normal, at_ball.distance - placed.core.radius)
    pierced = stage((by_ball[2] < -_PIERCED) & ((by_ball[2] < by_patch[2]) | (by_ball[1].dot(by_patch[1]) < 0.5)))
    on_link, normal, distance = stage(select(pierced, by_ball, by_patch))
    point, normal = stage((world_from_link.apply(on_link), placed.world_from_mesh.rotate(normal)))

    tolerance = _SETTLED + 0.1 * jnp.abs(distance)
    settled = (jnp.abs(distance - expected) < tolerance) & (normal.dot(old.normal) > 0.9)
    settled &= buried | pierced | (found.vector.norm() - found.at_least < 3 * tolerance)

    pinched = (normal.z < -0.7) & (point.z + distance < _PINCHED) & (distance < 0)
    aside = point - placed.world_from_mesh.apply(Vec3.of(surface.centre))
    escape = select(surface.on_ground, -normal, Vec3(aside.x, aside.y, 0 * aside.z).unit())
    normal = stage(select(pinched, escape, normal))
    return Witness(on_link, normal, normal.dot(point) - distance, tuple(found.simplex[i] for i in range(3))), settled


def at_deepest_peak(surface: Surface, placed: Placed, planes: Array, old: Witness) -> tuple[Witness, Array]:
    """A fresh start for `improve`. On a rough scan the local search can sit on one bump while another pokes in.

    `planes` is (4, list, planes): see `Patches.planes`. Also returns whether that peak is outside the patch.
    """
    mesh_from_link = placed.mesh_from_link()
    peaks = peaks_near(surface, stage(mesh_from_link.apply(placed.vertices.map(lambda part: part.mean(axis=1)))))
    peaks = stage(jax.tree.map(lambda part: part[:, None], mesh_from_link).unapply(peaks))
    normals, offsets = Vec3.of(planes[:3]), planes[3]

    def over_plane(i: Array, highest: Array) -> Array:
        normal, offset = jax.tree.map(lambda part: jax.lax.dynamic_slice_in_dim(part, i, 1, 1), (normals, offsets))
        return jnp.maximum(highest, normal.dot(peaks) - offset)

    heights = jax.lax.fori_loop(0, offsets.shape[1], over_plane, jnp.full_like(peaks.x, -1.0), unroll=8)
    # Seen from a little higher, the nearest point is the tallest of a peak's neighbours too.
    above = column(peaks, argmin(heights, 1)) + placed.world_from_link.unrotate(old.normal) * _LIFT
    start = old._replace(on_link=above, offset=old.normal.dot(placed.world_from_link.apply(above)))
    return start, heights.min(axis=1) >= 0  # a round patch has no planes, and so heights of zero
