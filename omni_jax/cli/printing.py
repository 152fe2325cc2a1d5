"""Results and metrics as text."""

from __future__ import annotations

import json
from dataclasses import asdict, fields
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from omni_jax.results.metrics import Metrics
    from omni_jax.results.result import Check, Result

_MOST_RANGES = 8


def _ranges(frames: list[int]) -> str:
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])]
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_MOST_RANGES]]
    return ", ".join(shown + ["..."] * (len(runs) > _MOST_RANGES))


def _unmet(check: Check) -> str:
    worst, unit = (1e3 * check.misses.max(), "mm") if check.unit == "m" else (check.misses.max(), check.unit)
    return f"  {check.name}: up to {worst:.3g} {unit}, in frames {_ranges(check.failing_frames.tolist())}"


def summary(result: Result, out: Path, seconds: float) -> str:
    lines = [
        f"Source: {'; '.join(result.notes)}.",
        f"Robot: {result.robot.name}, with the human scaled by {result.scale:.3f}.",
        f"Solved {len(result.qpos)} frames at {result.fps:g} frames/s on the {result.device}, in {seconds:.1f} s.",
    ]
    if result.feasible:
        lines.append(f"Every hard constraint holds{'' if result.converged else ', though the motion had not settled'}.")
    else:
        lines.append("Constraints are UNMET. The best trajectory found is marked as infeasible:")
        lines += [_unmet(check) for check in result.checks if len(check.failing_frames)]
    return "\n".join([*lines, f"Wrote {out}"])


def json_lines(measured: list[tuple[Path, Metrics]]) -> str:
    return "\n".join(
        json.dumps({"file": str(path), **asdict(each), "failures": each.failures}) for path, each in measured
    )


def table(measured: list[tuple[Path, Metrics]]) -> str:
    """One column for each result. A star marks a figure that fails."""

    def cell(metrics: Metrics, name: str) -> str:
        value = getattr(metrics, name)
        return "-" if value is None else f"{'* ' * (name in metrics.failures)}{value:.3f}"

    rows = [["", *(str(path) for path, _ in measured)]]
    rows += [[f.metadata["label"], *(cell(each, f.name) for _, each in measured)] for f in fields(measured[0][1])]
    rows.append(["hard constraints", *("UNMET" if each.failures else "hold" for _, each in measured)])
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
