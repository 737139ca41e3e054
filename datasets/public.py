"""What the public data sets share. Each describes its files' names, and this finds them."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from ssst_datasets import archives
from ssst_datasets.base import PhaseBuilder
from ssst_jax.data.sources.listing import VIDEO_SUFFIXES, SourceFile, natural_key
from ssst_jax.data.sources.recordings import IMAGE_SUFFIXES, Recording
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError, some

type Files = dict[str, list[SourceFile]]  # By recording.


class PublicBuilder(PhaseBuilder):
    """A data set whose files are found by name, at any depth and in any letter case.

    `VIDEO`, `IMAGE` and `LABELS` match the end of a path, less its suffix. Their first group tells
    the recording.
    """

    VIDEO: ClassVar[str]
    IMAGE: ClassVar[str | None] = None  # Where it also comes as an image per second.
    LABELS: ClassVar[str]
    NAME: ClassVar[str] = "{}"  # A recording's, from that group.
    ARCHIVE: ClassVar[str]  # Is found in the names of its downloads.
    LAYOUT: ClassVar[str]  # An example, for messages.
    SPLITS: ClassVar[dict[str, str]] = {}  # Of every recording by name, if the list is fixed.
    MAY_LACK: ClassVar[tuple[str, ...]] = ("video",)  # A recording's "video", or its "labels".
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Get the data set from its makers. Give its archive or folder as `source` or `manual_dir`, "
        "or put it in `<data_dir>/downloads/manual`."
    )

    @classmethod
    def recognises(cls, files: Sequence[SourceFile]) -> bool:
        """Whether they are laid out as this data set, or are its downloads and nothing else."""
        packed = not any(map(_may_be_recording, files)) and cls._archives(files)
        return bool(packed) or cls._has_layout(files)

    @classmethod
    def _has_layout(cls, files: Sequence[SourceFile]) -> bool:
        return bool(cls._label_files(files) and cls._media(files))

    def _find_recordings(self, source: Path, files: list[SourceFile]) -> list[Recording]:
        files = self._with_archives(files)
        media = self._media(files)
        labels = {name: only(found) for name, found in self._label_files(files).items()}
        if not media:
            raise UserError(
                f"{source}: {self.name} needs files such as {self.LAYOUT}, but it holds "
                f"{some(str(file.path) for file in files) or 'nothing'}. "
                f"{self.MANUAL_DOWNLOAD_INSTRUCTIONS}"
            )
        self._check_complete(source, media, labels)
        ours = {file for found in media.values() for file in found}
        if others := some(str(file.path) for file in _videos(files) if file not in ours):
            self.notes.append(
                f"Passed over videos that are not {self.name}'s: {others}. "
                "--dataset=folder takes every video, with splits of your own."
            )
        found = [self._recording(name, media[name], labels.get(name)) for name in media]
        return self._described(found, files)

    def _choose_video(self, copies: list[SourceFile]) -> SourceFile:
        """Which of one recording's videos to use."""
        return only(copies)

    def _described(self, recordings: list[Recording], files: list[SourceFile]) -> list[Recording]:
        """The recordings, with whatever else names and files tell, such as their surgeons."""
        return recordings

    def _recording(
        self, name: str, media: list[SourceFile], labels: SourceFile | None
    ) -> Recording:
        split = self.SPLITS.get(name, "train")
        if media[0].suffix in VIDEO_SUFFIXES:
            return Recording(name, (self._choose_video(media),), labels, split)
        only([*{(file.root, file.path.parent): file for file in media}.values()])
        recording = Recording(name, tuple(sorted(media, key=lambda f: f.path.stem)), labels, split)
        # Numbers such as 0, 25, 50 are the video's frames, as in any folder of images.
        numbers = recording.frame_numbers
        per_second = numbers and numbers[-1] - numbers[0] < 2 * len(numbers)
        return dataclasses.replace(recording, image_fps=1.0 if per_second else None)

    def _check_complete(self, source: Path, media: Files, labels: dict[str, SourceFile]) -> None:
        lacking = {
            "labels": [name for name in media if name not in labels],
            "video": [name for name in labels if name not in media],
        }
        needed = [part for part in lacking if part not in self.MAY_LACK or not labels]
        if missing := [f"the {part} of {name}" for part in needed for name in lacking[part]]:
            raise UserError(
                f"{source}: missing {some(missing)}. Found {len(media)} videos: {some(media)}. "
                f"Copy what is missing, as in {self.LAYOUT}, or move out what has no partner."
            )
        known = [*self.SPLITS] or [*media, *lacking["video"]]
        if absent := [name for name in known if name not in media]:
            self.notes.append(
                f"Found {len(media)} of {self.name}'s {len(known)} recordings. Missing: "
                f"{some(absent)}. Scores will not compare with published ones."
            )

    def _with_archives(self, files: list[SourceFile]) -> list[SourceFile]:
        """Adds the content of its downloads, unless they have been unpacked beside them."""
        packed = self._archives(files)
        if not packed or self._media(files):
            return files
        return files + [f for each in packed for f in archives.list_source(each, self._root)]

    @classmethod
    def _archives(cls, files: Sequence[SourceFile]) -> list[Path]:
        found = (file for file in files if archives.is_archive(file.path.name) and not file.archive)
        return [f.location for f in found if re.search(cls.ARCHIVE, f.path.name, re.IGNORECASE)]

    @classmethod
    def _media(cls, files: Sequence[SourceFile]) -> Files:
        """Each recording's videos, or if it has none its images."""
        videos = cls._named(cls.VIDEO, _videos(files))
        images = (file for file in files if file.suffix in IMAGE_SUFFIXES)
        stills = cls._named(cls.IMAGE, images) if cls.IMAGE else {}
        return videos | {name: found for name, found in stills.items() if name not in videos}

    @classmethod
    def _label_files(cls, files: Sequence[SourceFile]) -> Files:
        tables = (file for file in files if file.suffix not in IMAGE_SUFFIXES and file.is_labels)
        return cls._named(cls.LABELS, tables)

    @classmethod
    def _named(cls, pattern: str, files: Iterable[SourceFile]) -> Files:
        expression = re.compile(rf"/(?:{pattern})\.\w+$", re.IGNORECASE)
        spellings = {name.casefold(): name for name in cls.SPLITS}
        found = collections.defaultdict(list)
        for file in files:
            if match := expression.search(str(file)):
                name = cls.NAME.format(match[1])
                if not spellings or name.casefold() in spellings:
                    found[spellings.get(name.casefold(), name)].append(file)
        return dict(found)


def only(files: list[SourceFile]) -> SourceFile:
    if len(files) > 1:
        raise UserError(f"{some(map(str, files))} are files of the same recording. Keep one.")
    return files[0]


def numbered_phases(labels: Iterable[Annotations]) -> Phases:
    """The phases that occur, in the order of the numbers in their names."""
    return tuple(sorted({name for file in labels for name in file.names}, key=natural_key))


def _videos(files: Iterable[SourceFile]) -> list[SourceFile]:
    return [file for file in files if file.suffix in VIDEO_SUFFIXES]


def _may_be_recording(file: SourceFile) -> bool:
    """Whether it is a video or a numbered frame, unlike the figures that come with a download."""
    numbered = file.suffix in IMAGE_SUFFIXES and re.search(r"\d{3}$|^\d+$", file.path.stem)
    return bool(numbered) or file.suffix in VIDEO_SUFFIXES
