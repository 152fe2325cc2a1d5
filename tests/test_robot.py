import shutil

import jax
import mujoco
import numpy as np
import pytest
from helpers import random_poses
from scipy.spatial import ConvexHull

from omni_jax import InputError, load_robot
from omni_jax.robot.enclosing import enclosing_hull
from omni_jax.robot.kinematics import link_poses
from omni_jax.robot.loading import BUILT_IN
from omni_jax.robot.mjcf import Linkage
from omni_jax.robot.patches import cut_into_patches
from omni_jax.robot.standalone import standalone_mjcf
from omni_jax.robot.tree import Sites

AWKWARD = """
<mujoco><compiler angle="degree"/><worldbody><geom type="plane" size="1 1 1"/>
  <body name="a" pos="0 0 1"><freejoint/><geom type="box" size=".1 .2 .3"/>
    <body name="welded" pos=".1 0 .2" euler="10 20 30"><geom type="capsule" size=".02 .1"/>
      <body name="b" pos="0 .1 .2" euler="40 0 10"><geom type="cylinder" size=".05 .1" pos=".1 0 0"/>
        <joint pos=".05 0 .1" axis="1 1 0" ref="20"/><joint type="slide" axis="0 1 1" ref=".1"/>
        <body name="c" pos=".3 0 0"><joint axis="0 0 1" pos="0 .1 0"/><geom type="ellipsoid" size=".02 .03 .05"/></body>
</body></body></body></worldbody></mujoco>
"""


def _body_origins_agree(linkage, qpos):
    model, data = linkage.model, mujoco.MjData(linkage.model)
    names = [model.body(body).name for body in linkage.bodies]
    sites = Sites.join([linkage.sites(name, [0.1, 0.2, 0.3]) for name in names])
    poses = np.asarray(jax.jit(link_poses)(linkage.tree, qpos[:, linkage.columns]))[:, :, sites.links]
    ours = np.einsum("ijsf,sj->fsi", poses, np.c_[sites.offsets, np.ones(len(names))])
    for frame, values in zip(ours, qpos):
        data.qpos = values
        mujoco.mj_kinematics(model, data)
        expected = [data.body(name).xpos + data.body(name).xmat.reshape(3, 3) @ [0.1, 0.2, 0.3] for name in names]
        np.testing.assert_allclose(frame, expected, atol=1e-5)
    np.testing.assert_allclose(linkage.locate(sites, qpos), ours, atol=1e-5)


@pytest.mark.parametrize("name", ["g1", "h1", "t1"])
def test_kinematics_match_mujoco(name, random):
    robot = load_robot(name)
    _body_origins_agree(robot.linkage, random_poses(robot, random, 5))


def test_kinematics_with_slides_offsets_and_stacked_joints_also_after_rewriting(g1, random):
    model = mujoco.MjModel.from_xml_string(AWKWARD)
    rewritten = mujoco.MjModel.from_xml_string(standalone_mjcf(model))
    qpos = random_poses(g1, random, 5)[:, :10]
    _body_origins_agree(Linkage.of(model), qpos)
    for before, after in zip(Linkage.of(model).shapes(), Linkage.of(rewritten).shapes(), strict=True):
        np.testing.assert_allclose(before.vertices, after.vertices, atol=1e-6)
    np.testing.assert_allclose(*(Linkage.of(each).tree.parent_from_link for each in (model, rewritten)), atol=1e-6)


def test_a_held_joint_welds_its_bodies_at_its_value(g1, random):
    qpos = random_poses(g1, random, 5)[:, :10]
    for joint in range(3):
        linkage = Linkage.of(mujoco.MjModel.from_xml_string(AWKWARD), {joint: 0.4})
        whole = linkage.full(qpos[:, linkage.columns])
        assert (linkage.tree.dofs, {*whole[:, 7 + joint]}) == (8, {0.4})
        _body_origins_agree(linkage, whole)


def test_the_h1_has_the_kinematics_of_another_published_model(data):
    theirs = Linkage.of(mujoco.MjModel.from_xml_path(str(data / "robots/unitree_h1/h1.xml")))
    np.testing.assert_allclose(load_robot("h1").linkage.tree.parent_from_link, theirs.tree.parent_from_link, atol=1e-4)


