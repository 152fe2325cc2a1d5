import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

from omni_jax.geometry.convex import gap
from omni_jax.geometry.triangles import nearest_to_origin
from omni_jax.geometry.vectors import Vec3, argmin, pick

seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("count", [3, 12, 40, 64])
@given(seed=seeds)
def test_argmin_finds_the_least_value(count, seed):
    values = np.random.default_rng(seed).normal(size=(count, 50)).astype(np.float32)
    np.testing.assert_allclose(pick(values, argmin(values, 0)), values.min(axis=0), rtol=1e-4)


@given(seed=seeds, thinness=st.sampled_from([1.0, 1e-2, 1e-3]))
def test_nearest_point_of_a_triangle_matches_trimesh(seed, thinness):
    triangles = np.random.default_rng(seed).normal(size=(100, 3, 3))
    triangles[:, 2] = thinness * triangles[:, 2] + (1 - thinness) * triangles[:, :2].mean(axis=1)
    found = nearest_to_origin(*(Vec3.of(corner.T) for corner in triangles.swapaxes(0, 1)))
    expected = trimesh.triangles.closest_point(triangles, np.zeros((100, 3)))
    np.testing.assert_allclose(found.point.norm(), np.linalg.norm(expected, axis=1), atol=1e-3)
    weights = np.stack([1 - found.weight_b - found.weight_c, found.weight_b, found.weight_c], axis=1)
    np.testing.assert_allclose(np.einsum("nc,ncx->nx", weights, triangles), found.point.stack(1), atol=5e-3)


def test_a_triangle_with_one_repeated_corner_is_a_point():
    corner = Vec3.of(np.array([[1.0], [2.0], [2.0]]))
    assert nearest_to_origin(corner, corner, corner).point.norm() == pytest.approx(3)


@jax.jit
def _gap(first, second):
    def support(points):
        return lambda along: pick(points, argmin(points.dot(along), 0))

    first, second = Vec3.of(first), Vec3.of(second)
    return gap(support(first), support(second), first[:3], second[:3], steps=15)


def _hull_distance(first, second):
    differences = (first[:, :, None] - second[:, None]).reshape(3, -1)
    weights, _ = nnls(np.vstack([differences, np.full(differences.shape[1], 1e3)]), [0, 0, 0, 1e3])
    return np.linalg.norm(differences @ weights)


@given(seed=seeds)
def test_convex_gap_matches_a_quadratic_program_and_tells_overlap(seed):
    random = np.random.default_rng(seed)
    first = 0.05 * random.normal(size=(3, 12, 20))
    second = 0.05 * random.normal(size=(3, 8, 20)) + 0.12 * random.normal(size=(3, 1, 20))
    found = _gap(jnp.asarray(first), jnp.asarray(second))
    expected = np.array([_hull_distance(first[..., i], second[..., i]) for i in range(20)])
    apart = expected > 1e-3
    np.testing.assert_allclose(np.asarray(found.vector.norm())[apart], expected[apart], atol=1e-4)
    assert (found.at_least <= expected + 1e-5).all()
    assert not found.crossing[apart].any()
    assert found.crossing[expected < 1e-7].all()


def test_rounding_never_makes_a_small_shape_cross_a_large_triangle_that_is_far_off(random):
    first = 0.03 * random.normal(size=(3, 12, 20_000)) + np.array([0, 0, 0.3])[:, None, None]
    second = random.normal(size=(3, 3, 20_000)) * np.array([1, 1, 0])[:, None, None]
    assert not _gap(jnp.asarray(first), jnp.asarray(second)).crossing.any()
