"""Robots that are worked out from nothing but their models."""

import re
import shutil
from dataclasses import replace

import jax
import mujoco
import numpy as np
import pytest
from helpers import keypoints, mean_distance, random_poses
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation
from urdfs import write_urdf

import omni_jax
from omni_jax import InputError, load_robot
from omni_jax.cli.main import main
from omni_jax.geometry.poses import IDENTITY, unit
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.robot.kinematics import link_poses, site_points
from omni_jax.robot.loading import BUILT_IN
from omni_jax.robot.tree import Sites


@pytest.fixture(scope="module")
def urdf(tmp_path_factory):
    return write_urdf(tmp_path_factory.mktemp("bot"))


@pytest.fixture(scope="module")
def bot(urdf):
    return load_robot(urdf)


def _at_rest(robot, sites=None):
    return robot.linkage.locate(sites or robot.sites(KEYPOINTS), np.r_[IDENTITY, robot.rest_pose][None])[0]


def _soles(robot):
    return _at_rest(robot, Sites.join([end for foot in robot.feet for end in foot]))


def test_a_urdf_gives_limbs_soles_hands_height_and_a_rest_pose(bot):
    drawn = dict(zip(KEYPOINTS, bot.linkage.locate(bot.sites(KEYPOINTS), np.r_[IDENTITY, 0 * bot.lower][None])[0]))
    expected = {
        "hip": (0, 0.09, -0.08),
        "knee": (0, 0.09, -0.44),
        "ankle": (0, 0.09, -0.79),
        "toe": (0.15, 0.09, -0.84),
    }
    for name, place in (expected | {"shoulder": (0, 0.19, 0.4), "elbow": (0, 0.43, 0.4)}).items():
        np.testing.assert_allclose([drawn[f"left_{name}"], drawn[f"right_{name}"] * [1, -1, 1]], [place] * 2, atol=5e-3)
    assert (bot.height, {*bot.speed_limits}) == (pytest.approx(1.5), {15})
    assert {bot.joint_names[joint] for joint in bot.linkage.held} == {n for n in bot.joint_names if "finger" in n} | {
        "neck"
    }
    np.testing.assert_allclose(bot.hands[1].axes, [[0, -1, 0], [1, 0, 0]], atol=1e-6)
    assert sum(shape.link == bot.hands[0].link for shape in bot.linkage.shapes()) == 3
    rest = dict(zip(bot.joint_names, bot.rest_pose))
    assert min(rest[f"{side}_{joint}"] for side in ("left", "right") for joint in ("knee", "elbow")) > 0.2
    assert unit(np.subtract(*_at_rest(bot)[[6, 5]]))[2] < -0.95
    assert np.ptp(_soles(bot)[:, 2]) < 3e-3


@settings(max_examples=6)
@given(size=st.sampled_from([0.3, 0.6, 1.4]), turn=st.integers(0, 23), sides=st.sampled_from([("L", "R"), ("a", "b")]))
def test_neither_size_nor_axes_nor_names_change_what_is_found(bot, tmp_path_factory, size, turn, sides):
    turn = Rotation.create_group("O")[turn]
    other = load_robot(write_urdf(tmp_path_factory.mktemp("bot"), size, turn, sides))
    assert other.height == pytest.approx(size * bot.height, abs=1e-3)
    for points in (_at_rest, _soles):
        np.testing.assert_allclose(turn.apply(points(other), inverse=True) / size, points(bot), atol=0.01)


