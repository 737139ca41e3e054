"""Tells from their paths which recordings are parts or cameras of one operation."""

import collections
import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from ssst_jax.data.sources.split_folders import split_named

# These patterns read lower-case words and numbers, with one space between them.
_YEAR = r"(19|20)\d\d"
_NUMBER = rf"(?!{_YEAR}(\d{{4}})?\b)\d+"  # Neither a year nor a date.
_OPERATION = r"(patient|pat|pt|case|subject|operation|op|surgery|procedure|trial)"
_PATIENT = rf"{_OPERATION} {_NUMBER}"
_CAMERA = r"(eye|cam|camera|view)"
_NOT_AFTER_WORD = r"(?<![a-z] )"

_PART_OR_CAMERA = "|".join(
    [
        r"(part|parte|partie|teil|cam|camera|view|angle|channel|disc) "
        r"(0*\d\d?|[a-z]|ii|iii|iv|one|two|three)( of \d+)?",
        r"\d\d? of \d\d?|capture [12]",
        rf"{_NOT_AFTER_WORD}(eye|ch) [\da-z]",  # But `cataract_eye_1` counts operations.
        rf"{_CAMERA} (left|right|top|side|front|room)|(left|right|top|side|front|room) {_CAMERA}",
        # But `left_colectomy_3` and `colectomy_left_3` name a side of the body.
        rf"(left|right)(?=$| ({_OPERATION}|videos?|frames|images|part|channel)\b)",
        r"(?<=\d )(left|right)|(^|(?<=video ))(left|right)(?= \d)",
    ]
)
# After an operation's number, these tell its files apart. Alone, they count operations.
_ENDING = r"(pt|capture|clip|segment|seg|chunk|chapter) \d+|[lr]|top|side|front|room|endoscope"
_MANY_OPERATIONS = rf"(.* )?((site|center|centre|hospital|surgeon) \d+|{_YEAR})"
_NUMBERED_FILE = (
    rf"(?P<operation>(.* )?({_PATIENT}|video {_NUMBER})) "
    rf"(0?\d|[a-f]|p \d|(video|vid|file) \d+|{_ENDING})"
)

_PATIENT_FOLDER = rf"(.* )?{_PATIENT}( .*)?|(patient|case) [a-z]|video {_NUMBER}"
_MONTH_FOLDER = rf"{_YEAR}(0[1-9]|1[0-2])?"
_DAY_FOLDER = rf"{_YEAR} ?[01]\d ?[0-3]\d|\d\d \d\d \d{{2,4}}"
_NUMBERED_FOLDER = r"p \d+|\d{3,4}|(\d{5,}|\d{4} \d\d \d\d)( .*)?|\d\d \d\d \d{2,4}"


def siblings(places: Collection[PurePosixPath]) -> dict[PurePosixPath, str]:
    """A name for the operation of each path that shares one. Paths have no suffix."""
    bare = {place: _outside_splits(place) for place in places}
    if len(set(bare.values())) < len(bare):  # Each split numbers its operations afresh.
        bare = {place: place for place in places}
    unique = len({place.name for place in places}) == len(places)
    keys = {place: _operation(path, unique, guessing=True) for place, path in bare.items()}
    if len(set(keys.values())) == 1:  # What all the paths share is the data set's name.
        keys = {place: _operation(path, unique, guessing=False) for place, path in bare.items()}
    sizes = collections.Counter(keys.values())
    return {place: key for place, key in keys.items() if key and sizes[key] > 1}


def _operation(path: PurePosixPath, unique: bool, guessing: bool) -> str:
    """The path less whatever tells one operation's files apart. Empty if nothing is left.

    Args:
        path: A recording's path.
        unique: Whether no two recordings share a name, as the `VID001` of every folder would.
        guessing: Whether a bare number or date may stand for an operation.
    """
    *folders, name = [_unmarked(part) for part in path.parts]
    own_name = unique and bool(re.search(r"[^\W\d]", name))
    for depth in reversed(range(0 if _names_other_patient(name, folders) else len(folders))):
        folder, inside_patients = folders[depth], depth > 0 and folders[depth - 1] == "patients"
        guessed = guessing and (inside_patients or _is_id(folder, own_name))
        if guessed or re.fullmatch(_PATIENT_FOLDER, folder):
            return _joined(folders[: depth + 1])
    if match := re.fullmatch(_NUMBERED_FILE, name):
        name = match["operation"]
    elif guessing and (match := re.fullmatch(rf"(.*\d) ({_ENDING})", name)):
        name = name if re.fullmatch(_MANY_OPERATIONS, match[1]) else match[1]
    return _joined([*folders, name])


def _is_id(folder: str, own_name: bool) -> bool:
    """Whether a folder's number or date is an operation's.

    A day may have several operations, and then each has a name of its own: `2024-01-05/Smith`.
    """
    if re.fullmatch(_MONTH_FOLDER, folder) or (own_name and re.fullmatch(_DAY_FOLDER, folder)):
        return False
    return bool(re.fullmatch(_NUMBERED_FOLDER, folder))


def _names_other_patient(name: str, folders: list[str]) -> bool:
    """Whether a file names a patient whom its folders do not, as in `101/case_7`."""
    match = re.search(rf"\b{_PATIENT}", name)
    return match is not None and f" {match[0]} " not in f" {' '.join(folders)} "


def _unmarked(name: str) -> str:
    """A name's words and numbers, less those that name a part or a camera."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = " ".join(re.findall(r"\d+|[^\W\d_]+", spaced))
    return " ".join(re.sub(rf"\b({_PART_OR_CAMERA})\b", "", words).split())


def _outside_splits(place: PurePosixPath) -> PurePosixPath:
    return PurePosixPath(
        *(part for part in place.parent.parts if not split_named(part)), place.name
    )


def _joined(parts: Iterable[str]) -> str:
    return "/".join(part.replace(" ", "_") for part in parts if part)
