"""Hands, from a clip to a replay in physics. One file, so that one process compiles each robot's program."""

import json
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hand_data import made, robot_named, then_backward, write_npz

import omni_jax
from omni_jax.cli.main import main
from omni_jax.geometry.poses import MIRROR, into_frame
from omni_jax.hands.physics.playing import following
from omni_jax.hands.physics.trials import trial_of
from omni_jax.hands.robots.loading import with_sides
from omni_jax.timeline import eased
from omni_jax.view.drawing import Drawing
from omni_jax.view.skins import wardrobe
from omni_jax.view.takes import opened


@pytest.fixture(scope="module")
def sharpa(data):
    return robot_named("sharpa", data)


@pytest.fixture(scope="module")
def carried(sharpa):
    """By a thin handle."""
    return omni_jax.retarget_hands(made("pan"), sharpa)


def _offsets(result):
    return result.joint_targets - following(trial_of(result).world, result.joints).clip(
        *(each[result.robot.driven] for each in result.robot.ranges)
    )


def _good(result):
    assert result.feasible and not omni_jax.evaluate(result).failures
    assert result.outcome == "success" and omni_jax.replay(result)[0].success


def test_a_thin_handle_is_carried_in_physics(carried):
    _good(carried)
    (replay,) = omni_jax.replay(carried)
    assert replay.add_s < 0.01 < replay.baseline_add_s and replay.lift == pytest.approx(replay.recorded_lift, abs=0.02)
    fingers = np.abs(_offsets(carried)[:, 6:]).max(axis=1)
    assert 0.05 <= fingers[70] <= 0.251 and fingers[:30].max() < 1e-6 and fingers[110:].max() < 1e-6


def test_the_referees_geometry_finds_no_penetration(carried, referee, tmp_path):
    import trimesh

    (tmp_path / "rig.xml").write_text(carried.robot.mjcf)
    mesh = carried.scene.object
    world = referee.World(tmp_path / "rig.xml", trimesh.Trimesh(mesh.vertices, mesh.faces, process=False))
    gaps = []
    for qpos in carried.qpos[::5]:
        world.pose(qpos, qpos[-7:])
        gaps.append(min(map(world.clearance, world.robot)))
    assert min(gaps) > -0.002 and gaps[14] < 0.001 and gaps[0] > 0.02


def _held_still(result, frame):
    qpos = result.qpos.copy()
    qpos[:, :-7] = qpos[frame, :-7]
    return replace(result, qpos=qpos, joint_targets=result.joint_targets[[frame] * len(qpos)])


def _shifted(result, shift, frames=slice(None)):
    """A floating hand's first three joints are its place."""
    qpos, targets = result.qpos.copy(), result.joint_targets.copy()
    qpos[frames, 7:10] += shift
    targets[frames, :3] += shift
    return replace(result, qpos=qpos, joint_targets=targets)


def test_each_failure_has_its_cause(carried):
    frames, opened_hand = np.arange(len(carried.qpos))[:, None], carried.joint_targets.copy()
    opened_hand[:, 6:] = np.where(frames > 65, 0, opened_hand[:, 6:])
    toward = carried.qpos[0, -7:-4] - carried.qpos[0, :3] - carried.qpos[0, 7:10] + [0, 0, 0.05]
    cases = {
        "out of reach": _held_still(carried, 0),
        "started in collision": _shifted(carried, toward),
        "never held": replace(carried, joint_targets=_held_still(carried, 0).joint_targets),
        "dropped": replace(carried, joint_targets=opened_hand),
        "knocked over": _shifted(carried, np.sin(np.pi * frames[:24] / 24) ** 2 * 1.3 * toward, slice(24)),
        "slipped": _shifted(carried, eased(frames, 50, 90) * [0.25, 0, 0]),
    }
    assert [each.outcome for each in omni_jax.replay([*cases.values()])] == [*cases]


