"""Frames' times on a player's clock."""

from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import NTSC, frame_number, numbered_frames, write_video
from hypothesis import given
from hypothesis import strategies as st

from ssst_jax import UserError, read_frames
from ssst_jax.data.sources.player import Player
from ssst_jax.data.sources.recordings import recordings_at
from ssst_jax.video import live
from ssst_jax.video.clock import FLICKS, Clock, flicks
from ssst_jax.video.decoding import sample


def player_of(path):
    (recording,) = recordings_at(path)
    return Player(recording, None, path.parent)


def clock_of(path, fps):
    player = player_of(path)
    list(player.displayed(fps))
    return player.clock


@given(st.lists(st.sampled_from([0, 33, 34, 40, 40, 40, 9000]), min_size=2, max_size=60))
def test_a_stored_clock_gives_each_frame_its_exact_time(gaps):
    times = np.cumsum(gaps)
    clock = Clock.from_times(times[:-1] * (FLICKS // 1000), Fraction(int(times[-1]), 1000))
    assert Clock.from_bytes(clock.to_bytes()) == clock
    assert np.array_equal(clock.seconds_of(np.arange(len(times))), times / 1000)


def test_numbers_outside_the_video_run_on_at_the_usual_rate():
    clock = Clock.from_times([flicks(Fraction(n)) for n in (5, 6, 7, 8, 50)], Fraction(60))
    assert clock.seconds_of(np.array([-1, 5, 7, np.inf])).tolist() == [4, 60, 62, np.inf]
    assert Clock(1000.04, 25_001).seconds_of(np.array([25, 25_025])).tolist() == [1, 1001]


def test_a_clock_is_small():
    milliseconds = np.round(np.arange(108_000) * 1000 / float(NTSC)).astype(int)
    rounded = Clock.from_times(milliseconds * (FLICKS // 1000), Fraction(3604))
    assert len(rounded.to_bytes()) < 20_000  # About one prepared frame.
    steady = Clock.from_times(np.arange(90_000) * (FLICKS // 25), Fraction(3600))
    assert steady == Clock(3600, 90_000)


@pytest.mark.parametrize("fps", [None, 1.0], ids=["full decode", "skipping"])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_pause_delays_later_frames_and_parts(tmp_path, suffix, fps):
    stamps = [*range(50), *range(300, 350)]
    for part in (1, 2):
        write_video(tmp_path / f"op/{part}.{suffix}", numbered_frames(100), stamps=stamps, bf="0")
    (tmp_path / "op.csv").write_text("start,end,phase\n0,28,a\n")
    expected = np.array([*stamps, *(350 + stamp for stamp in stamps), 700]) / 25
    assert np.array_equal(clock_of(tmp_path, fps).seconds_of(np.arange(201)), expected)


def with_sound(path, first, seconds, codec="libx264", sound="aac"):
    """Sound from 0 for `seconds`, and 60 frames at 25 fps from frame slot `first`."""
    path.parent.mkdir(exist_ok=True)
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, rate=25, width=96, height=48)
        audio = container.add_stream(sound, rate=44100, layout="mono", bit_rate=64_000)
        silence = np.zeros((1, round(44100 * seconds)), np.float32)
        frame = av.AudioFrame.from_ndarray(silence, format="fltp", layout="mono")
        frame.pts, frame.sample_rate = 0, 44100
        packets = audio.encode(frame) + audio.encode()
        for slot, rgb in enumerate(numbered_frames(60), first):
            frame = av.VideoFrame.from_ndarray(rgb.copy(), format="rgb24")
            frame.pts = slot
            packets += video.encode(frame)
        container.mux(sorted(packets + video.encode(), key=lambda p: p.dts * float(p.time_base)))
    return path


@pytest.mark.parametrize(
    ("suffix", "codecs"),
    [
        *((suffix, ()) for suffix in ("mp4", "mkv", "ts", "flv")),
        ("avi", ("mpeg4", "mp2")),
        ("wmv", ("wmv2", "wmav2")),
    ],
)
def test_the_clock_starts_with_the_sound_unless_the_picture_is_close_behind(
    tmp_path, suffix, codecs
):
    close = with_sound(tmp_path / f"close.{suffix}", 2 * (suffix != "avi"), 3, *codecs)
    assert [frame_number(rgb) for _, rgb in read_frames(close)] == [0, 25, 50]
    late = with_sound(tmp_path / f"late.{suffix}", 175, 10, *codecs)
    numbers = [frame_number(rgb) for _, rgb in read_frames(late)]
    assert numbers == pytest.approx([0] * 8 + [25, 50], abs=2)  # Priming makes sound start early.
    clock = clock_of(late, 1.0)
    assert clock == clock_of(late, None)
    times = clock.seconds_of(np.arange(60))
    assert times[1:] == pytest.approx(7 + np.arange(1, 60) / 25, abs=0.06)
    assert times[0] == pytest.approx(0 if suffix == "avi" else 7, abs=0.06)  # As AVI is written.
    if not codecs:
        assert [float(frame.seconds) for frame in live.frames(late)] == [0, *times[1:]]


def test_each_part_lasts_as_long_as_it_plays(tmp_path):
    with_sound(tmp_path / "op/1.mp4", 0, 5)
    with_sound(tmp_path / "op/2.mp4", 50, 9)
    (tmp_path / "op.csv").write_text("start,end,phase\n0,9,a\n")
    numbers = [frame_number(rgb) for _, rgb in sample(player_of(tmp_path).displayed(0.9), 0.9)]
    assert numbers == pytest.approx([0, 27, 55, 59, 59, 0, 0, 19, 47], abs=1)


def long_video(path, hours, **options):
    """A minute at 1 fps, and then a frame in each hour."""
    stamps = [*range(60), *range(3600, 3600 * hours + 1, 3600)]
    return write_video(path, numbered_frames(len(stamps)), 1, stamps=stamps, bf="0", **options)


def samples_before_refusal(path):
    taken = []
    with pytest.raises(UserError, match=rf"{path.name}.*: longer than the limit of 48 hours"):
        for seconds, _ in sample(player_of(path).displayed(1.0), 1.0):
            taken.append(seconds)
    return len(taken)


def test_what_is_too_long_is_refused_at_once(tmp_path):
    assert samples_before_refusal(long_video(tmp_path / "v.mp4", 49)) == 0
    unstated = long_video(tmp_path / "v.mkv", 49, container={"live": "1"})
    assert samples_before_refusal(unstated) < 60
    last_frame_lasts = write_video(tmp_path / "slow.mkv", numbered_frames(2), Fraction(1, 100_000))
    assert samples_before_refusal(last_frame_lasts) == 0
    for part in range(3):
        long_video(tmp_path / f"parts/op/{part}.mp4", 17)
    (tmp_path / "parts/op.csv").write_text("start,end,phase\n0,9,a\n")
    assert samples_before_refusal(tmp_path / "parts") == 0
    assert len(list(read_frames(long_video(tmp_path / "fits.mkv", 47), 0.001))) == 170
