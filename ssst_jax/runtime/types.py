"""Type aliases that every layer shares."""

from typing import Any

type Params = dict[str, Any]  # Named subtrees of arrays, such as `encoder` and `lstm`.
type Outputs = dict[str, Any]  # Named arrays with a row per sample, such as `probabilities` [T, K].
