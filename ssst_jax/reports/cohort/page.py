"""`index.html`: every case's ribbon, the durations' distributions, and the unusual cases."""

import collections
import urllib.parse
from collections.abc import Sequence
from typing import Any

import numpy as np

from ssst_jax.data.sources.listing import ByProduct
from ssst_jax.labels.intervals import Intervals
from ssst_jax.labels.phases import Phases
from ssst_jax.prediction.known_errors import KnownErrors
from ssst_jax.reports import pages
from ssst_jax.reports.cohort.case import Case
from ssst_jax.reports.colours import phase_colours
from ssst_jax.reports.recording.prediction import clock
from ssst_jax.reports.ribbons import COLUMNS, ribbons

_STRIP = 400  # The width of a distribution's plot, in its own units.


def page(
    title: str,
    cases: Sequence[Case],
    phases: Phases,
    findings: Sequence[Sequence[str]],
    model: int,
    errors: KnownErrors | None,
) -> str:
    """`errors` are those of the `model` with that checksum."""
    colours = phase_colours(phases)
    modes = [
        m for m in ("online", "offline") if any((c.mode, c.model) == (m, model) for c in cases)
    ]
    return pages.render(
        "cohort/index.html",
        title=title,
        clock=clock,
        phases=[
            {
                "name": phase,
                "colour": colour,
                **_distribution([c.durations.get(phase, 0) for c in cases]),
            }
            for phase, colour in zip(phases, colours, strict=True)
        ],
        rows=[
            (case, _link(case), _ribbon(case, phases, colours), found)
            for case, found in zip(cases, findings, strict=True)
        ],
        longest=max(case.seconds for case in cases),
        median=np.median([case.seconds for case in cases]),
        unusual=sum(map(bool, findings)),
        by_mode=collections.Counter(case.mode for case in cases if case.intervals),
        by_others=sum(case.model != model for case in cases),
        unscreened=sum(case.unfamiliar is None for case in cases),
        errors=errors,
        modes=modes if errors else [],
    )


def _link(case: Case) -> str:
    return urllib.parse.quote(f"{case.name}{ByProduct.REVIEW}") if case.intervals else ""


def _ribbon(case: Case, phases: Phases, colours: list[str]) -> str:
    if not case.intervals:
        return ""
    starts, ends, names = zip(*case.intervals, strict=True)
    intervals = Intervals(np.array(starts), np.array(ends), np.array([*map(phases.index, names)]))
    return ribbons(
        [(intervals.at((np.arange(COLUMNS) + 0.5) * case.seconds / COLUMNS), colours, 16)]
    )


def _distribution(seconds: Sequence[float]) -> dict[str, Any]:
    """Of the cases that have the phase: its quartiles, and where they and each case are plotted."""
    if not (found := np.array([each for each in seconds if each])).size:
        return {"count": 0}
    quartiles, scale = np.percentile(found, [25, 50, 75]), _STRIP / found.max()
    dots = {(round(scale * each), 4 + 5 * index % 13) for index, each in enumerate(found)}
    return {
        "count": len(found),
        "quartiles": quartiles,
        "most": found.max(),
        "box": (scale * quartiles).round(1),
        "dots": "".join(f"M{x} {y}h0" for x, y in sorted(dots)),
    }
