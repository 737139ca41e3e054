import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from absl import flags
from helpers import SCRIPTS, SMALL, coloured_frames, phase_ids, write_operation
from PIL import Image

from ssst_jax.cli import compare, train, training_flags
from ssst_jax.cli.main import COMMANDS
from ssst_jax.data.builds import prepared
from ssst_jax.data.config import DataConfig
from ssst_jax.labels.phases import CHOLEC80, M2CAI16
from ssst_jax.recipes.dinov2.config import Dinov2Config
from ssst_jax.recipes.registry import RECIPES, configure
from ssst_jax.reports.colours import phase_colours


def metrics(folder):
    return json.loads((folder / "metrics.json").read_text())


def test_no_clock_passes_for_a_model():
    a, b, c = (phase_ids(SCRIPTS[name]) for name in "abc")
    for known in (a, b):
        by_seconds = known.take(np.arange(len(c)), mode="clip")
        by_share = known[np.arange(len(c)) * len(known) // len(c)]
        assert max((by_seconds == c).mean(), (by_share == c).mean()) < 0.5


def test_train_ends_with_scores_and_a_self_contained_report(trained):
    assert metrics(trained)["strict"]["accuracy"]["mean"] > 80
    assert metrics(trained)["strict"]["accuracy"]["std"] is None
    assert metrics(trained)["commonest_phase"]["strict"]["accuracy"]["mean"] == pytest.approx(
        100 * 11 / 72
    )
    page = (trained / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="([^",]*)', page)
    figures = ["data:image/svg+xml;base64"] * len(list(trained.glob("figures/*.svg")))
    assert sources == ["data:", *figures]  # The first is an empty icon.
    assert (trained / "figures/timeline_01_c.svg").exists()
    assert all(word in page for word in ("strict", "online", "seed=0", "jax "))


def test_evaluate_repeats_train(ssst, trained, tmp_path):
    ssst("evaluate", "--model", trained, "--out", tmp_path)
    assert metrics(tmp_path) == metrics(trained)


def test_frames_appear_only_when_asked_for(ssst, trained, tmp_path):
    assert "patients' frames" in ssst(
        "evaluate", "--model", trained, "--out", tmp_path, "--show_frames"
    )
    figures = [(f / "figures/timeline_01_c.svg").read_text() for f in (trained, tmp_path)]
    assert [figure.count("<image") for figure in figures] == [1, 2]  # One is the probabilities.


def test_evaluate_on_other_data_matches_names_and_skips_training_videos(
    ssst, trained, source, tmp_path
):
    write_operation(tmp_path / "in/new.mp4", seed=50, phases=("OPEN", "Cut", "close"))
    for suffix in ("mp4", "csv"):
        shutil.copy(source / f"a.{suffix}", tmp_path / f"in/seen.{suffix}")
    arguments = ["evaluate", "--model", trained, "--source", tmp_path / "in", "--out", tmp_path]
    default = prepared.find(DataConfig(dataset="folder")).folder
    assert "trained on them: seen" in ssst(*arguments, "--phases=close,cut,open")
    assert prepared.find(DataConfig(dataset="folder")).folder == default  # Or it would train next.
    (score,) = metrics(tmp_path)["strict"]["accuracy"]["per_video"].values()
    assert score > 80
    write_operation(tmp_path / "in/new.mp4", seed=50, phases=("open", "sew", "close"))
    assert "the model has no phase sew" in ssst(*arguments, fails=True)


def test_names_stay_text_in_the_report(ssst, tmp_path):
    phases = ("<script>x</script>", "$a^$ & b", "切\x01开")
    for seed, name in enumerate(["<img src=x>", "b"]):
        write_operation(tmp_path / f"in/{name}.mp4", seed, phases=phases)
    data = ["--source", tmp_path / "in", "--test_videos=<img src=x>"]
    ssst("train", *data, "--workdir", tmp_path / "w", *SMALL)
    page = (tmp_path / "w/report.html").read_text()
    assert "<script>" not in page and "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    figure = ElementTree.parse(tmp_path / "w/figures/confusion.svg").getroot()
    assert {*phases[:2], "切 开"} <= set(figure.itertext())


def test_a_phase_keeps_its_colour_across_data_sets():
    assert phase_colours(CHOLEC80) == phase_colours(M2CAI16)[1:]
    assert len(set(phase_colours(M2CAI16))) == 8


