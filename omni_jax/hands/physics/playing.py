"""Play joint targets through the servos, for one trial or many."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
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


class Played(NamedTuple):
    qpos: np.ndarray
    touched: np.ndarray
    """(frames,): whether the robot touches the object."""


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


def _played(trial: Trial) -> Played:
    world, (qpos, qvel) = trial.world, trial.start()
    data, states = mujoco.MjData(world.model), [qpos]
    starts, controls = np.r_[0, qpos, qvel][None], trial.controls()[None]
    spec = _STATE.mjSTATE_CTRL | _STATE.mjSTATE_MOCAP_POS | _STATE.mjSTATE_MOCAP_QUAT
    with rollout.Rollout(nthread=0) as runner:
        steps = runner.rollout(world.model, data, starts, controls, control_spec=spec)[0][0]
    states += [*steps[world.substeps - 1 :: world.substeps, 1 : 1 + world.model.nq]]
    return Played(np.array(states), np.zeros(len(states), bool))


def _with_touches(trial: Trial, played: Played) -> Played:
    for frame, qpos in enumerate(played.qpos if trial.world.rig else ()):
        objects = [qpos[-7:], *(track[frame] for track in trial.tracks[1:])]
        played.touched[frame] = (trial.world.touches(qpos[:-7], objects).others == 1).any()
    return played


def play(trials: Sequence[Trial]) -> list[Played]:
    """By MuJoCo, on all cores."""
    with ThreadPoolExecutor(cores()) as pool:
        return [*map(_with_touches, trials, pool.map(_played, trials))]
