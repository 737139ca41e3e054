"""Has each process of a job decode its share of a source, into every host's frame cache."""

import copy
import shutil
from collections.abc import Sequence
from pathlib import Path

from ssst_datasets import leftovers
from ssst_datasets.frame_cache import FrameCache
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.runtime import division, files, locks, processes, progress


def decode_together(cache: FrameCache, recordings: Sequence[Recording]) -> None:
    """Every process calls it. Each then finds all the recordings in its own data folder."""
    if processes.count() == 1:
        return
    division.check_same([recording.name for recording in recordings])
    unknown = set.intersection(*processes.gather(_lacking(cache, recordings)))
    ours = division.own_share({r.name: r.size for r in recordings if r.name in unknown})
    scratch = leftovers.process_folder(cache.root, processes.index())
    with processes.apart(), progress.own_notes():
        if ours:
            _decode(cache, [r for r in recordings if r.name in ours], scratch)
    _exchange(cache, recordings)


def _decode(cache: FrameCache, recordings: Sequence[Recording], scratch: Path) -> None:
    """Not under the whole cache's lock: its files appear whole, and are named by their content."""
    own = copy.copy(cache)  # It shares what has been decoded.
    own.scratch = scratch
    with locks.exclusive(scratch, wait=True):
        leftovers.clear_scratch(scratch)
        own.decode(recordings)


def _lacking(cache: FrameCache, recordings: Sequence[Recording]) -> set[str]:
    with processes.apart():
        return {recording.name for recording in cache.look_up(recordings)}


def _exchange(cache: FrameCache, recordings: Sequence[Recording]) -> None:
    """A host whose copy of a video differs will not find these files, and decodes its own."""
    lacking = _lacking(cache, recordings)
    if not (sought := set.union(*processes.gather(lacking))):
        return
    with processes.apart():
        held = {
            r.name: [str(path.relative_to(cache.root)) for path in cache.files(r)]
            for r in recordings
            if r.name in sought - lacking
        }
    wanted = {
        path
        for theirs in processes.gather(held)
        for name in lacking
        for path in theirs.get(name, ())
    }

    def keep(path: str, received: Path) -> None:
        with files.replacing(cache.root / path) as unfinished:
            shutil.copyfile(received, unfinished)

    offered = {path: cache.root / path for paths in held.values() for path in paths}
    division.exchange(offered, wanted, keep)
