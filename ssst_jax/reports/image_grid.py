"""Sets of frames side by side, as `ssst sample` shows them."""

import itertools

import numpy as np
from PIL import Image, ImageDraw

_TILE, _GAP, _CAPTION = 128, 16, 28  # Pixels.


def side_by_side(panels: dict[str, np.ndarray]) -> Image.Image:
    """A captioned grid for each set of images [N, 64, 64, 3] in [0, 1]."""
    count = len(next(iter(panels.values())))
    columns = int(np.ceil(count**0.5))
    width = max(columns * _TILE, 160) + _GAP
    size = (len(panels) * width - _GAP, _CAPTION + -(-count // columns) * _TILE)
    sheet = Image.new("RGB", size, "white")
    for left, (title, images) in zip(itertools.count(0, width), panels.items()):
        ImageDraw.Draw(sheet).text((left + 4, 4), title, fill="black", font_size=16)
        for index, image in enumerate(images):
            row, column = divmod(index, columns)
            tile = Image.fromarray((255 * image).round().astype(np.uint8)).resize((_TILE, _TILE))
            sheet.paste(tile, (left + column * _TILE, _CAPTION + row * _TILE))
    return sheet
