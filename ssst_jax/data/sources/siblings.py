"""Tells from their paths which recordings are parts or cameras of one operation."""

import collections
import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from ssst_jax.data.sources.split_folders import split_named

# These patterns read lower-case words and numbers, with one space between them.
_MARK = (
    r"(part|parte|partie|teil|cam|camera|view|angle|eye|channel|ch|disc) (\d\d?|0+\d\d?|[a-z])"
    r"( of \d+)?|\d\d? of \d\d?|capture [12]"
    r"|((eye|cam|camera|view) )?(left|right)( (eye|cam|camera|view))?"
    r"|(eye|cam|camera|view) (top|side|front|room)|(top|side|front|room) (cam|camera|view)"
)
# After a number, these may count an operation's files. Alone, they count operations.
_COUNTER = r"(pt|capture|clip|segment|seg|chunk|chapter) \d+|[lr]"
_PATIENT = (
    r"(patient|pat|pt|case|subject|operation|op|surgery|procedure|trial) (?!(19|20)\d\d\b)\d+"
)
_PATIENTS_FILE = rf"((.* )?{_PATIENT}) (\d|[a-f]|(video|vid|file) \d+|{_COUNTER})"
_PATIENT_FOLDER = rf"(.* )?{_PATIENT}( .*)?|(patient|case) [a-z]"
# An id or a date, but not a year or a fold's digit.
_NUMBERED_FOLDER = (
    r"p \d+|\d{3}|\d{5,}( .*)?|\d{4} \d\d \d\d( .*)?|(?!19|20)\d{4}|\d\d \d\d \d{2,4}"
)


def siblings(places: Collection[PurePosixPath]) -> dict[PurePosixPath, str]:
    """A name for the operation of each path that shares one. Paths have no suffix."""
    bare = {place: _outside_splits(place) for place in places}
    if len(set(bare.values())) < len(bare):  # Each split numbers its operations afresh.
        bare = {place: place for place in places}
    keys = {place: _operation(path, guessing=True) for place, path in bare.items()}
    if len(set(keys.values())) == 1:  # So it is the data set's name, not an operation's.
        keys = {place: _operation(path, guessing=False) for place, path in bare.items()}
    sizes = collections.Counter(keys.values())
    return {place: key for place, key in keys.items() if key and sizes[key] > 1}


def _operation(path: PurePosixPath, guessing: bool) -> str:
    """The path less whatever tells one operation's files apart. Empty if nothing is left."""
    *folders, name = [_unmarked(part) for part in path.parts]
    for depth in reversed(range(len(folders))):
        inside_patients = depth > 0 and folders[depth - 1] == "patients"
        numbered = re.fullmatch(_NUMBERED_FOLDER, folders[depth])
        named = re.fullmatch(_PATIENT_FOLDER, folders[depth])
        if (named or (guessing and (numbered or inside_patients))) and not _other(name, folders):
            return _joined(folders[: depth + 1])
    if guessing:
        name = re.sub(rf"(?<=\d) ({_COUNTER})$", "", name)
    if match := re.fullmatch(_PATIENTS_FILE, name) or re.fullmatch(r"(.*video \d+) [a-f]", name):
        name = match[1]
    return _joined([*folders, name])


def _other(name: str, folders: list[str]) -> bool:
    """Whether a file names a patient whom its folders do not, as in `2024-01-05/case_7`."""
    match = re.search(rf"\b{_PATIENT}", name)
    return match is not None and f" {match[0]} " not in f" {' '.join(folders)} "


def _unmarked(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = " ".join(re.findall(r"\d+|[^\W\d_]+", spaced))
    return " ".join(re.sub(rf"\b({_MARK})\b", "", words).split())


def _outside_splits(place: PurePosixPath) -> PurePosixPath:
    return PurePosixPath(
        *(part for part in place.parent.parts if not split_named(part)), place.name
    )


def _joined(parts: Iterable[str]) -> str:
    return "/".join(part.replace(" ", "_") for part in parts if part)
