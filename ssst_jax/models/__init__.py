"""Flax Linen modules."""

from typing import Any

Params = dict[str, Any]  # Named subtrees, such as `encoder` and `lstm`.