@pytest.mark.slow
def test_robot_add_writes_a_toml_that_works_unedited_from_anywhere(clip, tmp_path, monkeypatch, capsys):
    urdf = write_urdf(tmp_path / "before", size=0.5)
    assert main(["robot", "add", str(urdf), "--out", str(tmp_path / "before/config/bot.toml")]) == 0
    assert "0.75 m, with 29 joints, 5 held at rest, 3 that follow another" in capsys.readouterr().out
    monkeypatch.chdir((tmp_path / "before").rename(tmp_path / "after"))
    with Image.open("config/bot_check.png") as picture:
        assert {(21, 101, 192), (198, 40, 40)} <= {colour for _, colour in picture.getcolors(2**24)}

    np.savez("stoop.npz", joints=clip.joints[40:130], fps=30)
    assert main(["retarget", "stoop.npz", "--robot", "config/bot.toml", "--out", "a.npz"]) == 0
    shutil.rmtree("src")
    result = omni_jax.load_result("a.npz")
    joints = dict(zip(result.robot.joint_names, result.joints.T))
    assert omni_jax.evaluate(result).failures == []
    assert mean_distance(keypoints(result), result.human_keypoints) < 0.03
    assert np.ptp(joints["waist_a"]) > 0.02
    np.testing.assert_allclose(joints["waist_b"], 0.5 * joints["waist_a"] + 0.02, atol=1e-9)
    assert ({*joints["left_finger_a"]}, {*joints["left_finger_b"]}) == ({0}, {0.1})


@pytest.mark.slow
def test_holding_some_joints_leaves_the_others_their_own_limits(walk, tmp_path):
    shutil.copy(BUILT_IN / "g1.xml", tmp_path)
    text = (
        (BUILT_IN / "g1.toml").read_text().replace("height = 1.32", 'height = 1.32\nheld = ["*_hip_yaw_*", "waist_*"]')
    )
    (tmp_path / "stiff.toml").write_text(text)
    robot = load_robot(tmp_path / "stiff.toml")
    elbow = robot.joint_names.index("left_elbow_joint")
    narrow = replace(robot, upper=np.where(np.arange(29) == elbow, 0.5, robot.upper))
    result = omni_jax.retarget(walk, robot=narrow, margins=omni_jax.Margins(joint_share=1))
    assert (result.feasible, result.joints.shape, result.joints[:, [2, 8, 12, 13, 14]].any()) == (True, (75, 29), False)
    assert result.joints[:, elbow].max() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("model", "name"), [("unitree_g1/g1.xml", "g1"), ("hulls/t1.xml", "t1"), ("unitree_h1/h1.xml", "h1")]
)
def test_makers_models_come_out_as_the_built_in_robots(data, model, name):
    found, known = load_robot(data / "robots" / model), load_robot(name)
    assert found.height == pytest.approx(known.height, rel=0.03)
    ours, theirs = (
        each.linkage.locate(each.sites(KEYPOINTS), np.r_[IDENTITY, known.rest_pose][None]) for each in (found, known)
    )
    assert np.linalg.norm(ours - theirs, axis=2).max() < 0.07
    assert np.abs(found.rest_pose - known.rest_pose).max() < 0.3
    np.testing.assert_allclose(*([hand.axes for hand in each.hands] for each in (found, known)), atol=1e-6)


def test_a_hand_that_is_only_visual_collides(data, g1):
    def length(robot):
        return max(shape.vertices[:, 0].max() for shape in robot.linkage.shapes() if shape.link == robot.hands[0].link)

    assert length(load_robot(data / "robots/unitree_g1/g1.xml")) == pytest.approx(length(g1), abs=3e-3)


def test_a_scene_around_the_robot_and_a_missing_free_joint_change_nothing(tmp_path):
    text = (BUILT_IN / "h1.xml").read_text()
    spec = mujoco.MjSpec.from_string(text)
    spec.delete(spec.joints[0])
    crate = spec.worldbody.add_body(name="crate")
    crate.add_geom(size=[0.1] * 3), crate.add_freejoint()
    crate.explicitinertial, crate.mass, crate.inertia, crate.ipos = True, 1, [1] * 3, [0] * 3
    (tmp_path / "h1.xml").write_text(spec.to_xml())
    np.testing.assert_allclose(*(_at_rest(load_robot(each / "h1.xml")) for each in (tmp_path, BUILT_IN)), atol=1e-3)


