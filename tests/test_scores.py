import json
from pathlib import Path

import numpy as np
import pytest

from ssst_jax.labels.phases import CHOLEC80
from ssst_jax.scores.labelling import Labelling
from ssst_jax.scores.metrics import score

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
        ({"v_pred.csv": "start,end,phase\n0,2500,a"}, "add a row with no phase that reaches 2500"),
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


def starts(*rows):
    return "start,phase\n" + "\n".join(rows)


WHOLE = "start,end,phase\n0,700,a\n700,1800,b"


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (starts("0,a", "11.2,b", "29.5,"), "minutes"),
        (starts("0,a", "11.2,b"), "minutes"),
        ("start,end,phase\n0,11.2,a\n11.2,30,b", "minutes"),
        (starts("9:15,a", "9:26,b"), "times of day"),
        (starts("09:15:00,a", "09:26:40,b", "09:45:00,"), "times of day"),
        (starts("00:00:00,a", "11:13:00,b", "29:59:00,"), "Excel"),
        (starts("0,a", "17501,b", "45000,"), "frame numbers"),
    ],
)
@pytest.mark.parametrize("files", [("v.csv", "v_pred.csv"), ("v_pred.csv", "v.csv")])
def test_the_file_in_other_units_is_the_one_blamed(scored, faulty, cause, files):
    message = scored(dict(zip(files, (faulty, WHOLE), strict=True)), fails=True)
    assert f"{files[0]}, row" in message and cause in message


@pytest.mark.parametrize("end", ["0,650,a", "0,700,a", "0,702,a", "0,700,a\n700,1800,"])
def test_a_prediction_must_reach_into_an_open_last_phase(scored, end):
    files = {"v.csv": starts("0,a", "700,b"), "v_pred.csv": f"start,end,phase\n{end}"}
    assert "Predict the whole video" in scored(files, fails=True)


def test_an_open_last_phase_ends_with_the_prediction(scored):
    files = {"v.csv": starts("0,a", "50,b"), "v_pred.csv": starts("0,a", "60,b", "100,")}
    assert scored(files)["strict"]["accuracy"]["mean"] == 90


def test_an_open_last_phase_may_fill_nearly_all_the_time(scored):
    files = {"v.csv": starts("0,a", "20,b"), "v_pred.csv": starts("0,a", "80,b", "600,")}
    assert scored(files)["strict"]["accuracy"]["mean"] == 90


def test_a_timecode_from_one_hour_is_refused_against_an_open_prediction(scored):
    truth = "start,end,phase\n1:00:00,1:10:00,a\n1:10:00,1:30:00,b"
    assert "timecode" in scored({"v.csv": truth, "v_pred.csv": starts("0,a", "600,b")}, fails=True)


@pytest.mark.parametrize("names", ["ab", "01"])
def test_a_copy_of_the_truth_is_not_scored_beside_the_prediction(scored, names):
    def table(phases, heading="note", cells="    "):
        rows = (f"{25 * t},{names[k]},{cells[t]}\n" for t, k in enumerate(phases))
        return f"frame,phase,{heading}\n" + "".join(rows)

    true = [0, 0, 1, 1]
    for ids in ("0111", "0000", "aabz" if names == "ab" else "0017"):
        files = {"v.csv": table(true), "v_pred.csv": table(true, "TeCNO", ids)}
        assert "'TeCNO' may hold phases too" in scored(files, fails=True)
    for truth, prediction, accuracy in (
        (table(true), table([0, 1, 1, 1], "hook", "0100"), 75),
        (table(true, "hook", "0100"), table(true, "hook", "0100"), 100),
        (table(true), table(true, "row", "1234"), 100),
        (table(true), table(true, "video", "7777"), 100),
    ):
        result = scored({"v.csv": truth, "v_pred.csv": prediction})
        assert result["strict"]["accuracy"]["mean"] == accuracy


