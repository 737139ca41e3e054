"""The scores that a model carries with it."""

import json
from typing import Any

from ssst_jax.training.checkpoints import Checkpoint


def scores_of(checkpoint: Checkpoint) -> dict[str, Any] | None:
    """The means and deviations in the workdir's `metrics.json`, if it scored this checkpoint."""
    if checkpoint.exported:
        return checkpoint.scores
    path = checkpoint.folder.parent / "metrics.json"
    try:
        metrics = json.loads(path.read_text())
        if metrics["checksum"] != checkpoint.checksums["params"]:
            return None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    protocols = {name: metrics[name] for name in metrics if name.startswith(("strict", "relaxed"))}
    protocols |= {"offline": metrics["offline"]["strict"]} if "offline" in metrics else {}
    return {
        name: {metric: {"mean": s["mean"], "std": s["std"]} for metric, s in scores.items()}
        for name, scores in protocols.items()
    }