def test_a_menagerie_name_is_a_model(data, tmp_path, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(data / "robots"))
    assert 'model = "unitree_h1"' in omni_jax.add_robot("unitree_h1", tmp_path / "mine.toml").description
    assert len(load_robot(tmp_path / "mine.toml").joint_names) == len(load_robot("unitree_h1").joint_names) == 19
    with pytest.raises(InputError, match="cannot be fetched"):
        load_robot("pal_talos")
    monkeypatch.setattr("omni_jax.robot.models.find_spec", lambda _: None)
    with pytest.raises(InputError, match='extra "menagerie"'):
        load_robot("unitree_h1")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("meshes/left_knee.stl", "meshes/gone.stl", "meshes/gone.stl is nowhere"),
        ('joint="waist_a"', 'joint="spine"', "mimics spine"),
        ('<material name="grey"/>\n', "<xacro:macro/>", "expand them"),
        ('<parent link="waist_b_link"/><child link="left', '<parent link="neck_link"/><child link="left', "2 limbs"),
        ("</robot>", "", "cannot be read"),
    ],
)
def test_a_model_that_cannot_be_used_names_its_fault(urdf, tmp_path, capsys, old, new, cause):
    (broken := urdf.with_name("broken.urdf")).write_text(urdf.read_text().replace(old, new))
    assert main(["robot", "add", str(broken), "--out", str(tmp_path / "a.toml")]) == 2
    assert cause in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def _body_origins(robot, names, qpos):
    """(frames, bodies, 3), by the solver's kinematics."""
    sites = Sites.join([robot.linkage.sites(name, [0, 0, 0]) for name in names])
    return np.asarray(
        jax.jit(lambda q: site_points(sites, link_poses(robot.linkage.tree, q)))(qpos[:, robot.linkage.columns])
    ).T


def _sampled(robot, random):
    qpos = robot.linkage.full(random_poses(robot, random, 4)[:, robot.linkage.columns])
    qpos[:, 7:] = robot.couplings.applied(qpos[:, 7:])
    return qpos


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["unitree_g1/g1.xml", "unitree_h1/h1.xml"])
@pytest.mark.parametrize("library", ["mujoco", "mujoco.mjx"])
def test_kinematics_agree_with_mujoco_and_mjx_on_the_makers_file(data, random, model, library):
    library, robot = pytest.importorskip(library), load_robot(data / "robots" / model)
    theirs, qpos = mujoco.MjModel.from_xml_path(str(data / "robots" / model)), _sampled(robot, random)
    if library is mujoco:
        state = mujoco.MjData(theirs)
        state.qpos = qpos[0]
        mujoco.mj_kinematics(theirs, state)
    else:
        theirs.geom_contype = theirs.geom_conaffinity = 0
        on_device = library.put_model(theirs)
        state = jax.jit(library.kinematics)(on_device, library.make_data(on_device).replace(qpos=qpos[0]))
    names = [theirs.body(body).name for body in range(1, theirs.nbody)]
    np.testing.assert_allclose(_body_origins(robot, names, qpos)[0], state.xpos[1:], atol=1e-5)


@pytest.mark.filterwarnings("ignore")
def test_kinematics_agree_with_pyroki_on_a_urdf(urdf, bot, random):
    pyroki, yourdfpy = pytest.importorskip("pyroki"), pytest.importorskip("yourdfpy")
    (strict := urdf.with_name("strict.urdf")).write_text(re.sub("<!--.*|<gazebo.*", "", urdf.read_text()))
    theirs, qpos = pyroki.Robot.from_urdf(yourdfpy.URDF.load(strict, load_meshes=False)), _sampled(bot, random)
    qpos[:, :7] = IDENTITY
    joints = qpos[:, [7 + bot.joint_names.index(name) for name in theirs.joints.actuated_names]]
    np.testing.assert_allclose(
        _body_origins(bot, theirs.links.names, qpos), theirs.forward_kinematics(joints)[..., 4:], atol=1e-5
    )
