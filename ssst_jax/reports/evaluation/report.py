"""One self-contained HTML page of results, with each figure also saved as a file."""

import base64
import dataclasses
import os
import re
from collections.abc import Mapping, Sequence

import jinja2
import numpy as np
from etils import epath

from ssst_jax.config import FRAME_SIZE
from ssst_jax.data.operation import Operation
from ssst_jax.prediction.results import Results, phase_counts
from ssst_jax.reports.evaluation import figures, score_tables
from ssst_jax.runtime.files import children, write_text
from ssst_jax.stored import Record
from ssst_jax.training.checkpoints import Checkpoint
from ssst_jax.training.logs import Row, read_rows
from ssst_jax.video.preprocess import decode_frame

Logs = Mapping[str, list[Row]]  # Rows of metrics, by stage.


@dataclasses.dataclass(frozen=True)
class Report:
    """What goes on the page. The first of `models` is the one shown in detail."""

    title: str
    notices: Sequence[str]
    facts: dict[str, str]
    tables: list[score_tables.Table]
    models: Mapping[str, Results]
    videos: Mapping[str, Sequence[Operation]]  # Sets whose phase distribution to show.
    logs: Mapping[str, Logs]  # By model.
    label_curves: Mapping[str, Mapping[str, figures.Curve]] | None = None
    show_frames: bool = False

    def write(self, folder: epath.Path) -> epath.Path:
        """Writes `report.html` and `figures/`, and returns the page's path."""

        def embed(name: str, svg: str) -> str:
            write_text(folder / "figures" / f"{name}.svg", svg)
            return f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"

        main_name, main = next(iter(self.models.items()))
        task, scores = main.task, main.scores
        minutes = {
            name: phase_counts(operations, task) / (60 * task.fps)
            for name, operations in self.videos.items()
            if operations
        }
        for stale in children(folder / "figures"):
            if re.fullmatch(r"timeline_\d\d+_.*\.svg", stale.name):
                stale.unlink()
        timelines = {}
        for index, operation in enumerate(main.timelines, start=1):
            rows = {name: results.timelines[operation] for name, results in self.models.items()}
            name = f"timeline_{index:02}_" + re.sub(r"[^\w-]", "_", operation.name)[:60]
            strip = _film_strip(operation) if self.show_frames else None
            timelines[operation.name] = embed(name, figures.ribbons(operation.labels, rows, strip))
        panels = _training_panels(self.logs)
        page = _template().render(
            report=self,
            main_name=main_name,
            relaxed=task.order_known,
            details=[score_tables.per_phase(scores), score_tables.per_video(scores)],
            timelines=timelines,
            confusion=embed("confusion", figures.confusion(task.phases, scores.confusion)),
            distribution=embed("distribution", figures.distribution(task.phases, minutes)),
            training=panels and embed("training", figures.curves(panels)),
            label_curves=self.label_curves
            and embed("labelled", figures.curves(self.label_curves, "labelled training videos")),
        )
        write_text(folder / "report.html", page)
        return folder / "report.html"


def stage_logs(checkpoints: Sequence[Checkpoint]) -> Logs:
    return {c.record.stage: read_rows(c.folder, c.step) for c in checkpoints}


def model_facts(record: Record) -> dict[str, str]:
    """How a model was trained, for the report and `metrics.json`."""
    facts = {"Predictions": f"online unless marked offline, at {record.task.fps:g} fps"}
    for stage in record.lineage:
        settings = ", ".join(f"{name}={value}" for name, value in stage.given_settings.items())
        facts[f"Stage {stage.stage}"] = f"{stage.steps} steps; {settings}"
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    return facts | {"Versions": versions}


def _film_strip(operation: Operation, count: int = 12) -> np.ndarray:
    """The middle frame of each of `count` equal parts, side by side: uint8 [S, count S, 3]."""
    picks = ((np.arange(count) + 0.5) * len(operation.labels) / count).astype(int).tolist()
    jpegs = {index: jpeg for index, jpeg in enumerate(operation.jpegs()) if index in picks}
    return np.hstack([decode_frame(jpegs[index], FRAME_SIZE) for index in picks])


def _training_panels(logs: Mapping[str, Logs]) -> dict[str, dict[str, figures.Curve]]:
    """Each model's classifier, beside the first model's earlier stages."""
    panels: dict[str, dict[str, figures.Curve]] = {}

    def add(title: str, line: str, rows: list[Row], metric: str) -> None:
        if rows and metric in rows[0]:
            curve = [row["step"] for row in rows], [row[metric] for row in rows]
            panels.setdefault(title, {})[line] = curve

    for model, stages in logs.items():
        add("Classifier: training loss", model, stages.get("classifier", []), "loss")
        add("Classifier: training accuracy, %", model, stages.get("classifier", []), "accuracy")
    first = next(iter(logs.values()), {})
    add("Sorter: training loss", "", first.get("sorter", []), "loss")
    add("Sorter: training accuracy, %", "", first.get("sorter", []), "accuracy")
    for player in ("discriminator", "generator"):
        add("GAN: cross-entropy", player, first.get("gan", []), f"{player}_loss")
    add("Encoder: tuning loss", "", first.get("encoder", []), "loss")
    add("GAN: L1 loss", "", first.get("gan", []), "l1_loss")
    return panels


def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(os.fspath(epath.Path(__file__).parent))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template("report.html")
