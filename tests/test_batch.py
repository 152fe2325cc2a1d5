"""Many clips: finding them, and filling a dataset whatever goes wrong on the way."""

import csv
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import trimesh
from helpers import box, keypoints, mean_distance, results_in, write_walks
from hypothesis import given
from hypothesis import strategies as st

import omni_jax
from omni_jax import Entry, InputError, Variant
from omni_jax.cli.main import main
from omni_jax.files import read_npz
from omni_jax.motion import synthetic
from omni_jax.pipeline import production
from omni_jax.pipeline.clips import find_clips
from omni_jax.pipeline.job import Job
from omni_jax.pipeline.streams import bucketed, overlapped
from omni_jax.results.index import index_text, parse_index
from omni_jax.results.store import open_store


@pytest.fixture
def folder(clip, tmp_path):
    """Two walks, and two lifts of one box."""
    folder = write_walks(tmp_path / "in", clip, 2)
    (folder / "objects").mkdir()
    trimesh.creation.box(synthetic.BOX_SIZE).export(folder / "objects/largebox_cleaned_simplified.obj")
    for number, frames in enumerate([slice(72, 150), slice(80, 160)]):
        np.savez(
            folder / f"sub1_largebox_00{number}",
            joints=clip.joints[frames],
            object_poses=clip.box_poses[frames],
            fps=30,
        )
    return folder


def _statuses(out):
    return {(entry.clip, entry.name): entry.status for entry in omni_jax.load_dataset(out).entries}


def _stamps(out):
    return {file: file.stat().st_mtime_ns for file in results_in(out)}


def test_a_folder_is_solved_with_variants_and_a_bad_clip_stops_no_other(folder, tmp_path, capsys):
    (folder / "=broken.npz").write_text("not an archive")
    (folder / "._walk_0.npz").write_text("what macOS leaves behind")
    shutil.copy(folder / "sub1_largebox_000.npz", folder / "sub1_mop_000.npz")
    assert main(f"batch {folder} --out {tmp_path}/out --variants 2".split()) == 2
    printed = capsys.readouterr()
    assert "clip =broken failed" in printed.err
    assert "8 of 8 are feasible" in printed.out
    lifts = {(f"sub1_largebox_00{i}", name): "feasible" for i in (0, 1) for name in ("nominal", "0000", "0001")}
    others = {"walk_0": "feasible", "walk_1": "feasible", "=broken": "failed", "sub1_mop_000": "failed"}
    assert _statuses(tmp_path / "out") == lifts | {(name, "nominal"): status for name, status in others.items()}
    assert sorted(file.name[:6] for file in (tmp_path / "out/shared").glob("[or]*")) == ["object", "robot_"]
    with (tmp_path / "out/index.csv").open() as file:
        assert next(csv.DictReader(file))["clip"] == "'=broken"

    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert main(["evaluate", str(moved), "--json"]) == 0
    assert capsys.readouterr().out.count("\n") == 8
    lone = shutil.copy(moved / "clips/walk_0/nominal.npz", tmp_path)
    with pytest.raises(InputError, match="move the folder whole"):
        omni_jax.load_result(lone)


def test_helper_processes_give_the_files_that_threads_give(folder, tmp_path, monkeypatch):
    by_threads = omni_jax.batch(folder, tmp_path / "threads", variants=1)
    monkeypatch.setattr(production, "_LEAST_CORES", 1)
    monkeypatch.setattr(production, "_MANY", 1)
    monkeypatch.setattr(Job, "result", lambda *_: pytest.fail("not in a helper"))
    by_helpers = omni_jax.batch(folder, tmp_path / "helpers", variants=1)
    assert by_helpers.entries == by_threads.entries
    assert len(by_helpers.select()) == 6
    for file in [entry.file for entry in by_threads.entries]:
        np.testing.assert_equal(read_npz(tmp_path / "helpers" / file), read_npz(tmp_path / "threads" / file))


