"""Objects of convex parts in random sizes, and how a right hand takes each.

An object stands on z = 0, and the human is toward -x.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from omni_jax.geometry.poses import frame_from
from omni_jax.scene.convex_parts import hull_of
from omni_jax.scene.meshes import Mesh, clean_mesh

Draw = Callable[[float, float], float]
X, Y, Z = np.eye(3)
_FINGERS = 0.019 * np.array([1.0, 0, -1, -2])
"""How far each of the four is toward the thumb's side of the middle one."""


class Take(NamedTuple):
    axes: np.ndarray
    """The hand's, roughly: x out of the palm, and z along the fingers."""
    tips: np.ndarray
    """(5, 3). NaN for a finger that stays curled."""
    wraps: bool = False
    both_hands: bool = False
    """The left hand is then the right one's mirror image."""


class Thing(NamedTuple):
    parts: list[np.ndarray]
    take: Take
    width: float
    """Between the thumb and the fingers, or between the hands."""

    @property
    def mesh(self) -> Mesh:
        hulls = [*map(hull_of, self.parts)]
        return clean_mesh(*trimesh.util.append_faces([each.vertices for each in hulls], [each.faces for each in hulls]))


def _box(low: tuple[float, ...], high: tuple[float, ...]) -> np.ndarray:
    return trimesh.bounds.corners([low, high])


def _rod(start: np.ndarray, end: np.ndarray, radius: float, sides: int = 20) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, sides, endpoint=False)
    ring = radius * np.c_[np.cos(angles), np.sin(angles)] @ frame_from(end - start, X).T[:2]
    return np.vstack([start + ring, end + ring])


def _pot(radius: float, height: float, wall: float, sides: int = 14) -> list[np.ndarray]:
    half = 1.02 * radius * np.tan(np.pi / sides)
    stave = _box((-radius, -half, 0), (wall - radius, half, height))
    turns = Rotation.from_rotvec(np.outer(np.arange(sides) * 2 * np.pi / sides, Z))
    return [_rod(0 * Z, wall * Z, radius - wall / 2), *(turn.apply(stave) for turn in turns)]


def _from_above(middle: np.ndarray, width: float, tilt: float, wraps: bool = False) -> Take:
    """The thumb is on the near side, and the fingers on the far one."""
    tips = np.vstack([middle - width / 2 * X + 0.008 * Y, middle + width / 2 * X + np.outer(_FINGERS, Y)])
    return Take(frame_from(np.cos(tilt) * X - np.sin(tilt) * Z, -Z), tips, wraps)


def _from_beside(height: float, radius: float) -> Take:
    tips = np.vstack(
        [[-radius, 0.2 * radius, height + 0.02], radius * np.array([0.9, 0.45, 0]) + np.outer(height + _FINGERS, Z)]
    )
    return Take(frame_from(X - 0.3 * Y, Y), tips, wraps=True)


def block(draw: Draw) -> Thing:
    width, length, height = draw(0.03, 0.075), draw(0.06, 0.14), draw(0.04, 0.09)
    parts = [_box((-width / 2, -length / 2, 0), (width / 2, length / 2, height))]
    return Thing(parts, _from_above((height - 0.02) * Z, width, draw(0.2, 0.6)), width)


def ball(draw: Draw) -> Thing:
    """Flat underneath, as fruit is."""
    radius = draw(0.028, 0.045)
    points = (radius * (trimesh.creation.icosphere(2).vertices + 0.9 * Z)).clip(min=[-1, -1, 0])
    return Thing([points], _from_above(0.9 * radius * Z, 2 * radius, draw(0.2, 0.6)), 2 * radius)


def bottle(draw: Draw) -> Thing:
    radius, height = draw(0.022, 0.038), draw(0.14, 0.2)
    parts = [_rod(0 * Z, height * Z, radius, 28), _rod(0.9 * height * Z, (height + 0.04) * Z, 0.013)]
    return Thing(parts, _from_beside(draw(0.08, 0.1), radius), 2 * radius)


def bowl(draw: Draw) -> Thing:
    radius, height, wall = draw(0.055, 0.08), draw(0.055, 0.09), draw(0.004, 0.007)
    return Thing(
        _pot(radius, height, wall),
        _from_above((wall / 2 - radius) * X + (height - 0.022) * Z, wall, draw(0.4, 0.7)),
        wall,
    )


