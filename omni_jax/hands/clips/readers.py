"""From a file or a dataset's folder to a checked `HandClip`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError
from omni_jax.files import as_paths
from omni_jax.geometry.poses import as_matrices, as_poses, frame_from
from omni_jax.hands.clips.clip import BONES, HandClip, fingers_of, palm_axes
from omni_jax.hands.clips.files import MOST_FRAMES, HandCapture, mesh_unit, read_hands
from omni_jax.hands.clips.levelling import resting_up
from omni_jax.motion import noise
from omni_jax.motion.motion import checked_fps
from omni_jax.motion.skeletons import UpAxis
from omni_jax.motion.tracks import tracks_in
from omni_jax.motion.up_axis import z_up_from
from omni_jax.scene.meshes import Mesh, load_mesh

_LENGTHS, _OBJECT_SIZES = (0.08, 0.35), (0.005, 1.5)
"""Metres: from the wrist to the middle finger's tip, and across an object."""
_NOISY, _SCALE = 0.002, 0.5
"""Metres of noise from which a path is smoothed, and the size that its outliers are measured by."""
_BACKWARD = 0.015
"""Metres by which fingertips are behind the palm, on average, in a hand of the other side."""
_FEWEST = 4


def _smoothed(
    points: np.ndarray, axes: np.ndarray, what: str, fps: float, first: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Short gaps are filled, and what is noisy is smoothed."""
    known = (
        np.isfinite(points).all(axis=(1, 2)) & points.any(axis=(1, 2))
        if points.shape[1] > 1
        else np.isfinite(axes).all(axis=(1, 2))
    )
    weights = known[:, None] * np.ones(points.shape[:2])
    try:
        noise.check_gaps(weights[:, :1], fps, first)
    except InputError as error:
        raise InputError(str(error).replace("joint 0", what)) from None
    noisy = noise.noise_of(np.where(known[:, None, None], points, np.nan)) > _NOISY
    if known.all() and not noisy:
        return points, axes
    notes.append(f"{what} smoothed" if known.all() else f"{what} filled in for {(~known).sum()} frames")
    return noise.cleaned(np.nan_to_num(points), axes, weights, _SCALE)[:2]


def _hand(side: str, points: np.ndarray, fps: float, first: int, notes: list[str]) -> np.ndarray:
    points = _smoothed(points, np.ones((len(points), 1, 3)), f"the {side} hand", fps, first, notes)[0]
    bones = np.linalg.norm(np.diff(points[:, BONES], axis=2)[:, :, 0], axis=2)
    if not _LENGTHS[0] <= (length := np.median(bones[:, 8:12].sum(axis=1))) <= _LENGTHS[1]:
        raise InputError(
            f"the {side} hand is {length:.3g} long; give metres, and the wrist and then each finger from its base"
        )
    if not bones.min() > 1e-4:
        raise InputError(
            f"two keypoints of the {side} hand are at one place in frame {first + bones.min(axis=1).argmin()}"
        )
    fingers = fingers_of(points)[:, 1:]
    if ((fingers[:, :, 3] - fingers[:, :, 0]) @ palm_axes(points, side))[..., 0].mean() < -_BACKWARD:
        raise InputError(f"the {side} hand's fingers bend backward: it is the other hand, or the axes are mirrored")
    return points


def _track(poses: np.ndarray, fps: float, first: int, notes: list[str]) -> np.ndarray:
    known, path = np.isfinite(poses).reshape(len(poses), -1).all(axis=1), np.full((len(poses), 3, 4), np.nan)
    if known.any():
        if (np.abs(np.linalg.norm((given := tracks_in(poses[known])[0].poses)[:, 3:], axis=1) - 1) > 0.1).any():
            raise InputError("an object's quaternions are not of unit length")
        path[known] = as_matrices(given)
    origins, axes = _smoothed(path[:, None, :, 3], path[..., :3].mT, "an object", fps, first, notes)
    return as_poses(np.concatenate([frame_from(axes[:, 2], axes[:, 0]), origins.mT], axis=2))


def _meshes(capture: HandCapture, given: list[Path]) -> tuple[Mesh, ...]:
    """Without any mesh, an `.npz`'s objects are ignored."""
    files = given or capture.meshes
    if len(files) > len(capture.poses) or len(files) > 2:
        raise InputError(
            f"{len(files)} meshes were given for the poses of {len(capture.poses)} object(s); at most 2 are used"
        )
    meshes = []
    for file in files:
        if file is None:
            raise InputError(f"an object's mesh is not where {capture.kind} keeps it; give --object")
        meshes.append(load_mesh(file, "object mesh").transformed(mesh_unit(capture, file) * np.eye(3)))
        if not _OBJECT_SIZES[0] <= (size := np.ptp(meshes[-1].vertices, axis=0).max()) <= _OBJECT_SIZES[1]:
            raise InputError(f"object mesh {file} is {size:.4g} across; for hands it must be from 0.005 to 1.5 metres")
    return tuple(meshes)


def _kept(capture: HandCapture, fps: float, start: float | None, end: float | None) -> slice:
    frames = len(next(iter(capture.hands.values()), ()))
    for side, points in capture.hands.items():
        if points.shape != (frames, 21, 3) or points.dtype.kind not in "fiu":
            raise InputError(
                f"the {side} hand must be numbers of shape ({frames}, 21, 3), and is {points.dtype} {points.shape}"
            )
    if wrong := [len(poses) for poses in capture.poses if len(poses) != frames]:
        raise InputError(f"an object has {wrong[0]} poses for the hands' {frames} frames")
    if not 0 <= (start or 0) < (np.inf if end is None else end):
        raise InputError("--start must be from 0, and before --end")
    first, last = np.ceil((start or 0) * fps - 1e-6), min(np.inf if end is None else end * fps + 1e-6, frames - 1) // 1
    if not _FEWEST <= (count := max(last - first + 1, 0)) <= MOST_FRAMES:
        raise InputError(f"{count:,.0f} of the clip's {frames:,} frames are asked for; it must be 4 to {MOST_FRAMES:,}")
    return slice(int(first), int(last) + 1)


def load_hand_clip(
    path: str | Path,
    *,
    object: str | Path | Sequence[str | Path] | None = None,
    fps: float | None = None,
    table: float | None = None,
    up_axis: UpAxis | None = None,
    start: float | None = None,
    end: float | None = None,
    mano: str | Path | None = None,
    swap_objects: bool = False,
) -> HandClip:
    """Read one or two hands, with the objects that they handle.

    Args:
        path: An `.npz` of keypoints, the folder of an H2O take, or that of a TACO sequence.
        object: The mesh of the object, and that of a second one. H2O's and TACO's are found in the dataset.
        fps: The clip's frame rate, for a file that stores none.
        table: Its height along the up axis. Without it, that is where an object rests.
        up_axis: Without it Z, and for H2O what the resting object shows.
        start: Seconds into the clip.
        end: Likewise.
        mano: The folder of your MANO models, for TACO.
        swap_objects: Handle the second object, such as TACO's target, and let the first keep to its path.
    """
    capture = read_hands(Path(path), None if mano is None else Path(mano))
    if (fps := capture.fps if fps is None else fps) is None:
        raise InputError(f"clip {path} stores no frame rate; give --source-fps")
    if table is not None and not np.isfinite(table):
        raise InputError(f"--table must be a height in metres, not {table}")
    fps = checked_fps(fps, "the clip's frame rate")
    kept, meshes, notes = _kept(capture, fps, start, end), _meshes(capture, as_paths(object)), [capture.kind]
    seen = {
        side: points[kept].astype(float) for side, points in capture.hands.items() if np.nan_to_num(points[kept]).any()
    }
    if not seen:
        raise InputError(f"clip {path} has no hand in any frame")
    if swap_objects and len(meshes) < 2:
        raise InputError("--swap-objects needs two objects")
    hands = {side: _hand(side, points, fps, kept.start, notes) for side, points in seen.items()}
    tracks = tuple(_track(poses[kept], fps, kept.start, notes) for poses in capture.poses[: len(meshes)])
    notes += [f"{len(capture.poses) - len(meshes)} object(s) left out, for want of --object"] * (
        len(capture.poses) > len(meshes)
    )
    order = -1 if swap_objects else 1
    clip = HandClip(hands, fps, tracks[::order], meshes[::order])
    if up_axis is None and capture.roughly_up is not None:
        up = resting_up(clip, capture.roughly_up) if meshes else capture.roughly_up
        turn = Rotation.align_vectors([0, 0, 1], up)[0].as_matrix()
        notes.append(f"up is {np.array2string(up, precision=2)}, by {'the resting object' if meshes else 'the camera'}")
    else:
        turn = z_up_from(up_axis or "z")
        notes.append(f"{(up_axis or 'z').upper()} up")
    return replace(clip.moved(turn, np.zeros(3)), table=table, notes=tuple(notes))
