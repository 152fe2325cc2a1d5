"""SMPL parameters. The real models are licensed, so these tests make up their own in the same layout."""

import os
import pickle

import numpy as np
import pytest
from helpers import keypoints, mean_distance
from scipy.sparse import csc_matrix
from scipy.spatial.transform import Rotation

import omni_jax
from omni_jax import InputError, load_motion
from omni_jax.motion.body_model import BODY_PARENTS, JOINT_COUNTS, mean_joints
from omni_jax.motion.skeletons import KEYPOINTS, SMPL

LIMBS = KEYPOINTS[1:]
JOINTS = [SMPL.keypoints[name] for name in LIMBS]
UPRIGHT = Rotation.from_euler("x", 90, degrees=True)


def made_up_model(kind, random):
    """Each joint is the middle of two vertices."""
    rest, parents = list(mean_joints(kind)), list(BODY_PARENTS)
    for parent in {"SMPL": [20, 21], "SMPL-H": [], "SMPL-X": [15] * 3}[kind]:
        rest, parents = [*rest, 1.1 * rest[parent]], [*parents, parent]
    for wrist, sign in ((20, 1), (21, -1)) if kind != "SMPL" else ():
        for z in (0.03, 0.01, -0.03, -0.01, 0.05):
            parents += [wrist, len(parents), len(parents) + 1]
            rest += [rest[wrist] + [sign * x, 0, z] for x in (0.09, 0.12, 0.14)]
    spread = 0.02 * random.normal(size=(len(rest), 3))
    return {
        "v_template": np.vstack([rest + spread, rest - spread]),
        "shapedirs": 0.003 * random.normal(size=(2 * len(rest), 3, 400 if kind == "SMPL-X" else 16)),
        "J_regressor": np.hstack([np.eye(len(rest))] * 2) / 2,
        "kintree_table": np.array([parents, range(len(rest))]),
    }


def made_up_clip(kind, random):
    poses = 0.15 * random.normal(size=3 * JOINT_COUNTS[kind]) + np.linspace(0, 0.1, 12)[:, None]
    poses[:, :3], poses[:, [12, 15]] = UPRIGHT.as_rotvec(), 0.5
    shift = np.linspace([1, 2, 1.02], [1.2, 2, 1.02], 12)
    return {"poses": poses, "trans": shift, "betas": random.normal(size=16), "gender": "female", "mocap_framerate": 60}


def _posed(model, clip):
    """By 4 × 4 matrices, down the model's own tree."""
    rest = model["J_regressor"] @ (model["v_template"] + model["shapedirs"][..., :16] @ clip["betas"])
    world = np.tile(np.eye(4), (len(rest), len(clip["poses"]), 1, 1))
    for joint, parent in enumerate(model["kintree_table"][0]):
        world[joint, :, :3, :3] = Rotation.from_rotvec(clip["poses"][:, 3 * joint : 3 * joint + 3]).as_matrix()
        world[joint, :, :3, 3] = rest[joint] - (rest[parent] if joint else -clip["trans"])
        world[joint] = world[parent] @ world[joint] if joint else world[joint]
    return world[..., :3, 3].swapaxes(0, 1)


@pytest.mark.parametrize(
    ("kind", "file"),
    [("SMPL-X", "smplx/SMPLX_FEMALE.npz"), ("SMPL-H", "smplh/female/model.npz"), ("SMPL", "smpl/SMPL_FEMALE.npz")],
)
def test_a_body_model_gives_exact_joints_and_is_found_in_its_folder(tmp_path, random, kind, file):
    model, clip = made_up_model(kind, random), made_up_clip(kind, random)
    for name, arrays in ((file, model), (file.replace("FE", "").replace("fe", ""), made_up_model(kind, random))):
        (tmp_path / "models" / name).parent.mkdir(parents=True, exist_ok=True)
        np.savez(tmp_path / "models" / name, **arrays, part2num=np.array({}))
    np.savez(tmp_path / "a.npz", **clip | {"gender": b"female", "markers": np.array([{}], object)})
    motion, expected = load_motion(tmp_path / "a.npz", body_model=tmp_path / "models"), _posed(model, clip)
    assert (motion.fps, motion.notes[0].startswith(f"{kind} parameters with the body model")) == (60, True)
    np.testing.assert_allclose(motion.keypoints(LIMBS), expected[:, JOINTS], atol=1e-9)
    if kind != "SMPL":
        np.testing.assert_allclose(
            motion.positions[:, motion.skeleton.knuckles[1]], expected[:, [-15, -12, -9]], atol=1e-9
        )


