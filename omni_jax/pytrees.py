"""Frozen dataclasses that JAX can trace through."""

from dataclasses import dataclass, field
from typing import Any, dataclass_transform

import jax
import numpy as np

AnyArray = jax.Array | np.ndarray
"""Problems are put together on the host and traced in the solver, so their arrays are of either kind."""


def static(**options: Any) -> Any:
    """A field that is part of the compiled program. It must be hashable, and a new value compiles anew."""
    return field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(static, field))
def pytree[T](cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass whose fields are traced, but for the `static` ones."""
    return jax.tree_util.register_dataclass(dataclass(frozen=True, eq=False)(cls))
