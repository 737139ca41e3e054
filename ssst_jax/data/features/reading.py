"""Reads one recording's `.npz` file, whoever wrote it. Nothing is ever unpickled."""

import dataclasses
import zipfile
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import xxhash

from ssst_jax.data.features import arrays
from ssst_jax.data.features.writing import FORMAT_VERSION
from ssst_jax.data.operation import FeatureTask
from ssst_jax.data.sources.listing import SourceFile, check_expansion
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.intervals import Points, runs
from ssst_jax.labels.phases import MAX_PHASES, UNLABELLED, Phases, name_key, one_line
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.progress import note

_SAVE = "Save it with np.savez(path, features=..., seconds=..., labels=..., phases=...)."
_TEXTS = "encoder", "split", "group", "surgeon"


@dataclasses.dataclass(frozen=True, eq=False)
class FeatureFile:
    """What a file says of its features, which stay on the disk."""

    file: SourceFile
    samples: int
    size: int
    digest: str
    timed: bool  # Whether it has `seconds`.
    fps: float | None
    start: float
    texts: dict[str, str]  # Those of `_TEXTS` that it has.

    def __str__(self) -> str:
        return str(self.file)

    @classmethod
    def read(cls, file: SourceFile) -> Self:
        where, found = str(file), _load(file, ("features", "seconds", *_TEXTS))
        features = arrays.checked_features(where, found["features"])
        fps, start = None, 0.0
        if timed := "seconds" in found:
            seconds = arrays.per_sample(where, "seconds", found["seconds"], features.shape)
            fps, start = arrays.rate_of(where, seconds), float(seconds[0])
        texts = {
            name: " ".join(dict.fromkeys(_texts(found[name]))) for name in _TEXTS if name in found
        }
        samples, size = features.shape
        return cls(file, samples, size, _digest(features), timed, fps, start, texts)

    def features(self) -> np.ndarray:
        """float32 [T, D]."""
        features = arrays.checked_features(str(self), _load(self.file, ["features"])["features"])
        if _digest(features) != self.digest:
            raise UserError(f"{self}: it has changed since this run began. Run the command again.")
        return features

    def check_suits(self, task: FeatureTask, other: str) -> None:
        """Refuses features of another kind than those of `other`, a model or a file."""
        task.check_features(str(self), self.size, self.texts.get("encoder"), other)
        if self.fps and not arrays.same_rate(self.fps, task.fps, self.samples):
            raise UserError(
                f"{self}: its rate is {self.fps:g} samples per second, and that of {other} is "
                f"{task.fps:g}. Sample both at one rate."
            )
        arrays.check_length(str(self), self.samples, task.fps)


def note_late_starts(files: Iterable[FeatureFile], fps: float) -> None:
    if late := some((file.file.path.name for file in files if abs(file.start) * fps > 1.5), 3):
        note(f"Times count from each file's first sample, which is not at 0 s in {late}.")


@dataclasses.dataclass(frozen=True)
class FileLabels:
    """A file's labels, by name wherever it tells the names. Their times count samples."""

    annotations: Annotations | None
    phases: Phases  # As it lists them, if it does.
    order_known: bool
    points: list[tuple[int, str]]

    @classmethod
    def read(cls, of: FeatureFile) -> Self:
        where = str(of)
        found = _load(of.file, ("labels", "phases", "order_known", "points", "format_version"))
        phases = _phases(where, found["phases"]) if "phases" in found else ()
        annotations = None
        if "labels" in found:
            labels = arrays.per_sample(where, "labels", found["labels"], (of.samples, of.size))
            distinct, indices = np.unique(labels, return_inverse=True)
            names = _names(where, distinct, phases, ours="format_version" in found)
            spans = [(start, end, names[index]) for start, end, index in runs(indices)]
            rows = [start + 1 for start, _, _ in spans]
            annotations = Annotations.of(where, spans, rows, item="sample")
        points = _points(where, found.get("points"), of.samples, len(phases))
        ordered = "order_known" in found and bool(found["order_known"].all())
        return cls(annotations, phases, ordered, [(at, phases[phase]) for at, phase in points])


def labels_in_seconds(file: SourceFile, fps: float | None = None) -> Annotations | None:
    """A file's labels, as a table would give them. `fps` is for a file that has no seconds."""
    described = FeatureFile.read(file)
    if not (found := FileLabels.read(described).annotations) or not found.names:
        return None
    if not (fps := described.fps or fps):
        raise UserError(f"{file}: it has no seconds. Add them, or give its rate as --label_fps.")
    spans, fps = found.spans.copy(), arrays.round_rate(fps)
    spans.start, spans.end = spans.start / fps, spans.end / fps
    return dataclasses.replace(found, spans=spans, from_tool=True)


