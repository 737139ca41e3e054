"""Decodes only the frames that samples depend on, on several cores.

What to leave out is planned from headers and timestamps, and what the decoder then gives is held
to the plan. Whatever does not fit raises `Unsure`, so no frame here differs from a full decode's.
"""

import collections
import concurrent.futures
import itertools
import math
import operator
import statistics
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
from av.video.codeccontext import VideoCodecContext

from ssst_jax.video import h264
from ssst_jax.video.clock import FLICKS
from ssst_jax.video.h264 import Picture, Unsure

_CONTAINERS = ("mov", "matroska", "flv", "mpegts")  # They give each frame its presentation time.
_INTRA_CODECS = ("prores", "dnxhd")
# In frames or in samples, both of which are held in memory. A usual span ends at a fresh start.
_USUAL_SPAN, _LONGEST_SPAN = (100, 8), (800, 32)
_MOST_DECODERS = 8  # One reader cannot keep up with more.
_STAMP = operator.attrgetter("stamp")


class Shown(NamedTuple):
    """A frame's place in the video."""

    number: int  # From 1.
    since: Fraction  # Seconds from the first frame.
    until: Fraction | None  # The last frame has no successor to tell.


class Span(NamedTuple):
    """The work for a stretch of the video."""

    packets: list[av.Packet]
    outputs: list[tuple[int, Shown | None]]  # Each frame's stamp, and its place if it is wanted.
    fresh: bool  # It depends on no earlier span.
    closed: bool  # No later span depends on it.


Frames = list[tuple[av.VideoFrame, Shown]]


