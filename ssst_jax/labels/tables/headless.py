"""Works out the columns of a label table that has no header."""

from ssst_jax.labels.frames import is_image
from ssst_jax.labels.tables.columns import Columns
from ssst_jax.labels.tables.times import is_time


def guess_columns(top: list[list[str]]) -> tuple[Columns, int] | None:
    """The columns of a table with no header, from its first row of data."""
    for index, row in enumerate(top):
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) < 2:
            continue
        first = next(column for column, cell in enumerate(row) if cell.strip())
        if len(cells) == 2 and is_image(cells[0]):
            images = Columns(len(row), {first + 1: ""}, first, None, True, True, image_names=True)
            return images, index
        if not is_time(cells[0]):
            return None  # A header that we do not know may name other units.
        if len(cells) == 3 and is_time(cells[1]):
            return Columns(len(row), {first + 2: ""}, first, first + 1, headless=True), index
        if len(cells) == 2:
            per_frame = cells[0].isdecimal()
            return Columns(len(row), {first + 1: ""}, first, None, per_frame, per_frame), index
        return None
    return None
