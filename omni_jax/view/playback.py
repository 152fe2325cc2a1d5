"""The viewer's clock, and the controls that move it."""

import time
from collections.abc import Sequence

import numpy as np
import viser

from omni_jax.timeline import runs
from omni_jax.view.readout import Control, timelines
from omni_jax.view.takes import Take

_SPEEDS = {f"{speed:g}×": speed for speed in (0.1, 0.25, 0.5, 1, 2, 4)}
_SETTLED = 0.5
"""Seconds after the slider was last moved by hand."""


class Playback:
    """The slider counts the frames of the first result. Others are shown at the same time, whatever their rate."""

    def __init__(self, gui: viser.GuiApi) -> None:
        self._takes: Sequence[Take] = ()
        self._fps, self._fraction, self._echo_at = 1.0, 0.0, np.inf
        self._timelines = gui.add_html("")
        self._frame: Control = gui.add_slider("Frame", 0, 1, 1, 0, marks=())
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1×")
        self._play = gui.add_button("Pause", icon=viser.Icon.PLAYER_PAUSE)
        self._worst = gui.add_button("Go to the worst frame", icon=viser.Icon.ALERT_TRIANGLE, color="red")
        self._next = gui.add_button("Next unmet stretch", icon=viser.Icon.PLAYER_TRACK_NEXT, color="gray")
        self._frame.on_update(self._scrubbed)
        self._play.on_click(lambda _: self._set_playing(not self._playing))
        self._worst.on_click(lambda _: self._go_to_worst())
        self._next.on_click(lambda _: self._go_to_next())

    @property
    def _playing(self) -> bool:
        return self._play.label == "Pause"

    def _set_playing(self, playing: bool) -> None:
        self._play.label = "Pause" if playing else "Play"
        self._play.icon = viser.Icon.PLAYER_PAUSE if playing else viser.Icon.PLAYER_PLAY

    async def _scrubbed(self, event: viser.GuiEvent) -> None:
        """Not on a thread, so that the clock stops before it can move the slider back."""
        if event.client is not None:
            self._set_playing(False)
            self._echo_at = time.monotonic() + _SETTLED

    def _echo(self) -> None:
        """A slow browser may have got the clock's frames after its own. viser sends only values that change."""
        frame, self._echo_at = self._frame.value, np.inf
        self._frame.value = frame + 1
        self._frame.value = frame

    def _stop_at(self, seconds: float) -> None:
        self._set_playing(False)
        self._frame.value = round(seconds * self._fps)

    def _go_to_worst(self) -> None:
        self._stop_at(max(self._takes, key=lambda take: take.severity.max()).telling_time)

    def _go_to_next(self) -> None:
        starts = np.sort(np.concatenate([runs(take.severity > 1)[:, 0] / take.result.fps for take in self._takes]))
        if len(starts):
            self._stop_at(starts[np.argmax(starts > self.seconds + 0.5 / self._fps)])

    @property
    def seconds(self) -> float:
        return max(self._frame.value, 0) / self._fps

    def describe(self, takes: Sequence[Take], seconds: float) -> None:
        """Show these results' timelines, in a clip so long."""
        self._takes, self._fps = takes, takes[0].result.fps
        last = max(round(seconds * self._fps), 1)
        self._frame.value, self._frame.max = min(self._frame.value, last), last
        self._worst.visible = self._next.visible = not all(take.result.feasible for take in takes)

    def advance(self, elapsed: float) -> None:
        if time.monotonic() > self._echo_at:
            self._echo()
        if self._playing:
            frames, self._fraction = divmod(self._fraction + elapsed * self._fps * _SPEEDS[self._speed.value], 1)
            self._frame.value = int((self._frame.value + frames) % (self._frame.max + 1))

    def show(self) -> None:
        self._timelines.content = timelines(self._takes, self.seconds, self._frame.max / self._fps)
