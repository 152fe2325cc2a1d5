"""A human's motion, and what can be read off the body itself."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from omni_jax.errors import InputError
from omni_jax.geometry.poses import MIRROR, unit
from omni_jax.motion.skeletons import SKELETONS, Skeleton, UpAxis

MOST_FRAMES = 100_000
_STATURE = 1.13
"""Standing height over the length of leg and spine. It is 1.125 to 1.131 for three OMOMO subjects of 1.65 to 1.94 m."""
_HEIGHTS = (0.8, 2.6)
_Z_UP_FROM_Y_UP = Rotation.from_euler("x", 90, degrees=True)


@dataclass(frozen=True, eq=False)
class Motion:
    """In metres, with Z up."""

    positions: np.ndarray
    """(frames, joints, 3)."""
    skeleton: Skeleton
    fps: float
    height: float
    object_poses: np.ndarray | None = None
    """(frames, 7): `x y z qw qx qy qz` of the object that the human handles."""
    up_axis: UpAxis = "z"
    """The source's, before it was turned."""
    notes: tuple[str, ...] = ()
    """What was worked out and not given, for the summary."""

    @property
    def z_up_from_source(self) -> np.ndarray:
        return _Z_UP_FROM_Y_UP.as_matrix() if self.up_axis == "y" else np.eye(3)

    def keypoints(self, names: Iterable[str]) -> np.ndarray:
        """(frames, names, 3)."""
        return self.positions[:, [self.skeleton.keypoints[name] for name in names]]

    def hand_axes(self) -> np.ndarray | None:
        """(frames, hands, 2, 3): unit vectors along the fingers and toward the thumb, if the skeleton has fingers."""
        if not self.skeleton.knuckles:
            return None
        index, middle, little = np.moveaxis(self.positions[:, np.array(self.skeleton.knuckles)], 2, 0)
        fingers = unit(middle - self.keypoints(["left_wrist", "right_wrist"]))
        return np.stack([fingers, unit(np.cross(np.cross(fingers, index - little), fingers))], axis=2)

    def palms(self) -> np.ndarray:
        """(frames, hands, 3). A hand with no fingers is taken to carry straight on from the forearm."""
        _, elbows, wrists = np.moveaxis(self.positions[:, np.array(self.skeleton.arms)], 2, 0)
        if not self.skeleton.knuckles:
            return wrists + (wrists - elbows) / 4
        return 0.3 * wrists + 0.7 * self.positions[:, np.array(self.skeleton.knuckles)].mean(axis=2)

    def limbs(self) -> np.ndarray:
        """(frames, 16, 3): four points along each arm, ending in the palm, and then along each leg."""
        arms = np.concatenate([self.positions[:, np.array(self.skeleton.arms)], self.palms()[:, :, None]], axis=2)
        return np.concatenate([arms, self.positions[:, np.array(self.skeleton.legs)]], axis=1).reshape(-1, 16, 3)

    def mirrored(self) -> "Motion":
        """Left and right swapped. The scene's meshes need `MIRROR` too."""
        poses = None if self.object_poses is None else self.object_poses * [1, -1, 1, 1, -1, 1, -1]
        skeleton = self.skeleton.with_sides_swapped()
        return replace(self, positions=self.positions @ MIRROR, skeleton=skeleton, object_poses=poses)

    def resampled(self, fps: float) -> "Motion":
        """Frame k is the motion at time k / fps, up to the last frame."""
        count = int((len(self.positions) - 1) * fps / self.fps + 1e-9) + 1
        if not 2 <= count <= MOST_FRAMES:
            raise InputError(f"at {fps:g} frames/s the clip has {count:,} frames; it must have 2 to {MOST_FRAMES:,}")
        given = np.arange(len(self.positions))
        wanted = np.minimum(np.arange(count) * self.fps / fps, given[-1])

        def between(values: np.ndarray) -> np.ndarray:
            return make_interp_spline(given, values, k=1)(wanted)

        poses = self.object_poses
        if poses is not None:
            turns = Slerp(given, Rotation.from_quat(poses[:, 3:], scalar_first=True))(wanted)
            poses = np.hstack([between(poses[:, :3]), turns.as_quat(scalar_first=True)])
        return replace(self, positions=between(self.positions), fps=fps, object_poses=poses)


def checked_fps(fps: float, what: str) -> float:
    """A rate within 0.01% of a whole number is that number."""
    if not 1 <= fps <= 10_000:
        raise InputError(f"{what} must be from 1 to 10,000 frames/s, not {fps:g}")
    return float(round(fps)) if abs(fps - round(fps)) <= 1e-4 * fps else float(fps)


def checked_height(height: float) -> float:
    if not _HEIGHTS[0] <= height <= _HEIGHTS[1]:
        raise InputError(f"the human's height must be from {_HEIGHTS[0]} to {_HEIGHTS[1]} metres, not {height:g}")
    return float(height)


def _finite(values: np.ndarray, what: str) -> np.ndarray:
    if values.dtype.kind not in "fiu":
        raise InputError(f"the {what} are not numbers, but {values.dtype}")
    bad = np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1))
    if len(bad):
        raise InputError(
            f"the {what} are NaN or infinite in {len(bad)} of {len(values)} frames, first in frame {bad[0]}"
        )
    return values.astype(float)