def test_pointing_touches_and_disturbs_nothing(sharpa):
    result = omni_jax.retarget_hands(made("pointing"), sharpa)
    _good(result)
    assert not result.grasping.any() and np.abs(_offsets(result)).max() < 1e-9
    assert omni_jax.replay(result)[0].disturbance < 0.001
    trial = trial_of(result)
    near = replace(trial.world, margin=0.002).touches(trial.joints[70], [trial.tracks[0][70]])
    assert {trial.world.model.body(body).name for body in near.bodies} == {"right/right_index_DP"}


def test_a_clip_that_starts_in_hand_starts_closed(sharpa):
    result = omni_jax.retarget_hands(made("basket").at(slice(65, None)), sharpa)
    _good(result)
    assert np.abs(_offsets(result)[0, 6:]).max() >= 0.05


def test_an_object_that_is_not_lifted_is_not_squeezed(sharpa):
    clip = made("block")
    still = np.minimum(np.arange(100), 99 - np.arange(100)).clip(max=41)
    result = omni_jax.retarget_hands(
        replace(clip, hands={"right": clip.hands["right"][still]}, object_tracks=(clip.object_tracks[0][still],)),
        sharpa,
    )
    _good(result)
    assert result.grasping.any() and np.abs(_offsets(result)).max() < 1e-9


def test_commands_store_replay_export_and_draw_a_result(data, tmp_path, capsys):
    clip, mesh = write_npz(made("block"), tmp_path)
    robot, out = data / "robots/sharpa_right/right_sharpa_wave.xml", tmp_path / "result.npz"
    assert main([*map(str, ("hands", clip, "--object", mesh, "--robot", robot, "--out", clip))]) == 2
    assert main([*map(str, ("hands", clip, "--object", mesh, "--robot", robot, "--out", out))]) == 0
    assert "The right hand grasps in frames" in capsys.readouterr().out
    assert main(["replay", str(out), "--json", "--out", str(tmp_path / "played.npz")]) == 0
    assert json.loads(capsys.readouterr().out)["outcome"] == "success"
    assert main(["replay", str(out), "--friction", "0.02"]) == 3
    assert main(["evaluate", str(out)]) == 0
    assert main(["export", str(out), "--format", "mjlab", "--out", str(tmp_path / "x")]) == 2
    assert main(["export", str(out), "--format", "targets", "--fps", "100", "--out", str(tmp_path / "x")]) == 0

    # The export alone is enough for another program to carry the object.
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "x/result_scene/scene.xml"))
    arrays = np.load(tmp_path / "x/result.npz")
    state, model.opt.timestep = mujoco.MjData(model), 0.002
    mujoco.mj_resetDataKeyframe(model, state, 0)
    for targets, poses in zip(arrays["joint_targets"], arrays["object_poses"]):
        state.ctrl = targets
        mujoco.mj_step(model, state, 5)
        assert np.linalg.norm(state.qpos[-7:-4] - poses[0, :3]) < 0.015

    for take in opened([out, tmp_path / "played.npz"]):
        drawing = Drawing(take, wardrobe(None)(take.result.robot))
        assert len(drawing.at(2.0, ("human", "contacts", "mesh"))) == len(drawing.at(2.0, ())) + 3


def test_variants_make_a_dataset_that_resumes(sharpa, tmp_path):
    variants, seen = [omni_jax.Variant(forward=0.1, yaw=30, object_depth=0.8)], []
    dataset = omni_jax.augment_hands(made("block"), sharpa, tmp_path, variants)
    assert [entry.metrics["success"] for entry in omni_jax.load_dataset(tmp_path).select()] == [1, 1]
    nominal, variant = dataset.results()
    assert np.linalg.norm(variant.qpos[0, -7:-4] - nominal.qpos[0, -7:-4]) == pytest.approx(0.1, abs=1e-3)
    assert np.linalg.det(variant.object_stretch) == pytest.approx(0.8)
    assert all(each.success for each in omni_jax.replay(tmp_path))
    assert len(omni_jax.export(tmp_path, tmp_path / "x", "targets", where=["success=1"])) == 2
    omni_jax.augment_hands(made("block"), sharpa, tmp_path, variants, progress=seen.append)
    assert seen[-1].reused == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["brush", "dust"])
