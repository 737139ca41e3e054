"""`ssst features`, and models that learn from features alone."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import PHASES, write_dinov2, write_features

import ssst_jax
from ssst_jax.data.features.folder import FeatureFolder

WITHOUT_VIDEO_LIBRARIES = """
import sys
sys.modules.update(av=None, tensorflow_datasets=None)
from ssst_jax.cli.main import run
flags = "--trainable=head", "--sorter_steps=10", "--test_videos=x1"
sys.exit(
    run(["train", "--features=features", "--workdir=model", *flags])
    or run(["predict", "--model=model", "--out=predictions", "features"])
)
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("features")
    for seed, name in enumerate(["x1", "y1", "y2", "unlabelled"]):
        write_features(root / f"features/{name}.npz", seed, labelled=name != "unlabelled")
    return root


@pytest.fixture(scope="module")
def workdir(root):
    subprocess.run([sys.executable, "-c", WITHOUT_VIDEO_LIBRARIES], cwd=root, check=True)
    return root / "model"


def test_written_features_are_the_prepared_data(ssst, source, prepared, tmp_path):
    flags = "--source", source, "--data_dir", tmp_path / "d", "--out", tmp_path / "f"
    command = "features", *flags, "--encoder", write_dinov2(tmp_path / "encoder")
    assert ssst(*command).split()[0] == str(tmp_path / "f/a.npz")
    videos, features = prepared(source), FeatureFolder(tmp_path / "f")
    assert (features.task.phases, features.task.fps) == (PHASES, 1)
    cached = {path.stem: path for path in (tmp_path / "d/feature_cache").glob("v*/*.npz")}
    for video, own in zip(videos.operations, features.operations, strict=True):
        assert video.name == own.name and np.array_equal(video.labels, own.labels)
        with np.load(cached[video.digest]) as file:
            assert np.array_equal(own.features(), file["features"])
    (tmp_path / "f/b.npz").write_text("mine")
    assert "b.npz: it was edited" in ssst(*command, fails=True)


def test_a_model_predicts_alike_from_files_arrays_and_its_export(ssst, root, workdir, tmp_path):
    assert json.loads((workdir / "metrics.json").read_text())["strict"]["accuracy"]["mean"] > 85
    kept = (workdir / "predictions/x1_pred.csv").read_text()
    assert (root / "predictions/x1_pred.csv").read_text() == kept
    assert len((root / "predictions/phase_durations.csv").read_text().splitlines()) == 5
    ssst("export", "--model", workdir, "--out", tmp_path / "export")
    assert "features of 8 values" in ssst("inspect", tmp_path / "export")
    model, path = ssst_jax.load(tmp_path / "export"), root / "features/x1.npz"
    with np.load(path) as file:
        assert model.predict(path).to_csv() == model.predict(file["features"]).to_csv() == kept


def test_evaluation_leaves_out_what_trained(ssst, root, workdir, tmp_path):
    flags = "--model", workdir, "--features", root / "features", "--out", tmp_path
    assert "the model trained on them: y1, y2." in ssst("evaluate", *flags)
    ours, theirs = (json.loads((each / "metrics.json").read_text()) for each in (tmp_path, workdir))
    assert ours["strict"] == theirs["strict"]


