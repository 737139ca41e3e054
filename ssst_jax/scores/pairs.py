"""Scores pairs of annotations, once both sides agree on what the phases are called."""

from collections.abc import Mapping

import numpy as np

from ssst_jax.labels import naming
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import Phases, known_phases, name_key
from ssst_jax.runtime.errors import UserError, some
from ssst_jax.scores.alignment import align, check_one_rate
from ssst_jax.scores.metrics import Scores, score

type Pairs = Mapping[str, tuple[Annotations, Annotations]]  # Each video's truth and prediction.


def score_pairs(
    pairs: Pairs,
    phases: Phases | None,
    label_fps: float | None,
    possible: Phases = (),
    pred_fps: float | None = None,
) -> Scores:
    """With no `phases`, they are the truth's, and any of the `possible` ones that is predicted."""
    for side in zip(*pairs.values(), strict=True):
        check_one_rate(side, "Score these videos apart, each with its own rate.")
    names = phases or _with_predicted(_phases_of(pairs), pairs, possible)
    videos = {video: align(*pair, names, label_fps, pred_fps) for video, pair in pairs.items()}
    scores = score(videos, names, order_known=bool(phases or known_phases(names)))
    _check_counting(pairs, scores)
    _check_copies(pairs, scores)
    return scores


def _phases_of(pairs: Pairs) -> Phases:
    """The truth's phases. A prediction may add only numbers, or a public data set's names."""
    truths, predictions = zip(*pairs.values(), strict=True)
    phases = naming.infer_phases(truths)
    naming.check_counting(truths, phases)
    if known_phases(phases):
        names = {name for file in predictions if not naming.numbers(file) for name in file.names}
        return known_phases([*phases, *names]) or phases
    if phases[0].isdecimal():  # Numbers alone: a wrong one is a wrong answer, not a slip.
        return naming.infer_phases([*truths, *predictions])
    for prediction in filter(naming.numbers, predictions):
        raise UserError(f"{prediction.file}: it gives ids. List their names with --phases.")
    return phases


def _with_predicted(phases: Phases, pairs: Pairs, possible: Phases) -> Phases:
    said = {name for _, prediction in pairs.values() for name in prediction.names}
    known = set(map(name_key, phases))
    return phases + tuple(name for name in possible if name in said and name_key(name) not in known)


def _check_counting(pairs: Pairs, scores: Scores) -> None:
    """Refuses ids that agree far better once one side's are lowered by one."""
    numbered = [pair for pair in pairs.values() if any(map(naming.numbers, pair))]
    if not numbered:
        return
    named = not all(phase.isdecimal() for phase in scores.phases)
    ids = np.arange(len(scores.phases)) if named else np.array(list(map(float, scores.phases)))
    for side, counts in enumerate((scores.confusion, scores.confusion.T)):
        high, low = ids[counts.any(axis=1)], ids[counts.any(axis=0)]
        agreed, shifted = np.trace(counts), counts[ids[:, None] - 1 == ids].sum()
        if high.min() <= low.min():  # The ids in use give no hint, so it takes a close match.
            suspect = len(low) > 2 and shifted > 0.75 * counts.sum()
        elif np.array_equal(high - 1, low):
            suspect = shifted > agreed
        else:
            suspect = shifted > max(2 * agreed, counts.sum() / 4)
        if suspect and len(high) > 1:
            higher, lower = numbered[0][side].file, numbered[0][1 - side].file
            raise UserError(
                f"{higher}: its phases seem to count from 1, and those of {lower} from 0. "
                "Number both sides alike. If they are right, write names in place of ids."
            )


def _check_copies(pairs: Pairs, scores: Scores) -> None:
    """Refuses a perfect score from a file whose real prediction may be in another column."""
    if np.trace(scores.confusion) < scores.confusion.sum():
        return
    for truth, prediction in pairs.values():
        rivals = [repr(name) for name in prediction.rivals if name not in truth.rivals]
        if rivals and not prediction.predicted:
            raise UserError(
                f"{prediction.file}: {prediction.tier} is the same as the truth, and "
                f"{some(rivals)} may hold phases too. Head the column to score 'prediction'."
            )
