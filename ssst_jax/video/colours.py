"""Converts decoded frames to RGB."""

import threading

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, VideoReformatter

from ssst_jax.runtime.errors import UserError

# Colour matrices that FFmpeg's scaler refuses, by their numbers in ITU-T H.273.
_RESERVED, _YCGCO, _BT2020_CONSTANT_LUMINANCE, _FROM_PRIMARIES = 3, 8, 10, (12, 13)
_MATRIX_OF_PRIMARIES: dict[int, Colorspace] = {
    ColorPrimaries.BT470BG: Colorspace.ITU601,
    ColorPrimaries.SMPTE170M: Colorspace.ITU601,
    ColorPrimaries.BT2020: Colorspace.BT2020,
}
_local = threading.local()


def to_rgb(frame: av.VideoFrame, name: str) -> np.ndarray:
    """uint8 [H, W, 3]. `name` stands for the video in messages."""
    if not hasattr(_local, "reformatter"):  # Each frame would otherwise set up its own.
        _local.reformatter = VideoReformatter()
    try:
        if frame.colorspace == _YCGCO and not frame.format.is_rgb:
            return _from_ycgco(frame)
        matrix = _nearest_matrix(frame)
        return _local.reformatter.reformat(
            frame, format="rgb24", src_colorspace=matrix, threads=1
        ).to_ndarray()
    except (av.FFmpegError, OSError) as error:
        raise UserError(
            f"{name}: its colour space is not supported ({frame.format.name}, matrix "
            f"{frame.colorspace}). Export it in BT.709. If only the tag is wrong, run "
            "`ffmpeg -i INPUT -vf setparams=colorspace=bt709 OUTPUT.mp4`."
        ) from error


def _nearest_matrix(frame: av.VideoFrame) -> Colorspace | None:
    """The matrix to use in place of the frame's own, if any."""
    if frame.colorspace in _FROM_PRIMARIES:
        return _MATRIX_OF_PRIMARIES.get(frame.color_primaries, Colorspace.ITU709)
    nearest = {_RESERVED: Colorspace.ITU601, _BT2020_CONSTANT_LUMINANCE: Colorspace.BT2020}
    return nearest.get(frame.colorspace)


def _from_ycgco(frame: av.VideoFrame) -> np.ndarray:
    # With the same matrix on both sides, the scaler changes only the sampling and the range.
    planes = _local.reformatter.reformat(
        frame,
        format="yuv444p",
        src_colorspace=Colorspace.ITU601,
        dst_colorspace=Colorspace.ITU601,
        dst_color_range=ColorRange.JPEG,
        threads=1,
    ).to_ndarray()
    luma, green, orange = planes - np.array([0, 128, 128], np.int16)[:, None, None]
    rgb = np.stack([luma - green + orange, luma + green, luma - green - orange], axis=-1)
    return rgb.clip(0, 255).astype(np.uint8)
