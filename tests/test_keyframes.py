"""`--keyframes`: each sample is the latest keyframe, and nothing else is decoded."""

import dataclasses
import itertools
import shutil
from fractions import Fraction

import av
import hypothesis
import numpy as np
import pytest
from helpers import (
    NTSC,
    TASK,
    coloured_frames,
    frame_number,
    numbered_frames,
    phase_ids,
    write_video,
)
from hypothesis import strategies
from PIL import Image

import ssst_jax
from ssst_jax.data.sources.player import Player
from ssst_jax.data.sources.recordings import recordings_at, video_at
from ssst_jax.encoders.repeats import once_each
from ssst_jax.encoders.runner import Runner
from ssst_jax.prediction.samples import Samples
from ssst_jax.video.clock import FLICKS
from ssst_jax.video.decoding import Video
from ssst_jax.video.keyframes import Keyframes
from ssst_jax.video.lag import Lag
from ssst_jax.video.preprocess import Preprocessing, decode_frame

EXACT = Preprocessing()
KEYFRAMES = EXACT.with_keyframes(True)
STEADY = {"g": "30", "sc_threshold": "0"}
OPEN = {"x264-params": "keyint=30:scenecut=0:open-gop=1:b-adapt=0"}
MPEG = {"g": "30", "bf": "2", "sc_threshold": "1000000000", "qmax": "4"}


def played(path, fps, settings=KEYFRAMES):
    """Each sample's frame number, and the clock."""
    (recording,) = recordings_at(path)
    player = Player(recording, None, path.parent)
    jpegs = list(player.prepared(fps, settings))
    return [frame_number(decode_frame(jpeg, 96)) for jpeg in jpegs], player.clock


def keyframes_of(path):
    with av.open(str(path)) as container:
        frames = container.decode(video=0)
        return [frame_number(f.to_ndarray(format="rgb24")) for f in frames if f.key_frame]


def check_against_exact(path, fps):
    (exact, clock), (found, own) = played(path, fps, EXACT), played(path, fps)
    keys = [exact[0], *keyframes_of(path)]
    assert found == [max(key for key in keys if key <= number) for number in exact]
    assert dataclasses.replace(own, keyframe_lag=0) == clock
    return found, own


@pytest.fixture
def decoded(monkeypatch):
    """The keyframes that are decoded by themselves. A full decode under --keyframes adds None."""
    seen, decode, full = [], Keyframes.decode, Video._full
    monkeypatch.setattr(Keyframes, "decode", lambda s, *a: seen.append(a[0]) or decode(s, *a))
    monkeypatch.setattr(Video, "_full", lambda s, *a: (s.lag and seen.append(None)) or full(s, *a))
    return seen


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        *((f"v.{kind}", "libx264", STEADY) for kind in ("mp4", "mkv", "ts", "avi", "flv")),
        ("v.mp4", "libx264", OPEN),
        ("v.mp4", "libx264", STEADY | {"rate": NTSC, "pix_fmt": "yuv444p"}),
        ("v.mkv", "libx265", {"g": "30", "preset": "ultrafast"}),
        ("v.webm", "libvpx-vp9", {"g": "30", "deadline": "realtime"}),
        ("v.mpg", "mpeg2video", MPEG),
        ("v.avi", "mpeg4", MPEG),
        ("v.wmv", "wmv2", {"g": "30", "qmax": "4"}),
    ],
)
def test_samples_are_the_latest_keyframes_on_the_true_clock(
    tmp_path, decoded, name, codec, options
):
    path = write_video(tmp_path / name, numbered_frames(100), codec=codec, **options)
    found, _ = check_against_exact(path, fps=25)
    assert None not in decoded
    assert 1 < len(decoded) == len(set(found)) < 20


def test_a_keyframe_that_no_sample_shows_is_not_decoded(tmp_path, decoded):
    path = write_video(tmp_path / "v.avi", numbered_frames(100), 25, "mjpeg", pix_fmt="yuvj420p")
    assert played(path, 1) == played(path, 1, EXACT)
    assert len(decoded) == 5  # With the last.


def test_a_cut_between_keyframes_starts_with_its_own_first_frame(tmp_path, decoded):
    path = write_video(tmp_path / "v.mp4", numbered_frames(100), stamps=range(-10, 90), **STEADY)
    assert check_against_exact(path, fps=2)[0][:4] == [10, 10, 30, 30]
    assert None not in decoded


def test_what_packets_cannot_tell_is_decoded_in_full(tmp_path, decoded):
    parts = (numbered_frames(60, first) for first in (0, 60))
    content = [write_video(tmp_path / "v.ts", part, **STEADY).read_bytes() for part in parts]
    (tmp_path / "v.ts").write_bytes(b"".join(content))
    assert check_against_exact(tmp_path / "v.ts", fps=1)[0] == [0, 0, 30, 60, 90]
    assert None in decoded


def test_a_cut_file_is_still_reported(tmp_path):
    path = write_video(tmp_path / "v.mkv", numbered_frames(200), **STEADY)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ssst_jax.UserError, match="the video breaks at"):
        played(path, 1)


