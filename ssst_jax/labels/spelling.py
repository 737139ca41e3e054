"""Tells another spelling of a phase from another phase, so that a slip never becomes a phase."""

import collections
import difflib
import itertools
import re
import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.phases import UNLABELLED, Phases, name_key, words
from ssst_jax.runtime.errors import UserError, some

_FILLERS = {"and", "of", "the", "phase"}
_ENDING = re.compile(r"(?<=\w{3})(ations?|ions?|(ur)?ings?|ures?|ments?|e?s|e|ed)$")
# Words that differ in just these are different steps: insufflation and desufflation.
_PREFIX = re.compile(
    r"^(un|re|des?|dis?|in|ex|ab|ad|pre|post|non|sub|intra|inter|extra|endo|ecto|exo|hyper|hypo"
    r"|ante|retro|micro|macro|uni|bi|tri|a)"
)
# Parts that change a word's meaning with a letter or two: gastrotomy and gastrostomy.
_CLOSE_TERM = re.compile(r"(?:ec|os|o)tom|ureter|urethr")
_NUMERAL = re.compile(r"[a-z]|[ivx]+")


def alike(first: str, second: str) -> bool:
    """Whether two names look like one: but for a typo, an accent, an ending or the word order."""
    a, b = _plain_words(first), _plain_words(second)
    if _numbering(first, a) != _numbering(second, b) or not (a and b):
        return False
    if "to" not in a and sorted(map(_stem, a)) == sorted(map(_stem, b)):
        return True
    if len(a) != len(b):
        return _typo("".join(a), "".join(b), most=1)
    return all(_stem(x) == _stem(y) or _typo(x, y) for x, y in zip(a, b, strict=True))


def _plain_words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return [word for word in words(plain.replace("'s", "")) if word not in _FILLERS]


def _numbering(name: str, parts: list[str]) -> list[object]:
    """What tells G1 from G2, and Port A from Port B."""
    digits = [number.lstrip("0") for number in re.findall(r"\d+", name)]
    return [*digits, *sorted(filter(_NUMERAL.fullmatch, parts)), *re.findall(r"[+<>]", name)]


def _stem(word: str) -> str:
    return re.sub(r"(.)\1$", r"\1", _ENDING.sub("", word))


def _typo(a: str, b: str, most: int = 2) -> bool:
    """Whether two words differ by one letter or swap, or long ones by `most`."""
    if min(len(a), len(b)) < 5 or abs(len(a) - len(b)) > most:
        return False
    if _PREFIX.sub("", a) in (b, _PREFIX.sub("", b)) or _PREFIX.sub("", b) == a:
        return False
    if _CLOSE_TERM.findall(a) != _CLOSE_TERM.findall(b):
        return False
    if any(unicodedata.east_asian_width(letter) == "W" for letter in set(a) ^ set(b)):
        return False  # In Chinese or Japanese, one character is a word, such as left or right.
    if a[0] != b[0] and len(a) == len(b) and a[:2] != b[1::-1]:
        return False  # Traction and fraction.
    edits = _edits(a, b)
    return edits <= (most if min(len(a), len(b)) >= 12 else 1)


def _edits(a: str, b: str) -> int:
    """Letters changed, added or dropped. Two neighbours swapped count as one."""
    if any(a[:i] + a[i + 1] + a[i] + a[i + 2 :] == b for i in range(len(a) - 1)):
        return 1
    changes = difflib.SequenceMatcher(None, a, b, autojunk=False).get_opcodes()
    return sum(max(j - i, n - m) for tag, i, j, m, n in changes if tag != "equal")


def check_files(files: Sequence[Annotations]) -> None:
    """Refuses two like names that no file uses both of, or one of which is in one file only."""
    users = collections.defaultdict(set)
    firsts: dict[str, tuple[Annotations, str]] = {}
    counts: collections.Counter[str] = collections.Counter()
    for file in files:
        written = collections.Counter(file.spans.name)
        for name in file.names:
            users[key := name_key(name)].add(file)
            firsts.setdefault(key, (file, name))
            counts[key] += written[name]
    rarest_first = sorted(firsts, key=lambda key: (len(users[key]), counts[key]))
    for rare, usual in itertools.combinations(rarest_first, 2):
        (file, name), (other_file, other) = firsts[rare], firsts[usual]
        suspect = users[rare].isdisjoint(users[usual]) or len(users[rare]) == 1
        if suspect and alike(name[:200], other[:200]):
            raise UserError(
                f"{file.place(name)}: {name!r} looks like another spelling of {other!r} "
                f"({other_file.place(other)}). Correct it. If they are two phases, list the "
                "phases with --phases."
            )


def untrained_phases(
    phases: Phases,
    train: Mapping[str, np.ndarray],
    test: Mapping[str, np.ndarray],
    listed: bool,
) -> Phases:
    """The phases of the test videos that no training video has, so that no model predicts them.

    Both mappings give each video's phase ids [T]. Unless the phases were `listed` by the user or
    a data set, one that looks like another name for a training phase is refused.
    """
    trained = {phase for ids in train.values() for phase in _present(ids)}
    present = {video: _present(ids) for video, ids in test.items()}
    untrained = sorted(set().union(*present.values()) - trained)
    for phase in untrained if not listed else []:
        videos = [video for video in test if phase in present[video]]
        # A slip takes the place of the phase that was meant, so its videos lack that one.
        absent = trained.difference(*(present[video] for video in videos))
        for meant in sorted(trained):
            name, other = phases[phase], phases[meant]
            if alike(name, other) or (meant in absent and _shortened(name, other)):
                raise UserError(
                    f"{some(videos)}: no training video has the phase {name!r}, which looks like "
                    f"another name for {other!r}. Correct the labels. If it is a phase of its "
                    "own, list all the phases with --phases."
                )
    return tuple(phases[phase] for phase in untrained)


def untrained_notice(untrained: Phases, where: str = "") -> list[str]:
    """What the results say about `untrained_phases`: one notice, or none."""
    text = f"No training video has these test phases{where}, so they score 0"
    return [f"{text}: {', '.join(untrained)}."] if untrained else []


def _present(ids: np.ndarray) -> set[int]:
    return set(np.unique(ids).tolist()) - {UNLABELLED}


def _shortened(first: str, second: str) -> bool:
    """Whether one name is the other's initials, or leaves out words or the ends of words."""
    short, long = sorted(
        (_plain_words(first), _plain_words(second)), key=lambda each: len("".join(each))
    )
    if not short or _numbering(first, []) != _numbering(second, []) or len("".join(short)) < 2:
        return False
    if len(long) > 1 and short == ["".join(word[0] for word in long)]:
        return True
    return all(len(word) > 1 and any(each.startswith(word) for each in long) for word in short)
