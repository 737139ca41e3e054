"""Reads the table that `--group_by` names."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ssst_jax.data.sources.listing import VIDEO_SUFFIXES, plain_name
from ssst_jax.labels.annotations import check_size
from ssst_jax.labels.tables import sheets
from ssst_jax.runtime.errors import UserError

_VIDEO_HEADING = r"(video|recording|file)[ _]?(name|id)?|name"

type Column = list[tuple[str, str]]  # Each (video, value) that is filled in.


def read(path: Path, names: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The group, and the operation, of those of the named recordings that the table gives one."""
    if not path.is_file():
        raise UserError(f"--group_by={path}: no such table. Check the path.")
    check_size(str(path), path.stat().st_size)
    try:
        for _, reading in sheets.readings(str(path), path.read_bytes()):
            rows = [[cell.strip() for cell in row] for row in reading if "".join(row).strip()]
            groups, operations = _columns(rows)
            if groups or operations:
                return _by_name(path, groups, names), _by_name(path, operations, names)
    except csv.Error as error:
        raise UserError(f"{path}: {error}. Check its quotation marks.") from error
    raise UserError(f"{path}: found no table of groups. It needs the columns 'video,group'.")


def _columns(rows: list[list[str]]) -> tuple[Column, Column]:
    """The groups and the operations. Of two columns, the groups' may have any heading, or none."""
    headings = [cell.casefold() for cell in rows[0]] if rows else []
    videos = [i for i, cell in enumerate(headings) if re.fullmatch(_VIDEO_HEADING, cell)]

    def column(video: int, value: int) -> Column:
        pairs = [(row[video], row[value]) for row in rows if len(row) > max(video, value)]
        return [pair for pair in pairs if all(pair)]

    def headed(heading: str) -> Column:
        return column(videos[0], headings.index(heading)) if heading in headings else []

    if videos and ("group" in headings or "operation" in headings):
        return headed("group"), headed("operation")
    if len(headings) > 1 and all(headings[:2]) and not any(headings[2:]):
        return column(1, 0) if videos == [1] else column(0, 1), []
    return [], []


def _by_name(path: Path, column: Column, names: Sequence[str]) -> dict[str, str]:
    """A row may give a recording's name, its file's name, or that file's path in the source."""
    known = {name.casefold(): name for name in names}
    spellings: dict[str, str] = {}
    found: dict[str, str] = {}
    for video, cell in column:
        file = PurePosixPath(plain_name(video).casefold().replace("\\", "/"))
        parts = (file.with_suffix("") if file.suffix in VIDEO_SUFFIXES else file).parts
        endings = ("_".join(parts[first:]) for first in range(len(parts)))
        if name := next(filter(None, map(known.get, endings)), None):
            value = spellings.setdefault(" ".join(cell.casefold().split()), cell)
            if found.setdefault(name, value) != value:
                raise UserError(f"{path}: {name} is in both {found[name]} and {value}. Keep one.")
    return found