def hammer(draw: Draw) -> Thing:
    """It lies on the table, on its head and on the end of its handle."""
    radius, length, head = draw(0.007, 0.012), draw(0.16, 0.24), draw(0.014, 0.02)
    parts = [
        _rod(head * Z, head * Z - length * Y, radius),
        _box((-2.2 * head, -head, 0), (2.2 * head, head, 2 * head)),
        _box((-head, -length - 0.008, 0), (head, -length + 0.004, 2 * head)),
    ]
    return Thing(parts, _from_above(head * Z - draw(0.065, 0.085) * Y, 2 * radius, draw(0.5, 0.8)), 2 * radius)


def basket(draw: Draw) -> Thing:
    radius, half, body, top = draw(0.006, 0.011), draw(0.08, 0.1), draw(0.03, 0.05), draw(0.13, 0.17)
    posts = [_rod(side * half * Y + 0.01 * Z, side * half * Y + top * Z, 0.006, 12) for side in (-1, 1)]
    parts = [
        _box((-0.035, -half - 0.01, 0), (0.035, half + 0.01, body)),
        _rod(top * Z - half * Y, top * Z + half * Y, radius),
        *posts,
    ]
    return Thing(parts, _from_above((top - radius) * Z, 2 * radius, draw(-0.1, 0.2), wraps=True), 2 * radius)


def pan(draw: Draw) -> Thing:
    size, height, radius = draw(0.05, 0.07), draw(0.06, 0.08), draw(0.007, 0.011)
    handle = _rod((0.002 - size) * Y + (height - radius) * Z, -(size + 0.14) * Y + height * Z, radius)
    take = _from_above(-(size + 0.065) * Y + (height - radius) * Z, 2 * radius, draw(0.0, 0.3), wraps=True)
    return Thing([*_pot(size, height, 0.006), _rod(0 * Z, 0.015 * Z, size - 0.003), handle], take, 2 * radius)


def goblet(draw: Draw) -> Thing:
    radius, stem = draw(0.006, 0.011), draw(0.14, 0.17)
    parts = [
        _rod(0 * Z, 0.012 * Z, 0.045),
        _rod(0.005 * Z, (stem + 0.01) * Z, radius),
        _rod(stem * Z, (stem + 0.04) * Z, draw(0.025, 0.035)),
    ]
    return Thing(parts, _from_beside(0.55 * stem, radius), 2 * radius)


def carton(draw: Draw) -> Thing:
    """Between the two palms."""
    depth, width, height = draw(0.12, 0.2), draw(0.18, 0.3), draw(0.13, 0.18)
    tips = (
        np.array([-0.045, *[0.025] * 4])[:, None] * X + np.outer(height / 2 + np.r_[0.04, _FINGERS], Z) - width / 2 * Y
    )
    parts = [_box((-depth / 2, -width / 2, 0), (depth / 2, width / 2, height))]
    return Thing(parts, Take(frame_from(X - 0.1 * Y - 0.2 * Z, Y), tips, both_hands=True), width)


def tray(draw: Draw) -> Thing:
    """Each hand pinches one end wall."""
    depth, half, height, wall = draw(0.07, 0.1), draw(0.15, 0.2), draw(0.055, 0.075), draw(0.005, 0.008)
    ends = [_box((-depth, side * half - wall / 2, 0), (depth, side * half + wall / 2, height)) for side in (-1, 1)]
    sides = [_box((side * depth - wall / 2, -half, 0), (side * depth + wall / 2, half, 0.03)) for side in (-1, 1)]
    axes, tips, *_ = _from_above(-half * X + (height - 0.022) * Z, wall, draw(0.5, 0.8))
    turn = Rotation.from_rotvec(np.pi / 2 * Z).as_matrix()
    parts = [_box((-depth, -half, 0), (depth, half, wall)), *ends, *sides]
    return Thing(parts, Take(turn @ axes, tips @ turn.T, both_hands=True), wall)


def pointed_at(draw: Draw) -> Thing:
    """A light box, with only the index finger on its near face."""
    half, height = draw(0.02, 0.03), draw(0.09, 0.12)
    tips = np.full((5, 3), np.nan)
    tips[1] = -half * X + (height - 0.02) * Z
    return Thing([_box((-half, -half, 0), (half, half, height))], Take(frame_from(X, -Z), tips), 0.0)


KINDS = {each.__name__: each for each in (block, ball, bottle, bowl, hammer, basket, pan, goblet, carton, tray)}
