"""Unfamiliar pictures are marked, give no evidence, and stop a recording that is mostly such."""

import csv
import json

import numpy as np
import pytest
from helpers import checkpoint, coloured_frames, lossless, operation, write_operation, write_video

import ssst_jax
from ssst_jax.data.corpus import Corpus
from ssst_jax.data.operation import Operation
from ssst_jax.prediction.screening import ScreenedPredictor
from ssst_jax.recipes import familiarity
from ssst_jax.temporal.familiarity import Limits, Reference
from ssst_jax.video.appearance import appearance

PHASES = np.arange(30) // 10


def with_black(frames, *stretches):
    frames = frames.copy()
    for start, end in stretches:
        frames[start:end] = 0
    return frames


def marks(stored, frames):
    distances = Reference(**stored["reference"]).distances(
        np.array([*map(appearance, lossless(frames))])
    )
    return np.array([*map(Limits(**stored["limits"]).judge(), distances)])


def videos(frames, labels, count=3):
    return Corpus(
        [Operation(f"v{n}", labels, "", lambda n=n: lossless(frames(n))) for n in range(count)]
    )


@pytest.mark.parametrize("offline", [False, True])
def test_an_unfamiliar_stretch_changes_no_other_sample_and_keeps_its_phase(model, offline):
    frames = with_black(coloured_frames(PHASES, seed=7, size=48), (0, 2), (14, 18))
    timeline = model.predict_frames(frames, offline)
    assert timeline.unfamiliar_intervals() == [(0, 2), (14, 18)]
    clean = model.predict_frames(frames[~timeline.unfamiliar], offline)
    assert np.array_equal(timeline.probabilities[~timeline.unfamiliar], clean.probabilities)
    assert (timeline.probabilities[14:18] == timeline.probabilities[13]).all()
    assert timeline.probabilities[0] == pytest.approx(clean.probabilities[0] if offline else 1 / 3)


def test_noise_is_unfamiliar(trained):
    noise = np.random.default_rng(0).integers(256, size=(3, 256, 256, 3), dtype=np.uint8)
    assert ssst_jax.load(trained).predict_frames(noise).unfamiliar.all()


def test_a_stream_marks_and_holds_as_a_file_does(model):
    frames = with_black(coloured_frames(PHASES, seed=7, size=48), (0, 2), (14, 18))
    whole, stream = model.predict_frames(frames), model.stream()
    readings = [stream.push(rgb, second) for second, rgb in enumerate(frames)]
    assert [reading.unfamiliar for reading in readings] == whole.unfamiliar.tolist()
    assert [r.probabilities for r in readings] == pytest.approx(whole.probabilities, abs=1e-4)


def test_a_mostly_unfamiliar_recording_gets_no_phases_unless_forced(ssst, trained, tmp_path):
    write_operation(tmp_path / "dark.mp4", 0)
    frames = with_black(coloured_frames(PHASES, seed=0, size=48), (0, 28))
    video, out = write_video(tmp_path / "dark.mp4", frames, rate=1), tmp_path / "out"
    command = "predict", "--model", trained, "--out", out, video
    assert "dark.mp4: 93% of it is unfamiliar" in ssst(*command, fails=True)
    assert not list(out.glob("dark*"))
    (row,) = csv.DictReader((out / "phase_durations.csv").read_text().splitlines())
    assert (row["open"], row["unfamiliar_share"]) == ("", "0.933")
    ssst(*command, "--force")
    assert (out / "dark_unfamiliar.csv").read_text() == "start,end\n0,28\n"
    assert "00:00:28.000\nUnfamiliar picture" in (out / "dark_pred.vtt").read_text()

    printed = ssst("evaluate", "--model", trained, "--source", tmp_path, "--out", tmp_path / "e")
    assert "Mostly unfamiliar" in printed
    assert np.sum(json.loads((tmp_path / "e/metrics.json").read_text())["confusion"]) == 30
    assert (tmp_path / "e/predictions/dark_pred.csv").read_text() == (
        out / "dark_pred.csv"
    ).read_text()


def test_a_model_without_the_statistics_marks_nothing(trained):
    saved = checkpoint(trained)
    params = {name: tree for name, tree in saved.params().items() if name != "familiarity"}
    predictor, features = ScreenedPredictor(saved.record, params), params["normalizer"]["mean"]
    outputs = predictor.predict(predictor.screened([(features, b"")] * 3), offline=False)
    timeline = ssst_jax.Timeline.of(saved.record.task, outputs)
    assert timeline.marked is None and timeline.unfamiliar.tolist() == [False] * 3


def test_black_in_the_training_videos_stays_unfamiliar_unless_it_is_a_phase():
    def frames(seed):
        return with_black(coloured_frames(PHASES, seed, size=32), (0, 4), (26, 30))

    black = frames(9)[:3]
    stored = familiarity.of_appearance(videos(frames, PHASES), 1)
    assert marks(stored, black).all() and not stored["blank_is_familiar"]
    out_of_body = np.where(frames(0).any(axis=(1, 2, 3)), PHASES, 3)
    stored = familiarity.of_appearance(videos(frames, out_of_body), 1)
    assert not marks(stored, frames(9)).any() and stored["blank_is_familiar"]


def test_a_rare_phase_with_its_own_look_is_familiar_and_hides_nothing():
    labels = np.repeat([0, 1, 0], [60, 2, 38])
    stored = familiarity.of_appearance(videos(lambda n: coloured_frames(labels, n, 32), labels), 1)
    assert marks(stored, coloured_frames(np.arange(3), 9, 32)).tolist() == [False, False, True]


def test_one_training_video_is_enough():
    stored = familiarity.of_appearance(Corpus([operation("a", 0)]), 1)
    assert not marks(stored, coloured_frames(PHASES, seed=9)).any()


def test_an_odd_look_is_borne_for_a_while_but_not_from_the_start():
    distances = [2, 0, 2, 2, 2, 0, 4]
    assert [*map(Limits(far=3, odd=1, patience=2).judge(), distances)] == [1, 0, 0, 0, 1, 0, 1]


def test_features_are_kept_only_as_few_means_of_the_chosen_columns():
    rng, labels = np.random.default_rng(0), np.zeros(1000, int)
    corpus = Corpus(
        [
            Operation(name, labels, "", lambda: lossless(coloured_frames(labels[:1], 0, 8)) * 1000)
            for name in "ab"
        ]
    )
    features = rng.standard_normal((2000, 96))
    centres = familiarity.of_features(corpus, features, slice(-64, None))["reference"]["centres"]
    assert centres.shape[0] <= 128 and centres.shape[1] == 64
    assert np.linalg.norm(centres, axis=1).max() < 0.8  # One frame's has length 1.
