"""Rows of the Markdown table."""

from collections.abc import Mapping
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str = ""
    baseline: str = ""
    ratio: str = ""
    target: str = ""
    result: str = ""

    @property
    def timed(self) -> bool:
        return any(word.endswith("s") for word in self.ours.split()[1:2])  # By its unit.

    def __str__(self) -> str:
        return f"| {' | '.join(self)} |"


HEADER = f"{Row(*map(str.capitalize, Row._fields))}\n{'|---' * len(Row._fields)}|"


def versus(work: str, unit: str, ours: float, theirs: Mapping[str, float], target: float) -> Row:
    """Our speed over the fastest baseline's. A unit that ends in /s is a rate."""
    ratio = ours / max(theirs.values()) if unit.endswith("/s") else min(theirs.values()) / ours
    listed = "; ".join(f"{name}: {amount(value, unit)}" for name, value in theirs.items())
    verdict = _verdict(ratio >= target)
    return Row(work, amount(ours, unit), listed, f"{ratio:.2f}x", f"{target:g}x", verdict)


def alone(work: str, unit: str, ours: float, most: float | None = None) -> Row:
    row = Row(work, amount(ours, unit))
    return row._replace(target=amount(most, unit), result=_verdict(ours <= most)) if most else row


def unmeasured(work: str, reason: str, target: float | None = None, ours: str = "") -> Row:
    wanted = f"{target:g}x" if target else ""
    return Row(work, ours, target=wanted, result=f"not measured: {reason}")


def amount(value: float, unit: str) -> str:
    return f"{value:{',.0f' if value >= 100 else '.3g'}} {unit}".rstrip()


def _verdict(met: bool) -> str:
    return "met" if met else "missed"
