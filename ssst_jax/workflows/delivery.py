"""Brings what other processes predicted into the lead's folder, where they share no disk."""

import dataclasses
import shutil
from pathlib import Path

from ssst_jax.data.sources.listing import ByProduct
from ssst_jax.runtime import division, processes
from ssst_jax.runtime.errors import UserError, explained
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.progress import note
from ssst_jax.workflows import cohort


@dataclasses.dataclass
class Outcome:
    """What became of one recording."""

    written: list[str] = dataclasses.field(default_factory=list)  # Files, its table first.
    failure: str | None = None


def to_lead(out: Path, ours: dict[str, Outcome]) -> dict[str, Outcome]:
    """Every process calls it, with its own recordings. The lead gets the others', and they none."""
    if processes.count() == 1:
        return {}
    folder, lead = OutputFolder(out), processes.is_lead()
    with processes.apart():
        sent = {} if lead else ours
        checksums = {file: folder.checksum(file) for o in sent.values() for file in o.written}
        cases = {name: cohort.case_of(out, name) for name in sent}
    everyone = processes.gather((sent, checksums, cases))
    theirs, checksums, cases = (
        {name: value for part in parts for name, value in part.items()} if lead else {}
        for parts in zip(*everyone, strict=True)
    )
    with processes.apart():
        wanted = {file for file in checksums if folder.checksum(file) != checksums[file]}
    owners = {file: name for name, outcome in theirs.items() for file in outcome.written}
    refused = set()

    def keep(file: str, copy: Path) -> None:
        if (name := owners[file]) in refused:
            return
        try:
            with folder.replacing(file) as unfinished:
                shutil.copyfile(copy, unfinished)
        except UserError as error:
            refused.add(name)
            theirs[name] = Outcome(failure=explained(error))
            note(explained(error))

    division.exchange({file: out / file for o in sent.values() for file in o.written}, wanted, keep)
    with processes.apart():
        for name, outcome in theirs.items():
            if (case := cases[name]) and (outcome.written or not case.intervals):
                cohort.add(out, case)
            if outcome.written and (old := f"{name}{ByProduct.UNFAMILIAR}") not in outcome.written:
                folder.remove(old)
    return theirs
