"""Users' terms, through the public API."""

import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
import trimesh
from helpers import mesh_of, run_page
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax import InputError, Settings, cost, equality, inequality, residuals
from omni_jax.motion import synthetic
from omni_jax.pipeline.job import prepare
from omni_jax.pipeline.retarget import load_inputs
from omni_jax.residuals.binding import fingerprint
from omni_jax.robot.kinematics import link_poses
from omni_jax.solvers.banded.linearize import values_of

BOX = mesh_of(trimesh.creation.box(synthetic.BOX_SIZE))
LEVEL = 0.1


def below(frame, *, height):
    return height - frame.base[0][2]


def wrist_jerks(first, middle, last):
    return (first.keypoint("left_wrist") - 2 * middle.keypoint("left_wrist") + last.keypoint("left_wrist")) * 900


def root_of_data(frame):
    return jnp.sqrt(frame.data) * frame.joints("waist_yaw_joint")


def _kit(**changes):
    """One program serves all these tests: each term does nothing until it is replaced by one with other numbers."""
    idle = {
        "below": inequality(below, unit="m", height=2.0),
        "wrist_jerks": cost(wrist_jerks, 0.0),
        "root_of_data": cost(root_of_data, 0.0, data=np.ones(75)),
        "keypoints": residuals.keypoint_position(0.0),
        "link": residuals.link_orientation("left_wrist_yaw_link", weight=0.0),
        "balance": residuals.centre_of_mass_over_support(margin=-5),
        "root": residuals.minimum_root_height(0.0),
        "corners": residuals.sole_corners_on_support(0.0, always=True),
        "level": residuals.level_soles(0.0),
        "heading": residuals.base_heading(0, weight=0.0),
        "locked": residuals.locked_joints("right_wrist_*", frames=range(1)),
    }
    return [*(idle | changes).values()]


@pytest.fixture(scope="module")
def solve(walk):
    return lambda **changes: omni_jax.retarget(walk, terms=_kit(**changes), self_collision=False)


@pytest.fixture(scope="module")
def idle(solve):
    return solve()


def _poses(result, body):
    states = result.robot.linkage.body_states(result.qpos)[:, result.robot.linkage.model.body(body).id]
    return states[:, :3], Rotation.from_quat(states[:, 3:7], scalar_first=True)


def _centres(robot, qpos):
    model = robot.linkage.model
    return model.body_mass @ robot.linkage.body_states(qpos)[..., 7:] / mujoco.mj_getTotalmass(model)


def _soles(result):
    return result.robot.linkage.locate(result.robot.undersides, result.qpos)


def test_an_inequality_holds_in_its_frames_and_is_reported(solve, idle, tmp_path):
    result = solve(below=inequality(below, unit="m", height=0.62, frames=range(20, 40)))
    assert result.feasible
    assert result.qpos[20:40, 2].max() <= 0.621 < idle.qpos[:, 2].min()
    np.testing.assert_allclose(result.qpos[60:, 2], idle.qpos[60:, 2], atol=3e-3)
    result.save(tmp_path / "a.npz")
    loaded = omni_jax.load_result(tmp_path / "a.npz")
    assert loaded.settings.lost_terms == ("below", "wrist_jerks", "root_of_data")
    assert len(next(check for check in loaded.checks if check.name == "below").misses) == 75


@pytest.mark.slow
def test_an_impossible_constraint_is_marked_with_its_frames_and_amounts(solve):
    result = solve(root=residuals.minimum_root_height(0.95, frames=range(70, 75)))
    missed = {check.name: check for check in result.checks if len(check.failing_frames)}
    assert not result.feasible
    assert missed
    heights = next(check for check in result.checks if check.name == "minimum_root_height").misses
    np.testing.assert_allclose(heights[70:], np.maximum(0.95 - result.qpos[70:, 2], 0), atol=1e-5)


def test_a_cost_on_three_frames_acts_and_is_reported_for_each_frame(solve, idle):
    result = solve(wrist_jerks=cost(wrist_jerks, 0.05))
    before, after = (np.square(900 * np.diff(each.keypoints[:, 7], 2, axis=0)).sum(axis=1) for each in (idle, result))
    assert after.mean() < 0.3 * before.mean()
    np.testing.assert_allclose(result.term_costs["wrist_jerks"], np.r_[0, 0, 0.05 * after], atol=1e-3)
    assert sum(each.mean() for each in result.term_costs.values()) == pytest.approx(result.history[-1, 0], rel=1e-4)


