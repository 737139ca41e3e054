import csv
import dataclasses
import json

import numpy as np
import pytest
from etils import epath
from helpers import checkpoint, coloured_frames
from hypothesis import given
from hypothesis import strategies as st

import ssst_jax
from ssst_jax.data.operation import Operation
from ssst_jax.labels.phases import UNLABELLED
from ssst_jax.scores.remaining import RemainingErrors
from ssst_jax.store.checkpoint import Checkpoint
from ssst_jax.temporal import histories
from ssst_jax.temporal.remaining import RemainingTime

CERTAIN = np.eye(4)
LINEAR, CYCLIC = [0, 1, 2, 3], [0, 1, 2] * 4


def video(labels):
    return Operation("", np.array(labels), "", tuple)


def drawn(rng, order, spread=0.5):
    """Labels whose segments last about 20 samples."""
    return np.repeat(order, np.ceil(rng.lognormal(3, spread, len(order))).astype(int))


def fitted(*labels, fps=1):
    return RemainingTime(histories.fit([*map(video, labels)]), fps)


@pytest.mark.parametrize(("order", "count"), [(LINEAR, 2), (LINEAR, 20), (CYCLIC, 4)])
def test_it_beats_the_median_length_and_its_intervals_hold(order, count):
    rng, errors = np.random.default_rng(0), []
    for _ in range(25):
        model = fitted(*(drawn(rng, order, 0.7) for _ in range(count)))
        estimates = model(CERTAIN[drawn(rng, order, 0.7)])
        errors.append(RemainingErrors.of(estimates, 1, model.median_length))
    error, baseline, coverage, _ = np.mean(errors, axis=0)
    assert error < 0.85 * baseline
    assert 75 < coverage < 96


def test_a_repeated_phase_is_told_from_its_other_visits():
    labels = np.repeat(CYCLIC, 20)
    left = fitted(labels, fps=2)(CERTAIN[labels])[10::60, 0]
    assert left == pytest.approx([115, 85, 55, 25], rel=0.15)


def test_a_model_that_is_unsure_and_stuck_does_not_stop_the_clock():
    model = fitted(np.repeat(CYCLIC, 20))
    left = model(np.tile([0.4, 0.2, 0.2, 0.2], (240, 1)))[:, 0]
    assert left[[60, 120]] == pytest.approx([180, 120], rel=0.2)


def test_time_runs_on_over_samples_that_were_not_seen():
    labels = np.repeat(LINEAR, 50)
    model, seen = fitted(labels), np.arange(200) < 20
    held, other = (model(CERTAIN[np.where(seen, labels, k)], seen) for k in (0, 3))
    assert np.array_equal(held, other)
    assert held[120, 0] < 0.7 * held[20, 0]


def test_labels_that_stop_early_do_not_shorten_the_operation():
    labels = np.repeat(LINEAR, 50)
    model = fitted(np.where(np.arange(200) < 60, labels, UNLABELLED))
    assert model(CERTAIN[labels])[[10, 70], 0] == pytest.approx([190, 130], rel=0.2)


def test_unlabelled_videos_set_the_scale_unless_they_are_clips():
    labels = np.repeat(LINEAR, 50)
    alone, longer, clips = (
        fitted(labels, *[[UNLABELLED] * length] * count)(CERTAIN[:1])[0, 0]
        for length, count in [(0, 0), (400, 20), (10, 20)]
    )
    assert longer == pytest.approx(1.9 * alone, rel=0.05)
    assert clips == pytest.approx(alone, rel=0.1)


def test_a_thousand_videos_are_thinned_evenly():
    stored = histories.fit([video(np.repeat(CYCLIC, 1 + n % 100)) for n in range(1000)])
    assert stored["samples"].size <= 2000
    assert stored["samples"].mean() == pytest.approx(50.5, abs=0.5)


ids = st.lists(st.integers(UNLABELLED, 3), min_size=1, max_size=30)


@given(st.lists(ids, max_size=3), ids, ids)
def test_estimates_are_ordered_and_never_use_the_future(others, first, said):
    model = fitted([0, *first], *others)
    estimates = model(CERTAIN[said])
    left, low, high = estimates.T
    assert ((low > 0) & (low <= left) & (left <= high) & np.isfinite(high)).all()
    assert np.array_equal(model(CERTAIN[said[:5]]), estimates[:5])


def test_errors_are_means_over_the_samples():
    estimates = np.array([[10, 7, 11], [6, 1, 5], [1, 1, 4], [2, 1, 5]])  # Truth: 8, 6, 4, 2.
    assert RemainingErrors.of(estimates, fps=0.5, median_length=5) == (1.25, 2.75, 75, 3.75)


def test_offline_timelines_and_streams_give_the_online_estimates(model):
    frames = coloured_frames(np.repeat([0, 1, 2], 10), seed=7, size=48)
    frames[14:18] = 0
    online, stream = model.predict_frames(frames), model.stream()
    assert online.unfamiliar[14:18].all() and len(set(online.remaining[13:18])) == 5
    assert online.remaining[25] < online.remaining[5]
    assert np.array_equal(model.predict_frames(frames, offline=True).estimates, online.estimates)
    readings = [stream.push(rgb, second) for second, rgb in enumerate(frames)]
    assert [r.remaining for r in readings] == pytest.approx(online.remaining, rel=1e-3)
    intervals = np.array([r.remaining_interval for r in readings])
    assert intervals == pytest.approx(online.remaining_interval, rel=1e-3)
    assert model.predict_frames([], offline=True).remaining.shape == (0,)


def test_scores_are_those_of_the_kept_estimates(trained):
    rows = [*csv.DictReader((trained / "predictions/c_remaining_time.csv").read_text().split())]
    gaps = [abs(float(row["remaining"]) + float(row["seconds"]) - len(rows)) for row in rows]
    scores = json.loads((trained / "metrics.json").read_text())["remaining"]
    assert scores["error_seconds"]["per_video"]["c"] == pytest.approx(np.mean(gaps), abs=0.06)
    assert "Remaining time" in (trained / "report.html").read_text()


def test_a_model_without_histories_says_so(ssst, trained, source, tmp_path, capsys):
    saved, old = checkpoint(trained), epath.Path(tmp_path / "old")
    params = {name: tree for name, tree in saved.params().items() if name != "remaining"}
    record = dataclasses.replace(saved.record, encoder_source=None)
    Checkpoint.write(old, saved.step, record, {"params": params})
    timeline = ssst_jax.load(old).predict(source / "c.mp4")
    assert "cannot tell the remaining time" in capsys.readouterr().err
    assert np.isnan(timeline.remaining).all() and timeline.remaining_interval.shape == (72, 2)
    for model, written in [(trained, True), (old, False)]:
        ssst("predict", "--model", model, "--out", tmp_path / "out", source / "c.mp4")
        assert (tmp_path / "out/c_remaining_time.csv").exists() == written
