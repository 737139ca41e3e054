"""Makes a small MP4 of each recording that the browser cannot play as it is."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ssst_datasets.source_cache import stamps
from ssst_jax.data.sources.player import Player
from ssst_jax.labelling.case import Case
from ssst_jax.labelling.project import Project
from ssst_jax.labelling.worker import Worker
from ssst_jax.runtime.files import replacing
from ssst_jax.video.decoding import Displayed
from ssst_jax.video.encoding import TICK, TimedFrame, even_size, letterboxed, write_mp4

_PLAYABLE = (".mp4", ".m4v", ".mov", ".webm")  # With most codecs. The browser has the last word.
_LEAST_FPS, _MOST_LINES = 8, 480


def original(case: Case) -> Path | None:
    """The recording's own file, if a browser may be able to play it."""
    first, *others = case.recording.media
    return None if others or first.archive or first.suffix not in _PLAYABLE else first.location


class Copier(Worker):
    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project = project
        self.folder = project.workdir / "playable"
        self.asked_for: set[Case] = set()  # By a browser that could not play the original.
        self.progress: dict[Case, float] = {}

    def path(self, case: Case) -> Path:
        return self.folder / f"{stamps(case.recording)}.mp4"

    def step(self) -> bool:
        if not (case := self._most_urgent()):
            return False
        self.progress[case] = 0
        with case.worked_on():
            self._copy(case)
        return True

    def _most_urgent(self) -> Case | None:
        """The one that will be suggested next is copied ahead of time."""
        viewed = self._project.in_view
        return next(filter(self._needs_copy, (viewed, self._project.suggestion(viewed))), None)

    def _needs_copy(self, case: Case | None) -> bool:
        if case is None or case.fault or self.path(case).exists():
            return False
        return case in self.asked_for or not original(case)

    def _copy(self, case: Case) -> None:
        project, size = self._project, max(1, sum(file.size for file in case.recording.media))
        fps = project.fps * math.ceil(_LEAST_FPS / project.fps)  # Every sample's frame is in it.

        def on_read(more: int) -> None:
            self.progress[case] += more / size
            viewed = project.in_view
            self.carry_on(viewed is case or not self._needs_copy(viewed))

        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            label_fps = project.source.cache.label_fps
            player = Player(case.recording, label_fps, Path(scratch), on_read=on_read)
            with replacing(self.path(case)) as unfinished:
                frames = _thinned(player.displayed(fps), fps)
                write_mp4(unfinished, frames, preset="ultrafast", crf="27", g="16")


def _thinned(displayed: Displayed, fps: float) -> Iterator[TimedFrame]:
    """The frames on display at each multiple of 1 / `fps`, to the recording's very end."""
    rgb, size, start, due = None, None, 0, 0
    for pixels, until in displayed:
        end = round(until / TICK)
        if due < until * fps - 1e-6:
            if rgb is not None:
                yield rgb, start, round(due / fps / TICK)
            start = round(due / fps / TICK)
            picture = Image.fromarray(pixels())
            shape = picture.width * pixels.aspect() / picture.height
            size = size or even_size(shape, min(picture.height, _MOST_LINES))
            rgb = np.asarray(letterboxed(picture, pixels.aspect(), size))
            due = math.ceil(until * fps - 1e-6)
    assert rgb is not None
    yield rgb, start, max(end, start + 1)