def _bone_lengths(positions: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    start, end = np.transpose(skeleton.bones)
    return np.linalg.norm(positions[:, start] - positions[:, end], axis=2)


def _identify(positions: np.ndarray) -> Skeleton:
    """Of the orders with this many joints, the right one joins near neighbours by bones that keep their length."""
    fitting = [skeleton for skeleton in SKELETONS if positions.shape[1:] == (skeleton.joint_count, 3)]
    if not fitting:
        raise InputError(f"the joints have shape {positions.shape}; expected (frames, J, 3) with J = 22, 52 or 53")
    if len(positions) < 2:
        raise InputError(f"it has {'only one frame' if len(positions) else 'no frames'}; a clip needs at least two")
    return min(fitting, key=lambda skeleton: np.nansum(_bone_lengths(positions, skeleton)))


def estimate_height(positions: np.ndarray, skeleton: Skeleton) -> float:
    """From the bones between ankle and head, so any pose will do."""
    legs = positions[:, np.array(skeleton.legs)[:, :3]]
    spine = np.concatenate([legs[:, :, 0].mean(axis=1, keepdims=True), positions[:, skeleton.spine]], axis=1)
    leg_length, spine_length = (
        np.linalg.norm(np.diff(chain, axis=-2), axis=-1).sum(axis=-1) for chain in (legs, spine)
    )
    return _STATURE * float(np.median(leg_length.mean(axis=1) + spine_length))


def _check_body(positions: np.ndarray, skeleton: Skeleton, estimate: float) -> None:
    if not _HEIGHTS[0] <= estimate <= _HEIGHTS[1]:
        raise InputError(f"its skeleton is {estimate:.4g} m tall; joint positions must be in metres")
    lengths = _bone_lengths(positions, skeleton)
    typical = np.median(lengths, axis=0)
    left, right = typical[-10:-7], typical[-7:-4]
    if np.abs(left - right).max() > 0.05 * estimate or np.median(np.abs(lengths - typical), axis=0).max() > 0.05:
        raise InputError("its joints are in no known order: the bones change length, or the legs do not match")
    broken = np.flatnonzero(np.abs(lengths - typical).max(axis=1) > 0.15 * estimate)
    if len(broken):
        raise InputError(f"the skeleton falls apart in {len(broken)} frames, first in frame {broken[0]}")


def _up_axis(positions: np.ndarray, skeleton: Skeleton) -> UpAxis:
    """The axis along which the body stands. Lying or crawling looks the same, so the floor must agree."""
    body = positions[:, skeleton.spine[-1]] - positions[:, np.array(skeleton.legs)[:, 2]].mean(axis=1)
    upright = (unit(body)[:, 1:] > 0.7).mean(axis=0) > 0.05
    on_floor = np.percentile(np.abs(positions[..., 1:].min(axis=1)), 40, axis=0) < 0.15
    y, z = upright & on_floor if on_floor.any() else upright
    if y == z:
        raise InputError("the body does not show which way is up; give --up-axis y or z")
    return "y" if y else "z"


def _object_track(poses: np.ndarray, frames: int) -> np.ndarray:
    if poses.shape != (frames, 7):
        raise InputError(f"the object poses have shape {poses.shape}; expected ({frames}, 7): x y z qw qx qy qz")
    poses = _finite(poses, "object poses")
    bad = np.flatnonzero(np.abs(np.linalg.norm(poses[:, 3:], axis=1) - 1) > 0.1)
    if len(bad):
        raise InputError(f"the object's quaternion is not of unit length in frame {bad[0]}")
    return poses


def motion_from_joints(
    positions: np.ndarray,
    fps: float | None = None,
    *,
    height: float | None = None,
    object_poses: np.ndarray | None = None,
    up_axis: UpAxis | None = None,
) -> Motion:
    """Check an array (frames, J, 3) in metres, and work out its joint order and what else is not given."""
    positions = np.asarray(positions)
    skeleton = _identify(positions if positions.dtype.kind in "fiu" else _finite(positions, "joints"))
    positions, notes = _finite(positions, "joints"), [f"{skeleton.name} joints"]
    estimate = estimate_height(positions, skeleton)
    _check_body(positions, skeleton, estimate)
    if fps is None:
        if skeleton.fps is None:
            raise InputError("it stores no frame rate; give --source-fps")
        fps = skeleton.fps
        notes.append(f"taken to be at that capture's {fps:g} frames/s (--source-fps overrides)")
    if height is None:
        height = estimate
        notes.append(f"height estimated as {height:.2f} m")
    height = checked_height(height)

    poses = None if object_poses is None else _object_track(np.asarray(object_poses), len(positions))
    up_axis = up_axis or skeleton.up_axis or _up_axis(positions, skeleton)
    if up_axis == "y":
        notes.append("turned from Y up to Z up")
        positions = positions @ _Z_UP_FROM_Y_UP.as_matrix().T
        if poses is not None:
            turns = _Z_UP_FROM_Y_UP * Rotation.from_quat(poses[:, 3:], scalar_first=True)
            poses = np.hstack([_Z_UP_FROM_Y_UP.apply(poses[:, :3]), turns.as_quat(scalar_first=True)])
    return Motion(
        positions, skeleton, checked_fps(fps, "the source's frame rate"), height, poses, up_axis, tuple(notes)
    )
