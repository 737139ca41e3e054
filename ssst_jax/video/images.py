"""Reads still images."""

from typing import IO

import numpy as np
from PIL import Image, ImageOps

from ssst_jax.runtime.errors import UserError

MAX_PIXELS = 8192 * 4608
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF")


def check_resolution(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UserError(f"{name}: {width}x{height} is past the limit, 8K. Scale it down.")


def read_image(name: str, stream: IO[bytes]) -> np.ndarray:
    """An upright uint8 [H, W, 3] image. `name` stands for it in messages."""
    try:
        with Image.open(stream, formats=_FORMATS) as image:
            check_resolution(name, *image.size)
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{name}: not a whole {' or '.join(_FORMATS)} image.") from error
