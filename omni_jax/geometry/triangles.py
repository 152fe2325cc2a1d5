"""The point of a triangle that is nearest to the origin."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.geometry.vectors import Vec3, select

_TINY = 1e-30


class Nearest(NamedTuple):
    point: Vec3
    weight_b: Array
    """The point is `a + weight_b (b - a) + weight_c (c - a)`."""
    weight_c: Array
    on_face: Array
    """False where the point is on an edge or a corner."""


def _along_edge(start: Vec3, edge: Vec3) -> tuple[Vec3, Array]:
    share = jnp.clip(-start.dot(edge) / (edge.dot(edge) + _TINY), 0, 1)
    return start + edge * share, share


@jax.jit
def nearest_to_origin(a: Vec3, b: Vec3, c: Vec3) -> Nearest:
    """Works on slivers and on repeated corners: cross products keep the precision that a Gram matrix would lose."""
    ab, ac = b - a, c - a
    (on_ab, share_ab), (on_ac, share_ac) = _along_edge(a, ab), _along_edge(a, ac)
    on_bc, share_bc = _along_edge(b, c - b)
    zero = jnp.zeros_like(share_ab)
    best = (on_ab, share_ab, zero)
    for other in ((on_ac, zero, share_ac), (on_bc, 1 - share_bc, share_bc)):
        best = select(other[0].dot(other[0]) < best[0].dot(best[0]), other, best)

    normal = ab.cross(ac)
    area = normal.dot(normal)
    across = a.cross(normal) * (1 / (area + _TINY))
    weight_b, weight_c = across.dot(ac), -across.dot(ab)
    on_face = (weight_b > 0) & (weight_c > 0) & (weight_b + weight_c < 1) & (area > 1e-10 * ab.dot(ab) * ac.dot(ac))
    face = (normal * (a.dot(normal) / (area + _TINY)), weight_b, weight_c)
    return Nearest(*select(on_face, face, best), on_face)
