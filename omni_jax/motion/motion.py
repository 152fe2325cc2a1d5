"""A human's motion, and the objects that move with it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline

from omni_jax.errors import InputError
from omni_jax.geometry.poses import MIRROR, poses_between, unit
from omni_jax.motion.corrections import Correction
from omni_jax.motion.skeletons import HANDS, Skeleton, UpAxis
from omni_jax.motion.up_axis import z_up_from

MOST_FRAMES = 100_000
HEIGHTS = (0.8, 2.6)
_SIDES_SWAPPED = [1, 0, 3, 2, 4]


@dataclass(frozen=True, eq=False)
class Motion:
    """In metres, with Z up."""

    positions: np.ndarray
    """(frames, joints, 3)."""
    skeleton: Skeleton
    axes: np.ndarray
    """(frames, 5, 2, 3): two unit vectors for each hand, each foot and the torso, or zeros where the source has none.
    A hand's go along the fingers and toward the thumb, a foot's toward the toe and up, the torso's forward and up."""
    fps: float
    height: float
    object_tracks: tuple[np.ndarray, ...] = ()
    """For each object, (frames, 7): `x y z qw qx qy qz`."""
    up_axis: UpAxis = "z"
    """The source's, before it was turned."""
    notes: tuple[str, ...] = ()
    """What was worked out and not given, for the summary."""
    leads: tuple[float, float] = (0.0, 0.0)
    """Seconds that are to be added at its start and its end, in which to get from and to standing."""
    corrections: tuple[Correction, ...] = ()

    @property
    def object_poses(self) -> np.ndarray | None:
        """The first object's."""
        return self.object_tracks[0] if self.object_tracks else None

    @property
    def z_up_from_source(self) -> np.ndarray:
        return z_up_from(self.up_axis)

    def keypoints(self, names: Iterable[str]) -> np.ndarray:
        """(frames, names, 3)."""
        return self.positions[:, [self.skeleton.keypoints[name] for name in names]]

    def palms(self) -> np.ndarray:
        """(frames, hands, 3). A hand of which nothing is known is taken to carry straight on from the forearm."""
        _, elbows, wrists = np.moveaxis(self.positions[:, np.array(self.skeleton.arms)], 2, 0)
        if self.skeleton.knuckles:
            return 0.3 * wrists + 0.7 * self.positions[:, np.array(self.skeleton.knuckles)].mean(axis=2)
        fingers, forearms = self.axes[:, HANDS, 0], wrists - elbows
        return wrists + (fingers * np.linalg.norm(forearms, axis=2, keepdims=True) if fingers.any() else forearms) / 4

    def limbs(self) -> np.ndarray:
        """(frames, 16, 3): four points along each arm, ending in the palm, and then along each leg."""
        arms = np.concatenate([self.positions[:, np.array(self.skeleton.arms)], self.palms()[:, :, None]], axis=2)
        return np.concatenate([arms, self.positions[:, np.array(self.skeleton.legs)]], axis=1).reshape(-1, 16, 3)

    def mirrored(self) -> Motion:
        """Left and right swapped. The scene's meshes need `MIRROR` too."""
        return replace(
            self,
            positions=self.positions @ MIRROR,
            skeleton=self.skeleton.with_sides_swapped(),
            axes=self.axes[:, _SIDES_SWAPPED] @ MIRROR,
            object_tracks=tuple(poses * [1, -1, 1, 1, -1, 1, -1] for poses in self.object_tracks),
            corrections=tuple(each.mirrored() for each in self.corrections),
        )

    def at(self, frames: np.ndarray | slice) -> Motion:
        tracks = tuple(poses[frames] for poses in self.object_tracks)
        return replace(self, positions=self.positions[frames], axes=self.axes[frames], object_tracks=tracks)

    def resampled(self, fps: float) -> Motion:
        """Frame k is the motion at time k / fps, up to the last frame."""
        given, wanted = np.arange(len(self.positions)), frames_at(len(self.positions), self.fps, fps)
        positions, axes = (make_interp_spline(given, values, k=1)(wanted) for values in (self.positions, self.axes))
        tracks = tuple(poses_between(given, poses, wanted) for poses in self.object_tracks)
        return replace(self, positions=positions, axes=unit(axes), fps=fps, object_tracks=tracks)


def frames_at(frames: int, given_fps: float, fps: float) -> np.ndarray:
    """Where the frames of another rate fall among so many."""
    count = int((frames - 1) * fps / given_fps + 1e-9) + 1
    if not 2 <= count <= MOST_FRAMES:
        raise InputError(f"at {fps:g} frames/s the clip has {count:,} frames; it must have 2 to {MOST_FRAMES:,}")
    return np.minimum(np.arange(count) * given_fps / fps, frames - 1)


def checked_leads(lead_in: float, lead_out: float) -> tuple[float, float]:
    if not all(seconds == 0 or 1 <= seconds <= 30 for seconds in (lead_in, lead_out)):
        raise InputError("--lead-in and --lead-out must be from 1 to 30 seconds, or 0 for none")
    return lead_in, lead_out


def checked_fps(fps: float, what: str) -> float:
    """A rate within 0.01% of a whole number is that number."""
    if not 1 <= fps <= 10_000:
        raise InputError(f"{what} must be from 1 to 10,000 frames/s, not {fps:g}")
    return float(round(fps)) if abs(fps - round(fps)) <= 1e-4 * fps else float(fps)


def checked_height(height: float) -> float:
    if not HEIGHTS[0] <= height <= HEIGHTS[1]:
        raise InputError(f"the human's height must be from {HEIGHTS[0]} to {HEIGHTS[1]} metres, not {height:g}")
    return float(height)


def finite(values: np.ndarray, what: str, first_frame: int = 0, advice: str = "") -> np.ndarray:
    """The same per-frame values as floats."""
    if values.dtype.kind not in "fiu":
        raise InputError(f"the {what} are not numbers, but {values.dtype}")
    bad = np.flatnonzero(~np.isfinite(values).all(axis=tuple(range(1, values.ndim))))
    if len(bad):
        raise InputError(
            f"the {what} are NaN or infinite in {len(bad)} of {len(values)} frames, "
            f"first in frame {first_frame + bad[0]}{advice}"
        )
    return values.astype(float, copy=False)
