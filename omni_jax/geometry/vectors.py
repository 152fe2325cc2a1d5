"""Vectors and poses with x, y and z as separate arrays.

XLA vectorises along the last axis only. With the coordinates kept apart, that axis is time or a list of queries.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from omni_jax.pytrees import AnyArray, pytree

_SHORT = 16
_LONGEST_FUSED = 32
"""XLA splits a longer reduction in two, and stores its whole input first."""


@pytree
class Vec3:
    x: Array
    y: Array
    z: Array

    @staticmethod
    def of(array: AnyArray) -> Vec3:
        """Split an array whose first axis holds the coordinates."""
        return Vec3(*jnp.unstack(jnp.asarray(array)))

    def stack(self, axis: int = 0) -> Array:
        return jnp.stack(jnp.broadcast_arrays(self.x, self.y, self.z), axis)

    def map(self, function: Callable[[Array], Array]) -> Vec3:
        return Vec3(function(self.x), function(self.y), function(self.z))

    def __getitem__(self, index: Any) -> Vec3:
        return self.map(lambda part: part[index])

    def __add__(self, other: Vec3) -> Vec3:
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Vec3) -> Vec3:
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> Vec3:
        return self.map(jnp.negative)

    def __mul__(self, scale: AnyArray | float) -> Vec3:
        return self.map(lambda part: part * scale)

    def dot(self, other: Vec3) -> Array:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def cross(self, other: Vec3) -> Vec3:
        return Vec3(
            self.y * other.z - self.z * other.y,
            self.z * other.x - self.x * other.z,
            self.x * other.y - self.y * other.x,
        )

    def norm(self) -> Array:
        return jnp.sqrt(self.dot(self))

    def unit(self) -> Vec3:
        """The same direction at length one; zero stays zero."""
        return self * jax.lax.rsqrt(self.dot(self) + 1e-30)


@pytree
class Pose:
    """A rigid transform `parent_from_child`: the child's three axes and its origin, in the parent's frame."""

    x_axis: Vec3
    y_axis: Vec3
    z_axis: Vec3
    origin: Vec3

    @staticmethod
    def of(matrix: AnyArray) -> Pose:
        """Split an array whose first two axes hold the 3 × 4 matrix `[rotation, origin]`."""
        return Pose(*map(Vec3.of, jnp.unstack(jnp.asarray(matrix), axis=1)))

    def rotate(self, vector: Vec3) -> Vec3:
        return self.x_axis * vector.x + self.y_axis * vector.y + self.z_axis * vector.z

    def apply(self, point: Vec3) -> Vec3:
        return self.rotate(point) + self.origin

    def unrotate(self, vector: Vec3) -> Vec3:
        return Vec3(self.x_axis.dot(vector), self.y_axis.dot(vector), self.z_axis.dot(vector))

    def unapply(self, point: Vec3) -> Vec3:
        return self.unrotate(point - self.origin)

    def undo(self, other: Pose) -> Pose:
        """`child_from_other`, for another pose in the same parent."""
        x, y, z = map(self.unrotate, (other.x_axis, other.y_axis, other.z_axis))
        return Pose(x, y, z, self.unapply(other.origin))


def select[T](condition: AnyArray | bool, chosen: T, otherwise: T) -> T:
    """`jnp.where` over two pytrees of one structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)


def stage[T](values: T) -> T:
    """On a CPU, compute `values` once. XLA would repeat their arithmetic inside every kernel that reads them.

    On a GPU that costs less than storing them.
    """
    return jax.lax.optimization_barrier(values) if jax.default_backend() == "cpu" else values


def total(parts: Iterable[Array]) -> Array:
    return reduce(jnp.add, parts)


def fold(combine: Callable[[Array, Array], Array], values: Array, axis: int = 0) -> Array:
    """Reduce a short axis by elementwise steps. XLA's own reductions do not fuse with their inputs on the CPU."""
    return reduce(combine, jnp.unstack(values, axis=axis))


def _keyed(values: Array, axis: int) -> tuple[Array, int]:
    """Integers that sort as the values do, with each one's index in place of its last few bits; and those bits."""
    index_bits = (1 << (values.shape[axis] - 1).bit_length()) - 1
    bits = jax.lax.bitcast_convert_type(values.astype(jnp.float32), jnp.int32)
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    return (ordered & ~index_bits) | jax.lax.broadcasted_iota(jnp.int32, values.shape, axis % values.ndim), index_bits


def argmin(values: Array, axis: int) -> Array:
    """The index of the least value, exact but for differences in the last few bits.

    `jnp.argmin` reduces pairs, which XLA does not vectorise on the CPU.
    """
    count, (keys, index_bits) = values.shape[axis], _keyed(values, axis)
    if count <= _SHORT:
        return stage(fold(jnp.minimum, keys, axis) & index_bits)
    if count % _LONGEST_FUSED == 0:
        keys = reduce(jnp.minimum, jnp.split(keys, count // _LONGEST_FUSED, axis))
    return stage(keys.min(axis) & index_bits)


def least(values: Array, count: int) -> Array:
    """(count, ...): the indices of the least values along the first axis, in order. XLA's sort is far slower."""
    keys, index_bits = _keyed(values, 0)
    largest = jnp.iinfo(jnp.int32).max
    keys = jnp.pad(keys, [(0, -len(keys) % _LONGEST_FUSED)] + [(0, 0)] * (keys.ndim - 1), constant_values=largest)
    keys = stage(keys.reshape(-1, _LONGEST_FUSED, *keys.shape[1:]))

    def after(last: Array, _: None) -> tuple[Array, Array]:
        found = fold(jnp.minimum, stage(fold(jnp.minimum, jnp.where(keys > last, keys, largest))))
        return found, found

    return jax.lax.scan(after, jnp.full_like(keys[0, 0], -largest), length=count)[1] & index_bits


def pick[T](options: T, index: Array) -> T:
    """`options[index[i], i]` for every array of a pytree: one choice along the first axis for each column."""

    def one(part: Array) -> Array:
        if len(part) <= 3:
            return jax.lax.select_n(index, *jnp.unstack(part))
        return jnp.take_along_axis(part, index[None], 0, mode="promise_in_bounds")[0]

    return jax.tree.map(one, options)


def column(values: Vec3, index: Array) -> Vec3:
    """`values[i, index[i]]`."""
    return stage(values.map(lambda part: jnp.take_along_axis(part, index[:, None], 1, mode="promise_in_bounds")[:, 0]))
