"""Groups of operations that must stay on one side of every split, such as one surgeon's."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from ssst_jax.data.copies import fingerprints
from ssst_jax.data.operation import Operation
from ssst_jax.data.sources import group_tables
from ssst_jax.data.sources.siblings import siblings
from ssst_jax.labels.formats import table
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.progress import note


def assign(operations: Sequence[Operation], group_by: str | None) -> list[Operation]:
    """The operations in the groups that `--group_by` gives, joined with their automatic ones.

    `group_by` is a regular expression to find in each name, or the path of a table. The table's
    column `group` widens automatic groups, and its column `operation` replaces them. Where
    it gives no groups, a data set's surgeons are used.
    """
    names, path = [operation.name for operation in operations], Path(group_by or "")
    if path.suffix.lower() in table.SUFFIXES:
        given, stated = group_tables.read(path.expanduser(), names)
        cause, remedy = f"{path}: it gives", "Add a row for each."
    else:
        given, stated = _from_pattern(group_by, names) if group_by else {}, {}
        cause, remedy = f"--group_by={group_by} finds", "Change it, or give a .csv table."
    operations = _by_operation(operations, stated)
    if group_by and (given or not stated):
        placed = {key(operation) for operation in operations if operation.name in given}
        if missing := some(op.name for op in operations if key(op) not in placed):
            raise UserError(f"{cause} no group for {missing}. {remedy}")
    operations = [dataclasses.replace(op, subgroup=op.group) for op in operations]
    return _joining(operations, given or _surgeons(operations))


def for_cross_fitting(operations: Sequence[Operation]) -> Sequence[Operation]:
    """Training videos, in groups that can be held out in turn.

    Where one group has all of the labels, as one surgeon may, it is divided into its operations.
    """
    teachers = members(operation for operation in operations if operation.annotated)
    if len(teachers) != 1 or len(teachers[0]) == 1:
        return operations
    whole = key(teachers[0][0])
    divided = {
        op: dataclasses.replace(op, group=op.subgroup) for op in operations if key(op) == whole
    }
    copies = fingerprints.copies(list(divided.values()))
    return linked([divided.get(operation, operation) for operation in operations], copies)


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


def _by_operation(operations: Sequence[Operation], stated: Mapping[str, str]) -> list[Operation]:
    """Groups the recordings of each operation: as `stated`, and the rest by their paths."""
    # Names alone tell most siblings, even in different folders or in a build that has no groups.
    by_name = siblings([PurePosixPath(operation.name) for operation in operations])
    guessed = _joining(operations, {str(name): group for name, group in by_name.items()})
    kept = []
    for group in members(guessed):
        listed = [operation.name for operation in group if operation.name in stated]
        rest = [operation.name for operation in group if operation.name not in stated]
        if listed and rest:
            raise UserError(
                f"--group_by gives the operation of {some(listed)}, but not of {some(rest)}, "
                "which looks like the same one. Add a row for each."
            )
        if len(rest) > 1:
            kept.append(" + ".join(rest))
    if kept:
        note(
            f"Kept together, as their paths suggest one operation: {some(kept, 3)}. If they are "
            "not, give --group_by a table with the columns video,operation."
        )
    # The prefixes keep `1_part1`, operation 1 and group 1 from being taken for each other.
    names = {op.name: f"the files of {op.group}" for op in guessed if op.group}
    names |= {name: f"operation {operation}" for name, operation in stated.items()}
    return [dataclasses.replace(op, group=names.get(op.name)) for op in guessed]


def _surgeons(operations: Sequence[Operation]) -> dict[str, str]:
    found = {op.name: f"surgeon {op.surgeon}" for op in operations if op.surgeon}
    if found:
        note(
            f"Splits and folds keep each of the data set's {len(set(found.values()))} surgeons "
            "on one side. --group_by gives other groups."
        )
    return found


def _joining(operations: Sequence[Operation], groups: Mapping[str, str]) -> list[Operation]:
    """Merges each operation's group into the one that `groups` gives for its name."""
    return linked(operations, [(op, groups[op.name]) for op in operations if op.name in groups])


def _from_pattern(pattern: str, names: Sequence[str]) -> dict[str, str]:
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise UserError(
            f"--group_by={pattern}: not a regular expression ({error}). Give one such as "
            "'_([A-Z])\\d+', or a .csv table with the columns 'video,group'."
        ) from error
    matches = {name: expression.search(name) for name in names}
    found = {name: match[min(1, expression.groups)] for name, match in matches.items() if match}
    return {name: group for name, group in found.items() if group}
