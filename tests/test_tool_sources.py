"""Annotation tools' exports among a source's other files."""

import zipfile

import pytest
import tool_helpers as tools

from ssst_jax.data.sources.labelling import SourceLabels
from ssst_jax.data.sources.listing import list_files
from ssst_jax.data.sources.recordings import find_recordings
from ssst_jax.runtime.errors import UserError
from ssst_jax.video.clock import Clock


@pytest.fixture
def recordings(tmp_path):
    for name in ("v.mp4", "w.mp4"):
        (tmp_path / name).touch()
    return lambda: find_recordings(list_files(tmp_path))[0]


def test_label_fps_for_label_studio_leaves_tables_at_their_videos_rate(tmp_path, recordings):
    (tmp_path / "v.json").write_text(tools.label_studio({"main": [(0, 96, "a"), (96, 192, "b")]}))
    (tmp_path / "w.csv").write_text("start_frame,end_frame,phase\n0,2500,a\n2500,5000,b\n")
    labels = SourceLabels({r.name: r.labels.read_labels() for r in recordings()}, None, 24)
    for recording in recordings():
        assert labels.ids(recording, Clock(200, 5000), 200, 1).tolist() == [0] * 100 + [1] * 100


def test_label_studios_csv_is_not_passed_over(tmp_path, recordings):
    cell = '[{""ranges"":[{""start"":1,""end"":250}],""timelinelabels"":[""a""]}]'
    (tmp_path / "project-1.csv").write_text(f'id,video,labels\n1,/data/v.mp4,"{cell}"\n')
    with pytest.raises(UserError, match=r"project-1\.csv: .* Export the project as JSON"):
        recordings()


def test_cvats_zip_must_be_unpacked(tmp_path, recordings):
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        archive.writestr("annotations.xml", tools.cvat([(0, 2, "a"), (2, 4, "b")]))
    with pytest.raises(UserError, match=r"task\.zip: .* Unpack it"):
        recordings()
    with zipfile.ZipFile(tmp_path / "task.zip") as archive:
        archive.extractall(tmp_path / "task")
    assert [bool(recording.labels) for recording in recordings()] == [True, False]
