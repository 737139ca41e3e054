"""The scores of one or more methods on the same videos, as `ssst score` shows them."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from ssst_jax.reports.evaluation import score_tables
from ssst_jax.reports.evaluation.score_tables import HEADLINE, Table, interval
from ssst_jax.scores.bootstrap import paired_interval
from ssst_jax.scores.metrics import Scores, named_numbers


@dataclasses.dataclass(frozen=True)
class Methods:
    """The first method is the one that the others are measured against."""

    scores: Mapping[str, Scores]
    groups: Sequence[int] | None = None  # [V]. Videos with one number are resampled together.

    @property
    def reference(self) -> str:
        return next(iter(self.scores))

    def gains(self) -> dict[str, dict[str, tuple[float, float, float]]]:
        """Each other method's strict scores less the reference's, with their intervals."""
        (_, theirs), *others = ((name, each.strict.per_video) for name, each in self.scores.items())
        return {
            name: {
                m: paired_interval(ours[m][None], theirs[m][None], self.groups) for m in HEADLINE
            }
            for name, ours in others
        }

    def to_json(self) -> dict[str, Any]:
        if len(self.scores) == 1:
            return self.scores[self.reference].to_json()
        return {
            "reference": self.reference,
            "methods": {name: each.to_json() for name, each in self.scores.items()},
            "gain": {
                name: {m: named_numbers(("mean", "low", "high"), gains[m]) for m in gains}
                for name, gains in self.gains().items()
            },
        }

    def tables(self) -> list[Table]:
        first = self.scores[self.reference]
        if len(self.scores) == 1:
            details = score_tables.per_phase, score_tables.timing, score_tables.per_video
            return [
                score_tables.overall(first),
                score_tables.segments({"strict": first}),
                *(table(first) for table in (*details, score_tables.confusion)),
            ]
        short = _shortened([*self.scores])
        scores = {short[name]: each for name, each in self.scores.items()}
        unit = "groups" if self.groups and len(set(self.groups)) < len(self.groups) else "videos"
        gains = Table(
            f"Gain over {short[self.reference]}, with a 95% paired bootstrap over {unit}",
            ["method", *HEADLINE],
            [
                [short[name], *(interval(*gain) for gain in each.values())]
                for name, each in self.gains().items()
            ],
            name="gain",
        )
        shared = [p for p in first.protocols if all(p in s.protocols for s in self.scores.values())]
        strict, *relaxed = (score_tables.by_method(scores, protocol) for protocol in shared)
        timings = (
            dataclasses.replace(score_tables.timing(each, name), name=f"timing_{number}")
            for number, (name, each) in enumerate(scores.items(), start=1)
        )
        return [strict, gains, score_tables.segments(scores), *relaxed, *timings]

    def __str__(self) -> str:
        why_not_relaxed = self.scores[self.reference].why_not_relaxed
        return "\n\n".join(map(str, filter(None, [*self.tables(), why_not_relaxed])))


def _shortened(paths: Sequence[str]) -> dict[str, str]:
    """Each without the folders that all of them start or end with, if that tells them apart."""
    parts = [PurePath(path).parts for path in paths]
    for _ in ("start", "end"):
        while min(map(len, parts)) > 1 and len({each[0] for each in parts}) == 1:
            parts = [each[1:] for each in parts]
        parts = [each[::-1] for each in parts]
    names = [str(PurePath(*each)) for each in parts]
    return dict(zip(paths, names if len(set(names)) == len(paths) else paths, strict=True))
