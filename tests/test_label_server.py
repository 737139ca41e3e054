"""`ssst label`, less its pages."""

import itertools
import json
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from browser_helpers import eventually
from helpers import (
    PHASES,
    SCRIPTS,
    frame_number,
    numbered_frames,
    phase_ids,
    write_dinov2,
    write_video,
)
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from studio_helpers import serving

import ssst_jax
from ssst_jax.data.config import DataConfig
from ssst_jax.labelling import marks
from ssst_jax.labelling.decoder import Decoder
from ssst_jax.labelling.moments import suspects
from ssst_jax.labels import registry, timing, units
from ssst_jax.labels.intervals import runs
from ssst_jax.workflows.prepare import prepare

NAMES = ("=1+1", 'say "ah"', "切开; 1")


@pytest.fixture
def folder(source, tmp_path):
    """Videos a and b, of which only a has a table."""
    (folder := tmp_path / "in").mkdir()
    for name in ("a.mp4", "a.csv", "b.mp4"):
        shutil.copy(source / name, folder)
    return folder


def labels_for_training(source, tmp_path, **more):
    config = DataConfig(source, data_dir=tmp_path / "data", phases=PHASES, **more)
    return {op.name: (runs(op.labels), list(op.points)) for op in prepare(config).operations}


@given(st.data())
def test_any_marks_come_back_from_their_table_and_pass_the_checks_on_units(data):
    times = sorted(data.draw(st.sets(st.integers(0, 1_800_000), min_size=2, max_size=12)))
    made = []
    for start, end in itertools.pairwise(times):
        kind, name = data.draw(st.integers(0 if made else 1, 3)), data.draw(st.sampled_from(NAMES))
        if kind:
            made.append(marks.Mark(start / 1e3, (end if kind > 1 else start) / 1e3, name, kind > 2))
    annotations = registry.read("v.csv", table := marks.table(tuple(made), 1800.001))
    intervals = timing.to_intervals(annotations, NAMES, lambda seconds: seconds)
    units.check_against_video(units.Extent(annotations, intervals), 1800.001, 1)
    assert marks.from_intervals(intervals, NAMES, table) == tuple(made)


def test_the_segment_whose_frames_most_disagree_is_checked_first():
    ids = np.repeat([0, 1, 2, -1], [30, 10, 4, 20])
    by_frame = np.eye(3)[np.repeat([0, 1, 2, 0, 1], [28, 4, 8, 4, 20])]
    (found,) = suspects(ids, by_frame)
    assert found.moment(PHASES, fps=2) == (15, 20, 17.5, "80% of it looks unlike cut. Is it close?")
    assert not suspects(ids, np.eye(3)[ids])


def test_only_the_printed_address_gets_in_and_only_recordings_get_out(folder, tmp_path):
    with serving(folder, tmp_path) as client:
        video = (folder / "b.mp4").read_bytes()
        assert client.request("videos/1/original", Range="bytes=4-11") == (206, video[4:12])
        assert client.request("videos/1/original", Range="bytes=-5") == (206, video[-5:])
        assert client.request("videos/1/original", Range=f"bytes={len(video)}-")[0] == 416
        assert client.request("", Host="localhost:9")[0] == 200
        refused = [
            client.request("/"),
            client.request("/other/videos/1/original"),
            client.request("overview", Host="example.com"),
            client.request("model", "POST", Origin="http://example.com"),
            client.request("model", "POST", Origin="null"),
        ]
        assert {status for status, _ in refused} == {403}
        for path in ("videos/2/original", "videos/-1", "a.csv", "videos/0/copy"):
            assert client.request(path)[0] == 404


