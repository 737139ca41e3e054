"""Finds the recordings among a source's files, and gives each its labels, split and group."""

import collections
import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from ssst_jax.data.sources import excerpts, folder_tables
from ssst_jax.data.sources.listing import VIDEO_SUFFIXES, SourceFile, list_files, plain_name
from ssst_jax.data.sources.siblings import siblings
from ssst_jax.data.sources.split_folders import folder_words, splits_of
from ssst_jax.labels import registry
from ssst_jax.labels.frames import IMAGE_SUFFIXES
from ssst_jax.runtime.errors import UserError

_FEWEST_UNLABELLED_IMAGES = 5  # Fewer are someone's snapshots.


@dataclasses.dataclass(frozen=True)
class Recording:
    """One operation: a video, the parts of a video, or numbered images."""

    name: str
    media: tuple[SourceFile, ...]
    labels: SourceFile | None = None
    split: str = "train"
    group: str | None = None  # Recordings of one group stay on one side of every split.
    surgeon: str | None = None  # Where the data set tells.
    image_fps: float | None = None  # How fast its images' numbers count, if not as labels' do.

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(file.size for file in self.media)

    @property
    def frame_numbers(self) -> list[int]:
        """The images' numbers, or none for video."""
        numbers = [number for file in self.media if (number := _frame_number(file)) is not None]
        return numbers if len(numbers) > 1 else []


def find_recordings(files: Sequence[SourceFile]) -> tuple[list[Recording], list[SourceFile]]:
    """The recordings in a user's folder, and the files that belong to none of them."""
    recordings, tables = [], _label_files(files)
    for recording, candidates in _with_candidates(files, tables):
        if len(candidates) > 1:
            rivals = " and ".join(map(str, candidates))
            raise UserError(f"{rivals} both label {recording.name}. Keep one.")
        recordings.append(dataclasses.replace(recording, labels=next(iter(candidates), None)))
    used = {file for r in recordings for file in (r.labels, *r.media)}
    read = {table.path for table in tables}
    unread = (file for file in files if file.path not in read)
    spare = [file for file in (*tables, *unread) if file not in used]
    _refuse_faulty_labels_of_parts(recordings, [table for table in tables if table not in used])
    if not all(recording.labels for recording in recordings):
        folder_tables.refuse_faulty_exports(table for table in tables if table not in used)
        folder_tables.refuse_packed_exports(spare, files)
    return recordings, spare


def video_at(path: Path) -> Recording:
    """One video file. If there is none, that shows only once it is read."""
    try:
        file = SourceFile.at(path)
    except (UserError, OSError):
        file = SourceFile(path.parent, PurePosixPath(path.name), size=0, stamp="")
    return Recording(plain_name(path.stem), (file,))


def recordings_at(path: Path) -> list[Recording]:
    """What a path given to `predict` holds: one video, or a source's recordings.

    A recording has labels only where one file could be them. That file may still fail to read.
    """
    if not path.is_dir() and path.suffix.lower() != ".zip":
        return [dataclasses.replace(video_at(path), labels=_only(_tables_beside(path)))]
    files = list_files(path)
    if found := list(_with_candidates(files, _label_files(files))):
        return [dataclasses.replace(r, labels=_only(candidates)) for r, candidates in found]
    if len(images := _numbered(file for file in files if len(file.path.parts) == 1)) > 1:
        return [Recording(plain_name(path.resolve().name if path.is_dir() else path.stem), images)]
    raise UserError(f"{path}: it holds no video ({', '.join(VIDEO_SUFFIXES)}) or numbered images.")


def _label_files(files: Sequence[SourceFile]) -> list[SourceFile]:
    """The files that may hold labels, with one that is about several videos as a file for each."""
    videos = [file.path.with_suffix("") for file in files if file.suffix in VIDEO_SUFFIXES]
    images = [file.path for file in files if file.suffix in IMAGE_SUFFIXES]
    taken = {_key(video.name) for video in videos}

    def folders(paths: Iterable[PurePosixPath]) -> list[PurePosixPath]:
        parents = dict.fromkeys(path.parent for path in paths)
        return [folder for folder in parents if folder.name and _key(folder.name) not in taken]

    def named(places: list[PurePosixPath]) -> excerpts.Names:
        counts = collections.Counter(_key(place.name) for place in places)
        return {place: _name(place, counts[_key(place.name)] == 1) for place in places}

    recordings, parts = named(videos + folders(images)), named(folders(videos))
    # Boxes and masks come in a file per image, which would take long to read.
    of_images = {_key(image.stem) for image in images} - {_key(p.name) for p in recordings | parts}
    tables = (file for file in files if file.is_labels and _key(file.subject) not in of_images)
    return excerpts.by_video(tables, recordings, parts)


