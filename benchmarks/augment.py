"""Check, time and profile `augment` on whatever device JAX finds.

    python benchmarks/augment.py MOTION [--object MESH] [--terrain MESH] [--variants 1024]

It prints a line of JSON for each of: the whole command, the Python function when warm, and its stages one at a time.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro
from tyro.conf import Positional

import omni_jax
from omni_jax.files import write_whole
from omni_jax.pipeline.attempts import solve_clips
from omni_jax.pipeline.job import prepare
from omni_jax.pipeline.variation import Family
from omni_jax.problem.family import vary
from omni_jax.problem.settings import Settings
from omni_jax.problem.variants import requests
from omni_jax.results.index import entry_for
from omni_jax.results.opening import of_humanoid
from omni_jax.results.store import Record, encode
from omni_jax.scene.scene import load_scene
from omni_jax.solvers import chunks
from omni_jax.solvers.banded.hardware import serial_blas
from omni_jax.solvers.banded.schedule import WARM

_SAMPLE = 32
"""The least number of variants in the profile of the stages."""


def _seconds(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def _busiest_kernels(run: Callable[[], object]) -> dict[str, object]:
    """What ran on a GPU's streams: the count, and the milliseconds of the kernels that took longest."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            run()
        planes = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb")))).planes
        lines = [line for plane in planes if "GPU" in plane.name for line in plane.lines if "Stream" in line.name]
        events = [(event.name[:32], event.duration_ns) for line in lines for event in line.events]
    totals: Counter[str] = Counter()
    for name, nanoseconds in events:
        totals[name] += nanoseconds
    busiest = {name: round(total / 1e6, 1) for name, total in totals.most_common(8)}
    return {"kernels": len(events), "kernel_ms": round(totals.total() / 1e6, 1), "busiest_ms": busiest}


def _whole_command(motion: Path, options: dict[str, Any], folder: Path) -> dict[str, object]:
    """The first run fills the compile cache."""
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    command = [sys.executable, "-m", "omni_jax", "augment", str(motion), *flags, "--out"]

    def run(name: str) -> None:
        finished = subprocess.run([*command, str(folder / name)], capture_output=True, text=True)
        if finished.returncode not in (0, 3):
            sys.exit(finished.stderr)

    return {f"{name}_command_seconds": round(_seconds(partial(run, name)), 1) for name in ("first", "warm")}


def _function(motion: Path, options: dict[str, Any], folder: Path) -> dict[str, object]:
    """From reading the clip to writing the index, with the programs already compiled."""
    omni_jax.augment(motion, folder / "compiling", **options)
    seconds = _seconds(lambda: omni_jax.augment(motion, folder / "timed", **options))
    dataset = omni_jax.load_dataset(folder / "timed")
    variants = dataset.entries[1:]
    hardest_entry = max(dataset.select(), key=lambda entry: entry.metrics["cost"])
    hardest = omni_jax.evaluate(of_humanoid(dataset.load(hardest_entry), "evaluate"))
    return {
        "device": jax.devices()[0].device_kind,
        "devices": jax.local_device_count(),
        "cores": chunks.cores(),
        "variants": len(variants),
        "seconds": round(seconds, 2),
        "frames_per_second": round(sum(entry.metrics["frames"] for entry in variants) / seconds),
        "feasible_share": statistics.mean(entry.status == "feasible" for entry in variants),
        "mean_iterations": round(statistics.mean(entry.metrics["iterations"] for entry in variants), 1),
        "hardest_penetration_mm": round(hardest.penetration_mm, 2),
        "hardest_hand_contact_kept": hardest.hand_contact_kept,
    }


def _stages(motion: Path, options: dict[str, Any], folder: Path) -> dict[str, object]:
    """In milliseconds, on one thread: for the clip, and for each variant in its first attempt."""
    spent: Counter[str] = Counter()

    @contextmanager
    def stage(name: str, share: float = 1) -> Iterator[None]:
        began = time.perf_counter()
        yield
        spent[name] += share * 1e3 * (time.perf_counter() - began)  # type: ignore[assignment]

    with stage("read and prepare the clip"):
        clip = omni_jax.load_motion(motion).resampled(30.0)
        scene = load_scene(options["object"], options["terrain"], clip.z_up_from_source)
        job = prepare(clip, scene, omni_jax.load_robot("g1"), Settings())
    for _ in range(5):
        with stage("cold solve", 1 / 5):
            (nominal,) = solve_clips([job.problem])
    with stage("prepare the family"):
        family = Family.of(job, nominal)
        plan = chunks.chunking(family.problem, options["variants"], options["chunk"])
        family = replace(family, problem=chunks.on_devices(family.problem, plan))

    draws = requests(min(options["variants"], max(plan.size, _SAMPLE)), omni_jax.Ranges(), 0, mirror=False)
    each = partial(stage, share=1 / len(draws))
    with each("draw a variant"):
        variants = [family.variant(draw) for draw in draws]
    with each("lay it out"):
        changes = [family.layout.change(variant) for variant in variants]
    solve_chunk = partial(chunks.solve_chunk, vary, family.problem, schedule=WARM, plan=plan, keep_contacts=False)
    with each("solve it"):
        solutions = [one for i in range(0, len(draws), plan.size) for one in solve_chunk(changes[i : i + plan.size])]
    for number, (variant, change, solution) in enumerate(zip(variants, changes, solutions)):
        with each("judge it"):
            family.merits(change, solution)
            result = family.result(variant, change, solution)
            entry = entry_for("clip", str(number), variant, result, float(solution.cost), omni_jax.Physics())
        with each("encode it"):
            content = encode(Record(entry, "", ""), result, [])
        with each("write it"):
            write_whole(folder / "stages" / f"{number}.npz", content)

    figures: dict[str, object] = {name: round(value, 2) for name, value in spent.items()}
    figures["variant over cold solve"] = round(spent["solve it"] / spent["cold solve"], 2)
    figures["solve frames_per_second"] = round(1e3 * len(clip.positions) / spent["solve it"])
    figures["unsettled share"] = np.mean([not all(family.merits(*each)) for each in zip(changes, solutions)])
    on_gpu = jax.default_backend() != "cpu"
    return figures | vars(plan) | (_busiest_kernels(partial(solve_chunk, changes[: plan.size])) if on_gpu else {})


def main(
    motion: Positional[Path],
    object: Path | None = None,
    terrain: Path | None = None,
    variants: int = 1024,
    chunk: int | None = None,
    command: bool = True,
) -> None:
    """Measure the default settings.

    Args:
        motion: The clip.
        object: Its object's mesh.
        terrain: Its terrain's mesh.
        variants: How many to draw.
        chunk: The most to solve at once.
        command: Also time the whole command. It goes first, while this process does not yet hold the GPU.
    """
    options = {"object": object, "terrain": terrain, "variants": variants, "chunk": chunk}
    with tempfile.TemporaryDirectory() as folder, serial_blas():
        for measure in [_whole_command] * command + [_function, _stages]:
            print(json.dumps(measure(motion, options, Path(folder))), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
