"""Finds the labels in files that say inside which videos they are about."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from ssst_jax.data.sources import folder_tables
from ssst_jax.data.sources.listing import SourceFile, plain_name
from ssst_jax.labels import video_names
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import name_key
from ssst_jax.runtime.errors import UserError

type Names = dict[PurePosixPath, str]  # The name of the recording at each path, less its suffix.


@dataclasses.dataclass(frozen=True)
class Excerpt(SourceFile):
    """What one file, or one per rater, says of one video. It stands for a file of that name."""

    video: str = ""
    tiers: tuple[Annotations, ...] = dataclasses.field(default=(), compare=False, repr=False)

    @classmethod
    def of(cls, file: SourceFile, video: str, tiers: Iterable[Annotations]) -> "Excerpt":
        fields = {field.name: getattr(file, field.name) for field in dataclasses.fields(SourceFile)}
        return cls(**fields, video=video, tiers=tuple(tiers))

    @property
    def subject(self) -> str:
        return self.video

    @property
    def title(self) -> str:
        return f"{self.video!r} in {self.path}"

    def read_tiers(self) -> Sequence[Annotations]:
        return self.tiers


def by_video(
    files: Iterable[SourceFile],
    recordings: Names,
    folders: Names | None = None,
    as_prediction: bool = False,
    read_all: bool = False,
) -> list[SourceFile]:
    """The label files, with each that is about other videos than its namesake cut into excerpts.

    XML and JSON of other kinds are left out. A faulty file is left whole, to fail when it is read.

    Args:
        files: Those that may hold labels.
        recordings: The videos at hand.
        folders: Folders of videos, which are recordings if their labels say so.
        as_prediction: Whether predictions are wanted.
        read_all: Whether a table that is named after a recording may still be of many.
    """
    names = _Resolver(recordings, folders or {})
    known = {name.casefold() for place in recordings for name in (place.name, recordings[place])}
    whole: list[SourceFile] = []
    faulty, found = [], collections.defaultdict(list)
    for file in files:
        namesake = file.subject.casefold() in known
        if namesake and not read_all and not folder_tables.may_be_other_data(file):
            whole.append(file)
            continue
        try:
            tiers = file.read_tiers()
        except (UserError, OSError):
            if not folder_tables.may_be_other_data(file):
                whole.append(file)
            elif namesake or folder_tables.names_videos(file):
                faulty.append(file)
            continue
        videos = names.of_tiers(file, tiers, namesake)
        if tiers and not videos:
            whole.append(_Read.of(file, file.subject, tiers))
        for video, own in videos.items():
            if any(tier.names and (as_prediction or not tier.predicted) for tier in own):
                found[video].append((file, own))
    subjects = collections.defaultdict(list)
    for file in whole:
        subjects[file.subject.casefold()].append(file)
    # A camera's notes beside a label table are no rival to it, even if they cannot be read.
    whole += [file for file in faulty if file.subject.casefold() not in subjects]
    for video, parts in found.items():
        excerpt = Excerpt.of(parts[0][0], video, _joined(video, parts))
        if not any(_settles(file, excerpt) for file in subjects[video.casefold()]):
            whole.append(excerpt)
    return whole


def truths_of(files: Iterable[SourceFile], predicted: Iterable[str]) -> list[SourceFile]:
    """The true labels to score, by video, given the names of the prediction files."""
    names = by_path(predicted)
    known = {name.casefold() for name in names.values()}

    def named(file: SourceFile) -> SourceFile:
        """A tool's file that no prediction is named after goes by the video that it names."""
        tiers = file.tiers if isinstance(file, _Read) else ()
        if tiers and tiers[0].from_tool and tiers[0].video and file.subject.casefold() not in known:
            return Excerpt.of(file, plain_name(video_names.name_of(tiers[0].video)), tiers)
        return file

    def is_list(file: SourceFile) -> bool:
        unread = not isinstance(file, Excerpt) and file.subject.casefold() not in known
        return unread and folder_tables.only_describes_videos(file)

    return [named(file) for file in by_video(files, names, read_all=True) if not is_list(file)]


def predictions_of(files: Sequence[SourceFile], videos: Iterable[str]) -> list[SourceFile]:
    """The predictions by video. Files of other names are read only if some video has none."""
    names = by_path(videos)
    wanted = {name.casefold() for name in names.values()}
    own = by_video((f for f in files if f.subject.casefold() in wanted), names, as_prediction=True)
    others = [file for file in files if file.subject.casefold() not in wanted]
    if wanted <= {file.subject.casefold() for file in own}:
        return own + [file for file in others if not folder_tables.may_be_other_data(file)]
    found = by_video(files, names, as_prediction=True)
    if not wanted <= {file.subject.casefold() for file in found}:
        folder_tables.refuse_faulty_exports(found)
    return found


def by_path(names: Iterable[str]) -> Names:
    return {PurePosixPath(name): name for name in names}


class _Read(Excerpt):
    """A whole file, which need not be parsed again."""

    @property
    def title(self) -> str:
        video = self.tiers[0].video
        return f"{self.path} (which names {video!r})" if video else str(self.path)


class _Resolver:
    """Gives each tier its recording's name."""

    def __init__(self, recordings: Names, folders: Names) -> None:
        self._names = {**folders, **recordings}
        self._lists = video_names.Videos(recordings), video_names.Videos(folders)

    def of_tiers(
        self, file: SourceFile, tiers: Sequence[Annotations], namesake: bool
    ) -> dict[str, list[Annotations]]:
        """The tiers by video. Empty if the file is only about the video that it is named after."""
        given = collections.defaultdict(list)
        for tier in tiers:
            given[tier.video or ("" if namesake else tier.sheet)].append(tier)
        names = {video: self._find(file, video) for video in given if video}
        own = namesake and (len(given) < 2 or "" in given or file.subject in names.values())
        several = len({tier.video for tier in tiers}) > 1
        if own or not (several or any(names.values())):
            return {}
        videos: dict[str, list[Annotations]] = collections.defaultdict(list)
        for video, name in names.items():
            videos[name or plain_name(video_names.name_of(video))] += given[video]
        return videos

    def _find(self, file: SourceFile, video: str) -> str | None:
        places = (videos.find(f"{file.path.parent}/{video}") for videos in self._lists)
        return next((self._names[place] for place in places if place), None)


def _joined(video: str, parts: list[tuple[SourceFile, list[Annotations]]]) -> Iterator[Annotations]:
    """The tiers of all the files. `--tier` can choose one of several files by its name."""
    for file, tiers in parts:
        stem = (file.path.stem,) if len(parts) > 1 else ()
        for tier in tiers:
            yield dataclasses.replace(tier, video=video, tier_names=(*tier.tier_names, *stem))


def _settles(file: SourceFile, excerpt: Excerpt) -> bool:
    """Whether a video's own file leaves no doubt: the other agrees, or is not about its phases."""
    try:
        own = file.read_tiers()
    except (UserError, OSError):
        return False
    ours, theirs = (
        {name_key(name) for tier in tiers for name in tier.names} for tiers in (own, excerpt.tiers)
    )
    return ours.isdisjoint(theirs) or any(a.same_labels(b) for a in own for b in excerpt.tiers)
