"""Parses XML and JSON from strangers, within limits on size and nesting."""

import json
import math
from collections.abc import Callable, Iterable
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from ssst_jax.runtime.errors import UserError

MAX_DEPTH = 100
MAX_ELEMENTS = 2_000_000  # Each takes far more memory than its few bytes in the file.


def parse_xml(file: str, content: bytes) -> Element:
    """The root. A document that defines entities is refused, so nothing is expanded or fetched."""
    _check_count(file, content.count(b"<") - content.count(b"</"))
    root = ElementTree.fromstring(content)
    _check_depth(file, root, iter)
    return root


def parse_json(file: str, content: bytes) -> Any:
    _check_count(file, content.count(b"{") + content.count(b"["))
    try:
        value = json.loads(content)
    except RecursionError:
        raise _too_deep(file) from None
    _check_depth(file, [value], _containers)
    return value


def number(value: Any) -> float:
    """A finite number, from a JSON value or an XML attribute."""
    if isinstance(value, bool) or not math.isfinite(result := float(value)):
        raise ValueError(f"{value!r} is not a number")
    return result


def text(value: Any) -> str:
    """A JSON value as a name. JSON can spell half a character, which could never be printed."""
    if not isinstance(value, str | int):
        raise ValueError(f"{value!r} is not a name")
    return str(value).encode().decode().strip()


def _containers(parent: Any) -> Iterable[Any]:
    children = parent.values() if isinstance(parent, dict) else parent
    return (child for child in children if isinstance(child, dict | list))


def _check_count(file: str, count: int) -> None:
    if count > MAX_ELEMENTS:
        raise UserError(
            f"{file}: past the limit of {MAX_ELEMENTS:,} elements. Export fewer videos at a time."
        )


def _check_depth(file: str, root: Any, children: Callable[[Any], Iterable[Any]]) -> None:
    level = [root]
    for _ in range(MAX_DEPTH + 1):
        level = [child for parent in level for child in children(parent)]
    if level:
        raise _too_deep(file)


def _too_deep(file: str) -> UserError:
    return UserError(f"{file}: it is nested past the limit of {MAX_DEPTH} levels. Export it again.")
