"""The report's plots, as SVG whose text stays text."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from omni_jax.motion.skeletons import FEET, HANDS, PARTS, SIDES
from omni_jax.results.clearance import FAR
from omni_jax.results.metrics import LIMITS
from omni_jax.scene.scene import Body
from omni_jax.timeline import runs
from omni_jax.view import palette
from omni_jax.view.series import Series, touched_bodies
from omni_jax.view.takes import Take, printable, words

TIME_SPAN = (0.09, 0.98)
"""The shares of a plot's width at which the clip starts and ends, for the page's cursor."""
_WIDTH = 8.0
_LEAST, _MOST = 1e-3, 1e9
"""What a logarithmic axis shows."""
_SIDES = (palette.LEFT, palette.RIGHT)
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "omni_jax",
    "text.parse_math": False,
    "font.size": 8.5,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": palette.RULE,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#eef1f4",
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), palette.MUTED),
    **dict.fromkeys(("xtick.color", "ytick.color"), palette.RULE),
}


class Chart(NamedTuple):
    key: str
    title: str
    note: str
    svg: str


@contextmanager
def house_style() -> Iterator[None]:
    """For all that is drawn here, whatever the user's own settings are."""
    with style.context("default"), rc_context(_STYLE):
        yield


def plot(width: float, height: float, span: tuple[float, float] = TIME_SPAN) -> Axes:
    """Sizes are in inches. There is room for a legend above."""
    return Figure((width, height)).add_axes((span[0], 0.42 / height, span[1] - span[0], 1 - 0.72 / height))


def chart(key: str, title: str, note: str, axes: Axes) -> Chart:
    if labels := axes.get_legend_handles_labels()[1]:
        axes.legend(
            ncols=len(labels),
            loc="lower right",
            bbox_to_anchor=(1, 1),
            borderaxespad=0.2,
            handlelength=1.4,
            columnspacing=1.4,
        )
    figure, text = axes.get_figure(root=True), io.StringIO()
    assert figure is not None
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Chart(key, title, note, "<svg" + text.getvalue().partition("<svg")[2])


def _spans(chosen: np.ndarray, fps: float) -> list[tuple[float, float]]:
    return [((start - 0.5) / fps, (stop - start) / fps) for start, stop in runs(chosen)]


def _over_time(take: Take, label: str, height: float = 1.55) -> tuple[Axes, np.ndarray]:
    """Frames with an unmet constraint are shaded."""
    axes, fps = plot(_WIDTH, height), take.result.fps
    axes.broken_barh(
        _spans(take.severity > 1, fps),
        (0, 1),
        transform=axes.get_xaxis_transform(),
        color=palette.BAD,
        alpha=0.13,
        linewidth=0,
    )
    axes.set(xlim=(0, take.seconds), ylabel=label)
    axes.xaxis.set_major_formatter("{x:g} s")
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    return axes, np.arange(len(take.severity)) / fps


def _limit(axes: Axes, value: float) -> None:
    axes.axhline(value, color=palette.BAD, linestyle=(0, (4, 3)), linewidth=0.9, label="limit")
    if axes.get_yscale() == "linear":
        top = max(value, axes.dataLim.y1)
        axes.set_ylim(-0.04 * top, 1.1 * top)


def _phases(take: Take) -> Chart:
    result, bodies = take.humanoid, touched_bodies(take.humanoid)
    parts = [part for part in range(len(PARTS)) if part < FEET.stop or bodies[:, part].any()]
    axes, _ = _over_time(take, "", 0.8 + 0.24 * len(parts))
    kinds = [
        ("ground" if result.contacts else "planted", bodies == Body.GROUND, palette.GROUND, 0.66),
        ("terrain", bodies == Body.TERRAIN, palette.TERRAIN, 0.66),
        ("object", bodies >= Body.OBJECT, palette.OBJECT, 0.66),
        (
            "not reached",
            result.touching & (result.contacts is not None and result.contacts.unreached),
            palette.INK,
            0.2,
        ),
    ]
    for label, chosen, colour, height in kinds:
        for number, part in enumerate(part for part in parts if chosen[:, part].any()):
            rows = (parts.index(part) - height / 2, height)
            axes.broken_barh(
                _spans(chosen[:, part], result.fps), rows, facecolor=colour, label=None if number else label
            )
    axes.set_yticks(range(len(parts)), [words(PARTS[part]) for part in parts])
    axes.set_ylim(len(parts) - 0.4, -0.6)
    return chart("phases", "Contact phases", "What the human touches, and when.", axes)


