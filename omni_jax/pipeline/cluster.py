"""Run a batch on a Ray cluster. The driver reads the clips and writes the dataset, so workers need no shared disk."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from omni_jax.errors import InputError
from omni_jax.pipeline.production import CLIPS_AT_ONCE, Failure, Output, Settings, Task, produce
from omni_jax.pipeline.run import Run

_MOST_LOSSES = 3
"""A clip that is at hand at the death of this many workers is given up."""
_RESULTS_AT_ONCE = 1024
_START_SECONDS = 600


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """A connection that the caller already has is used as it is."""
    if address is None:
        yield
        return
    try:
        import ray
    except ImportError:
        raise InputError('--ray needs Ray: install omni_jax with its "ray" extra') from None
    if address.startswith("ray://"):
        raise InputError("--ray takes the head's HOST:PORT, or auto, on a machine of the cluster; ray:// cannot stream")
    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {' '.join(str(error).split())}") from None
    try:
        yield
    finally:
        ray.shutdown()


class _Producer:
    """Lives in a worker's process, and keeps its compiled programs from one share of work to the next."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def produce(self, tasks: list[Task]) -> Iterator[Output | Failure]:
        yield from produce(tasks, self._settings)


@dataclass
class _Worker:
    actor: Any
    stream: Any
    """What it is sending. The first is empty, and ends when the worker has started."""
    share: list[Task] = field(default_factory=list)


def _resources(ray: Any, workers: int | None) -> tuple[int, dict[str, Any]]:
    """How many workers, and what each asks Ray for."""
    gpus = int(ray.cluster_resources().get("GPU", 0))
    if gpus:
        return min(workers or gpus, gpus), {"num_gpus": 1, "num_cpus": 0}
    machines = sum(node["Alive"] and node["Resources"].get("CPU", 0) > 0 for node in ray.nodes())
    return workers or max(machines, 1), {"num_cpus": 1, "scheduling_strategy": "SPREAD"}


def distribute(tasks: Iterator[Task | Failure], run: Run, workers: int | None) -> None:
    """Deal the tasks out in shares. When a worker dies, another is started, and what it had not sent is dealt again."""
    import ray

    count, resources = _resources(ray, workers)
    settings = run.settings
    size = max(1, min(CLIPS_AT_ONCE, settings.clips // (4 * count), _RESULTS_AT_ONCE // (1 + settings.variants)))
    producer = ray.remote(_Producer).options(**resources)
    again: deque[Task] = deque()
    losses: dict[tuple[str, bool], int] = {}
    waiting_since, failed_starts = time.monotonic(), 0

    def start() -> _Worker:
        actor: Any = producer.remote(replace(settings, clips=size))
        return _Worker(actor, actor.produce.remote([]))

    def next_share() -> list[Task]:
        """A task that was lost goes alone, so that one that kills its worker takes no others with it again."""
        share = [again.popleft()] if again else []
        while not (share and (share[0].clip, share[0].mirrored) in losses) and len(share) < size:
            if (task := next(tasks, None)) is None:
                break
            if isinstance(task, Failure):
                run.take(task)
            else:
                share.append(task)
        return share

    def lose(share: list[Task], error: Exception) -> None:
        for task in filter(None, map(run.remainder, share)):
            key = (task.clip, task.mirrored)
            losses[key] = losses.get(key, 0) + 1
            if losses[key] < _MOST_LOSSES:
                again.append(task)
            else:
                run.take(Failure.of(task.clip, error))

    team, upcoming = [start() for _ in range(count)], next_share()
    try:
        while upcoming or any(worker.share for worker in team):
            ready, _ = ray.wait([worker.stream for worker in team if worker.stream is not None], timeout=1)
            for worker in [each for each in team if any(each.stream is stream for stream in ready)]:
                try:
                    run.take(ray.get(next(worker.stream)))
                except StopIteration:
                    worker.stream, worker.share, failed_starts = None, [], 0
                except ray.exceptions.RayError as error:
                    failed_starts += not worker.share
                    if failed_starts > _MOST_LOSSES * count:
                        reason = str(error).strip().splitlines()[-1]
                        raise InputError(f"Ray workers cannot start; is omni_jax installed on them? {reason}") from None
                    ray.kill(worker.actor)
                    lose(worker.share, error)
                    team[team.index(worker)] = start()
            upcoming = upcoming or next_share()
            for worker in team:
                if worker.stream is None and upcoming:
                    worker.stream, worker.share = worker.actor.produce.remote(upcoming), upcoming
                    upcoming = next_share()
            if any(worker.share for worker in team):
                waiting_since = time.monotonic()
            elif time.monotonic() - waiting_since > _START_SECONDS:
                raise InputError(f"no Ray worker could be placed in {_START_SECONDS} s: the cluster is busy")
    finally:
        for worker in team:
            ray.kill(worker.actor)
