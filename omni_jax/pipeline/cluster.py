"""Run a batch on a Ray cluster. The driver reads the clips and writes the dataset, so workers need no shared disk."""

import logging
import socket
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from omni_jax.errors import InputError
from omni_jax.extras import require
from omni_jax.pipeline.production import Failure, Output, produce
from omni_jax.pipeline.run import Run
from omni_jax.pipeline.stages import CLIPS_AT_ONCE, Setup, Task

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
    require("--ray", "ray", "ray")
    import ray

    if address.startswith("ray://"):
        raise InputError("--ray takes the head's HOST:PORT, or auto, on a machine of the cluster; ray:// cannot stream")
    if ray.is_initialized():
        yield
        return
    try:
        host, _, port = address.rpartition(":")
        if host:  # Ray itself would keep trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {' '.join(str(error).split())}") from None
    try:
        yield
    finally:
        ray.shutdown()


class _Producer:
    """Lives in a worker's process, and keeps its compiled programs from one share of work to the next."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def produce(self, tasks: list[Task]) -> Iterator[Output | Failure]:
        for output in produce(tasks, self._setup):  # noqa: UP028 - Ray sends into this generator
            yield output


@dataclass(eq=False)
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


class _Dealer:
    """Deals the tasks out in shares, and again what a lost worker had not sent."""

    def __init__(self, tasks: Iterator[Task | Failure], run: Run, size: int) -> None:
        self._tasks, self._run, self._size = tasks, run, size
        self._again: deque[Task] = deque()
        self._losses: Counter[tuple[str, bool]] = Counter()

    def next_share(self) -> list[Task]:
        """A task that was lost goes alone, so that one that kills its worker takes no others with it again."""
        if self._again:
            return [self._again.popleft()]
        share = []
        for task in self._tasks:
            if isinstance(task, Failure):
                self._run.take(task)
                continue
            share.append(task)
            if len(share) == self._size:
                break
        return share

    def take_back(self, share: list[Task], reason: str) -> None:
        self._run.progress.lost_workers += 1
        for task in filter(None, map(self._run.remainder, share)):
            self._losses[task.clip, task.mirrored] += 1
            if self._losses[task.clip, task.mirrored] < _MOST_LOSSES:
                self._again.append(task)
            else:
                self._run.take(Failure(task.clip, f"{_MOST_LOSSES} workers died on it, the last with: {reason}"))


def distribute(tasks: Iterator[Task | Failure], run: Run, workers: int | None) -> None:
    """Keep a team of workers busy until the tasks are done. When one dies, another is started."""
    import ray

    (count, resources), setup = _resources(ray, workers), run.setup
    size = max(1, min(CLIPS_AT_ONCE, setup.clips // (4 * count), _RESULTS_AT_ONCE // (1 + setup.variants)))
    producer, dealer = ray.remote(_Producer).options(**resources), _Dealer(tasks, run, size)

    def start() -> _Worker:
        actor: Any = producer.remote(replace(setup, clips=size))
        return _Worker(actor, actor.produce.remote([]))

    upcoming = dealer.next_share()
    team = [start() for _ in range(count if upcoming else 0)]
    last_busy, failed_starts = time.monotonic(), 0
    try:
        while upcoming or any(worker.share for worker in team):
            ready, _ = ray.wait([worker.stream for worker in team if worker.stream is not None], timeout=1)
            for worker in [each for each in team if any(each.stream is stream for stream in ready)]:
                try:
                    run.take(ray.get(next(worker.stream)))
                except StopIteration:
                    worker.stream, worker.share, failed_starts = None, [], 0
                except ray.exceptions.RayError as error:
                    reason, failed_starts = str(error).strip().splitlines()[-1], failed_starts + (not worker.share)
                    if failed_starts > _MOST_LOSSES * count:
                        raise InputError(f"Ray workers cannot start; is omni_jax installed there? {reason}") from None
                    ray.kill(worker.actor)
                    dealer.take_back(worker.share, reason)
                    team[team.index(worker)] = start()
            upcoming = upcoming or dealer.next_share()
            for worker in team:
                if worker.stream is None and upcoming:
                    worker.stream, worker.share = worker.actor.produce.remote(upcoming), upcoming
                    upcoming = dealer.next_share()
            if any(worker.share for worker in team):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > _START_SECONDS:
                raise InputError(f"no Ray worker could be placed in {_START_SECONDS} s: the cluster is busy")
    finally:
        for worker in team:
            ray.kill(worker.actor)
