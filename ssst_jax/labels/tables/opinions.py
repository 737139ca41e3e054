"""Tells from their cells which of a table's columns each give the phases."""

import numpy as np

from ssst_jax.labels.phases import is_blank, name_key
from ssst_jax.labels.tables.cells import Cells, TextColumn
from ssst_jax.labels.tables.columns import Columns, is_predicted


def phase_columns(columns: Columns, cells: Cells) -> dict[int, str]:
    """The headings of the phase columns, and of any others that are a second opinion on them."""
    texts, first = cells.texts, cells.texts[min(columns.phases)]
    found = columns.phases | {
        column: heading
        for column, heading in columns.others.items()
        if column in texts and _second_opinion(first, texts[column], heading)
    }

    def numbers_another(column: int) -> bool:
        """Whether it only gives the ids of another column's names, as `pred_id` does of `pred`."""
        return _holds_ids(texts[column]) and any(
            is_predicted(heading) is is_predicted(found[column])
            and not _holds_ids(texts[other])
            and _one_to_one(texts[other], texts[column])
            for other, heading in found.items()
        )

    return {column: heading for column, heading in found.items() if not numbers_another(column)}


def rival_columns(columns: Columns, cells: Cells) -> tuple[str, ...]:
    """The headings of other columns that hold ids or a phase's name, and so might be a prediction.

    One that only numbers the rows, or renames the phases, is left out.
    """
    first = cells.texts[min(columns.phases)]
    return tuple(
        heading
        for column, heading in (columns.others | columns.numbers).items()
        if (text := cells.texts.get(column))
        and (_holds_ids(text) or _names(text) & _names(first))
        and len(text.codes) < len(cells.rows)
        and not _one_to_one(first, text)
    )


def _second_opinion(phases: TextColumn, other: TextColumn, heading: str) -> bool:
    """Whether a column is mostly filled with the phases' names, and disagrees in some row."""
    known, held = _names(phases), _names(other)
    if not (shared := known & held) or len(shared) < min(len(held) / 2, len(known)):
        return False
    # Under a heading that names no side, other words may only describe the phase more closely.
    counted = shared if is_predicted(heading) is None else held
    return any(theirs in counted and theirs != ours for ours, theirs in _pairs(phases, other))


def _one_to_one(first: TextColumn, second: TextColumn) -> bool:
    pairs = _pairs(first, second)
    return all(len(set(side)) == len(pairs) for side in zip(*pairs, strict=True))


def _holds_ids(text: TextColumn) -> bool:
    return bool(names := _names(text)) and all(name.isdecimal() for name in names)


def _names(text: TextColumn) -> set[str]:
    return {name_key(name) for name in text.codes if not is_blank(name)}


def _pairs(first: TextColumn, second: TextColumn) -> set[tuple[str, str]]:
    """The `name_key`s of the two columns' cells that share a row."""
    ours, theirs = (list(map(name_key, text.codes)) for text in (first, second))
    codes = first.row_codes() * len(theirs) + second.row_codes()
    changes = set(codes[np.diff(codes, prepend=-1) != 0].tolist())
    return {(ours[code // len(theirs)], theirs[code % len(theirs)]) for code in changes}
