"""What each release stored still opens, predicts the same, evaluates, resumes and adapts."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import checkpoint, params, same
from jax.flatten_util import ravel_pytree

import ssst_jax
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.store import migrations

ARCHIVES = sorted(Path(__file__).with_name("released").glob("*.tar.xz"))
MODELS = ["paper", "paper_export", "dinov2", "dinov2_export", "tuned", "comparison"]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def release(request, tmp_path, monkeypatch):
    """Unpacks a release into the current folder. Gives its `commands` and its `models`' paths."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("about.json").read_text())


def assert_predicts_as_released(path, name, tolerance=1e-4):
    model = ssst_jax.load(path)
    with np.load("probabilities.npz") as released:
        for mode in ("online", "offline"):
            found = model.predict("source/c.mp4", offline=mode == "offline").probabilities
            assert found == pytest.approx(released[f"{name} {mode}"], abs=tolerance), mode


def accuracies(folder):
    metrics = json.loads(Path(folder, "metrics.json").read_text())
    return [each["strict"]["accuracy"]["mean"] for each in (metrics, metrics["offline"])]


def test_the_prepared_data_opens_here_and_in_tfds(release):
    (build,) = Path("data").glob("folder/*/1.0.0")
    data = PreparedData(build)
    assert data.task.phases == ("open", "cut", "close")
    assert [len(list(op.jpegs())) for op in data.operations] == [28, 25, 72, 22]
    assert data.operations[0].labels.tolist() == [0] * 8 + [1] * 14 + [2] * 6
    assert tfds.data_source("folder", data_dir="data", split="train")[8]["phase"] == 1


@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_the_same(release, name):
    assert_predicts_as_released(release["models"][name], name)


@pytest.mark.parametrize("recipe", ["paper", "dinov2"])
def test_a_new_export_predicts_the_same_from_its_own_constants(ssst, release, recipe):
    ssst("export", "--model", recipe, "--out=new")
    assert checkpoint("new").format_version == migrations.FORMAT_VERSION
    assert_predicts_as_released("new", recipe)


@pytest.mark.parametrize(
    ("recipe", "constant"),
    [
        *(("dinov2", name) for name in ("effective_samples", "offset_lifetime", "weight", "floor")),
        *(("paper", name) for name in ("degrees_of_freedom", "emission_scale", "lag_power")),
        ("dinov2", "norm_epsilon"),
    ],
)
def test_predictions_follow_the_stored_constants(ssst, release, recipe, constant):
    ssst("export", "--model", recipe, "--out=new")
    metadata = Path("new/_CHECKPOINT_METADATA")
    metadata.write_text(
        re.sub(rf'"{constant}": [-.e\d]+', f'"{constant}": 1', metadata.read_text())
    )
    with pytest.raises(AssertionError):
        assert_predicts_as_released("new", recipe)


@pytest.mark.parametrize("recipe", ["paper", "dinov2"])
def test_a_model_scores_the_same_and_its_old_results_are_kept(ssst, release, recipe):
    expected, report = accuracies(recipe), Path(recipe, "report.html").read_text()
    ssst("predict", "--model", recipe, "--out", recipe, "source/a.mp4")
    ssst("evaluate", "--model", recipe)
    assert accuracies(recipe) == expected
    assert Path(recipe, "results.superseded1/report.html").read_text() == report
    other = ["--model", f"{recipe}_export", "--data_dir=data", "--out=out"]
    assert "trained on them: a, b." in ssst("evaluate", *other)
    assert accuracies("out") == expected
    assert json.loads(ssst("inspect", f"{recipe}_export", "--json"))["format_version"] == 1


@pytest.mark.parametrize("name", ["paper", "dinov2"])
def test_a_run_resumes_to_the_same_end(ssst, release, name):
    expected, halfway = params(name), params(f"{name}/classifier/checkpoints/20")
    shutil.rmtree(f"{name}/classifier/checkpoints/40")
    ssst(*release["commands"][name].split(), "--workdir", name)
    found, expected, halfway = (ravel_pytree(each)[0] for each in (params(name), expected, halfway))
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected - halfway)
    assert not list(Path(name).glob("[cse]*.superseded*"))
    assert_predicts_as_released(name, name, tolerance=1e-2)


def test_a_run_that_tuned_in_place_trains_no_further_and_loses_nothing(ssst, release):
    command = [*release["commands"]["tuned"].split(), "--workdir=tuned", "--classifier_steps=50"]
    assert "tuned in place" in ssst(*command, "--encoder_learning_rate=2e-5", fails=True)
    assert_predicts_as_released("tuned", "tuned")


def test_a_comparison_grows_from_its_prepared_data_and_cached_features(ssst, release, monkeypatch):
    monkeypatch.delattr("ssst_jax.encoders.runner.Runner.each")
    command = release["commands"]["comparison"].replace("--source=source", "").split()
    ssst(*command, "--workdir=comparison", "--models=no_memory,dinov2", "--notcn")
    added = params("comparison/fold1/seed0/labelled_all/dinov2")
    assert same(added["ranker"], params(release["models"]["comparison"])["ranker"])


@pytest.mark.parametrize("name", ["paper_export", "dinov2"])
def test_a_model_adapts(ssst, release, name):
    flags = ["train", "--init_from", name, "--data_dir=data", "--batch_size=8", "--workdir=new"]
    assert "was trained on a" in ssst(*flags, "--test_videos=a", fails=True)
    ssst(*flags, "--test_videos=c", "--classifier_steps=40", "--prior", "--precision=float32")
    assert same(params("new")["encoder"], params(name)["encoder"])
    assert accuracies("new")[0] > accuracies(name.removesuffix("_export"))[0] - 10


def test_a_later_format_is_refused(release):
    metadata = Path("paper_export/_CHECKPOINT_METADATA")
    metadata.write_text(metadata.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(ssst_jax.UserError, match="newer ssst-jax"):
        ssst_jax.load("paper_export")
