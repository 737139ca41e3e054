"""Scores a folder of anyone's predictions against a folder of labels."""

from collections.abc import Iterable
from pathlib import Path

from ssst_jax.data.sources.listing import SourceFile, list_files
from ssst_jax.labels import registry
from ssst_jax.labels.phases import Phases
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.runtime.progress import note
from ssst_jax.scores.metrics import Scores
from ssst_jax.scores.pairs import score_pairs


def score_files(
    truth: Path, pred: Path, phases: Phases | None = None, label_fps: float | None = None
) -> Scores:
    """Pairs label files by name, and scores every video that has a true one."""
    true_files = _by_subject(f for f in list_files(truth) if f.is_labels)
    if not true_files:
        raise UserError(f"{truth}: it holds no label file ({', '.join(registry.suffixes())}).")
    # Where the folders overlap, a file must never be scored against itself.
    own = {file.location.resolve() for file in true_files.values()}
    pred_files = _by_subject(
        f for f in list_files(pred) if f.is_table and f.location.resolve() not in own
    )
    if missing := [file.subject for key, file in true_files.items() if key not in pred_files]:
        raise UserError(
            f"{pred}: no prediction for {some(missing)}. Add <name>_pred.csv or <name>_pred.txt "
            "for each, or give a --truth that holds only the videos to score."
        )
    if unscored := [file.subject for key, file in pred_files.items() if key not in true_files]:
        note(f"Passed over predictions that have no labels: {some(unscored)}.")
    pairs = {
        file.subject: (file.read_labels(), pred_files[key].read_labels(as_prediction=True))
        for key, file in true_files.items()
    }
    return score_pairs(pairs, phases, label_fps)


def _by_subject(files: Iterable[SourceFile]) -> dict[str, SourceFile]:
    """One file per video: `_pred.csv` before other `_pred` files, and those before the rest."""
    groups: dict[str, list[SourceFile]] = {}
    for file in files:
        groups.setdefault(file.subject.casefold(), []).append(file)

    def rank(file: SourceFile) -> int:
        return file.is_prediction + (file.is_prediction and file.suffix == ".csv")

    for group in groups.values():
        group.sort(key=rank, reverse=True)
        if len(group) > 1 and rank(group[0]) == rank(group[1]):
            raise UserError(f"{group[0]} and {group[1]} are about the same video. Keep one.")
    return {key: group[0] for key, group in groups.items()}
