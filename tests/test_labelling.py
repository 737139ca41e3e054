"""Labels where they meet frames, and a format of one's own."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import numbered_frames, write_video

from ssst_jax import Timeline
from ssst_jax.data.config import DataConfig
from ssst_jax.data.sources.labelling import SourceLabels, labelled_frames
from ssst_jax.data.sources.listing import list_files
from ssst_jax.data.sources.recordings import find_recordings
from ssst_jax.labels import registry
from ssst_jax.reports.recording import tables
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime.errors import UserError
from ssst_jax.video.clock import FLICKS, Clock
from ssst_jax.workflows.prepare import prepare

FORMAT = """
import json

from ssst_jax.labels.annotations import Annotations

SUFFIXES = (".toy",)


def read(file, content):
    toy = json.loads(content)
    return [Annotations.of(file, toy["spans"], in_frames=True, rate=toy["rate"])]
"""


def test_a_new_format_is_one_file_and_one_line(tmp_path, monkeypatch, ssst):
    (tmp_path / "toy_format.py").write_text(FORMAT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(registry, "FORMATS", ["toy_format", *registry.FORMATS])
    source = write_video(tmp_path / "source/v.mp4", numbered_frames(10), rate=1).parent
    for name, change in (("v.toy", 40), ("v_pred.toy", 60)):
        spans = [[change, 100, "b"], [0, change, "a"]]
        (source / name).write_text(json.dumps({"rate": 10, "spans": spans}))
    [operation] = prepare(DataConfig(source, data_dir=tmp_path / "data")).operations
    assert operation.labels.tolist() == [0] * 4 + [1] * 6
    command = "score", "--truth", source, "--pred", source, "--json"
    assert json.loads(ssst(*command))["strict"]["accuracy"]["mean"] == 80
    for text, message in (("{", "damaged"), ('{"rate": 1, "spans": [[5, 2, "a"]]}', "before its")):
        (source / "v.toy").write_text(text)
        assert message in ssst(*command, fails=True).partition("v.toy")[2]


def recording_with(folder: Path, labels: str):
    (folder / "v.mp4").touch()
    (folder / "v.csv").write_text(labels)
    return find_recordings(list_files(folder))[0][0]


def ids(folder, labels, clock, label_fps=None):
    recording = recording_with(folder, labels)
    labels = SourceLabels({recording.name: recording.labels.read_labels()}, None, label_fps)
    return labels.ids(recording, clock, int(clock.seconds), 1)


def per_frame(frames, change):
    return "frame,phase\n" + "".join(f"{n},{'ab'[n >= change]}\n" for n in frames)


# 20 s at 5 fps, a pause of 30 s, and 20 s more.
PAUSED = Clock.from_times(np.r_[0:100, 250:350] * (FLICKS // 5), seconds=70)


@pytest.mark.parametrize(
    "labels",
    [per_frame(range(200), 50), per_frame(range(0, 200, 5), 50), "start_frame,phase\n0,a\n50,b"],
)
def test_frame_numbers_go_by_the_videos_own_frames(tmp_path, labels):
    assert ids(tmp_path, labels, PAUSED).tolist() == [0] * 10 + [1] * 60


def test_label_fps_overrules_the_video(tmp_path):
    assert ids(tmp_path, per_frame(range(70), 50), PAUSED, 1).tolist() == [0] * 50 + [1] * 20


HALF_HOUR = Clock(1800, 45_000)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("start,phase\n0,a\n11.2,b\n29.5,", "minutes"),
        ("start,end,phase\n0:00,0:11,a\n0:11,0:30,b", "minutes"),
        ("start,end,phase\n14:45,14:56,a\n14:56,15:14,b", "times of day"),
        ("time,phase\n9:15,a\n9:26,b\n9:44,", "times of day"),
        ("time,phase\n915,a\n926,b", "times of day"),
        ("start,end,phase\n09:15:00,09:26:10,a\n09:26:10,09:45:00,b", "times of day"),
        ("start,end,phase\n00:00:00,11:13:00,a\n11:13:00,29:59:00,b", "Excel"),
        ("start,end,phase\n0,1001,a\n1001,45000,b", "frame numbers"),
        ("start_frame,phase\n0,a\n700,b\n1800,", "--label_fps"),
    ],
)
def test_times_in_other_units_are_refused_with_their_cause(tmp_path, labels, cause):
    with pytest.raises(UserError, match=rf"v\.csv, .*{cause}"):
        ids(tmp_path, labels, HALF_HOUR)


@pytest.mark.parametrize(
    ("labels", "seconds"),
    [
        ("start,phase\n0,a\n100,b\n300,", 300),
        ("start,phase\n0,a\n11,b\n29,\n1800,", 29),
        ("start,end,phase\n14:45,14:56,a\n14:56,15:14,b\n15:14,30:00,", 29),
        ("start,end,phase\n100,120,a\n1000,1020,b", 40),
        ("start,end,phase\n1000,1020,b", 20),
    ],
)
def test_part_of_a_video_may_be_labelled(tmp_path, labels, seconds):
    assert (ids(tmp_path, labels, HALF_HOUR) >= 0).sum() == seconds


@pytest.mark.parametrize("frames", [range(198), range(203), range(1, 201), range(0, 200, 5), None])
def test_challenge_rows_follow_the_label_file_and_the_frames_times(tmp_path, frames):
    labels = per_frame(frames, 50) if frames else "start,phase\n0,a"
    truth = labelled_frames(recording_with(tmp_path, labels), PAUSED, None)
    timeline = Timeline(("a", "b"), 1.0, np.eye(2)[[0] * 10 + [1] * 60])
    text = "".join(tables.challenge(Prediction("v", timeline, PAUSED), truth))
    assert text.lower().replace("\t", ",") == per_frame(frames or range(200), 50)


def test_challenge_rows_are_not_laid_on_frames_at_another_rate(tmp_path):
    recording = recording_with(tmp_path, per_frame(range(70), 50))
    with pytest.raises(UserError, match="--label_fps"):
        labelled_frames(recording, PAUSED, None)
    assert labelled_frames(recording, PAUSED, 1)[1].tolist() == list(range(70))
