from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import random_poses

import omni_jax
from omni_jax.geometry.worklists import Worker
from omni_jax.motion.skeletons import SMPL
from omni_jax.results.clearance import self_penetration
from omni_jax.robot.kinematics import link_poses
from omni_jax.scene.self_contacts import self_contacts, start_self_tracking, track_self


def _names(robot):
    model, links = robot.linkage.model, [shape.link for shape in robot.linkage.shapes()]
    return {frozenset(model.body(model.jnt_bodyid[links[i]]).name for i in pair) for pair in robot.colliding_pairs}


def test_pairs_are_worked_out_from_the_model(g1):
    pairs = _names(g1)
    assert {"left_knee_link", "right_knee_link"} in pairs
    assert {"left_wrist_yaw_link", "torso_link"} in pairs
    assert {"left_hip_yaw_link", "pelvis"} not in pairs  # three joints of one hip
    assert g1.hulls.pairs.shape[1] < len(g1.colliding_pairs)  # the soles' spheres are part of the feet


@jax.jit
def _least_gaps(tree, hulls, trajectory):
    poses, everywhere = link_poses(tree, trajectory), jnp.ones(len(trajectory), bool)
    tracker = jax.lax.fori_loop(
        0,
        4,
        lambda _, now: track_self(hulls, now, poses, everywhere, Worker(256, lambda count: count)),
        start_self_tracking(hulls, len(trajectory)),
    )
    return self_contacts(hulls, tracker)[1].distance.min(axis=(0, 1))


@pytest.mark.parametrize("name", ["g1", "t1"])
def test_no_overlap_that_mujoco_sees_is_missed_and_none_is_invented(walked, random, name):
    robot = omni_jax.load_robot(name)
    qpos = random_poses(robot, random, 400)
    true = self_penetration(replace(walked, robot=robot, qpos=qpos))
    found = -np.asarray(_least_gaps(robot.linkage.tree, robot.hulls, qpos))
    assert 40 < (true > 0.01).sum() < 360
    assert (found > true - 1e-3)[true > 0].all()
    assert np.percentile((found - true)[true > 0], 90) < 0.01
    assert found[true == 0].max() < 0.01


def test_arms_held_in_the_body_come_out_of_it_unless_that_is_turned_off(walk):
    joints = walk.positions.copy()
    for (shoulder, *arm), (hip, *_) in zip(SMPL.arms, SMPL.legs):
        joints[:, arm] = (
            joints[:, [shoulder]] + (joints[:, [hip]] - joints[:, [shoulder]]) * [[0.5], [1]] + [0.06, 0, 0]
        )
    hugging = replace(walk, positions=joints)
    apart, free = (omni_jax.retarget(hugging, self_collision=on) for on in (True, False))
    assert apart.feasible
    assert omni_jax.evaluate(apart).self_penetration_mm < 1
    assert omni_jax.evaluate(apart).joint_accel_rms < 1.5 * omni_jax.evaluate(free).joint_accel_rms
    assert omni_jax.evaluate(free).self_penetration_mm > 20
    assert omni_jax.evaluate(free).failures == []
    assert omni_jax.evaluate(replace(apart, qpos=free.qpos)).failures == ["self_penetration_mm"]
