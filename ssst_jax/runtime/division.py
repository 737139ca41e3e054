"""Divides recordings among a job's processes, and carries files between their hosts."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from ssst_jax.runtime import files, processes
from ssst_jax.runtime.errors import UserError, some

_ROUND_BYTES = 60 << 20  # Sent at once, by all processes together.

type _Block = tuple[str, bytes]  # Of the named file. An empty one ends it.


def check_same(names: Collection[str]) -> None:
    """Refuses processes that have found different recordings."""
    first, *others = processes.gather(set(names))
    for index, found in enumerate(others, start=1):
        if odd := sorted(first ^ found):
            raise UserError(
                f"Processes 0 and {index} do not both have {some(odd)}. "
                "Give every host the same flags and files."
            )


def shares(sizes: Mapping[str, int], count: int) -> list[set[str]]:
    """Each process's names. The largest goes first, each to the process that has least so far."""
    parts: list[set[str]] = [set() for _ in range(count)]
    loads = [0] * count
    for name in sorted(sizes, key=lambda name: (-sizes[name], name)):
        parts[least := loads.index(min(loads))].add(name)
        loads[least] += max(sizes[name], 1)
    return parts


def own_share(sizes: Mapping[str, int]) -> set[str]:
    """By the lead's sizes, so that a file that is still growing is not done twice, or never."""
    return shares(processes.gather(sizes)[0], processes.count())[processes.index()]


def exchange(
    offered: Mapping[str, Path], wanted: Collection[str], receive: Callable[[str, Path], object]
) -> None:
    """Calls `receive` with a temporary copy of each wanted file that some process offers.

    One process's files arrive in the order in which it offers them.
    """
    offers, wants = zip(*processes.gather((list(offered), set(wanted))), strict=True)
    earlier, sought = set().union(*offers[: processes.index()]), set().union(*wants)
    ours = {name: path for name, path in offered.items() if name in sought and name not in earlier}
    rounds = _rounds(ours, _ROUND_BYTES // processes.count())
    arrived: list[list[_Block]] = []
    with files.scratch() as scratch:
        while True:
            with processes.apart():  # So that a full disk stops every process.
                for sender, blocks in enumerate(arrived):
                    for name, block in blocks:
                        if name in wanted:
                            _append(Path(scratch, str(sender)), name, block, receive)
                blocks = next(rounds, [])
            if not any(arrived := processes.gather(blocks)):
                return


def _rounds(paths: Mapping[str, Path], size: int) -> Iterator[list[_Block]]:
    """The files' blocks, in lists that hold about `size` bytes."""
    blocks, room = [], size
    for name, path in paths.items():
        with path.open("rb") as file:
            while block := file.read(room):
                blocks.append((name, block))
                if not (room := room - len(block)):
                    yield blocks
                    blocks, room = [], size
        blocks.append((name, b""))
    yield blocks


def _append(copy: Path, name: str, block: bytes, receive: Callable[[str, Path], object]) -> None:
    with copy.open("ab") as file:
        file.write(block)
    if not block:
        receive(name, copy)
        copy.unlink()
