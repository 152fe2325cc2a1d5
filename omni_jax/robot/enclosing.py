"""A convex hull with few vertices around a mesh with many."""

import numpy as np
from scipy.spatial import ConvexHull

TOLERANCE = 5e-4
"""Metres by which the chosen vertices may fall short of the mesh, before they are moved out to enclose it."""
_ROUNDING = 1e-5


def _beyond(hull: ConvexHull, points: np.ndarray) -> np.ndarray:
    """(points, faces): how far each point is outside each face."""
    return points @ hull.equations[:, :3].T + hull.equations[:, 3]


def enclosing_hull(points: np.ndarray) -> np.ndarray:
    """Add the point furthest outside until none is far, then move vertices out until none is outside at all."""
    points = far = points[ConvexHull(points).vertices]
    vertices = points[np.unique((points @ np.random.default_rng(0).normal(size=(3, 24))).argmax(axis=0))]
    while (outside := _beyond(ConvexHull(vertices, qhull_options="QJ"), far).max(axis=1)).max() > TOLERANCE:
        vertices, far = np.vstack([vertices, far[outside.argmax()]]), far[outside > TOLERANCE]
    for _ in range(200):
        hull = ConvexHull(vertices)
        beyond = _beyond(hull, points) + _ROUNDING
        if (short := beyond.max(axis=0)).max() <= 0:
            break
        push, order = hull.equations[:, :3] * np.clip(short + _ROUNDING, 0, 1e-4)[:, None], short.argsort()
        vertices[hull.simplices[order]] += push[order, None]  # the last write wins: each vertex follows its worst face
        points = points[beyond.max(axis=1) > -TOLERANCE / 5]
    return vertices[ConvexHull(vertices).vertices]
