"""Progress bars and notes, on standard error."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

_silent, _own_work = False, False


def silence() -> None:
    """Turns bars and notes off, for all but one process of a run."""
    global _silent
    _silent = True


@contextlib.contextmanager
def own_notes() -> Iterator[None]:
    """Lets every process print notes, during work that no other is doing."""
    global _own_work
    _own_work = True
    try:
        yield
    finally:
        _own_work = False


def progress(description: str, unit: str, **options: Any) -> tqdm:
    """A bar with rate and time left, redrawn seldom when it goes to a log file."""
    interval = 0.2 if sys.stderr.isatty() else 15.0
    options["disable"] = _silent or options.get("disable", False)
    return tqdm(
        desc=description, unit=unit, mininterval=interval, maxinterval=2 * interval, **options
    )


def note(message: str) -> None:
    """Prints a line without breaking any bar."""
    if _own_work or not _silent:
        tqdm.write(message, file=sys.stderr)