def test_as_many_rows_of_other_frames_are_not_the_same_samples(scored):
    truth, prediction = ([0, 25, 50, 500, 525], [0, 25, 50, 75, 100])
    files = {
        name: "frame,phase\n" + "".join(f"{frame},a\n" for frame in frames)
        for name, frames in (("v.csv", truth), ("v_pred.csv", prediction))
    }
    assert "predicts nothing at 20 s" in scored(files, fails=True)


@pytest.mark.parametrize(
    ("truth", "prediction", "flags", "blamed"),
    [
        ([1, 2, 3, 3], [0, 1, 2, 2], [], "v.txt"),
        ([0, 0, 1, 2], [1, 1, 2, 2], [], "v_pred.txt"),
        ("aabc", [1, 1, 2, 2], ["--phases=a,b,c"], "v_pred.txt"),
        ("abcc", [1, 2, 3, 3], ["--phases=a,b,c"], "v_pred.txt"),
        (CHOLEC80[:4], [1, 2, 3, 4], [], "v_pred.txt"),
        ([1, 2, 3, 4, 5], [1, 1, 2, 3, 4], [], "v.txt"),
    ],
)
def test_ids_that_count_from_one_on_one_side(scored, tmp_path, truth, prediction, flags, blamed):
    per_frame(tmp_path / "v.txt", truth, step=25)
    per_frame(tmp_path / "v_pred.txt", prediction, step=25)
    assert "count from 1" in scored({}, *flags, fails=True).partition(blamed)[2]


@pytest.mark.parametrize(
    ("truth", "prediction", "accuracy"),
    [([1, 2, 3, 3], [1, 2, 2, 3], 75), ([0, 1, 2, 2], [1, 1, 2, 2], 75), ([0] * 4, [1] * 4, 0)],
)
def test_wrong_ids_are_only_wrong_answers(scored, tmp_path, truth, prediction, accuracy):
    per_frame(tmp_path / "v.txt", truth, step=25)
    per_frame(tmp_path / "v_pred.txt", prediction, step=25)
    assert scored({})["strict"]["accuracy"]["mean"] == accuracy


@pytest.mark.parametrize(
    ("order", "seconds", "why"),
    [
        ([0, 1, 2, 3], 5, "last only 5 s"),
        ([0, 1, 2, 3], 20, "last only 20 s"),
        ([0, 1, 2, 3], [600, 4, 4, 4], "last only 4 s"),
        ([0, 1, 2] * 3, 60, "keep recurring"),
        ([3, 2, 1, 0], 60, "order in which they are listed"),
    ],
)
def test_relaxed_scores_need_long_phases_in_a_sequence(order, seconds, why):
    truth = np.repeat(order, seconds).repeat(5)
    scores = score({"v": Labelling(truth, truth, 5)}, tuple("abcd"), order_known=True)
    assert list(scores.protocols) == ["strict"]
    assert why in scores.to_json()["why_not_relaxed"]


def test_the_order_is_asked_for_only_where_it_would_help(ssst, tmp_path):
    for seconds, asked in ((5, False), (50, True)):
        for name in ("v.txt", "v_pred.txt"):
            per_frame(tmp_path / name, "a" * seconds + "b" * seconds, step=25)
        assert ("--phases" in ssst("score", "--truth", tmp_path, "--pred", tmp_path)) == asked


def test_the_rate_is_stated(ssst, scored, tmp_path):
    for name in ("v.txt", "v_pred.txt"):
        per_frame(tmp_path / name, [0] * 300 + [1] * 300)
    flags = "--label_fps=5", "--phases=a,b"
    result = scored({}, *flags)
    assert result["fps"] == 5 and "relaxed_official" in result
    assert "sampled at 5 fps" in ssst("score", "--truth", tmp_path, "--pred", tmp_path, *flags)
    result = scored({"w.csv": WHOLE, "w_pred.csv": WHOLE}, *flags)
    assert (result["fps"], result["fps_per_video"]) == (None, {"v": 5, "w": 1})
