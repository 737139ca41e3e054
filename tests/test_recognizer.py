import json
import shutil

import numpy as np
import pytest
from helpers import PHASES, coloured_frames

import ssst_jax
from ssst_jax.data.config import DataConfig
from ssst_jax.labels import registry
from ssst_jax.labels.timing import to_intervals
from ssst_jax.temporal import chunks
from ssst_jax.workflows.prepare import prepare


@pytest.mark.parametrize("cut", [1, 23, chunks.SIZE, chunks.SIZE + 1, 2 * chunks.SIZE + 9])
def test_no_prediction_changes_when_later_frames_do(model, cut):
    frames = coloured_frames(np.arange(3 * chunks.SIZE) // 5 % 3, seed=0)
    frames[:, :, :16] = 0  # A border, which the changed frames lack.
    changed = np.concatenate([frames[:cut], coloured_frames(np.zeros(25, int), seed=1)])
    before, after = (model.predict_frames(x).probabilities for x in (frames, changed))
    assert np.array_equal(before[:cut], after[:cut])
    assert not np.array_equal(before[cut], after[cut])


def test_a_file_is_labelled_as_its_prepared_frames_are(model, source):
    timeline = model.predict(source / "c.mp4")
    prepared = prepare(DataConfig(source)).operations[2]
    expected = model.predict_jpegs(prepared.jpegs())
    assert np.array_equal(timeline.probabilities, expected.probabilities)
    assert (model.phases, model.fps) == (PHASES, 1)
    assert timeline.times.tolist() == list(range(72))
    assert timeline.phases[[15, 40, 55, 70]].tolist() == ["cut", "open", "close", "cut"]


@pytest.mark.parametrize("offline", [False, True])
def test_predict_then_score_agrees_with_train(ssst, either, source, tmp_path, offline):
    ssst("predict", "--model", either, "--out", tmp_path, f"--offline={offline}", source / "c.mp4")
    assert (tmp_path / "c_pred.csv").read_text().startswith("start,end,phase\n0,")
    shutil.copy(source / "c.csv", tmp_path)
    scored = json.loads(ssst("score", "--truth", tmp_path, "--pred", tmp_path, "--json"))
    metrics = json.loads((either / "metrics.json").read_text())
    assert scored["strict"] == (metrics["offline"] if offline else metrics)["strict"]


def test_offline_predictions_use_later_frames(model):
    frames = coloured_frames(np.arange(30) // 10, seed=0)
    before, after = (
        model.predict_frames(x, offline=True).probabilities for x in (frames, frames[:11])
    )
    assert not np.array_equal(before[10], after[10])
    assert before.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_no_frames_give_an_empty_timeline(model):
    assert model.predict_frames([], offline=True).probabilities.shape == (0, 3)


def test_embeddings_are_of_one_frame_each(model, source):
    embeddings = model.embed(source / "c.mp4")
    assert (len(embeddings), embeddings.dtype) == (72, np.float32)
    frames = [rgb for _, rgb in ssst_jax.read_frames(source / "c.mp4")]
    assert model.embed(frames[25:26])[0] == pytest.approx(embeddings[25], abs=1e-5)
    near, far = (np.linalg.norm(embeddings[0] - embeddings[other]) for other in (1, 29))
    assert near < far
    assert model.embed([]).shape == (0, embeddings.shape[1])


def test_names_stay_text_in_a_spreadsheet_and_read_back():
    names = ("=SUM(A1)", 'cut, "deep"')
    text = ssst_jax.Timeline(names, 0.5, np.eye(2)).to_csv()
    assert text.splitlines()[1] == "0,2,'=SUM(A1)"
    intervals = to_intervals(registry.read("x.csv", text.encode()), names, lambda seconds: seconds)
    assert intervals.at(np.arange(5)).tolist() == [0, 0, 1, 1, -1]


def test_loading_what_is_no_model_says_so(tmp_path):
    with pytest.raises(ssst_jax.UserError, match="no classifier checkpoint"):
        ssst_jax.load(tmp_path)
