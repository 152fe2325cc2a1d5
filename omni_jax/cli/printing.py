"""Results and metrics as text."""

import json
from collections import Counter
from dataclasses import asdict, fields
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from omni_jax.motion.skeletons import PARTS

if TYPE_CHECKING:
    from omni_jax.pipeline.export import Exported
    from omni_jax.pipeline.run import Progress
    from omni_jax.results.dataset import Dataset
    from omni_jax.results.hand_metrics import HandMetrics
    from omni_jax.results.metrics import Metrics
    from omni_jax.results.opening import AnyResult
    from omni_jax.results.physics import Physics
    from omni_jax.results.result import Check, Result
    from omni_jax.robot.robot import Robot

SOLVED, BAD_INPUT, UNMET, INTERRUPTED = 0, 2, 3, 130
"""Exit statuses."""
_MOST_RANGES = 8


def frame_ranges(frames: list[int]) -> str:
    runs = [[frame for _, frame in run] for _, run in groupby(enumerate(frames), lambda pair: pair[1] - pair[0])]
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_MOST_RANGES]]
    return ", ".join(shown + ["..."] * (len(runs) > _MOST_RANGES))


def _unmet(check: Check) -> str:
    worst, unit = (1e3 * check.misses.max(), "mm") if check.unit == "m" else (check.misses.max(), check.unit)
    return f"  {check.name}: up to {worst:.3g} {unit}, in frames {frame_ranges(check.failing_frames.tolist())}"


def _unreached(result: Result) -> list[str]:
    if result.contacts is None or not (missed := result.contacts.unreached & result.touching).any():
        return []
    gaps, offsets = (100 * (each * missed).max(axis=0) for each in (result.contacts.gaps, result.contacts.offsets))
    return ["The robot does not reach all of the human's contacts:"] + [
        f"  {part.replace('_', ' ')}: up to {gap:.1f} cm off the surface and {offset:.1f} cm aside, "
        f"in frames {frame_ranges(frames.nonzero()[0].tolist())}"
        for part, gap, offset, frames in zip(PARTS, gaps, offsets, missed.T)
        if frames.any()
    ]


def constraint_lines(result: AnyResult, though: str = "") -> list[str]:
    if result.feasible:
        return [f"Every hard constraint holds{though}."]
    unmet = [_unmet(check) for check in result.checks if len(check.failing_frames)]
    return ["Constraints are UNMET. The best trajectory found is marked as infeasible:", *unmet]


def summary(result: Result, out: Path, seconds: float) -> str:
    lines = [
        f"Source: {'; '.join(result.notes)}.",
        f"Robot: {result.robot.name}, with the human scaled by {result.scale:.3f}.",
        f"Solved {len(result.qpos)} frames at {result.fps:g} frames/s on the {result.device}, in {seconds:.1f} s.",
    ]
    unsettled = "" if result.converged else ", though the motion had not settled"
    return "\n".join([*lines, *constraint_lines(result, unsettled), *_unreached(result), f"Wrote {out}"])


def robot_summary(robot: Robot, out: Path, picture: Path) -> str:
    names, linkage = [robot.joint_names[joint] for joint in robot.linkage.moving], robot.linkage
    leg, arm = (
        ", ".join(name for name, moves in zip(names, linkage.tree.moves[-len(names) :, end]) if moves)
        for end in (robot.feet[0].link, robot.hands[0].link)
    )
    counts = {"held at rest": len(linkage.held), "that follow another": len(robot.couplings.followers)}
    kinds = "".join(f", {count} {kind}" for kind, count in counts.items() if count)
    return "\n".join(
        [
            f"Robot: {robot.name}, {robot.height:.2f} m, with {len(robot.joint_names)} joints{kinds}.",
            f"To the left foot: {leg}.",
            f"To the left hand: {arm}.",
            f"Wrote {out}, and {picture} to check it by.",
        ]
    )


def dataset_summary(dataset: Dataset, progress: Progress, notes: tuple[str, ...], seconds: float) -> str:
    solved, stale = progress.done - progress.reused, sum(entry.status == "stale" for entry in dataset.entries)
    judged = [entry.metrics["success"] for entry in dataset.select(infeasible=True) if "success" in entry.metrics]
    where = f" on {' and '.join(sorted(progress.devices))}" if progress.devices else ""
    lines = [
        notes and f"Source: {'; '.join(notes)}.",
        f"Solved {solved:,} results, {progress.frames:,} frames in all,{where} in {seconds:.1f} s.",
        progress.reused and f"Kept {progress.reused:,} that an earlier run made from the same inputs and settings.",
        progress.replaced and f"Replaced {progress.replaced:,} that were made from other inputs or settings.",
        stale and f"{stale:,} more from other inputs or settings are still in the folder, and are marked as stale.",
        f"{progress.statuses['feasible']:,} of {progress.done:,} are feasible.",
        progress.statuses["infeasible"] and "The others have UNMET constraints, and are marked as infeasible.",
        judged and f"{sum(judged):,.0f} of {len(judged):,} succeed in physics. To keep those: --where success=1",
        progress.failures and f"Clips that FAILED: {len(progress.failures):,}. The index says why.",
        progress.lost_workers and f"Workers that died and were replaced: {progress.lost_workers}.",
        f"Wrote {dataset.folder / 'index.csv'}",
    ]
    return "\n".join(line for line in lines if isinstance(line, str))


def export_summary(exported: list[Exported], out: Path, physics: Physics | None) -> str:
    first, frames = exported[0], sum(each.frames for each in exported)
    what = first.file if len(exported) == 1 else f"{len(exported):,} motions in {out}"
    lines = [f"Wrote {what}: {frames:,} frames at {first.fps:g} frames/s."]
    if physics is not None:
        masses = ", ".join(f"{mass:g}" for mass in physics.masses)
        lines.append(
            f"NAME_scene/ has the labels and the scene: friction {physics.friction:g}, any object {masses} kg."
        )
    notes = Counter(note for each in exported for note in each.notes)
    return "\n".join(
        lines + [f"Mind{f', in {count:,}' * (len(exported) > 1)}: {note}." for note, count in notes.items()]
    )


def json_lines(measured: list[tuple[Path, Metrics | HandMetrics]]) -> str:
    return "\n".join(
        json.dumps({"file": str(path), **asdict(each), "failures": each.failures}) for path, each in measured
    )


def table(measured: list[tuple[Path, Metrics | HandMetrics]]) -> str:
    """One column for each result. A star marks a figure that fails."""

    def cell(metrics: Metrics | HandMetrics, name: str) -> str:
        value = getattr(metrics, name)
        if isinstance(value, bool):
            return "yes" if value else "no"
        return "-" if value is None else f"{'* ' * (name in metrics.failures)}{value:.3f}"

    rows = [["", *(str(path) for path, _ in measured)]]
    rows += [[f.metadata["label"], *(cell(each, f.name) for _, each in measured)] for f in fields(measured[0][1])]
    rows.append(["hard constraints", *("UNMET" if each.failures else "hold" for _, each in measured)])
    return aligned(rows)


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
