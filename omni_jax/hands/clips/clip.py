"""A clip of one or two human hands, and of the objects that they handle."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy.interpolate import make_interp_spline

from omni_jax.geometry.poses import frame_from, moved_poses, poses_between
from omni_jax.motion.motion import frames_at
from omni_jax.scene.meshes import Mesh

FINGERS = ("thumb", "index", "middle", "ring", "little")
KNUCKLES = slice(5, None, 4)
"""Of the four fingers, among the keypoints."""
BONES = np.array([(0 if end % 4 == 1 else end - 1, end) for end in range(1, 21)])


def fingers_of(keypoints: np.ndarray) -> np.ndarray:
    """(..., 21, 3) to (..., 5 fingers, 4 points from the base to the tip, 3)."""
    return keypoints[..., 1:, :].reshape(*keypoints.shape[:-2], len(FINGERS), 4, 3)


def palm_axes(keypoints: np.ndarray, side: str) -> np.ndarray:
    """(..., 3, 3): z along the fingers, and x out of the palm."""
    knuckles = keypoints[..., KNUCKLES, :]
    along = knuckles[..., :3, :].mean(axis=-2) - keypoints[..., 0, :]
    thumbward = knuckles[..., :2, :].sum(axis=-2) - knuckles[..., 2:, :].sum(axis=-2)
    return frame_from(along, np.cross(thumbward, along) * (1 if side == "right" else -1))


@dataclass(frozen=True, eq=False)
class HandClip:
    """In metres, with Z up."""

    hands: Mapping[str, np.ndarray]
    """By side, (frames, 21, 3): the wrist, then the thumb to the little finger, each from its base to its tip."""
    fps: float
    object_tracks: tuple[np.ndarray, ...] = ()
    """(frames, 7) for each. The first is the one that is handled. A second keeps to its path, whatever meets it."""
    meshes: tuple[Mesh, ...] = ()
    """One for each track."""
    table: float | None = None
    """Its height, if that is known."""
    notes: tuple[str, ...] = ()
    stretch: np.ndarray = field(default_factory=partial(np.eye, 3))
    """How a variant has resized or mirrored the first mesh."""

    @property
    def frames(self) -> int:
        return len(next(iter(self.hands.values())))

    def at(self, frames: slice) -> HandClip:
        hands = {side: points[frames] for side, points in self.hands.items()}
        return replace(self, hands=hands, object_tracks=tuple(poses[frames] for poses in self.object_tracks))

    def moved(self, turn: np.ndarray, shift: np.ndarray) -> HandClip:
        """Turned about the origin, and then shifted."""
        hands = {side: points @ turn.T + shift for side, points in self.hands.items()}
        tracks = tuple(moved_poses(poses, turn, 1.0) + np.r_[shift, np.zeros(4)] for poses in self.object_tracks)
        return replace(
            self, hands=hands, object_tracks=tracks, table=self.table if self.table is None else self.table + shift[2]
        )

    def resampled(self, fps: float) -> HandClip:
        """Frame k is the clip at time k / fps, up to the last frame."""
        given, wanted = np.arange(self.frames), frames_at(self.frames, self.fps, fps)
        hands = {side: make_interp_spline(given, points, k=1)(wanted) for side, points in self.hands.items()}
        tracks = tuple(poses_between(given, poses, wanted) for poses in self.object_tracks)
        return replace(self, hands=hands, object_tracks=tracks, fps=fps)
