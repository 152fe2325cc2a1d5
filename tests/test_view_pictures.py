"""Videos, stills, the robot's meshes, and what needs no browser."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

import omni_jax
from omni_jax.cli.main import main
from omni_jax.problem.variants import Variant
from omni_jax.results.index import Entry
from omni_jax.results.result import Check
from omni_jax.view import survey
from omni_jax.view.drawing import Drawing
from omni_jax.view.mesh_edges import placed
from omni_jax.view.report import report
from omni_jax.view.series import measure_series
from omni_jax.view.skins import hull_skin, wardrobe
from omni_jax.view.studio import NoOpenGLError
from omni_jax.view.takes import Take
from omni_jax.view.tiles import Tiles
from omni_jax.view.video import render
from omni_jax.view.viewer import open_viewer

FILES = sorted((Path(__file__).parent / "data").glob("format_*.npz"))


@pytest.fixture(scope="module")
def result():
    """The last format that holds no history."""
    return omni_jax.load_result(FILES[2])


def rendered(results, out, **options):
    try:
        render(results, out, **{"size": (160, 120)} | options)
    except NoOpenGLError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return out


def test_a_still_shows_times_side_by_side_and_reddens_an_unmet_frame(result, tmp_path):
    misses = (np.arange(len(result.qpos)) == 0) * 0.1
    unmet = replace(result, checks=(Check("x", "m", 1e-3, misses),))
    out = rendered(unmet, tmp_path / "a.png", times=(0, 1 / result.fps), size=(324, 160), show=("contacts", "mesh"))
    with Image.open(out) as picture:
        pixels = np.asarray(picture, int)[30:]
    halves = np.split(pixels, 2, axis=1)
    assert [
        ((half[..., 0] - half[..., 1:].max(axis=2) > 40) & (np.ptp(half[..., 1:], axis=2) < 15)).sum() > 100
        for half in halves
    ] == [True, False]
    assert (halves[1].max(axis=2) < 190).sum() > 300


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_video_has_the_frames_that_were_asked_for(result, tmp_path, name):
    out = rendered([result, FILES[0]], tmp_path / name, end=0.1, fps=10, speed=0.5, size=(161, 120))
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-i", out, *["-s", "40x30", "-f", "rawvideo", "-pix_fmt", "gray", "-"]]
    frames = np.frombuffer(subprocess.run(command, capture_output=True).stdout, np.uint8).reshape(-1, 1200)
    assert len(frames) == 3
    assert (frames[0] != frames[-1]).any()


def test_without_opengl_a_report_still_comes_out_and_both_say_what_to_install(result, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    names = tuple(f"<b>{name}" for name in result.robot.joint_names)
    written = report(replace(result, robot=replace(result.robot, joint_names=names)), tmp_path / "a.html")
    page = written.path.read_text(encoding="utf-8")
    assert "apt install libosmesa6" in written.lacking[0]
    assert ("<img" in page, "<svg" in page, "no history of its solve" in page) == (False, True, True)
    assert "&lt;b&gt;" in page
    assert not any(name in page for name in names)
    assert main(["render", str(FILES[0]), "--out", str(tmp_path / "a.mp4")]) == 2
    assert "apt install libosmesa6" in capsys.readouterr().err
    assert [each.name for each in tmp_path.iterdir()] == ["a.html"]


def test_the_plots_peak_at_the_metrics(result, random):
    shaken = replace(
        result, qpos=result.qpos + 0.01 * random.normal(size=result.qpos.shape) * (np.arange(result.qpos.shape[1]) < 3)
    )
    series, metrics = measure_series(shaken), omni_jax.evaluate(shaken)
    assert min(metrics.stance_drift_mm, metrics.penetration_mm) > 5
    assert 1e3 * np.nanmax(series.drift) == pytest.approx(metrics.stance_drift_mm)
    assert 1e3 * series.depth.max() == pytest.approx(metrics.penetration_mm, abs=0.1)
    assert series.speed_shares.max() == pytest.approx(metrics.joint_speed_share)


def test_the_makers_meshes_lie_where_the_hulls_do(data, g1, result, monkeypatch, tmp_path):
    def bounds(skin):
        bodies = g1.linkage.body_states(np.r_[0, 0, 0, 1, 0, 0, 0, 0.3 * g1.upper][None])
        points = np.vstack([placed(mesh.vertices, bodies[:, body, :7])[0] for body, mesh, _ in skin])
        return np.quantile(points, [0, 1], axis=0)

    monkeypatch.setenv("MENAGERIE_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("MENAGERIE_ROOT", raising=False)
    assert wardrobe(None)(g1) is hull_skin(g1)
    monkeypatch.setenv("MENAGERIE_ROOT", str(data / "robots"))
    skin = wardrobe(None)(g1)
    assert skin is not hull_skin(g1)
    assert wardrobe("hulls")(g1) is hull_skin(g1)
    assert np.abs(bounds(skin) - bounds(hull_skin(g1))).max() < 0.015
    with pytest.raises(omni_jax.InputError, match="does not fit the robot g1: it has no joint"):
        wardrobe(data / "robots" / "unitree_h1" / "h1.xml")(g1)


def test_the_interaction_mesh_ends_on_the_robots_keypoints(result):
    drawing = Drawing(Take("", result), hull_skin(result.robot))
    rods, nodes = drawing.at(0, {"mesh"})[-2:]
    keypoints = result.robot.linkage.locate(result.robot.sites(result.keypoint_names), result.qpos[:1])[0]
    tips = np.array([placed(np.outer([-1, 1], [0, 0, scale[2]]), pose[None])[0] for pose, scale in zip(*rods[1:3])])
    assert np.linalg.norm(tips[:, :, None] - keypoints, axis=3).min(axis=(1, 2)).max() < 1e-4
    assert len(nodes.poses) > len(keypoints)


def test_a_survey_finds_the_parameter_that_decides_and_ignores_clips_that_lack_it(random):
    def entry(clip, variant, feasible):
        return Entry(clip, "0", "feasible" if feasible else "infeasible", variant, {})

    drawn = [
        Variant(yaw=90 * a, left=b, forward=c, object_width=1 + d / 4) for a, b, c, d in random.uniform(-1, 1, (200, 4))
    ]
    entries = [entry("box", each, each.yaw < 45) for each in drawn] + [entry("wall", Variant(terrain_height=2), False)]
    spreads = {each.parameter: each for each in survey.spreads(entries)}
    assert (spreads["yaw"].counts.sum(), spreads["terrain_height"].counts.tolist()) == (200, [1])
    assert (spreads["yaw"].feasible / spreads["yaw"].counts)[[0, 4, -1]].tolist() == [1, 1, 0]
    assert survey.telling_pairs(list(spreads.values()))[0][0] == "yaw"


def test_tiles_fill_their_picture():
    assert [Tiles.of(count, (1280, 720)).columns for count in (1, 2, 4, 8, 9, 12)] == [1, 2, 2, 4, 3, 4]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("render a.npz --out a.avi", "must end in .mp4 or .gif or .png"),
        ("render a.npz --out link.png", "is one of the inputs"),
        ("render a.npz --out b.png --times 99", "--times must be from 0 to"),
        ("render a.npz --out b.png --start 1", "are for a video"),
        ("render a.npz --out b.mp4 --start 99", "--start must be from 0 to"),
        ("render a.npz --out b.mp4 --speed nan", "--speed must be from"),
        ("render a.npz --out b.png --size 10 10", "--size must be from 64"),
        ("render a.npz --out b.png --model missing.urdf", "model missing.urdf does not exist"),
        ("render a.npz --out b.png --where yaw>0", "--where is for a dataset"),
        ("report a.npz --out a.npz", "must end in .html"),
        ("report missing.npz --out b.html", "does not exist"),
        ("view a.npz .", "give one dataset, or from 1 to 4 results"),
        ("view a.npz --port 99999", "--port must be from"),
        ("view a.npz --save-to a.npz", "is a file"),
        ("view a.npz --most 0", "--most must be from"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(command, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.npz").write_bytes(FILES[-1].read_bytes())
    Path("link.png").symlink_to("a.npz")
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.npz", "link.png"]


@pytest.mark.parametrize("command", ["view a.npz", "report a.npz --out a.html", "render a.npz --out a.gif"])
def test_a_missing_extra_is_named(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("omni_jax.extras.find_spec", lambda _: None)
    assert main(command.split()) == 2
    assert 'needs the extra "view"' in capsys.readouterr().err


def test_a_host_that_cannot_be_listened_on_is_named(monkeypatch):
    def unknown(*_, **__):
        raise OSError("unknown name")

    monkeypatch.setattr("socket.getaddrinfo", unknown)
    with pytest.raises(omni_jax.InputError, match="not an address of this machine: unknown name"):
        open_viewer(FILES[-1])


def test_the_package_and_the_help_import_none_of_this():
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "omni_jax", "-h"], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "omni_jax.cli.viewing" in imported
    assert not imported & {"omni_jax.view", "viser", "matplotlib", "jinja2", "imageio_ffmpeg"}