@pytest.mark.slow
def test_clips_of_different_lengths_solved_together_match_those_solved_alone(clip, tmp_path):
    folder = write_walks(tmp_path / "in", clip, 3)
    dataset = omni_jax.batch(folder, tmp_path / "out", chunk=2)
    assert len(dataset.select()) == 3
    for entry in dataset.entries:
        alone = omni_jax.retarget(folder / f"{entry.clip}.npz")
        assert mean_distance(keypoints(dataset.load(entry)), keypoints(alone)) < 1e-3


def test_only_results_from_the_same_inputs_and_settings_are_reused(clip, folder):
    out = folder / "out"

    def remade(variants=1, **settings):
        before = _stamps(out)
        omni_jax.batch(folder, out, variants, **settings)
        return {
            f"{file.parent.name[-1]}/{file.stem}" + "w" * ("walk" in str(file.parent.name))
            for file, stamp in _stamps(out).items()
            if before.get(file) != stamp
        }

    assert len(remade()) == 6
    assert remade() == set()
    assert remade(2) == {"0/0001", "1/0001"}
    assert remade(seed=1) == {"0/0000", "1/0000"}
    np.savez(folder / "walk_1", joints=clip.joints[5:60], fps=30)
    (out / "clips/walk_0/nominal.npz").write_bytes(b"damaged")
    shutil.rmtree(out / "shared")
    assert remade(seed=1) == {"0/nominalw", "1/nominalw"}
    assert len(list(omni_jax.load_dataset(out).results())) == 8

    trimesh.creation.box(0.95 * synthetic.BOX_SIZE).export(folder / "objects/largebox_cleaned_simplified.obj")
    assert remade(seed=1) == {"0/nominal", "1/nominal", "0/0000", "1/0000"}
    assert [key[1] for key, status in _statuses(out).items() if status == "stale"] == ["0001", "0001"]
    assert len(remade(0, weights=omni_jax.Weights(velocity=2e-4))) == len(remade(0, fps=25)) == 4
    assert len(remade(0, fps=25, human_height=1.7)) == len(omni_jax.load_dataset(out).select()) == 4


def test_a_killed_run_resumes_with_nothing_lost_or_half_written(clip, tmp_path, walked):
    folder, out = write_walks(tmp_path / "in", clip, 30), tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "omni_jax", "batch", folder, "--out", out]) as run:
        while len(results_in(out)) < 3 and run.poll() is None:
            time.sleep(0.01)
        run.kill()
    before = _stamps(out)
    assert 3 <= len(before) < 30
    assert all(omni_jax.load_result(file).feasible for file in before)
    with pytest.raises(InputError, match="unfinished"):
        omni_jax.load_dataset(out)

    (out / "clips/.0123456789abcdef.partial").write_bytes(b"half")
    assert len(omni_jax.batch(folder, out).select()) == 30
    assert before.items() <= _stamps(out).items()
    assert not list(out.rglob("*.partial"))


def test_two_runs_cannot_write_one_folder_and_a_users_index_is_kept(tmp_path):
    with open_store(tmp_path / "a"), pytest.raises(InputError, match="another run"), open_store(tmp_path / "a"):
        pass
    (tmp_path / "index.csv").write_text("motion\nwalk.npz\n")
    with pytest.raises(InputError, match="not a dataset's"):
        omni_jax.batch(tmp_path / "index.csv", tmp_path)


def test_a_manifest_gives_each_clip_its_own_settings(clip, folder, tmp_path):
    np.save(folder / "bare.npy", clip.joints[:61])
    (folder / "list.csv").write_text(
        "Motion,Object,Name,Human Height,source_fps\n"
        "bare.npy,,,1.6,\nbare.npy,,fast/bare,,60\nwalk_0.npz\nmissing.npz\n"
        "sub1_largebox_000.npz,objects\\largebox_cleaned_simplified.obj,lift\n"
    )
    dataset = omni_jax.batch(folder / "list.csv", tmp_path / "out", [Variant(yaw=10)], source_fps=20)
    frames = {(entry.clip, entry.name): entry.metrics.get("frames") for entry in dataset.entries}
    expected = {"bare": 91, "fast/bare": 31, "walk_0": 40, "missing": None, "lift": 78}
    assert frames == {(name, "nominal"): count for name, count in expected.items()} | {("lift", "0000"): 78}
    assert next(dataset.results()).scale == pytest.approx(1.32 / 1.6)
    assert len(list(dataset.results())) == 5


