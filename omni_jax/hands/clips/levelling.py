"""Find which way is up from the face that an object rests on."""

import numpy as np
from scipy.spatial import ConvexHull

from omni_jax.errors import InputError
from omni_jax.geometry.poses import as_matrices, placed
from omni_jax.hands.clips.clip import HandClip

_WITHIN = np.cos(np.radians(55))
_FLAT, _UNDER, _LEAST_BASE = 0.995, 0.025, 0.02
"""The cosine within which faces are one, the metres that a path may dip, and a base's least share of the surface."""


def resting_up(clip: HandClip, roughly: np.ndarray) -> np.ndarray:
    """The widest flat side that faces down in the first or the last frame, and has the object's whole path over it."""
    options = []
    for mesh, poses in zip(clip.meshes[:1], clip.object_tracks):
        hull, path = ConvexHull(mesh.outline, qhull_options="QJ"), as_matrices(poses)
        a, b, c = hull.points[hull.simplices].swapaxes(0, 1)
        normals, areas = hull.equations[:, :3], np.linalg.norm(np.cross(b - a, c - a), axis=1)
        points = placed(path[:: 1 + len(path) // 100], mesh.outline[:: 1 + len(mesh.outline) // 200]).reshape(-1, 3)
        for normal in normals[np.argsort(-areas)[:200]]:
            side = areas * (normals @ normal > _FLAT)
            for pose in path[[0, -1]]:
                up = -pose[:, :3] @ (side @ normals) / np.linalg.norm(side @ normals)
                over = (points @ up).min() > (placed(pose, mesh.outline) @ up).min() - _UNDER
                options += [(side.sum() * (up @ roughly - _WITHIN), up)] * bool(
                    over and side.sum() > _LEAST_BASE * areas.sum()
                )
    if not options or (best := max(options, key=lambda option: option[0]))[0] <= 0:
        raise InputError(
            "no object rests on a flat side at either end of the clip to show which way is up; give --up-axis"
        )
    return best[1]
