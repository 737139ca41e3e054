"""`score` on label files as data sets and tools name them, and count in them."""

import json

import pytest
import tool_helpers as tools

from ssst_jax.labels import registry
from ssst_jax.runtime.errors import UserError
from ssst_jax.workflows.score import score


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def intervals(*rows):
    return "start,end,phase\n" + "".join(f"{a},{b},{phase}\n" for a, b, phase in rows)


def accuracies(truth, pred, **options):
    return score(truth, pred, **options)["strict"]["accuracy"]["per_video"]


def test_a_videos_suffix_in_a_name_is_passed_over(tmp_path):
    phases = [{"start": 0, "end": 20_000, "label_name": "preparation"}]
    table = intervals((0, 20, "preparation"))
    files = {"BBP01.mp4.json": json.dumps({"phases": phases}), "op.MP4.csv": table}
    write(tmp_path, files | {"BBP01_pred.csv": table, "op_pred.csv": table})
    assert accuracies(tmp_path, tmp_path) == {"BBP01": 100, "op": 100}


@pytest.mark.parametrize("best", ["", "_capture2", "_capture1"])
def test_jigsaws_takes_a_trials_prediction_or_an_eyes(tmp_path, best):
    truth = {
        "transcriptions/Suturing_B001.txt": "61 300 G1 \n301 660 G5 \n",
        "kinematics/AllGestures/Suturing_B001.txt": "0.1 0.2 0.3 0.4\n",
        "meta_file_Suturing.txt": "Suturing_B001\tN\t13\n",
    }
    pred = {"Suturing_B001_capture1_pred.csv": intervals((0, 25, "G5"))}
    pred[f"Suturing_B001{best}_pred.csv"] = intervals((0, 10, "G1"), (10, 21, "G5"), (21, 25, "G9"))
    found = accuracies(write(tmp_path / "t", truth), write(tmp_path / "p", pred))
    assert found == {"Suturing_B001": 95}


def test_cataract101_and_autolaparo_count_as_in_prepare(tmp_path):
    truth = {
        "annotations.csv": "VideoID;FrameNo;Phase\n269;50;1\n269;250;2\n",
        "videos.csv": "VideoID;Frames;FPS;Surgeon\n269;500;25;4\n",
        "phases.csv": "Phase;Meaning\n1;Incision\n2;Rhexis\n",
        "label_01.txt": "Frame\tPhase\n" + "".join(f"{n + 1}\t{6 + n // 10}\n" for n in range(20)),
    }
    pred = {
        "case_269_pred.csv": intervals((0, 10, "Incision"), (10, 20, "Rhexis")),
        "01_pred.csv": intervals((0, 10, "Suturing"), (10, 20, "Washing")),
    }
    found = accuracies(write(tmp_path / "t", truth), write(tmp_path / "p", pred))
    assert found == {"case_269": 100, "01": 100}


def test_label_studios_rate_is_not_taken_for_the_videos(tmp_path):
    at_24 = [(0, 96, "a"), (96, 192, "b")]  # 100 s each, as the helper counts 25 frames a second.
    rows = "frame,phase\n" + "".join(f"{n},{'ab'[n // 2500]}\n" for n in range(5000))
    write(tmp_path, {"v.json": tools.label_studio({"main": at_24}), "v.csv": rows})
    sides = tmp_path / "v.json", tmp_path / "v.csv"
    for truth, pred in (sides, sides[::-1]):
        with pytest.raises(UserError, match="--pred_fps"):
            score(truth, pred, label_fps=24)
    assert accuracies(*sides, label_fps=24, pred_fps=25) == {"v": 100}
    assert accuracies(*sides[::-1], label_fps=25, pred_fps=24) == {"v": 100}


def test_an_overlap_is_placed_as_label_studio_numbers_frames():
    export = tools.label_studio({"main": [(0, 2, "a"), (1, 3, "b")]})
    with pytest.raises(UserError, match=r"overlap from frame 26\. .* export again"):
        registry.read("v.json", export.encode())


def test_label_studios_rate_is_not_taken_for_another_videos(tmp_path):
    table = intervals((0, 20, "a"))
    files = {"v.json": tools.label_studio({"main": [(0, 19, "a")]}), "v_pred.csv": table}
    write(tmp_path, files | {"w.csv": "start_frame,end_frame,phase\n0,500,a", "w_pred.csv": table})
    with pytest.raises(UserError, match="Score these videos apart"):
        score(tmp_path, tmp_path, label_fps=24)
