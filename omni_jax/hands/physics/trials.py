"""Between a result, which is in the clip's world, and a trial, which is in the table's frame."""

import numpy as np

from omni_jax.geometry.poses import IDENTITY
from omni_jax.hands.physics.playing import Trial
from omni_jax.hands.physics.world import Matter, World
from omni_jax.hands.solid import solids_of
from omni_jax.results.hand_result import HandResult


def trial_of(result: HandResult, mass: float | None = None, friction: float | None = None) -> Trial:
    matter = Matter((result.mass or 1.0) if mass is None else mass, result.friction if friction is None else friction)
    world = World(result.robot, solids_of(result.scene.objects, result.object_stretch), matter, result.fps)
    tracks = [poses - np.r_[result.qpos[0, :3], np.zeros(4)] for poses in result.object_tracks]
    return Trial(world, result.joints, result.joint_targets, tracks)


def in_world(origin: np.ndarray, joints: np.ndarray, tracks: list[np.ndarray]) -> np.ndarray:
    """A result's `qpos`."""
    shift = np.r_[origin, np.zeros(4)]
    return np.hstack([np.tile(IDENTITY + shift, (len(joints), 1)), joints, *(poses + shift for poses in tracks)])