def test_the_joints_are_those_of_the_smplx_package(tmp_path, random):
    smplx, torch = pytest.importorskip("smplx"), pytest.importorskip("torch")
    model, clip = made_up_model("SMPL-X", random), made_up_clip("SMPL-X", random)
    np.savez(tmp_path / "model.npz", **model)
    np.savez(tmp_path / "a.npz", **clip)
    arrays = [np.tile(clip["betas"], (12, 1)), clip["poses"], model["v_template"], model["shapedirs"][..., :16]]
    arrays += [np.zeros((54 * 9, 330)), model["J_regressor"], model["kintree_table"][0], np.full((110, 55), 1 / 55)]
    _, joints = smplx.lbs.lbs(*map(torch.from_numpy, arrays))
    motion = load_motion(tmp_path / "a.npz", body_model=tmp_path / "model.npz")
    np.testing.assert_allclose(motion.keypoints(LIMBS), joints.numpy()[:, JOINTS] + clip["trans"][:, None], atol=1e-6)


class _Chumpy:
    def __init__(self, x):
        self.x = x


class _Payload:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickled_model_is_read_without_running_it(tmp_path, random, protocol):
    model, clip = made_up_model("SMPL", random), made_up_clip("SMPL", random)
    held = {
        "shapedirs": _Chumpy(np.asfortranarray(model["shapedirs"])),
        "J_regressor": csc_matrix(model["J_regressor"]),
    }
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model | held | {"bs_type": _Payload(tmp_path / "ran")}, protocol))
    np.savez(tmp_path / "a.npz", **clip)
    motion = load_motion(tmp_path / "a.npz", body_model=tmp_path / "model.pkl")
    np.testing.assert_allclose(motion.keypoints(LIMBS), _posed(model, clip)[:, JOINTS], atol=1e-9)
    assert not (tmp_path / "ran").exists()


def test_without_a_model_the_mean_skeleton_is_used_at_the_given_height_and_the_notes_say_so(tmp_path, random):
    clip = made_up_clip("SMPL-X", random)
    split = {"root_orient": clip["poses"][:, :3], "pose_body": clip["poses"][:, 3:66], "mocap_frame_rate": 120.0}
    np.savez(tmp_path / "a.npz", trans=clip["trans"], **split)
    motion, expected = (
        load_motion(tmp_path / "a.npz"),
        _posed(made_up_model("SMPL-X", random), clip | {"betas": np.zeros(16)}),
    )
    assert "mean skeleton" in motion.notes[0]
    np.testing.assert_allclose(motion.keypoints(LIMBS), expected[:, JOINTS], atol=1e-9)
    shins = [
        mean_distance(*load_motion(tmp_path / "a.npz", height=h).keypoints(LIMBS[1:3]).swapaxes(0, 1))
        for h in (1.5, 1.8)
    ]
    assert shins[0] / shins[1] == pytest.approx(1.5 / 1.8)


@pytest.mark.parametrize(
    ("changes", "model", "cause"),
    [
        ({"mocap_framerate": None}, None, "--source-fps"),
        ({"trans": None}, None, "needs `trans`"),
        ({"poses": np.zeros((12, 100))}, None, "100 numbers a frame"),
        ({"poses": np.full((12, 156), np.nan)}, None, "NaN"),
        ({}, "other.npz", "has 55 joints, but the clip is SMPL-H"),
        ({}, "a.npz", "no SMPL model"),
        ({}, "", "no female SMPL-H model"),
    ],
)
def test_bad_parameters_or_the_wrong_model_name_their_fault(tmp_path, random, changes, model, cause):
    np.savez(tmp_path / "other.npz", **made_up_model("SMPL-X", random))
    arrays = made_up_clip("SMPL-H", random) | changes
    np.savez(tmp_path / "a.npz", **{key: value for key, value in arrays.items() if value is not None})
    with pytest.raises(InputError, match=cause):
        load_motion(tmp_path / "a.npz", body_model=None if model is None else tmp_path / model)


def test_gvhmrs_output_retargets_and_its_assumed_rate_is_stated(data):
    result = omni_jax.retarget(data / "motions/gvhmr_hmr4d_results.pt")
    assert (result.feasible, len(result.qpos)) == (True, 105)
    assert "30 frames/s (--source-fps overrides)" in " ".join(result.notes)
    assert np.linalg.norm(keypoints(result) - result.human_keypoints, axis=2).mean(axis=0).max() < 0.1
