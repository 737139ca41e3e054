"""Parts a table's rows by their video, and by their rater or level."""

import re
from collections.abc import Iterator

import numpy as np

from ssst_jax.labels.tables.cells import Cells, TextColumn
from ssst_jax.labels.tables.columns import Columns
from ssst_jax.labels.video_names import place_of
from ssst_jax.runtime.errors import UserError

MAX_VIDEOS = 20_000
_MAX_RATERS = 200
_SUMMARY = re.compile(r"(grand )?total:?|sum|mean|average|median|sd|min|max", re.IGNORECASE)


def split(file: str, columns: Columns, cells: Cells) -> Iterator[tuple[str, str, Cells]]:
    """Yields each video, rater and their rows. Either name is empty if the table gives none."""
    videos = cells.videos
    if videos and len(videos.codes) > 1:
        fault = _fault(file, videos, cells)
        if not _overlaps(columns, cells):
            # The column may as well name the clips or trials of one recording.
            yield "", "", cells
            if fault:
                return
        elif fault:
            raise fault
    for video, own in _by(videos, cells, fill_down=True):
        if own is not cells and _SUMMARY.fullmatch(video):
            continue
        if columns.image_names:  # A listing puts 10 before 2.
            own = own.select(np.argsort(own.times[0], stable=True))
        # Raters who took turns made one timeline.
        raters = own.raters if own.raters and len(own.raters.codes) <= _MAX_RATERS else None
        raters = raters if raters and _overlaps(columns, own) else None
        yield from ((video, rater, rows) for rater, rows in _by(raters, own, fill_down=False))


def _fault(file: str, videos: TextColumn, cells: Cells) -> UserError | None:
    if len(videos.codes) > MAX_VIDEOS:
        return UserError(f"{file}: past the limit of {MAX_VIDEOS:,} videos. Divide the table.")
    if videos.codes.get("") == 0:
        return UserError(f"{file}, row {cells.rows[0]}: it names no video. Fill that in.")
    return None


def _by(keys: TextColumn | None, cells: Cells, fill_down: bool) -> Iterator[tuple[str, Cells]]:
    names = list(keys.codes) if keys else [""]
    if keys is None or len(names) == 1:
        yield names[0], cells
        return
    spellings: dict[str, int] = {}  # `Case7` and `case7.mp4` are one.
    same = [spellings.setdefault(str(place_of(name)).casefold(), n) for n, name in enumerate(names)]
    codes = np.array(same)[keys.row_codes()]
    if fill_down:  # People name a case in its first row only.
        named = codes != keys.codes.get("", -1)
        codes = codes[np.maximum.accumulate(np.where(named, np.arange(len(codes)), 0))]
    order = np.argsort(codes, stable=True)
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        yield names[codes[rows[0]]], cells.select(rows)


def _overlaps(columns: Columns, cells: Cells) -> bool:
    if columns.end is None:
        return bool((np.diff(cells.times[0]) <= 0).any())
    starts, ends = cells.times[:, np.argsort(cells.times[0])]
    ends = starts + ends if columns.end_is_duration else ends
    return bool((starts[1:] < ends[:-1]).any())
