"""AutoLaparo's label files."""

import dataclasses
import re
from collections.abc import Sequence

from ssst_jax.data.sources.excerpts import Excerpt
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.public.tables import named_from_one, starts_with
from ssst_jax.labels.annotations import Annotations

PHASES = (
    "Preparation",
    "Dividing Ligament and Peritoneum",
    "Dividing Uterine Vessels and Ligament",
    "Transecting the Vagina",
    "Specimen Removal",
    "Suturing",
    "Washing",
)
LABELS = r"label_(\d\d)"
FPS = 1.0  # Though the header is Cholec80's.


def has_header(file: SourceFile) -> bool:
    return starts_with(file, rb"frame\s+phase")


def from_zero(written: Annotations) -> Annotations:
    """Its frames and phases count from 1."""
    labels = named_from_one(written, PHASES)
    first = min(1, labels.spans.start[0])
    labels.spans.start -= first
    labels.spans.end -= first
    frames = None if labels.frames is None else labels.frames - first
    return dataclasses.replace(labels, frames=frames)


def truths(files: Sequence[SourceFile], predicted: Sequence[str]) -> list[Excerpt]:
    """Anyone might write `label_01.txt`, so some prediction must be named as its video is, `01`."""
    named = {
        file: match[1]
        for file in files
        if (match := re.fullmatch(rf"{LABELS}\.txt", file.path.name, re.IGNORECASE))
    }
    if set(predicted).isdisjoint(named.values()) or not all(map(has_header, named)):
        return []
    return [
        Excerpt.of(file, video, [dataclasses.replace(from_zero(file.read_labels()), rate=FPS)])
        for file, video in named.items()
    ]
