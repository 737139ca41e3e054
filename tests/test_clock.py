"""Frames' times on a player's clock."""

from fractions import Fraction

import numpy as np
import pytest
from helpers import NTSC, numbered_frames, write_video
from hypothesis import given
from hypothesis import strategies as st

from ssst_jax.data.player import Player
from ssst_jax.data.recordings import recordings_at
from ssst_jax.video.clock import FLICKS, Clock, flicks


def clock_of(path, fps):
    (recording,) = recordings_at(path)
    player = Player(recording, None, path.parent)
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
