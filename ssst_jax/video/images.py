"""Reads still images."""

import contextlib
import re
import sys
from collections.abc import Iterator
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from ssst_jax.runtime.errors import UserError

MAX_PIXELS = 8192 * 4608
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF")
# Cameras put 8 to 14 bits in a 16-bit file unscaled and untagged, so the values must tell.
_WHITE_LEVELS = (2**8, 2**10, 2**12, 2**14, 2**16, 2**31)
_UNIT_OVERSHOOT = 2.0  # Floats up to this are meant to run from 0 to 1.
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")  # Pillow's raw modes, with their byte order.


def check_resolution(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"{name}: {width}x{height} is past the limit, 8K. Scale it down.")


def read_image(name: str, stream: IO[bytes], least_white: float = 0.0) -> np.ndarray:
    """An upright uint8 [H, W, 3] image, on black where it is transparent.

    `name` stands for it in messages. `least_white` is the `white_level` of its recording.
    """
    with _opened(name, stream) as image:
        if not _is_deep(image) or (image.mode.startswith("RGB") and least_white >= 2**16):
            return _to_rgb(image)
        values = _deep_values(name, stream, image)
    white = max(least_white, _white_of(values))
    rgb = (values * np.float32(256 / white)).clip(0, 255).astype(np.uint8)
    return rgb if rgb.ndim == 3 else np.stack([rgb] * 3, axis=-1)


def white_level(name: str, stream: IO[bytes]) -> float:
    """The value that stands for white in an image of more than 8 bits, and 0 for other images."""
    with _opened(name, stream) as image:
        return _white_of(_deep_values(name, stream, image)) if _is_deep(image) else 0.0


@contextlib.contextmanager
def _opened(name: str, stream: IO[bytes]) -> Iterator[ImageFile.ImageFile]:
    try:
        with Image.open(stream, formats=_FORMATS) as image:
            check_resolution(name, *image.size)
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(
            f"{name}: it cannot be read as a {', '.join(_FORMATS[:-1])} or {_FORMATS[-1]} image. "
            "Copy it again, or convert it to PNG."
        ) from error


def _to_rgb(image: Image.Image) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    image = image.convert("RGBA")
    if image.getbbox():  # Some screen grabbers leave the whole alpha channel at 0.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    return np.asarray(image.convert("RGB"))


def _is_deep(image: ImageFile.ImageFile) -> bool:
    return image.mode.startswith(("I", "F")) or bool(_DEEP_COLOUR.search(str(image.tile[:1])))


def _deep_values(name: str, stream: IO[bytes], image: ImageFile.ImageFile) -> np.ndarray:
    """The stored values, upright: [H, W] or [H, W, 3]."""
    if image.mode.startswith("RGB"):
        # Pillow keeps each value's high byte. Told the other byte order, it keeps the low one.
        high = np.asarray(ImageOps.exif_transpose(image))[..., :3]
        with _opened(name, stream) as again:
            again.tile = [tile._replace(args=_swapped(tile.args)) for tile in again.tile]
            low = np.asarray(ImageOps.exif_transpose(again))[..., :3]
        return high.astype(np.uint16) << 8 | low
    white_is_zero = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
    values = np.asarray(ImageOps.exif_transpose(image))
    if image.mode == "F":
        return np.nan_to_num(values, posinf=0, neginf=0)
    return ~values if white_is_zero and image.mode.startswith("I;16") else values


def _swapped(args: tuple | str | None) -> tuple | str:
    """A decoder's arguments, with the other byte order in their raw mode."""
    if isinstance(args, tuple):
        return _swapped(args[0]), *args[1:]
    other = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    return _DEEP_COLOUR.sub(lambda match: match[1] + other[match[2]], args or "")


def _white_of(values: np.ndarray) -> float:
    brightest = float(values.max())
    if values.dtype.kind == "f" and brightest <= _UNIT_OVERSHOOT:
        return 1.0
    return next((level for level in _WHITE_LEVELS if brightest < level), brightest)
