"""Keeps the test videos' predictions beside their scores, as `predict` would write them."""

from collections.abc import Mapping

from etils import epath

from ssst_jax.prediction.results import Results
from ssst_jax.reports.recording import tables
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.runtime.progress import note

# Apart, so that `ssst score` finds one prediction per video in each.
_FOLDERS = {"online": "predictions", "offline": "predictions_offline"}


def keep(out: epath.Path, by_subfolder: Mapping[str, Results]) -> list[str]:
    """Returns the files' paths within `out`. A table that someone has corrected stays as it is."""
    written = []
    for subfolder, results in by_subfolder.items():
        for mode, each in results.modes.items():
            place = epath.Path(_FOLDERS[mode], subfolder)
            folder = OutputFolder(out / place)
            for operation, timeline in each.timelines.items():
                texts = tables.of(operation.name, timeline)
                if kept := [name for name in texts if folder.must_keep(name, texts[name])]:
                    note(f"{folder.path / kept[0]} is kept, and is not this model's prediction.")
                    continue
                folder.write(texts)
                written += [str(place / name) for name in texts]
    return written
