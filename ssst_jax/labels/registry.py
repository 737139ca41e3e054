"""The label formats that `prepare` and `score` read."""

import importlib
from typing import Protocol, cast

from ssst_jax.labels.annotations import Annotations
from ssst_jax.runtime.errors import UserError, some

# Formats that share a suffix are tried in this order. Tables come last, as they take any text.
FORMATS = [
    "ssst_jax.labels.formats.table",
]


class Reader(Protocol):
    """What a format's module provides."""

    SUFFIXES: tuple[str, ...]  # In lower case, with the dot.

    def read(self, file: str, content: bytes) -> list[Annotations]:
        """Each of the file's tiers, or none if it is in another format. `file` is its name.

        A parser's own exception is reported as a damaged file. A UserError can say more.
        """


def suffixes() -> tuple[str, ...]:
    """The endings of files that may hold labels."""
    return tuple(dict.fromkeys(suffix for reader in _readers() for suffix in reader.SUFFIXES))


def read(file: str, content: bytes, as_prediction: bool = False) -> Annotations:
    """A file's labels. Of one that holds a prediction beside the truth, either."""
    for reader in _readers():
        if not file.lower().endswith(reader.SUFFIXES):
            continue
        try:
            found = reader.read(file, content)
        except (ValueError, LookupError, TypeError, SyntaxError, RecursionError) as error:
            raise UserError(f"{file}: it is damaged ({error!r:.200}). Export it again.") from error
        if found:
            annotations = _choose(file, found, as_prediction).without_redundant_points()
            annotations.check()
            return annotations
    raise UserError(f"{file}: it holds no labels in a known format. Convert it, or move it out.")


def _choose(file: str, tiers: list[Annotations], as_prediction: bool) -> Annotations:
    """The one tier that holds the truth, or the prediction. Refuses to guess between several."""
    found = [tier for tier in tiers if tier.predicted is as_prediction]
    found = found or [tier for tier in tiers if tier.predicted is None]
    # A prediction that someone has checked may serve as labels, but labels never as a prediction.
    found = [tier for tier in found or ([] if as_prediction else tiers) if tier.names]
    if not found:
        kind = "predicted" if as_prediction else "labelled"
        raise UserError(f"{file}: it has no {kind} row. Fill it in or remove the file.")
    if not all(map(found[0].same_labels, found[1:])):
        named = ", or head its column 'prediction'" if as_prediction else ""
        raise UserError(
            f"{file}: it holds different labels in {some(tier.tier for tier in found)}. "
            f"Keep only the one that counts{named}."
        )
    return found[0]


def _readers() -> list[Reader]:
    return [cast(Reader, importlib.import_module(name)) for name in FORMATS]