def test_each_mistake_says_what_is_needed(ssst, root, workdir, source, tmp_path):
    features, new = f"--features={root / 'features'}", f"--workdir={tmp_path}"
    np.savez(tmp_path / "narrow.npz", features=np.ones((5, 7)))
    np.savez(tmp_path / "fast.npz", features=np.ones((5, 8)), seconds=np.arange(5) / 2)
    predict = "predict", "--model", workdir, "--out", tmp_path
    for command, message in {
        (*predict, source / "a.mp4"): "8 values per sample at 1 fps",
        (*predict, source): "cannot read video",
        (*predict, tmp_path / "narrow.npz"): "7 values per sample, and those of the model have 8",
        (*predict, tmp_path / "fast.npz"): "rate is 2",
        (*predict, "--overlay", root / "features"): "--overlay needs video",
        ("evaluate", "--model", workdir, "--source", source): "cannot read video",
        ("features", "--model", workdir, "--source", source, "--out", tmp_path): "cannot read",
        ("train", "--init_from", workdir, "--source", source, new): "cannot read video",
        ("train", features, new, "--recipe=paper"): "learns from video",
        ("train", features, new, "--trainable=all"): "needs video",
        ("train", features, new, "--source", source): "Give only one",
    }.items():
        assert message in ssst(*command, fails=True)
    model = ssst_jax.load(workdir)
    with pytest.raises(ssst_jax.UserError, match="rows differ in length"):
        model.predict([[0.0, 1.0], [0.0]])
    for call in (model.stream, lambda: model.predict_frames([]), lambda: model.embed("a.mp4")):
        with pytest.raises(ssst_jax.UserError, match="cannot read video"):
            call()


def test_a_model_of_video_refuses_features(ssst, root):
    model = root / "released"
    shutil.unpack_archive(Path(__file__).parent / "released/96039f9.tar.xz", model, filter="data")
    export = model / "dinov2_export"
    for command in (("predict", root / "features"), ("evaluate", "--features", root / "features")):
        message = ssst(*command, "--model", export, "--out", root / "unused", fails=True)
        assert "needs video, not features" in message


def test_the_example_joins_the_folds_and_the_report(root, tmp_path, monkeypatch):
    compare, trained_on = ssst_jax.compare, []

    def peeking(features, labels, phases, seed):
        trained_on.append(sum((ids >= 0).any() for ids in labels))
        return lambda rows: np.eye(3)[np.full(len(rows), rows[-1].argmax() % 3)]

    def by_position(*_):
        return lambda rows: np.eye(3)[3 * np.arange(len(rows)) // len(rows)]

    def quicker(methods, **keywords):
        keywords |= {"models": [], "folds": 2, "group_by": "^(.)"}
        compare(methods=methods | {"peeking": peeking, "by_position": by_position}, **keywords)

    monkeypatch.setattr(ssst_jax, "compare", quicker)
    monkeypatch.setattr(sys, "argv", ["", str(root / "features"), str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[1] / "examples/own_model.py"), run_name="__main__")
    assert trained_on == [2, 1]
    mine, *_, baseline = json.loads((tmp_path / "comparison.json").read_text())["results"]
    assert mine["strict"]["accuracy"]["mean"] > 20 + baseline["strict"]["accuracy"]["mean"]
    page = (tmp_path / "report.html").read_text()
    assert "A small causal TCN" in page
    assert "answers of peeking changed" in page and "answers of by_position changed" in page
    assert "answers of my_tcn" not in page
    kept = ssst_jax.score(root / "features", tmp_path / "predictions/my_tcn/labelled_all/seed0")
    assert kept["strict"]["accuracy"]["mean"] == pytest.approx(mine["strict"]["accuracy"]["mean"])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"methods": {"mine": lambda *_: lambda rows: rows}}, r"mine gave \[60, 8\]"),
        ({"methods": {"mine": lambda *_: lambda rows: rows[:, :3]}}, "softmax"),
        ({"methods": {"../mine": print}}, "plain name"),
        ({"methods": print}, "functions by name"),
        ({"seeds": np.int64(1), "folds": 9}, "--folds=9"),
        ({"sorter_steps": "10"}, "type int"),
        ({"label_fps": 0}, "0.001 to 1000"),
        ({"dataset": "cholec"}, "choose one of"),
        ({"labelled": 9}, "--labelled=9"),
        ({"workdir": None}, "workdir is required"),
    ],
)
def test_a_mistake_in_python_gets_a_message(root, tmp_path, keywords, message):
    with pytest.raises(ssst_jax.UserError, match=message):
        ssst_jax.compare(**{"features": root / "features", "workdir": tmp_path} | keywords)
