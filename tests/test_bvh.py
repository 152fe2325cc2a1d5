"""BVH files: reading them, and finding the body in them."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from helpers import keypoints, mean_distance
from hypothesis import given
from hypothesis import strategies as st
from rigs import bvh_text, human
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax import InputError
from omni_jax.cli.main import main
from omni_jax.geometry.poses import unit
from omni_jax.motion.anatomy import find_limbs
from omni_jax.motion.bvh import END_SITE, read_bvh
from omni_jax.motion.rig import Rig
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.robot.tree import Sites

ORDERS = ["".join(each) for each in permutations("XYZ")]
Z_UP = Rotation.from_euler("x", 90, degrees=True)
LIMBS = KEYPOINTS[1:]
REAL = {  # the left thigh and upper arm
    "bandai_kick_normal_001": ("UpperLeg_L", "UpperArm_L"),
    "bvhtoolbox_freebvh": ("mixamorig:LeftUpLeg", "mixamorig:LeftArm"),
    "bvhtoolbox_mocapbank": ("LeftHip", "LeftShoulder"),
    "cmu_12_01_walk": ("LeftUpLeg", "LeftArm"),
    "lafan1_walk_60s": ("LeftUpLeg", "LeftArm"),
    "pybvh_test1_zup": ("LeftUpLeg", "LeftArm"),
    "soma_pick_up_A508": ("LeftLeg", "LeftArm"),
    "xsens_walk": ("LeftHip", "LeftShoulder"),
}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load(text, encoding="utf-8", newline="\n", **options):
        path = tmp_path_factory.mktemp("bvh") / "a.bvh"
        path.write_text(text, encoding=encoding, newline=newline)
        return omni_jax.load_motion(path, **options)

    return load


@pytest.fixture(scope="module")
def plain(load):
    return load(bvh_text(human(), 30))


def _assert_same(motion, other, names=KEYPOINTS):
    np.testing.assert_allclose(motion.keypoints(names), other.keypoints(names), atol=1e-4)
    np.testing.assert_allclose(motion.axes, other.axes, atol=1e-3)


def test_a_walk_has_its_left_on_the_left_and_its_thumbs_forward(plain):
    rig = human()
    truth = rig.positions[:, [rig.names.index(name) for name in LIMBS]] @ Z_UP.as_matrix().T
    np.testing.assert_allclose(plain.keypoints(LIMBS), truth, atol=1e-5)
    forward = unit(truth[-1, 0] - truth[0, 0])
    assert np.cross(forward, np.subtract(*plain.keypoints(["left_wrist", "right_wrist"])[0]))[2] > 0.3
    assert (plain.axes[:, :2, 1] @ forward).min() > 0.3
    assert (plain.axes[:, 4, 0] @ forward).min() > 0.95
    assert plain.height == pytest.approx(1.8, abs=0.08)


@given(
    orders=st.lists(st.sampled_from(ORDERS), min_size=1, max_size=3),
    metres=st.sampled_from([1, 0.01, 0.001, 0.0254, 0.0254 / 0.45]),
    turn=st.sampled_from([None, Z_UP]),
    all_positions=st.booleans(),
    case=st.sampled_from([str, str.upper, str.lower]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    fps=st.sampled_from([30, 60, 120]),
)
def test_how_a_file_is_saved_does_not_change_the_motion(
    load, plain, orders, metres, turn, all_positions, case, newline, encoding, fps
):
    text = bvh_text(human(fps=fps), fps, orders=orders, metres=metres, turn=turn, all_positions=all_positions)
    motion = load(case(text), encoding, newline)
    assert motion.fps == fps
    _assert_same(motion.resampled(30), plain)


def _naming(pattern, sides, **parts):
    return lambda part, side: pattern.format(
        side=dict(zip(("left", "right"), sides)).get(side, ""), part=parts.get(part, part)
    )


_FINGERS = [
    (f"{side}{n}", f"{side}_wrist", (0.09 * sign, 0, z))
    for side, sign in (("left", 1), ("right", -1))
    for n, z in enumerate((-0.03, 0, 0.03))
]
STYLES = {
    "game engine, with twist leaves and IK targets": {
        "names": _naming("{part}_{side}", "lr", hip="thigh", knee="calf", ankle="foot", toe="ball", wrist="hand"),
        "extras": [
            *((f"twist_{s}", f"{s}_shoulder", (0.15 * sign, 0, 0)) for s, sign in (("left", 1), ("right", -1))),
            ("ik_foot_root", "pelvis", (0, -0.95, 0)),
            ("ik_foot_l", "ik_foot_root", (0.1, 0.08, 0)),
            ("ik_foot_r", "ik_foot_root", (-0.1, 0.08, 0)),
        ],
    },
    "spaces in names": {"names": _naming("Bip01 {side} {part}", "LR", ankle="Foot", wrist="Hand")},
    "twist joints in line": {"twists": ("knee", "ankle", "elbow", "wrist")},
    "twist joints and no names": {"names": lambda part, side: "j", "twists": ("knee", "wrist"), "extras": _FINGERS},
    "japanese": {
        "names": _naming("{side}{part}", "左右", hip="足", knee="ひざ", ankle="足首", elbow="ひじ", wrist="手首")
    },
    "a staff and a tail": {
        "extras": [
            ("staff", "right_wrist", (-0.1, 0, 0)),
            ("staff tip", "staff", (0, 0, 1.2)),
            *((f"tail{n}", f"tail{n - 1}" if n else "pelvis", (0, -0.1, -0.3)) for n in range(4)),
        ]
    },
    "sides named the wrong way round": {"names": _naming("{side}{part}", ("Right", "Left"))},
}


@pytest.mark.parametrize("style", STYLES)
def test_the_body_is_found_in_skeletons_of_other_styles(load, plain, style):
    motion = load(bvh_text(human(**STYLES[style]), 30))
    _assert_same(motion, plain)
    assert any("swapped" in note for note in motion.notes) == ("wrong way" in style)


@pytest.mark.parametrize("end", [(0, 0, 0), (0, -0.07, 0)])
def test_a_foot_with_no_toe_gets_one(load, plain, end):
    extras = [(f"{side}{END_SITE}", f"{side}_ankle", end) for side in ("left", "right")]
    motion = load(bvh_text(human(without=["toe"], extras=extras), 30))
    assert mean_distance(*(each.keypoints(["left_toe", "right_toe"]) for each in (motion, plain))) < 0.02


def test_a_pose_for_calibration_is_replaced_and_the_other_frames_keep_their_times(load, plain):
    lines, t_pose = (bvh_text(human(swing=swing), 30).splitlines() for swing in (1, 0))
    lines[-61] = t_pose[-61]
    motion = load("\n".join(lines))
    _assert_same(motion.at(slice(1, None)), plain.at(slice(1, None)))
    assert np.abs(motion.keypoints(LIMBS)[0] - plain.keypoints(LIMBS)[0]).max() < 0.02


def test_a_skeleton_in_no_known_unit_is_scaled_to_a_human_and_units_override(load, plain):
    text = bvh_text(human(), 30, metres=1e-5)
    assert load(text).height == pytest.approx(1.7)
    _assert_same(load(text, units=1e-5), plain)


def _twice(rig):
    count = len(rig.names)
    parents = (*rig.parents, *(parent + count * (parent >= 0) for parent in rig.parents))
    names = (*rig.names, *(f"other_{name}" for name in rig.names))
    return Rig(
        names, parents, np.concatenate([rig.positions, rig.positions + np.array([2, 0, 0])], 1), rig.rotations * 2
    )


def test_two_people_in_a_file_are_named_and_a_joint_map_chooses_one(load, plain, tmp_path):
    text = bvh_text(_twice(human()), 30)
    with pytest.raises(InputError, match=r"more than four limbs.*other_left_ankle.*--joint-map"):
        load(text)
    (tmp_path / "map.toml").write_text("".join(f'{name} = "OTHER_{name}"\n' for name in LIMBS if "toe" not in name))
    moved = load(text, joint_map=tmp_path / "map.toml").keypoints(KEYPOINTS) - plain.keypoints(KEYPOINTS)
    np.testing.assert_allclose(moved, np.broadcast_to([2, 0, 0], moved.shape), atol=1e-4)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('left_nee = "left_knee"', "no keypoint 'left_nee'"),
        ('left_knee = "LeftShin"', "'LeftShin' is not the name of one joint"),
        ('left_knee = "right_knee"', "do not follow one another"),
        ("\n".join(f'{a} = "{b}"' for a, b in zip(LIMBS, LIMBS[7:] + LIMBS[:7])), "other way round"),
    ],
)
def test_a_wrong_joint_map_names_its_fault(load, tmp_path, lines, cause):
    (tmp_path / "map.toml").write_text(lines)
    with pytest.raises(InputError, match=cause):
        load(bvh_text(human(), 30), joint_map=tmp_path / "map.toml")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-3000], "cut short"),
        (lambda text: text.replace("Zposition", "Zpos", 1), "'Zpos', which is no part"),
        (lambda text: text.replace(" Yrotation", "", 1), "pelvis does not list its 6 channels"),
        (lambda text: text[:400], "no MOTION"),
        (lambda text: text.replace("}", "", 1), "brace is not closed"),
        (lambda text: text.replace("50.000000", "-1.#IND00", 1), "'-1.#IND00', which is not a number"),
        (lambda text: text.replace("50.000000", "nan", 1), "NaN or infinite in 1 of 61 frames"),
        (lambda text: text.replace("Frames: 61", "Frames: 900000000"), "over the limit"),
        (lambda text: text.replace("Time: 0.0333333", "Time: 0"), "--source-fps"),
        (lambda text: bvh_text(human(without=["shoulder", "elbow", "wrist"]), 30), "no two legs and two arms"),
        (lambda text: bvh_text(human(lambda *_: "j", swing=0, without=["toe"]), 30), "which side is the left"),
    ],
)
def test_a_damaged_or_unclear_file_names_its_fault(load, damage, cause):
    with pytest.raises(InputError, match=cause):
        load(damage(bvh_text(human(), 30)))


@pytest.mark.parametrize("name", REAL)
def test_real_files_are_understood_with_their_names_and_without(data, name):
    rig, _ = read_bvh(data / f"motions/{name}.bvh")
    joints = find_limbs(rig, {})
    assert (rig.names[joints["left_hip"]], rig.names[joints["left_shoulder"]]) == REAL[name]
    nameless = find_limbs(replace(rig, names=tuple(END_SITE * each.endswith(END_SITE) for each in rig.names)), {})
    assert max(rig.distance(joints[key], nameless[key]) for key in LIMBS) < 0.06 * rig.distance(
        joints["left_hip"], joints["left_ankle"]
    )
    motion = omni_jax.load_motion(data / f"motions/{name}.bvh")
    assert 1.4 < motion.height < 1.9
    assert abs(np.percentile(motion.keypoints(["left_toe"])[..., 2], 20)) < 0.08


def _clip(data, name):
    return {"path": data / f"motions/{name}.bvh", "end": 4.5}


@pytest.mark.parametrize("name", REAL)
def test_real_files_retarget_with_each_limb_on_its_own(data, name):
    result = omni_jax.retarget(omni_jax.load_motion(**_clip(data, name)))
    assert result.feasible
    assert np.linalg.norm(keypoints(result) - result.human_keypoints, axis=2).mean(axis=0).max() < 0.1


@pytest.mark.parametrize("fps", [24, 100])
def test_a_real_walk_saved_in_another_way_gives_the_same_trajectory(data, tmp_path, capsys, fps):
    rig, given = read_bvh(data / "motions/xsens_walk.bvh")
    frames = np.round(np.arange(2, 6.2, 1 / fps) * given).astype(int)
    other = Rig(rig.names, rig.parents, rig.positions[frames] / 100, tuple(each[frames] for each in rig.rotations))
    text = bvh_text(other, fps, orders=ORDERS, metres=0.0254, turn=Z_UP).upper()
    (tmp_path / "other.BVH").write_text(text, newline="\r\n")
    assert main(f"retarget {tmp_path}/other.BVH --end 4 --out {tmp_path}/a.npz".split()) == 0
    assert "left leg LEFTHIP > LEFTKNEE > LEFTANKLE > LEFTTOE" in capsys.readouterr().out
    result = omni_jax.load_result(tmp_path / "a.npz")
    original = omni_jax.retarget(omni_jax.load_motion(data / "motions/xsens_walk.bvh", start=2, end=6))
    assert (result.fps, len(result.qpos)) == (30, 121)
    assert mean_distance(keypoints(result), keypoints(original)) < 5e-3


def test_a_t_pose_has_straight_wrists_and_flat_feet(load):
    result = omni_jax.retarget(load(bvh_text(human(swing=0), 30)))
    joints = dict(zip(result.robot.joint_names, result.joints[30]))
    assert max(abs(value) for name, value in joints.items() if "wrist" in name) < 0.3
    assert omni_jax.evaluate(result).sole_tilt_deg < 1


def test_the_sources_wrist_and_ankle_turn_the_robots(plain):
    turned = plain.axes.copy()
    for part, angle in ((0, 1.0), (2, 0.3)):
        turned[:, part, 1] = Rotation.from_rotvec(angle * turned[:, part, 0]).apply(turned[:, part, 1])
    in_the_air = plain.positions + np.outer(np.sin(np.arange(61) / 60 * np.pi), [0, 0, 1])[:, None]
    results = [omni_jax.retarget(replace(plain, positions=in_the_air, axes=axes)) for axes in (plain.axes, turned)]
    sites = Sites(results[0].robot.oriented[0], np.zeros((5, 3)))
    before, after = (each.robot.linkage.site_poses(sites, each.qpos)[30, :, :, :3] for each in results)
    hand, other_hand, foot = Rotation.from_matrix(after @ before.mT).magnitude()[:3]
    assert (hand > 0.7, other_hand < 0.05, foot > 0.1) == (True, True, True)


@pytest.mark.parametrize("start", [15.5, 69])
def test_a_take_that_is_cut_to_start_lying_down_gives_the_same_motion(data, start):
    path = data / "motions/lafan1_fallAndGetUp1_subject1.bvh"
    early, late = (
        omni_jax.retarget(omni_jax.load_motion(path, start=each, end=start + 3)) for each in (start - 1.5, start)
    )
    assert late.human_keypoints[0, 0, 2] < 0.25
    assert (early.feasible, late.feasible) == (True, True)
    assert mean_distance(keypoints(early)[60:], keypoints(late)[15:]) < 0.01
    assert mean_distance(keypoints(late), late.human_keypoints) < 0.08
