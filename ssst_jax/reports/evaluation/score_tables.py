"""Scores as tables of text, for the terminal and the report alike."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np

from ssst_jax.scores.metrics import (
    METRICS,
    PHASE_METRICS,
    SEGMENT_METRICS,
    Protocol,
    Scores,
    defined_mean,
)
from ssst_jax.scores.remaining import RemainingErrors

HEADLINE = ("accuracy", "jaccard")
_SPREADS = "± over videos for accuracy and edit, else over phases"


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    groups: list[tuple[str, int]] = dataclasses.field(default_factory=list)  # (name, columns)
    name: str = ""  # For its files.

    def __str__(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = [self.title]
        if self.groups:
            above, column = " " * widths[0], 1
            for name, count in self.groups:
                widths[column] += max(0, len(name) - sum(widths[column : column + count]))
                above += f"  {name}".rjust(sum(widths[column : column + count]) + 2 * count)
                column += count
            text.append(above)
        for first, *rest in lines:
            cells = [cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True)]
            text.append("  ".join([first.ljust(widths[0]), *cells]).rstrip())
        return "\n".join(text)


class Number(str):
    """A cell's text, with each of its numbers apart: the value under "", and others by name."""

    parts: dict[str, str]

    @classmethod
    def of(cls, text: str, value: float, **others: float) -> Self:
        cell, values = cls(text), {"": value, **others}
        cell.parts = {name: f"{each:.3f}" for name, each in values.items() if not math.isnan(each)}
        return cell


def number(value: float) -> str:
    return Number.of("-" if math.isnan(value) else f"{value:.1f}", value)


def spread(mean: float, deviation: float) -> str:
    text = number(mean) + ("" if math.isnan(deviation) else f" ± {deviation:.1f}")
    return Number.of(text, mean, std=deviation)


def interval(gain: float, low: float, high: float) -> str:
    text = f"{gain:+.1f}" + ("" if math.isnan(low) else f" [{low:+.1f}, {high:+.1f}]")
    return Number.of(text, gain, low=low, high=high)


def overall(scores: Scores) -> Table:
    rows = [
        [name, *(spread(*p.summary(m)) if m in p.per_video else "" for m in METRICS)]
        for name, p in scores.protocols.items()
    ]
    title = f"Overall, {scores.sampling}, in percent ({_SPREADS})"
    return Table(title, ["protocol", *METRICS], rows, name="overall")


def by_method(methods: Mapping[str, Scores], protocol: str) -> Table:
    protocols = {name: scores.protocols[protocol] for name, scores in methods.items()}
    metrics = [m for m in METRICS if all(m in each.per_video for each in protocols.values())]
    rows = [[name, *(spread(*p.summary(m)) for m in metrics)] for name, p in protocols.items()]
    sampling = "; ".join(dict.fromkeys(scores.sampling for scores in methods.values()))
    title = f"{protocol}, {sampling}, in percent ({_SPREADS})"
    return Table(title, ["method", *metrics], rows, name=protocol)


def segments(scores: Mapping[str, Scores], calibration: Mapping[str, float] | None = None) -> Table:
    """A row for each name, with its expected `calibration` error if it gave probabilities."""
    rows = [
        [name, *(spread(*each.strict.summary(metric)) for metric in SEGMENT_METRICS)]
        + ([number(calibration[name])] if calibration else [])
        for name, each in scores.items()
    ]
    header = ["predictions", *SEGMENT_METRICS, *(["ece"] if calibration else [])]
    scored = "Segmental F1" + (" and expected calibration error" if calibration else "")
    return Table(f"{scored}, in percent (± over videos)", header, rows, name="segments")


def timing(scores: Scores, mode: str = "") -> Table:
    values = scores.timing.per_phase()
    errors = {
        "duration, s": values["duration_error_seconds"],
        "duration, %": values["duration_error_percent"],
        "boundary, s": values["boundary_error_seconds"],
    }
    counts = {"true": values["videos"], "missed": values["missed"], "invented": values["invented"]}
    rows = [
        [name, *(number(v[k]) for v in errors.values()), *(str(v[k]) for v in counts.values())]
        for k, name in enumerate(scores.phases)
    ]
    groups = [("median error", len(errors)), ("videos", len(counts))]
    title = "Durations and boundaries" + (mode and f", {mode}")
    return Table(title, ["phase", *errors, *counts], rows, groups, "timing" + (mode and f"_{mode}"))


def remaining(rows: Mapping[str, Iterable[RemainingErrors]]) -> list[Table]:
    """The mean of each row's errors. There is no table if no model has any."""
    found = {name: np.array([*errors]) for name, errors in rows.items()}
    cells = [[name, *map(number, each.mean(axis=0))] for name, each in found.items() if each.size]
    header = ["model", "estimate, s", "baseline, s", "coverage, %", "width, s"]
    title = "Remaining time. The baseline is the median length less the time so far"
    groups = [("mean error", 2), ("80% interval", 2)]
    return [Table(title, header, cells, groups, "remaining_time")] if cells else []


def per_phase(scores: Scores) -> Table:
    columns, groups = _columns(scores, PHASE_METRICS)
    values = [protocol.per_phase(metric) for protocol, metric in columns]
    rows = [[name, *(number(v[k]) for v in values)] for k, name in enumerate(scores.phases)]
    header = ["phase", *(metric for _, metric in columns)]
    return Table(f"Per phase, {scores.sampling}", header, rows, groups, "per_phase")


def per_video(scores: Scores) -> Table:
    columns, groups = _columns(scores, ("accuracy", "jaccard", "edit"))
    values = [protocol.per_video[metric] for protocol, metric in columns]
    values = [v if v.ndim == 1 else defined_mean(v.clip(max=100), axis=1) for v in values]
    rows = [[name, *(number(v[i]) for v in values)] for i, name in enumerate(scores.videos)]
    header = ["video", *(metric for _, metric in columns)]
    return Table(f"Per video, {scores.sampling}", header, rows, groups, "per_video")


def confusion(scores: Scores) -> Table:
    ids = [str(index) for index in range(len(scores.phases))]
    rows = [
        [f"{index} {name}", *map(str, counts)]
        for index, name, counts in zip(ids, scores.phases, scores.confusion, strict=True)
    ]
    return Table("Confusion, in samples", ["true \\ predicted", *ids], rows, name="confusion")


def _columns(
    scores: Scores, metrics: tuple[str, ...]
) -> tuple[list[tuple[Protocol, str]], list[tuple[str, int]]]:
    """Each protocol's share of `metrics`, side by side."""
    shares = {n: [(p, m) for m in metrics if m in p.per_video] for n, p in scores.protocols.items()}
    columns = [column for share in shares.values() for column in share]
    return columns, [(name, len(share)) for name, share in shares.items()]
