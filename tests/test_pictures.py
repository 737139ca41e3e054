"""Each kind of stored picture gives what a viewer shows."""

import io
import itertools
import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import write_video
from PIL import ExifTags, Image

from ssst_jax import Timeline, UserError, read_frames
from ssst_jax.data.sources.player import Player
from ssst_jax.data.sources.recordings import recordings_at
from ssst_jax.reports.recording import overlay
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.video import live
from ssst_jax.video.clock import Clock
from ssst_jax.video.decoding import Video
from ssst_jax.video.images import read_image

RGB = (
    np.random.default_rng(0)
    .integers(256, size=(2, 3, 3), dtype=np.uint8)
    .repeat(16, 0)
    .repeat(16, 1)
)
GREY = RGB[..., 0]
needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def encode(path, frames, codec="libx264", pix_fmt="yuv420p", configure=lambda stream: None):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        configure(stream)
        for number, frame in enumerate(frames):
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def frames_of(rgb, count=30):
    return [av.VideoFrame.from_ndarray(rgb, format="rgb24") for _ in range(count)]


def distance(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(int) - second).mean()


@needs_ffmpeg
@pytest.mark.parametrize(
    ("degrees", "mirrored"), list(itertools.product([0, 90, 180, 270], [0, 1]))
)
def test_every_orientation_is_shown_as_ffmpeg_shows_it(tmp_path, degrees, mirrored):
    def orient(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)

    path = encode(tmp_path / "v.mp4", frames_of(RGB), configure=orient)
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", path, "-frames", "1", tmp_path / "0.png"], check=True
    )
    shown = np.asarray(Image.open(io.BytesIO((tmp_path / "0.png").read_bytes())))
    pictures = [rgb for _, rgb in read_frames(path)]
    pictures += [pixels() for pixels, _ in Video(path, "v").displayed()]
    pictures += [frame.pixels() for frame in live.frames(path)]
    assert max(distance(rgb, shown) for rgb in pictures) < 8


@needs_ffmpeg
def test_a_containers_stereo_tag_gives_one_eye(tmp_path):
    plain, tagged = write_video(tmp_path / "v.mp4", [RGB] * 30), tmp_path / "v.mkv"
    tag = ["-c", "copy", "-metadata:s:v", "stereo_mode=left_right"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", plain, *tag, tagged], check=True)
    expected = [rgb[:, :24] for _, rgb in read_frames(plain)]
    assert np.array_equal([rgb for _, rgb in read_frames(tagged)], expected)
    assert np.array_equal(next(live.frames(tagged)).pixels(), expected[0])


def tagged_video(path, planes, matrix):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, 2
        stream.codec_context.options = {"qp": "0"}

    frame = av.VideoFrame.from_ndarray(np.uint8(np.round(planes)), format="yuv444p")
    return encode(path, [frame], pix_fmt="yuv444p", configure=tag)


def test_rare_colour_spaces_are_decoded_or_named(tmp_path):
    def first(matrix):
        return next(read_frames(tagged_video(tmp_path / f"{matrix}.mp4", planes, matrix)))[1]

    ycgco = np.array([(0.25, 0.5, 0.25), (-0.25, 0.5, -0.25), (0.5, 0, -0.5)])
    planes = (RGB @ ycgco.T + (0, 128, 128)).transpose(2, 0, 1).copy()
    assert distance(first(8), RGB) < 1
    for rare, nearest in ((10, 9), (12, 1)):
        assert np.array_equal(first(rare), first(nearest))
    with pytest.raises(UserError, match=r"14\.mp4: its colour space is not supported"):
        first(14)


@pytest.mark.parametrize(("degrees", "shape"), [(0, 3), (90, 1 / 3)])
def test_the_overlay_has_the_shape_that_a_player_shows(tmp_path, degrees, shape):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees)

    path = encode(tmp_path / "v.mp4", frames_of(np.full_like(RGB, 255), 2), configure=stretch)
    prediction = Prediction("v", Timeline(("a",), 1.0, np.ones((1, 1))), Clock(0.08, 2))
    overlay.render(tmp_path / "o.mp4", prediction, Video(path, "v").displayed())
    white = next(read_frames(tmp_path / "o.mp4"))[1].min(axis=2) > 230
    assert white.all(axis=0).sum() / len(white) == pytest.approx(shape, rel=0.02)


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file


def deep_colour(values, codec, **options):
    """Pillow cannot write 16-bit colour."""
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width = values.shape[:2]
    encoder.pix_fmt, encoder.options = "rgb48be" if codec == "png" else "rgb48le", options
    frame = av.VideoFrame.from_ndarray(values, format="rgb48le")
    return io.BytesIO(b"".join(map(bytes, encoder.encode(frame) + encoder.encode())))


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_16_bit_images_are_scaled_by_the_bits_that_they_use(bits):
    values = RGB.astype(np.uint16) << bits - 8 | (1 << bits - 8) // 2
    grey = Image.fromarray(values[..., 0].copy())
    for file in (saved(grey), saved(grey, "TIFF"), saved(grey.convert("I"), "TIFF")):
        assert np.array_equal(read_image("i", file), np.stack([GREY] * 3, -1))
    tiffs = [deep_colour(values, "tiff", compression_algo=name) for name in ("raw", "lzw")]
    for file in (deep_colour(values, "png"), *tiffs):
        assert np.array_equal(read_image("i", file), RGB)


def test_a_dark_image_is_scaled_as_the_rest_of_its_recording(tmp_path):
    (tmp_path / "v").mkdir()
    for number, level in enumerate([10, 200, 40]):
        Image.fromarray(np.full((8, 8), 16 * level, np.uint16)).save(tmp_path / f"v/{number}.png")
    (recording,) = recordings_at(tmp_path / "v")
    shown = Player(recording, 1.0, tmp_path).displayed()
    assert [pixels()[0, 0, 0] for pixels, _ in shown] == [10, 200, 40]


def test_other_kinds_of_image_show_their_colours():
    image, grey = Image.fromarray(RGB), np.stack([GREY] * 3, -1)
    hidden = np.dstack([RGB, np.where(GREY > 100, 255, 0).astype(np.uint8)])
    palette = image.quantize(6)
    cases = [
        (saved(Image.fromarray(np.float32(GREY / 255)), "TIFF"), grey),
        (saved(Image.fromarray(np.float32(GREY)), "TIFF"), grey),
        (saved(image.convert("CMYK"), "TIFF"), RGB),
        (saved(image.convert("CMYK"), "JPEG", quality=100), RGB),
        (saved(palette), RGB),
        (saved(palette, transparency=bytes([0, 255])), RGB * (np.asarray(palette) > 0)[..., None]),
        (saved(Image.fromarray(hidden)), RGB * (grey > 100)),
        (saved(Image.fromarray(np.dstack([RGB, 0 * GREY]))), RGB),
    ]
    for file, expected in cases:
        assert distance(read_image("i", file), expected) < 1


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_orientations_are_applied_at_any_depth(kind):
    shown = [GREY, GREY[:, ::-1], GREY[::-1, ::-1], GREY[::-1]]
    shown += [GREY.T, np.rot90(GREY, -1), GREY[::-1, ::-1].T, np.rot90(GREY)]
    for (number, expected), stored in itertools.product(
        enumerate(shown, 1), [GREY, GREY * np.uint16(257)]
    ):
        (exif := Image.Exif())[ExifTags.Base.Orientation] = number
        file = saved(Image.fromarray(stored), kind, exif=exif)
        assert np.array_equal(read_image("i", file)[..., 0], expected)
