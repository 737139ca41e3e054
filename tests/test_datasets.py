import pickle
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers import PHASES, frame_number, numbered_frames, write_operation, write_video
from PIL import Image

from ssst_datasets.folder import Folder
from ssst_datasets.frame_cache import FrameCache
from ssst_jax.data import splits
from ssst_jax.data.config import DataConfig
from ssst_jax.labels.phases import CHOLEC80, M2CAI16
from ssst_jax.runtime.errors import UserError
from ssst_jax.workflows.prepare import prepare


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for seed, name in enumerate(["a", "b", "c", "unlabelled"]):
        write_operation(folder / f"{name}.mp4", seed, labelled=name != "unlabelled")
    return folder


def test_labels_kept_apart_replace_the_sources_own(prepared, source, tmp_path):
    (apart := tmp_path / "labels").mkdir()
    (apart / "a.csv").touch()
    (apart / "Unlabelled.csv").write_text("start,phase\n0,cut\n")
    found = {op.name: set(op.labels) for op in prepared(source, labels=apart).operations}
    assert (found["a"], len(found["b"]), len(found["unlabelled"] - {-1})) == ({-1}, 3, 1)
    (apart / "d.csv").touch()
    with pytest.raises(UserError, match=r"d\.csv: no recording is named d"):
        prepared(source, labels=apart)


@pytest.fixture
def decoded(monkeypatch):
    """The names of the recordings that get decoded."""
    names, store = [], FrameCache._store

    def noting(cache, recording, *rest):
        stored = store(cache, recording, *rest)
        names.append(recording.name)
        return stored

    monkeypatch.setattr(FrameCache, "_store", noting)
    return names


def write_challenge_pair(video, table, phases, first=0):
    write_video(video, numbered_frames(100, first))
    table.parent.mkdir(exist_ok=True)
    table.write_text("Frame\tPhase\n" + "".join(f"{n}\t{phases[n // 50]}\n" for n in range(100)))


def contents(data):
    return {
        op.name: (op.split, op.labels.tolist(), [frame_number(rgb) for rgb in op.frames(72)])
        for op in data.operations
    }


@pytest.mark.parametrize("zipped", [False, True])
def test_m2cai16_as_downloaded(folder, prepared, tmp_path, capsys, zipped):
    for first, stem in enumerate(["train_dataset/", "test_dataset/test_"]):
        path = folder / f"wrapper/{stem}workflow_video_01"
        write_challenge_pair(path.with_suffix(".mp4"), path.with_suffix(".txt"), M2CAI16[2:], first)
        for ignored in ("_timestamp.txt", "_pred.txt"):
            path.with_name(path.name + ignored).write_text("Frame\tPhase\n0\tPreparation")
    data = prepared(tmp_path / shutil.make_archive(folder, "zip", folder) if zipped else folder)
    assert (data.folder.parts[-3], data.task.phases) == ("m2cai16", M2CAI16)
    assert contents(data) == {
        "workflow_video_01": ("train", [2, 2, 3, 3], [0, 25, 50, 75]),
        "test_workflow_video_01": ("test", [2, 2, 3, 3], [1, 26, 51, 76]),
    }
    output = capsys.readouterr()
    assert "Found 2 of m2cai16's 41 recordings. Missing: workflow_video_02" in output.err
    assert not output.out
    assert "tensorflow" not in sys.modules


def test_cholec80_as_downloaded(folder, prepared):
    for name in ("video40", "video41"):
        table = folder / f"phase_annotations/{name}-phase.txt"
        write_challenge_pair(folder / f"videos/{name}.mp4", table, CHOLEC80)
        (folder / f"videos/{name}-timestamp.txt").write_text("Frame\tPhase\n")
    data = prepared()
    assert [(op.name, op.split) for op in data.operations] == [
        ("video40", "train"),
        ("video41", "test"),
    ]
    assert "Twinanda" in tfds.builder_from_directory(data.folder).info.citation
    table.unlink()
    with pytest.raises(UserError, match=r"missing the labels of video41\. Found 2 videos"):
        prepared()