def test_a_nan_names_its_term_and_frame_unless_the_term_does_not_apply_there(solve):
    data = np.where(np.arange(75) == 31, -1.0, 1.0)
    with pytest.raises(InputError, match=r"'root_of_data'.*NaN.*frame 31"):
        solve(root_of_data=cost(root_of_data, data=data))
    assert solve(root_of_data=cost(root_of_data, data=data, frames=range(31))).feasible


def _keypoint_error(result):
    return np.linalg.norm(result.keypoints - result.human_keypoints, axis=2).mean()


def _wrist_turn(result):
    return _poses(result, "left_wrist_yaw_link")[1].magnitude().mean()


def _corner_height(result):
    return np.abs(_soles(result)[..., 2].reshape(-1, 2, 4)[result.planted]).mean()


def _sole_tilt(result):
    return np.ptp(_soles(result)[..., 2].reshape(-1, 2, 4), axis=2).mean()


def _off_twenty_degrees(result):
    return np.abs(_poses(result, "pelvis")[1].as_euler("ZYX", degrees=True)[:, 0] - 20).mean()


def _outside_soles(result):
    def distance(centre, corners, planted):
        edges = ConvexHull(corners.reshape(2, 4, 3)[planted].reshape(-1, 3)[:, :2]).equations
        return max((edges @ np.r_[centre[:2], 1]).max(), 0)

    frames = zip(_centres(result.robot, result.qpos), _soles(result), result.planted)
    return max(distance(*frame) for frame in frames if frame[2].any())


