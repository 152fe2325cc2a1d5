"""Check, time and profile the solve on whatever device JAX finds, for one clip and for a batch of it under `vmap`.

    python benchmarks/device.py MOTION [--object MESH] [--terrain MESH] [--batches 1 64]

It prints one line of JSON for each batch size. The members of a batch differ in their first guess.
"""

import json
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import tyro
from tyro.conf import Positional

from omni_jax import Weights, evaluate, load_motion, load_robot
from omni_jax.pipeline.job import prepare
from omni_jax.problem.problem import Problem
from omni_jax.scene.scene import load_scene
from omni_jax.solvers.banded.hardware import CPU, Hardware, compiled, this_hardware
from omni_jax.solvers.banded.solve import solve
from omni_jax.solvers.solution import Solution


def _solve_batch(hardware: Hardware, problem: Problem, starts: jax.Array) -> Solution:
    def one(start: jax.Array) -> Solution:
        return solve(replace(problem, start=start), hardware=hardware)

    return jax.vmap(one)(starts) if len(starts) > 1 else jax.tree.map(lambda part: part[None], one(starts[0]))


def _seconds(run: Callable[[], Solution]) -> float:
    began = time.perf_counter()
    jax.block_until_ready(run())
    return time.perf_counter() - began


def _busiest_kernels(run: Callable[[], Solution]) -> dict[str, object]:
    """What ran on a GPU's streams: the count, and the milliseconds of the kernels that took longest."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            _seconds(run)
        planes = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb")))).planes
        lines = [line for plane in planes if "GPU" in plane.name for line in plane.lines if "Stream" in line.name]
        events = [(event.name[:32], event.duration_ns) for line in lines for event in line.events]
    totals: Counter[str] = Counter()
    for name, nanoseconds in events:
        totals[name] += nanoseconds
    busiest = {name: round(total / 1e6, 1) for name, total in totals.most_common(8)}
    return {"kernels": len(events), "kernel_ms": round(totals.total() / 1e6, 1), "busiest_ms": busiest}


def main(
    motion: Positional[Path],
    object: Path | None = None,
    terrain: Path | None = None,
    batches: tuple[int, ...] = (1,),
    search_block: int | None = None,
    sequential: bool = False,
) -> None:
    """Time the solve alone: the problem is already on the device.

    Args:
        motion: The clip.
        object: Its object's mesh.
        terrain: Its terrain's mesh.
        batches: The batch sizes.
        search_block: Overrides `Hardware.search_block`.
        sequential: Use the CPU's linear solver whatever the device.
    """
    usual = this_hardware()
    hardware = Hardware((CPU if sequential else usual).linear_solver, search_block or usual.search_block)
    solve_batch = compiled(partial(_solve_batch, hardware))
    clip = load_motion(motion).resampled(30)
    job = prepare(clip, load_scene(object, terrain, clip.z_up_from_source), load_robot("g1"), Weights())
    problem, frames = jax.device_put(job.problem), len(job.motion.positions)
    for batch in batches:
        nudges = np.zeros((batch, 1, problem.start.shape[1]), np.float32)
        nudges[..., 7:] = np.random.default_rng(0).normal(0, 0.02, nudges[..., 7:].shape)
        run = partial(solve_batch, problem, problem.start + nudges)
        first, warm = _seconds(run), statistics.median(_seconds(run) for _ in range(3))
        solution = run()
        metrics = evaluate(job.result(jax.tree.map(lambda part: part[-1], solution)))
        figures = {
            "device": jax.devices()[0].device_kind,
            "batch": batch,
            "search_block": hardware.search_block,
            "frames": frames,
            "first_seconds": round(first, 1),
            "warm_seconds": round(warm, 4),
            "frames_per_second": round(batch * frames / warm),
            "iterations": int(solution.iterations.max()),
            "feasible_share": float(solution.feasible.mean()),
            "penetration_mm": round(metrics.penetration_mm, 2),
            "stance_drift_mm": round(metrics.stance_drift_mm, 2),
        }
        print(json.dumps(figures | _busiest_kernels(run)), flush=True)


if __name__ == "__main__":
    tyro.cli(main)
