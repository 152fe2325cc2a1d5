"""Bring the human and the scene to the robot's size."""

from dataclasses import dataclass

import numpy as np

from omni_jax.geometry.poses import as_matrices, lowest_heights
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.problem.phases import Phases
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.scene import Scene


@dataclass(frozen=True)
class Scaled:
    """The robot's world is the source's, scaled about its origin."""

    scale: float
    keypoints: np.ndarray
    """(frames, keypoints, 3), with the planted toes brought down onto their support."""
    object_poses: np.ndarray | None
    """(frames, 7) of the object, which keeps its real size."""
    ground: float
    origin: np.ndarray
    """A point of the ground in the middle of the clip. The solver works relative to it, to suit float32."""


def _object_path(mesh: Mesh, poses: np.ndarray, scale: float, ground: float) -> np.ndarray:
    """Scale the path of the object's middle across the ground, and the height of its lowest point over it.

    For an object that starts on the ground this is the paper's `z0 + s (z - z0)`. It also holds for a clip that starts
    in mid-carry, and keeps an object that is tipped over out of the ground.
    """
    rotations = as_matrices(poses)[..., :3]
    middle = poses[:, :3] + rotations @ mesh.centre
    bottom = lowest_heights(mesh.outline, rotations) + poses[:, 2] - ground
    shift = np.column_stack([(scale - 1) * middle[:, :2], scale * bottom.clip(min=0) - bottom - ground])
    return np.hstack([poses[:, :3] + shift, poses[:, 3:]])


def scale_to_robot(motion: Motion, scene: Scene, phases: Phases, robot_height: float) -> Scaled:
    scale = robot_height / motion.height
    ground = scale * phases.ground if scene.terrain is not None else 0.0
    keypoints = scale * motion.keypoints(KEYPOINTS)
    keypoints[..., 2] += ground - scale * (phases.ground + phases.lift[:, None])
    poses = None
    if scene.object is not None and motion.object_poses is not None:
        poses = _object_path(scene.object, motion.object_poses, scale, phases.ground)
        poses[:, 2] += ground
    middle = (keypoints.min(axis=(0, 1)) + keypoints.max(axis=(0, 1))) / 2
    return Scaled(scale, keypoints, poses, ground, np.r_[middle[:2], ground])
