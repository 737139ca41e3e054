"""Holds sampling that skips frames to a full decode."""

import itertools
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import NTSC, write_video

from ssst_jax import UserError, read_frames
from ssst_jax.video.decoding import Video, sample
from ssst_jax.video.skipping import planning
from ssst_jax.video.skipping.decoding import Decoder

FRAMES = 430


def x264(settings, **options):
    return {"x264-params": f"b-adapt=0:scenecut=0:{settings}", **options}


# Each with the largest share of its frames that sampling at 1 fps may decode.
SKIPPED = {
    "pyramid.mp4": (0.6, x264("keyint=250")),
    "short_gop.mkv": (0.35, x264("keyint=12", rate=NTSC)),
    "no_b_frames.flv": (0.45, x264("keyint=12:bframes=0", profile="baseline")),
    "deep_pyramid.ts": (0.4, x264("keyint=60:bframes=16:ref=8:slices=3")),
    "open_gop.mp4": (0.7, x264("keyint=24:open-gop=1")),
    "intra_refresh.ts": (0.5, x264("keyint=24:intra-refresh=1:b-pyramid=0")),
    "interlaced.ts": (0.6, x264("keyint=50:interlaced=1:cqm=jvt", rate=NTSC)),
    "ten_bit.mov": (0.6, x264("keyint=50", pix_fmt="yuv422p10le", rotation=90)),
    "all_intra.mp4": (0.15, x264("keyint=1", profile="main")),
    "prores.mov": (0.15, {"codec": "prores", "pix_fmt": "yuv422p10le"}),
}
DECODED_WHOLE = {
    "untimed.avi": x264("keyint=12"),
    "lossless.mp4": x264("keyint=12:qp=0"),
    "hevc.mp4": {"codec": "libx265", "preset": "ultrafast"},
    "mpeg2.ts": {"codec": "mpeg2video", "bf": "2"},
}


def footage(path, count=FRAMES, **options):
    """A drifting texture, so that each frame differs from those that it is predicted from."""
    texture = np.random.default_rng(0).integers(256, size=(16, 512, 3), dtype=np.uint8)
    texture = texture.repeat(4, 0).repeat(4, 1)
    return write_video(path, (texture[:, n : n + 64] for n in range(count)), **options)


