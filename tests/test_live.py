import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from fractions import Fraction

import numpy as np
import pytest
from helpers import PHASES, frame_number, numbered_frames, write_video

import ssst_jax
from ssst_jax.video import live

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def ffmpeg(*arguments):
    return ["ffmpeg", "-nostdin", "-y", "-loglevel", "error", *map(str, arguments)]


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


@pytest.fixture
def follower(trained, source):
    """The command, fed a whole operation by ffmpeg through a pipe that stays open."""
    command = [sys.executable, "-m", "ssst_jax", "predict", f"--model={trained}", "--live", "-"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        (watchdog := threading.Timer(120, process.kill)).start()
        try:
            feed = ffmpeg("-i", source / "c.mp4", "-c", "copy", "-f", "nut", "-")
            subprocess.run(feed, stdout=process.stdin, check=True)
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def ends_cleanly(process):
    return (process.wait(), process.stderr.read()) == (0, b"Ready for video.\n")


def test_lines_come_while_the_pipe_is_open_and_ctrl_c_ends_it(follower):
    lines = [json.loads(follower.stdout.readline()) for _ in range(72)]
    assert [line["seconds"] for line in lines] == list(range(72))
    follower.send_signal(signal.SIGINT)
    assert ends_cleanly(follower)


def test_a_reader_that_leaves_ends_it(follower):
    follower.stdout.close()
    assert ends_cleanly(follower)


@pytest.mark.parametrize(
    "container",
    ["nut", "matroska", "mpegts", "flv", "mp4 -movflags frag_keyframe+empty_moov"],
)
def test_a_pipe_is_labelled_as_its_file_is(ssst, trained, source, pipe, container):
    feed = ffmpeg("-i", source / "c.mp4", "-c", "copy", "-f", *container.split(), pipe)
    with subprocess.Popen(feed):
        printed = ssst("predict", "--model", trained, "--live", pipe)
    lines = [json.loads(line) for line in printed.splitlines()]
    timeline = ssst_jax.load(trained).predict(source / "c.mp4")
    assert [(line["seconds"], line["phase"]) for line in lines] == list(enumerate(timeline.phases))
    shares = np.array([[line["probabilities"][name] for name in PHASES] for line in lines])
    assert shares == pytest.approx(timeline.probabilities, abs=1e-4)
    left = np.array([[line["remaining"], *line["remaining_interval"]] for line in lines])
    assert left == pytest.approx(timeline.estimates, abs=0.1)


def test_the_last_frame_lasts_its_time(ssst, trained, tmp_path):
    video = write_video(tmp_path / "v.mkv", numbered_frames(2), rate=Fraction(1, 4), bf="0")
    lines = ssst("predict", "--model", trained, "--live", video).splitlines()
    assert [json.loads(line)["seconds"] for line in lines] == list(range(8))


def test_the_clock_runs_on_through_a_restart_and_past_two_days(tmp_path):
    parts = [write_video(tmp_path / f"{n}.ts", numbered_frames(50, 50 * n)) for n in range(2)]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = [(frame_number(frame.pixels()), 25 * frame.seconds) for frame in live.frames(joined)]
    assert frames == [(number, number) for number in range(100)]
    stamps = [0, 100_000, 200_000]
    long = write_video(tmp_path / "long.nut", numbered_frames(3), rate=1, stamps=stamps, bf="0")
    assert [frame.seconds for frame in live.frames(long)] == stamps


def test_a_stream_may_be_joined_midway(tmp_path):
    data = write_video(
        tmp_path / "v.ts", numbered_frames(100), g="25", sc_threshold="0"
    ).read_bytes()
    (tmp_path / "late.ts").write_bytes(data[len(data) // 3 :])
    numbers = [frame_number(frame.pixels()) for frame in live.frames(tmp_path / "late.ts")]
    assert numbers == list(range(50, 100))


@pytest.mark.parametrize("name", ["v.ts", "v.mkv", "v.nut"])
def test_a_hole_gets_no_lines_and_leaves_the_clock_alone(ssst, trained, tmp_path, name):
    def seconds():
        lines = ssst("predict", "--model", trained, "--live", tmp_path / name).splitlines()
        return [json.loads(line)["seconds"] for line in lines]

    frames = np.random.default_rng(0).integers(256, size=(250, 48, 64, 3), dtype=np.uint8)
    data = write_video(tmp_path / name, frames, g="25").read_bytes()
    start, end = (len(data) * tenths // 10 // 188 * 188 for tenths in (3, 7))
    (tmp_path / name).write_bytes(data[:start] + data[end:])
    given = set(seconds())
    assert {0, 1, 2, 9} <= given <= {0, 1, 2, 3, 7, 8, 9}
    write_video(tmp_path / name, frames[:50], stamps=[*range(25), *range(125, 150)])
    assert seconds() == list(range(6))  # A pause.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "takes one source"),
        (["-", "--offline"], "--offline is for files"),
        (["-", "--out=o"], "--out is for files"),
        (["missing"], "no such pipe or device"),
        (["empty"], "empty: no video can be read"),
        (["playlist"], "playlist: no video can be read"),
    ],
)
def test_a_mistake_gets_one_message(
    ssst, trained, source, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(source / "c.mp4", tmp_path)
    (tmp_path / "empty").touch()
    (tmp_path / "playlist").write_text("ffconcat version 1.0\nfile c.mp4\n")
    assert message in ssst("predict", "--model", trained, "--live", *arguments, fails=True)