@pytest.mark.parametrize(
    ("motion", "tracks_object", "object", "terrain"),
    [
        ("sub3_large_box_003.pt", True, "meshes/large_box.obj", None),
        ("sub3_box_003.pt", True, "meshes/Box.STL", None),
        ("near/sub3_box_003.pt", True, "near/box.obj", None),
        ("over_box.npz", True, "meshes/Box.STL", "over_box_terrain.ply"),
        ("climb_1.npy", False, None, "meshes/climb_1.obj"),
        ("climb_10.npy", False, None, None),
        ("walk_box.npy", False, None, None),
    ],
)
def test_clips_find_their_meshes_by_name(tmp_path, motion, tracks_object, object, terrain):
    names = [
        "meshes/large_box.obj",
        "meshes/Box.STL",
        "near/deeper/box.obj",
        "over_box_terrain.ply",
        "meshes/climb_1.obj",
    ]
    for name in [motion, *names, *["near/box.obj"] * ("near" in motion)]:
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    (clip,) = find_clips(tmp_path, None, tmp_path / "out")
    found = clip.with_meshes(tracks_object)
    assert (found.objects, found.terrain) == ((tmp_path / object,) if object else (), terrain and tmp_path / terrain)


def test_two_meshes_that_fit_equally_are_not_guessed_between(tmp_path):
    for name in ("sub1_box_mop_000.pt", "box.obj", "mop.obj"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"box\.obj or .*mop\.obj"):
        find_clips(tmp_path, None, tmp_path / "out")[0].with_meshes(tracks_object=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("batch none", "does not exist"),
        ("batch in/objects", "has no clips"),
        ("batch in/walk_0.npz", "is one clip"),
        ("batch in --meshes none", "does not exist"),
        ("batch in --workers 2", "goes with --ray"),
        ("batch in --human-height 178", "height must be"),
        ("batch escape.csv", "line 2: the clip's name '../up' must be a plain relative path"),
        ("batch twice.csv", "line 3: a second clip is called walk_0"),
        ("augment in/walk_0.npz", "give one of"),
        ("augment in/walk_0.npz --variants 2 --grid yaw=1", "give one of"),
        ("augment in/walk_0.npz --grid tilt=1", "no parameter 'tilt'"),
        ("augment in/walk_0.npz --grid yaw", "yaw must be a number"),
        ("augment in/walk_0.npz --variants 2 --yaw 10 -10", "the least first"),
        ("augment in/walk_0.npz --variants 2 --object box.obj", "no object poses"),
    ],
)
def test_bad_commands_exit_2_with_one_message(folder, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    box([0, 0, 0], [0.3, 0.3, 0.3]).export("box.obj")
    Path("escape.csv").write_text("motion,name\nin/walk_0.npz,../up\n")
    Path("twice.csv").write_text("motion\nin/walk_0.npz\nin/walk_0.npz\n")
    assert main([*arguments.split(), "--out", "out"]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert cause in printed.err
    assert not [file for file in tmp_path.glob("out/*") if file.name != ".lock"]


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1), st.floats(-2, 2))
def test_the_index_keeps_any_text_as_text(text, left):
    entries = [Entry(text, "0007", "infeasible", Variant(left=left, mirrored=True), {"cost": 0.25}, text)]
    written = index_text(entries)
    assert parse_index([written[: written.index("\n") + 1], written[written.index("\n") + 1 :]]) == entries
    assert not written.partition("\n")[2].lstrip('"').startswith(tuple("=+-@"))


@given(st.lists(st.integers(0, 5)), st.integers(1, 4), st.integers(1, 3))
def test_the_stream_stages_lose_nothing(items, size, count):
    groups = list(bucketed(overlapped(abs, items, count), lambda item: (item, size), most_open=count))
    assert sorted(item for group in groups for item in group) == sorted(items)
    assert all(len(set(group)) == 1 and len(group) <= size for group in groups)