def _clearance(take: Take, series: Series) -> Chart:
    axes, times = _over_time(take, "mm", 1.8)
    for parts, dashes in ((FEET, "-"), (HANDS, (0, (3, 1.5)))):
        for name, values, colour in zip(PARTS[parts], series.clearance.T[parts], _SIDES):
            axes.plot(times, 1e3 * values.clip(max=FAR), color=colour, linestyle=dashes, label=words(name))
    axes.set_ylim(min(-4, axes.get_ylim()[0]), 1040 * FAR)
    return chart("clearance", "Clearance", f"From each foot and hand to the scene, up to {100 * FAR:g} cm.", axes)


def _penetration(take: Take, series: Series) -> Chart:
    axes, times = _over_time(take, "mm")
    axes.plot(times, 1e3 * series.depth, color=palette.INK, label="into the scene")
    axes.plot(times, 1e3 * series.self_depth, color=palette.MESH, label="into itself")
    _limit(axes, LIMITS["penetration_mm"])
    return chart("penetration", "Penetration", "The deepest of all the robot's shapes. The limit is the scene's.", axes)


def _slip(take: Take, series: Series) -> Chart:
    axes, times = _over_time(take, "mm")
    for side, values, colour in zip(SIDES, series.drift.T, _SIDES):
        axes.plot(times, 1e3 * values, color=colour, label=f"{side} foot")
    _limit(axes, LIMITS["stance_drift_mm"])
    return chart("slip", "Foot slip", "How far a foot has moved since it was planted.", axes)


def _speed(take: Take, series: Series) -> Chart:
    axes, times = _over_time(take, "% of the limit")
    axes.plot(times, 100 * series.speed_shares.max(axis=1), color=palette.GOOD, label="fastest joint")
    _limit(axes, 100)
    return chart("speed", "Joint speed", "Of the joint that is nearest to its own limit.", axes)


def _costs(take: Take) -> Chart:
    """The largest few have their own colours."""
    axes, times = _over_time(take, "cost", 1.8)
    costs = sorted(take.humanoid.term_costs.items(), key=lambda pair: -pair[1].sum())
    named, others = costs[: len(palette.SERIES) - 1], [values for _, values in costs[len(palette.SERIES) - 1 :]]
    names, values = zip(*named, *[("others", np.sum(others, axis=0))] * bool(others))
    axes.stackplot(
        times, values, labels=[printable(name).lstrip("_") for name in names], colors=palette.SERIES, linewidth=0
    )
    return chart("costs", "Costs", "Where the robot could not follow the human.", axes)


def time_charts(take: Take, series: Series) -> Sequence[Chart]:
    charts = [_phases(take), *(draw(take, series) for draw in (_clearance, _penetration, _slip, _speed))]
    return [*charts, _costs(take)] if take.humanoid.term_costs else charts


def _by_iteration(values: np.ndarray, colour: str) -> Axes:
    axes = plot(3.7, 1.45, (0.14, 0.97))
    axes.semilogy(values, ".-", color=colour, markersize=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if values.max() < 30 * values.min() else (1,), numticks=5))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    return axes


def convergence_charts(history: np.ndarray) -> Sequence[Chart]:
    if not len(history):
        return []
    cost, miss = np.nan_to_num(history, nan=_MOST, posinf=_MOST).clip(_LEAST, _MOST).T
    misses = _by_iteration(miss, palette.MESH)
    _limit(misses, 1)
    return [
        chart("objective", "Objective", "By iteration.", _by_iteration(cost, palette.INK)),
        chart("misses", "Worst miss", "As a multiple of its tolerance.", misses),
    ]
