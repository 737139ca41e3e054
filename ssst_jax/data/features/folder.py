"""A folder of features, as a data set."""

import collections
import functools
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ssst_jax.data.features import arrays
from ssst_jax.data.features.reading import FeatureFile, FileLabels, note_late_starts
from ssst_jax.data.features.writing import SUFFIX
from ssst_jax.data.operation import NO_FRAME, FeatureTask, Operation
from ssst_jax.data.sources.listing import SourceFile, list_files, plain_name
from ssst_jax.data.sources.siblings import siblings
from ssst_jax.data.sources.split_folders import split_named, splits_of
from ssst_jax.labels import naming
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import UNLABELLED, Phases, known_phases, name_key
from ssst_jax.labels.video_names import place_of
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import resolved
from ssst_jax.runtime.progress import note, progress


def holds_features(path: Path, but: Callable[[SourceFile], bool] = lambda file: False) -> bool:
    """Whether it is a file of features, or a folder that has some and no file that `but` picks."""
    if not path.is_dir():
        return path.suffix.lower() == SUFFIX
    files = list_files(path)
    return any(file.suffix == SUFFIX for file in files) and not any(map(but, files))


def feature_files(path: Path) -> dict[str, SourceFile]:
    """The file at a path, or those in a folder or zip file, by their recordings' names."""
    if path.suffix.lower() == SUFFIX and not path.is_dir():
        return {plain_name(place_of(path.stem).name): SourceFile.at(path)}
    listed = list_files(path) if path.is_dir() or path.suffix.lower() == ".zip" else []
    if not (files := [file for file in listed if file.suffix == SUFFIX]):
        cause = f"it holds no features ({SUFFIX})" if path.exists() else "no such file or folder"
        raise UserError(
            f"{path}: {cause}. Features are a file per recording, <name>{SUFFIX}, with the arrays "
            "features, seconds and any labels. `ssst features` makes them from video."
        )
    counts = collections.Counter(_place(file).name.casefold() for file in files)
    named: dict[str, SourceFile] = {}
    for file in files:
        place = _place(file)
        name = plain_name(
            "_".join(place.parts) if counts[place.name.casefold()] > 1 else place.name
        )
        if named.setdefault(name, file) != file:
            raise UserError(f"{named[name]} and {file} would share a name. Rename one.")
    return named


class FeatureFolder:
    """Each file is checked at once, and its features are read again whenever they are needed."""

    def __init__(self, path: Path, phases: Phases | None = None, fps: float | None = None) -> None:
        """`phases` and `fps` are as the flags. Files that have no `seconds` need `fps`."""
        self.folder, named = resolved(path), feature_files(path)
        counted = progress("features", "file", iterable=named.values(), delay=2)
        files = list(map(FeatureFile.read, counted))
        labels = list(map(FileLabels.read, files))
        if not any(own.annotations for own in labels):
            note(f"No file in {path} has an array named labels. Tables beside them are not read.")
        self.task = _task(files, *_phases(labels, phases), fps)
        note_late_starts(files, self.task.fps)
        places = [_place(file.file) for file in files]
        splits, groups = splits_of(places), siblings(places)
        by_folder = set(splits.values()) != {"train"}  # Folders overrule what the files say.
        self.operations = [
            Operation(
                name,
                _ids(own.annotations, self.task.phases, file.samples),
                file.digest,
                functools.partial(itertools.repeat, NO_FRAME, file.samples),
                splits[place] if by_folder else _stated_split(file),
                group=file.texts.get("group", groups.get(place)),
                points=_points(str(file), own, self.task.phases),
                surgeon=file.texts.get("surgeon"),
                features=file.features,
            )
            for name, file, own, place in zip(named, files, labels, places, strict=True)
        ]


def _place(file: SourceFile) -> PurePosixPath:
    """`np.savez("case1.mp4", ...)` writes case1.mp4.npz, which is case1's."""
    return place_of(str(file.path.with_suffix("")))


def _stated_split(file: FeatureFile) -> str:
    split = split_named(file.texts.get("split", "")) or "train"
    return "test" if split == "evaluation" else split


def _task(
    files: Sequence[FeatureFile], phases: Phases, order_known: bool, fps: float | None
) -> FeatureTask:
    """Each file must be like most of them, so that a message names the odd one."""
    timed = sorted((file for file in files if file.fps), key=lambda file: file.fps or 0)
    untimed = [file for file in files if not file.timed]
    if fps is None and (untimed or not timed):
        raise UserError(
            f"{(untimed or files)[0]}: it has no seconds that tell its rate. Add each sample's "
            "time as the array seconds, or give the samples per second as --fps."
        )
    middle = timed[len(timed) // 2] if timed else files[0]
    rate = arrays.round_rate(middle.fps or 0) if fps is None else fps
    if not arrays.same_rate(middle.fps, rate, middle.samples):
        raise UserError(
            f"{middle}: its rate is {middle.fps:g} samples per second, and {rate:g} is wanted. "
            "Features are not resampled: save them at that rate, or leave any --fps out."
        )
    (size, _), *_ = collections.Counter(file.size for file in files).most_common()
    encoders = collections.Counter(filter(None, (file.texts.get("encoder") for file in files)))
    encoder = encoders.most_common()[0][0] if encoders else None
    task = FeatureTask(phases, rate, order_known, feature_size=size, made_by=encoder)
    for file in files:
        file.check_suits(task, "another file" if len(files) == 2 else "the other files")
    return task


def _phases(labels: Sequence[FileLabels], given: Phases | None) -> tuple[Phases, bool]:
    """The list, and whether its order is agreed. One that NumPy has sorted is not."""
    if given:
        return given, True
    unlisted = [own.annotations for own in labels if own.annotations and not own.phases]
    lists = sorted((own.phases for own in labels), key=len, reverse=True)
    spellings = {name_key(name): name for names in reversed(lists) for name in names}
    listed = tuple(dict.fromkeys(spellings[name_key(name)] for names in lists for name in names))
    if not listed:
        listed = naming.infer_phases(unlisted)
    if listed:
        naming.check_counting(unlisted, listed)
    public = list(map(name_key, known_phases(listed) or ()))
    agreed = all(own.order_known and own.phases == listed for own in labels)
    return listed, agreed or (bool(listed) and public == list(map(name_key, listed)))


def _ids(annotations: Annotations | None, phases: Phases, samples: int) -> np.ndarray:
    if annotations is None:
        return np.full(samples, UNLABELLED)
    ids, spans = naming.phase_ids(annotations, phases), annotations.spans
    return np.repeat([ids[name] for name in spans.name], (spans.end - spans.start).astype(int))


def _points(where: str, labels: FileLabels, phases: Phases) -> list[tuple[int, int]]:
    moments = [(sample, sample, name) for sample, name in labels.points]
    ids = naming.phase_ids(Annotations.of(where, moments, item="point"), phases)
    return [(sample, ids[name]) for sample, name in labels.points]
