import csv
import dataclasses
import json
import shutil
import subprocess
import sys
import threading
import xml.etree.ElementTree as ET
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import (
    PHASES,
    SCRIPTS,
    coloured_frames,
    frame_number,
    numbered_frames,
    phase_ids,
    write_operation,
    write_video,
)
from PIL import Image, ImageColor

import ssst_jax
from ssst_jax.data.sources.listing import list_files
from ssst_jax.data.sources.recordings import find_recordings
from ssst_jax.labels import registry
from ssst_jax.reports.colours import phase_colours
from ssst_jax.reports.recording import overlay, picture, review, subtitles, tables
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime.threads import read_ahead
from ssst_jax.video.clock import Clock
from ssst_jax.video.decoding import Video

ENDINGS = ["_pred.csv", "_probabilities.csv", "_remaining_time.csv"]
ENDINGS += ["_pred.vtt", "_timeline.svg", "_review.html"]
COHORT = ["phase_durations.csv", "index.html"]
NAMES = ("=1+1", '</script><img src=x onerror="document.title=1">', 'a --> b & "c",\n\n切开')


def made_up(names=NAMES):
    """Three phases of 10 seconds, the last cut short. It wavers from 12 s to 15 s."""
    probabilities = np.eye(3, dtype=np.float32)[np.arange(30) // 10] * 0.97 + 0.01
    probabilities[12:15] = 0.1, 0.5, 0.4
    return Prediction("<b>$x & y", ssst_jax.Timeline(names, 1.0, probabilities), Clock(29.5, 59))


def visible(folder):
    return sorted(folder.glob("[!.]*"))


def probabilities_in(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:]


@pytest.fixture
def predict(ssst, trained, tmp_path):
    def call(*arguments, out=tmp_path / "out", fails=False):
        return ssst("predict", "--model", trained, "--out", out, *arguments, fails=fails)

    return call


@pytest.mark.parametrize("offline", [False, True])
def test_the_outputs_say_what_the_model_does(predict, trained, source, tmp_path, offline):
    printed = predict(source / "c.mp4", f"--offline={offline}").splitlines()
    names = [*(f"c{ending}" for ending in ENDINGS), *COHORT]
    assert printed == [f"{tmp_path}/out/{name}" for name in names]
    assert sorted(map(str, visible(tmp_path / "out"))) == sorted(printed)
    frames = (rgb for _, rgb in ssst_jax.read_frames(source / "c.mp4"))
    timeline = ssst_jax.load(trained).predict_frames(frames, offline=offline)
    assert (tmp_path / "out/c_pred.csv").read_text() == timeline.to_csv()
    table = tmp_path / "out/c_probabilities.csv"
    assert table.read_text().startswith("seconds,open,cut,close\n0,")
    assert probabilities_in(table) == pytest.approx(timeline.probabilities, abs=1e-5)


def test_the_challenge_file_has_a_row_per_frame_and_scores_alike(ssst, predict, source, tmp_path):
    predict(source / "c.mp4", "--challenge")
    rows = (tmp_path / "out/c_pred.txt").read_text().splitlines()
    assert (rows[0], rows[31], len(rows)) == ("Frame\tPhase", "30\tcut", 145)
    phases = phase_ids(SCRIPTS["c"]).repeat(2)
    truth = "".join(f"{frame}\t{PHASES[phase]}\n" for frame, phase in enumerate(phases))
    (tmp_path / "out/c.txt").write_text(truth)
    command = ["score", "--truth", tmp_path, "--pred", tmp_path, "--label_fps=2", "--json"]
    from_intervals = json.loads(ssst(*command))["strict"]
    (tmp_path / "out/c_pred.csv").unlink()
    assert json.loads(ssst(*command))["strict"] == from_intervals


@pytest.mark.parametrize("table", [range(141), range(0, 150, 2), []])
def test_the_challenge_file_follows_a_label_file(predict, source, tmp_path, table):
    video = shutil.copy(source / "c.mp4", tmp_path)
    (tmp_path / "c.txt").write_text("".join(f"{frame}\topen\n" for frame in table) or "Notes.")
    predict(video, "--challenge")
    frames = np.loadtxt(tmp_path / "out/c_pred.txt", int, skiprows=1, usecols=0)
    assert frames.tolist() == list(table or range(144))


def test_predictions_are_corrected_in_annotation_tools(predict, source, tmp_path):
    predict(source / "c.mp4", "--elan", "--label_studio")
    out = tmp_path / "out"
    said = ssst_jax.read_labels(out / "c_pred.csv").intervals()
    assert ssst_jax.read_labels(out / "c_pred.eaf").intervals() == said
    assert ssst_jax.score(out / "c_pred.csv", out / "c_pred.json")["strict"]["edit"]["mean"] == 100
    assert 'frameRate="$frameRate"' in (out / "label_studio.xml").read_text()
    (out / "c_pred.eaf").write_text(edited := (out / "c_pred.eaf").read_text().replace("cut", "x"))
    assert "c_pred.eaf: it was edited" in predict(source / "c.mp4", "--elan", fails=True)
    assert (out / "c_pred.eaf").read_text() == edited


def test_challenge_rows_change_phase_on_the_frame_that_starts_a_sample():
    timeline = ssst_jax.Timeline(("a", "b"), 1.0, np.eye(2)[np.arange(1001) % 2])
    text = "".join(tables.challenge(Prediction("v", timeline, Clock(1000.04, 25_001))))
    assert text.splitlines()[1:] == [f"{n}\t{'ab'[n // 25 % 2]}" for n in range(25_001)]


def test_outputs_beside_their_sources_are_never_taken_for_inputs(predict, tmp_path):
    write_operation(tmp_path / "v.mp4", 0)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    recordings, _ = find_recordings(list_files(tmp_path))
    first = predict(tmp_path, "--challenge", "--overlay", out=tmp_path)
    assert predict(tmp_path, "--challenge", "--overlay", out=tmp_path) == first
    assert predict(*tmp_path.glob("*.mp4"), out=tmp_path).count("\n") == len(ENDINGS + COHORT)
    assert len(visible(tmp_path)) == 2 + len(ENDINGS + COHORT) + 2
    assert {path: path.read_bytes() for path in before} == before
    found, spare = find_recordings(list_files(tmp_path))
    assert found == recordings
    assert [str(file.path) for file in spare] == ["v_pred.csv", "v_pred.txt"]


def test_a_video_named_like_the_overlay_is_kept(predict, source, tmp_path):
    own = shutil.copy(source / "a.mp4", tmp_path / "c_pred.mp4")
    assert "no record of writing it" in predict(
        source / "c.mp4", "--overlay", out=tmp_path, fails=True
    )
    assert own.read_bytes() == (source / "a.mp4").read_bytes()
    assert visible(tmp_path) == [own]
    assert "rename it" in predict(own, fails=True)


def test_failures_to_read_or_write_lose_no_other_recording(predict, source, tmp_path):
    (tmp_path / "out/a_pred.vtt").mkdir(parents=True)
    (tmp_path / "bad.mp4").write_text("not video")
    videos = [source / "a.mp4", tmp_path / "bad.mp4", tmp_path / "gone.mp4", source / "c.mp4"]
    message = predict(*videos, fails=True)
    for part in ("out/a_pred.vtt", "bad.mp4: not a readable", "gone.mp4: no such", "3 of 4"):
        assert part in message
    kept = {"a_pred.vtt", *COHORT, *(f"c{end}" for end in ENDINGS)}
    assert {path.name for path in visible(tmp_path / "out")} == kept


def test_recordings_that_would_share_outputs_are_refused(predict, source, tmp_path):
    assert "share an output" in predict(source / "c.mp4", tmp_path / "C.mkv", fails=True)
    twice = source / "c.mp4", source / "../" / source.name / "c.mp4"
    assert predict(*twice).count("\n") == len(ENDINGS + COHORT)


def test_parts_and_images_are_recordings_as_in_prepare(predict, tmp_path):
    frames, folder = coloured_frames(np.arange(12) // 4, seed=0, size=48), tmp_path / "in"
    for name, part in {"whole": frames, "parts/2": frames[:5], "parts/10": frames[5:]}.items():
        write_video(folder / f"{name}.mkv", part, rate=1, codec="ffv1", pix_fmt="bgr0")
    (folder / "parts.csv").write_text("start,phase\n0,open")
    (folder / "stills").mkdir()
    for number, rgb in enumerate(frames):
        Image.fromarray(rgb).save(folder / f"stills/{number}.png")
    predict(folder, "--label_fps=1")
    tables = {path.name: path.read_text() for path in tmp_path.glob("out/*_probabilities.csv")}
    assert sorted(tables) == [f"{name}_probabilities.csv" for name in ("parts", "stills", "whole")]
    assert len(set(tables.values())) == 1
    assert "--label_fps" in predict(folder / "stills", fails=True)
    assert "stills_pred.csv" in predict(folder / "stills", "--label_fps=1")


def test_decoding_starts_at_once_and_stays_only_a_little_ahead():
    made, full, closed = [], threading.Event(), threading.Event()

    def numbers():
        try:
            for number in range(1000):
                made.append(number)
                if number == 4:
                    full.set()
                yield number
        finally:
            closed.set()

    with read_ahead(numbers(), 4) as ahead:
        assert full.wait(60)
        assert all(len(made) <= next(ahead) + 6 for _ in range(100))
    assert closed.wait(60)
    assert len(made) < 120


def test_decoding_can_start_before_any_slow_import():
    code = "import sys, ssst_jax.workflows.predict; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "matplotlib", "tensorflow_datasets"}.intersection(modules)


def test_names_stay_text_in_tables_and_the_picture():
    prediction = made_up()
    header = next(
        csv.reader("".join(tables.probabilities(prediction.timeline)).splitlines(keepends=True))
    )
    assert header == ["seconds", "'=1+1", *NAMES[1:]]
    spans = registry.read("v_pred.txt", "".join(tables.challenge(prediction)).encode()).spans
    assert [span.name for span in spans] == header[1:]
    svg = ET.fromstring(picture.picture(dataclasses.replace(prediction, name="<b>\x01")))
    texts = {text.text for text in svg.findall(".//{*}text")}
    assert {"<b> ", *NAMES[:2], 'a --> b & "c", 切开', "0:25"} <= texts


def test_only_the_most_doubtful_stretches_are_marked():
    assert review.doubts(made_up().timeline) == [(12, 15, 0.5, [1, 2])]
    probabilities = np.tile([0.99, 0.01], (1000, 1))
    assert not review.doubts(ssst_jax.Timeline(("a", "b"), 1.0, probabilities))
    for rank in range(12):
        probabilities[[50 * rank, 50 * rank + 3]] = 0.8 - rank / 50, 0.2 + rank / 50
    found = review.doubts(ssst_jax.Timeline(("a", "b"), 1.0, probabilities))
    assert [doubt[:2] for doubt in found] == [(50 * rank, 50 * rank + 4) for rank in range(4, 12)]


def test_the_overlay_keeps_the_clock_and_its_bars_follow_the_samples(tmp_path):
    stamps = [0, 1, 2, 130, 131, 294]  # The third frame outlasts many samples.
    video = write_video(
        tmp_path / "v.mkv", numbered_frames(6), 10, stamps=stamps, tick=Fraction(1, 10), bf="0"
    )
    prediction = made_up(PHASES)
    overlay.render(path := tmp_path / "o.mp4", prediction, Video(video, "v").displayed())
    with av.open(path) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, container.duration) == ("h264", "yuv420p", 29_500_000)
    shown = [rgb for _, rgb in ssst_jax.read_frames(path, fps=2)]
    expected = [frame_number(rgb) for _, rgb in ssst_jax.read_frames(video, fps=2)]
    assert [frame_number(rgb[:, :720]) for rgb in shown] == expected
    for sample in (5, 14, 25):
        panel = shown[2 * sample + 1][:, 720:].astype(int)
        colours = [ImageColor.getrgb(colour) for colour in phase_colours(PHASES)]
        widths = [(abs(panel - colour).max(axis=2) < 16).sum(axis=1).max() for colour in colours]
        shares = prediction.timeline.probabilities[sample]
        assert np.array(widths) / 210 == pytest.approx(shares, abs=0.1)


def test_captions_hold_names_as_text():
    last = '3\n00:00:20.000 --> 00:00:29.500\na --&gt; b &amp; "c", 切开\n'
    assert subtitles.webvtt(made_up()).endswith(last)


def test_the_page_falls_back_on_the_overlay(predict, tmp_path):
    frames = coloured_frames(np.arange(9) // 3, seed=0, size=48)
    predict(write_video(tmp_path / "v.avi", frames, rate=1, codec="mpeg4"), "--overlay")
    assert '"videos":["../v.avi","v_pred.mp4"]' in (tmp_path / "out/v_review.html").read_text()