def test_images_are_all_keyframes(tmp_path):
    for number, rgb in enumerate(numbered_frames(6)):
        Image.fromarray(rgb).save(tmp_path / f"{25 * number}.png")
    assert played(tmp_path, 2) == played(tmp_path, 2, EXACT)


def test_a_pause_adds_no_lag(tmp_path):
    stamps = [*range(30), *range(5000, 5030)]
    path = write_video(tmp_path / "v.mp4", numbered_frames(60), stamps=stamps, bf="0", **STEADY)
    assert check_against_exact(path, fps=0.1)[1].keyframe_lag < 29 / 25


@hypothesis.given(strategies.lists(strategies.integers(1, 400), min_size=1, max_size=6))
def test_the_lag_is_the_mean_of_the_worst_five_minutes_and_never_falls(gops):
    lags, lag, so_far = np.concatenate([np.arange(gop) for gop in gops]), Lag(Fraction(1)), []
    for second, own in enumerate(lags):
        lag.see(second * FLICKS, not own)
        so_far.append(lag.seconds)
    lag.end(Fraction(len(lags)))
    width = min(300, len(lags))
    assert lag.seconds == pytest.approx(np.convolve(lags, np.ones(width), "valid").max() / width)
    assert [*so_far, lag.seconds] == sorted([*so_far, lag.seconds])


@hypothesis.given(strategies.lists(strategies.sampled_from([b"a", b"b", b"c"])))
def test_a_run_of_one_frame_is_encoded_once(frames):
    given = []
    assert list(once_each(lambda firsts: (given.append(f) or f for f in firsts), frames)) == frames
    assert given == [frame for frame, _ in itertools.groupby(frames)]


def test_the_caches_keep_the_two_samplings_apart(prepared, folder, tmp_path):
    path = write_video(folder / "v.mp4", numbered_frames(100), **STEADY)
    for keyframes in (True, False, True):
        with Samples(video_at(path), TASK, tmp_path / "d", keyframes=keyframes) as samples:
            jpegs = list(samples.jpegs)
        numbers = [frame_number(decode_frame(jpeg, 96)) for jpeg in jpegs]
        assert numbers == ([0, 0, 30, 60] if keyframes else [0, 25, 50, 75])
        data = prepared(keyframes=keyframes)
        assert list(data.operations[0].jpegs()) == jpegs
        assert prepared(None).task.preprocessing.keyframes == keyframes
        with pytest.raises(ssst_jax.UserError, match="--keyframes"):
            prepared(None, keyframes=not keyframes)


def write_long_operation(path, seed, gop):
    """Three phases of 40 s, at 2 frames a second."""
    frames = coloured_frames(phase_ids([(0, 80), (1, 80), (2, 80)]), seed, size=48)
    write_video(path, frames, 2, preset="ultrafast", g=str(gop), sc_threshold="0")
    path.with_suffix(".csv").write_text("start,end,phase\n0,40,open\n40,80,cut\n80,120,close")
    return path


def test_a_model_keeps_to_its_sampling_and_its_limit(
    ssst, dinov2_flags, folder, tmp_path, monkeypatch
):
    encoded, decode = [], Runner._decoded
    monkeypatch.setattr(Runner, "_decoded", lambda s, f: encoded.append(f) or decode(s, f))
    for seed, name in enumerate("ab"):
        write_long_operation(folder / f"{name}.mp4", seed, gop=4)
    sparse, work = write_long_operation(tmp_path / "sparse.mp4", 2, gop=40), tmp_path / "w"
    train = "train", *dinov2_flags, "--trainable=head", f"--source={folder}", "--test_videos=b"
    train += (f"--data_dir={tmp_path / 'd'}",)
    ssst(*train, "--keyframes", f"--workdir={work}")
    assert len(encoded) == len(set(encoded)) == 120
    assert "keyframes" in ssst("inspect", work)
    assert "trained with --keyframes" in ssst(*train, f"--workdir={work}", fails=True)

    predict = "predict", f"--model={work}", f"--out={tmp_path / 'out'}"
    ssst(*predict, folder / "b.mp4")
    assert sorted(encoded[120:]) == sorted(encoded[60:120])  # Threads take them in any order.
    kept, made = (
        place / "b_probabilities.csv" for place in (work / "predictions", tmp_path / "out")
    )
    assert kept.read_bytes() == made.read_bytes()

    for _ in range(2):  # The second time, from the cache.
        message = ssst(*predict, sparse, f"--data_dir={tmp_path / 'd'}", fails=True)
        assert (
            "sparse.mp4: its keyframes are too far apart for phases that typically last 40 s"
            in message
        )
    ssst(*predict, sparse, "--nokeyframes")
    for suffix in (".mp4", ".csv"):
        shutil.copy(sparse.with_suffix(suffix), folder)
    message = ssst(*train, "--keyframes", f"--workdir={tmp_path / 'other'}", fails=True)
    assert "sparse: its keyframes are too far apart" in message
    assert "too far apart" in ssst("evaluate", f"--model={work}", f"--source={folder}", fails=True)
