"""Which video to label next, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from ssst_jax.labelling.case import Case


class Choice(NamedTuple):
    case: Case | None
    reason: str = ""


def choose(unlabelled: Sequence[Case]) -> Choice:
    doubts = {case: proposal.doubt for case in unlabelled if (proposal := case.proposal)}
    if not doubts:
        return Choice(next(iter(unlabelled), None), "There is no model yet, so any video will do.")
    return Choice(max(doubts, key=doubts.__getitem__), "The model is least sure of this one.")
