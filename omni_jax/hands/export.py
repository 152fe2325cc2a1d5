"""A result's joint targets, and the scene that they play in. Both are in the table's frame."""

from typing import Any
from xml.etree.ElementTree import SubElement, fromstring, tostring

import numpy as np
from scipy.interpolate import make_interp_spline

from omni_jax.geometry.poses import poses_between, rates
from omni_jax.hands.physics.trials import trial_of
from omni_jax.motion.motion import frames_at
from omni_jax.results.hand_result import HandResult
from omni_jax.robot.standalone import numbers_text

HAND_FORMAT = "targets"


def target_arrays(result: HandResult, fps: float) -> dict[str, Any]:
    given, wanted = np.arange(len(result.qpos)), frames_at(len(result.qpos), result.fps, fps)
    joints, targets = (make_interp_spline(given, each, k=1)(wanted) for each in (result.joints, result.joint_targets))
    poses = np.array([poses_between(given, each, wanted) for each in trial_of(result).tracks])
    model, nearest = result.robot.linkage.model, wanted.round().astype(int)
    return {
        "fps": fps,
        "joint_names": result.robot.joint_names,
        "joint_pos": joints,
        "joint_vel": rates(joints, fps),
        "servo_names": result.servo_names,
        "joint_targets": targets,
        "stiffness": result.robot.stiffness,
        "damping": -model.actuator_biasprm[:, 2],
        "object_poses": poses.reshape(-1, len(wanted), 7).swapaxes(0, 1),
        "grasping": result.grasping[nearest],
        "touching": result.touching[nearest],
    }


def scene_mjcf(result: HandResult) -> str:
    """What `replay` plays in, with the first frame as a keyframe."""
    trial = trial_of(result)
    root = fromstring(trial.world.mjcf)
    state = {"qpos": trial.joints[0], "ctrl": trial.targets[0]}
    if trial.tracks:
        state |= dict(zip(("qpos", "qvel"), trial.start()))
    for poses in trial.tracks[1:]:
        state |= {"mpos": poses[0, :3], "mquat": poses[0, 3:]}
    SubElement(
        SubElement(root, "keyframe"), "key", {key: numbers_text(each) for key, each in state.items()}, name="start"
    )
    return tostring(root, encoding="unicode") + "\n"
