"""The distance between two convex sets of points (Gilbert, Johnson and Keerthi, 1988), for many pairs at once."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.triangles import nearest_to_origin
from omni_jax.geometry.vectors import Vec3, argmin, pick, stage

Support = Callable[[Vec3], Vec3]
"""For each pair's direction, the point of its set that lies lowest along it."""


class Gap(NamedTuple):
    on_first: Vec3
    """The point of the first set that is nearest to the second."""
    vector: Vec3
    """From the second set's nearest point to `on_first`. Its length is never below the true distance."""
    simplex: Vec3
    """(3, pairs): the points of the first set that span `on_first`. They make a good start for the next search."""


def gap(first: Support, second: Support, simplex_first: Vec3, simplex_second: Vec3, steps: int) -> Gap:
    """Improve a simplex of three point pairs `steps` times. Overlapping sets give a short vector of no meaning."""
    corner = jnp.arange(3)[:, None]

    def step(_: int, state: tuple[Vec3, Vec3, Vec3, Vec3]) -> tuple[Vec3, Vec3, Vec3, Vec3]:
        points, differences, _, vector = state
        new_point = stage(first(vector))
        new_difference = stage(new_point - second(-vector))
        # Triangle i of the three is the simplex with its corner i replaced by the new point.
        b, c = stage((differences.map(lambda v: jnp.roll(v, -1, 0)), differences.map(lambda v: jnp.roll(v, -2, 0))))
        tried = stage(nearest_to_origin(new_difference[None], b, c))
        best = stage(argmin(tried.point.dot(tried.point), 0))
        vector, weight_b, weight_c = stage(pick((tried.point, tried.weight_b, tried.weight_c), best))
        points, differences = jax.tree.map(
            lambda old, new: jnp.where(corner == best, new, old), (points, differences), (new_point, new_difference)
        )
        weights = jnp.where(corner == (best + 1) % 3, weight_b, weight_c)
        weights = jnp.where(corner == best, 1 - weight_b - weight_c, weights)
        return points, differences, (points * weights).map(lambda v: v[0] + v[1] + v[2]), vector

    differences = stage(simplex_first - simplex_second)
    vector = nearest_to_origin(differences[0], differences[1], differences[2]).point
    points, _, on_first, vector = jax.lax.fori_loop(0, steps, step, (simplex_first, differences, vector, vector))
    return Gap(on_first, vector, points)
