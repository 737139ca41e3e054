"""Reads a stage's metrics. The writer stands apart, since tensorboardX imports any PyTorch."""

import json

from etils import epath

Row = dict[str, float]

FILE = "metrics.jsonl"


def read_rows(folder: epath.Path, last_step: int) -> list[Row]:
    """The rows logged up to a step."""
    path = folder / FILE
    lines = path.read_text().splitlines() if path.exists() else []
    return [row for row in map(json.loads, lines) if row["step"] <= last_step]
