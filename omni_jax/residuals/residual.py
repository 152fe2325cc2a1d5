"""A user's function of one to three frames, as a cost, an inequality or an equality."""

import inspect
import math
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, Literal, ParamSpec

from jax.typing import ArrayLike

from omni_jax.errors import InputError

P = ParamSpec("P")
Function = Callable[..., ArrayLike]


@dataclass(frozen=True, eq=False)
class Residual:
    """Make one with `cost`, `inequality` or `equality`."""

    function: Function
    kind: Literal["cost", "inequality", "equality"]
    name: str
    params: Mapping[str, Any]
    frames: range | None = None
    data: Any = None
    weight: float | None = None
    """A constraint that has one is a cost on its misses."""
    robust: float | None = None
    tolerance: float = 1e-3
    unit: str = ""
    recipe: tuple[str, Mapping[str, Any]] | None = field(default=None, repr=False)
    """For a ready term, its function's name and arguments. With those it can be stored."""

    def __post_init__(self) -> None:
        if not 1 <= self.span <= 3:
            raise InputError(f"term {self.name!r} must take one, two or three frames, and parameters only after a *")
        if self.weight is not None and not 0 <= self.weight < math.inf:
            raise InputError(f"the weight of term {self.name!r} must be zero or more, not {self.weight}")
        if not all(each is None or 0 < each < math.inf for each in (self.tolerance, self.robust)):
            raise InputError(f"the tolerance and `robust` of term {self.name!r} must be above zero")
        if self.frames is not None and not (
            isinstance(self.frames, range) and self.frames.step == 1 and self.frames.start >= 0 and self.frames
        ):
            raise InputError(f"the frames of term {self.name!r} must be a range such as range(30, 60)")

    @property
    def span(self) -> int:
        parameters = inspect.signature(self.function, annotation_format=Format.STRING).parameters.values()
        return sum(each.kind <= each.POSITIONAL_OR_KEYWORD and each.default is each.empty for each in parameters)


def _name(function: Function, name: str | None) -> str:
    return name or getattr(function, "__name__", type(function).__name__)


def cost(
    function: Function,
    weight: float = 1.0,
    *,
    name: str | None = None,
    frames: range | None = None,
    data: Any = None,
    robust: float | None = None,
    **params: Any,
) -> Residual:
    """Add `weight` times the sum of the squares of the function's values, averaged over the clip.

    Args:
        function: Takes one, two or three consecutive `Frame`s, the earliest first, and returns an array of any shape.
        weight: In the units of `Weights`.
        name: For results and errors. Without it, that is the function's.
        frames: The term applies where all the frames that it sees are among these.
        data: Arrays with a row for each frame, for `Frame.data`, or a function that makes them from the `Motion`.
        robust: The length, along the values' last axis, beyond which they pull no harder: a pseudo-Huber loss.
        params: Passed on by keyword. Floats and arrays can be differentiated, and changing them compiles nothing.
    """
    return Residual(function, "cost", _name(function, name), params, frames, data, weight, robust)


def inequality(
    function: Function,
    *,
    tolerance: float = 1e-3,
    unit: str = "",
    weight: float | None = None,
    name: str | None = None,
    frames: range | None = None,
    data: Any = None,
    **params: Any,
) -> Residual:
    """Keep each of the function's values at zero or above. The arguments that are not listed are `cost`'s.

    Args:
        tolerance: By how much it may be missed. The solver's stiffness follows from this.
        unit: Of the values, for the summary.
        weight: Makes it a cost on what is missed, which never makes a result infeasible.
    """
    return Residual(function, "inequality", _name(function, name), params, frames, data, weight, None, tolerance, unit)


def equality(function: Function, **options: Any) -> Residual:
    """Keep each of the function's values at zero. The options are `inequality`'s."""
    return replace(inequality(function, **options), kind="equality")


def ready[**P](make: Callable[P, Residual]) -> Callable[..., Residual]:
    """Let a function that makes a term also take `name` and `frames`, and have the term remember the call."""

    @wraps(make)
    def remembered(*args: Any, name: str = make.__name__, frames: range | None = None, **kwargs: Any) -> Residual:
        call = inspect.signature(make).bind(*args, **kwargs)
        call.apply_defaults()
        return replace(make(*args, **kwargs), name=name, frames=frames, recipe=(make.__name__, call.arguments))

    return remembered
