"""Solve variants of a stored result one at a time, by the stages that `augment` runs."""

from dataclasses import replace

from omni_jax.errors import InputError
from omni_jax.pipeline import stages
from omni_jax.pipeline.attempts import attempts
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.problem.variants import Variant
from omni_jax.results.hand_result import HandResult
from omni_jax.results.opening import AnyResult, of_humanoid
from omni_jax.results.result import Result
from omni_jax.solvers.banded.hardware import serial_blas


def why_fixed(result: AnyResult) -> str | None:
    """A sentence on why it has no variants, if it has none."""
    if isinstance(result, HandResult):
        return "For variants of hands, give --variants to `omni-jax hands`."
    if not result.scene.bodies:
        return "It has no object or terrain to vary."
    if result.source is None or result.settings is None:
        return "This file does not hold its clip, so it cannot be solved again. Retarget the clip anew to vary it."
    if lost := result.settings.lost_terms:
        return f"It was solved with your own term {lost[0]!r}, which no file holds, so it cannot be solved again."
    return None


class Live:
    """Variants are of the clip's nominal scene, even if the result is a variant itself. They keep its mirroring."""

    def __init__(self, result: AnyResult) -> None:
        if reason := why_fixed(result):
            raise InputError(reason)
        self._result, self._stored = of_humanoid(result, "a live solve"), result.variant or Variant()
        self._first: stages.Item | None = None

    @property
    def ready(self) -> bool:
        """The clip has been prepared and its nominal scene solved."""
        return self._first is not None

    def _start(self) -> stages.Item:
        """An item that has the clip's family. Its variant is any that changes something."""
        result, mirrored = self._result, self._stored.mirrored
        assert result.source is not None and result.settings is not None
        setup = stages.Setup(result.robot, result.settings, physics=None, chunk=1, clips=1, variants=1)
        nominal = None if self._stored.changes() else result.qpos
        task = stages.Task("", "", result.source, result.scene, mirrored, {"": Variant(yaw=1)}, (), nominal)
        use_compile_cache()
        clips = stages.with_nominals(setup, list(stages.prepared(setup, [task])))
        return next(stages.items_of(setup, list(clips)))

    def solve(self, variant: Variant) -> Result:
        variant = replace(variant, mirrored=self._stored.mirrored)
        with serial_blas():
            self._first = self._first or self._start()
            (item,) = stages.laid_out([replace(self._first, request=variant)])
            for schedule in attempts(stages.SCHEDULES, item.clip.job.settings.solver):
                (item,) = map(stages.judged, stages.attempted(schedule, [item]))
        return item.result()
