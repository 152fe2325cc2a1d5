"""One reader for each layout of hands and objects: an `.npz` of keypoints, an H2O take, and a TACO sequence."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size, open_npz
from omni_jax.geometry.poses import placed, unit
from omni_jax.hands.clips.mano import mano_keypoints
from omni_jax.inert_pickle import load_arrays, load_series
from omni_jax.motion.skeletons import SIDES

MOST_FRAMES = 18_000
_MOST_BYTES, _MOST_ROW_BYTES = 500e6, 1e5
_H2O_OBJECTS = ("book", "espresso", "lotion", "spray", "milk", "cocoa", "chips", "cappuccino")
_CENTIMETRES = 0.01


class HandCapture(NamedTuple):
    """What a layout holds, in its own world. A frame that lacks a hand or an object has NaN."""

    kind: str
    hands: dict[str, np.ndarray]
    poses: list[np.ndarray]
    """For each object, (frames, 4, 4) or (frames, 7)."""
    fps: float | None
    meshes: tuple[Path | None, ...] = ()
    """Those that the layout has beside the clip."""
    mesh_scale: float = 1.0
    roughly_up: np.ndarray | None = None
    """For a world that is not level."""


def _inside(folder: Path, name: str) -> Path | None:
    """Datasets' folders come in both cases."""
    return next((each for each in sorted(folder.glob("*")) if each.name.lower() == name.lower()), None)


def _above(folder: Path, name: str) -> Path | None:
    return next((found for each in folder.resolve().parents[:5] if (found := _inside(each, name))), None)


def read_keypoints(path: Path) -> HandCapture:
    with reading(path, "clip"):
        check_size(path, _MOST_BYTES)
        with open_npz(path) as archive:
            if not (hands := {side: archive[side] for side in SIDES if side in archive}):
                raise InputError(f"expected keypoints under left or right; it has {', '.join(archive)}")
            poses = next((archive[key] for key in ("object_pose", "object_poses") if key in archive), None)
            several = poses is not None and poses.ndim == 3 + (poses.shape[-1] == 4)
            tracks = [] if poses is None else [*poses.swapaxes(0, 1)] if several else [poses]
            tracks += [archive["target_pose"]] if "target_pose" in archive and tracks else []
            fps, scale = (float(archive[key].item()) if key in archive else None for key in ("fps", "mesh_scale"))
    return HandCapture("hand keypoints", hands, tracks, fps, mesh_scale=scale or 1.0)


def _h2o_rows(camera: Path, kind: str, width: int) -> dict[int, np.ndarray]:
    if (folder := _inside(camera, kind)) is None:
        raise InputError(f"H2O camera {camera} has no folder {kind}")
    rows, files = {}, [file for file in folder.glob("*.txt") if file.stem.isdecimal()]
    if not files or np.ptp([int(file.stem) for file in files]) >= MOST_FRAMES:
        raise InputError(f"{folder} must have from 1 to {MOST_FRAMES:,} frames, as numbered .txt files")
    for file in files:
        with reading(file, "H2O frame"):
            check_size(file, _MOST_ROW_BYTES)
            rows[int(file.stem)] = np.array(file.read_text(encoding="utf-8-sig").split(), float)
            if len(rows[int(file.stem)]) != width:
                raise InputError(f"it has {len(rows[int(file.stem)])} numbers, and not {width}")
    return rows


