"""What a variant changes, and the ways to ask for variants: drawn from ranges, as a grid, or as a list."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from omni_jax.errors import InputError
from omni_jax.tables import check_names, flag, number, read_table

MOST_VARIANTS = 100_000
Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Variant:
    """One change of the scene. Forward is from where the robot starts toward the object, or the terrain.

    Sizes are factors along the mesh's own axes: height is the one that is upright, and depth the one nearest forward.
    """

    forward: float = 0.0
    """Metres by which the object starts further away."""
    left: float = 0.0
    yaw: float = 0.0
    """Degrees by which the object starts turned to the left."""
    object_depth: float = 1.0
    object_width: float = 1.0
    object_height: float = 1.0
    terrain_depth: float = 1.0
    terrain_width: float = 1.0
    terrain_height: float = 1.0
    mirrored: bool = False
    """Swap left and right in the whole clip, before the other changes."""

    def __post_init__(self) -> None:
        for name in PARAMETERS:
            _check(name, getattr(self, name))
            object.__setattr__(self, name, float(getattr(self, name)))
        if self.mirrored not in (False, True):
            raise InputError(f"mirrored must be true or false, not {self.mirrored!r}")
        object.__setattr__(self, "mirrored", bool(self.mirrored))

    def changes(self) -> list[str]:
        """The parameters that differ from the nominal scene's."""
        return [name for name in PARAMETERS if getattr(self, name) != getattr(Variant, name)]

    def limited_to(self, bodies: Sequence[str]) -> Variant:
        """Without the changes to any other body."""
        return replace(self, **{name: getattr(Variant, name) for name in PARAMETERS if body_of(name) not in bodies})


_NAMES = tuple(each.name for each in fields(Variant))
PARAMETERS = tuple(name for name in _NAMES if name != "mirrored")
_LIMITS = {"forward": (-2.0, 2.0, "metres"), "left": (-2.0, 2.0, "metres"), "yaw": (-180.0, 180.0, "degrees")}
_SIZE_LIMITS = (0.5, 2.0, "times the size")


def body_of(parameter: str) -> str:
    return "terrain" if parameter.startswith("terrain") else "object"


def _check(name: str, value: float) -> None:
    least, most, unit = _LIMITS.get(name, _SIZE_LIMITS)
    if not least <= value <= most:
        raise InputError(f"{name} must be from {least:g} to {most:g} {unit}, not {value:g}")


def _check_count(count: int) -> None:
    if not 0 <= count <= MOST_VARIANTS:
        raise InputError(f"the number of variants must be from 0 to {MOST_VARIANTS:,}, not {count:,}")


@dataclass(frozen=True, kw_only=True)
class Ranges:
    """The least and the most of each parameter. Those of a body that the scene lacks are not drawn."""

    forward: Range = (-0.2, 0.2)
    """Metres by which the object starts further from the robot."""
    left: Range = (-0.2, 0.2)
    """Metres by which the object starts further to the left."""
    yaw: Range = (-45.0, 45.0)
    """Degrees by which the object starts turned to the left."""
    object_size: Range = (0.8, 1.2)
    """A factor on the object's size, drawn for each of its own axes."""
    object_depth: Range | None = None
    """In place of the size's range, for the axis that points away from the robot."""
    object_width: Range | None = None
    """Likewise for the axis across."""
    object_height: Range | None = None
    """Likewise for the upright axis."""
    terrain_height: Range = (0.8, 1.2)
    """A factor on the terrain's height over the ground."""
    terrain_depth: Range = (1.0, 1.0)
    """A factor on the terrain's extent away from where the robot starts."""
    terrain_width: Range = (1.0, 1.0)
    """Likewise across."""

    def __post_init__(self) -> None:
        for name, ends in vars(self).items():
            if ends is not None:
                if len(ends) != 2 or ends[0] > ends[1]:
                    raise InputError(f"the range of {name} must be two numbers, the least first, not {ends}")
                for end in ends:
                    _check(name, end)

    def of(self, parameter: str) -> Range:
        low, high = getattr(self, parameter) or self.object_size
        return float(low), float(high)


@dataclass(frozen=True)
class Draw:
    """A variant that is yet to be drawn. It depends on these fields and its clip, and not on how many are drawn."""

    ranges: Ranges
    seed: int
    number: int
    mirrored: bool

    def attempts(self, clip: int) -> Iterator[Variant]:
        """An endless series, for the caller to take the first that it can place. Each `clip` gets its own."""
        source = random.Random(f"{self.seed} {self.number} {clip}")
        ranges = {name: self.ranges.of(name) for name in PARAMETERS}
        while True:
            # Rounded, so that the index states a variant exactly in a few digits.
            drawn = {name: min(max(round(source.uniform(a, b), 4), a), b) for name, (a, b) in ranges.items()}
            yield Variant(**drawn, mirrored=self.mirrored)


def requests(variants: int | Sequence[Variant], ranges: Ranges, seed: int, mirror: bool) -> list[Variant | Draw]:
    """With `mirror`, every second draw is mirrored, and each listed variant is followed by its mirrored twin."""
    if not isinstance(variants, Sequence):
        _check_count(variants)
        return [Draw(ranges, seed, i, mirror and i % 2 == 1) for i in range(variants)]
    _check_count(len(variants) * (1 + mirror))
    if not mirror:
        return list(variants)
    return [each for variant in variants for each in (variant, replace(variant, mirrored=not variant.mirrored))]


def grid(**values: Sequence[float]) -> list[Variant]:
    """Every combination, as in `grid(yaw=[-45, 0, 45], forward=[0, 0.2])`. Other parameters stay as they are."""
    check_names(list(values), _NAMES, "parameter")
    _check_count(math.prod(map(len, values.values())))
    combinations: Iterator[dict[str, Any]] = (dict(zip(values, each)) for each in itertools.product(*values.values()))
    return [Variant(**each) for each in combinations]


def _value(name: str, text: str) -> Any:
    return (flag if name == "mirrored" else number)(name, text)


def parse_grid(axes: Sequence[str]) -> list[Variant]:
    """From words such as `yaw=-45,0,45`."""
    names, _, lists = zip(*(axis.partition("=") for axis in axes))
    names = tuple(name.replace("-", "_") for name in names)
    check_names(names, _NAMES, "parameter")
    return grid(**{name: [_value(name, text) for text in values.split(",")] for name, values in zip(names, lists)})


def load_variants(path: str | Path) -> list[Variant]:
    """Read a CSV table with a column for each parameter that changes, and a row for each variant."""
    return read_table(
        Path(path), "list of variants", _NAMES, lambda row: Variant(**{n: _value(n, text) for n, text in row.items()})
    )
