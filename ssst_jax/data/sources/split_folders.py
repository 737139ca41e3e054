"""Tells a recording's split from the names of the folders that hold it."""

import itertools
import re
from collections.abc import Collection
from pathlib import PurePosixPath

_SPLIT_WORDS = {
    "train": r"train(ing)?",
    "validation": r"val|valid|validat(e|ion|ing)|dev",
    "test": r"tests?|testing|h[eo]ldout|unseen",
    "evaluation": r"eval(uation)?",  # The test split, unless there is another.
}
_FILLER = r"(data|sets?|splits?|vid(eo)?s?|clips|frames|images|files|cases|recordings|for)*"
_SHORT_WORDS = ("val", "valid", "dev")  # People and places are called so too.
_NEGATIONS = ("not", "non", "pre", "post")  # As in `not_test`, or a course's `pre-test`.


def splits_of(places: Collection[PurePosixPath]) -> dict[PurePosixPath, str]:
    """The split of each recording's path, by the innermost folder that names one.

    A name with words of its own, such as `cholec80_test`, counts only if that leaves something to
    train on.
    """
    folders = {folder for place in places for folder in place.parent.parts}
    loose = {folder: split_named(folder) for folder in folders}
    plain = {folder: _split_of("".join(folder_words(folder))) for folder in folders}
    if "train" not in loose.values():
        loose |= {f: plain[f] for f in folders if set(folder_words(f)).intersection(_SHORT_WORDS)}
    splits = _innermost(places, loose)
    if "train" not in splits.values():
        splits = _innermost(places, plain)
    evaluation = "validation" if "test" in splits.values() else "test"
    return {place: evaluation if s == "evaluation" else s for place, s in splits.items()}


def split_named(folder: str) -> str | None:
    """The one split that a folder's name speaks of. `train_test_split` names none."""
    pairs = itertools.pairwise(["", *folder_words(folder)])
    splits = {_split_of(word) for before, word in pairs if before not in _NEGATIONS} - {None}
    return splits.pop() if len(splits) == 1 else None


def _innermost(
    places: Collection[PurePosixPath], splits: dict[str, str | None]
) -> dict[PurePosixPath, str]:
    return {
        place: next(filter(None, map(splits.get, reversed(place.parent.parts))), "train")
        for place in places
    }


def _split_of(word: str) -> str | None:
    for split, pattern in _SPLIT_WORDS.items():
        if re.fullmatch(f"{_FILLER}({pattern}){_FILLER}", word):
            return split
    return None


def folder_words(name: str) -> list[str]:
    """The words in a name, in lower case."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=h[eo]ld)[\W_]out", "out", spaced))
