"""What the readers of the public data sets' tables share."""

import dataclasses
import re

from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError


def starts_with(file: SourceFile, header: bytes) -> bool:
    """Whether a table's first line matches a pattern, in any letter case."""
    with file.open() as stream:
        return bool(re.match(rb"\W*" + header, stream.readline(200), re.IGNORECASE))


def named_from_one(labels: Annotations, phases: Phases) -> Annotations:
    """Puts the phases' names in place of ids that count from 1."""
    names = {str(number): phase for number, phase in enumerate(phases, start=1)}
    for wrong in (name for name in labels.names if name not in names):
        raise UserError(
            f"{labels.place(wrong)}: {wrong[:60]!r} is no phase id from 1 to {len(phases)}. "
            "Copy the file again."
        )
    spans = labels.spans.copy()
    spans.name[:] = [names.get(name, name) for name in spans.name]
    return dataclasses.replace(labels, spans=spans)
