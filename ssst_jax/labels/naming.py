"""Works out the list of phases from label files, and which of them each name or id means."""

import collections
import re
import statistics
from collections.abc import Sequence

from ssst_jax.labels import spelling
from ssst_jax.labels.annotations import OPEN, Annotations
from ssst_jax.labels.phases import MAX_PHASES, UNLABELLED, Phases, known_phases, name_key, one_line
from ssst_jax.runtime.errors import UserError

# A formula's error, or a ditto mark.
_NO_NAME = re.compile(r"#(REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|#+)|[\"'\u201d\u3003]+")


def phase_ids(annotations: Annotations, phases: Phases) -> dict[str, int]:
    """The id of each name (or id) in the file. Refuses any that `phases` lacks."""
    known = {str(index): index for index in range(len(phases))}
    if any(phase.isdecimal() for phase in phases):
        known = {}  # Numbers are these phases' names, so they cannot be ids too.
    known |= {key: index for index, phase in enumerate(phases) if (key := name_key(phase))}
    for name in annotations.names:
        if name_key(name) in known:
            continue
        remedy = "Correct it, or list the phases with --phases."
        if name_key(name) == str(len(phases)):
            remedy = "Ids count from 0. If these count from 1, lower them, or write names."
        raise UserError(
            f"{annotations.place(name)}: {name[:60]!r} is not one of the phases "
            f"({', '.join(phases)}). {remedy}"
        )
    return {name: known.get(name_key(name), UNLABELLED) for name in annotations.firsts}


def numbers(annotations: Annotations) -> set[int]:
    """The numbers that a file gives in place of names."""
    return {int(key) for name in annotations.names if (key := name_key(name)).isdecimal()}


def infer_phases(files: Sequence[Annotations]) -> Phases:
    """The files' phases: a public data set's list, or else in the order they usually start."""
    spellings: dict[str, str] = {}
    first_starts = collections.defaultdict(list)
    for file in files:
        last = file.spans[-1]
        length = (last.start if last.end == OPEN else last.end) or 1.0
        starts: dict[str, float] = {}
        for name in file.names:
            if _NO_NAME.fullmatch(name):
                raise UserError(f"{file.place(name)}: {name!r} is no phase. Write out its name.")
            spellings.setdefault(key := name_key(name), " ".join(one_line(name).split()))
            starts.setdefault(key, file.firsts[name].start / length)
        for key, start in starts.items():
            first_starts[key].append(start)
        if len(spellings) > MAX_PHASES:
            raise UserError(f"{file.file}: over {MAX_PHASES} phases. Check the phase column.")
    ids = [key for key in spellings if key.isdecimal()]
    if known := known_phases(spellings.keys() - ids):
        return known
    if len(ids) == len(spellings):
        return tuple(sorted(ids, key=int))
    if ids:
        numbered = next(filter(numbers, files)).file
        raise UserError(f"{numbered}: it gives ids among names. List the names with --phases.")
    spelling.check_files(files)
    order = sorted(spellings, key=lambda key: statistics.median(first_starts[key]))
    return tuple(spellings[key] for key in order)


def check_counting(files: Sequence[Annotations], inferred: Phases) -> None:
    """Refuses ids of which some files may count from 0 and others from 1."""
    numbered = {file.file: used for file in files if (used := numbers(file))}
    from_zero = {file: used for file, used in numbered.items() if 0 in used}
    others = {file: used for file, used in numbered.items() if 0 not in used}
    if others and not from_zero and not inferred[0].isdecimal():
        raise UserError(
            f"{next(iter(others))}: its ids may count from 0 = {inferred[0]}, or from 1. "
            "Write names, as the other files do, or give the list from 0 with --phases."
        )
    raised = {number + 1 for used in from_zero.values() for number in used}
    for file, used in others.items():
        if len(used) > 2 and used <= raised and {1, max(raised)} <= used:
            raise UserError(
                f"{file}: its ids seem to count from 1, and those of {next(iter(from_zero))} from "
                "0. Number the phases alike. If they are right, list them with --phases."
            )
