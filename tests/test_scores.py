import json
from pathlib import Path

import numpy as np
import pytest

from ssst_jax.labels.phases import CHOLEC80
from ssst_jax.scores.metrics import Labelling, score

CASES = sorted((Path(__file__).parent / "data").glob("synthetic_*.json"))


def per_frame(path, ids, step=1):
    path.parent.mkdir(exist_ok=True)
    path.write_text("Frame\tPhase\n" + "".join(f"{step * i}\t{k}\n" for i, k in enumerate(ids)))


@pytest.fixture
def scored(ssst, tmp_path):
    """Scores the tables in tmp_path, given as {file name: text} or already written."""

    def call(files, *flags, fails=False):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        output = ssst(
            "score", "--truth", tmp_path, "--pred", tmp_path, "--json", *flags, fails=fails
        )
        return output if fails else json.loads(output)

    return call


def assert_close(got, expected):
    np.testing.assert_allclose(np.array(got, float), np.array(expected, float), rtol=0, atol=1e-6)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
@pytest.mark.parametrize("step", [1, 25])
def test_every_protocol_matches_the_reference(scored, tmp_path, path, step):
    case = json.loads(path.read_text())
    for video in case["videos"]:
        for side, suffix in (("gt", "-phase"), ("pred", "_pred")):
            ids = np.repeat(*zip(*video[side], strict=True))
            per_frame(tmp_path / f"{video['name']}{suffix}.txt", ids, step)
    phases = {7: "cholec80", 8: "m2cai16"}[case["num_phases"]]
    result = scored({}, f"--phases={phases}", *(["--label_fps=1"] if step == 1 else []))
    for protocol in ("strict", "relaxed_official", "relaxed_corrected"):
        ours, reference = result[protocol], case[protocol]
        for name, value in reference["summary"].items():
            metric, statistic = name.split("_")
            assert_close(ours[metric][statistic], value)
        for metric, values in reference["per_phase"].items():
            assert_close(list(ours[metric]["per_phase"].values()), values)
        for metric, values in reference["per_video"].items():
            rows = [ours[metric]["per_video"][video["name"]] for video in case["videos"]]
            assert_close([list(r.values()) if isinstance(r, dict) else r for r in rows], values)


def test_f1_edit_and_confusion_by_hand():
    truth, predicted = np.array([0, 0, 0, -1, 1, 1, 2]), np.array([0, 1, 0, 2, 1, 1, 1])
    scores = score({"v": Labelling(truth, predicted, 1)}, ("a", "b", "c"), order_known=False)
    assert_close(scores.strict.per_phase("f1"), [80, 400 / 6, 0])
    assert scores.strict.summary("edit")[0] == 50  # a b a b against a b c
    assert scores.confusion.tolist() == [[2, 1, 0], [0, 2, 0], [0, 1, 0]]
    assert list(scores.protocols) == ["strict"]


@pytest.mark.parametrize("fps", [0.5, 1, 25])
def test_the_relaxed_window_is_ten_seconds_at_any_rate(fps):
    seconds = np.arange(100 * fps) / fps
    video = Labelling((seconds >= 50).astype(int), (seconds >= 80).astype(int), fps)
    protocols = score({"v": video}, CHOLEC80, order_known=True).protocols
    assert_close([p.summary("accuracy")[0] for p in protocols.values()], [70, 80, 80])


TRUTH = {"v.csv": "start,end,phase\n0,50,a\n50,100,b\n"}


@pytest.mark.parametrize(
    "prediction",
    [
        "start,end,phase\n0,60,a\n60,95,b",
        "start,end,phase\n0,60,a\n60,300,b",
        "start,phase\n0,A\n1:00,B",
        "frame,phase\n" + "".join(f"{25 * t},{'ab'[t >= 60]}\n" for t in range(97)),
    ],
)
def test_any_table_can_be_the_prediction(scored, prediction):
    assert scored(TRUTH | {"v_pred.csv": prediction})["strict"]["accuracy"]["mean"] == 90


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no prediction for v"),
        ({"v_pred.csv": "start,end,phase\n0,94,a"}, "predicts nothing at 99 s"),
        ({"v_pred.csv": "start,end,phase\n0,40,a\n42,100,b"}, "predicts nothing at 40 s"),
        ({"v_pred.csv": "start,end,phase\n0,100,z"}, "row 2: 'z' is not one of the phases"),
        ({"v_pred.csv": "start,end,phase\n0,2500,a"}, "Give both in the same unit"),
        ({"v_pred.csv": "start,end,phase\n0,100,1"}, "--phases"),
        ({"v_pred.csv": "frame,phase\n0,a\n1,a\n2,b"}, "--label_fps"),
    ],
)
def test_a_missing_or_unclear_prediction_is_an_error(scored, files, message):
    assert message in scored(TRUTH | files, fails=True)


def test_the_interval_table_is_preferred_and_other_files_are_passed_over(scored):
    others = {"v_pred.txt": "junk", "v_timestamp.txt": "junk", "README.txt": "", "v.mp4": ""}
    result = scored(TRUTH | others | {"v_pred.csv": TRUTH["v.csv"]})
    assert result["strict"]["accuracy"]["mean"] == 100


def test_tables_of_one_length_are_compared_row_by_row(scored, tmp_path):
    per_frame(tmp_path / "v.txt", [0, 0, 1, 1], step=25)
    per_frame(tmp_path / "v_pred.txt", [0, 1, 1, 1])
    assert scored({})["strict"]["accuracy"]["mean"] == 75
