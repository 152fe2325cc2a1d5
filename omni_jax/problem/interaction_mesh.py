"""Connect the human's keypoints and the scene's points, frame by frame, and reduce that mesh's Laplacian."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import Delaunay

from omni_jax.terms.interaction import Laplacian

_CHUNK = 32
_BULGE = 1e-5
"""Per square metre. Bending flat ground very slightly around the human keeps it from filling with flat tetrahedra."""


def _reduced(points: np.ndarray, keypoints: int) -> tuple[np.ndarray, np.ndarray]:
    frames, count = points.shape[:2]
    joined = np.zeros((frames, count, count), np.float32)
    for edges, frame in zip(joined, points):
        # QJ nudges ties apart, which is several times faster on flat ground than merging them.
        corners = Delaunay(frame, qhull_options="QJ Qbb Q5").simplices
        edges[corners[:, :, None], corners[:, None]] = 1
    diagonal = np.arange(count)
    laplacian = joined / -np.maximum(joined.sum(axis=2, keepdims=True) - 1, 1)
    laplacian[:, diagonal, diagonal] = 1
    if count == keypoints:
        return laplacian, laplacian[..., :0]
    normal = (laplacian[:, :, :keypoints].swapaxes(1, 2) @ laplacian).astype(float)
    gram, coupling = normal[..., :keypoints], normal[..., keypoints:]
    return np.linalg.cholesky(gram, upper=True), np.linalg.inv(gram) @ coupling


def mesh_laplacian(keypoints: np.ndarray, scene_points: np.ndarray, joined: bool = True) -> Laplacian:
    """From keypoints (frames, K, 3) and scene points, (N, 3) or (frames, N, 3), in one frame of reference.

    Unless the scene's are `joined`, the mesh is the body's alone, and does not mind where that is.
    """
    scene_points = np.broadcast_to(scene_points, (len(keypoints), *scene_points.shape[-2:]))
    points = np.concatenate([keypoints, scene_points], axis=1) if joined else keypoints.copy()
    points -= keypoints.mean(axis=1, keepdims=True)
    points *= 1 - _BULGE * np.square(points).sum(axis=2, keepdims=True).clip(max=100)
    cores = os.process_cpu_count() or 1
    chunks = np.array_split(points, min(len(points), max(cores, len(points) // _CHUNK)))
    with ThreadPoolExecutor(cores) as pool:  # Qhull releases the GIL
        parts = list(pool.map(lambda chunk: _reduced(chunk, keypoints.shape[1]), chunks))
    factor, follow = map(np.concatenate, zip(*parts))
    return Laplacian(factor, follow if joined else np.zeros((*keypoints.shape[:2], scene_points.shape[1])))