def test_others_can_read_the_data_set(source, tmp_path):
    builder = Folder(source=source, data_dir=tmp_path, fps=0.5)
    builder.download_and_prepare()
    assert pickle.loads(pickle.dumps(builder)).data_dir == builder.data_dir
    assert Folder(data_dir=tmp_path).data_dir == builder.data_dir
    with pytest.raises(UserError, match=r"was prepared at 0\.5 fps"):
        Folder(data_dir=tmp_path, fps=1).download_and_prepare()
    for frames in (
        tfds.data_source("folder", data_dir=tmp_path, split="train"),
        tfds.builder_from_directory(builder.data_dir).as_data_source("train"),
    ):
        example = frames[21]
        assert (example["video"], example["seconds"], example["phase"]) == (b"b", 12, 1)
        assert example["image"].shape == (256, 256, 3)
        assert example["image"].mean(axis=(0, 1)).argmax() == 1
        assert (len(frames), frames[59]["phase"]) == (60, -1)


def test_nothing_stale_is_served_and_nothing_is_decoded_twice(folder, prepared, decoded):
    for seed, name in enumerate("ab"):
        write_operation(folder / f"{name}.mp4", seed)
    before = prepared()
    (folder / "a.csv").write_text("start,end,phase\n0,10,open\n10,21,cut\n21,30,close")
    assert prepared().operations[0].labels[20] == 1
    assert sorted(decoded) == ["a", "b"]
    write_operation(folder / "b.mp4", seed=9)
    assert prepared().operations[1].digest != before.operations[1].digest
    assert decoded[2:] == ["b"]
    assert len(prepared(fps=2).operations[0].labels) == 60
    assert prepared(None).task.fps == 2
    assert sorted(path.name for path in folder.iterdir()) == ["a.csv", "a.mp4", "b.csv", "b.mp4"]


def test_only_unfinished_videos_are_redone(folder, prepared, decoded):
    write_operation(folder / "a.mp4", 0)
    prepared()
    (folder / "b.mp4").write_text("half copied")
    with pytest.raises(UserError, match=r"b\.mp4"):
        prepared()
    write_operation(folder / "b.mp4", 1)
    prepared()
    assert decoded == ["a", "b"]


def test_parts_share_one_clock(folder, prepared):
    write_video(folder / "op/part2.mp4", numbered_frames(60))
    write_video(folder / "op/part10.mp4", numbered_frames(60, first=60))
    (folder / "op.csv").write_text("start,phase\n0,a\n3,b")
    assert contents(prepared()) == {"op": ("train", [0, 0, 0, 1, 1], [0, 25, 50, 75, 100])}


@pytest.mark.parametrize(("first", "step", "label_fps"), [(0, 25, None), (1, 1, 1.0)])
def test_a_folder_of_images(folder, prepared, first, step, label_fps):
    (folder / "op").mkdir()
    numbers = range(first, first + 12 * step, step)
    for number, rgb in zip(numbers, numbered_frames(12), strict=True):
        Image.fromarray(np.array(rgb)).save(folder / f"op/frame_{number}.png")
    (folder / "op.txt").write_text("".join(f"{n}\t{'ab'[i > 4]}\n" for i, n in enumerate(numbers)))
    expected = ("train", [0] * 5 + [1] * 7, list(range(12)))
    assert contents(prepared(label_fps=label_fps)) == {"op": expected}
    if label_fps:
        with pytest.raises(UserError, match="--label_fps"):
            prepared()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a-phase.txt": "start,phase\n0,x"}, "both label a"),
        ({"a.csv": "start,end,phase\n0,5,x\n5,90,y"}, "row 3: the labels reach 90 s.*lasts 30 s"),
        ({"a.csv": "start,end,phase\n0,0.2,x\n0.2,0.5,y"}, "the labels reach 0 s"),
        ({"a.csv": "frame,phase\n0,x\n1,y"}, "--label_fps"),
        ({"b.mp4": "", "bb.csv": "start,phase\n0,x"}, "no recording is named like bb.csv"),
        ({"a.csv": "start,phase\n0,x\n0.2,y\n0.4,z"}, "the labels reach 0 s"),
        ({"b.mp4": "", "b.xls": ""}, "Save it as .xlsx"),
        ({"a.avi": ""}, "Rename or move one"),
    ],
)
def test_unclear_folders_are_refused(folder, prepared, files, message):
    write_operation(folder / "a.mp4", 0)
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(UserError, match=message):
        prepared()