def plan(
    stream: av.VideoStream,
    packets: Iterable[av.Packet],
    interval: Fraction,
    start: Fraction,
    on_frame: Callable[[int], object],
) -> Iterator[Span]:
    """The work that gives the last frame, and those on display at each multiple of `interval`.

    `start` is the sampling clock's reading at the first frame. `on_frame` is told when each
    frame comes on display, in flicks, whether it is decoded or not.
    """
    base, kind = stream.time_base, stream.container.format.name.split(",")[0]
    if not base or kind not in _CONTAINERS:
        raise Unsure("its container may not time every frame")
    tick = Fraction(base.numerator, base.denominator)  # PyAV 19 has a rational type of its own.
    origin: int | None = None
    number = due = 0  # `due` is the stamp of the next sample, rounded down.
    was_steady = True
    groups = _groups(_pictures(stream, packets), math.ceil(interval / tick))
    for group, following in itertools.pairwise(itertools.chain(groups, [[]])):
        steady = _keeps_time(group, following) and bool(following)
        shown, after = _visible(group), _visible(following)[:1]
        if shown and following and not after:
            raise Unsure("an edit list hides a long stretch")
        wanted: dict[int, Shown] = {}
        for picture, successor in itertools.zip_longest(shown, (shown + after)[1:]):
            if origin is None:
                origin = picture.stamp
                due = origin + -start % interval // tick
            number += 1
            on_frame((picture.stamp - origin) * tick.numerator * FLICKS // tick.denominator)
            if successor is None or due < successor.stamp:
                until = successor and (successor.stamp - origin) * tick
                wanted[picture.stamp] = Shown(number, (picture.stamp - origin) * tick, until)
                if until:
                    due = origin + (until + -(start + until) % interval) // tick
        closed = not following or following[0].fresh
        # A pause or the end may be a loss, whose only sign is a broken frame nearby.
        needed = _needed(group, wanted, closed) if steady and was_steady else group
        was_steady = steady
        outputs = [(picture.stamp, wanted.get(picture.stamp)) for picture in _visible(needed)]
        yield Span([picture.packet for picture in needed], outputs, group[0].fresh, closed)
    if origin is None:
        raise Unsure("it has no frames")


def _pictures(stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[Picture]:
    decoder = stream.codec_context
    if decoder.name == "h264":
        return h264.pictures(_plain(packets), decoder.extradata or b"")
    if decoder.name in _INTRA_CODECS:
        numbered = enumerate(_plain(packets))
        return (Picture(packet, packet.pts or 0, (n, 0), True, False) for n, packet in numbered)
    raise Unsure("its codec's dependencies are not known")


def _plain(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """The packets, less the empty one that ends them."""
    for packet in packets:
        if not packet.size and packet.pts is None:
            continue
        if packet.pts is None or packet.is_corrupt or packet.has_sidedata("new_extradata"):
            raise Unsure("a packet is untimed, damaged or differently encoded")
        yield packet


def _groups(pictures: Iterable[Picture], sample_ticks: int) -> Iterator[list[Picture]]:
    """Cuts before pictures that are shown after all earlier ones, and best before fresh ones."""
    group: list[Picture] = []
    latest = 0
    for picture in pictures:
        if group and picture.stamp > latest:
            frames, samples = _USUAL_SPAN if picture.fresh else _LONGEST_SPAN
            sampled = min(len(group), (latest - group[0].stamp) // sample_ticks)
            if len(group) >= frames or sampled >= samples:
                yield group
                group = []
        if len(group) > 2 * _LONGEST_SPAN[0]:
            raise Unsure("its timestamps stand still")
        latest = max(latest, picture.stamp) if group else picture.stamp
        group.append(picture)
    if group:
        yield group


def _visible(pictures: list[Picture]) -> list[Picture]:
    """By time, and without those that an edit list hides."""
    return sorted((p for p in pictures if not p.packet.is_discard), key=_STAMP)


def _keeps_time(group: list[Picture], following: list[Picture]) -> bool:
    """Whether there is no pause. Timestamps must agree with the codec's own order."""
    ordered = sorted(group, key=_STAMP) + sorted(following, key=_STAMP)[:1]
    pairs = list(itertools.pairwise(ordered))
    if any(b.stamp <= a.stamp or b.order <= a.order for a, b in pairs):
        raise Unsure("its timestamps are out of order")
    gaps = [b.stamp - a.stamp for a, b in pairs]
    return not gaps or max(gaps) <= 1.5 * statistics.median_low(gaps)


def _needed(group: list[Picture], wanted: dict[int, Shown], closed: bool) -> list[Picture]:
    """The wanted pictures, and the referenced ones between each and its last fresh start."""
    needed, awaited = [], not closed
    for picture in reversed(group):
        if picture.stamp in wanted or (awaited and picture.referenced):
            needed.append(picture)
            awaited = True
        awaited = awaited and not picture.fresh
    return needed[::-1]


class Decoder:
    """Decodes spans in order, and checks that just the planned frames come out, undamaged."""

    def __init__(self, context: VideoCodecContext) -> None:
        self._context = context
        self._awaited: collections.deque[tuple[int, Shown | None]] = collections.deque()

    def decode(self, span: Span) -> Frames:
        """The wanted frames. Those at the end of an open span come with the next."""
        self._awaited.extend(span.outputs)
        frames = []
        for packet in [*span.packets, None] if span.closed else span.packets:
            for frame in self._context.decode(packet):
                stamp, shown = self._awaited.popleft() if self._awaited else (None, None)
                if frame.is_corrupt or stamp is None or frame.pts != stamp:
                    raise Unsure("a frame is corrupt or unexpected")
                if shown:
                    frames.append((frame, shown))
        if span.closed:
            if self._awaited:
                raise Unsure("a frame did not come")
            self._context.flush_buffers()
        return frames


def decode(
    spans: Iterable[Span],
    context: VideoCodecContext,
    another: Callable[[], VideoCodecContext],
    threads: int,
) -> Generator[tuple[av.VideoFrame, Shown], None, None]:
    """The wanted frames, in order.

    Spans that stand alone go to `threads` decoders from `another`, which never wait for each
    other as one decoder's threads do. The rest go to `context`.
    """
    threads, main, local = min(threads, _MOST_DECODERS), Decoder(context), threading.local()

    def alone(span: Span) -> Frames:
        if not hasattr(local, "decoder"):
            local.decoder = Decoder(another())
        return local.decoder.decode(span)

    pool = concurrent.futures.ThreadPoolExecutor(threads)
    jobs: collections.deque[concurrent.futures.Future[Frames]] = collections.deque()
    try:
        for span in spans:
            if parallel := threads > 1 and span.fresh and span.closed:
                jobs.append(pool.submit(alone, span))
            while len(jobs) > (threads + 1 if parallel else 0):
                yield from jobs.popleft().result()
            if not parallel:
                yield from main.decode(span)
        while jobs:
            yield from jobs.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
