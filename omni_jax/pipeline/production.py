"""Turn a stream of clips into a stream of result files, with the host and the devices busy at once.

prepare on all cores -> solve like clips together -> solve each clip's variants -> judge and encode -> retry the rest
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import NamedTuple

from jax import Array

from omni_jax.errors import InputError
from omni_jax.files import digest
from omni_jax.pipeline.attempts import attempts
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.helpers import Helpers, open_helpers
from omni_jax.pipeline.job import Job
from omni_jax.pipeline.stages import (
    SCHEDULES,
    Clip,
    Item,
    Setup,
    Task,
    attempted,
    clip_plan,
    items_of,
    judged,
    laid_out,
    prepared,
    with_nominals,
)
from omni_jax.pipeline.streams import bucketed, overlapped
from omni_jax.pipeline.variation import Family
from omni_jax.results.index import entry_for
from omni_jax.results.physics import Physics
from omni_jax.results.store import Record, encode
from omni_jax.robot.robot import Robot
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.surface import Surface
from omni_jax.solvers import chunks
from omni_jax.solvers.banded.hardware import serial_blas

_OPEN_BUCKETS = 4
_LEAST_CORES, _MANY, _MOST_HELPERS, _ITEMS_A_CALL = 4, 32, 32, 4


class Output(NamedTuple):
    record: Record
    content: bytes
    device: str


class Failure(NamedTuple):
    clip: str
    message: str

    @staticmethod
    def of(clip: str, error: Exception) -> Failure:
        message = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return Failure(clip, " ".join(message.split()))


def _guarded(function: Callable[[list], Iterable], group: list) -> list:
    """Pass on what is finished, and turn an error into a failure of the clips at hand, so that the others go on."""
    if isinstance(group[0], Output | Failure):
        return group
    try:
        return list(function(group))
    except Exception as error:
        return [Failure.of(clip, error) for clip in dict.fromkeys(map(_clip_name, group))]


def _clip_name(work: Task | Clip | Item) -> str:
    return work.clip if isinstance(work, Task) else _clip_name(work.task if isinstance(work, Clip) else work.clip)


def _stage(function: Callable[[list], Iterable], groups: Iterable[list], threads: int) -> Iterator:
    return chain.from_iterable(overlapped(partial(_guarded, function), groups, threads))


def _singly[T](items: Iterable[T]) -> Iterator[list[T]]:
    return ([item] for item in items)


def _encoded(physics: Physics | None, item: Item) -> Output:
    task, result = item.clip.task, item.result()
    assert item.solution is not None
    entry = entry_for(task.clip, item.name, item.variant, result, float(item.solution.cost), physics)
    record = Record(entry, task.source, digest(item.request))
    return Output(record, encode(record, result, task.shared_files), result.device)


def _settled(physics: Physics | None, last: bool, items: list[Item]) -> Iterator[Output | Item]:
    """Those that deserve another attempt stay items."""
    return (item if item.pending and not last else _encoded(physics, item) for item in map(judged, items))


@contextmanager
def _helpers(setup: Setup) -> Iterator[Helpers | None]:
    """A few cores or a few results would not repay their start. A user's term cannot be relied on to pickle."""
    cores, own_terms = chunks.cores(), setup.settings.residuals or setup.settings.graphs
    if cores < _LEAST_CORES or setup.clips * (1 + setup.variants) < _MANY or own_terms:
        yield None
        return
    lasting = {Robot: 1, Mesh: 16, Task: 2, Job: 2, Clip: 2, Family: 2}
    with open_helpers(min(cores, _MOST_HELPERS), __name__, lasting, left_out=(Surface, Array)) as helpers:
        yield helpers


def produce(tasks: Iterable[Task | Failure], setup: Setup) -> Iterator[Output | Failure]:
    """Results come in no fixed order, and none depends on which others are solved with it."""
    use_compile_cache()
    cores, streams = chunks.cores(), chunks.streams()

    def on_host(function: Callable[[list], Iterable], groups: Iterable[list], helped: bool = True) -> Iterator:
        if helpers and helped:  # with a second call waiting for each, none is idle while its answer is read
            return _stage(partial(helpers.call, function), groups, 2 * helpers.count)
        return _stage(function, groups, cores)

    def by_clip(items: Iterable[Item | Output | Failure]) -> Iterator[list]:
        size = min(_ITEMS_A_CALL, 1 + setup.variants) if helpers else 1
        return bucketed(items, lambda item: (item.clip, size) if isinstance(item, Item) else (None, 1), most_open=1)

    def clip_bucket(clip: Clip | Failure) -> tuple[Hashable, int]:
        if isinstance(clip, Failure):
            return None, 1
        return chunks.signature(clip.job.problem), clip_plan(setup, clip.job.problem).size

    def variant_bucket(item: Item | Output | Failure) -> tuple[Hashable, int]:
        return (item.family, item.plan.size) if isinstance(item, Item) and item.pending else (None, 1)

    with _helpers(setup) as helpers, serial_blas():
        clips = on_host(partial(prepared, setup), _singly(tasks), helped=setup.clips >= _MANY)
        clips = _stage(partial(with_nominals, setup), bucketed(clips, clip_bucket, _OPEN_BUCKETS), streams)
        items = on_host(laid_out, by_clip(_stage(partial(items_of, setup), _singly(clips), 1)), setup.variants > 0)
        for schedule in (schedules := attempts(SCHEDULES, setup.settings.solver)):
            items = _stage(partial(attempted, schedule), bucketed(items, variant_bucket, most_open=1), streams)
            items = on_host(partial(_settled, setup.physics, schedule is schedules[-1]), by_clip(items))
        yield from items