def test_a_hospitals_folder(folder, prepared, capsys):
    (folder / "labels").mkdir()
    for split, count in (("train", 2), ("test", 3)):
        write_video(folder / f"{split}/videos/Mu\u0308ller.mp4", numbered_frames(50, count))
        (folder / f"{split}/labels").mkdir()
        (folder / f"{split}/labels/Müller.csv").write_text(f"start,phase\n0,p{count}")
    write_video(folder / "$RECYCLE.BIN/old.mp4", numbered_frames(5))
    for place, count in (("photos", 2), ("frames/Müller", 9)):
        (folder / place).mkdir(parents=True)
        for number in range(count):
            Image.new("RGB", (8, 8)).save(folder / f"{place}/{number}.jpg")
    (folder / "shortcut").symlink_to("nowhere")
    assert contents(prepared(phases=("p2", "p3"))) == {
        "test_videos_Müller": ("test", [1, 1], [3, 28]),
        "train_videos_Müller": ("train", [0, 0], [2, 27]),
    }
    assert "Passed over: frames/Müller/0.jpg" in capsys.readouterr().err


def test_labels_may_overrun_a_little(folder, prepared):
    write_operation(folder / "a.mp4", 0)
    (folder / "a.csv").write_text("start,end,phase\n0,5,x\n5,33,y")
    assert prepared().operations[0].labels.tolist() == [0] * 5 + [1] * 25


def test_nothing_is_written_into_the_source_or_outside_the_data_folder(source, prepared, tmp_path):
    with pytest.raises(UserError, match="inside the source"):
        prepare(DataConfig(source, data_dir=source / "prepared"))
    with zipfile.ZipFile(tmp_path / "in/x.zip", "w") as archive:
        archive.write(source / "a.mp4", "ok.mp4")
        archive.writestr("../../up.mp4", (source / "b.mp4").read_bytes())
        archive.writestr(f"{tmp_path}/absolute.mp4", (source / "c.mp4").read_bytes())
    assert {op.name for op in prepared(tmp_path / "in/x.zip").operations} == {"ok", "absolute"}
    assert not [*tmp_path.rglob("*.mp4"), *tmp_path.parent.glob("*.mp4")]


def test_a_zip_that_expands_without_reason_is_refused(prepared, tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("a.mp4", b"0")
        archive.getinfo("a.mp4").file_size = 2 << 30
    with pytest.raises(UserError, match="100 times its size"):
        prepared(tmp_path / "x.zip")


def test_subfolders_give_splits_and_namesakes_keep_their_own_labels(folder, prepared):
    write_operation(folder / "train/1.mp4", 0)
    write_operation(folder / "validation/2.mp4", 1)
    write_operation(folder / "test/1.mp4", 2, phases=("open", "open", "close"))
    write_operation(folder / "test/3.mp4", 3, labelled=False)
    data = prepared(phases=PHASES)
    split = splits.holdout(data.operations)
    names = [[op.name for op in part] for part in (split.train, split.validation, split.test)]
    assert names == [["train_1"], ["2"], ["test_1"]]
    assert (split.train[0].labels[15], split.test[0].labels[15]) == (1, 0)
    with pytest.raises(UserError, match="already sets the test videos"):
        splits.holdout(data.operations, ["2"])


def test_prepare_ends_with_a_summary(ssst, source):
    lines = [line.split() for line in ssst("prepare", "--source", source).splitlines()]
    assert lines[1] == ["a", "train", "0:30", "100%", "0", "1", "2"]
    assert lines[4] == ["unlabelled", "train", "0:30", "0%"]


def test_the_grain_example(source, prepared, tmp_path):
    prepared(source)
    example = Path(__file__).parents[1] / "examples/grain_loader.py"
    command = [sys.executable, example, tmp_path / "d", "folder"]
    shape, *rows = subprocess.check_output(command, text=True).splitlines()
    assert (shape, len(rows)) == ("(32, 256, 256, 3)", 32)
    for video, seconds, phase in map(str.split, rows):
        assert video in "abc" and phase == PHASES[int(float(seconds)) // 10]
