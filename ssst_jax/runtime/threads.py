"""Work that runs a little ahead of its reader, in threads."""

import collections
import concurrent.futures
import contextlib
import os
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any


def cores() -> int:
    """How many cores this process may use: in a cluster job, fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def map_ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int = 0
) -> Generator[Result, None, None]:
    """`map` on all cores. Unlike an executor's, it takes in only a few items at a time."""
    pending: collections.deque[concurrent.futures.Future[Result]] = collections.deque()
    with concurrent.futures.ThreadPoolExecutor(workers := threads or cores()) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@contextlib.contextmanager
def read_ahead[Item](items: Generator[Item, None, None], most: int) -> Iterator[Iterator[Item]]:
    """Starts on `items` at once, and holds `most` of them. An error reaches the reader in turn.

    Leaving does not wait for the thread, which may be reading from a silent pipe.
    """
    held: queue.Queue[Any] = queue.Queue(most)
    end, abandoned = object(), threading.Event()

    def fill() -> None:
        with contextlib.closing(items):
            try:
                for item in items:
                    held.put(item)
                    if abandoned.is_set():
                        return
                held.put(end)
            except Exception as error:
                held.put(error)

    def drain() -> Iterator[Item]:
        while (item := held.get()) is not end:
            if isinstance(item, Exception):
                raise item
            yield item

    threading.Thread(target=fill, daemon=True).start()
    try:
        yield drain()
    finally:
        abandoned.set()
        while not held.empty():  # Makes room, so that the thread wakes and sees it.
            held.get()
