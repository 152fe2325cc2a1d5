"""Plots of which variants were feasible."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from omni_jax.results.index import Entry
from omni_jax.timeline import runs
from omni_jax.view import palette
from omni_jax.view.charts import Chart, chart, plot
from omni_jax.view.survey import Spread, feasible, values_of, varied
from omni_jax.view.takes import parameter_text, parameter_unit, words

_SIZE, _SPAN = (2.9, 1.9), (0.2, 0.96)
_MOST_DOTS = 1000


def _label(parameter: str) -> str:
    return f"{words(parameter)}, {parameter_unit(parameter)}"


def _widest_safe_range(spread: Spread) -> str:
    if (spread.feasible == spread.counts).all():
        return "All are feasible."
    used = spread.counts > 0
    bounds, whole = spread.bounds[used], (spread.feasible == spread.counts)[used]
    if not whole.any():
        return "Some are infeasible throughout."
    start, stop = max(runs(whole), key=np.ptp)
    low, high = (parameter_text(spread.parameter, end) for end in (bounds[start, 0], bounds[stop - 1, 1]))
    return f"All feasible at {low}." if low == high else f"All feasible from {low} to {high}."


def spread_chart(spread: Spread) -> Chart:
    axes, (lows, highs) = plot(*_SIZE, _SPAN), spread.bounds.T
    on_grid = (lows == highs).all()
    places, width = (np.arange(len(lows)), 0.7) if on_grid else ((lows + highs) / 2, 0.92 * (highs - lows))
    axes.bar(places, spread.feasible, width, color=palette.GOOD)
    bars = axes.bar(places, spread.counts - spread.feasible, width, spread.feasible, color=palette.BAD)
    axes.bar_label(
        bars,
        [f"{good / count:.0%}" if count else "" for good, count in zip(spread.feasible, spread.counts)],
        fontsize=6.5,
        padding=2,
    )
    if on_grid:
        axes.set_xticks(places, [f"{value:.3g}" for value in lows])
    axes.set(xlabel=_label(spread.parameter), ylabel="variants", ylim=(0, 1.08 * spread.counts.max()))
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return chart(spread.parameter, words(spread.parameter).capitalize(), _widest_safe_range(spread), axes)


def pair_chart(entries: Sequence[Entry], first: str, second: str) -> Chart:
    axes, own = plot(3.8, 2.9, (0.17, 0.96)), varied(entries, first, second)
    own = own[:: 1 + len(own) // _MOST_DOTS]
    points, good = np.column_stack([values_of(own, first), values_of(own, second)]), feasible(own)
    size = float(np.clip(50 / np.sqrt(len(own) + 1), 2.5, 5))
    axes.plot(*points[good].T, "o", color=palette.GOOD, markersize=size, markeredgewidth=0, label="feasible")
    axes.plot(*points[~good].T, "x", color=palette.BAD, markersize=size, markeredgewidth=1.3, label="infeasible")
    axes.set(xlabel=_label(first), ylabel=_label(second))
    return chart(f"{first}-{second}", f"{words(first)} and {words(second)}".capitalize(), "", axes)