def test_sample_draws_real_and_given_frames(ssst, trained, tmp_path):
    ssst("sample", "--model", trained, "--out", tmp_path / "grid.png")
    grid = np.asarray(Image.open(tmp_path / "grid.png")).astype(int)
    assert np.ptp(grid[100, 64:700:128], axis=1).min() > 40  # Real frames are strongly coloured.
    Image.fromarray(coloured_frames(np.array([2]), 0)[0]).save(tmp_path / "blue.jpg")
    arguments = ["sample", "--model", trained, "--steps=3", tmp_path / "blue.jpg"]
    ssst(*arguments, "--out", tmp_path / "inverted.png")
    assert np.asarray(Image.open(tmp_path / "inverted.png"))[90, 64].argmax() == 2


def test_a_system_error_names_the_file_and_a_remedy(ssst, trained, tmp_path):
    (tmp_path / "file").touch()
    message = ssst("export", "--model", trained, "--out", tmp_path / "file/model", fails=True)
    assert "/file is a file, where a folder is needed" in message
    message = ssst("evaluate", "--model", trained, "--out", tmp_path / ("x" * 300), fails=True)
    assert re.search(r"x: .*\. Check the path", message)
    assert "no such folder" in ssst("inspect", tmp_path / "typo", fails=True)
    pruned = trained / "classifier/checkpoints/10"
    assert "steps kept are 60." in ssst("evaluate", "--model", pruned, fails=True)


def test_flagfile(ssst, source, tmp_path):
    (tmp_path / "flags").write_text(f"# A comment\n--source={source}\n--fps=0.5\n")
    assert "fps0.5_" in ssst("prepare", "--flagfile", tmp_path / "flags")


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("launch/*.flags")), ids=str)
def test_shipped_flag_files_parse(path):
    compare.define(values := flags.FlagValues())
    assert values(["compare", f"--flagfile={path}"]) == ["compare"]
    config = configure(training_flags.given_settings(values))
    assert config.recipe == ("dinov2" if "dinov2" in path.name else "paper")
    assert RECIPES[config.recipe].chosen(config, values.models)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian"], "there is no command 'trian'"),
        (["train"], "--workdir is required"),
        (["train", "--workdir=w", "--gan_step=3"], "Did you mean: gan_steps"),
        (["train", "--workdir=w", "--gan_steps=0"], "--gan_steps=0: give a value from 1"),
        (["train", "--workdir=w", "--l1_weight=nan"], "--l1_weight=nan"),
        (["train", "--workdir=w", "--data_dir=empty"], "no data set is prepared here"),
        (["train", "--flagfile=missing"], "missing"),
        (["prepare", "videos"], "'videos' is not a flag"),
        (["prepare", "--source=missing"], "missing: no such folder"),
        (["prepare", "--source=.", "--dataset=folder", "--fps=0"], "sampling rate"),
        (["compare", "--workdir=w", "--models=best"], "choose from spatio_temporal"),
        (["predict", "--model=w", "--out=o"], "at least one video"),
    ],
)
def test_a_mistake_gets_one_message(ssst, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in ssst(*arguments, fails=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_help(ssst, command):
    assert f"  {command} " in ssst("--help")
    assert ssst(command, "--help").startswith(f"usage: ssst {command}")


def test_training_help_is_grouped_and_its_example_parses(ssst):
    shown = ssst("train", "--help")
    _, paper, dinov2, _ = re.split(r"\n--recipe=\w+:\n|\nSeveral hosts:\n", shown)
    assert "--gan_steps" in paper and "--gan_steps" not in dinov2
    assert "(default: head)" in paper and "By default all" in " ".join(dinov2.split())
    train.define(values := flags.FlagValues())
    assert values(re.search(r"    ssst (train .*)", shown)[1].split()) == ["train"]
    assert configure(training_flags.given_settings(values)) == Dinov2Config()


def test_the_installed_command_scores_without_importing_jax(tmp_path):
    for name in ("v.csv", "v_pred.csv"):
        (tmp_path / name).write_text("start,end,phase\n0,5,a\n5,9,b")
    program = Path(sys.executable).with_name("ssst")
    command = [sys.executable, "-X", "importtime", program, "score", "--truth=.", "--pred=."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert re.search(r"strict +100.0", result.stdout)
    assert "| numpy" in re.sub(" +", " ", result.stderr)
    assert not re.search(r"\| +(jax|av|matplotlib|tensorflow_datasets)$", result.stderr, re.M)
