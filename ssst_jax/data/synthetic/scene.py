"""Draws a cartoon of laparoscopy, through an endoscope's round window."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 160, 96
_PAN = 24  # How far the camera strays, in pixels.

# What each phase shows. The two dissections show the same: only what came before tells them apart.
CONTENTS = (
    {"trocar"},
    {"gallbladder", "grasper"},
    {"gallbladder", "grasper", "hook"},
    {"gallbladder", "grasper", "clipper"},
    {"gallbladder", "grasper", "hook"},
    {"bag", "grasper"},
    {"blood", "sucker"},
    {"bag", "trocar"},
)
# Where each instrument enters, its width, and the colours of its shaft and tip.
_INSTRUMENTS = {
    "grasper": ((-10, 20), 7, (55, 55, 60), (190, 190, 195)),
    "hook": ((175, 80), 9, (35, 35, 40), (250, 250, 240)),
    "clipper": ((175, 60), 17, (185, 190, 200), (70, 110, 220)),
    "sucker": ((120, 110), 9, (140, 150, 150), (20, 20, 20)),
}

type Colour = tuple[int, ...]


class Scene:
    """One operation's look: its tissue, lighting, anatomy and the paths that things move on."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._light = rng.uniform(0.8, 1.1) * rng.uniform(0.92, 1.08, 3)
        self._tissue = self._draw_tissue()
        self._organ_colour = self._lit(rng.uniform((120, 140, 90), (170, 180, 140)))
        self._organ_size = rng.uniform((15, 11), (24, 17))
        self._window = Image.new("L", (WIDTH, HEIGHT))
        radius = rng.uniform(56, 70)
        ImageDraw.Draw(self._window).circle((WIDTH / 2, HEIGHT / 2), radius, fill=255)

    def frames(self, phases: np.ndarray, fps: float) -> Iterator[np.ndarray]:
        """Yields uint8 [H, W, 3] for each phase id in `phases` [T]."""
        seconds = np.arange(len(phases)) / fps
        camera, organ = self._wander(seconds, 25) * _PAN, self._wander(seconds, 6)
        tips = {name: self._wander(seconds, 4) for name in (*_INSTRUMENTS, "trocar")}
        black = Image.new("RGB", (WIDTH, HEIGHT))
        for index, phase in enumerate(phases):
            left, top = _PAN + camera[index]
            picture = self._tissue.crop((left, top, left + WIDTH, top + HEIGHT))
            pen, shown = ImageDraw.Draw(picture, "RGBA"), CONTENTS[phase]
            middle = np.array([WIDTH, HEIGHT]) / 2 - 0.6 * camera[index]
            self._draw_anatomy(pen, shown, middle + 5 * organ[index], 1 + 0.15 * organ[index])
            for name in (name for name in tips if name in shown):
                path = tips[name][index]
                if path[0] < 0.8:  # Otherwise it has left the view for a moment.
                    self._draw_instrument(pen, name, middle + 20 * path)
            yield np.asarray(Image.composite(picture, black, self._window))

    def _lit(self, colour: Colour | np.ndarray) -> Colour:
        return tuple((self._light * colour).clip(0, 255).astype(int).tolist())

    def _wander(self, seconds: np.ndarray, period: float) -> np.ndarray:
        """A smooth path [T, 2] within [-1, 1]."""
        rates = 2 * np.pi / (period * self._rng.uniform(0.6, 2.5, (3, 1, 2)))
        offsets = self._rng.uniform(0, 2 * np.pi, (3, 1, 2))
        return np.sin(rates * seconds[:, None] + offsets).mean(axis=0)

    def _draw_tissue(self) -> Image.Image:
        size = (WIDTH + 2 * _PAN, HEIGHT + 2 * _PAN)

        def noise(cells: int) -> np.ndarray:
            coarse = Image.fromarray(self._rng.random((cells, cells), np.float32))
            return np.asarray(coarse.resize(size, Image.Resampling.BICUBIC))[..., None]

        liver = self._rng.uniform((120, 35, 35), (170, 70, 70))
        fat = self._rng.uniform((200, 130, 70), (230, 170, 110))
        mix = (3 * noise(7) - 1.7).clip(0, 1)
        shade = 0.65 + 0.3 * noise(12) + 0.2 * noise(40)
        pixels = (liver + mix * (fat - liver)) * shade * self._light
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    def _draw_anatomy(
        self, pen: ImageDraw.ImageDraw, shown: set[str], centre: np.ndarray, stretch: np.ndarray
    ) -> None:
        for name, scale, colour in (
            ("gallbladder", 1.0, self._organ_colour),
            ("bag", 1.6, (*self._lit((230, 230, 240)), 200)),
            ("blood", 1.3, self._lit((110, 0, 10))),
        ):
            if name in shown:
                radii = scale * stretch * self._organ_size
                pen.ellipse([*(centre - radii), *(centre + radii)], fill=colour)

    def _draw_instrument(self, pen: ImageDraw.ImageDraw, name: str, tip: np.ndarray) -> None:
        if name == "trocar":
            pen.circle(tuple(tip), 30, outline=self._lit((90, 105, 120)), width=11)
            return
        entry, width, shaft, jaws = _INSTRUMENTS[name]
        neck = tip + 14 * (entry - tip) / np.linalg.norm(entry - tip)
        pen.line([entry, tuple(neck)], fill=self._lit(shaft), width=width)
        pen.line([tuple(neck), tuple(tip)], fill=self._lit(jaws), width=width - 2)
