"""Segmental F1, duration and boundary errors, and calibration."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssst_jax.labels.intervals import runs
from ssst_jax.scores.labelling import Labelling
from ssst_jax.scores.metrics import score
from ssst_jax.scores.reliability import Reliability
from ssst_jax.scores.segments import OVERLAPS, segmental_f1

SEGMENTS = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 12)), min_size=1, max_size=8)


def ids(text):
    return np.array([".abcd".index(letter) - 1 for letter in text])


def f1_by_all_pairs(truth, predicted, least):
    true, said, found = runs(truth), runs(predicted), set()
    for start, end, phase in said:
        ours = set(range(start, end))
        overlaps = [
            (k == phase) * len(ours & set(range(a, b))) / len(ours | set(range(a, b)))
            for a, b, k in true
        ]
        found |= {np.argmax(overlaps)} if max(overlaps) >= least else set()
    precision, recall = len(found) / len(said), len(found) / len(true)
    return 200 * precision * recall / (precision + recall) if found else 0


@given(SEGMENTS, SEGMENTS)
def test_segmental_f1_follows_its_definition(first, second):
    truth = np.repeat(*np.transpose(first))
    predicted = np.resize(np.repeat(*np.transpose(second)), len(truth))
    expected = {name: f1_by_all_pairs(truth, predicted, least) for name, least in OVERLAPS.items()}
    assert segmental_f1(truth, predicted) == pytest.approx(expected)


def test_a_true_segment_is_found_once_and_half_an_overlap_counts():
    found = segmental_f1(ids("aaaaaaaabbbb"), ids("aaaacaaaaaab"))
    assert found == pytest.approx({"f1@10": 400 / 6, "f1@25": 400 / 6, "f1@50": 200 / 6})


def test_duration_and_boundary_errors_by_hand():
    videos = {
        "late": Labelling(ids("aaaabbbbbbcc"), ids("aaaaaabdbbbc"), 0.5),
        "gaps": Labelling(ids("..aaaa..bbcc"), ids("bbaaaaaabbbb"), 0.5),
    }
    timing = score(videos, tuple("abcd"), order_known=False).to_json()["timing"]
    found = {name: list(each["per_phase"].values()) for name, each in timing.items()}
    assert found == {
        "duration_error_seconds": [2, 4, 3, None],
        "duration_error_percent": [25, pytest.approx(200 / 3), 75, None],
        "boundary_error_seconds": [4, 3.5, 2, None],
        "videos": [2, 2, 2, 0],
        "missed": [0, 0, 1, 0],
        "invented": [0, 0, 0, 1],
    }


def test_calibration_error_weighs_bins_by_their_labelled_samples():
    probabilities = np.array([[1, 0]] * 6 + [[0.25, 0.75]] * 4 + [[0.5, 0.5]])
    reliability = Reliability.of(probabilities, ids("aaabbb" + "abbb" + "."))
    assert reliability.accuracy.tolist() == [75, 50]
    assert reliability.error == pytest.approx(0.6 * 50)


def test_a_run_reports_them_online_and_offline(trained):
    metrics = json.loads((trained / "metrics.json").read_text())
    for each in (metrics, metrics["offline"]):
        assert sum(each["calibration"]["samples"]) == 72
        assert each["strict"]["f1@50"]["mean"] > 50
    assert "calibration error" in (trained / "figures/reliability.svg").read_text()
