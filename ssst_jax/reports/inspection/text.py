"""Lays out what `facts` found, for a terminal."""

import collections
import textwrap

from ssst_jax.reports.evaluation.score_tables import Table, number
from ssst_jax.reports.inspection.facts import Facts
from ssst_jax.runtime.errors import some
from ssst_jax.scores.metrics import PHASE_METRICS


def of_one(facts: Facts) -> str:
    samples = "{size} px, JPEG quality {jpeg_quality}".format(**facts["preprocessing"])
    if "sampling" in facts["preprocessing"]:
        samples = f"keyframes, {samples}"
    if "feature_size" in facts:
        samples = f"given as features of {facts['feature_size']} values, with no video"
    heading = [
        f"{facts['path']} ({facts['kind']}, format {facts['format_version']})",
        f"Phases: {', '.join(facts['phases']) or 'none'}",
        f"Samples: {facts['fps']:g} per second; {samples}",
        "Versions: " + ", ".join(f"{name} {value}" for name, value in facts["versions"].items()),
    ]
    rows = [
        [name, str(each["shape"]), each["dtype"], f"{each['norm']:.4g}", str(each["non_finite"])]
        for name, each in facts["parameters"].items()
    ]
    title = f"Parameters: {facts['parameter_count']:,}"
    parameters = Table(title, ["name", "shape", "dtype", "norm", "non-finite"], rows)
    parts = "\n".join(heading), *map(_stage, facts["stages"]), _scores(facts["scores"]), parameters
    return "\n\n".join(map(str, parts))


def of_two(facts: Facts) -> str:
    subtrees: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    rows = []
    for name, each in facts["parameters"].items():
        subtrees[name.partition("/")[0]][each["status"]] += 1
        if each["status"] == "changed":
            sizes = (each[size] for size in ("largest", "norm", "relative"))
            rows.append([name, *("-" if size is None else f"{size:.3g}" for size in sizes)])
    counts = [
        [name, ", ".join(f"{count} {status}" for status, count in statuses.items())]
        for name, statuses in subtrees.items()
    ]
    changes = Table("Changes", ["name", "largest", "norm", "norm over the first's"], rows)
    heading = "First:  {}\nSecond: {}".format(*facts["paths"])
    summary = Table("Arrays", ["subtree", ""], counts)
    return f"{heading}\n\n{summary}\n\n{changes if rows else 'No array in both has changed.'}"


def _stage(stage: Facts) -> str:
    start = stage["started_from"] or "a random start"
    lines = [f"Stage {stage['stage']}: step {stage['step']} of {stage['steps']}, from {start}"]
    settings = " ".join(f"--{name}={value}" for name, value in stage["config"].items())
    for line in (settings, stage["training_videos"] and f"on {some(stage['training_videos'])}"):
        lines += textwrap.wrap(
            line or "", 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
        )
    return "\n".join(lines)


def _scores(scores: Facts | None) -> Table | str:
    if not scores:
        return "Scores: none"
    metrics = "accuracy", *PHASE_METRICS
    means = {name: [each.get(m, {}).get("mean") for m in metrics] for name, each in scores.items()}
    rows = [
        [name, *("-" if m is None else number(m) for m in each)] for name, each in means.items()
    ]
    return Table("Scores on the test videos, in percent", ["protocol", *metrics], rows)
