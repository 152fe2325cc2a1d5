"""The viewer's panel as HTML. Every name passes through `escape`."""

from collections.abc import Sequence
from html import escape
from typing import Any

from omni_jax.timeline import runs
from omni_jax.view import palette
from omni_jax.view.takes import Take

Control = Any
"""One of viser's inputs. mypy takes their values to be read-only."""


def note(words: str, colour: str = palette.MUTED) -> str:
    style = f"margin: 0 .9em .6em; font-size: .8em; color: {colour}; overflow-wrap: anywhere"
    return f'<p style="{style}">{escape(words)}</p>'


def _spans(take: Take, seconds: float) -> str:
    """A run of one frame is still wide enough to see."""
    scale = 100 / (seconds * take.result.fps + 1)
    style = f"position: absolute; height: 100%; min-width: 2px; background: {palette.BAD}"
    return "".join(
        f'<i class="unmet" style="{style}; left: {start * scale:.2f}%; width: {(stop - start) * scale:.2f}%"></i>'
        for start, stop in runs(take.severity > 1)
    )


def _row(take: Take, colour: str | None, now: float, seconds: float) -> str:
    unmet, count = ", ".join(take.unmet_at(take.frame_at(now))), int((take.severity > 1).sum())
    verdict = f"unmet in {count} frame{'s' * (count > 1)}" if count else "feasible"
    swatch = f'<span style="color: {colour}">■</span> ' if colour else ""
    return f"""
    <div class="take" style="margin: .2em .9em .7em; font-size: .8em">
      <div style="display: flex; gap: 1em; justify-content: space-between">
        <b style="overflow-wrap: anywhere">{swatch}{escape(take.name)}</b>
        <span style="white-space: nowrap; color: {palette.BAD if count else palette.GOOD}">{verdict}</span>
      </div>
      <div style="position: relative; height: 9px; margin: 4px 0; border-radius: 2px; background: {palette.GOOD}44">
        {_spans(take, seconds)}
        <i style="position: absolute; top: -2px; bottom: -2px; left: {100 * now / seconds:.1f}%;
                  border-left: 2px solid {palette.INK}"></i>
      </div>
      <div style="height: {1.5 * bool(count)}em; overflow: hidden; color: {palette.BAD}">{escape(unmet)}</div>
    </div>"""


def timelines(takes: Sequence[Take], now: float, seconds: float) -> str:
    """For each result a bar of `seconds`, red where a constraint is unmet, and what is unmet `now`."""
    colours = palette.OVERLAID if len(takes) > 1 else [None]
    return "".join(_row(take, colour, now, seconds) for take, colour in zip(takes, colours))
