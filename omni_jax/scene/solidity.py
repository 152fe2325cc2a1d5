"""Which nodes of a grid may be inside a mesh. Everywhere else its faces are walls with two sides."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import binary_erosion, distance_transform_edt, maximum_filter, minimum_filter

_OPENING = 0.08
"""Metres. A narrower gap in a surface is a flaw of the scan, and a wider one is a way in."""
_WEDGE = 0.4
"""Under open terrain, the solid is this deep for each metre from the open side."""

Flux = Callable[[int], np.ndarray]
"""For an axis, the surface around each node as seen along it, in cell faces."""


def _votes(flux: Flux) -> np.ndarray:
    """How many of six rays enter the mesh on their way to each node. Fins cancel out, and a hole fools one ray."""
    entered = [(np.cumsum(-each, axis), each, axis) for axis, each in enumerate(map(flux, range(3)))]
    return np.asarray(
        sum((ahead > 0.25) * 1 + (ahead + each + each.sum(axis, keepdims=True) > 0.25) for ahead, each, axis in entered)
    )


def _ways_in(region: np.ndarray, in_the_open: np.ndarray, spacing: float) -> np.ndarray:
    """Where a region ends in the open, and not at the surface."""
    size = int(_OPENING / spacing) | 1
    filled = minimum_filter(maximum_filter(region, size), size)
    return filled & ~binary_erosion(filled, border_value=1) & in_the_open


def may_be_solid(flux: Flux, to_surface: np.ndarray, spacing: float, heights: np.ndarray | None) -> np.ndarray:
    """`to_surface` is in cells, and zero around the surface. Terrain has the `heights` of its layers of nodes.

    Terrain is solid under its top, but for a wedge at each open side. An open container is hollow.
    """
    if heights is not None:
        solid = np.cumsum(flux(2)[..., ::-1], axis=2)[..., ::-1] > 0.25
        in_the_open = (to_surface * spacing > _OPENING) & (heights > 0)
        if (ways_in := _ways_in(solid, in_the_open, spacing)).any():
            solid &= to_surface + 2 < _WEDGE * distance_transform_edt(~ways_in)
    else:
        votes = _votes(flux)
        solid = votes >= (6 if _ways_in(votes >= 5, to_surface * spacing > _OPENING / 2, spacing).any() else 5)
    return solid | maximum_filter(solid, 3) & (to_surface == 0)
