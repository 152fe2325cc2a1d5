"""When the human's feet are planted and the hands touch the scene. All of it is read from the unscaled source."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_closing, gaussian_filter1d
from scipy.spatial import KDTree

from omni_jax.errors import InputError
from omni_jax.geometry.poses import into_frame
from omni_jax.motion.motion import Motion
from omni_jax.scene.meshes import Mesh, once_per_mesh
from omni_jax.scene.samples import exposed_cover
from omni_jax.scene.scene import Scene

_STILL = 0.15
"""Metres a second below which a toe or an ankle may be planted."""
_TOE_HEIGHT, _ANKLE_HEIGHT = 0.06, 0.11
"""Metres over the support, beyond the clip's usual toe height, below which they may be."""
_FLICKER = 0.07
"""Seconds. A shorter break does not end a phase."""
_FINGER_REACH, _WRIST_REACH = 0.03, 0.06


@dataclass(frozen=True)
class Phases:
    """Arrays of flags are (frames, 2): left, then right."""

    toes: np.ndarray
    heels: np.ndarray
    """Planted while the toe is not."""
    on_object: np.ndarray
    on_terrain: np.ndarray
    lift: np.ndarray
    """(frames,): how far the planted toes are over their support: the flesh under them, and the capture's drift."""
    ground: float
    """The ground's height in the source."""

    @property
    def planted(self) -> np.ndarray:
        return self.toes | self.heels


def _tree(points: np.ndarray) -> KDTree:
    return KDTree(points, balanced_tree=False, compact_nodes=False)


@once_per_mesh
def _object_tree(mesh: Mesh) -> KDTree:
    return _tree(exposed_cover(mesh, 0.01, on_ground=False).points)


def _support_heights(points: np.ndarray, floors: np.ndarray, ground: float) -> np.ndarray:
    """The height of what is nearest under each point: the ground, or one of the terrain's upward samples."""
    stretch = [2, 2, 1]  # what is straight below is nearer than what is beside
    distance, index = _tree(floors * stretch).query(points * stretch, distance_upper_bound=0.3)
    return np.where(distance < np.abs(points[..., 2] - ground), np.r_[floors[:, 2], ground][index], ground)


def _steady(flags: np.ndarray, fps: float) -> np.ndarray:
    return flags | binary_closing(flags, np.ones((int(_FLICKER * fps) + 1, 1)))


def _touching(motion: Motion, tree: KDTree, poses: np.ndarray | None = None) -> np.ndarray:
    skeleton, touching = motion.skeleton, []
    for side, (_, elbow, wrist) in enumerate(skeleton.arms):
        if skeleton.fingers:
            hand, reach = motion.positions[:, [wrist, *skeleton.fingers[side]]], _FINGER_REACH
        else:  # the hand is taken to carry straight on from the forearm
            wrists, elbows = motion.positions[:, [wrist]], motion.positions[:, [elbow]]
            hand, reach = wrists + (wrists - elbows) * np.array([0, 0.25, 0.5])[:, None], _WRIST_REACH
        distance = tree.query(hand if poses is None else into_frame(poses, hand), distance_upper_bound=reach)[0]
        touching.append(np.isfinite(distance).any(axis=1))
    return _steady(np.stack(touching, axis=1), motion.fps)


def _ground(toes: np.ndarray, terrain: Mesh | None) -> float:
    """Zero, unless the clip plainly has its floor elsewhere."""
    lowest = float(np.percentile(toes[..., 2].min(axis=1), 2))
    if terrain is None:
        return 0.0 if -0.03 < lowest < 0.12 else lowest - 0.04
    floors = terrain.triangles[terrain.normals[:, 2] > 0.5, :, 2]
    return float(floors.min(initial=0.0)) if lowest < -0.1 else 0.0


def find_phases(motion: Motion, scene: Scene) -> Phases:
    feet = motion.keypoints(["left_toe", "right_toe", "left_ankle", "right_ankle"])
    ground, floors = _ground(feet[:, :2], scene.terrain), np.zeros((0, 3))
    on_object = on_terrain = np.zeros((len(feet), 2), bool)
    if scene.terrain is not None:
        samples = exposed_cover(scene.terrain.transformed(np.eye(3), np.array([0, 0, -ground])), 0.015, on_ground=True)
        surface = samples.points + np.array([0, 0, ground])
        floors, on_terrain = surface[scene.terrain.normals[samples.faces, 2] > 0.5], _touching(motion, _tree(surface))
    if scene.object is not None:
        on_object = _touching(motion, _object_tree(scene.object), motion.object_poses)

    heights = feet[..., 2] - _support_heights(feet, floors, ground)
    lower_toe = heights[:, :2].min(axis=1)
    usual = np.percentile(lower_toe, 25)
    if scene.terrain is not None and abs(usual) > 0.15:
        raise InputError(
            f"the human's feet stay {usual:+.2f} m off the terrain and the ground: do the two share a frame?"
        )
    still = np.linalg.norm(np.gradient(feet, axis=0), axis=2) * motion.fps < _STILL
    down = _steady(still & (heights < usual + np.repeat([_TOE_HEIGHT, _ANKLE_HEIGHT], 2)), motion.fps)
    toes = down[:, :2]

    standing = np.flatnonzero(toes.any(axis=1))
    lift = np.full(len(feet), usual)
    if len(standing):
        lowest = np.where(toes, heights[:, :2], np.inf).min(axis=1)[standing]
        lift = gaussian_filter1d(np.interp(np.arange(len(feet)), standing, lowest), 0.3 * motion.fps, mode="nearest")
    return Phases(toes, down[:, 2:] & ~toes, on_object, on_terrain, lift, ground)
