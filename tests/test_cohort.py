"""The table and the page over a folder's predictions, and clips of one phase."""

import csv
import dataclasses
import shutil
from fractions import Fraction

import numpy as np
from helpers import checkpoint, frame_number, numbered_frames, write_video

import ssst_jax
from ssst_jax.prediction.known_errors import KnownErrors
from ssst_jax.reports.cohort import durations, page, unusual
from ssst_jax.reports.cohort.case import Case
from ssst_jax.temporal.errors import out_of_fold_errors
from ssst_jax.workflows.clips import clips

PHASES = tuple("abcd")


def case(name, script):
    """From text such as `a10 b20`, of each segment's phase and seconds."""
    ends = np.cumsum([int(word[1:]) for word in script.split()]).tolist()
    spans = zip([0, *ends], ends, (word[0] for word in script.split()), strict=False)
    return Case(name, ends[-1], PHASES, list(spans), 0.0, "online", 1)


def rows(folder):
    text = (folder / "phase_durations.csv").read_text()
    return {row["video"]: row for row in csv.DictReader(text.splitlines())}


def test_only_the_unusual_cases_are_called_so():
    scripts = {
        "a20 b50 c30": [],
        "a25 b60 c20": [],
        "a30 b25 c1 b25 c30": [],  # Flicker.
        "a20 b70 c25": [],
        "a20 c30": ["b missing"],
        "a20 b30 c30 b20": ["b repeated"],
        "a20 b50 c300": ["c very long"],
        "a20 c30 b50": ["out of order: c before b"],
    }
    found = unusual.findings([case(script, script) for script in scripts], PHASES)
    assert dict(zip(scripts, found, strict=True)) == scripts


def test_what_a_fifth_of_a_large_cohort_does_is_not_unusual():
    common = ["a9 b9 c9"] * 20 + ["b9 c9", "a9 c9 b9", "a9 b9 a9 c9"] * 10
    found = unusual.findings([case("", script) for script in [*common, "a9 c9"]], PHASES)
    assert found == [[]] * 50 + [["b missing"]]


def test_gestures_that_always_recur_are_not_unusual():
    cases = [case(str(n), "a5 b5 c5 d5 " * n) for n in (3, 4, 4, 5)]
    assert not any(unusual.findings(cases, PHASES))


def test_later_runs_add_to_the_cohort_and_it_follows_corrections(ssst, trained, source, tmp_path):
    predict = "predict", "--model", trained, "--out", tmp_path
    ssst(*predict, source / "c.mp4", source / "b.mp4")
    timeline = ssst_jax.load(trained).predict(source / "c.mp4")
    assert list(found := rows(tmp_path)["c"])[:4] == ["video", "open", "cut", "close"]
    assert [float(found[name]) for name in timeline.names] == np.bincount(timeline.ids).tolist()
    assert (found["mode"], found["unfamiliar_share"]) == ("online", "0")
    (tmp_path / "c_pred.csv").write_text("start,end,phase\n0,70,cut\n70,72,open\n")
    (tmp_path / "b_pred.csv").unlink()
    ssst(*predict, "--offline", source / "a.mp4")
    found = rows(tmp_path)
    assert {name: row["mode"] for name, row in found.items()} == {"a": "offline", "c": "corrected"}
    assert [found["c"][key] for key in ("cut", "close", "order")] == ["70", "0", "cut > open"]
    index = (tmp_path / "index.html").read_text()
    assert 'href="c_review.html"' in index and "typical error, offline" in index

    (tmp_path / "index.html").write_text("mine")
    ssst(*predict, source / "b.mp4")
    assert (tmp_path / "index.html").read_text() == "mine" and "b" in rows(tmp_path)


def test_a_models_own_errors_reach_the_page(trained):
    truth, sparse = np.repeat([0, 1], [60, 40]), np.repeat([1, -1], [10, 90])
    said = {"online": [np.zeros(100, int)] * 2, "offline": [np.repeat([0, 1], [70, 30])] * 2}
    stored = out_of_fold_errors(said, [truth, sparse], phase_count=3, fps=0.5)
    errors = KnownErrors.of(checkpoint(trained), stored)
    assert errors.by_mode["offline"]["cut"] == (20, 25, 0, 1)
    one = Case("v", 9, ("open", "cut", "close"), [(0, 9, "open")], 0.0, "online", 1)
    text = page.page("", [one], one.phases, [[]], 1, errors)
    assert all(part in text for part in ("1:20 (100%)", "missed in 1 of 1", "out of fold"))


def test_names_stay_text():
    one = dataclasses.replace(case("javascript:<img src=x>", "a5"), phases=("a", "=<b>"))
    text = page.page(
        "<i>", [one], one.phases, found := unusual.findings([one], one.phases), 1, None
    )
    assert not any(part in text for part in ("<img", "<b>", "<i>", 'href="javascript:'))
    assert durations.table([one], one.phases, found).count("'=<b>") == 2


def test_a_clip_joins_a_phases_frames_on_their_own_clock(ssst, tmp_path):
    stamps = [*range(20), *range(20, 80, 2)]  # Ten frames a second, and then five.
    write_video(tmp_path / "v.mkv", numbered_frames(50), 10, stamps=stamps, tick=Fraction(1, 10))
    shutil.copy(tmp_path / "v.mkv", tmp_path / "w.mkv")
    (tmp_path / "v_pred.csv").write_text("start,phase\n0,a\n1,b/c\n1.5,a\n4.1,b/c\n5,a")
    (tmp_path / "w_pred.csv").write_text("start,end,phase\n0,8,a")
    command = "clips", "--pred", tmp_path, "--source", tmp_path, "--out", tmp_path
    for _ in range(2):  # The first run's clip is no recording for the second.
        assert ssst(*command, "--phase=B/C") == f"{tmp_path}/v_b_c_phaseclip.mp4\n"
    frames = ssst_jax.read_frames(tmp_path / "v_b_c_phaseclip.mp4", fps=10)
    expected = [10, 11, 12, 13, 14, 30, 31, 31, 32, 32, 33, 33, 34, 34]
    assert [frame_number(rgb) for _, rgb in frames] == expected
    assert "Choose from a, b/c" in ssst(*command, "--phase=d", fails=True)
    (tmp_path / "w_pred.csv").write_text("start,end,phase\n0,80,a\n80,90,d")
    assert "ends before its d starts" in ssst(*command, "--phase=d", fails=True)
    assert not list(tmp_path.glob("w_*.mp4"))


def test_a_clip_names_the_segments_that_its_video_lacks(tmp_path, capsys):
    write_video(tmp_path / "v.mp4", numbered_frames(50), 10)
    (tmp_path / "v_pred.csv").write_text("start,phase\n0,a\n1,b\n9,a")
    assert len(list(clips(tmp_path, tmp_path, "a", tmp_path))) == 1
    assert "ends at 0:05, so the clip lacks what starts at 0:09" in capsys.readouterr().err
