import bisect
import dataclasses
import math
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import NTSC, frame_number, numbered_frames, write_video

from ssst_jax import UserError, read_frames
from ssst_jax.video.preprocess import FramePreparer, Preprocessing, decode_frame

FORMATS = [
    ("mp4", "libx264", 25, {}),
    ("mp4", "libx264", NTSC, {}),
    ("mp4", "libx265", 50, {"pix_fmt": "yuv420p10le"}),
    ("mov", "mpeg4", NTSC, {"bf": "2"}),
    ("mkv", "libx264", NTSC, {}),
    ("mkv", "libx265", 25, {}),
    ("avi", "mpeg4", 25, {}),
    ("avi", "mpeg4", NTSC, {"bf": "2"}),
    ("avi", "libx264", 25, {}),
    ("mpg", "mpeg2video", 25, {"bf": "2", "flags": "+ilme+ildct"}),
    ("mpg", "mpeg2video", NTSC, {}),
    ("ts", "mpeg2video", 50, {"bf": "2"}),
    ("ts", "libx264", NTSC, {"flags": "+ildct"}),
    ("ts", "libx265", 25, {}),
]


def numbers(path, fps=1.0):
    return [frame_number(rgb) for _, rgb in read_frames(path, fps)]


@pytest.mark.parametrize(("suffix", "codec", "rate", "options"), FORMATS)
def test_each_sample_is_the_frame_on_display(tmp_path, suffix, codec, rate, options):
    frames = np.stack([*numbered_frames(260, size=(96, 96))])
    if suffix == "mpg":  # It stamps each 2 KB packet, so frames must be as large as real ones.
        frames[:, :32] = frames[:, 64:] = np.random.default_rng(0).integers(
            256, size=(260, 32, 96, 1)
        )
        options = options | {"qmax": "2"}
    path = write_video(tmp_path / f"v.{suffix}", frames, rate, codec, **options)
    expected = [math.floor(second * rate) for second in range(math.ceil(260 / rate))]
    samples = list(read_frames(path))
    assert [(seconds, frame_number(rgb)) for seconds, rgb in samples] == list(enumerate(expected))
    with av.open(str(path)) as container:
        every = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert np.array_equal([rgb for _, rgb in samples], [every[index] for index in expected])


@pytest.mark.parametrize("seed", range(12))
def test_variable_rates_and_late_starts(tmp_path, seed):
    rng = np.random.default_rng(seed)
    gaps = np.append(
        rng.choice([10, 33, 40, 500, 2500], 40, p=[0.3, 0.3, 0.3, 0.07, 0.03]), [40] * 9
    )
    shown = np.append(0, np.cumsum(gaps)).tolist()
    start, fps = int(rng.integers(9000)), float(rng.choice([0.25, 1, 2.5, 10]))
    path = tmp_path / f"v.{('mp4', 'mkv', 'ts')[seed % 3]}"
    stamps = [start + milliseconds for milliseconds in shown]
    write_video(path, numbered_frames(50), stamps=stamps, tick=Fraction(1, 1000))
    times = range(0, shown[-1] + 1, round(1000 / fps))
    got = numbers(path, fps)
    assert got[: len(times)] == [bisect.bisect_right(shown, time) - 1 for time in times]
    assert got[len(times) :] in ([], [49])


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_is_applied(tmp_path, degrees):
    stored = [np.rot90(rgb, -degrees // 90) for rgb in numbered_frames(30, first=5)]
    assert numbers(write_video(tmp_path / "v.mp4", stored, rotation=degrees)) == [5, 30]


@pytest.mark.parametrize("start", [60, 10], ids=["one clock", "clock restarts"])
def test_the_resolution_may_change_midway(tmp_path, start):
    small = write_video(tmp_path / "a.ts", numbered_frames(50), stamps=range(10, 60))
    large = write_video(
        tmp_path / "b.ts", numbered_frames(50, 50, (96, 192)), stamps=range(start, start + 50)
    )
    (tmp_path / "v.ts").write_bytes(small.read_bytes() + large.read_bytes())
    samples = [(frame_number(rgb), len(rgb)) for _, rgb in read_frames(tmp_path / "v.ts")]
    assert samples == [(0, 48), (25, 48), (50, 96), (75, 96)]


def noisy_video(path, codec="libx264"):
    frames = np.random.default_rng(0).integers(256, size=(500, 48, 64, 3), dtype=np.uint8)
    container = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    return write_video(path, frames, codec=codec, container=container, g="25").read_bytes()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_a_cut_video_is_named_with_the_time(tmp_path, suffix):
    content = noisy_video(path := tmp_path / f"v.{suffix}")
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(UserError, match=rf"v.{suffix}: the video breaks at (8|9|10|11)\.\d s"):
        numbers(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts"])
def test_a_hole_in_a_video_is_named_with_the_time(tmp_path, suffix):
    content = bytearray(noisy_video(path := tmp_path / f"v.{suffix}"))
    content[len(content) // 2 : len(content) // 2 + 50_000] = bytes(50_000)
    path.write_bytes(content)
    with pytest.raises(UserError, match=r"the video breaks at (8|9|10|11)\.\d s"):
        numbers(path)


def test_what_is_not_a_video_is_refused(tmp_path):
    write_video(tmp_path / "other.mp4", numbered_frames(5))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(UserError, match="not a readable video"):
        numbers(tmp_path / "list.mp4")
    with pytest.raises(UserError, match="no such video"):
        numbers(tmp_path / "missing.mp4")
    with pytest.raises(UserError, match="sampling rate"):
        read_frames(tmp_path / "other.mp4", fps=0)


def test_a_video_past_the_limits_is_refused(tmp_path):
    path = write_video(tmp_path / "v.mkv", numbered_frames(2), 1, stamps=[0, 49 * 3600])
    with pytest.raises(UserError, match="48 hours"):
        next(read_frames(path))


def bordered():
    frame = np.full((120, 200, 3), 6, np.uint8)
    frame[10:110, 40:160] = 150
    frame[2:8, 2:30] = 255  # A caption.
    return frame


@pytest.mark.parametrize("opening", [0, 255])
def test_the_border_is_cropped_whatever_the_opening(opening):
    prepare = FramePreparer(Preprocessing())
    for _ in range(20):
        assert prepare.picture_box(np.full((120, 200, 3), opening, np.uint8)) == (0, 0, 200, 120)
    boxes = [prepare.picture_box(bordered()) for _ in range(60)]
    assert boxes[59 if opening else 0] == (40, 10, 160, 110)
    assert prepare.picture_box(np.zeros((120, 200, 3), np.uint8)) == (40, 10, 160, 110)
    assert decode_frame(prepare(bordered()), 72).min() > 100


def test_settings_of_version_1_gain_every_constant_that_it_used(monkeypatch):
    stored = {"size": 128, "jpeg_quality": 90, "black_level": 20, "border_memory": 0.98}
    assert Preprocessing.from_json(stored) == Preprocessing(size=128)
    changed = Preprocessing(lit_line_share=0.9)
    assert Preprocessing.from_json(dataclasses.asdict(changed)) == changed
    assert FramePreparer(changed).picture_box(bordered()) == (0, 0, 200, 120)
    # Later defaults must not reach old models.
    monkeypatch.setattr(Preprocessing.__init__, "__defaults__", ())
    assert Preprocessing.from_json(stored).lit_line_share == 0.15
