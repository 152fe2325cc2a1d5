"""The dynamics check, against motions that MuJoCo simulated."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from helpers import box, mesh_of

import omni_jax
from omni_jax import Physics, check_dynamics
from omni_jax.exports.scenes import scene_mjcf
from omni_jax.scene.scene import Scene


def _simulated(result, physics, drop=0.0):
    """Stiff servos bend the knees and swing the arms. Returns the motion, and the servos' torques."""
    robot, model = result.robot, mujoco.MjModel.from_xml_string(scene_mjcf(result, physics))
    model.opt.timestep, model.dof_armature[6:35], data = 1 / 1500, 0.01, mujoco.MjData(model)
    data.qpos = result.qpos[0]
    data.qpos[:36] = np.r_[0, 0, 0.79 + drop, 1, 0, 0, 0, robot.rest_pose]
    swings = {"knee": 0.5, "hip_pitch": -0.3, "ankle_pitch": -0.25, "shoulder_pitch": -0.8}
    swing = np.array([sum(size for part, size in swings.items() if part in name) for name in robot.joint_names])
    gains, frames, torques = 8 * model.jnt_actfrcrange[1:30, 1], [], []
    for step in range(50 * 100):
        target = robot.rest_pose + swing * np.sin(np.pi * data.time / 1.5) ** 2
        data.qfrc_applied[6:35] = gains * (target - data.qpos[7:36] - 0.02 * data.qvel[6:35])
        if step % 50 == 0:
            frames.append(data.qpos.copy())
            torques.append(data.qfrc_applied[6:35].copy())
        mujoco.mj_step(model, data)
    nothing = np.zeros((100, 2), bool)
    return replace(result, qpos=np.array(frames), planted=nothing, hand_contact=nothing, contacts=None), np.array(
        torques
    )


@pytest.fixture(scope="module")
def squats(walked):
    return _simulated(walked, Physics())


def test_a_simulated_motion_is_explained_with_the_torques_that_drove_it(squats):
    result, torques = squats
    dynamics, knees = check_dynamics(result), [3, 9]
    assert (result.qpos[:, 2].min() > 0.6, np.ptp(result.qpos[:, 2]) > 0.04) == (True, True)
    assert (dynamics.plausible, dynamics.bad_frames[3:].any()) == (True, False)
    assert dynamics.unexplained_share[:-3].max() < 0.02  # the last frames have one-sided differences
    assert np.abs(dynamics.torques[10:, 15:22] - torques[10:, 15:22]).mean() < 0.05
    assert (
        np.abs((dynamics.torques - torques)[10:, knees].sum(axis=1)).mean()
        < 0.15 * np.abs(torques[10:, knees].sum(axis=1)).mean()
    )


def test_a_simulated_fall_and_a_tumbling_crate_are_explained(walked):
    poses = np.tile([1.5, 0, 1, 0.9, 0.3, 0.3, 0.1], (75, 1))
    scene = Scene((mesh_of(box([-0.1, -0.2, -0.15], [0.1, 0.2, 0.15])),))
    result, _ = _simulated(replace(walked, scene=scene, qpos=np.hstack([walked.qpos, poses])), Physics(4), drop=0.25)
    dynamics = check_dynamics(result, Physics(4))
    assert dynamics.plausible
    assert np.median(dynamics.unexplained_share, axis=0).max() < 0.02


def test_a_hovering_robot_has_its_whole_weight_unexplained(squats):
    hovering = replace(squats[0], qpos=squats[0].qpos + 0.05 * (np.arange(36) == 2))
    dynamics, weight = check_dynamics(hovering), 9.81 * hovering.robot.linkage.model.body_mass.sum()
    assert (dynamics.plausible, dynamics.bad_frames[5:].all()) == (False, True)
    assert dynamics.unexplained[:, 0, 2].mean() == pytest.approx(weight, rel=0.03)


def test_a_walk_is_flagged_when_it_is_five_times_too_fast_or_on_ice(walked):
    assert omni_jax.evaluate(walked).plausible
    fast = omni_jax.evaluate(replace(walked, fps=150))
    assert (fast.plausible, "plausible" in fast.failures) == (False, False)
    rough, icy = (check_dynamics(walked, Physics(friction=each)).unexplained_share.mean() for each in (0.8, 0.01))
    assert icy > 2 * rough + 0.01
