"""What the page and the background work share: the cases, the phases and the video in view."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ssst_datasets.preparation import Preparation
from ssst_jax.data import groups
from ssst_jax.data.builds.data_dir import FEATURE_CACHE
from ssst_jax.data.operation import Operation
from ssst_jax.data.sources import label_folder
from ssst_jax.labelling import marks
from ssst_jax.labelling.case import Case, Conflict
from ssst_jax.labelling.marks import Marks
from ssst_jax.labelling.table_file import TableFile
from ssst_jax.labels import naming, registry, timing
from ssst_jax.labels.phases import UNLABELLED, Phases, is_blank, parse_phases
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.files import write_json

_PHASES = "phases.json"


def named_phases(workdir: Path) -> Phases:
    """Those that were last used in this workdir, so that each keeps its key and colour."""
    if not (path := workdir / _PHASES).exists():
        return ()
    with contextlib.suppress(ValueError):
        names = json.loads(path.read_text("utf-8"))
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return tuple(names)
    raise UserError(f"{path}: it is not a list of phases. Delete it, or choose another --workdir.")


class Project:
    def __init__(
        self, source: Preparation, workdir: Path, source_is_ours: bool, group_by: str | None
    ) -> None:
        """`source_is_ours` says whether tables may be written into a folder of this layout."""
        self.source, self.workdir = source, workdir
        self.fps, self.phases = source.task.fps, source.task.phases
        self.elsewhere = workdir / label_folder.IN_WORKDIR
        self.cases = [
            Case(recording, TableFile.of(recording, self.elsewhere, source_is_ours), self._parse)
            for recording in source.recordings
        ]
        for case in self.cases:
            case.decoded = source.cache.decoded.get(case.name)
            case.refresh()
        self.in_view: Case | None = None
        self._shuffled = sorted(self.cases, key=lambda c: hashlib.sha256(c.name.encode()).digest())
        bare = [
            Operation(r.name, np.zeros(0), "", list, group=r.group, surgeon=r.surgeon)
            for r in source.recordings
        ]
        self._grouped = dict(zip(self.cases, groups.assign(bare, group_by), strict=True))

    @property
    def saves(self) -> int:
        return sum(case.saves for case in self.cases)

    def operation(self, case: Case) -> Operation:
        """A decoded recording as `train` will see it, less its labels."""
        assert case.decoded
        frames, cache = case.decoded.frames, str(self.source.cache.root / FEATURE_CACHE)
        labels = np.full(frames.samples, UNLABELLED)
        return dataclasses.replace(
            self._grouped[case], labels=labels, digest=frames.digest, feature_cache=cache
        )

    def by_urgency(self) -> list[Case]:
        """The one in view, then those with labels, then the rest as they will be suggested."""
        labelled_first = sorted(self._shuffled, key=lambda c: not (c.marks or c.recording.labels))
        return sorted(labelled_first, key=lambda case: case is not self.in_view)

    def suggestion(self, besides: Case | None = None) -> Case | None:
        """The next to label, in a fixed random order. benchmarks/choosing.py tries other rules."""
        free = (case for case in self._shuffled if not (case.marks or case.fault))
        return next((case for case in free if case is not besides), None)

    def name_phases(self, names: Sequence[str], former: Sequence[str | None]) -> None:
        """Gives the phases these names, in this order. `former` has what each was called."""
        phases = _checked([" ".join(name.split()) for name in names])
        renamed = {old: new for old, new in zip(former, phases, strict=True) if old}
        if blank := some(name for name in phases if is_blank(name) and name not in self.phases):
            raise UserError(f"In a table, {blank} means no label. Choose another name.")
        saves = [self._renaming(case, renamed, phases) for case in self.cases]
        for save in filter(None, saves):  # Only once every table is known to allow it.
            save()
        self.keep_phases(phases)

    def save(self, case: Case, labels: Marks, seconds: float, revision: str) -> list[Path]:
        """As `Case.save`, for labels from a page that may have older phases."""
        if gone := some({mark.phase for mark in labels}.difference(self.phases)):
            raise Conflict(f"The phase {gone} has been renamed or removed in another tab.")
        if named_phases(self.workdir) != self.phases:
            self.keep_phases(self.phases)
        return case.save(labels, seconds, revision)

    def _renaming(
        self, case: Case, renamed: Mapping[str, str], phases: Phases
    ) -> Callable[[], object] | None:
        """A call that rewrites the case's table, if the new phases would change its meaning."""
        revision, found, _ = case.refresh()
        used = set(self.phases) if found is None else {mark.phase for mark in found}
        if lost := some(sorted(used - renamed.keys())):
            raise UserError(f"{case.name} has labels of {lost}. Relabel those first.")
        brought = self.source.labels.annotations.get(case.name)
        reordered = phases[: len(self.phases)] != self.phases
        by_id = used and brought and naming.numbers(brought)
        if all(renamed[name] == name for name in used) and not (reordered and by_id):
            return None
        if not (found and case.seconds):
            raise UserError(f"Wait until {case.name} has been read, then try again.")
        labels = tuple(mark._replace(phase=renamed[mark.phase]) for mark in found)
        return functools.partial(case.save, labels, case.seconds, revision)

    def keep_phases(self, phases: Phases) -> None:
        write_json(self.workdir / _PHASES, phases)
        self.phases = phases

    def _parse(self, case: Case, content: bytes | None) -> Marks | None:
        labels, file = self.source.labels, case.file
        if content is None:  # Nothing has been saved, or all that was has been deleted.
            brought = file.overrides or (file.supersedes and file.supersedes.exists())
            annotations = labels.annotations.get(case.name) if brought else None
        else:
            annotations = registry.read(str(file.path), content) if content else None
        if annotations is None:
            return ()
        if case.decoded and not marks.is_ours(content or b""):
            clock = case.decoded.clock
            intervals = labels.fitted(annotations, self.phases, case.recording, clock, self.fps)
        elif annotations.in_frames or annotations.as_frames:
            return None
        else:
            intervals = timing.to_intervals(annotations, self.phases, lambda seconds: seconds)
        return marks.from_intervals(intervals, self.phases, content or b"")


def _checked(names: Sequence[str]) -> Phases:
    """They must suit `--phases`, by which the final model is given them."""
    with contextlib.suppress(UserError):
        if (phases := parse_phases(",".join(names))) == tuple(names):
            return phases
    raise UserError("Give two or more phases, each with a name of its own, and with no comma.")
