"""Finds the recordings among a source's files, and pairs each with its labels and split."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from ssst_jax.data.source import VIDEO_SUFFIXES, SourceFile, list_files, plain_name
from ssst_jax.runtime.errors import UserError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")
_FEWEST_UNLABELLED_IMAGES = 5  # Fewer are someone's snapshots.
_SPLIT_FOLDERS = {
    "train": r"train(ing)?([-_ ]?(data)?set)?",
    "validation": r"val(id(ation)?)?([-_ ]?(data)?set)?",
    "test": r"test(ing)?([-_ ]?(data)?set)?",
}


@dataclasses.dataclass(frozen=True)
class Recording:
    """One operation: a video, the parts of a video, or numbered images."""

    name: str
    media: tuple[SourceFile, ...]
    labels: SourceFile | None = None
    split: str = "train"
    group: str | None = None  # Recordings of one group stay on one side of every split.

    @property
    def frame_numbers(self) -> list[int]:
        """The images' numbers, or none for video."""
        numbers = [number for file in self.media if (number := _frame_number(file)) is not None]
        return numbers if len(numbers) > 1 else []


def find_recordings(files: Sequence[SourceFile]) -> tuple[list[Recording], list[SourceFile]]:
    """The recordings in a user's folder, and the files that belong to none of them."""
    recordings = []
    for recording, candidates in _with_candidates(files):
        if len(candidates) > 1:
            rivals = " and ".join(map(str, candidates))
            raise UserError(f"{rivals} both label {recording.name}. Keep one.")
        recordings.append(dataclasses.replace(recording, labels=next(iter(candidates), None)))
    used = {file for r in recordings for file in (r.labels, *r.media)}
    return recordings, [file for file in files if file not in used]


def recordings_at(path: Path) -> list[Recording]:
    """What a path given to `predict` holds, without labels: one video, or a source's recordings."""
    if not path.is_dir() and path.suffix.lower() != ".zip":
        file = SourceFile(path.parent, PurePosixPath(path.name), size=0, stamp="")
        return [Recording(plain_name(path.stem), (file,))]
    files = list_files(path)
    if found := [recording for recording, _ in _with_candidates(files)]:
        return found
    if len(images := _numbered(file for file in files if len(file.path.parts) == 1)) > 1:
        return [Recording(plain_name(path.resolve().name if path.is_dir() else path.stem), images)]
    raise UserError(f"{path}: it holds no video ({', '.join(VIDEO_SUFFIXES)}) or numbered images.")


def _with_candidates(files: Sequence[SourceFile]) -> Iterator[tuple[Recording, list[SourceFile]]]:
    """Yields each recording, with the tables that may be its labels."""
    tables = collections.defaultdict(list)
    for file in files:
        if file.is_labels:
            tables[file.subject.casefold()].append(file)
    places = dict(_group_media(files, tables))
    namesakes = collections.defaultdict(list)
    for place in places:
        namesakes[_key(place.name)].append(place)
    candidates = collections.defaultdict(list)
    for key, rivals in namesakes.items():
        for table in tables.get(key, []):
            candidates[_nearest(table, rivals)].append(table)
    named: dict[str, SourceFile] = {}
    for place, media in places.items():
        rivals = namesakes[_key(place.name)]
        name = plain_name(place.name if len(rivals) == 1 else "_".join(place.parts))
        if (first := named.setdefault(name, media[0])) != media[0]:
            raise _clash(first, media[0])
        yield Recording(name, media, split=_split(place)), candidates[place]


def _group_media(
    files: Sequence[SourceFile], tables: dict[str, list[SourceFile]]
) -> Iterator[tuple[PurePosixPath, tuple[SourceFile, ...]]]:
    """Yields each recording's path, less any suffix, with its files in order."""
    folders = collections.defaultdict(list)
    for file in files:
        folders[file.path.parent].append(file)
    video_names = {_key(file.path.stem) for file in files if file.suffix in VIDEO_SUFFIXES}
    for folder, contents in folders.items():
        videos: dict[PurePosixPath, SourceFile] = {}
        for file in (file for file in contents if file.suffix in VIDEO_SUFFIXES):
            if (first := videos.setdefault(file.path.with_suffix(""), file)) != file:
                raise _clash(first, file)
        images = _numbered(contents)
        labelled = _key(folder.name) in tables
        # Images in a folder that is named after a video are that video's own frames.
        whole = bool(folder.name) and _key(folder.name) not in video_names
        if videos and whole and labelled and not any(_key(v.name) in tables for v in videos):
            yield folder, tuple(videos.values())
        elif videos:
            yield from ((place, (video,)) for place, video in videos.items())
        elif whole and len(images) >= (2 if labelled else _FEWEST_UNLABELLED_IMAGES):
            yield folder, images


def _numbered(files: Iterable[SourceFile]) -> tuple[SourceFile, ...]:
    """The images that are named by frame number, in that order."""
    numbers = {file: number for file in files if (number := _frame_number(file)) is not None}
    return tuple(sorted(numbers, key=numbers.__getitem__))


def _nearest(table: SourceFile, places: list[PurePosixPath]) -> PurePosixPath | None:
    """Of recordings with one name, the one whose path has most in common with a table's."""
    folders = set(table.path.parent.parts)
    distances = [len(folders ^ set(place.parent.parts)) for place in places]
    closest = min(distances)
    return places[distances.index(closest)] if distances.count(closest) == 1 else None


def _key(name: str) -> str:
    return plain_name(name).casefold()


def _clash(first: SourceFile, second: SourceFile) -> UserError:
    return UserError(f"{first} and {second} would have the same name. Rename or move one.")


def _frame_number(file: SourceFile) -> int | None:
    match = re.search(r"\d+$", file.path.stem) if file.suffix in IMAGE_SUFFIXES else None
    return int(match[0]) if match else None


def _split(place: PurePosixPath) -> str:
    for folder in reversed(place.parent.parts):
        for split, pattern in _SPLIT_FOLDERS.items():
            if re.fullmatch(pattern, folder, re.IGNORECASE):
                return split
    return "train"
