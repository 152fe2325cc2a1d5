"""Hands and arms from their makers' models, their mounts, and forces. Nothing here runs the solver."""

import mujoco
import numpy as np
import pytest
from hand_data import made, robot_named
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax.geometry.poses import IDENTITY, square
from omni_jax.hands.episodes import find_episodes
from omni_jax.hands.following import carried
from omni_jax.hands.physics.playing import Trial, following, play
from omni_jax.hands.physics.verdict import add_s
from omni_jax.hands.physics.world import Matter, World
from omni_jax.hands.robots.loading import with_sides
from omni_jax.hands.robots.mounts import gantry
from omni_jax.hands.scaling import scaled_hand
from omni_jax.hands.solid import Solid
from omni_jax.robot.tree import Sites


@pytest.mark.parametrize(
    ("name", "fingers"),
    [("sharpa", "thumb index middle ring pinky"), ("xhand", "thumb index mid ring pinky"), ("allegro", "th ff mf rf")],
)
def test_sides_and_fingers_are_found_from_shape_alone(data, name, fingers):
    for side, hand in robot_named(name, data).hands.items():
        linkage = hand.part.linkage
        assert hand.side == side and side in hand.part.name
        for finger, word in zip(hand.fingers, fingers.split(), strict=True):
            assert word in linkage.model.body(linkage.link_bodies[finger.pad.links[0]]).name
        pads, tips = (
            hand.in_wrist(Sites.join([part(each) for each in hand.fingers[1:]]))
            for part in (lambda f: f.pad, lambda f: f.points[3:])
        )
        assert (pads[:, 0] > 0.03).all() and (np.linalg.norm(pads - tips, axis=1) < 0.02).all()


def test_a_grippers_linkage_becomes_one_opening_with_parallel_pads(data):
    hand = robot_named("robotiq", data).hands["left"]
    part, pads = hand.part, Sites.join([finger.pad for finger in hand.fingers])
    assert hand.side is None and part.linkage.model.nu == 1
    joints = part.couplings.applied(np.outer([0, 0.4, 0.8], np.ones(8)))
    poses = part.linkage.site_poses(pads, np.hstack([np.tile(IDENTITY, (3, 1)), joints]))
    np.testing.assert_allclose(
        np.linalg.norm(poses[::2, 0, :, 3] - poses[::2, 1, :, 3], axis=1), [0.085, 0], atol=0.003
    )
    assert ((poses[:, 0, :, :3] @ hand.fingers[0].normal) * (poses[:, 1, :, :3] @ hand.fingers[1].normal)).sum(
        axis=1
    ).max() < -0.995


def test_wrong_models_are_refused_by_name(data):
    right, arm = data / "robots/allegro/right_hand.xml", data / "robots/ur5e/ur5e.xml"
    for hands, on, message in [
        ([right, right], None, "right_hand.xml is a right"),
        (arm, None, "neither two jaws"),
        (right, right, "one chain"),
        ("nothing", None, "unknown hand"),
    ]:
        with pytest.raises(omni_jax.InputError, match=message):
            omni_jax.load_hands(hands, on)
    with pytest.raises(omni_jax.InputError, match="the clip has a left hand"):
        omni_jax.retarget_hands(made("block", 3), right)


@given(st.integers(0, 1000))
def test_a_floating_wrist_never_locks(seed):
    random = np.random.default_rng(seed)
    turns = Rotation.random(rng=random) * Rotation.from_rotvec(
        np.outer(np.linspace(0, 7, 200), Rotation.random(rng=random).apply([1, 0, 0]))
    )
    mount, joints, _ = gantry(square(np.concatenate([turns.as_matrix(), np.zeros((200, 3, 1))], axis=2)))
    assert np.abs(np.diff(joints, axis=0)).max() < 0.15
    np.testing.assert_allclose(
        mount[:3, :3] @ Rotation.from_euler("XYZ", joints[:, 3:]).as_matrix(), turns.as_matrix(), atol=1e-9
    )


@pytest.mark.parametrize("name", ["sharpa_ur5e", "xhand", "robotiq"])
def test_servos_follow_a_path_under_gravity(data, name):
    """The arm is placed where it reaches the whole path, and its targets lead by enough for it to keep up."""
    robot, episodes = with_sides(robot_named(name, data), ("right",)), find_episodes(made("basket").at(slice(60)))
    limb, seconds = robot.limbs[0], np.arange(60)[:, None] / 30
    wrists = scaled_hand(limb.hand, episodes, "right").wrists[[0] * 60]
    wrists[:, :3, 3] += 0.1 * np.sin(np.pi * seconds / 2) ** 2
    posed = carried(robot, episodes, [wrists], [limb.hand.rest_pose * (1 - 0.5 * np.sin(np.pi * seconds / 2) ** 2)])
    joints, far = posed.rig.couplings.applied(posed.joints), np.tile(IDENTITY + np.eye(7)[0] * 3, (60, 1))
    world = World(posed.rig, episodes.solids, Matter(0.1), 30.0)
    played = play([Trial(world, joints, following(world, joints), [far])])[0].qpos[:, :-7]
    assert np.abs(limb.wrists(posed.rig, played) - wrists)[:, :3, 3].max() < 0.002
    assert np.abs(played - joints).max() < 0.05


def test_only_servos_contacts_and_gravity_act_in_a_replay(data):
    robot = robot_named("sharpa_ur5e", data)
    model = World(robot.apart, find_episodes(made("block")).solids, Matter(0.1), 30.0).model
    assert model.neq == model.nmocap == 0 and not model.body_gravcomp.any() and model.opt.gravity[2] == -9.81
    assert model.jnt_type[-1] == int(mujoco.mjtJoint.mjJNT_FREE) and not model.dof_damping[-6:].any()
    assert (model.actuator_trnid[:, 0] < model.njnt - 1).all() and model.opt.noslip_iterations == 0


def test_add_s_forgives_a_symmetry_and_nothing_else():
    solid, poses = Solid(made("bottle").meshes[0]), np.tile(IDENTITY, (3, 1))
    poses[1, 3:], poses[2, 0] = [0, 0, 0, 1], 1.0
    same, turned, moved = add_s(solid, poses, np.tile(IDENTITY, (3, 1)))
    assert same < 1e-9 and turned < 0.006 and 0.95 < moved < 1
