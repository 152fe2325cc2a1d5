import json
import subprocess
import sys

import jax
import numpy as np
import pytest
import trimesh
from helpers import box

from omni_jax import evaluate, load_result
from omni_jax.cli.main import main


def test_the_demo_solves_and_evaluates_clean(tmp_path, capsys, cache_home):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    summary = capsys.readouterr().out
    assert "Every hard constraint holds." in summary
    assert ("on the CPU" in summary) == (jax.default_backend() == "cpu")
    assert main(["evaluate", str(tmp_path / "demo_result.npz"), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["penetration_mm"] < 1.5
    assert figures["hand_contact_kept"] > 0.95
    result = load_result(tmp_path / "demo_result.npz")
    assert np.ptp(result.object_poses[:, 2]) > 0.4
    assert result.qpos[-1, 2] - result.qpos[0, 2] == pytest.approx(0.15 * result.scale, abs=0.04)
    assert any((cache_home / "omni_jax").iterdir())


def test_an_impossible_scene_exits_3_with_a_marked_result(clip, tmp_path, capsys):
    np.save(tmp_path / "walk.npy", clip.joints[:20])
    box([-3, -3, 0.15], [3, 3, 4]).export(tmp_path / "roof.obj")
    arguments = f"retarget {tmp_path}/walk.npy --source-fps 30 --terrain {tmp_path}/roof.obj --out {tmp_path}/a.npz"
    assert main(arguments.split()) == 3
    assert "terrain penetration: up to" in capsys.readouterr().out
    result = load_result(tmp_path / "a.npz")
    assert not result.feasible
    assert "penetration_mm" in evaluate(result).failures
    assert main(["evaluate", str(tmp_path / "a.npz")]) == 3
    assert "UNMET" in capsys.readouterr().out


@pytest.fixture
def files(clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("omni_jax.pipeline.retarget.solve_clips", lambda _: pytest.fail("bad input reached the solver"))
    joints = clip.joints[:20]
    with_nan, torn = joints.copy(), joints.copy()
    with_nan[7, 3, 1], torn[5, 4] = np.nan, 9
    arrays = {"nan": with_nan, "flat": joints.reshape(20, -1), "one": joints[:1], "huge": 1e5 * joints, "torn": torn}
    for name, array in (arrays | {"good": joints}).items():
        np.savez(name, joints=array, fps=30, object_poses=clip.box_poses[: len(array)])
    np.save("bare", joints)
    trimesh.creation.box([300, 400, 200]).export("mm.obj")
    box([0, 0, 0], [0.3, 0.3, 0.3]).export("box.obj")
    (tmp_path / "empty.obj").touch()
    (tmp_path / "junk.pt").write_text("not a tensor")
    (tmp_path / "a.txt").touch()
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("none.npz", "none.npz does not exist"),
        ("a.txt", "unknown format '.txt'"),
        ("junk.pt", "junk.pt cannot be read"),
        ("nan.npz", "NaN or infinite in 1 of 20 frames, first in frame 7"),
        ("flat.npz", "shape (20, 66)"),
        ("one.npz", "only one frame"),
        ("huge.npz", "give the right --units"),
        ("good.npz --units cm", "give the right --units"),
        ("good.npz --units furlong", "units must be one of m, cm"),
        ("good.npz --start 100", "in seconds"),
        ("good.npz --start 0.4 --end 0.2", "in seconds"),
        ("good.npz --start nan", "in seconds"),
        ("good.npz --object box.obj --object box.obj", "one --object for each"),
        ("good.npz --object-poses good.npz", "give --object"),
        ("good.npz --robot box.obj", "unknown robot"),
        ("good.npz --robot none.urdf", "none.urdf does not exist"),
        ("torn.npz", "first in frame 5"),
        ("bare.npy", "--source-fps"),
        ("bare.npy --source-fps 30 --object box.obj", "no object poses"),
        ("good.npz --object empty.obj", "empty"),
        ("good.npz --object mm.obj", "millimetres"),
        ("good.npz --terrain mm.obj", "millimetres"),
        ("good.npz --terrain none.obj", "none.obj does not exist"),
        ("good.npz --robot g2", "unknown robot 'g2'; give one of g1, h1, t1"),
        ("good.npz --human-height 178", "height must be"),
        ("good.npz --fps 0", "--fps must be"),
        ("good.npz --fps nan", "--fps must be"),
        ("good.npz --out a.txt/out.npz", "cannot be written"),
        ("good.npz --out .", "cannot be written"),
        ("good.npz --out good.npz", "one of the inputs"),
    ],
)
def test_bad_input_exits_2_with_one_message_before_any_solving(files, capsys, arguments, cause):
    before = {file: file.read_bytes() for file in files.iterdir()}
    assert main(["retarget", *arguments.split(), *["--out", "out.npz"] * ("--out" not in arguments)]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert {file: file.read_bytes() for file in files.iterdir()} == before


def test_evaluate_refuses_what_is_not_a_result(files, capsys):
    assert main(["evaluate", "good.npz"]) == 2
    assert "not an omni_jax result" in capsys.readouterr().err


def test_help_imports_neither_jax_nor_mujoco():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "omni_jax", "--help"], capture_output=True, text=True
    )
    assert "retarget" in run.stdout
    assert not {"jax", "mujoco"} & {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
