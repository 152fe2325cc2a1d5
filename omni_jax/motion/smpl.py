"""Pose an SMPL, SMPL-H or SMPL-X body from its parameters, as AMASS and GVHMR store them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError
from omni_jax.motion.body_model import BODY_PARENTS, JOINT_COUNTS, mean_joints, model_joints
from omni_jax.motion.capture import Capture
from omni_jax.motion.motion import finite
from omni_jax.motion.rig import Rig
from omni_jax.motion.rigged import rig_capture
from omni_jax.motion.sizes import estimate_height
from omni_jax.motion.skeletons import SMPL

POSE_KEYS = ("poses", "pose_body", "body_pose")
_KINDS = {3 * count: kind for kind, count in JOINT_COUNTS.items()} | {66: "SMPL-X"}
_FINGERS = ("index", "middle", "pinky", "ring", "thumb")


def _first(held: Mapping[str, Any], *keys: str) -> Any:
    return next((held[key] for key in keys if key in held), None)


def _text(held: Mapping[str, Any], key: str) -> str:
    """It may be stored as bytes, or as the `repr` of bytes."""
    value = np.asarray(held.get(key, "")).item()
    return (value.decode() if isinstance(value, bytes) else str(value)).lower().removeprefix("b'").strip("' ")


def _rows(values: np.ndarray, what: str) -> np.ndarray:
    return finite(values.reshape(len(values), np.prod(values.shape[1:], dtype=int)), what)


def _poses(held: Mapping[str, Any]) -> tuple[np.ndarray, str]:
    """(frames, 3 × joints), and the kind of model."""
    if "poses" in held:
        poses = _rows(held["poses"], "poses")
    else:
        root = _first(held, "root_orient", "global_orient")
        if root is None:
            raise InputError("it has a body pose, but no root_orient or global_orient")
        poses = np.hstack([_rows(root, "poses"), _rows(_first(held, *POSE_KEYS), "poses")])
        keys = ("pose_hand", "left_hand_pose", "right_hand_pose")
        hands = np.hstack([poses[:, :0], *(_rows(held[key], "poses") for key in keys if key in held)])
        if (poses.shape[1], hands.shape[1]) == (66, 90):
            poses = np.hstack([poses, np.zeros((len(poses), 9)), hands])
    if poses.shape[1] not in _KINDS:
        raise InputError(f"its poses have {poses.shape[1]} numbers a frame; expected 66, 72, 156 or 165")
    named = {"smpl": "SMPL", "smplh": "SMPL-H", "smplx": "SMPL-X"}.get(_text(held, "surface_model_type"))
    return poses, named or _KINDS[poses.shape[1]]


def _rig(poses: np.ndarray, shift: np.ndarray, rest: np.ndarray) -> Rig:
    """The hands' fifteen joints each come last, in the poses and in the model. Face joints are left out."""
    names, parents, turns = [""] * 22, list(BODY_PARENTS), poses[:, :66]
    if len(rest) >= 52 and poses.shape[1] >= 156:
        for wrist in (20, 21):
            for finger in _FINGERS:
                parents += [wrist, len(parents), len(parents) + 1]
                names += [finger] * 3
        rest, turns = np.vstack([rest[:22], rest[-30:]]), np.hstack([turns, poses[:, -90:]])
    offsets = [rest[0] + shift, *(rest[1 : len(parents)] - rest[parents[1:]])]
    return Rig.posed(names, parents, zip(offsets, map(Rotation.from_rotvec, np.split(turns, len(parents), axis=1))))


def smpl_capture(held: Mapping[str, Any], body_model: Path | None, height: float | None) -> Capture:
    """Without a `body_model`, the mean skeleton is used, at the given `height` if there is one."""
    (poses, kind), shift = _poses(held), _first(held, "trans", "transl")
    if shift is None or shift.shape != (len(poses), 3):
        raise InputError(f"it needs `trans` or `transl` of shape ({len(poses)}, 3) beside its poses")
    if len(poses) < 2:
        raise InputError(f"it has {'only one frame' if len(poses) else 'no frames'}; a clip needs at least two")
    if body_model is None:
        rest, note = mean_joints(kind), "on the mean skeleton, as no --body-model was given"
        rest = rest[0] + (rest - rest[0]) * (height / estimate_height(rest[None], SMPL) if height else 1)
    else:
        betas = np.atleast_2d(held.get("betas", np.zeros(10)))
        gender = _text(held, "gender") or "neutral"
        rest, file = model_joints(body_model, kind, gender, np.median(finite(betas, "betas"), axis=0))
        note = f"with the body model {file.name}"
    rig = _rig(poses, finite(shift, "translations"), rest)
    capture = rig_capture(rig, kind, SMPL.keypoints, describe=False)
    fps = _first(held, "mocap_frame_rate", "mocap_framerate", "fps", "frame_rate")
    return replace(
        capture, notes=(f"{kind} parameters {note}",), units="m", fps=fps if fps is None else float(fps.item())
    )
