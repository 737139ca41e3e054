"""The Python interface, kept predictions, several methods, and the report's words and tables."""

import csv
import inspect
import json
import shutil

import numpy as np
import pytest
from helpers import PHASES, SETTINGS, TASK, operation, params, same

import ssst_jax
from ssst_jax.prediction.results import guess_commonest
from ssst_jax.reports.evaluation import report, summary, table_files
from ssst_jax.reports.evaluation.score_tables import Table, interval, spread
from ssst_jax.store.results_folder import ResultsFolder


def timeline(*lengths):
    return ssst_jax.Timeline(PHASES, 1.0, np.eye(3)[np.repeat(np.arange(len(lengths)), lengths)])


def test_signatures_can_be_read_though_some_types_are_imported_on_use():
    model, named = ssst_jax.Recognizer, [getattr(ssst_jax, name) for name in ssst_jax.__all__]
    methods = [model.predict, model.stream, ssst_jax.Stream.push, ssst_jax.Timeline.plot]
    for function in filter(inspect.isfunction, named + methods):
        assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_train_is_the_command_and_keeps_predictions_that_score_alike(
    trained, source, tmp_path, capsys
):
    workdir = shutil.copytree(trained, tmp_path / "w")  # So that there is nothing left to train.
    model = ssst_jax.train(str(source), str(workdir), test_videos=["c"], fps=1, **SETTINGS)
    assert "With labels (2): a, b.\n  Without labels (1): unlabelled." in capsys.readouterr().err
    assert same(params(workdir), params(trained))
    metrics = json.loads((workdir / "metrics.json").read_text())
    for folder, scores in (("predictions", metrics), ("predictions_offline", metrics["offline"])):
        assert (
            ssst_jax.score(source / "c.csv", workdir / folder, PHASES)["strict"] == scores["strict"]
        )
    predicted = model.predict(source / "c.mp4")
    assert (workdir / "predictions/c_pred.csv").read_text() == predicted.to_csv()
    assert "names the right phase" in (workdir / "report.html").read_text()
    with pytest.raises(ssst_jax.UserError, match="no setting 'widht'"):
        ssst_jax.train(source, workdir, widht=4)


def test_new_results_remove_old_predictions_but_not_corrected_ones(trained, tmp_path):
    workdir = shutil.copytree(trained, tmp_path / "w")
    (workdir / "predictions/c_pred.csv").write_text("mine")
    ResultsFolder(workdir).replace({})
    assert [path.name for path in workdir.glob("[pt]*/*.*[vx]")] == ["c_pred.csv"]


def test_timelines_labels_and_files_score_alike(ssst, tmp_path):
    truth, said = timeline(50, 50), timeline(60, 40)
    (labels := tmp_path / "v.csv").write_text(truth.to_csv())
    (tmp_path / "v_pred.csv").write_text(said.to_csv())
    printed = json.loads(ssst("score", "--truth", tmp_path, "--pred", tmp_path, "--json"))
    for sides in (
        (tmp_path, str(tmp_path)),
        (labels, said),
        ({"v": truth}, {"v": said}),
        (ssst_jax.read_labels(labels), tmp_path),
    ):
        assert ssst_jax.score(*sides) == printed
    assert ssst_jax.read_labels(labels).intervals() == truth.intervals()
    assert ssst_jax.score(truth, timeline(50, 40, 10))["strict"]["accuracy"]["mean"] == 90
    with pytest.raises(ssst_jax.UserError, match="which video"):
        ssst_jax.score({"v": truth, "w": truth}, said)
    for pred in (said.ids, []):
        with pytest.raises(ssst_jax.UserError, match="Give paths, timelines"):
            ssst_jax.score(truth, pred)


def test_several_methods_get_paired_intervals_and_tables(ssst, tmp_path):
    for folder, ending, slips in (
        ("truth", "", [0] * 4),
        ("a", "_pred", [5, 15, 25, 35]),
        ("b", "_pred", [3, 13, 23, 33]),
    ):
        (tmp_path / folder).mkdir()
        for name, slip in zip(("x1", "x2", "y1", "y2"), slips, strict=True):
            (tmp_path / folder / f"{name}{ending}.csv").write_text(
                timeline(50 + slip, 50 - slip).to_csv()
            )
    command = (
        "score",
        "--truth",
        tmp_path / "truth",
        "--pred",
        tmp_path / "a",
        "--pred",
        tmp_path / "b",
    )
    assert "+2.0 [+2.0, +2.0]" in ssst(*command, "--out", tmp_path / "out")
    (row,) = csv.DictReader((tmp_path / "out/gain_scores.csv").read_text().splitlines())
    assert (row["method"], row["accuracy"], row["accuracy low"]) == ("b", "2.000", "2.000")
    assert "duration" in (tmp_path / "out/timing_2_scores.csv").read_text()
    by_video, by_group = (
        json.loads(ssst(*command, "--json", *flags))["gain"][str(tmp_path / "b")]["jaccard"]
        for flags in ([], ["--group_by=^(.)"])
    )
    assert by_group["low"] < by_video["low"] < by_video["mean"] == by_group["mean"]


def test_tables_hold_numbers_apart_and_names_as_text():
    table = Table(
        "t", ["model", "f1", "gain"], [["=a_%&", spread(1, 2), interval(-1, -2, 3)]], [("on", 2)]
    )
    assert table_files.csv(table).splitlines() == [
        "model,on f1,on f1 std,on gain,on gain low,on gain high",
        "'=a_%&,1.000,2.000,-1.000,-2.000,3.000",
    ]
    assert r"=a\_\%\& & 1.0 $\pm$ 2.0 & $-$1.0 {[}$-$2.0, +3.0] \\" in table_files.latex(table)


def test_a_plot_marks_the_errors(tmp_path):
    (tmp_path / "v.csv").write_text(timeline(50, 50).to_csv())
    top, bottom = timeline(60, 40).plot(tmp_path / "v.csv").axes
    assert [label.get_text() for label in top.get_yticklabels()] == ["truth", "predicted", "errors"]
    (wrong,) = top.collections[2].get_paths()
    assert set(wrong.vertices[:, 0]) == {50, 60}
    assert bottom.get_xticklabels()[-1].get_text() == "1:40"


def test_a_report_shows_only_its_weakest_videos_in_full(monkeypatch):
    monkeypatch.setattr(report, "_MOST_TIMELINES", 1)
    videos = [operation("good", 0, [(0, 9), (1, 1)]), operation("bad", 0, [(0, 5), (1, 5)])]
    results = guess_commonest(TASK, videos, videos)
    page = report.Report("", "", [], {}, [], {"m": results}, {"Test": videos}, {}, []).render()[
        "report.html"
    ]
    assert "phases of bad" in page and "phases of good" not in page
    assert page.count('class="ribbons"') == 1
    assert (
        summary.weakest_phase(results)
        == "The weakest phase is cut (Jaccard 0%), most often taken for open."
    )
    assert "m (70%)" in summary.baseline_notice({"m": 70, "n": 71}, 70)[0]
