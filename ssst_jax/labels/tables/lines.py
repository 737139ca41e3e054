"""Files with one label per line, and so per frame, as action segmentation keeps them."""

import dataclasses
import re
from collections.abc import Iterable

import numpy as np

from ssst_jax.labels import frames
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import MAX_PHASES
from ssst_jax.labels.tables.cells import TextColumn
from ssst_jax.labels.tables.columns import is_phase_heading, is_predicted
from ssst_jax.runtime.errors import UserError

_MS_TCN_TITLE = "### Frame level recognition: ###"  # Then one line, with a word per frame.
_SEPARATOR = re.compile(r"[\t;,|]")


def read(file: str, lines: Iterable[str]) -> list[Annotations]:
    """Empty unless labels last for several lines, which those of a list or a note do not."""
    cells = [line.strip().strip('"') for line in lines]
    if cells and cells[0] == _MS_TCN_TITLE:
        cells = [cells[0], *" ".join(cells[1:]).split()]
    heading = (
        cells[0] if cells and (cells[0] == _MS_TCN_TITLE or is_phase_heading(cells[0])) else ""
    )
    while cells and not cells[-1]:
        cells.pop()
    text = TextColumn()
    text.extend(cells[bool(heading) :])
    names, codes = list(text.codes), text.row_codes()
    if not 0 < len(names) <= MAX_PHASES or any(map(_SEPARATOR.search, names)):
        return []
    numbers = np.arange(len(codes), dtype=float)
    spans = frames.to_spans(numbers, codes, names, numbers + 1 + bool(heading), step=1)
    lengths = (spans.end - spans.start)[spans.name != ""]
    if not len(lengths) or lengths.mean() < 2:
        return []
    if not heading and names[0] and (codes == 0).sum() == 1 and lengths.mean() >= 10:
        raise UserError(
            f"{file}, row 1: {names[0][:60]!r} could be a heading, or the label of one frame. "
            "Replace it with 'phase' if it is a heading, and otherwise add that line above it."
        )
    labels = Annotations(file, spans, in_frames=True, frames=numbers, origin=None)
    return [dataclasses.replace(labels, tier="the list", predicted=is_predicted(heading))]
