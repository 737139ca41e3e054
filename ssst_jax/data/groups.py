"""Groups of operations that must stay on one side of every split, such as one surgeon's."""

import csv
import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from ssst_jax.data.operation import Operation
from ssst_jax.data.sources.listing import VIDEO_SUFFIXES, plain_name
from ssst_jax.data.sources.siblings import siblings
from ssst_jax.labels.annotations import check_size
from ssst_jax.labels.formats import table
from ssst_jax.labels.tables import sheets
from ssst_jax.runtime.errors import UserError, some

_VIDEO_HEADING = r"(video|recording|file)[ _]?(name|id)?|name"


def assign(operations: Sequence[Operation], group_by: str | None) -> list[Operation]:
    """The operations in the groups that `--group_by` gives, joined with their automatic ones.

    `group_by` is a regular expression to find in each name, or the path of a table `video,group`.
    """
    # Names alone tell most siblings, even in different folders or in a build that has no groups.
    by_name = siblings([PurePosixPath(operation.name) for operation in operations])
    operations = _named(operations, [by_name.get(PurePosixPath(op.name)) for op in operations])
    if not group_by:
        return operations
    names, path = [operation.name for operation in operations], Path(group_by)
    if path.suffix.lower() in table.SUFFIXES:
        given = _from_table(path.expanduser(), names)
        cause, remedy = f"{path}: it gives", "Add a row for each."
    else:
        given = _from_pattern(group_by, names)
        cause, remedy = f"--group_by={group_by} finds", "Change it, or give a .csv table."
    placed = {key(op) for op, group in zip(operations, given, strict=True) if group}
    if missing := some(operation.name for operation in operations if key(operation) not in placed):
        raise UserError(f"{cause} no group for {missing}. {remedy}")
    return _named(operations, given)


def linked(
    operations: Sequence[Operation], links: Iterable[tuple[Operation, Operation | str]]
) -> list[Operation]:
    """Merges each link's first operation's group into another's, or into the group of that name."""
    merged_into: dict[Operation | str, Operation | str] = {}

    def root(member: Operation | str) -> Operation | str:
        found = member if isinstance(member, str) else key(member)
        while found in merged_into:
            found = merged_into[found]
        return found

    for first, second in links:
        if isinstance(target := root(second), Operation):  # It has no group yet.
            merged_into[target] = f"copies of {target.name}"
        if root(first) != root(second):
            merged_into[root(first)] = root(second)
    return [
        op if root(op) == key(op) else dataclasses.replace(op, group=str(root(op)))
        for op in operations
    ]


def key(operation: Operation) -> Operation | str:
    """What the operations of one group share. An operation with no group is its own."""
    return operation if operation.group is None else operation.group


def indices(operations: Iterable[Operation]) -> list[int]:
    """Numbers each operation's group from 0, by first appearance."""
    numbers: dict[Operation | str, int] = {}
    return [numbers.setdefault(key(operation), len(numbers)) for operation in operations]


def members(operations: Iterable[Operation]) -> list[list[Operation]]:
    """Each group's operations, by first appearance."""
    found: dict[Operation | str, list[Operation]] = {}
    for operation in operations:
        found.setdefault(key(operation), []).append(operation)
    return list(found.values())


def _named(operations: Sequence[Operation], names: Sequence[str | None]) -> list[Operation]:
    return linked(operations, [(op, n) for op, n in zip(operations, names, strict=True) if n])


def _from_pattern(pattern: str, names: Sequence[str]) -> list[str | None]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise UserError(
            f"--group_by={pattern}: not a regular expression ({error}). Give one such as "
            "'_([A-Z])\\d+', or a .csv table with the columns 'video,group'."
        ) from error
    matches = map(expression.search, names)
    return [match[min(1, expression.groups)] if match else None for match in matches]


def _from_table(path: Path, names: Sequence[str]) -> list[str | None]:
    """A row may give a recording's name, its file's name, or that file's path in the source."""
    known = {name.casefold(): name for name in names}
    spellings: dict[str, str] = {}
    found: dict[str, str] = {}
    for video, group in _table_rows(path):
        file = PurePosixPath(plain_name(video).casefold().replace("\\", "/"))
        parts = (file.with_suffix("") if file.suffix in VIDEO_SUFFIXES else file).parts
        endings = ("_".join(parts[first:]) for first in range(len(parts)))
        if name := next(filter(None, map(known.get, endings)), None):
            group = spellings.setdefault(" ".join(group.casefold().split()), group)
            if found.setdefault(name, group) != group:
                raise UserError(f"{path}: {name} is in both {found[name]} and {group}. Keep one.")
    return [found.get(name) for name in names]


def _table_rows(path: Path) -> list[tuple[str, str]]:
    """Each (video, group) that is filled in. Of two columns, the second may have any heading."""
    if not path.is_file():
        raise UserError(f"--group_by={path}: no such table. Check the path.")
    check_size(str(path), path.stat().st_size)
    try:
        for _, reading in sheets.readings(str(path), path.read_bytes()):
            rows = [[cell.strip() for cell in row] for row in reading if "".join(row).strip()]
            headings = [cell.casefold() for cell in rows[0]] if rows else []
            videos = [i for i, cell in enumerate(headings) if re.fullmatch(_VIDEO_HEADING, cell)]
            if videos and "group" in headings:
                video, group = videos[0], headings.index("group")
            elif len(headings) > 1 and all(headings[:2]) and not any(headings[2:]):
                video, group = (1, 0) if videos == [1] else (0, 1)
            else:
                continue
            pairs = [(row[video], row[group]) for row in rows if len(row) > max(video, group)]
            return [pair for pair in pairs if all(pair)]
    except csv.Error as error:
        raise UserError(f"{path}: {error}. Check its quotation marks.") from error
    raise UserError(f"{path}: found no table of groups. It needs the columns 'video,group'.")
