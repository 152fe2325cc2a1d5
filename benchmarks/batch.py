"""Where `batch` spends its time on many different clips: in solving, or in all that is around it.

python benchmarks/batch.py [--clips 200]
"""

import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tyro

import omni_jax
from feature_inputs import write_windows
from omni_jax.files import write_whole
from omni_jax.pipeline.attempts import solve_clips
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.job import prepare
from omni_jax.results.index import entry_for
from omni_jax.results.store import Record, encode
from omni_jax.scene.scene import Scene
from omni_jax.solvers.banded.hardware import serial_blas


def main(clips: int = 200, data: Path = Path("../shared")) -> None:
    """The stages are timed one after another, for which it is best pinned to one core. Then `batch` itself is."""
    seconds, robot, variant = defaultdict[str, float](float), omni_jax.load_robot("g1"), omni_jax.Variant()

    def timed(stage: str, function: Callable[..., Any], *arguments: Any) -> Any:
        began = time.perf_counter()
        returned = function(*arguments)
        seconds[stage] += time.perf_counter() - began
        return returned

    def one(file: Path) -> None:
        motion = timed("reading", lambda: omni_jax.load_motion(file).resampled(30.0))
        job = timed("building", prepare, motion, Scene(), robot, omni_jax.Settings())
        result = timed("checking", job.result, timed("solving", solve_clips, [job.problem])[0])
        entry = timed("checking", entry_for, file.stem, "nominal", variant, result, 0.0, omni_jax.Physics())
        timed("writing", lambda: write_whole(file.parent.parent / "a.npz", encode(Record(entry, "", ""), result, ())))

    use_compile_cache()
    with tempfile.TemporaryDirectory() as work, serial_blas():
        write_windows(data, folder := Path(work, "clips"), clips)
        files = sorted(folder.iterdir(), key=lambda file: file.stat().st_size)
        for file in (files[0], files[-1]):  # the shortest and the longest compile the programs
            one(file)
        seconds.clear()
        for file in files:
            one(file)
        dataset = timed("batch", omni_jax.batch, folder, Path(work, "out"))
    print(json.dumps({stage: round(each, 1) for stage, each in seconds.items()} | {"feasible": len(dataset.select())}))


if __name__ == "__main__":
    tyro.cli(main)
