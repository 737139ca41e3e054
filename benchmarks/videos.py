"""Makes long H.264 test videos cheaply: half a minute is encoded once, and then repeated."""

import hashlib
import subprocess
from pathlib import Path

RATE = 25
SHORT_GOP, LONG_GOP = 12, 250  # The broadcast default at 25 fps, and x264's.
MEGABITS = {480: 2, 1080: 8}  # Per second, by height.
# Whole short GOPs, but no whole number of seconds: each repeat meets the samples at a new phase.
_PIECE_FRAMES = 744
_FLIPS = "null", "hflip", "vflip", "hflip,vflip"
_FOOTAGE = f"testsrc2=size=854x480:rate={RATE},noise=alls=24,rotate=t/20,gblur=sigma=1"


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def make(
    scratch: Path, height: int, gop: int, minutes: float, clip: Path | None = None, variant: int = 0
) -> Path:
    """A 16:9 video with a keyframe every `gop` frames, of `clip` or of generated footage.

    Each of four variants is flipped in another way, so that none counts as a copy of another.
    """
    footage = hashlib.sha256(clip.read_bytes()).hexdigest()[:8] if clip else "generated"
    stem = f"{footage}_{height}p_gop{gop}_{variant}"
    source = ("-stream_loop", -1, "-i", clip) if clip else ("-f", "lavfi", "-i", _FOOTAGE)
    size = f"{2 * round(height * 8 / 9)}:{height}"
    piece = _cached(
        scratch / "videos" / f"{stem}.mp4",
        *source,
        *("-an", "-vf", f"fps={RATE},scale={size},{_FLIPS[variant]},format=yuv420p"),
        *("-frames:v", _PIECE_FRAMES, "-c:v", "libx264", "-g", gop, "-b:v", f"{MEGABITS[height]}M"),
    )
    repeated = ("-stream_loop", -1, "-i", piece, "-frames:v", round(minutes * 60 * RATE))
    return _cached(piece.with_stem(f"{stem}_{minutes:g}min"), *repeated, "-c", "copy")


def _cached(path: Path, *arguments: object) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        ffmpeg(*arguments, unfinished := path.with_stem(f"unfinished_{path.stem}"))
        unfinished.replace(path)
    return path
