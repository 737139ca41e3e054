"""What a command that scores has to show."""

import dataclasses
from collections.abc import Sequence

from etils import epath

from ssst_jax.reports.evaluation.score_tables import Table


@dataclasses.dataclass(frozen=True)
class Outcome:
    summary: str
    notices: Sequence[str]
    tables: list[Table]
    report: epath.Path
    why_not_relaxed: str | None

    def __str__(self) -> str:
        notices = filter(None, [self.why_not_relaxed, *self.notices])
        return "\n\n".join(
            [*map(str, self.tables), self.summary, *notices, f"Report: {self.report}"]
        )
