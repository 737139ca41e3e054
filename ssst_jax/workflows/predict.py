"""Labels recordings, and writes each one's tables, picture, captions and review page."""

import collections
import contextlib
import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from etils import epath

from ssst_jax.data.features.inputs import recordings_for
from ssst_jax.data.features.writing import SUFFIX
from ssst_jax.data.operation import Task
from ssst_jax.data.sources.labelling import labelled_frames
from ssst_jax.data.sources.listing import ByProduct, is_by_product
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.reports.cohort.case import Case
from ssst_jax.reports.recording import annotation_tools, picture, review, subtitles, tables
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime import division, processes
from ssst_jax.runtime.errors import UserError, explained, some
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.progress import note, own_notes, progress
from ssst_jax.store.workdir import find_checkpoint
from ssst_jax.video.clock import Clock
from ssst_jax.workflows import cohort, corrections, delivery

if TYPE_CHECKING:
    from ssst_jax.prediction.recognizer import Recognizer
    from ssst_jax.prediction.samples import Samples


@dataclasses.dataclass(frozen=True)
class PredictConfig:
    model: epath.Path
    out: Path
    offline: bool = False
    challenge: bool = False
    overlay: bool = False
    force: bool = False
    label_fps: float | None = None
    elan: bool = False
    label_studio: bool = False
    data_dir: epath.Path | None = None  # Frames and features are kept only if it is given.
    keyframes: bool | None = None  # By default, as the model was trained.


def predict(config: PredictConfig, inputs: Sequence[Path]) -> Iterator[epath.Path]:
    """Yields each file as it is written. A bad recording is reported, and the rest go on.

    The processes of a job divide the recordings, and the lead's folder gets every file.
    """
    with processes.apart():
        checkpoint = find_checkpoint(config.model)
        recordings = _recordings(inputs, task := checkpoint.record.task)
        config.out.mkdir(parents=True, exist_ok=True)
    sizes = {recording.name: recording.size for recording in recordings}
    division.check_same([*sizes, f"the model with checksum {checkpoint.checksums['params']}"])
    ours = {name: delivery.Outcome() for name in division.own_share(sizes)}
    model, lead = None, processes.is_lead()
    with processes.apart(), own_notes():
        for recording in (recording for recording in recordings if recording.name in ours):
            with _samples(config, recording, task) as samples:
                from ssst_jax.prediction.recognizer import load  # JAX starts as the video decodes.

                model = model or load(config.model)
                try:
                    for path in _predict_one(config, model, recording, samples):
                        ours[recording.name].written.append(str(path.relative_to(config.out)))
                        yield path
                except (UserError, OSError) as error:
                    ours[recording.name].failure = explained(error)
                    if len(recordings) > 1:
                        note(explained(error))
    theirs = delivery.to_lead(config.out, ours)
    with processes.apart():
        yield from (epath.Path(config.out, file) for o in theirs.values() for file in o.written)
        if lead and model:
            yield from cohort.write(config.out, model.checksum, model.errors)
    outcomes = processes.gather(ours | theirs)[0]
    failures = {name: failure for name in sizes if (failure := outcomes[name].failure)}
    if len(recordings) == len(failures) == 1:
        raise UserError(*failures.values())
    if failures:
        raise UserError(
            f"{len(failures)} of {len(recordings)} recordings failed: {some(failures)}."
        )


def _samples(
    config: PredictConfig, recording: Recording, task: Task
) -> contextlib.AbstractContextManager[Samples | None]:
    """Starts to read its frames, if the model takes frames. Features need no PyAV."""
    if task.has_frames:
        from ssst_jax.prediction.samples import Samples

        return Samples(recording, task, config.data_dir, config.label_fps, config.keyframes)
    for flag in ("overlay", "challenge", "label_studio", "keyframes"):
        if getattr(config, flag):
            raise UserError(f"--{flag} needs video, and this model takes features. Leave it out.")
    return contextlib.nullcontext()