def read_h2o(camera: Path) -> HandCapture:
    tables = [_h2o_rows(camera, *kind) for kind in (("hand_pose", 128), ("obj_pose_rt", 17), ("cam_pose", 16))]
    frames = range(min(tables[0]), max(tables[0]) + 1)
    hands, objects, cameras = (
        np.array([rows.get(frame, np.nan * next(iter(rows.values()))) for frame in frames]) for rows in tables
    )
    cameras, hands = cameras.reshape(-1, 4, 4), hands.reshape(-1, 2, 64)
    keypoints = np.where(hands[..., :1] > 0, hands[..., 1:], np.nan).reshape(-1, 2, 21, 3)
    classes = np.unique(objects[objects[:, 0] > 0, 0]).astype(int)
    if len(classes) > 1 or (classes > len(_H2O_OBJECTS)).any():
        raise InputError(f"H2O camera {camera} must show one object of class 1 to 8, and has {classes.tolist()}")
    poses = cameras @ np.where(objects[:, :1] > 0, objects[:, 1:], np.nan).reshape(-1, 4, 4)
    models = _above(camera, "object")
    folders = [models and _inside(models, _H2O_OBJECTS[each - 1]) for each in classes]
    return HandCapture(
        "H2O",
        {side: placed(cameras, keypoints[:, number]) for number, side in enumerate(SIDES)},
        [poses] * len(classes),
        30.0,
        tuple(folder and min(folder.glob("*.obj"), default=None) for folder in folders),
        # Its cameras look down at the table, with y down in the picture and z ahead.
        roughly_up=-unit(np.nanmean(cameras[:, :3, 1] + 0.7 * cameras[:, :3, 2], axis=0)),
    )


def _taco_hand(file: Path, side: str, mano: Path) -> np.ndarray:
    with reading(file, "TACO hand"):
        check_size(file, _MOST_BYTES)
        poses, wrists = (each.reshape(len(each), -1) for each in load_series(file, ("hand_pose", "hand_trans")))
        if (poses.shape[1], wrists.shape[1]) != (48, 3) or not np.isfinite(poses).all():
            raise InputError("each frame must have 48 finite numbers in hand_pose, and 3 in hand_trans")
    betas = np.zeros(10)
    if shape := _inside(file.parent, f"{side}_hand_shape.pkl"):
        with reading(shape, "TACO hand's shape"):
            check_size(shape, _MOST_BYTES)
            betas = load_arrays(shape, ("hand_shape",))["hand_shape"].ravel()
    return mano_keypoints(mano, side, poses, wrists, betas)


def read_taco(sequence: Path, mano: Path | None) -> HandCapture:
    """`sequence` is under Hand_Poses or Object_Poses. The tool comes first, and then its target."""
    folders = [
        root and root.joinpath(*sequence.resolve().parts[-2:])
        for root in (_above(sequence, kind) for kind in ("Hand_Poses", "Object_Poses"))
    ]
    if not (folders[0] and folders[1] and folders[0].is_dir() and folders[1].is_dir()):
        raise InputError(
            f"TACO sequence {sequence} must be under both Hand_Poses and Object_Poses, as TRIPLET/SEQUENCE"
        )
    if mano is None:
        raise InputError("TACO's hands are MANO parameters: give --mano, the folder of your own MANO models")
    hands = {side: _taco_hand(file, side, mano) for side in SIDES if (file := _inside(folders[0], f"{side}_hand.pkl"))}
    files, poses = [file for role in ("tool", "target") for file in sorted(folders[1].glob(f"{role}_*.npy"))[:1]], []
    for file in files:
        with reading(file, "TACO object poses"):
            check_size(file, _MOST_BYTES)
            poses.append(np.load(file))
    models = _above(sequence, "Object_Models") or _above(sequence, "object_models_released")
    meshes = tuple(models and _inside(models, f"{file.stem.partition('_')[2]}_cm.obj") for file in files)
    return HandCapture("TACO", hands, poses, 30.0, meshes)


def mesh_unit(capture: HandCapture, mesh: Path) -> float:
    """Metres in one of a mesh's units."""
    return _CENTIMETRES if capture.kind == "TACO" and mesh.stem.endswith("_cm") else capture.mesh_scale


def read_hands(path: Path, mano: Path | None) -> HandCapture:
    """Of an H2O take's cameras, the one on the head is used."""
    if not path.is_dir():
        return read_keypoints(path)
    if camera := next(
        (each for each in (path, *sorted(path.glob("[cC]am*"))[::-1]) if _inside(each, "hand_pose")), None
    ):
        return read_h2o(camera)
    if [*path.glob("*_hand.pkl"), *path.glob("t*_*.npy")]:
        return read_taco(path, mano)
    raise InputError(
        f"clip {path} is a folder, but neither an H2O take (with cam*/hand_pose) nor a TACO sequence (with *_hand.pkl)"
    )