def _name(place: PurePosixPath, unique: bool) -> str:
    return plain_name(place.name if unique else "_".join(place.parts))


def _with_candidates(
    files: Sequence[SourceFile], label_files: Iterable[SourceFile]
) -> Iterator[tuple[Recording, list[SourceFile]]]:
    """Yields each recording, with the tables that may be its labels."""
    tables = collections.defaultdict(list)
    for file in label_files:
        tables[file.subject.casefold()].append(file)
    places = dict(_group_media(files, tables))
    namesakes = collections.defaultdict(list)
    for place in places:
        namesakes[_key(place.name)].append(place)
    candidates = collections.defaultdict(list)
    for key, rivals in namesakes.items():
        for table in tables.get(key, []):
            candidates[_nearest(table, rivals)].append(table)
    splits, groups = splits_of(places), siblings(places)
    named: dict[str, SourceFile] = {}
    for place, media in places.items():
        rivals = namesakes[_key(place.name)]
        name = _name(place, unique=len(rivals) == 1)
        if (first := named.setdefault(name, media[0])) != media[0]:
            raise _clash(first, media[0])
        if _key(name) not in namesakes:  # A corrected prediction has this longer name.
            candidates[place] += tables.get(_key(name), [])
        yield Recording(name, media, None, splits[place], groups.get(place)), candidates[place]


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
        own_tables = tables.get(_key(folder.name), [])
        # Images in a folder that is named after a video are that video's own frames.
        whole = bool(folder.name) and _key(folder.name) not in video_names
        parts = tuple(videos.values())
        unlabelled = parts and whole and not any(_key(video.name) in tables for video in videos)
        if unlabelled and any(folder_tables.labels_parts(table, parts) for table in own_tables):
            yield folder, parts
        elif videos:
            yield from ((place, (video,)) for place, video in videos.items())
        elif whole and len(images) >= (2 if own_tables else _FEWEST_UNLABELLED_IMAGES):
            yield folder, images


def _refuse_faulty_labels_of_parts(recordings: list[Recording], spare: list[SourceFile]) -> None:
    """A slip in a folder's label table must not leave its parts as unlabelled recordings."""
    folders = collections.defaultdict(list)
    for recording in recordings:
        folders[_key(recording.media[0].path.parent.name)].append(recording)
    for table in spare:
        inside = folders.get(table.subject.casefold())
        if inside and not any(recording.labels for recording in inside):
            folder_tables.refuse_if_faulty(table, [recording.media[0] for recording in inside])


def _tables_beside(video: Path) -> list[SourceFile]:
    endings = itertools.product(("", "-phase"), registry.suffixes())
    paths = [video.parent / f"{video.stem}{mark}{suffix}" for mark, suffix in endings]
    tables = []
    for path in paths:
        with contextlib.suppress(OSError):
            size = path.stat().st_size
            tables.append(SourceFile(path.parent, PurePosixPath(path.name), size, stamp=""))
    return [table for table in tables if table.is_labels]


def _only(tables: list[SourceFile]) -> SourceFile | None:
    tables = list(filter(folder_tables.labels_in, tables)) if len(tables) > 1 else tables
    return tables[0] if len(tables) == 1 else None


def _numbered(files: Iterable[SourceFile]) -> tuple[SourceFile, ...]:
    """The images that are named by frame number, in that order."""
    numbers = {file: number for file in files if (number := _frame_number(file)) is not None}
    return tuple(sorted(numbers, key=numbers.__getitem__))


def _nearest(table: SourceFile, places: list[PurePosixPath]) -> PurePosixPath | None:
    """Of recordings with one name, the one whose path has most in common with a table's."""
    distances = [_distance(table.path.parent, place.parent) for place in places]
    closest = min(distances)
    return places[distances.index(closest)] if distances.count(closest) == 1 else None


def _distance(first: PurePosixPath, second: PurePosixPath) -> tuple[int, int]:
    """How many folders two paths do not share, and then how many words."""
    words = set(folder_words(str(first))) ^ set(folder_words(str(second)))
    return len(set(first.parts) ^ set(second.parts)), len(words)


def _key(name: str) -> str:
    return plain_name(name).casefold()


def _clash(first: SourceFile, second: SourceFile) -> UserError:
    return UserError(f"{first} and {second} would have the same name. Rename or move one.")


def _frame_number(file: SourceFile) -> int | None:
    match = re.search(r"\d+$", file.path.stem) if file.suffix in IMAGE_SUFFIXES else None
    return int(match[0]) if match else None
