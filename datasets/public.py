"""What the public data sets share. Each describes its files' names, and this finds them."""

import collections
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from ssst_datasets.base import PhaseBuilder
from ssst_jax.data.sources.listing import VIDEO_SUFFIXES, SourceFile
from ssst_jax.data.sources.recordings import Recording
from ssst_jax.runtime.errors import UserError, some

Files = dict[str, list[SourceFile]]  # By recording.


class PublicBuilder(PhaseBuilder):
    """A data set whose files are found by name, at any depth and in any letter case.

    Each pattern matches the end of a path, less its suffix. Its first group tells the recording.
    """

    VIDEO: ClassVar[str]
    LABELS: ClassVar[str]
    NAME: ClassVar[str] = "{}"  # A recording's, from that group.
    LAYOUT: ClassVar[str]  # An example, for messages.
    SPLITS: ClassVar[dict[str, str]] = {}  # Of every recording by name, if the list is fixed.
    UNLABELLED_VIDEOS: ClassVar[bool] = False  # Whether it comes with videos that have no labels.

    @classmethod
    def recognises(cls, files: Sequence[SourceFile]) -> bool:
        """Whether most of the videos, and some labels, have this data set's names."""
        videos = [file for file in files if file.suffix in VIDEO_SUFFIXES]
        copies = cls._named(cls.VIDEO, videos)
        ours = {file.path.stem for found in copies.values() for file in found}
        most = len(ours) > len({file.path.stem for file in videos}) / 2
        return most and bool(cls._label_files(files))

    def _find_recordings(self, source: Path, files: list[SourceFile]) -> list[Recording]:
        videos = [file for file in files if file.suffix in VIDEO_SUFFIXES]
        copies = self._named(self.VIDEO, videos)
        media = {name: (self._choose_video(found),) for name, found in copies.items()}
        labels = {name: only(found) for name, found in self._label_files(files).items()}
        if not media:
            raise UserError(
                f"{source}: {self.name} needs files such as {self.LAYOUT}, but it holds "
                f"{some(str(file.path) for file in files) or 'nothing'}. "
                f"{self.MANUAL_DOWNLOAD_INSTRUCTIONS}"
            )
        bare = [name for name in media if name not in labels]
        missing = [] if self.UNLABELLED_VIDEOS and labels else [f"the labels of {n}" for n in bare]
        if missing := missing + [f"the video of {name}" for name in labels if name not in media]:
            raise UserError(
                f"{source}: missing {some(missing)}. Found {len(media)} videos: {some(media)}. "
                f"Copy what is missing, as in {self.LAYOUT}, or use --dataset=folder to take the "
                "files as they are."
            )
        if absent := [name for name in self.SPLITS if name not in media]:
            self.notes.append(
                f"Found {len(media)} of {self.name}'s {len(self.SPLITS)} recordings. Missing: "
                f"{some(absent)}. Scores will not compare with published ones."
            )
        ours = {file for found in copies.values() for file in found}
        if others := some(str(file.path) for file in videos if file not in ours):
            self.notes.append(
                f"Passed over videos that are not {self.name}'s: {others}. "
                "--dataset=folder takes every video, with splits of your own."
            )
        return [
            Recording(name, parts, labels.get(name), self.SPLITS.get(name, "train"))
            for name, parts in media.items()
        ]

    def _choose_video(self, copies: list[SourceFile]) -> SourceFile:
        """Which of one recording's videos to use."""
        return only(copies)

    @classmethod
    def _label_files(cls, files: Sequence[SourceFile]) -> Files:
        return cls._named(cls.LABELS, (file for file in files if file.is_labels))

    @classmethod
    def _named(cls, pattern: str, files: Iterable[SourceFile]) -> Files:
        expression = re.compile(rf"(?:^|/)(?:{pattern})\.\w+$", re.IGNORECASE)
        spellings = {name.casefold(): name for name in cls.SPLITS}
        found = collections.defaultdict(list)
        for file in files:
            if match := expression.search(str(file.path)):
                name = cls.NAME.format(match[1])
                if not spellings or name.casefold() in spellings:
                    found[spellings.get(name.casefold(), name)].append(file)
        return dict(found)


def only(files: list[SourceFile]) -> SourceFile:
    if len(files) > 1:
        raise UserError(f"{some(map(str, files))} are files of the same recording. Keep one.")
    return files[0]