def _support(shapes, link, directions):
    return np.max([(s.vertices @ directions).max(axis=0) + s.radius for s in shapes if s.link == link], axis=0)


def _directions(random):
    directions = random.normal(size=(3, 2000))
    return directions / np.linalg.norm(directions, axis=0)


def test_patches_cover_each_link_exactly(g1, random):
    directions = _directions(random)
    for shapes in (g1.linkage.shapes(), Linkage.of(mujoco.MjModel.from_xml_string(AWKWARD)).shapes()):
        patches = cut_into_patches(shapes)
        reach = np.einsum("xpgv,xd->pgvd", patches.vertices, directions).max(axis=2) + patches.radii[..., None]
        for link in set(patches.links):
            ours = reach[:, np.equal(patches.links, link)].max(axis=(0, 1))
            np.testing.assert_allclose(ours, _support(shapes, link, directions), atol=1e-9)


@pytest.mark.parametrize(("name", "makers"), [("g1", "g1_rev_1_0"), ("t1", "t1")])
def test_built_in_robots_have_the_makers_figures_and_enclose_their_shapes(data, random, name, makers):
    ours = load_robot(name).linkage
    theirs = Linkage.of(mujoco.MjModel.from_xml_path(str(data / f"robots/hulls/{makers}.xml")))
    np.testing.assert_allclose(ours.tree.parent_from_link, theirs.tree.parent_from_link, atol=1e-6)
    np.testing.assert_allclose(ours.model.jnt_range, theirs.model.jnt_range)
    for figure in ("body_mass", "body_inertia", "body_ipos"):
        jointed = (getattr(each.model, figure)[each.model.jnt_bodyid] for each in (ours, theirs))
        np.testing.assert_allclose(*jointed, atol=1e-6)
    directions, our_shapes, their_shapes = _directions(random), ours.shapes(), theirs.shapes()
    for link in {shape.link for shape in their_shapes}:
        assert (_support(our_shapes, link, directions) > _support(their_shapes, link, directions) - 1e-4).all()


def test_a_simplified_hull_encloses_closely_with_few_vertices(random):
    points = _directions(random).T * [0.03, 0.05, 0.1]
    vertices = enclosing_hull(points)
    planes = ConvexHull(vertices).equations
    assert (points @ planes[:, :3].T + planes[:, 3]).max() <= 0
    directions = _directions(random)
    assert ((vertices @ directions).max(axis=0) - (points @ directions).max(axis=0)).max() < 1e-3
    assert len(vertices) < 400


@pytest.fixture
def edited(tmp_path):
    def write(old, new, **options):
        shutil.copy(BUILT_IN / "g1.xml", tmp_path)
        (tmp_path / "mine.toml").write_text((BUILT_IN / "g1.toml").read_text().replace(old, new), **options)
        return tmp_path / "mine.toml"

    return write


def test_a_toml_saved_on_windows_loads(edited, g1):
    robot = load_robot(edited("1.32", "1.4", encoding="utf-8-sig", newline="\r\n"))
    assert (robot.name, robot.height) == ("mine", 1.4)
    np.testing.assert_array_equal(robot.speed_limits, g1.speed_limits)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('body = "pelvis"', 'body = "hips"', "no body 'hips'; it has pelvis"),
        ("left_knee = ", "left_kne = ", "lacks left_knee"),
        ("[rest_pose]", "[rest_poses]", "unknown key 'rest_poses'"),
        ('"*_knee_*" = 20', '"*_nee_*" = 20', "matches no joint"),
        ("height = 1.32", "height = 132", "height must be"),
        ("height = 1.32", 'height = 1.32\nheld = ["neck*"]', "held 'neck.' matches no joint"),
        ("height = 1.32", 'height = 1.32\nsolid = ["head"]', "no body 'head'"),
        ('"g1.xml"', '"none.xml"', "none.xml does not exist"),
    ],
)
def test_a_wrong_toml_names_its_fault(edited, old, new, message):
    with pytest.raises(InputError, match=message):
        load_robot(edited(old, new))