def _predict_one(
    config: PredictConfig, model: Recognizer, recording: Recording, samples: Samples | None
) -> Iterator[epath.Path]:
    corrections.check_uncorrected(config.out, recording.name)
    if samples:
        with progress(recording.name, "sample", iterable=samples.jpegs) as samples.jpegs:
            timeline = model.predict_samples(samples, config.offline, config.force)
        clock = samples.clock
    else:
        timeline = model.predict_features(recording.media[0], config.offline)
        clock = Clock(len(timeline.ids) / timeline.fps, len(timeline.ids))
    prediction = Prediction(recording.name, timeline, clock)
    case = Case.of(prediction, config.offline, model.checksum)
    if timeline.mostly_unfamiliar and not config.force:
        cohort.add(config.out, dataclasses.replace(case, intervals=[]))
        raise UserError(
            f"{recording.media[0]}: {case.unfamiliar:.0%} of it is unfamiliar, like nothing that "
            "the model was trained on, so it gets no phases. Check that it shows the model's "
            "procedure. If it does, give --force, and better still train on videos like it."
        )
    yield from _write(config, prediction, case, recording)


def _recordings(inputs: Sequence[Path], task: Task) -> list[Recording]:
    """The recordings at the given paths, each once."""
    if outputs := [path for path in inputs if is_by_product(path.name)]:
        message = f"{some(map(str, outputs))}: named like an output. If it is a video, rename it."
        if len(outputs) == len(inputs):
            raise UserError(message)
        note(f"Passed over {message}")
    found: dict[tuple[Path, ...], Recording] = {}
    for path in (path for path in inputs if path not in outputs):
        for recording in recordings_for(task, path):
            media = tuple(file.root.resolve() / file.path for file in recording.media)
            found.setdefault(media, recording)
    names = collections.Counter(recording.name.casefold() for recording in found.values())
    if clashing := [str(r.media[0]) for r in found.values() if names[r.name.casefold()] > 1]:
        raise UserError(
            f"{some(clashing)} would share an output file. Give each its own --out folder."
        )
    return list(found.values())


def _write(
    config: PredictConfig, prediction: Prediction, case: Case, recording: Recording
) -> Iterator[epath.Path]:
    out, (first, *others) = OutputFolder(config.out), recording.media
    videos = [] if others or first.archive or first.suffix == SUFFIX else [first.location]
    table_texts = tables.of(recording.name, prediction.timeline)
    corrections.check_uncorrected(config.out, recording.name, prediction.timeline.to_csv())
    texts: dict[str, str] = {
        ByProduct.CAPTIONS: subtitles.webvtt(prediction),
        ByProduct.TIMELINE: picture.picture(prediction),
    }
    if config.challenge:
        truth = labelled_frames(recording, prediction.clock, config.label_fps)
        texts["_pred.txt"] = "".join(tables.challenge(prediction, truth))
    overlay = f"{recording.name}{ByProduct.OVERLAY}"
    if config.overlay:
        out.check_replaceable(overlay)
    texts[ByProduct.REVIEW] = review.page(config.out, prediction, videos, config.offline)
    named = table_texts | {f"{recording.name}{ending}": text for ending, text in texts.items()}
    if config.elan:
        named |= annotation_tools.for_elan(prediction, videos, config.out)
    if config.label_studio:
        named |= annotation_tools.for_label_studio(prediction, videos, config.label_fps)
    out.write(named)
    cohort.add(config.out, case)
    for stale in {f"{recording.name}{ending}" for ending in tables.OPTIONAL} - named.keys():
        out.remove(stale)
    yield from (out.path / name for name in named)
    if config.overlay:
        from ssst_jax.data.sources.player import Player
        from ssst_jax.reports.recording.overlay import render  # It imports Matplotlib, for fonts.

        with out.replacing(overlay) as unfinished, tempfile.TemporaryDirectory() as scratch:
            player = Player(recording, config.label_fps, Path(scratch))
            render(unfinished, prediction, player.displayed())
        # Only now may the page play it: a failure would have left an earlier run's in place.
        page = review.page(config.out, prediction, [*videos, config.out / overlay], config.offline)
        out.write({f"{recording.name}{ByProduct.REVIEW}": page})
        yield out.path / overlay
