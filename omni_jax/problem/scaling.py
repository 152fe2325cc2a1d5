"""Bring the human and the scene to the robot's size."""

from dataclasses import dataclass

import numpy as np

from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.problem.object_path import object_paths
from omni_jax.problem.phases import Phases
from omni_jax.scene.probe import UP
from omni_jax.scene.scene import Body, Scene


@dataclass(frozen=True)
class Scaled:
    """The robot's world is the source's, scaled about its origin."""

    scale: float
    rise: float
    """And moved up by this, where a clip with no terrain has its floor away from zero."""
    keypoints: np.ndarray
    """(frames, keypoints, 3), with the planted toes brought down onto their support."""
    object_tracks: tuple[np.ndarray, ...]
    """(frames, 7) for each object, which keeps its real size."""
    object_centres: np.ndarray
    """(objects, 3), each in its object's frame. The solver works relative to them."""
    ground: float
    origin: np.ndarray
    """A point of the ground in the middle of the clip. The solver works relative to it, to suit float32."""

    def in_world(self, points: np.ndarray) -> np.ndarray:
        """From the source's world to the solver's."""
        return self.scale * points + self.rise * UP - self.origin

    def on_body(self, points: np.ndarray, body: np.ndarray) -> np.ndarray:
        """From the source's frame of each point's `Body` to the solver's."""
        centres = np.vstack([np.zeros((Body.OBJECT, 3)), self.object_centres])[body]
        return np.where((body >= Body.OBJECT)[..., None], points - centres, self.in_world(points))


def scale_to_robot(motion: Motion, scene: Scene, phases: Phases, robot_height: float) -> Scaled:
    scale = robot_height / motion.height
    ground = scale * phases.source.ground if scene.terrain is not None else 0.0
    rise = ground - scale * phases.source.ground
    keypoints = scale * motion.keypoints(KEYPOINTS)
    keypoints[..., 2] += rise - scale * phases.lift[:, None]
    tracks = object_paths(motion.object_tracks, phases.source, scale, motion.fps)
    for poses in tracks:
        poses[:, 2] += rise
    centres = np.reshape([mesh.centre for mesh in scene.objects], (-1, 3))
    middle = (keypoints.min(axis=(0, 1)) + keypoints.max(axis=(0, 1))) / 2
    return Scaled(scale, rise, keypoints, tracks, centres, ground, np.r_[middle[:2], ground])
