"""JIGSAWS's transcriptions."""

import dataclasses
import re
from collections.abc import Sequence

from ssst_jax.data.sources.excerpts import Excerpt
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.public.tables import starts_with
from ssst_jax.labels.annotations import Annotations
from ssst_jax.runtime.errors import UserError

TRIAL = r"((?:Suturing|Knot_Tying|Needle_Passing)_[A-Z]\d{3})"
FPS = 30.0
GESTURES = tuple(f"G{number}" for number in range(1, 16))


def read(file: SourceFile) -> Annotations:
    """Rows of `first last gesture`, in frames from 1."""
    spans: list[tuple[float, float, str]] = []
    lines = file.label_bytes().decode("utf-8-sig", "replace").splitlines()
    for row, line in enumerate(lines, start=1):
        if match := re.fullmatch(r"\s*(\d{1,9})\s+(\d{1,9})\s+(G\d{1,2})\s*", line):
            spans.append((max(0, int(match[1]) - 1), int(match[2]), match[3]))
        elif line.strip():
            raise UserError(f"{file}, row {row}: not like '80 219 G1'. Copy it again.")
    if not spans:
        raise UserError(f"{file}: it is empty. Copy it again, or remove it.")
    labels = Annotations.of(str(file), spans, in_frames=True, origin=1, from_tool=True)
    labels.check()
    return labels


def truths(files: Sequence[SourceFile]) -> list[Excerpt]:
    """Each trial's labels. The robot's kinematics have the same file names."""
    return [
        Excerpt.of(file, file.subject, [dataclasses.replace(read(file), rate=FPS)])
        for file in files
        if re.fullmatch(rf"{TRIAL}\.txt", file.path.name, re.IGNORECASE)
        and (
            file.location.parent.name.lower() == "transcriptions"
            or starts_with(file, rb"\d+\s+\d+\s+G\d")
        )
    ]


def eyes(name: str) -> list[str]:
    """The names of a trial's videos, the right eye's first. Other recordings have none."""
    is_trial = re.fullmatch(TRIAL, name, re.IGNORECASE)
    return [f"{name}_capture{eye}" for eye in (2, 1)] if is_trial else []
