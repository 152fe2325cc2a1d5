"""The paths of objects: in a motion's own file, or in an `.npz` or `.csv` of their own."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size, open_npz
from omni_jax.geometry.poses import poses_between
from omni_jax.motion.motion import checked_fps, finite
from omni_jax.tables import number, read_table

MOST_OBJECTS = 8
_POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")
_KEYS = ("object_poses", "object_pose", "poses")
_MOST_BYTES = 500e6


@dataclass(frozen=True, eq=False)
class Track:
    poses: np.ndarray
    """(rows, 7), in the motion's axes. One row is an object that stays where it is."""
    times: np.ndarray | None = None
    """Seconds from the motion's start. Without them, each row goes with a frame of the motion."""
    name: str = "the object poses"

    def at_frames(self, kept: slice, frames: int, fps: float) -> np.ndarray:
        """For the `kept` ones of a motion's frames."""
        wanted = np.arange(frames)[kept] / fps
        if len(self.poses) == 1:
            return self._checked(slice(0, 1)).repeat(len(wanted), axis=0)
        if self.times is None:
            if len(self.poses) != frames:
                raise InputError(
                    f"{self.name} have {len(self.poses)} rows for the motion's {frames} frames; "
                    "give one for each frame, or their times or frame rate"
                )
            return self._checked(kept)
        if not (steps := np.diff(self.times)).min() > 0:
            raise InputError(f"the times of {self.name} must be numbers that rise from row to row")
        slack = 1.01 * max(np.median(steps), 1 / fps)
        if wanted[0] < self.times[0] - slack or wanted[-1] > self.times[-1] + slack:
            raise InputError(
                f"{self.name} cover {self.times[0]:.2f} to {self.times[-1]:.2f} s, "
                f"but the motion goes from {wanted[0]:.2f} to {wanted[-1]:.2f} s"
            )
        return poses_between(self.times, self._checked(slice(0, None)), wanted.clip(*self.times[[0, -1]]))

    def _checked(self, rows: slice) -> np.ndarray:
        poses = finite(self.poses[rows], self.name.removeprefix("the "), rows.start)
        if len(bad := np.flatnonzero(np.abs(np.linalg.norm(poses[:, 3:], axis=1) - 1) > 0.1)):
            raise InputError(f"the quaternion of {self.name} is not of unit length in frame {rows.start + bad[0]}")
        return poses

    def unit_for(self, poses: np.ndarray, joints: np.ndarray, metres: float, notes: list[str]) -> float:
        """One metre, or the motion's unit of so many `metres`: whichever leaves the object nearer to the body."""
        if metres == 1:
            return 1.0

        def remoteness(unit: float) -> float:
            return np.linalg.norm(joints - unit * poses[:, None, :3], axis=2).min(axis=1).mean()

        unit = min((1.0, metres), key=remoteness)
        notes.append(f"{self.name} in {'metres' if unit == 1 else 'the same unit'}")
        return unit


def tracks_in(poses: np.ndarray) -> tuple[Track, ...]:
    """From (rows, 7) or (rows, 4, 4), with an axis of objects after the rows if there are several."""
    shape = poses.shape
    if shape[-2:] == (4, 4) and poses.ndim in (3, 4):
        poses = finite(poses, "object poses")
        if not np.allclose(poses[..., 3, :], [0, 0, 0, 1], atol=1e-3) or not np.allclose(
            np.linalg.det(poses[..., :3, :3]), 1, atol=0.05
        ):
            raise InputError("the object poses must be rigid: a rotation, with the position in the last column")
        turns = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3)).as_quat(scalar_first=True)
        poses = np.concatenate([poses[..., :3, 3], turns.reshape(*shape[:-2], 4)], axis=-1)
    if poses.ndim not in (2, 3) or poses.shape[-1] != 7 or not poses.size or poses[0].size > 7 * MOST_OBJECTS:
        raise InputError(
            f"the object poses have shape {shape}; expected (frames, 7) as {' '.join(_POSE)}, or (frames, 4, 4), "
            f"or either with a second axis for up to {MOST_OBJECTS} objects"
        )
    return tuple(map(Track, poses.reshape(len(poses), -1, 7).swapaxes(0, 1)))


def _archive(path: Path) -> tuple[Track, ...]:
    with open_npz(path) as archive:
        keys = [key for key in _KEYS if key in archive] or [key for key in archive if key not in ("fps", "time")]
        if len(keys) != 1:
            raise InputError(f"expected poses under one of {', '.join(_KEYS)}; it has {', '.join(archive)}")
        tracks, times = tracks_in(archive[keys[0]]), None
        if "time" in archive:
            times = archive["time"].astype(float).reshape(len(tracks[0].poses))
        elif "fps" in archive:
            times = np.arange(len(tracks[0].poses)) / checked_fps(float(archive["fps"].item()), "its frame rate")
        return tuple(replace(track, times=times) for track in tracks)


def _row(cells: dict[str, str]) -> list[float]:
    if missing := [name for name in _POSE if name not in cells]:
        raise InputError(f"it has no {', '.join(missing)}")
    return [number(name, cells.get(name, "nan")) for name in ("time", "frame", *_POSE)]


def load_tracks(path: Path) -> tuple[Track, ...]:
    if path.suffix.lower() == ".npz":
        with reading(path, "object poses"):
            check_size(path, _MOST_BYTES)
            tracks = _archive(path)
    else:  # it needs a header: both orders of a quaternion are in common use
        table = np.array(read_table(path, "object poses", ("time", "frame", *_POSE), _row))
        times, frames = (None if np.isnan(column).all() else column for column in table[:, :2].T)
        if times is None and frames is not None and (np.diff(frames) != 1).any():
            raise InputError(f"object poses {path}: its frames must count up in ones; give a column `time` instead")
        tracks = (Track(table[:, 2:], times),)
    return tuple(replace(track, name=f"the poses in {path.name}") for track in tracks)
