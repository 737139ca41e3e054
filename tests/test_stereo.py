"""Stereo video gives one eye, and nothing else is taken for it."""

import numpy as np
import pytest
from helpers import numbered_frames, write_video
from PIL import Image

from ssst_jax import read_frames
from ssst_jax.data.synthetic.scene import Scene
from ssst_jax.video.decoding import Video
from ssst_jax.video.preprocess import FramePreparer, Preprocessing
from ssst_jax.video.stereo import EyeChooser

LEFT = list(Scene(np.random.default_rng(0)).frames(np.arange(24) // 3, 0.2))


def other_eye(rgb):
    """Dimmer, and displaced by more where the scene is nearer."""
    rows, columns = np.indices(rgb.shape[:2])
    shifted = (columns + 4 + 4 * rows // len(rgb)).clip(0, rgb.shape[1] - 1)
    return (0.8 * rgb[rows, shifted]).astype(np.uint8)


def packed(rgb, axis=1):
    return np.concatenate([rgb, other_eye(rgb)], axis)


def halved(frames):
    choose = EyeChooser(Preprocessing())
    return [choose(rgb).shape != rgb.shape for rgb in frames]


@pytest.mark.parametrize("axis", [0, 1], ids=["top and bottom", "side by side"])
def test_stereo_is_prepared_as_its_first_eye_even_for_old_models(axis):
    settings = Preprocessing.from_json({"size": 64})
    stereo = map(FramePreparer(settings), (packed(rgb, axis) for rgb in LEFT))
    assert list(stereo) == list(map(FramePreparer(settings), LEFT))


def test_squeezed_and_bordered_eyes_are_found():
    squeezed = [np.asarray(Image.fromarray(packed(rgb)).resize((161, 96))) for rgb in LEFT]
    assert all(halved(squeezed))
    assert all(halved(np.pad(packed(rgb), ((20, 20), (30, 30), (0, 0))) for rgb in LEFT))


def test_the_choice_outlasts_darkness_and_follows_a_switch():
    stereo = [packed(rgb) for rgb in LEFT]
    single, black = [rgb.repeat(2, 1) for rgb in LEFT], [np.zeros_like(stereo[0])] * 24
    chosen = np.reshape(halved(black + stereo + black + single + stereo), (5, 24))
    assert chosen[:3].tolist() == [[False] * 24, [True] * 24, [True] * 24]
    assert not chosen[3, 12:].any()
    assert chosen[4, 12:].all()


def test_single_views_and_patterns_stay_whole():
    rng, (y, x) = np.random.default_rng(0), np.indices((96, 160))
    greys = [
        0 * x,
        0 * x + 128,
        120 + 100 * np.sin(x / 6.4 + y / 5),
        200 * (x % 20 < 2) * (y % 16 < 9),
    ]
    greys += [200 * ((x // side + y // side) % 2) for side in (4, 8, 16, 40)]
    frames = [np.stack([grey.astype(np.uint8)] * 3, -1) for grey in greys]
    for side in (2, 4, 6, 8):
        blocks = rng.integers(60, 120, (40, side, side, 3), dtype=np.uint8)
        frames += list(blocks.repeat(48 // side, 1).repeat(48 // side, 2))
    tile = rng.integers(256, size=(12, 12, 3), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    frames += [np.tile(tile, (*counts, 1)) for counts in ((1, 4), (4, 1), (4, 6))]
    frames += [
        *LEFT,
        *numbered_frames(1, 65),
        np.hstack([LEFT[0][:, :80], LEFT[0][:, 79::-1]]),
        tile[:1, :1],
    ]
    assert [number for number, rgb in enumerate(frames) if halved([rgb])[0]] == []


@pytest.mark.parametrize(
    ("kind", "rows", "columns"),
    [
        (1, slice(None), slice(0, None, 2)),
        (2, slice(0, None, 2), slice(None)),
        (3, slice(None), slice(48)),
        (4, slice(24), slice(None)),
    ],
    ids=["columns", "rows", "side by side", "top and bottom"],
)
def test_a_codecs_tag_gives_one_eye(tmp_path, kind, rows, columns):
    frames = np.random.default_rng(0).integers(256, size=(80, 24, 48, 3), dtype=np.uint8)
    frames = np.tile(frames, (1, 2, 2, 1))
    plain = write_video(tmp_path / "plain.mp4", frames, g="30")
    tag = {"x264-params": f"frame-packing={kind}"}
    tagged = write_video(tmp_path / "tagged.mp4", frames, g="30", **tag)
    expected = [rgb[rows, columns] for _, rgb in read_frames(plain)]
    assert np.array_equal([rgb for _, rgb in read_frames(tagged)], expected)
    assert np.array_equal(
        [pixels() for pixels, _ in Video(tagged, "v").displayed()][::25], expected
    )


def test_a_tag_that_outlived_cropping_to_one_eye_is_ignored(tmp_path):
    tagged = write_video(tmp_path / "v.mp4", LEFT, 2, **{"x264-params": "frame-packing=3"})
    assert {rgb.shape for _, rgb in read_frames(tagged)} == {LEFT[0].shape}
