"""`phase_durations.csv`: a row per case."""

from collections.abc import Sequence

from ssst_jax.labels.phases import Phases
from ssst_jax.labels.tables.sheets import as_text
from ssst_jax.prediction.timeline import csv_line
from ssst_jax.reports.cohort.case import Case

_OTHERS = ["total_seconds", "order", "unfamiliar_share", "mode", "unusual"]


def table(cases: Sequence[Case], phases: Phases, findings: Sequence[Sequence[str]]) -> str:
    """A phase that was not found has 0 seconds. One that was not looked for has an empty cell."""
    rows = [
        [
            case.name,
            *(_number(case.durations.get(phase)) for phase in phases),
            _number(case.seconds),
            " > ".join(case.order),
            _number(case.unfamiliar),
            case.mode,
            "; ".join(found),
        ]
        for case, found in zip(cases, findings, strict=True)
    ]
    return "".join(csv_line([*map(as_text, row)]) for row in (["video", *phases, *_OTHERS], *rows))


def _number(value: float | None) -> str:
    return "" if value is None else f"{round(value, 3):.12g}"
