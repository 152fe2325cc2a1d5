"""Time each feature as a command and as a Python call, on a small input and on one ten times as large.

python benchmarks/features.py WORK [--features NAME...]

Every figure is from a process of its own. A cold one starts with empty caches, and a warm one has those on disk.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import jax
from tyro.conf import Positional

import omni_jax
from commands import chosen, run
from feature_inputs import SIZES, write_inputs
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.scene.meshes import load_mesh
from omni_jax.scene.prepared import object_probe, object_surface

_CARRY, _HAND = "carry.npz --object table.obj", "robots/sharpa_right/right_sharpa_wave.xml"
_VARIANTS = 4
_WITH_PEAK = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)"""
"""A process's peak memory starts at its parent's, so the parent has to be a small one."""


class Feature(NamedTuple):
    """Both run in the folder of inputs, where `out` is free. The call gets how many times as large those are."""

    call: Callable[[int], Any]
    command: str | None = None
    sizes: tuple[str, ...] = (*SIZES,)


def _mesh(times: int) -> None:
    mesh = load_mesh(Path("mesh.obj"))
    object_surface(mesh), object_probe(mesh)


def _loss(weights: Any, clip: omni_jax.Differentiable) -> jax.Array:
    return (clip.solve(weights=weights).qpos[:, 7:] ** 2).sum()


_slope = omni_jax.jit(jax.grad(_loss))


def _gradient(times: int) -> None:
    jax.config.update("jax_enable_x64", True)
    use_compile_cache()
    clip = omni_jax.differentiable("carry.npz", object="table.obj")
    jax.block_until_ready(_slope(clip.inputs.weights, clip))


def _solver(name: Any, out: str) -> Feature:
    return Feature(
        lambda _: omni_jax.retarget("carry.npz", object="table.obj", solver=name).save(out),
        f"retarget {_CARRY} --solver {name} --out {out}",
    )


FEATURES = {
    "bvh": Feature(lambda _: omni_jax.load_motion("walk.bvh")),
    "amass": Feature(lambda _: omni_jax.load_motion("amass.npz")),
    "joints": Feature(lambda _: omni_jax.load_motion("carry.npz")),
    "intermimic": Feature(lambda _: omni_jax.load_motion("data/motions/sub2_largetable_000.pt"), sizes=("small",)),
    "gvhmr": Feature(lambda _: omni_jax.load_motion("data/motions/gvhmr_hmr4d_results.pt"), sizes=("small",)),
    "hand_clip": Feature(lambda _: omni_jax.load_hand_clip("hand.npz", object="basket.obj")),
    "mesh": Feature(_mesh),
    "robot": Feature(
        lambda _: omni_jax.add_robot("data/robots/unitree_h1/h1.xml", "out/h1.toml"),
        "robot add data/robots/unitree_h1/h1.xml --out out/h1.toml",
        ("small",),
    ),
    "banded": _solver("banded", "result.npz"),
    "jaxls": _solver("jaxls", "out/a.npz"),
    "framewise": _solver("framewise", "out/a.npz"),
    "augment": Feature(
        lambda times: omni_jax.augment("../small/carry.npz", "out", _VARIANTS * times, object="table.obj", seed=7),
        "augment ../small/carry.npz --object table.obj --variants {variants} --seed 7 --out out",
    ),
    "batch": Feature(lambda _: omni_jax.batch("clips", "out"), "batch clips --out out"),
    "gradient": Feature(_gradient),
    "evaluate": Feature(lambda _: omni_jax.evaluate(omni_jax.load_result("result.npz")), "evaluate result.npz"),
    "export": Feature(
        lambda _: omni_jax.export("result.npz", "out", "mjlab"), "export result.npz --format mjlab --out out"
    ),
    "report": Feature(lambda _: omni_jax.report("result.npz", "out/a.html"), "report result.npz --out out/a.html"),
    "hands": Feature(
        lambda _: omni_jax.retarget_hands("hand.npz", f"data/{_HAND}", object="basket.obj").save("hands.npz"),
        f"hands hand.npz --object basket.obj --robot data/{_HAND} --out hands.npz",
    ),
    "replay": Feature(lambda _: omni_jax.replay("hands.npz"), "replay hands.npz"),
}
"""`banded` and `hands` write what those after them read."""


def _calls(name: str, times: int, count: int) -> None:
    for _ in range(count):
        shutil.rmtree("out", ignore_errors=True)
        began = time.perf_counter()
        FEATURES[name].call(times)
        print(time.perf_counter() - began)


def _process(arguments: list[str], folder: Path, cache: Path) -> tuple[float, float, list[str]]:
    """Its seconds, its peak gigabytes, and the words that it printed."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    began, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, "-S", "-c", _WITH_PEAK, sys.executable, *arguments]
    ran = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if ran.returncode not in (0, 3):
        raise RuntimeError(f"{' '.join(arguments)} failed")
    *printed, kilobytes = ran.stdout.split()
    return time.perf_counter() - began, float(kilobytes) / 1e6, printed


def _timed(name: str, folder: Path, times: int) -> dict[str, float]:
    """A feature with no command has its cold figure from a first call."""
    cache, calling = folder / f"cache_{name}", [__file__, str(folder), "--call", name, str(times)]
    shutil.rmtree(cache, ignore_errors=True)
    figures = {}
    if command := FEATURES[name].command:
        words = ["-m", "omni_jax", *command.format(variants=_VARIANTS * times).split()]
        figures["cold"], figures["cold_gb"], _ = _process(words, folder, cache)
        figures["command"], figures["warm_gb"], _ = _process(words, folder, cache)
    _, peak, printed = _process(calling, folder, cache)
    first, second = map(float, printed[-2:])
    return {"cold": first, "cold_gb": peak} | figures | {"call": second}


def main(
    work: Positional[Path],
    features: tuple[str, ...] = (),
    data: Path = Path("../shared"),
    call: tuple[str, int] | None = None,
) -> bool:
    """Prints a line of JSON for each feature and size. Times are in seconds.

    Args:
        work: A folder for the inputs and the caches.
        features: Without any, all.
        data: The folder with motions/, scenes/ and robots/.
        call: For the script itself: a feature to call twice in this process, and the size of its input.
    """
    if call:
        _calls(*call, count=2)
        return True
    for name, size in product(chosen(features, FEATURES, "feature"), SIZES):
        if not (folder := work.resolve() / size).exists():
            write_inputs(data, folder, SIZES[size])
            (folder / "data").symlink_to(data.resolve())
        if size in FEATURES[name].sizes:
            figures = {key: round(value, 2) for key, value in _timed(name, folder, SIZES[size]).items()}
            print(json.dumps({"feature": name, "size": size} | figures), flush=True)
    return True


if __name__ == "__main__":
    run(main)
