"""Runs a generator in a thread of its own, a little ahead of its reader."""

import contextlib
import queue
import threading
from collections.abc import Generator, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")


@contextlib.contextmanager
def read_ahead(items: Generator[Item, None, None], most: int) -> Iterator[Iterator[Item]]:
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
