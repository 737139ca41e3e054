"""Cuts one phase out of each recording."""

import itertools
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from etils import epath

from ssst_jax.data.sources.excerpts import predictions_of
from ssst_jax.data.sources.label_file import Labels
from ssst_jax.data.sources.listing import ByProduct, list_files
from ssst_jax.data.sources.player import Player
from ssst_jax.data.sources.recordings import Recording, recordings_at
from ssst_jax.labels.annotations import OPEN
from ssst_jax.labels.phases import name_key
from ssst_jax.reports.recording import clip
from ssst_jax.reports.recording.prediction import clock
from ssst_jax.runtime.errors import UserError, explained, some
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.progress import note, progress
from ssst_jax.video.encoding import write_mp4
from ssst_jax.workflows.score import by_subject

_EVERY_FRAME = 10_000  # Samples per second. Asking by samples lets the decoder skip to the first.


def clips(
    pred: Path, source: Path, phase: str, out: Path, label_fps: float | None = None
) -> Iterator[epath.Path]:
    """Yields each clip as it is written. A bad recording is reported, and the rest go on."""
    recordings = recordings_at(source)
    files = [file for file in list_files(pred) if file.is_table]
    tables = by_subject(predictions_of(files, (recording.name for recording in recordings)))
    if not (paired := {r: tables[k] for r in recordings if (k := r.name.casefold()) in tables}):
        raise UserError(
            f"{pred}: it has no prediction for {some(r.name for r in recordings)}. Give the "
            "folder that `ssst predict` wrote for these videos."
        )
    if others := some(r.name for r in recordings if r not in paired):
        note(f"Passed over videos that have no prediction: {others}.")
    known: dict[str, str] = {}
    failed = []
    for recording, table in paired.items():
        try:
            intervals = Labels(table.read_labels(table.is_prediction), label_fps).intervals()
            known |= {name_key(name): name for *_, name in intervals}
            if stretches := [
                (a, b) for a, b, n in intervals if name_key(n) == name_key(phase) and a < b
            ]:
                yield _cut(recording, known[name_key(phase)], stretches, out, label_fps)
            else:
                note(f"{recording.name} has no {phase}, so it gets no clip.")
        except (UserError, OSError) as error:
            note(explained(error))
            failed.append(recording.name)
    if failed:
        raise UserError(f"{len(failed)} of {len(paired)} recordings failed: {some(failed)}.")
    if name_key(phase) not in known:
        raise UserError(
            f"--phase={phase}: no video has it. Choose from {some(known.values(), 20)}."
        )


def _cut(
    recording: Recording,
    phase: str,
    stretches: Sequence[tuple[float, float]],
    out: Path,
    label_fps: float | None,
) -> epath.Path:
    folder = OutputFolder(out)
    name = recording.name + "_" + re.sub(r"[^\w-]+", "_", phase)[:40] + ByProduct.CLIP
    folder.check_replaceable(name)
    times = (f"{clock(a)} to {'the end' if b == OPEN else clock(b)}" for a, b in stretches)
    note(f"{recording.name}: {some(times)}.")
    with tempfile.TemporaryDirectory() as scratch, folder.replacing(name) as unfinished:
        player = Player(recording, label_fps, Path(scratch), first_sample=int(stretches[0][0]))
        displayed = player.displayed(_EVERY_FRAME)
        with progress(recording.name, "frame", iterable=displayed, delay=1) as counted:
            frames = clip.frames(iter(counted), stretches)
            if not (first := next(frames, None)):
                raise UserError(
                    f"{recording.media[0]}: it ends before its {phase} starts. "
                    "Give the video that the prediction was made from."
                )
            write_mp4(unfinished, itertools.chain([first], frames))
    return folder.path / name
