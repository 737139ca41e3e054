"""What a command that scores has to show."""

import dataclasses
from collections.abc import Sequence

from etils import epath

from ssst_jax.reports.evaluation.score_tables import Table


@dataclasses.dataclass(frozen=True)
class Outcome:
    notices: Sequence[str]
    tables: list[Table]
    report: epath.Path

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.tables), *self.notices, f"Report: {self.report}"])
