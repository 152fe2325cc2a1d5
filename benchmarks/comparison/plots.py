"""Speed against quality, and how time grows with a clip's length and with the number of variants."""

import io
from collections.abc import Iterator
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from comparison.tables import summary
from comparison.tasks import METHODS, SCALED_CLIP, Figures
from omni_jax.choices import SOLVERS
from omni_jax.files import write_whole

_QUALITIES = {
    "penetration_mm": "Deepest penetration, mm",
    "stance_drift_mm": "Longest drift of a planted foot, mm",
    "hand_contact_kept": "Share of hand contacts within 1 cm",
}


def _style(method: str) -> Figures:
    return {"color": f"C{METHODS.index(method)}", "marker": "o" if method in SOLVERS else "s", "label": method}


def _with_legend(figure: Figure) -> Figure:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=[*lines.values()], loc="outside right center")
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    return figure


def _quality_panel(axes: Axes, rows: list[Figures], key: str) -> None:
    for row in (row for row in rows if row[key] is not None):
        axes.plot(
            row["frames_per_second"], row[key], linestyle="", markersize=8, clip_on=False, **_style(row["method"])
        )
    axes.set(xscale="log", xlabel="Frames a second, without compiling", ylabel=_QUALITIES[key])
    if key.endswith("_mm"):
        axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(0, 2 * max(axes.get_ylim()[1], 1) if key.endswith("_mm") else 1.05)


def _speed_against_quality(rows: list[Figures]) -> Figure:
    scenes = sorted({row["scene"] for row in rows})
    figure = Figure((13, 3.8 * len(scenes)), layout="constrained")
    for scene, panels in zip(scenes, figure.subplots(len(scenes), len(_QUALITIES), squeeze=False)):
        for axes, key in zip(panels, _QUALITIES):
            _quality_panel(axes, [row for row in rows if row["scene"] == scene], key)
            axes.set_title(f"With {'an object' if scene == 'object' else scene}")
    return _with_legend(figure)


def _growth(runs: list[Figures], key: str, label: str) -> Figure:
    figure = Figure((7.5, 4.5), layout="constrained")
    axes = figure.subplots()
    for method in METHODS:
        if points := sorted((run[key], run["seconds"]) for run in runs if run["method"] == method):
            axes.plot(*zip(*points), **_style(method))
    axes.set(xscale="log", yscale="log", xlabel=label, ylabel="Seconds, without compiling", title=SCALED_CLIP)
    return _with_legend(figure)


def _figures(runs: list[Figures]) -> Iterator[tuple[str, Figure]]:
    scaled = [run for run in runs if run["clip"] == SCALED_CLIP and "error" not in run]
    if rows := summary(runs):
        yield "speed_against_quality", _speed_against_quality(rows)
    if any(run["length"] for run in scaled):
        yield "clip_length", _growth([run for run in scaled if not run["batch"]], "frames", "Frames")
    if batches := [run for run in scaled if run["batch"]]:
        yield "batch_size", _growth(batches, "batch", "Variants")


def write_plots(runs: list[Figures], out: Path) -> None:
    """Those that there are figures for."""
    for name, figure in _figures(runs):
        figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
        write_whole(out / f"{name}.png", picture.getvalue())
