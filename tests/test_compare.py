import json

import pytest
from helpers import DINOV2, PHASES, SMALL, checkpoint, same

import ssst_jax
from ssst_jax.cli.main import run
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.training import loop


def test_rows_with_a_frozen_encoder_do_not_share_the_tuned_one():
    rows = DINOV2.ablations(Dinov2Config()).values()
    tuned, frozen = (
        {row.pretraining["encoder"] for row in rows if ("trainable" in row.settings) == own}
        for own in (False, True)
    )
    assert frozen
    assert not tuned & frozen


@pytest.fixture(scope="module")
def command(source, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("compare")
    flags = [f"--source={source}", *SMALL, "--classifier_steps=20", f"--workdir={workdir}"]
    return ["compare", *flags], workdir


def test_models_share_stages_and_a_second_run_trains_nothing(command, monkeypatch, ssst, source):
    arguments, workdir = command
    assert run([*arguments, "--folds=2"]) == 0
    fold = workdir / "fold1/seed0"
    gan = checkpoint(fold, "gan").params()
    models = {path.name: checkpoint(path).params() for path in (fold / "labelled_all").iterdir()}
    sharing = {name for name, params in models.items() if same(params["encoder"], gan["encoder"])}
    assert sharing == {"spatio_temporal", "spatial"}
    assert "lstm" not in models["spatial"]
    assert not same(models["cnn_lstm"]["encoder"], models["random"]["encoder"])
    assert models["random"]["lstm"]["recurrent"].std() == pytest.approx(0.01, rel=0.2)
    assert not models["random"]["encoder"]["bias0"].any()

    before = json.loads((workdir / "comparison.json").read_text())
    rows = {row["model"]: row for row in before["results"]}
    assert sorted(rows["spatial"]["seeds"]["0"]["strict"]["accuracy"]["per_video"]) == list("abc")
    accuracy = {name: row["strict"]["accuracy"]["mean"] for name, row in rows.items()}
    gain = rows["commonest_phase"]["gain"]["accuracy"]["mean"]
    assert gain == pytest.approx(accuracy["commonest_phase"] - accuracy["random"])
    kept = ssst_jax.score(source, workdir / "predictions/spatial/labelled_all/seed0", PHASES)
    for metric in ("accuracy", "jaccard", "edit"):
        expected = rows["spatial"]["seeds"]["0"]["strict"][metric]["mean"]
        assert kept["strict"][metric]["mean"] == pytest.approx(expected)
    monkeypatch.delattr(loop, "train")
    assert "Gain over random" in ssst(*arguments, "--folds=2")
    assert json.loads((workdir / "comparison.json").read_text()) == before
    assert "Give --recipe=paper" in ssst(*arguments, "--folds=2", "--recipe=dinov2", fails=True)


def test_seeds_and_label_counts_give_a_curve(command, ssst, tmp_path):
    flags = [f"--workdir={tmp_path}", "--seeds=0,1", "--labelled=1,2", "--models=spatial"]
    ssst(*command[0], *flags)
    rows = json.loads((tmp_path / "comparison.json").read_text())["results"]
    assert [(row["labelled"], list(row["seeds"])) for row in rows if row["model"] == "spatial"] == [
        (2, ["0", "1"]),
        (1, ["0", "1"]),
    ]
    assert len(list(tmp_path.glob("**/gan"))) == 2
    assert "labelled training videos" in (tmp_path / "figures/labelled.svg").read_text()
