"""Cuts and holes are refused, and pauses are not."""

import re
import struct

import av
import numpy as np
import pytest
from helpers import write_video

from ssst_jax import UserError, read_frames

FRAGMENTS = "frag_keyframe+empty_moov"
# Each with its muxer's options, and what starts each of its packets, packs or fragments.
ASF, PACK, MOOF = rb"\x82\x00\x00.\x5d", rb"\x00\x00\x01\xba", rb"....moof"
PACK_START = b"\0\0\1\xba"
KINDS = {
    "v.wmv": ({"codec": "wmv2"}, ASF),
    "h264.wmv": ({}, ASF),
    "streamed.wmv": ({"codec": "wmv2"}, ASF),
    "v.mpg": ({"codec": "mpeg1video"}, PACK),
    "v.dvd": ({"codec": "mpeg2video", "bf": "2"}, PACK),
    "h264.vob": ({}, PACK),
    "v.mp4": ({"container": {"movflags": FRAGMENTS}}, MOOF),
    "first_in_moov.mp4": ({"container": {"movflags": "frag_keyframe"}}, MOOF),
    "indexed.mp4": (
        {"container": {"movflags": f"{FRAGMENTS}+dash+global_sidx+skip_trailer"}},
        MOOF,
    ),
    "v.ts": ({}, rb"\x47\x41\x00"),
}


def footage(path, pause=0, **options):
    """Eight seconds of a drifting texture, and a pause of so many seconds in their middle."""
    texture = np.random.default_rng(0).integers(256, size=(24, 140, 3), dtype=np.uint8)
    texture = texture.repeat(2, 0).repeat(2, 1)
    stamps = [number + 25 * pause * (number > 110) for number in range(200)]
    frames = (texture[:, number : number + 64] for number in range(200))
    content = bytearray(write_video(path, frames, stamps=stamps, g="20", **options).read_bytes())
    if path.stem == "streamed":  # The Broadcast Flag voids the header's counts.
        properties = content.index(bytes.fromhex("a1dcab8c47a9cf11"))
        content[properties + 40 : properties + 48] = bytes(8)
        content[properties + 56 : properties + 80] = bytes(24)
        content[properties + 88] = 1
        path.write_bytes(content)
    return bytes(content)


def samples(path, content):
    path.write_bytes(content)
    return len(list(read_frames(path)))


def refused(path, content):
    try:
        samples(path, content)
    except UserError as error:
        return f"{path.name}: the video breaks at" in str(error)
    return False


@pytest.mark.parametrize("name", KINDS)
def test_a_pause_is_accepted(tmp_path, name):
    content = footage(path := tmp_path / name, pause=5, **KINDS[name][0])
    assert samples(path, content) in (13, 14)  # Program streams time their last frames loosely.


@pytest.mark.parametrize("name", KINDS)
def test_cuts_and_holes_are_refused(tmp_path, name):
    options, unit = KINDS[name]
    content = footage(path := tmp_path / name, **options)
    units = [match.start() for match in re.finditer(unit, content, re.DOTALL)]
    start, end = units[len(units) * 2 // 5], units[len(units) * 3 // 5 + 2]
    junk = np.random.default_rng(0).bytes(end - start)
    damaged = {
        "cut": content[: start + 333],
        "zeroed end": content[:start].ljust(len(content), b"\0"),
    }
    for shift in (0, 700):
        for kind, filling in {"zeros": bytes(end - start), "junk": junk, "gap": b""}.items():
            damaged[f"{kind} {shift}"] = content[: start + shift] + filling + content[end + shift :]
    if name in ("v.wmv", "h264.wmv", "indexed.mp4"):  # The others state no length.
        damaged["clean cut"] = content[:end]
    assert [kind for kind, broken in damaged.items() if not refused(path, broken)] == []


def test_a_fragmented_mp4_is_held_to_its_index_and_its_stated_length(tmp_path):
    content = footage(path := tmp_path / "v.mp4", **KINDS["v.mp4"][0])
    fragments = [match.start() for match in re.finditer(MOOF, content, re.DOTALL)]
    index = content.rindex(b"mfra") - 4
    assert samples(path, content[:index]) == samples(path, content[:index] + bytes(100)) == 8
    assert refused(path, content[: fragments[-1]] + content[index:])

    stated = bytearray(content[:index])
    for box in (b"moov", b"mvex"):
        at = stated.index(box) - 4
        struct.pack_into(">I", stated, at, int.from_bytes(stated[at : at + 4]) + 16)
    scale = int.from_bytes(stated[stated.index(b"mvhd") + 16 :][:4])
    stated[at + 8 : at + 8] = struct.pack(">I4sII", 16, b"mehd", 0, 8 * scale)
    for match in re.finditer(b"tfhd", stated):  # Its base_data_offset moves too.
        at = match.end() + 8
        struct.pack_into(">Q", stated, at, int.from_bytes(stated[at : at + 8]) + 16)
    assert samples(path, stated) == 8
    assert refused(path, stated[: fragments[4] + 16])


@pytest.mark.parametrize("name", ["v.mpg", "v.ts"])
def test_joined_streams_may_have_a_pause_between_them(tmp_path, name):
    frames = np.random.default_rng(0).integers(256, size=(50, 48, 64, 3), dtype=np.uint8)
    parts = [
        write_video(
            tmp_path / name, frames, stamps=range(first, first + 50), **KINDS[name][0]
        ).read_bytes()
        for first in (10, 160)
    ]
    assert samples(tmp_path / name, b"".join(parts)) == 8


def test_a_video_cd_may_fill_a_pause_with_empty_sectors(tmp_path):
    content = footage(path := tmp_path / "v.mpg", pause=5, codec="mpeg1video")
    assert samples(path, content.replace(PACK_START, bytes(2324) + PACK_START)) in (13, 14)


def test_a_wmv_whose_sound_starts_late_is_whole(tmp_path):
    with av.open(tmp_path / "v.wmv", "w") as container:
        picture = container.add_stream("wmv2", 25, width=64, height=48)
        sound = container.add_stream("wmav2", 8000, layout="mono", bit_rate=32_000)
        for number in range(200):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), number, np.uint8))
            container.mux(picture.encode(frame))
            if number >= 100:
                silence = np.zeros((1, 320), np.float32)
                chunk = av.AudioFrame.from_ndarray(silence, "fltp", "mono")
                chunk.sample_rate, chunk.pts = 8000, 320 * number
                container.mux(sound.encode(chunk))
        container.mux([*picture.encode(), *sound.encode()])
    assert len(list(read_frames(tmp_path / "v.wmv"))) == 8


@pytest.mark.parametrize(("name", "codec"), [("v.flv", "flv"), ("v.mxf", "mpeg2video")])
def test_holes_that_a_demuxer_reads_past_are_refused(tmp_path, name, codec):
    content = footage(path := tmp_path / name, codec=codec)
    assert samples(path, content) == 8
    for start in np.random.default_rng(0).integers(len(content) // 4, len(content) // 2, 12):
        size = len(content) // 8
        for filling in (b"", bytes(size)):
            assert refused(path, content[:start] + filling + content[start + size :])


def test_an_flv_may_pause(tmp_path):
    content = footage(path := tmp_path / "v.flv", pause=5)
    assert samples(path, content) == 13
