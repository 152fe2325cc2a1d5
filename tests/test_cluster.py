"""A batch on a real Ray cluster of this one machine."""

import socket
import subprocess
import sys
import time

import psutil
import pytest
from helpers import keypoints, mean_distance, results_in, write_walks

import omni_jax
from omni_jax.cli.main import main

_HEAD = """
import sys, ray
context = ray.init(num_cpus=2, num_gpus=2, include_dashboard=False, object_store_memory=200e6)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
ray.shutdown()
"""


@pytest.fixture
def head(monkeypatch, tmp_path):
    """Ray only counts GPUs, so it can be told of two that are not there. The workers then solve on the CPU."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on the loopback address, on Linux too
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray writes a token there
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _HEAD], text=True, **pipes) as process:
        yield psutil.Process(process.pid), process.stdout.readline().strip()


def _workers(head):
    """Each one's process, and whether it is at work."""
    titles = {child: " ".join(child.as_dict(["cmdline"])["cmdline"] or []) for child in head.children(recursive=True)}
    return {child: ".produce" in title for child, title in titles.items() if title.startswith("ray::_Producer")}


def test_a_batch_on_two_workers_survives_the_death_of_one(head, clip, walked, tmp_path):
    (head, address), folder, out = head, write_walks(tmp_path / "in", clip, 20), tmp_path / "out"
    (folder / "broken.npz").touch()
    command = [sys.executable, "-m", "omni_jax", "batch", folder, "--out", out, "--ray", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        while len(results_in(out)) < 3 and run.poll() is None:
            time.sleep(0.02)
        workers = _workers(head)
        max(workers, key=workers.get).kill()
        written = len(results_in(out))
        summary = run.communicate(timeout=240)[0]
    assert (len(workers), run.returncode) == (2, 2)
    assert written < 16
    assert "Solved 20 results" in summary
    assert "died and were replaced: 1." in summary
    dataset = omni_jax.load_dataset(out)
    assert [entry.status for entry in dataset.entries] == ["failed"] + ["feasible"] * 20
    local = omni_jax.retarget(folder / f"{dataset.entries[-1].clip}.npz")
    assert mean_distance(keypoints(dataset.load(dataset.entries[-1])), keypoints(local)) < 1e-4


def test_without_ray_the_message_names_the_extra(clip, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert main(f"batch {write_walks(tmp_path / 'in', clip, 1)} --out {tmp_path}/out --ray auto".split()) == 2
    assert 'the extra "ray"' in capsys.readouterr().err


def test_an_address_with_no_cluster_is_refused(clip, tmp_path):
    command = [
        sys.executable,
        "-m",
        "omni_jax",
        "batch",
        write_walks(tmp_path / "in", clip, 1),
        "--out",
        tmp_path / "a",
    ]
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = subprocess.run([*command, f"--ray=127.0.0.1:{silent.getsockname()[1]}"], capture_output=True, text=True)
    assert run.returncode == 2
    assert "no Ray cluster answers" in run.stderr