def _load(file: SourceFile, names: Iterable[str]) -> dict[str, np.ndarray]:
    """Those of the named arrays that the file has. An empty one is as good as absent."""
    found, name = {}, ""
    with file.open() as stream:
        if not zipfile.is_zipfile(stream):
            raise UserError(f"{file}: it is not a whole .npz file. {_SAVE}")
        try:
            stream.seek(0)
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                _check_form(file, archive)
                for name in (name for name in names if name in archive):
                    found[name] = np.asarray(archive[name])
        except UserError:
            raise
        except Exception as error:  # Zip, its codecs and NumPy raise many kinds.
            if "allow_pickle" in str(error):
                kind = "np.float32" if name in ("features", "seconds") else "str"
                raise UserError(
                    f"{file}: its {name} are pickled Python objects, which could run code, so they "
                    f"are not read. Save np.array({name}, dtype={kind}), or leave out what is None."
                ) from None
            raise UserError(f"{file}: it is damaged ({error}). Copy or save it again.") from error
    return {name: array for name, array in found.items() if array.size or name == "features"}


def _check_form(file: SourceFile, archive: Any) -> None:
    if not file.archive:
        check_expansion(file.location, sum(entry.file_size for entry in archive.zip.infolist()))
    if "format_version" in archive and (archive["format_version"] > FORMAT_VERSION).any():
        raise UserError(f"{file}: saved by a newer ssst-jax. Upgrade to open it.")
    if "features" not in archive:
        raise UserError(f"{file}: it has no array named features, only {some(archive)}. {_SAVE}")
    for name in ("label", "phase"):  # Or else the recording would pass for unlabelled.
        if name in archive and "labels" not in archive:
            raise UserError(f"{file}: it has an array named {name}, and none named labels. {_SAVE}")


def _digest(features: np.ndarray) -> str:
    return xxhash.xxh3_128_hexdigest(features.data)


def _texts(array: np.ndarray) -> list[str]:
    values = array.ravel().tolist()
    return [v.decode(errors="backslashreplace") if isinstance(v, bytes) else str(v) for v in values]


def _phases(where: str, listed: np.ndarray) -> Phases:
    if listed.dtype.kind in "fi":  # Numbers, among which np.unique leaves that for no label.
        listed = listed[listed >= 0].astype(int)
    phases = tuple(one_line(name).strip() for name in _texts(listed))
    if not len({name_key(name) for name in phases} - {""}) == len(phases) <= MAX_PHASES:
        raise UserError(
            f"{where}: its phases ({some(phases)}) are not up to {MAX_PHASES} different names. "
            "List each phase once there, and give each sample's in labels."
        )
    return phases


def _names(where: str, labels: np.ndarray, phases: Phases, ours: bool) -> list[str]:
    """Each label as a name, or as a number where no list of phases names it."""
    if labels.dtype.kind in "SU":
        return _texts(labels)
    if labels.dtype.kind not in "fiub" or (abs(labels - labels.round() * 1.0) > 0).any():
        raise UserError(f"{where}: its labels are neither names nor whole numbers. Give either.")
    ids = [int(label) if 0 <= label < np.inf else UNLABELLED for label in labels.tolist()]
    numbers, listed = list(map(str, ids)), [*phases, str(UNLABELLED)]
    # The phases may be the numbers themselves, as np.unique(labels) gives them.
    as_numbers = not phases or (not ours and set(numbers) <= set(listed))
    if max(ids) >= len(phases):
        if as_numbers:
            return numbers
        raise UserError(
            f"{where}: it has the label {max(ids)}, and {len(phases)} phases. Ids count from 0, "
            "and -1 is unlabelled. If these count from 1, lower them."
        )
    names = [listed[index] for index in ids]
    if as_numbers and names != numbers:
        raise UserError(
            f"{where}: its labels may be the phases ({some(phases)}) themselves, or places in "
            "that list. Give the phases names, or leave them out."
        )
    return names


def _points(where: str, points: np.ndarray | None, samples: int, phases: int) -> Points:
    if points is None:
        return ()
    pairs = points.dtype.kind in "iu" and points.shape[1:] == (2,)
    if not pairs or points.min() < 0 or (points >= (samples, phases)).any():
        raise UserError(
            f"{where}: its points are not rows of (sample index, index in phases). "
            "Correct them, or give that array another name."
        )
    return sorted(points.tolist())
