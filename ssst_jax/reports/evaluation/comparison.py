"""Statistics over several models' results: spread over seeds, and paired intervals over videos."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ssst_jax.data import groups
from ssst_jax.prediction.results import Results
from ssst_jax.reports.evaluation import summary
from ssst_jax.reports.evaluation.figures import Curve
from ssst_jax.reports.evaluation.score_tables import HEADLINE, Table, interval, remaining, spread
from ssst_jax.scores.bootstrap import paired_interval
from ssst_jax.scores.metrics import METRICS, SEGMENT_METRICS, mean_and_deviation, named_numbers
from ssst_jax.scores.remaining import RemainingErrors

BASELINE = "commonest_phase"

type Count = int | None  # Of labelled training videos. None means all.


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Results by (labelled videos, model, seed), each over the test videos of every fold."""

    results: Mapping[tuple[Count, str, int], Results]
    reference: str  # The model that the others are measured against.

    @property
    def counts(self) -> list[Count]:
        return list(dict.fromkeys(count for count, _, _ in self.results))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for _, model, _ in self.results))

    @property
    def offline(self) -> Comparison:
        """The offline results. The baseline has none, and keeps its own."""
        return dataclasses.replace(
            self, results={key: each.offline or each for key, each in self.results.items()}
        )

    def first(self, model: str) -> Results:
        return next(iter(self._seeds(self.counts[0], model).values()))

    def over_seeds(
        self, count: Count, model: str, protocol: str, metric: str
    ) -> tuple[float, float]:
        seeds = self._seeds(count, model).values()
        means = [results.scores.protocols[protocol].summary(metric)[0] for results in seeds]
        return mean_and_deviation(np.array(means))

    def calibration(self, count: Count, model: str) -> tuple[float, float]:
        """The expected calibration error's mean and deviation over seeds."""
        errors = [results.reliability.error for results in self._seeds(count, model).values()]
        return mean_and_deviation(np.array(errors))

    def gain(self, count: Count, model: str, metric: str) -> tuple[float, float, float]:
        """The strict score less the reference's, with its interval."""
        ours, theirs = (
            np.array([r.scores.strict.per_video[metric] for r in self._seeds(count, name).values()])
            for name in (model, self.reference)
        )
        return paired_interval(ours, theirs, groups.indices(self.first(model).timelines))

    def tables(self) -> list[Table]:
        return [
            dataclasses.replace(table, name=f"{table.name}_labelled_{count or 'all'}")
            for count in self.counts
            for table in self._tables(count)
        ]

    def in_words(self) -> str:
        """The first model's result with the most labels, and any better one's."""
        online, main = self._accuracies(), self.models[0]
        accuracy = {"online": online[main], "offline": self.offline._accuracies()[main]}
        baseline, first = online.pop(BASELINE), self.first(main)
        words = summary.headline(main, accuracy, baseline, len(first.timelines))
        words += f" {summary.weakest_phase(first)}"
        if online[best := max(online, key=online.__getitem__)] > online[main]:
            words += f" The most accurate model online is {best}, at {online[best]:.1f}%."
        return words

    def baseline_notice(self) -> list[str]:
        baseline = (online := self._accuracies()).pop(BASELINE)
        return summary.baseline_notice(online, baseline)

    def label_curves(self) -> dict[str, dict[str, Curve]] | None:
        """Each model's strict scores by the number of labelled videos."""
        counts = sorted(count for count in self.counts if count)
        if len(counts) < 2:
            return None
        return {
            f"Strict {metric}, %": {
                model: (counts, [self.over_seeds(c, model, "strict", metric)[0] for c in counts])
                for model in self.models
            }
            for metric in HEADLINE
        }

    def to_json(self) -> dict[str, Any]:
        rows = [
            self._json(count, model) | {"offline": self.offline._json(count, model)}
            for count in self.counts
            for model in self.models
        ]
        scores = self.first(BASELINE).scores
        return {
            "reference": self.reference,
            "fps": scores.fps[0],
            "why_not_relaxed": scores.why_not_relaxed,
            "results": rows,
        }

    @property
    def _unit(self) -> str:
        seeds = {seed for *_, seed in self.results}
        return "in percent (± over seeds)" if len(seeds) > 1 else "in percent"

    def _accuracies(self) -> dict[str, float]:
        return {m: self.over_seeds(self.counts[0], m, "strict", "accuracy")[0] for m in self.models}

    def _seeds(self, count: Count, model: str) -> dict[int, Results]:
        return {
            key[2]: results for key, results in self.results.items() if key[:2] == (count, model)
        }

    def _remaining(self, count: Count, model: str) -> list[RemainingErrors]:
        """Each video's, with every seed."""
        return [e for each in self._seeds(count, model).values() for e in each.remaining.values()]

    def _json(self, count: Count, model: str) -> dict[str, Any]:
        row: dict[str, Any] = {"labelled": count, "model": model}
        for name, protocol in self.first(model).scores.protocols.items():
            row[name] = {
                metric: named_numbers(("mean", "std"), self.over_seeds(count, model, name, metric))
                for metric in protocol.per_video
            }
        row["gain"] = {
            m: named_numbers(("mean", "low", "high"), self.gain(count, model, m)) for m in HEADLINE
        }
        row["calibration"] = {"ece": named_numbers(("mean", "std"), self.calibration(count, model))}
        return row | {"seeds": {s: r.to_json() for s, r in self._seeds(count, model).items()}}

    def _segments(self, count: Count) -> Table:
        def cells(mode: Comparison, model: str) -> list[str]:
            f1 = [mode.over_seeds(count, model, "strict", metric) for metric in SEGMENT_METRICS]
            return [spread(*each) for each in (*f1, mode.calibration(count, model))]

        models, columns = [m for m in self.models if m != BASELINE], [*SEGMENT_METRICS, "ece"]
        return Table(
            f"Segmental F1 and expected calibration error, {self._unit}",
            ["model", *columns, *columns],
            [[model, *cells(self, model), *cells(self.offline, model)] for model in models],
            [("online", len(columns)), ("offline", len(columns))],
            "segments",
        )

    def _tables(self, count: Count) -> list[Table]:
        scores = self.first(BASELINE).scores
        labels = f"{count or 'all'} training video{'' if count == 1 else 's'} labelled"
        grouped = any(operation.group for operation in self.first(BASELINE).timelines)
        unit = "groups" if grouped else "videos"
        strict = [
            [
                model,
                *(spread(*self.over_seeds(count, model, "strict", m)) for m in METRICS),
                *(spread(*self.offline.over_seeds(count, model, "strict", m)) for m in HEADLINE),
            ]
            for model in self.models
        ]
        gains = [
            [model, *(interval(*self.gain(count, model, metric)) for metric in HEADLINE)]
            for model in self.models
            if model != self.reference
        ]
        tables = [
            Table(
                f"Strict, {labels}, {self._unit}",
                ["model", *METRICS, *HEADLINE],
                strict,
                [("online", len(METRICS)), ("offline", len(HEADLINE))],
                "strict",
            ),
            Table(
                f"Gain over {self.reference} online, with a 95% paired bootstrap over {unit}",
                ["model", *HEADLINE],
                gains,
                name="gain",
            ),
            self._segments(count),
            *remaining({model: self._remaining(count, model) for model in self.models}),
        ]
        if relaxed := [name for name in scores.protocols if name != "strict"]:
            columns = [(name, metric) for name in relaxed for metric in (*HEADLINE, "precision")]
            rows = [
                [model, *(spread(*self.over_seeds(count, model, *column)) for column in columns)]
                for model in self.models
            ]
            header = ["model", *(metric for _, metric in columns)]
            title = f"Relaxed, {scores.sampling}"
            tables.append(Table(title, header, rows, [(name, 3) for name in relaxed], "relaxed"))
        return tables