def test_edits_are_saved_where_train_finds_them_and_nothing_is_lost(folder, tmp_path):
    brought = (folder / "a.csv").rename(folder / "a.txt").read_bytes()
    with serving(folder, tmp_path) as client:
        before = client.get("videos/0")
        assert [s["end"] for s in before["labels"]["segments"]] == [14, 23, 40]
        assert json.loads(client.save(0, [(0, 5, 1)], [(9, 2)])[1])["copies"] == ["a.txt.original"]
        assert client.save(0, [(0, 9, 0)], revision=before["revision"])[0] == 409  # Another tab's.
        for bad in ([(0, 9, 0), (8, 20, 1)], [(0, float("nan"), 0)], [(0, 9, -1)], [(-1, 9, 0)]):
            assert client.save(1, bad)[0] in (400, 422)
        (folder / "b.csv").write_text("start,phase,notes\n0,cut,Typed meanwhile\n")
        assert client.save(1, [(0, 9, 0)], revision="none")[0] == 409
        assert client.save(1, [])[0] == 200
    assert (folder / "a.txt.original").read_bytes() == brought
    assert "Typed meanwhile" in (folder / "b.csv.original").read_text()
    assert labels_for_training(folder, tmp_path) == {
        "a": ([(0, 5, 1), (5, 40, -1)], [[9, 2]]),
        "b": ([(0, 45, -1)], []),
    }


def test_a_colleagues_table_is_copied_once_though_it_has_our_columns(folder, tmp_path):
    (folder / "a.csv").write_bytes(brought := marks.table((marks.Mark(0, 30, "cut"),), 40))
    for end in (10, 20):
        with serving(folder, tmp_path, phases=PHASES) as client:
            assert client.save(0, [(0, end, 0)])[0] == 200
    assert [copy.read_bytes() for copy in folder.glob("*.original*")] == [brought]


@pytest.mark.parametrize("archived", [False, True])
def test_labels_are_read_back_whatever_the_video_is_called(source, tmp_path, archived):
    (folder := tmp_path / "in").mkdir()
    for name in ("a_scores", "b-phase", "c-tool", "readme"):
        shutil.copy(source / "a.mp4", folder / f"{name}.mp4")
    if archived:
        folder = Path(shutil.make_archive(folder, "zip", folder))
    with serving(folder, tmp_path, phases=PHASES) as client:
        assert {client.save(index, [(0, 40, 1)])[0] for index in range(4)} == {200}
    with serving(folder, tmp_path) as client:
        assert len(client.studio.project.source.labels.annotations) == 4


