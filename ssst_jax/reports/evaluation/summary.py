"""A result in words."""

from collections.abc import Mapping

import numpy as np

from ssst_jax.prediction.results import Results
from ssst_jax.runtime.errors import some


def headline(model: str, accuracy: Mapping[str, float], baseline: float | None, videos: int) -> str:
    """From the strict `accuracy` in each mode, and that of always guessing the commonest phase."""
    modes = " and ".join(f"{value:.0f}% of the time {mode}" for mode, value in accuracy.items())
    guessing = (
        "" if baseline is None else f" Always guessing the commonest phase gets {baseline:.0f}%."
    )
    tested = f"{videos} test video{'' if videos == 1 else 's'}"
    return f"On {tested}, {model} names the right phase {modes}.{guessing}"


def weakest_phase(results: Results) -> str:
    scores = results.scores
    jaccard = scores.strict.per_phase("jaccard")
    worst = int(np.nanargmin(jaccard))
    sentence = f"The weakest phase is {scores.phases[worst]} (Jaccard {jaccard[worst]:.0f}%)"
    mistakes = np.where(np.arange(len(jaccard)) == worst, 0, scores.confusion[worst])
    if not mistakes.any():
        return f"{sentence}." if jaccard[worst] < 100 else "No sample is wrong online."
    return f"{sentence}, most often taken for {scores.phases[mistakes.argmax()]}."


def baseline_notice(accuracy: Mapping[str, float], baseline: float) -> list[str]:
    """Names the models whose online `accuracy` guessing would match."""
    if not (
        weak := [f"{name} ({each:.0f}%)" for name, each in accuracy.items() if each <= baseline]
    ):
        return []
    return [f"No better than always guessing the commonest phase ({baseline:.0f}%): {some(weak)}."]


def unfamiliar_notice(results: Results) -> list[str]:
    if names := some(op.name for op, each in results.timelines.items() if each.mostly_unfamiliar):
        return [f"Mostly unfamiliar, and scored as `ssst predict --force` labels them: {names}."]
    return []
