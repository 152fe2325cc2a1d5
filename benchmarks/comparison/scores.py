"""The same measurements for every method's result."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

import omni_jax
from comparison.tasks import Figures, all_figures, save, task_of
from omni_jax.results.opening import of_humanoid

PERCENTILES = (50, 95, 99)


def score(result: omni_jax.Result) -> Figures:
    """`evaluate`'s figures, and percentiles over all joints and frames, in rad/s and rad/s²."""
    figures = asdict(omni_jax.evaluate(result))
    for order, name in enumerate(("speed", "accel"), start=1):
        rates = np.abs(np.diff(result.joints, order, axis=0)) * result.fps**order
        figures |= {f"joint_{name}_p{share}": float(np.percentile(rates, share)) for share in PERCENTILES}
    return figures


def scored(out: Path) -> list[Figures]:
    """The figures of every task in the folder. A result is scored once."""
    runs = all_figures(out)
    for figures in runs:
        if (task := task_of(figures)).is_plain and not {"error", "scene"} & figures.keys():
            result = omni_jax.load_result(task.file(out, ".npz"))
            figures |= score(of_humanoid(result, "a score")) | {
                "scene": "object" if result.scene.objects else "terrain"
            }
            save(task, out, figures)
    return runs