def remux(source, path, edit, **options):
    """Copies a video with `edit` applied to the list of its packets."""
    with av.open(str(source)) as old, av.open(str(path), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in edit([packet for packet in old.demux() if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return path


def outcome(path, fps, skip, threads=1, start=Fraction(0)):
    """The samples, and then the length and frame count, or the error."""
    video, samples = Video(path, path.name, threads), []
    displayed = video.displayed(fps if skip else None, start)
    before = [(lambda: np.zeros(0), start)]
    on_clock = itertools.chain(before, ((p, start + t) for p, t in displayed))
    try:
        samples.extend((seconds, rgb.tobytes()) for seconds, rgb in sample(on_clock, fps))
    except UserError as error:
        return samples, str(error)
    return samples, (video.seconds, video.frame_count, video.starts)


def check(path, fps=1.0, **more):
    expected = outcome(path, fps, skip=False, **more)
    assert outcome(path, fps, skip=True, **more) == expected
    return expected[1]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return footage(tmp_path_factory.mktemp("plain") / "v.mp4", **x264("keyint=40"))


@pytest.fixture
def work(monkeypatch):
    """Samples a video. Gives how many packets were decoded, or None if it took a full decode."""

    def count(path, fps=1.0):
        sizes, full = [], []
        decode, frames = Decoder.decode, Video._full
        with monkeypatch.context() as patch:
            patch.setattr(Video, "_full", lambda *args: full.append(1) or frames(*args))
            patch.setattr(
                Decoder,
                "decode",
                lambda self, span: sizes.append(len(span.packets)) or decode(self, span),
            )
            list(read_frames(path, fps))
        return None if full else sum(sizes)

    return count


@pytest.mark.parametrize("name", SKIPPED)
def test_the_same_samples_come_from_fewer_frames(tmp_path, monkeypatch, work, name):
    monkeypatch.setattr(planning, "_USUAL_SPAN", (30, 8))
    monkeypatch.setattr(planning, "_LONGEST_SPAN", (70, 32))
    share, options = SKIPPED[name]
    path = footage(tmp_path / name, **options)
    assert check(path)[1] == FRAMES
    check(path, 0.3, threads=3)
    check(path, 7, threads=2, start=Fraction(41, 13))
    assert work(path) < share * FRAMES


@pytest.mark.parametrize("name", SKIPPED)
@pytest.mark.parametrize("start", [Fraction(0), Fraction(14, 13)])
def test_a_late_first_sample_leaves_out_only_earlier_frames(tmp_path, name, start):
    path, first = footage(tmp_path / name, **SKIPPED[name][1]), 4

    def frames(displayed):
        return [(pixels().tobytes(), until) for pixels, until in displayed]

    whole = frames(Video(path, name).displayed())
    expected = [frame for frame in whole if start + frame[1] > first]
    assert 1 < len(expected) < len(whole)
    assert frames(Video(path, name, first_sample=first).displayed(10_000, start)) == expected


@pytest.mark.parametrize("name", DECODED_WHOLE)
def test_other_kinds_are_decoded_whole(tmp_path, work, name):
    path = footage(tmp_path / name, 60, **DECODED_WHOLE[name])
    assert check(path)[1] == 60
    assert work(path) is None


@pytest.mark.parametrize("fps", [0.01, 25, 60])
def test_any_sampling_rate(plain, work, fps):
    check(plain, fps, threads=2)
    assert work(plain, fps) in ([FRAMES] if fps > 1 else range(80))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_jitter_and_pauses(tmp_path, work, suffix):
    gaps = np.random.default_rng(0).integers(36, 45, FRAMES)
    gaps[150] = 2500
    timing = {"stamps": np.cumsum(gaps).tolist(), "tick": Fraction(1, 1000)}
    path = footage(tmp_path / f"v.{suffix}", **timing, **x264("keyint=20"))
    check(path, 2.5, threads=2)
    assert work(path) < 0.9 * FRAMES


@pytest.mark.parametrize("hidden", [7, 170])
def test_an_edit_list_hides_the_opening(plain, tmp_path, work, hidden):
    def earlier(packets):
        for packet in packets:
            packet.pts -= hidden * packet.duration
            packet.dts -= hidden * packet.duration
        return packets

    path = remux(plain, tmp_path / "v.mp4", earlier)
    assert check(path, threads=2)[1] == FRAMES - hidden
    assert work(path) < 0.6 * FRAMES


def in_decoding_order(packets):
    for packet in packets:
        packet.pts = packet.dts = packet.dts + 2 * packet.duration
    return packets


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("v.ts", in_decoding_order),
        ("v.ts", lambda packets: packets[5:]),
        ("v.mkv", lambda packets: packets[:321] + packets[322:]),
    ],
    ids=["wrong timestamps", "no first keyframe", "a lost reference"],
)
def test_a_full_decode_takes_over_where_the_headers_do_not_add_up(
    plain, tmp_path, work, name, edit
):
    path = remux(plain, tmp_path / name, edit)
    check(path)
    assert work(path) is None


def test_a_frame_that_no_sample_needs_may_turn_the_later_ones(plain, tmp_path):
    turn = bytes.fromhex("00000007 06 2f03 080014 80")  # A display orientation message.

    def turned(packets):
        old = packets[199]  # The last of its group of pictures.
        new = packets[199] = av.Packet(turn + bytes(old))
        new.pts, new.dts, new.duration, new.time_base = (
            old.pts,
            old.dts,
            old.duration,
            old.time_base,
        )
        return packets

    path = remux(plain, tmp_path / "v.mp4", turned)
    check(path)
    assert outcome(path, 1, skip=True) != outcome(plain, 1, skip=True)


@pytest.mark.parametrize("start", [0, FRAMES + 10], ids=["clock restarts", "new parameters"])
def test_a_splice_repeats_no_sample_and_no_progress(tmp_path, start):
    first = footage(tmp_path / "a.ts", stamps=range(10, FRAMES + 10), **x264("keyint=20"))
    settings = x264("keyint=20:cabac=0" if start else "keyint=20")
    second = footage(tmp_path / "b.ts", 60, stamps=range(start, start + 60), **settings)
    (path := tmp_path / "v.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert check(path, threads=2)[1] == FRAMES + 60
    read = {None: [], 1.0: []}
    for fps, sizes in read.items():
        list(Video(path, "v", on_read=sizes.append).displayed(fps))
    assert sum(read[1.0]) == sum(read[None]) > 0


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_damage_is_reported_unless_it_changes_nothing(plain, tmp_path, suffix):
    options = {"movflags": "faststart"} if suffix == "mp4" else {}
    path = remux(plain, tmp_path / f"v.{suffix}", list, **options)
    content, intact = path.read_bytes(), outcome(path, 1, skip=False)
    rng, reported = np.random.default_rng(0), 0
    for size in [1, 8, 40, 188, 1000] * 3:
        at = int(rng.integers(len(content) // 3, len(content) - size))
        filling = (bytes(size), rng.bytes(size), b"")[rng.integers(3)]
        path.write_bytes(content[:at] + filling + content[at + size :])
        expected = outcome(path, 1, skip=False)
        assert outcome(path, 1, skip=True) in (expected, intact)
        reported += isinstance(expected[1], str)
    assert reported
