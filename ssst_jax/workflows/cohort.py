"""The cases that a folder of predictions holds, over however many runs."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from etils import epath

from ssst_jax.data.sources.label_file import read_labels
from ssst_jax.data.sources.listing import ByProduct, natural_key
from ssst_jax.prediction.known_errors import KnownErrors
from ssst_jax.reports.cohort import durations, page, unusual
from ssst_jax.reports.cohort.case import Case
from ssst_jax.reports.recording.tables import INTERVALS
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import write_json
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.progress import note

_CASES = ".ssst/cases"  # A file apiece, so that runs can share a folder.


def add(out: Path, case: Case) -> None:
    """A recording that gets no phases keeps the row of any earlier prediction that is there."""
    if case.intervals or not (out / f"{case.name}{INTERVALS}").exists():
        write_json(_path(out, case.name), dataclasses.asdict(case))


def case_of(out: Path, name: str) -> Case | None:
    return _read(OutputFolder(out), path) if (path := _path(out, name)).exists() else None


def write(out: Path, model: int, errors: KnownErrors | None) -> Iterator[epath.Path]:
    """Writes the table and the page, and yields their paths. `errors` are the latest `model`'s."""
    folder = OutputFolder(out)
    with locks.exclusive(out / _CASES, wait=True):
        found = (_read(folder, path) for path in (out / _CASES).glob("*.json"))
        if not (cases := sorted(filter(None, found), key=lambda case: natural_key(case.name))):
            return
        phases = tuple(dict.fromkeys(phase for case in cases for phase in case.phases))
        findings, title = unusual.findings(cases, phases), f"Cohort: {out.resolve().name}"
        texts = {
            ByProduct.DURATIONS: durations.table(cases, phases, findings),
            ByProduct.INDEX: page.page(title, cases, phases, findings, model, errors),
        }
        for name, text in texts.items():
            try:
                folder.write({name: text})
                yield folder.path / name
            except UserError as error:
                note(f"{error} Until then, it lacks this run's cases.")


def _path(out: Path, name: str) -> Path:
    return out / _CASES / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.json"


def _read(folder: OutputFolder, path: Path) -> Case | None:
    """The case as its table now has it, or None if that has been taken away."""
    try:
        case = Case(**json.loads(path.read_text()))
    except ValueError, TypeError:
        note(f"{path} is damaged, so a case is left out. Delete it, and predict again.")
        return None
    table = f"{case.name}{INTERVALS}"
    if not case.intervals or folder.is_unedited(table):
        return case
    if not (folder.path / table).exists():
        return None
    try:
        labels = read_labels(folder.path / table)
        edited = [(a, min(b, case.seconds), p) for a, b, p in labels.intervals(case.phases)]
    except UserError as error:
        note(f"{error} The cohort keeps the model's own prediction.")
        return case
    return dataclasses.replace(case, intervals=edited, mode="corrected")
