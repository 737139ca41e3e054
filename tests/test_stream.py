import gc
import logging
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import jax
import numpy as np
import pytest
from helpers import TASK, coloured_frames, write_video

import ssst_jax


@pytest.mark.parametrize("rate", [Fraction(2, 5), Fraction(1), Fraction(30000, 7007)])
def test_a_stream_at_any_rate_agrees_with_the_whole_video(model, rate, tmp_path):
    count = int(90 * rate)
    frames = coloured_frames(np.arange(count) * 3 // count, seed=5, size=48)
    video = write_video(tmp_path / "v.mp4", frames, rate, preset="ultrafast")
    whole, stream, buffer = model.predict(video), model.stream(), np.zeros_like(frames[0])
    for index, (_, rgb) in enumerate(ssst_jax.read_frames(video, float(rate))):
        buffer[:] = rgb  # As a camera's driver reuses its memory.
        reading = stream.push(buffer, 1.8e9 + float(index / rate))
        assert reading.seconds == int(index / rate)
        sample = int(reading.seconds)
        assert reading.probabilities == pytest.approx(whole.probabilities[sample], abs=1e-4)
        assert reading.phase == whole.phases[sample]


def test_a_stream_compiles_once_and_does_not_grow(model, caplog):
    frames, stream = coloured_frames(np.arange(3), seed=0), model.stream()
    stream.push(frames[0], 0)
    other, sizes = model.stream(), []
    tracemalloc.start()
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        for second in range(1, 401):
            stream.push(frames[second % 3, : 40 + second % 9], second)
            if second in (150, 400):
                gc.collect()
                sizes.append(tracemalloc.get_traced_memory()[0])
        first = other.push(frames[0], 0)
    tracemalloc.stop()
    assert "Compiling" not in caplog.text
    assert sizes[1] - sizes[0] < 250 * 200  # Python's own caches take half, until they fill.
    assert np.array_equal(first.probabilities, model.stream().push(frames[0], 7).probabilities)


@pytest.mark.parametrize(
    ("rgb", "seconds", "message"),
    [
        (np.zeros((8, 8, 3)), 6, "Give uint8"),
        (np.zeros((3, 8, 8), np.uint8), 6, r"\[3, 8, 8\]"),
        (None, 6, "Give uint8"),
        (np.zeros((8, 8, 3), np.uint8), 4, "in order"),
        (np.zeros((8, 8, 3), np.uint8), float("nan"), "time is nan"),
        (np.zeros((8, 8, 3), np.uint8), 4e7, "Give seconds"),
    ],
)
def test_a_bad_frame_is_refused_and_the_stream_goes_on(rgb, seconds, message):
    stream = ssst_jax.Stream(TASK, lambda jpeg: {"probabilities": np.ones(3) / 3})
    good = np.zeros((8, 8, 3), np.uint8)
    stream.push(good, 5)
    with pytest.raises(ssst_jax.UserError, match=message):
        stream.push(rgb, seconds)
    assert stream.push(good, 7).seconds == 2


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, ssst_jax; print({'jax', 'av', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
