"""The distance between two convex sets of points (Gilbert, Johnson and Keerthi, 1988), for many pairs at once."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.triangles import nearest_to_origin
from omni_jax.geometry.vectors import Vec3, argmin, column, fold, pick, select, stage

_FLAT, _ROUNDING = 1e-11, 3e-7
"""A tetrahedron is rounding noise below these cubic metres, plus this share of the product of its edges."""

Support = Callable[[Vec3], Vec3]
"""For each pair's direction, the point of its set that lies lowest along it."""


class Gap(NamedTuple):
    on_first: Vec3
    """The point of the first set that is nearest to the second."""
    vector: Vec3
    """From the second set's nearest point to `on_first`. Its length is never below the true distance."""
    at_least: Array
    """A lower bound on the distance. Above zero, it proves that the sets are apart."""
    crossing: Array
    """True proves that the sets overlap. `vector` then has no meaning."""
    simplex: Vec3
    """(3, pairs): the points of the first set that span `on_first`. They make a good start for the next search."""


def lowest_along(vertices: Vec3, direction: Vec3) -> Vec3:
    """The `Support` of sets of points shaped (pairs, points)."""
    return column(vertices, argmin(vertices.dot(direction[:, None]), 1))


def between_segments(start: Vec3, end: Vec3, other_start: Vec3, other_end: Vec3) -> Vec3:
    """From the second segment's nearest point to the first's."""
    along, other, apart = end - start, other_end - other_start, start - other_start
    own_square, other_square, shared = along.dot(along) + 1e-12, other.dot(other) + 1e-12, along.dot(other)
    own_lead, other_lead = along.dot(apart), other.dot(apart)
    crossed = jnp.maximum(own_square * other_square - shared**2, 1e-20)
    share = jnp.clip((shared * other_lead - other_square * own_lead) / crossed, 0, 1)
    other_share = stage(jnp.clip((shared * share + other_lead) / other_square, 0, 1))
    share = stage(jnp.clip((shared * other_share - own_lead) / own_square, 0, 1))
    return apart + along * share - other * other_share


def gap(first: Support, second: Support, simplex_first: Vec3, simplex_second: Vec3, steps: int) -> Gap:
    """Improve a simplex of three point pairs `steps` times."""
    corner = jnp.arange(3)[:, None]

    def step(_: int, state: tuple[Gap, Vec3]) -> tuple[Gap, Vec3]:
        found, differences = state
        new_point = stage(first(found.vector))
        new_difference = stage(new_point - second(-found.vector))
        # Triangle i of the three is the simplex with its corner i replaced by the new point.
        b, c = stage([differences.map(partial(jnp.roll, shift=-by, axis=0)) for by in (1, 2)])
        tried = stage(nearest_to_origin(new_difference[None], b, c))
        best = argmin(tried.point.dot(tried.point), 0)
        vector, weight_b, weight_c = stage(pick((tried.point, tried.weight_b, tried.weight_c), best))
        volumes = stage(new_difference.dot(b.cross(c)) * jnp.sign(differences[0].dot(b[0].cross(c[0]))))
        noise = _FLAT + _ROUNDING * jnp.sqrt(new_difference.dot(new_difference) * b.dot(b) * c.dot(c))
        crossing = found.crossing | (fold(jnp.maximum, volumes + noise) < 0)

        points, differences = stage(select(corner == best, (new_point, new_difference), (found.simplex, differences)))
        weights = jnp.where(corner == (best + 1) % 3, weight_b, weight_c)
        weights = jnp.where(corner == best, 1 - weight_b - weight_c, weights)
        on_first = (points * stage(weights)).map(partial(fold, jnp.add))
        return Gap(on_first, vector, found.at_least, crossing, points), differences

    differences = stage(simplex_first - simplex_second)
    vector = nearest_to_origin(differences[0], differences[1], differences[2]).point
    start = Gap(vector, vector, vector.x, jnp.zeros(vector.x.shape, bool), simplex_first)
    found, _ = jax.lax.fori_loop(0, steps, step, (start, differences))
    at_least = found.vector.unit().dot(first(found.vector) - second(-found.vector))
    return stage(found._replace(at_least=at_least, crossing=found.crossing & (at_least <= 0)))