def test_training_carries_on_until_the_labels_change(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", start := mock.Mock())

    def train(client, status):
        client.studio.final.train()
        start.return_value.poll.return_value = status
        workdir = start.call_args.args[0][-1].removeprefix(f"--workdir={tmp_path}/")
        (tmp_path / workdir).mkdir(exist_ok=True)
        return workdir

    with serving(folder, tmp_path, phases=PHASES) as client:
        client.save(1, [(0, 9, 0)])
        assert train(client, 130) == "work/model1"
    with serving(folder, tmp_path) as client:
        assert train(client, 0) == "work/model1"
        assert not client.get("overview")["model"]["outdated"]
        client.save(1, [(0, 20, 0)])
        assert client.get("overview")["model"]["outdated"]
        assert train(client, 1) == "work/model2"
        assert train(client, 0) == "work/model3"  # What `train` refused may be the folder.


def test_a_source_that_cannot_be_written_keeps_its_labels_in_the_workdir(folder, tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "in.zip", "w") as files:
        for file in folder.iterdir():
            files.write(file, file.name)
    with serving(archive, tmp_path) as client:
        client.save(0, [])
        client.save(1, [(5, 40, 2)], accepted=True)
        assert (
            f"--labels={tmp_path}/work/saved_labels" in client.get("overview")["model"]["command"]
        )
    with serving(archive, tmp_path, phases=PHASES) as client:
        first, second = (video["labels"]["segments"] for video in client.get("overview")["videos"])
        assert (first, second) == ([], [{"start": 5, "end": 40, "phase": 2, "accepted": True}])
    found = labels_for_training(archive, tmp_path, labels=tmp_path / "work/saved_labels")
    assert (found["a"][0], found["b"][0][1]) == ([(0, 40, -1)], (5, 40, 2))


def test_renaming_a_phase_rewrites_the_tables_that_use_it(folder, tmp_path):
    labels_for_training(folder, tmp_path)
    with serving(folder, tmp_path) as client:

        def name(names, former):
            return client.request("phases", "PUT", {"names": names, "former": former})

        assert b"a has labels of close" in name(["open", "cut"], ["open", "cut"])[1]
        for bad in ("N/A", "a, b", "OPEN"):
            assert name([*PHASES, bad], [*PHASES, None])[0] == 422
        assert name(["wash", "cut", "open", "sew"], [None, "open", "cut", "close"])[0] == 200
    with serving(folder, tmp_path) as client:
        found = client.get("videos/0")
        assert found["phases"] == ["wash", "cut", "open", "sew"]
        assert [segment["phase"] for segment in found["labels"]["segments"]] == [1, 2, 3]


def test_reordering_phases_keeps_the_meaning_of_a_table_of_ids(folder, tmp_path):
    (folder / "a.csv").write_text("start,phase\n0,0\n20,2\n")
    labels_for_training(folder, tmp_path)
    with serving(folder, tmp_path, phases=PHASES) as client:
        client.request("phases", "PUT", {"names": PHASES[::-1], "former": PHASES[::-1]})
    assert registry.read("a.csv", (folder / "a.csv").read_bytes()).names == ["open", "close"]


def test_labels_are_cut_to_the_picture_once_its_length_is_known(folder, tmp_path):
    with serving(folder, tmp_path) as client:
        client.save(1, [(10, 99, 0)], seconds=99)
        while Decoder(client.studio.project, client.studio.encoder).step():
            pass
    assert labels_for_training(folder, tmp_path)["b"][0] == [(0, 10, -1), (10, 45, 0)]


def test_parts_and_images_get_a_copy_on_the_recordings_own_clock(tmp_path):
    for part in range(2):
        write_video(tmp_path / f"in/parts/{part}.avi", numbered_frames(30, 30 * part), 20, "mpeg4")
    (tmp_path / "in/parts.csv").write_text("start,phase\n0,open\n2,cut\n")
    (tmp_path / "in/images").mkdir()
    for number, rgb in enumerate(numbered_frames(5)):
        Image.fromarray(rgb).save(tmp_path / f"in/images/{25 * number}.png")
    with serving(tmp_path / "in", tmp_path) as client:
        copier, cases = client.studio.copier, client.studio.project.cases
        copier.folder.mkdir(parents=True)
        for index in range(2):
            client.request(f"video{index}")
            copier.step()
        shown = [[frame_number(f) for _, f in ssst_jax.read_frames(copier.path(c))] for c in cases]
        assert shown == [[0, 1, 2, 3, 4], [0, 20, 40]]
        client.save(0, [(0, 2, 1)])
    assert (tmp_path / "in/images.csv").exists()


def test_it_learns_proposes_and_hands_over_to_train(source, tmp_path, ssst):
    ignored = shutil.ignore_patterns("*.csv")
    folder = shutil.copytree(source, tmp_path / "in", ignore=ignored)
    (folder / "broken.mp4").write_text("No video")
    with serving(folder, tmp_path, write_dinov2(tmp_path / "encoder"), phases=PHASES) as client:

        def proposed(index):
            percents = (client.get(f"videos/{index}")["proposal"] or {"percents": []})["percents"]
            return np.reshape(percents, (-1, 3)).argmax(axis=1)

        eventually(lambda: client.get("overview")["ready"] == 4)
        assert "not a readable video" in eventually(lambda: client.get("videos/2")["fault"])
        client.save(0, runs(phase_ids(SCRIPTS["a"])))
        client.save(1, runs(phase_ids(SCRIPTS["b"])), accepted=True)
        accuracy = eventually(lambda: client.get("overview")["accuracy"])
        assert min(accuracy[origin]["overall"] for origin in ("marked", "accepted")) > 0.8
        assert client.get("overview")["next"]["name"] in ("c", "unlabelled")
        assert np.mean(proposed(3) == phase_ids(SCRIPTS["c"])) > 0.9
        client.save(3, [(0, 3, 2)], [(30, 1)])  # Both go against the picture.
        eventually(lambda: proposed(3)[[0, 2, 30]].tolist() == [2, 2, 1])
        command = shlex.split(client.studio.final.command())
    (folder / "broken.mp4").unlink()
    caches = sorted(tmp_path.glob("data/f*_cache/**/*.[nz]*"))  # Of frames and features.
    ssst(*command[1:], "--trainable=head", "--sorter_steps=2", "--batch_size=8")
    assert sorted(tmp_path.glob("data/f*_cache/**/*.[nz]*")) == caches
    assert ssst_jax.load(tmp_path / "work/model1").phases == PHASES
