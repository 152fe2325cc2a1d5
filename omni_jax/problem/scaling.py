"""Bring the human and the scene to the robot's size."""

from dataclasses import dataclass

import numpy as np

from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.problem.object_path import object_path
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
    object_poses: np.ndarray | None
    """(frames, 7) of the object, which keeps its real size."""
    object_centre: np.ndarray
    """In the object's frame. The solver works relative to it."""
    ground: float
    origin: np.ndarray
    """A point of the ground in the middle of the clip. The solver works relative to it, to suit float32."""

    def in_world(self, points: np.ndarray) -> np.ndarray:
        """From the source's world to the solver's."""
        return self.scale * points + self.rise * UP - self.origin

    def on_body(self, points: np.ndarray, body: np.ndarray) -> np.ndarray:
        """From the source's frame of each point's `Body` to the solver's."""
        return np.where((body == Body.OBJECT)[..., None], points - self.object_centre, self.in_world(points))


def scale_to_robot(motion: Motion, scene: Scene, phases: Phases, robot_height: float) -> Scaled:
    scale = robot_height / motion.height
    ground = scale * phases.source.ground if scene.terrain is not None else 0.0
    rise = ground - scale * phases.source.ground
    keypoints = scale * motion.keypoints(KEYPOINTS)
    keypoints[..., 2] += rise - scale * phases.lift[:, None]
    poses, centre = None, np.zeros(3)
    if scene.object is not None and motion.object_poses is not None:
        poses, centre = (
            object_path(scene.object, motion.object_poses, phases.source, scale, motion.fps),
            scene.object.centre,
        )
        poses[:, 2] += rise
    middle = (keypoints.min(axis=(0, 1)) + keypoints.max(axis=(0, 1))) / 2
    return Scaled(scale, rise, keypoints, poses, centre, ground, np.r_[middle[:2], ground])
