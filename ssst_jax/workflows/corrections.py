"""Predictions that a person has corrected. They are kept, and become labels only by a new name."""

from collections.abc import Iterable
from pathlib import Path

from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.reports.recording.tables import INTERVALS
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.progress import note


def check_uncorrected(folder: Path, recording: str, new: str | None = None) -> None:
    """Refuses to predict a recording again where that would replace someone's corrections.

    A table with no checksum can be judged only once there is a `new` one to compare it with.
    """
    path = folder / f"{recording}{INTERVALS}"
    if _is_corrected(path) if new is None else OutputFolder(folder).must_keep(path.name, new):
        raise UserError(
            f"{path}: it may hold corrections, so it is kept, and {recording} is not predicted "
            f"again. To train on it, move it beside the video as {recording}.csv, in place of "
            "any other labels. For a new prediction, move it away or give another --out."
        )


def note_unused(files: Iterable[SourceFile], unlabelled: Iterable[str]) -> None:
    """Says how to train on the corrections, and other predictions, that lie in a source."""
    unlabelled = set(unlabelled)
    unused = [
        str(file.path)
        for file in files
        if file.is_table
        and file.is_prediction
        and (file.subject in unlabelled or (not file.archive and _is_corrected(file.location)))
    ]
    if unused:
        note(
            f"Predictions are never taken for labels: {some(unused)}. To train on one that you "
            "have corrected, take _pred out of its name, and remove its video's other labels."
        )


def _is_corrected(path: Path) -> bool:
    folder = OutputFolder(path.parent)
    return folder.was_written(path.name) and folder.must_keep(path.name)
