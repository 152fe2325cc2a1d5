"""A mesh's own axes, which need not be its file's. Stretched along them, a box stays a box."""

import numpy as np
from scipy.spatial import QhullError
from trimesh.bounds import oriented_bounds, oriented_bounds_2D

from omni_jax.geometry.poses import unit

_NEARLY_UPRIGHT = np.cos(np.radians(5))
_PLAINLY_TIGHTER = 0.85


def upright_axes(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The axes, as rows, of the box with the least footprint of those that have `up` as an axis."""
    across = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    level = np.array([across, np.cross(up, across)])
    return np.vstack([oriented_bounds_2D(points @ level.T, qhull_options="QJ")[0][:2, :2] @ level, up])


def object_axes(points: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The axes of the tightest box around an object that rests with `up` upward.

    Around a shape that is no box, the tightest can lie at any slant. It is trusted only where it stands upright, and
    so corrects the capture's error, or where it is much the tighter, as for a box that leans.
    """
    upright = upright_axes(points, up)
    try:
        tightest = oriented_bounds(points)[0][:3, :3]
    except QhullError:
        return upright
    tight, loose = (np.ptp(points @ axes.T, axis=0).prod() for axes in (tightest, upright))
    return tightest if np.abs(tightest @ up).max() > _NEARLY_UPRIGHT or tight < _PLAINLY_TIGHTER * loose else upright


def ordered(axes: np.ndarray, forward: np.ndarray, up: np.ndarray) -> np.ndarray:
    """The same axes as depth, width and height."""
    height = np.abs(axes @ up).argmax()
    width, depth = sorted({0, 1, 2} - {height}, key=lambda axis: abs(axes[axis] @ forward))
    return axes[[depth, width, height]]


def stretch_along(axes: np.ndarray, factors: tuple[float, float, float]) -> np.ndarray:
    """Exactly the identity where all factors are one."""
    return np.eye(3) + axes.T * np.subtract(factors, 1) @ axes
