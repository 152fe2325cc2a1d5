"""What a solution can be differentiated by."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from omni_jax.errors import InputError
from omni_jax.pytrees import AnyArray
from omni_jax.tables import check_names

_STEP, _WEIGHT_STEP = 0.004, 0.1
"""Of the grid that searches are made on: in metres, radians or shares, and in a weight's logarithm."""


def _on_grid(value: Array, origin: Array, step: Array | float = _STEP) -> Array:
    return origin + step * jnp.round((value - origin) / step)


def _weight_on_grid(weight: Array, origin: Array) -> Array:
    origin = jnp.where(origin > 0, origin, 1)
    return origin * jnp.exp(_on_grid(jnp.log(weight / origin), jnp.zeros(()), _WEIGHT_STEP))


def _param_on_grid(value: Array, origin: Array) -> Array:
    size = jnp.abs(origin).max()
    return _on_grid(value, origin, _STEP * jnp.where(size > 0, size, 1)).astype(origin.dtype)


class Inputs(NamedTuple):
    weights: dict[str, Any]
    """By the fields of `Weights`, and by the names of your own costs."""
    params: dict[str, dict[str, Any]]
    """Your own terms' parameters, by the term's name."""
    keypoints: Float[AnyArray, "frames 15 3"]
    """The scaled human's."""
    object_shift: Float[AnyArray, "*frames 3"]
    """Metres by which the first object is moved, in the world."""
    object_turn: Float[AnyArray, "*frames 3"]
    """A rotation vector in the world, about the object's centre."""
    object_size: Float[AnyArray, "3"]
    """Factors along `Differentiable.object_axes`, about that centre."""

    def changed(self, changes: dict[str, Any]) -> Inputs:
        """A dictionary needs only the entries that change."""

        def merged(old: Any, new: Any, name: str) -> Any:
            if isinstance(old, dict):
                check_names([*new], [*old], f"{name} key")
                return old | {key: merged(old[key], value, key) for key, value in new.items()}
            per_frame = (len(self.keypoints), 3) if name in ("object_shift", "object_turn") else None
            if (new := jnp.asarray(new, jnp.result_type(old))).shape not in (jnp.shape(old), per_frame):
                raise InputError(f"the input {name} has shape {new.shape}, not {jnp.shape(old)}")
            return new

        return Inputs(**merged(self._asdict(), changes, "input"))

    def on_grid(self, origin: Inputs) -> Inputs:
        """The nearest point of a grid through `origin`.

        The search for contacts is chaotic in its last digits. Made at such a point, it gives the same contacts for all
        inputs nearby, and the solution is a smooth function of them.
        """
        return Inputs(
            jax.tree.map(_weight_on_grid, self.weights, origin.weights),
            jax.tree.map(_param_on_grid, self.params, origin.params),
            *jax.tree.map(_on_grid, self[2:], origin[2:]),
        )
