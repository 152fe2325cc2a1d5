"""Play joint targets through the servos, for one trial or many."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import rollout
from scipy.interpolate import make_interp_spline

from omni_jax.geometry.poses import angular_velocities, as_matrices, poses_between, rates
from omni_jax.hands.physics.world import World
from omni_jax.robot.tree import BASE_DOFS
from omni_jax.solvers.chunks import cores

_STATE = mujoco.mjtState
_STILL = 0.02
"""Metres or radians a second below which an object starts at rest."""


class Trial(NamedTuple):
    """In the table's frame. It starts in the first frame of `joints` and of `tracks`, and moving as they do."""

    world: World
    joints: np.ndarray
    targets: np.ndarray
    """(frames, servos)."""
    tracks: Sequence[np.ndarray]

    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """`qpos` and `qvel`."""
        poses, fps = self.tracks[0][:2], self.world.fps
        spin = angular_velocities(poses[:, 3:], fps)[0] @ as_matrices(poses)[0, :, :3]
        moving = np.r_[rates(poses[:, :3], fps)[0], spin]
        return np.r_[self.joints[0], poses[0]], np.r_[
            rates(self.joints, fps)[0], moving * (np.abs(moving).max() > _STILL)
        ]

    def controls(self) -> np.ndarray:
        """For each step: the targets, which go straight from frame to frame, and then the second object's pose."""
        frames, steps = np.arange(len(self.targets)), self.world.substeps
        times = (np.arange(frames[-1] * steps) + 0.5) / steps
        targets = (
            make_interp_spline(frames, self.targets, k=1)(times) if self.targets.size else np.empty((len(times), 0))
        )
        return np.hstack([targets, *(poses_between(frames, poses, times) for poses in self.tracks[1:])])


def following(rig_world: World, joints: np.ndarray) -> np.ndarray:
    """(frames, servos): the targets with which the servos follow `joints` when they carry nothing.

    A servo's torque is its stiffness times its error, less its damping times its speed. So the target leads.
    """
    rig, fps = rig_world.rig, rig_world.fps
    assert rig is not None
    model, data, count = rig_world.model, rig_world.data, rig_world.joints
    speeds, torques = rates(joints, fps), np.empty((len(joints), model.nv))
    accelerations = rates(speeds, fps)
    for frame, own in enumerate(torques):
        data.qpos[:count], data.qvel[:count], data.qacc[:count] = joints[frame], speeds[frame], accelerations[frame]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        mujoco.mj_rne(model, data, 1, own)
    own = rig.linkage.model
    needed = torques[:, :count] + own.dof_armature[BASE_DOFS:] * accelerations + own.dof_damping[BASE_DOFS:] * speeds
    return (
        joints[:, rig.driven]
        + (needed @ rig.gearing - model.actuator_biasprm[:, 2] * speeds[:, rig.driven]) / rig.stiffness
    )


def play(trials: Sequence[Trial]) -> list[np.ndarray]:
    """Each trial's `qpos` in each frame, by MuJoCo on all cores. They share one world."""
    world = trials[0].world
    data = [mujoco.MjData(world.model) for _ in range(min(cores(), len(trials)))]
    starts = np.array([np.r_[0, *trial.start()] for trial in trials])
    states, _ = rollout.rollout(
        world.model,
        data,
        starts,
        np.array([trial.controls() for trial in trials]),
        control_spec=_STATE.mjSTATE_CTRL | _STATE.mjSTATE_MOCAP_POS | _STATE.mjSTATE_MOCAP_QUAT,
    )
    frames = np.concatenate([starts[:, None], states[:, world.substeps - 1 :: world.substeps]], axis=1)
    return list(frames[..., 1 : 1 + world.model.nq])
