"""Tells whether a file that is named after no video labels some, or only lists them."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Sequence

from ssst_jax.data.sources.listing import SourceFile, list_files, plain_name
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.formats.table import LABEL_STUDIO_CELL
from ssst_jax.labels.tables import boris, cases, sheets
from ssst_jax.labels.tables.columns import is_phase_heading, video_column
from ssst_jax.labels.tiers import choose
from ssst_jax.runtime.errors import UserError

_ROWS_LOOKED_AT = 200
_BYTES_LOOKED_AT = 1 << 16
_GENERAL_SUFFIXES = (".json", ".xml")
_TOOL_SUFFIXES = (".eaf", ".anvil")
_CVAT_FILE = "annotations.xml"
_TOOL_MARK = re.compile(rb'"(timelinelabels|from_name|completed_by)"|<annotations>')


def labels_parts(table: SourceFile, videos: Sequence[SourceFile]) -> bool:
    """Whether the table labels the videos as the parts of one recording."""
    labels = labels_in(table)
    if labels is None or (
        not labels.from_tool and labels.video != table.subject and _lists(table, videos)
    ):
        return False
    # A numbered list reads as a table of frames in which no phase lasts.
    return labels.frames is None or len(labels.names) < len(labels.frames)


def refuse_if_faulty(table: SourceFile, videos: Sequence[SourceFile]) -> None:
    """Raises the error of a table that seems meant as labels. Lists and notes pass."""
    rows = _top_rows(table)
    timed = any(re.fullmatch(r"\d[\d:.]*", cell) for row in rows if len(row) > 1 for cell in row)
    unreadable = table.size and not rows
    if (timed or unreadable) and not _lists(table, videos):
        try:
            table.read_labels()
        except UserError as error:
            raise UserError(f"{error} If it is not meant as labels, rename it.") from error


def labels_in(table: SourceFile) -> Annotations | None:
    """The file's first tier that reads as one video's labels, if any does."""
    tiers: Sequence[Annotations] = []
    with contextlib.suppress(UserError, OSError):
        tiers = table.read_tiers()
    for tier in tiers if len({tier.video for tier in tiers}) == 1 else []:
        with contextlib.suppress(UserError):
            return choose(str(table), [tier])
    return None


def may_be_other_data(file: SourceFile) -> bool:
    """Whether its suffix is one that cameras and other programs use for their own notes."""
    return file.suffix in _GENERAL_SUFFIXES


def refuse_faulty_exports(files: Iterable[SourceFile]) -> None:
    """Raises the error of any file that names videos inside, lest they pass for unlabelled."""
    for file in files:
        try:
            file.read_tiers()
        except UserError as error:
            if names_videos(file):
                raise UserError(f"{error} If it is not meant as labels, move it out.") from error


def refuse_packed_exports(spare: Iterable[SourceFile], files: Sequence[SourceFile]) -> None:
    """CVAT exports a zip file. Until it is unpacked, its videos would pass for unlabelled."""
    unpacked = {file.size for file in files if file.path.name == _CVAT_FILE}
    for file in (file for file in spare if file.suffix == ".zip" and not file.archive):
        inside: list[SourceFile] = []
        with contextlib.suppress(UserError, OSError):
            inside = list_files(file.location)
        if any(str(each.path) == _CVAT_FILE and each.size not in unpacked for each in inside):
            raise UserError(
                f"{file}: it holds CVAT's {_CVAT_FILE}. Unpack it there, into a folder of its own. "
                "If it is not meant as labels, move it out."
            )


def names_videos(file: SourceFile) -> bool:
    """Whether a file that cannot be read starts like a tool's export, or a table of many videos."""
    top = b""
    with contextlib.suppress(UserError, OSError), file.open() as stream:
        top = stream.read(_BYTES_LOOKED_AT)
    if may_be_other_data(file):
        return bool(_TOOL_MARK.search(top))
    if file.suffix in _TOOL_SUFFIXES or LABEL_STUDIO_CELL in top:
        return True
    rows = _top_rows(file)
    return (file.suffix == ".xlsx" and not rows) or any(
        boris.is_header(row)
        or cases.is_header(row, above, below)
        or (
            video_column(row, []) is not None
            and any(map(is_phase_heading, row))
            and _is_timed(below)
        )
        for above, row, below in zip([[], *rows], rows, [*rows[1:], []], strict=False)
    )


def only_describes_videos(file: SourceFile) -> bool:
    """Whether a table that holds no labels has a column of videos, as one of groups does."""
    listed = any(len(row) > 1 and video_column(row, []) is not None for row in _top_rows(file))
    return listed and not names_videos(file)


def _is_timed(row: list[str]) -> bool:
    return len(row) > 2 and any(re.fullmatch(r"\d[\d:.,;]*", cell) for cell in row[1:])


def _lists(table: SourceFile, videos: Sequence[SourceFile]) -> bool:
    """Whether a table's cells name the videos, so that it speaks of each by itself."""
    rows = [[_key(re.split(r"[/\\]", cell)[-1]) for cell in row] for row in _top_rows(table)]
    stems = {_key(video.path.stem) for video in videos}
    # A bare word or number may be a phase or a time instead.
    telling = {stem for stem in stems if re.search(r"\d", stem) and not stem.isdecimal()}
    telling |= {_key(video.path.name) for video in videos}
    firsts = {row[0] for row in rows if row}
    numbers = {cell for cell in firsts if cell.isdecimal()}
    by_first_column = len(stems) > 1 and stems <= firsts and numbers <= stems
    return by_first_column or any(telling.intersection(row) for row in rows)


def _top_rows(table: SourceFile) -> list[list[str]]:
    """The first rows of each way to read a table. An unreadable file has none."""
    rows: list[list[str]] = []
    with contextlib.suppress(UserError, OSError, csv.Error):
        for _, reading in sheets.readings(str(table), table.label_bytes()):
            for row in itertools.islice(reading, _ROWS_LOOKED_AT):
                rows.append([cell.strip() for cell in row])
    return rows


def _key(name: str) -> str:
    return plain_name(name).casefold()
