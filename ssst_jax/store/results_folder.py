"""Where scores, the report and its figures go: a workdir, or a folder of the user's choice."""

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any

from etils import epath

from ssst_jax.runtime.files import children
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.store.stage_folder import superseded

METRICS, COMPARISON, REPORT = "metrics.json", "comparison.json", "report.html"
_FIGURES = re.compile(
    r"(confusion|reliability|distribution|training|labelled|timeline_\d\d+_.*)\.svg"
)


@dataclasses.dataclass(frozen=True)
class ResultsFolder:
    """Holds one set of results at a time. People's own files, and edited ones, stay."""

    path: epath.Path

    def read(self, name: str) -> dict[str, Any]:
        """A JSON result, or nothing if there is none that can be read."""
        try:
            return dict(json.loads((self.path / name).read_text()))
        except (OSError, ValueError, TypeError):
            return {}

    @on_lead
    def check_writable(self, scores: str) -> None:
        """Refuses, before any work, a folder in which results would replace someone's own."""
        if not self._predates_ledger():
            for name in (scores, REPORT, *self._figures()):
                OutputFolder(self.path).check_replaceable(name)

    @on_lead
    def replace(self, texts: Mapping[str, str]) -> None:
        """Writes these files, and removes earlier results that would pass for part of them."""
        outputs, earlier = OutputFolder(self.path), (METRICS, REPORT, *self._figures())
        if self._predates_ledger():
            self._set_aside(
                [name for name in (COMPARISON, *earlier) if (self.path / name).exists()]
            )
        outputs.write(texts)
        for name in set(earlier) - texts.keys():
            outputs.remove(name)

    def _figures(self) -> list[str]:
        names = (path.name for path in children(self.path / "figures"))
        return [f"figures/{name}" for name in names if _FIGURES.fullmatch(name)]

    def _predates_ledger(self) -> bool:
        """Whether it holds results with no checksums, which therefore may have been edited."""
        written = OutputFolder(self.path).was_written
        return any(
            "about" in self.read(name) and not written(name) for name in (METRICS, COMPARISON)
        )

    def _set_aside(self, names: list[str]) -> None:
        aside = superseded(self.path / "results")
        for name in reversed(names):  # The scores go last, as they mark the folder.
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).rename(aside / name)
        note(f"The earlier results are now in {aside}.")
