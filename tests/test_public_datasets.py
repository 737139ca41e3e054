"""The field's data sets, on generated files in their layouts."""

import pytest
from helpers import frame_number, numbered_frames, write_video

from ssst_jax.data import groups
from ssst_jax.data.config import DataConfig
from ssst_jax.runtime.errors import UserError
from ssst_jax.workflows.prepare import prepare


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def prepared(folder, tmp_path):
    return lambda source=folder, **more: prepare(
        DataConfig(source, data_dir=tmp_path / "d", **more)
    )


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def video(path, count, rate, first=0):
    write_video(path, numbered_frames(count, first), rate, preset="ultrafast")


def contents(data):
    """Each recording's split, labels and frames."""
    return {
        op.name: (op.split, op.labels.tolist(), [frame_number(rgb) for rgb in op.frames(72)])
        for op in data.operations
    }


def members(data, group_by=None):
    found = groups.members(groups.assign(data.operations, group_by))
    return [[operation.name for operation in group] for group in found]


def test_jigsaws(folder, prepared):
    eyes = ["B001_capture1", "B001_capture2", "B002_capture1", "C001_capture2", "C002_capture2"]
    for index, eye in enumerate(eyes):
        video(folder / f"Suturing/video/Suturing_{eye}.avi", 60, 30, first=100 * index)
    for trial in ("B001", "B002", "C001"):
        labels = folder / f"Suturing/transcriptions/Suturing_{trial}.txt"
        write(labels, "2 16 G11 \r\n17 31 G2 \r\n")
        write(folder / f"Suturing/kinematics/AllGestures/Suturing_{trial}.txt", "0.1 0.2 0.3")
    data = prepared()
    assert (data.task.phases, data.task.fps) == (("G2", "G11"), 2)
    # Samples show frames 1, 16, 31 and 46, counted from 1.
    assert contents(data) == {
        "Suturing_B001": ("train", [-1, 1, 0, -1], [100, 115, 130, 145]),
        "Suturing_B002": ("train", [-1, 1, 0, -1], [200, 215, 230, 245]),
        "Suturing_C001": ("train", [-1, 1, 0, -1], [300, 315, 330, 345]),
        "Suturing_C002": ("train", [-1, -1, -1, -1], [400, 415, 430, 445]),
    }
    b1, b2, c1, c2 = contents(data)
    assert members(prepared(None)) == [[b1, b2], [c1, c2]]
    assert members(data, r"\d+") == [[b1, c1], [b2, c2]]
    write(labels, "2 16 G11\n17 G2")
    with pytest.raises(UserError, match=r"Suturing_C001\.txt, row 2"):
        prepared()
