"""Play results of hands in physics, and judge what the object does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import get_args

from omni_jax.choices import Engine
from omni_jax.errors import InputError
from omni_jax.hands.physics.trials import in_world, trial_of
from omni_jax.hands.physics.verdict import Replay, replays_of
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.results.dataset import Dataset, load_dataset
from omni_jax.results.hand_result import HandResult
from omni_jax.results.opening import AnyResult, load_result
from omni_jax.tables import check_names

Source = str | Path | HandResult | Dataset
_AT_ONCE = {"mujoco": 32, "mjx": 1024}


def _playable(result: AnyResult) -> HandResult:
    if not isinstance(result, HandResult):
        raise InputError("replay is for results of `omni-jax hands`; `omni-jax evaluate` checks a humanoid's dynamics")
    if not result.scene.objects:
        raise InputError("the result has no object, so there is nothing to judge")
    return result


def _results(source: Source) -> Iterator[AnyResult]:
    if isinstance(source, str | Path):
        source = load_dataset(source) if Path(source).is_dir() else _playable(load_result(source))
    return source.results(infeasible=True) if isinstance(source, Dataset) else iter([source])


def replay(
    results: Source | Sequence[Source],
    *,
    mass: float | None = None,
    friction: float | None = None,
    engine: Engine = "mujoco",
) -> list[Replay]:
    """Play joint targets through position servos, with the object free. Nothing else acts on it.

    Args:
        results: Results of hands or their files, or a dataset or its folder for all its results, in its order.
        mass: The object's kilograms, in place of those that a result was solved for.
        friction: Likewise.
        engine: `mujoco` on the CPU's cores, or `mjx` for one batch on JAX's device, with simpler shapes.
    """
    check_names([engine], get_args(Engine), "engine")
    use_compile_cache()
    sources = results if isinstance(results, Sequence) and not isinstance(results, str) else [results]
    waiting, done = (_playable(each) for source in sources for each in _results(source)), []
    while group := [*islice(waiting, _AT_ONCE[engine])]:
        trials = [trial_of(each, mass, friction) for each in group]
        holding = [each.hand_contact.max(axis=1) for each in group]
        for result, trial, each in zip(group, trials, replays_of(trials, holding, engine)):
            qpos = in_world(result.qpos[0, :3], each.qpos[:, :-7], [each.qpos[:, -7:], *trial.tracks[1:]])
            done.append(replace(each, qpos=qpos))
    return done