@pytest.mark.parametrize("start", [None, 50 / 30])
def test_tacos_clips_succeed(data, sharpa, name, start):
    """Mirrored, they share the other tests' program. The benchmark has them as they are."""
    from omni_jax.hands.variants import mirrored

    clip = omni_jax.load_hand_clip(data / f"hands/taco_{name}.npz", object=data / f"hands/taco_{name}.obj", start=start)
    _good(omni_jax.retarget_hands(mirrored(clip), sharpa))


def test_fingertips_keep_to_the_scaled_human(data, sharpa):
    clip = omni_jax.load_hand_clip(data / "hands/free_hand.npz", fps=30, start=6, end=10.5)
    result = omni_jax.retarget_hands(clip, sharpa)
    assert result.feasible and result.fingertip_errors.mean() < 0.003 and result.outcome == ""


def test_an_idle_arm_stays_down_while_the_other_carries(data):
    """The idle hand lies beside the object and rolls over, which takes a wrist through its singular pose."""
    from scipy.spatial.transform import Rotation

    clip, robot = made("block"), robot_named("sharpa_ur5e", data)
    first = clip.object_tracks[0][:1]
    idle = (
        into_frame(
            first, made("pointing").hands["right"][:1] - made("pointing").object_tracks[0][0, :3] + first[0, :3]
        )[0]
        @ MIRROR
    )
    idle -= idle[0]
    turns = Rotation.from_rotvec(
        np.outer(np.sin(np.linspace(0, 2 * np.pi, clip.frames)), 1.2 * idle[9] / np.linalg.norm(idle[9]))
    )
    facing = Rotation.from_quat(first[0, 3:], scalar_first=True)
    left = idle @ (facing * turns).as_matrix().mT + first[0, :3] + facing.apply([-0.15, 0.5, 0.12])
    result = omni_jax.retarget_hands(replace(clip, hands={"left": left, **clip.hands}), robot)
    _good(result)
    limb = with_sides(robot, ("left", "right")).limbs[0]
    wrists = limb.wrists(result.robot, result.joints)[:, :3, 3] + result.qpos[0, :3]
    assert np.linalg.norm(wrists - left[:, 0], axis=1).max() < 0.08
    assert np.abs(np.diff(result.joints[:, limb.carrier], axis=0)).max() * result.fps <= np.pi


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"),
    [("sharpa", "carton"), ("sharpa_ur5e", "tray"), ("xhand", "goblet"), ("allegro", "bowl"), ("robotiq", "hammer")],
)
def test_other_robots_and_two_hands(data, name, kind):
    _good(omni_jax.retarget_hands(made(kind), robot_named(name, data)))


@pytest.mark.slow
def test_two_grasps_in_turn_at_another_rate(sharpa):
    _good(omni_jax.retarget_hands(then_backward(made("hammer")), sharpa, fps=50))


@pytest.mark.slow
def test_a_second_object_keeps_to_its_path_and_is_kept_clear_of(sharpa):
    clip = made("block")
    beside = clip.object_tracks[0][[0] * clip.frames]
    beside[:, :2] = clip.hands["right"][0, 9, :2]
    result = omni_jax.retarget_hands(
        replace(clip, object_tracks=(*clip.object_tracks, beside), meshes=(*clip.meshes, made("bottle").meshes[0])),
        sharpa,
    )
    assert result.feasible and not omni_jax.evaluate(result).failures
    np.testing.assert_allclose(omni_jax.replay(result)[0].qpos[:, -7:], result.qpos[:, -7:])


@pytest.mark.slow
def test_mjx_agrees_on_a_batch_of_variants(sharpa, tmp_path):
    pytest.importorskip("mujoco.mjx")
    dataset = omni_jax.augment_hands(made("block"), sharpa, tmp_path, 2, mirror=True)
    batched, plain = (omni_jax.replay(dataset, engine=engine) for engine in ("mjx", "mujoco"))
    assert all(each.success for each in (*batched, *plain))
    np.testing.assert_allclose(*([each.lift for each in replays] for replays in (batched, plain)), atol=0.005)
