"""Several processes as one run. `training.hosts` connects them.

Only the lead process touches the workdir, and it tells the others what it found. So the hosts need
no shared file system, and cannot disagree about its state. Alone, a process is its own lead, and
nothing here imports JAX.
"""

import contextlib
import functools
import itertools
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ssst_jax.runtime.errors import UserError, explained

_index, _count = 0, 1  # Among the processes that are running the same code.
_barriers = itertools.count()
_LONGEST_WAIT_MS = 365 * 24 * 3600 * 1000


def connect(index: int, count: int) -> None:
    global _index, _count
    _index, _count = index, count


def count() -> int:
    return _count


def index() -> int:
    return _index


def is_lead() -> bool:
    return _index == 0


def share[T](items: Sequence[T]) -> Sequence[T]:
    """This process's part of some work."""
    return items[_index::_count]


def gather[T](value: T) -> list[T]:
    """Every process's value, in every process."""
    if _count == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather

    content = pickle.dumps(value)
    size = process_allgather(np.int32(len(content))).max()
    return [pickle.loads(row) for row in process_allgather(_padded(content, size))]


@contextlib.contextmanager
def apart() -> Iterator[None]:
    """Each process runs the block as if alone, for however long. All get any one's error."""
    if _count == 1:
        yield
        return
    failure = None
    try:
        with _alone():
            yield
    except (UserError, OSError) as error:
        failure = explained(error)
    _wait()
    if any(failures := gather(failure)):
        first = {text: failures.index(text) for text in failures if text}
        named = "\n".join(f"Process {number}: {text}" for text, number in first.items())
        raise UserError(failure if len(set(failures)) == 1 else named)


def on_lead[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Makes a function run in the lead process alone. All get its result, or its error."""
    return _on_lead(function, _wait)


def briefly_on_lead[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """The same for a quick call between training steps, which needs no coordinator."""
    return _on_lead(function, lambda: None)


def _on_lead[**P, T](function: Callable[P, T], wait: Callable[[], None]) -> Callable[P, T]:
    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if _count == 1:
            return function(*args, **kwargs)
        outcome: Any = None
        if is_lead():
            try:
                with _alone():
                    outcome = function(*args, **kwargs)
            except (UserError, OSError) as error:
                outcome = error
        wait()
        outcome = _broadcast(outcome)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return call


@contextlib.contextmanager
def _alone() -> Iterator[None]:
    """The other processes take no part in whatever the block calls."""
    together = _index, _count
    connect(0, 1)
    try:
        yield
    finally:
        connect(*together)


def _wait() -> None:
    """Waits for the other processes while they live, where a collective would time out."""
    from jax._src.distributed import global_state  # JAX has no public barrier but a collective.

    assert global_state.client
    global_state.client.wait_at_barrier(f"ssst_{next(_barriers)}", _LONGEST_WAIT_MS)


def _broadcast[T](value: T) -> T:
    from jax.experimental.multihost_utils import broadcast_one_to_all

    content = pickle.dumps(value)
    size = broadcast_one_to_all(np.int32(len(content)))
    return pickle.loads(broadcast_one_to_all(_padded(content, size)))


def _padded(content: bytes, size: int) -> np.ndarray:
    """Words in one of a few lengths, so that few collectives compile. Pickle ignores the tail."""
    length = max(4096, 1 << int(size - 1).bit_length())
    return np.frombuffer(content.ljust(length, b"\0"), np.uint32)
