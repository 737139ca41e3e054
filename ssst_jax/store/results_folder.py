"""Where scores, the report and its parts go: a workdir, or a folder of the user's choice."""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from etils import epath

from ssst_jax.runtime.buckets import Unreachable
from ssst_jax.runtime.files import children, move, read_bytes
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.processes import on_lead
from ssst_jax.runtime.progress import note
from ssst_jax.store.stage_folder import superseded

METRICS, COMPARISON, REPORT = "metrics.json", "comparison.json", "report.html"
_PARTS = {
    "figures": r"(confusion|reliability|distribution|training|labelled|timeline_\d\d+_.*)\.svg",
    "tables": r".*_scores\.(csv|tex)",
}


@dataclasses.dataclass(frozen=True)
class ResultsFolder:
    """Holds one set of results at a time. People's own files, and edited ones, stay."""

    path: epath.Path

    def read(self, name: str) -> dict[str, Any]:
        """A JSON result, or nothing if there is none that can be read."""
        try:
            return dict(json.loads(read_bytes(self.path / name)))
        except Unreachable:
            raise
        except (OSError, ValueError, TypeError):
            return {}

    @on_lead
    def check_writable(self, scores: str) -> None:
        """Refuses, before any work, a folder in which results would replace someone's own."""
        if not self._predates_ledger():
            for name in (scores, REPORT, *self._parts()):
                OutputFolder(self.path).check_replaceable(name)

    @on_lead
    def replace(self, texts: Mapping[str, str], predictions: Sequence[str] = ()) -> None:
        """Writes these files, and removes earlier results that would pass for part of them.

        `predictions` are the files that the new scores list under that name.
        """
        for scores in (METRICS, COMPARISON):
            for stale in set(self.read(scores).get("predictions", ())) - set(predictions):
                OutputFolder((path := self.path / stale).parent).remove(path.name)
        outputs, earlier = OutputFolder(self.path), (METRICS, REPORT, *self._parts())
        if self._predates_ledger():
            self._set_aside(
                [name for name in (COMPARISON, *earlier) if (self.path / name).exists()]
            )
        outputs.write(texts)
        for name in set(earlier) - texts.keys():
            outputs.remove(name)

    def _parts(self) -> list[str]:
        return [
            f"{folder}/{path.name}"
            for folder, pattern in _PARTS.items()
            for path in children(self.path / folder)
            if re.fullmatch(pattern, path.name)
        ]

    def _predates_ledger(self) -> bool:
        """Whether it holds results with no checksums, which therefore may have been edited."""
        written = OutputFolder(self.path).was_written
        return any(
            "about" in self.read(name) and not written(name) for name in (METRICS, COMPARISON)
        )

    def _set_aside(self, names: list[str]) -> None:
        aside = superseded(self.path / "results")
        for name in reversed(names):  # The scores go last, as they mark the folder.
            move(self.path / name, aside / name)
        note(f"The earlier results are now in {aside}.")
