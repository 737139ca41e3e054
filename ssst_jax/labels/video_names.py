"""Tells which video a label file means by a name, a path or a number."""

import collections
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from ssst_jax.labels.phases import name_key

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mxf"),
    *(".mpg", ".mpeg", ".vob", ".ts", ".m2t", ".mts", ".m2ts"),
)
_SOUND_SUFFIXES = (".wav", ".mp3")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-(?=.)")  # Label Studio's.


def place_of(video: str) -> PurePosixPath:
    """A path from any system, less a video's suffix."""
    path = PurePosixPath(video.strip().replace("\\", "/"))
    return path.with_suffix("") if path.suffix.lower() in VIDEO_SUFFIXES + _SOUND_SUFFIXES else path


def name_of(video: str) -> str:
    return _UPLOAD_PREFIX.sub("", place_of(video).name)


class Videos:
    """The paths of the videos at hand, with no suffix."""

    def __init__(self, places: Iterable[PurePosixPath]) -> None:
        self._by_key: dict[str, list[PurePosixPath]] = collections.defaultdict(list)
        self._folders = {place: set(map(name_key, place.parent.parts)) for place in places}
        for place in self._folders:
            for key in _keys(place.name):
                self._by_key[key].append(place)

    def find(self, video: str) -> PurePosixPath | None:
        """The one that fits best. Its folders tell namesakes apart."""
        given = place_of(video)
        keys = [*_keys(given.name)[:2], *_keys(name_of(video))[:2]]
        if name_key(given.name).isdecimal():
            keys += _keys(name_key(given.name))
        found = next(filter(None, map(self._by_key.get, keys)), [])
        folders = set(map(name_key, given.parent.parts))
        shared = [len(folders & self._folders[each]) for each in found]
        most = max(shared, default=0)
        best = [each for each, count in zip(found, shared, strict=True) if count == most]
        return best[0] if len(best) == 1 else None


def _keys(name: str) -> list[str]:
    """Ever looser spellings: the name, without its punctuation and zeros, and its only number."""
    numbers = [number.lstrip("0") for number in re.findall(r"\d+", name)]
    loose = name_key(re.sub(r"(?<!\d)0+(?=\d)", "", name))
    only_number = [f"number {numbers[0]}"] if len(numbers) == 1 else []
    return [f"exact {name.casefold()}", f"loose {loose}", *only_number]
