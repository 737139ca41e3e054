"""One self-contained HTML page of results, with each figure also saved as a file."""

import base64
import dataclasses
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ssst_jax.data.operation import Operation
from ssst_jax.prediction.results import Results, phase_counts
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.recipes.protocol import Curves
from ssst_jax.reports import pages
from ssst_jax.reports.colours import ERROR, phase_colours
from ssst_jax.reports.evaluation import figures, score_tables
from ssst_jax.reports.evaluation.table_files import table_files
from ssst_jax.reports.evaluation.timeline_figure import timeline_figure
from ssst_jax.reports.recording.prediction import clock
from ssst_jax.reports.ribbons import errors, ribbons
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.store.record import Record
from ssst_jax.store.results_folder import REPORT
from ssst_jax.store.stage_folder import LogRow, StageFolder
from ssst_jax.store.workdir import CLASSIFIER
from ssst_jax.video.preprocess import decode_frame

type Logs = Mapping[str, list[LogRow]]  # Rows of metrics, by stage.

_THUMBNAIL_SIZE = 72
_MOST_TIMELINES = 15  # Each takes about 100 kB. Further videos get small ones.


@dataclasses.dataclass(frozen=True)
class Report:
    """What goes on the page. The first of `models` is the one shown in detail."""

    title: str
    summary: str
    notices: Sequence[str]
    facts: dict[str, str]
    tables: list[score_tables.Table]
    models: Mapping[str, Results]
    videos: Mapping[str, Sequence[Operation]]  # Sets whose phase distribution to show.
    logs: Mapping[str, Logs]  # By model.
    curves: Sequence[Curves]  # Which of the first model's earlier stages' logs to show.
    label_curves: Mapping[str, Mapping[str, figures.Curve]] | None = None
    show_frames: bool = False
    compared: bool = False  # Whether `models` are different models, rather than modes of one.

    def render(self) -> dict[str, str]:
        """The text of the page and of each figure and table, by file name."""
        texts = {}

        def embed(name: str, svg: str) -> str:
            texts[f"figures/{name}.svg"] = svg
            return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"

        main_name, main = next(iter(self.models.items()))
        task, scores = main.task, main.scores
        minutes = {
            name: phase_counts(operations, task) / (60 * task.fps)
            for name, operations in self.videos.items()
            if operations
        }
        accuracy = dict(zip(main.timelines, scores.strict.per_video["accuracy"], strict=True))
        shown = list(main.timelines)
        if len(shown) > _MOST_TIMELINES:
            shown = sorted(shown, key=accuracy.__getitem__)[:_MOST_TIMELINES]
        images = {}
        for index, operation in enumerate(main.timelines, start=1):
            rows = {name: results.timelines[operation] for name, results in self.models.items()}
            name = f"timeline_{index:02}_" + re.sub(r"[^\w-]", "_", operation.name)[:60]
            strip = _film_strip(operation) if self.show_frames else None
            images[operation] = embed(
                name, figures.svg(timeline_figure(rows, operation.labels, strip))
            )
        details = [
            score_tables.per_phase(scores),
            *(score_tables.timing(each.scores, mode) for mode, each in main.modes.items()),
            score_tables.per_video(scores),
        ]
        panels = _training_panels(self.logs, self.curves)
        page = pages.render(
            "evaluation/report.html",
            title=self.title,
            report=self,
            main_name=main_name,
            scores=scores,
            details=details,
            reliability=embed(
                "reliability",
                figures.reliability({mode: each.reliability for mode, each in main.modes.items()}),
            ),
            timelines={operation.name: images[operation] for operation in shown},
            small_timelines=[
                _small(*each) for each in main.timelines.items() if each[0] not in shown
            ],
            confusion=embed("confusion", figures.confusion(task.phases, scores.confusion)),
            distribution=embed("distribution", figures.distribution(task.phases, minutes)),
            training=panels and embed("training", figures.curves(panels)),
            label_curves=self.label_curves
            and embed("labelled", figures.curves(self.label_curves, "labelled training videos")),
        )
        return texts | table_files([*self.tables, *details]) | {REPORT: page}


def stage_logs(checkpoints: Sequence[Checkpoint]) -> Logs:
    return {c.record.stage: StageFolder(c.stage_folder).read_log(c.step) for c in checkpoints}


def model_facts(record: Record) -> dict[str, str]:
    """How a model was trained, for the report and `metrics.json`."""
    facts = {"Predictions": f"online unless marked offline, at {record.task.fps:g} fps"}
    if record.task.preprocessing.keyframes:
        facts["Predictions"] += ", from keyframes alone"
    for stage in record.lineage:
        settings = ", ".join(f"{name}={value}" for name, value in stage.given_settings.items())
        facts[f"Stage {stage.stage}"] = f"{stage.steps} steps; {settings}"
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    return facts | {"Versions": versions}


def _small(operation: Operation, timeline: Timeline) -> tuple[str, str, str]:
    """A video's name, its length, and its ribbons."""
    truth, ids, colours = operation.labels, timeline.ids, phase_colours(timeline.names)
    rows = (truth, colours, 9), (ids, colours, 9), (errors(truth, ids), [ERROR], 4)
    return operation.name, clock(len(ids) / timeline.fps), ribbons(rows)


def _film_strip(operation: Operation, count: int = 12) -> np.ndarray:
    """The middle frame of each of `count` equal parts, side by side: uint8 [S, count S, 3]."""
    picks = ((np.arange(count) + 0.5) * len(operation.labels) / count).astype(int).tolist()
    jpegs = {index: jpeg for index, jpeg in enumerate(operation.jpegs()) if index in picks}
    return np.hstack([decode_frame(jpegs[index], _THUMBNAIL_SIZE) for index in picks])


def _training_panels(
    logs: Mapping[str, Logs], earlier: Sequence[Curves]
) -> dict[str, dict[str, figures.Curve]]:
    """Each model's classifier, beside the first model's earlier stages."""
    panels: dict[str, dict[str, figures.Curve]] = {}

    def add(title: str, line: str, rows: list[LogRow], metric: str) -> None:
        if rows and metric in rows[0]:
            curve = [row["step"] for row in rows], [row[metric] for row in rows]
            panels.setdefault(title, {})[line] = curve

    for model, stages in logs.items():
        add("Classifier: training loss", model, stages.get(CLASSIFIER, []), "loss")
        add("Classifier: training accuracy, %", model, stages.get(CLASSIFIER, []), "accuracy")
    first = next(iter(logs.values()), {})
    for title, stage, metrics in earlier:
        for metric in metrics:
            add(title, metric.removesuffix("_loss"), first.get(stage, []), metric)
    return panels
