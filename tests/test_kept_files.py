"""No command replaces or deletes what it did not write, or what a person has edited since."""

import shutil

import pytest
from helpers import SMALL

from ssst_jax.runtime import files
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.outputs import OutputFolder

RESULTS = ["report.html", "metrics.json", "figures/confusion.svg", "figures/timeline_07_x.svg"]


def write_own(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")
    return path


def test_a_folder_replaces_its_own_files_even_after_a_move(tmp_path):
    OutputFolder(tmp_path / "first").write({"a/b.txt": "old"})
    folder = OutputFolder((tmp_path / "first").rename(tmp_path / "second"))
    folder.write({"a/b.txt": "new"})
    assert (folder.path / "a/b.txt").read_text() == "new"
    (folder.path / "a/b.txt").write_text("old")  # What it once wrote is now someone's edit.
    with pytest.raises(UserError, match=r"b\.txt: it was edited"):
        folder.write({"a/b.txt": "newer"})
    folder.remove("a/b.txt")
    assert [path.read_text() for path in (folder.path / "a").iterdir()] == ["old"]


def test_an_interrupted_write_leaves_a_file_that_is_still_its_own(tmp_path, monkeypatch):
    folder, replacing = OutputFolder(tmp_path), files.replacing
    folder.write({"a": "first"})

    def failing_once_in_place(path):
        if (tmp_path / "a").read_text() == "second":
            raise KeyboardInterrupt
        return replacing(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "replacing", failing_once_in_place)
        folder.write({"a": "second"})
    folder.write({"a": "third"})
    assert (folder.path / "a").read_text() == "third"


@pytest.mark.parametrize("name", [*RESULTS, "run.json"])
def test_training_refuses_at_once_to_replace_a_file(ssst, source, tmp_path, name):
    own = write_own(tmp_path / name)
    assert name in ssst("train", "--source", source, "--workdir", tmp_path, *SMALL, fails=True)
    assert own.read_text() == "mine"
    assert not (tmp_path / "gan").exists()


def test_a_final_model_removes_only_unedited_results(ssst, dinov2_flags, trained_dinov2, tmp_path):
    stages = shutil.ignore_patterns("sorter", "classifier")
    workdir = shutil.copytree(trained_dinov2, tmp_path / "w", ignore=stages)
    own = [write_own(workdir / name) for name in ("report.html", "figures/drawing.svg", RESULTS[3])]
    ssst("train", *dinov2_flags, "--workdir", workdir, "--all_videos", "--trainable=head")
    assert [path.read_text() for path in own] == ["mine"] * 3
    assert not (workdir / "metrics.json").exists()
    assert sorted((workdir / "figures").iterdir()) == own[1:]


@pytest.mark.parametrize("name", RESULTS[:3])
def test_evaluate_keeps_an_edited_result(ssst, trained, tmp_path, name):
    shutil.copytree(trained, tmp_path / "w")
    own = write_own(tmp_path / "w" / name)
    assert f"{name}: it was edited" in ssst("evaluate", "--model", tmp_path / "w", fails=True)
    assert own.read_text() == "mine"


def test_sample_keeps_a_picture(ssst, trained, tmp_path):
    own = write_own(tmp_path / "photo.png")
    assert "so it is kept" in ssst("sample", "--model", trained, "--out", own, fails=True)
    assert own.read_text() == "mine"


def test_corrections_are_kept_and_train_as_the_message_says(ssst, trained, source, tmp_path):
    folder = shutil.copytree(source, tmp_path / "videos")
    predict = ["predict", "--model", trained, "--out", folder, folder / "unlabelled.mp4"]
    ssst(*predict)
    corrected = "start,end,phase\n0,9,open\n9,38,cut\n"
    (table := folder / "unlabelled_pred.csv").write_text(corrected)
    assert "beside the video as unlabelled.csv" in ssst(*predict, folder / "a.mp4", fails=True)
    shutil.rmtree(folder / ".ssst")  # As when the files were sent to a surgeon and back.
    assert "beside the video as unlabelled.csv" in ssst(*predict, fails=True)
    assert table.read_text() == corrected
    assert (folder / "a_pred.csv").exists()

    train = ["train", "--source", folder, "--workdir", tmp_path / "w", "--test_videos=unlabelled"]
    message = ssst(*train, fails=True)
    assert "never taken for labels: unlabelled_pred.csv. To train on" in message
    table.rename(folder / "unlabelled.csv")
    assert "0:38      100%  0 1\n" in ssst("prepare", "--source", folder)
    ssst(*predict)


def test_an_edited_caption_keeps_its_recordings_outputs_together(ssst, trained, source, tmp_path):
    predict = ["predict", "--model", trained, "--out", tmp_path, source / "c.mp4"]
    ssst(*predict)
    write_own(tmp_path / "c_pred.vtt")
    before = {path: path.read_bytes() for path in tmp_path.glob("c_*")}
    assert "c_pred.vtt: it was edited" in ssst(*predict, "--offline", fails=True)
    assert {path: path.read_bytes() for path in tmp_path.glob("c_*")} == before


def test_export_replaces_no_folder_by_a_roundabout_path(ssst, trained, tmp_path):
    own = write_own(tmp_path / "model/notes.txt")
    out = tmp_path / "typo/../model"
    assert "left as it is" in ssst("export", "--model", trained, "--out", out, fails=True)
    assert own.read_text() == "mine"


def test_other_programs_checkpoints_are_passed_over_and_a_begun_run_is_not(
    ssst, source, trained, tmp_path
):
    workdir = shutil.copytree(trained, tmp_path / "w")
    own = write_own(workdir / "other/checkpoints/1000/weights")
    flags = ["--source", source, "--workdir", workdir, "--test_videos=c", *SMALL]
    ssst("train", *flags, "--stage=gan")
    assert own.read_text() == "mine"
    (workdir / "run.json").unlink()
    assert "holds a training run" in ssst("compare", *flags, fails=True)
