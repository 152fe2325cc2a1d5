"""Lazy stages for a stream of work. Chained, they all run at once, and hold a bounded number of items."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def overlapped[A, B](function: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """`map` on threads, in order. It works up to two items a thread ahead of its reader."""
    pool, running = ThreadPoolExecutor(threads), deque[Future[B]]()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            while running and (running[0].done() or len(running) >= 2 * threads):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def bucketed[A](items: Iterable[A], bucket: Callable[[A], tuple[Hashable, int]], most_open: int) -> Iterator[list[A]]:
    """Gather items that belong together. `bucket` gives an item's key, and how many of its kind fill a list.

    When more than `most_open` lists are waiting, the oldest goes out as it is.
    """
    waiting: dict[Hashable, list[A]] = {}
    for item in items:
        key, size = bucket(item)
        waiting.setdefault(key, []).append(item)
        if len(waiting[key]) >= size:
            yield waiting.pop(key)
        elif len(waiting) > most_open:
            yield waiting.pop(next(iter(waiting)))
    yield from waiting.values()
