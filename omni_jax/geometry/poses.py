"""Poses and directions on the host. A pose is `x y z qw qx qy qz` in files, and 3 × 4 matrices in between."""

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

IDENTITY = np.array([0, 0, 0, 1.0, 0, 0, 0])
MIRROR = np.diag([1.0, -1, 1])
"""What left-right mirroring does to the world, and to each mesh in its own frame."""


def as_matrices(poses: np.ndarray) -> np.ndarray:
    """(frames, 7) to (frames, 3, 4)."""
    return np.concatenate([Rotation.from_quat(poses[:, 3:], scalar_first=True).as_matrix(), poses[:, :3, None]], axis=2)


def as_poses(matrices: np.ndarray) -> np.ndarray:
    """(frames, 3 or 4, 4) to (frames, 7)."""
    return np.hstack([matrices[:, :3, 3], Rotation.from_matrix(matrices[:, :3, :3]).as_quat(scalar_first=True)])


def square(matrices: np.ndarray) -> np.ndarray:
    """(..., 3, 4) to (..., 4, 4), to multiply and invert."""
    return np.concatenate([matrices, np.broadcast_to([0.0, 0, 0, 1], (*matrices.shape[:-2], 1, 4))], axis=-2)


def placed(matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points (..., N, 3) under poses (..., 3 or 4, 4)."""
    return points @ matrices[..., :3, :3].mT + matrices[..., None, :3, 3]


def frame_from(z: np.ndarray, toward_x: np.ndarray) -> np.ndarray:
    """(..., 3, 3): the rotation with this z axis whose x axis is nearest to the other direction."""
    y = unit(np.cross(z, toward_x))
    return np.stack([np.cross(y, unit(z)), y, unit(z)], axis=-1)


def poses_between(times: np.ndarray, poses: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    turns = Slerp(times, Rotation.from_quat(poses[:, 3:], scalar_first=True))(wanted)
    return np.column_stack(
        [*(np.interp(wanted, times, each) for each in poses.T[:3]), turns.as_quat(scalar_first=True)]
    )


def moved_poses(poses: np.ndarray, turn: np.ndarray, scale: float) -> np.ndarray:
    """In a world that is turned by a 3 × 3 matrix, and scaled."""
    turns = Rotation.from_matrix(turn) * Rotation.from_quat(poses[:, 3:], scalar_first=True)
    return np.hstack([scale * poses[:, :3] @ turn.T, turns.as_quat(scalar_first=True)])


def rates(values: np.ndarray, fps: float) -> np.ndarray:
    """Central differences along the first axis, and one-sided ones at its ends."""
    return np.gradient(values, 1 / fps, axis=0)


def without_flips(quaternions: np.ndarray) -> np.ndarray:
    """The same rotations (frames, ..., 4), each with the sign that is nearer to the one before."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([quaternions[:1], quaternions[1:] * flips.cumprod(axis=0)])


def angular_velocities(quaternions: np.ndarray, fps: float) -> np.ndarray:
    """In the world, from wxyz quaternions (frames, ..., 4), by the same differences as `rates`."""
    frames = np.arange(len(quaternions))
    before, after = np.maximum(frames - 1, 0), np.minimum(frames + 1, frames[-1])
    first, last = (Rotation.from_quat(quaternions[each].reshape(-1, 4), scalar_first=True) for each in (before, after))
    return ((last * first.inv()).as_rotvec().reshape(*quaternions.shape[:-1], 3).T * fps / (after - before)).T


def into_frame(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """World points (frames, N, 3) in the frame of each pose (frames, 7)."""
    return (points - poses[:, None, :3]) @ as_matrices(poses)[..., :3]


def unit(vectors: np.ndarray) -> np.ndarray:
    """The same directions, along the last axis, at length one; zero stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-20)


def lowest_heights(points: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """The least z of points (N, 3) under each linear map (frames, 3, 3)."""
    chunks = np.split(matrices[:, 2], range(256, len(matrices), 256))
    return np.concatenate([(up @ points.T).min(axis=1) for up in chunks])


def even_directions(count: int) -> np.ndarray:
    """(count, 3): a Fibonacci spiral over the unit sphere."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z * z) * np.cos(angle), np.sqrt(1 - z * z) * np.sin(angle), z])