@pytest.mark.parametrize(
    ("key", "term", "measure", "share"),
    [
        ("keypoints", residuals.keypoint_position(100.0), _keypoint_error, 0.95),
        ("link", residuals.link_orientation("left_wrist_yaw_link"), _wrist_turn, 0.2),
        ("balance", residuals.centre_of_mass_over_support(), _outside_soles, 0.02),
        ("corners", residuals.sole_corners_on_support(always=True), _corner_height, 0.7),
        ("level", residuals.level_soles(50.0), _sole_tilt, 0.3),
        ("heading", residuals.base_heading(20), _off_twenty_degrees, 0.2),
        ("locked", residuals.locked_joints("right_wrist_*"), lambda each: np.abs(each.joints[:, -3:]).max(), 0.05),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_ready_term_does_what_it_says(solve, idle, key, term, measure, share):
    result = solve(**{key: term})
    assert result.feasible
    assert measure(result) < share * measure(idle)


@pytest.fixture(scope="module")
def carry(clip):
    far = np.array([40.0, 0, 0])
    return omni_jax.motion_from_joints(
        clip.joints[110:150] + far, 30, object_poses=clip.box_poses[110:150] + np.r_[far, 0, 0, 0, 0]
    )


def test_a_frame_shows_the_results_world(carry, g1):
    def everything(before, now):
        point, base = now.position("torso_link", (0.1, 0, 0.2)), now.base[0]
        turn, time = now.rotation("torso_link")[:, 0], jnp.array([before.time, now.time, now.data["a"]])
        return jnp.stack([point, turn, base, now.centre_of_mass, before.human("pelvis"), now.object[0], time])

    term = cost(everything, data=lambda motion: {"a": np.arange(len(motion.positions)) * 2.0})
    job = prepare(*load_inputs(carry, g1, BOX, None, 30), Settings(terms=(term,)))
    start = job.problem.start
    seen = values_of(job.problem.terms[-1], link_poses(job.problem.tree, start), start[:, 7:])[7].reshape(7, 3)
    qpos = start[7:8] + np.r_[job.scaled.origin, np.zeros(33)]
    torso = g1.linkage.body_states(qpos)[0, g1.linkage.model.body("torso_link").id]
    turn = Rotation.from_quat(torso[3:7], scalar_first=True)
    robot = [torso[:3] + turn.apply([0.1, 0, 0.2]), turn.apply([1, 0, 0]), qpos[0, :3], _centres(g1, qpos)[0]]
    clip = [job.scaled.keypoints[6, 0], job.scaled.object_tracks[0][7, :3], [6 / 30, 7 / 30, 14]]
    np.testing.assert_allclose(seen, robot + clip, atol=2e-5)


def hand_over_box(frame):
    return frame.keypoint("left_wrist")[:2] - frame.object[0][:2] - jnp.array([-0.1, 0.3])


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["framewise", "banded", "jaxls"])
def test_an_equality_follows_the_object_in_variants(carry, tmp_path, solver):
    terms = [equality(hand_over_box, frames=range(20, 40))]
    variants = [omni_jax.Variant(left=0.05), omni_jax.Variant(forward=0.05)]
    options = {"solver": solver, "terms": terms, "chunk": 2, "self_collision": False, "dynamics": False}
    dataset = omni_jax.augment(carry, tmp_path, variants, object=BOX, **options)
    results = [*dataset.results(infeasible=True)]
    assert [(each.variant, each.settings.solver) for each in results[1:]] == [(each, solver) for each in variants]
    for result in results:
        offsets = result.keypoints[22:, 7, :2] - result.object_poses[22:, :2]
        np.testing.assert_allclose(offsets - [-0.1, 0.3], 0, atol=2e-3)


def scaled_by_a_global(frame):
    return LEVEL * frame.base[0]


def test_a_fingerprint_changes_with_all_that_a_term_depends_on(g1, walk, monkeypatch):
    terms = [
        cost(scaled_by_a_global),
        cost(scaled_by_a_global, 2.0),
        cost(lambda before, now: before.human("pelvis"), name="a"),
        cost(lambda before, now: now.human("pelvis"), name="a"),
        inequality(below, height=0.5),
        inequality(below, height=0.6),
        cost(root_of_data, data=np.ones(75)),
        cost(root_of_data, data=np.zeros(75)),
    ]
    prints = [fingerprint(term, g1, walk) for term in terms]
    assert fingerprint(cost(scaled_by_a_global), g1, walk) == prints[0]
    monkeypatch.setitem(globals(), "LEVEL", 0.2)
    assert len({*prints, fingerprint(terms[0], g1, walk)}) == len(terms) + 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cost(lambda: 0.0, name="mine"), "one, two or three frames"),
        (lambda: cost(lambda f: None, name="mine"), "no values"),
        (lambda: cost(lambda f: f.planted > 0, name="mine"), "must return floats"),
        (lambda: cost(lambda f: f.soles - jnp.ones(2), name="mine"), "shapes"),
        (lambda: cost(lambda f: f.position("nose"), name="mine"), "no link 'nose'.*pelvis"),
        (lambda: cost(lambda f: f.joints("tail*"), name="mine"), "matches no joint"),
        (lambda: cost(lambda f: f.object[0], name="mine"), "clip has none"),
        (lambda: cost(lambda f: 0.0 if f.time > 1 else 1.0, name="mine"), "raised TracerBoolConversionError"),
        (lambda: cost(root_of_data, name="mine", data=np.ones(3)), r"shape \(3,\).*75 frames"),
        (lambda: cost(below, -1, name="mine"), "zero or more"),
        (lambda: cost(below, name="mine", height=np.nan), "height is NaN"),
        (lambda: cost(wrist_jerks, name="mine", frames=range(80, 90)), "applies nowhere"),
        (lambda: cost(wrist_jerks, name="mine", frames=(1, 5)), "must be a range"),
        (lambda: [cost(wrist_jerks, name="mine")] * 2, "name of its own"),
        (lambda: omni_jax.Graph(lambda base, joints: [], name="mine"), "jaxls"),
    ],
)
def test_a_bad_term_is_named(walk, g1, make, message):
    with pytest.raises(InputError, match=message) as error:
        omni_jax.retarget(walk, robot=g1, terms=make())
    assert "'mine'" in str(error.value)


@pytest.mark.parametrize("name", ["touch", "joint limits", "leg anchor"])
def test_a_term_may_not_take_the_name_of_a_built_in_one_even_of_variants(walk, name):
    with pytest.raises(InputError, match="another name"):
        omni_jax.retarget(walk, terms=[cost(wrist_jerks, name=name)])


def test_a_terms_annotations_are_not_evaluated():
    def step(before: OnlyForTypeCheckers, now: OnlyForTypeCheckers):
        return now.joints - before.joints

    assert cost(step).span == 2


@pytest.mark.slow
def test_the_manuals_terms_solve(tmp_path):
    result = run_page("terms.md", tmp_path)["result"]
    assert result.feasible
    assert result.keypoints[30:60, 7, 2].max() < 0.701
