import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from etils import epath
from helpers import PHASES, checkpoint, params, same, write_operation

import ssst_jax
from ssst_jax.cli.main import run
from ssst_jax.store.checkpoint import Checkpoint


@pytest.fixture(scope="module")
def exported(either, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    workdir = shutil.copytree(either, folder / "w")
    assert run(["export", f"--model={workdir}", f"--out={folder / 'model'}"]) == 0
    shutil.rmtree(workdir)
    return folder / "model"


def test_an_export_stands_alone_and_names_no_video(exported, either, source):
    ours, theirs = (ssst_jax.load(p).predict(source / "c.mp4", True) for p in (exported, either))
    assert np.array_equal(ours.probabilities, theirs.probabilities)
    assert [path.name for path in exported.iterdir() if path.is_dir()] == ["params"]
    metadata = (exported / "_CHECKPOINT_METADATA").read_text()
    assert "unlabelled" not in metadata
    assert str(exported.parents[1]) not in metadata


def test_an_export_replaces_nothing(ssst, trained, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt"):
        assert "left as it is" in ssst("export", "--model", trained, "--out", out, fails=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_an_export_is_scored_only_on_videos_that_it_has_not_seen(ssst, exported, source, tmp_path):
    assert "--source" in ssst("evaluate", "--model", exported, fails=True)
    shown = ssst("evaluate", "--model", exported, "--source", source, "--out", tmp_path / "out")
    assert "trained on them: a, b." in shown


def test_a_checkpoint_without_its_encoder_says_so(ssst, trained_dinov2, tmp_path):
    shutil.copytree(trained_dinov2 / "classifier", tmp_path / "classifier")
    with pytest.raises(ssst_jax.UserError, match="use `ssst export`"):
        ssst_jax.load(tmp_path)
    (tmp_path / "metrics.json").write_text("[]")
    assert "head/kernel" in ssst("inspect", tmp_path)


def test_a_model_is_found_from_inside_its_workdir(ssst, trained, monkeypatch):
    monkeypatch.chdir(trained / "classifier")
    assert json.loads(ssst("inspect", ".", "--json"))["scores"]
    assert "in use" in ssst("export", "--model=.", "--out=checkpoints/99", fails=True)


def test_the_documented_examples_run(exported, source, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/models.md").read_text()
    shutil.copy(source / "c.mp4", tmp_path / "new.mp4")
    (tmp_path / "model").symlink_to(exported)
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert same(names["params"], params(exported))
    assert names["phases"] == list(PHASES)
    assert len(names["embeddings"]) == 72


def test_all_videos_train_a_model_with_no_scores(ssst, dinov2_flags, tmp_path):
    ssst("train", *dinov2_flags, "--workdir", tmp_path, "--all_videos", "--trainable=head")
    assert list(ssst_jax.load(tmp_path).record.train) == ["a", "b", "c", "unlabelled"]
    assert "no test videos" in ssst("evaluate", "--model", tmp_path, fails=True)
    assert json.loads(ssst("inspect", tmp_path, "--json"))["scores"] is None


def test_a_model_adapts_to_new_phases_and_keeps_what_it_knew(ssst, exported, source, tmp_path):
    for seed, name in enumerate("xy", start=20):
        write_operation(tmp_path / f"new/{name}.mp4", seed, phases=("Open", "sew", "close"))
    flags = ["train", "--init_from", exported, "--workdir", tmp_path / "adapted", "--batch_size=8"]
    new = [*flags, "--source", tmp_path / "new", "--phases=close,sew,Open,unused"]
    assert "Leave that flag out" in ssst(*new, "--width=5", "--encoder_layers=1", fails=True)
    assert "samples at 1 fps" in ssst(*new, "--fps=2", fails=True)
    assert "trained on a" in ssst(*flags, "--source", source, "--test_videos=a", fails=True)
    ssst(*new, "--test_videos=y", "--classifier_steps=60")
    model = ssst_jax.load(tmp_path / "adapted")
    assert model.predict(tmp_path / "new/y.mp4").ids[[5, 15, 25]].tolist() == [2, 1, 0]
    assert len(model.record.seen) == 4
    before, after = params(exported), params(tmp_path / "adapted")
    before["encoder"].pop("branches", None)  # One labelled video cannot tune them.
    assert all(same(before[name], after[name]) for name in ("encoder", "normalizer"))
    if "moments" in after:
        assert after["moments"]["counts"] / after["moments"]["counts"][1] == pytest.approx(
            [3, 1, 3, 0], rel=0.1
        )


def test_adapting_counts_no_video_twice(ssst, dinov2_flags, trained_dinov2, tmp_path):
    flags = [*dinov2_flags, "--workdir", tmp_path, "--test_videos=c", "--trainable=head"]
    ssst("train", *flags, "--init_from", trained_dinov2)
    assert same(params(tmp_path)["moments"], params(trained_dinov2)["moments"])


def test_a_stage_refuses_an_encoder_that_came_from_another_model(
    ssst, dinov2_flags, trained_dinov2, tmp_path
):
    flags = ["train", *dinov2_flags, "--workdir", tmp_path]
    ssst(*flags, "--init_from", trained_dinov2, "--stage=encoder", "--test_videos=c")
    assert "--init_from was model" in ssst(*flags, "--stage=sorter", "--test_videos=a", fails=True)


def test_the_papers_head_starts_from_the_phases_that_it_knew(ssst, trained, source, tmp_path):
    flags = ["--source", source, "--phases=close,new,open,cut", "--test_videos=c"]
    frozen = ["--classifier_steps=1", "--classifier_learning_rate=0", "--prior"]
    ssst("train", *flags, *frozen, "--init_from", trained, "--workdir", tmp_path)
    before, after = (params(path)["head"]["kernel"] for path in (trained, tmp_path))
    assert np.array_equal(after[:, [2, 3, 0]], before)
    assert not after[:, 1].any()
    assert not ssst_jax.load(tmp_path).predict(source / "c.mp4").probabilities[:, 1].any()


def test_inspect_shows_stages_scores_and_parameters(ssst, either, exported):
    facts, export = (json.loads(ssst("inspect", path, "--json")) for path in (either, exported))
    first, sorter, classifier = facts["stages"]
    assert sorter["started_from"] == f"{first['stage']}/checkpoints/{first['step']}"
    assert (either / classifier["started_from"]).is_dir()
    strict = json.loads((either / "metrics.json").read_text())["strict"]
    assert facts["scores"]["strict"]["jaccard"]["mean"] == strict["jaccard"]["mean"]
    kernel = params(either)["head"]["kernel"]
    norm = pytest.approx(np.linalg.norm(kernel))
    expected = {"shape": list(kernel.shape), "dtype": "float32", "norm": norm, "non_finite": 0}
    assert facts["parameters"]["head/kernel"] == expected
    assert (export["scores"], export["parameters"]) == (facts["scores"], facts["parameters"])
    assert re.search(r"head/kernel +\[\d+, \d\] +float32", ssst("inspect", exported))
    assert json.loads(ssst("inspect", either / "sorter", "--json"))["scores"] is None


def test_inspect_shows_what_a_stage_froze(ssst, trained):
    paths = trained / "sorter", trained / "classifier/checkpoints/60"
    found = json.loads(ssst("inspect", *paths, "--json"))["parameters"]
    inherited = "encoder", "normalizer", "lstm"
    assert {"head", "prior", "calibration"} < params(trained).keys()
    assert {(name.split("/")[0], each["status"]) for name, each in found.items()} == {
        *((name, "same") for name in inherited),
        ("order", "only in the first"),
        *((name, "only in the second") for name in params(trained) if name not in inherited),
    }
    assert re.search(r"lstm +3 same", ssst("inspect", *paths))


def test_inspect_measures_changes_and_counts_what_is_not_finite(ssst, trained, tmp_path):
    original = checkpoint(trained)
    changed = jax.tree.map(np.copy, original.params())
    changed["head"]["bias"] += np.float32([3, -4, np.nan])
    Checkpoint.write(copy := epath.Path(tmp_path / "m"), 60, original.record, {"params": changed})
    alone, pair = ([*more, copy, "--json"] for more in ([], [trained]))
    assert json.loads(ssst("inspect", *alone))["parameters"]["head/bias"]["non_finite"] == 1
    change = json.loads(ssst("inspect", *pair))["parameters"]["head/bias"]
    assert (change["largest"], change["norm"]) == pytest.approx((4, 5))
    assert re.search(r"head/bias +4 +5 ", ssst("inspect", *pair[:2]))
    assert "no checkpoint" in ssst("inspect", tmp_path, fails=True)


def test_opening_a_model_needs_neither_tfds_nor_pyav_nor_the_hub(trained_dinov2):
    script = (
        "import sys, ssst_jax, ssst_jax.reports.inspection.text, ssst_jax.workflows.export;"
        f"ssst_jax.load({str(trained_dinov2)!r});"
        "assert not any(name.startswith(('ssst_jax.training', 'optax')) for name in sys.modules);"
        "import ssst_jax.recipes.trainer, ssst_jax.recipes.dinov2.planner;"
        "import ssst_jax.recipes.paper.planner;"
        "print({'av', 'tensorflow_datasets', 'tensorflow', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
