"""Chooses the packets that the sampled frames depend on, from headers and timestamps alone."""

import itertools
import math
import operator
import statistics
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av

from ssst_jax.video.clock import FLICKS
from ssst_jax.video.skipping import headers
from ssst_jax.video.skipping.headers import NeedsFullDecode, Picture
from ssst_jax.video.timestamps import clock_origin, tick_of

_CONTAINERS = ("mov", "matroska", "flv", "mpegts")  # They give each frame its presentation time.
_INTRA_CODECS = ("prores", "dnxhd")
# A span's size, as (frames, samples), since both are held in memory. It ends at the first IDR
# picture past the usual size, or without one at the longest.
_USUAL_SPAN, _LONGEST_SPAN = (100, 8), (800, 32)
_PTS = operator.attrgetter("pts")


class Timing(NamedTuple):
    """When a frame is on display, in seconds on the file's clock."""

    number: int  # From 1.
    since: Fraction
    until: Fraction | None  # None for the last frame.


class Span(NamedTuple):
    """The decoding work for a run of consecutive frames."""

    packets: list[av.Packet]
    outputs: list[tuple[int, Timing | None]]  # Each frame's pts, and its timing if it is wanted.
    independent: bool  # It depends on no earlier span.
    closed: bool  # No later span depends on it.


def plan(
    stream: av.VideoStream,
    packets: Iterable[av.Packet],
    interval: Fraction,
    start: Fraction,
    on_frame: Callable[[int], object],
    first: Fraction = Fraction(0),
) -> Iterator[Span]:
    """The work that gives the last frame, and those on display at each multiple of `interval`.

    `start` is the sampling clock's reading where the file begins. `on_frame` is told when each
    frame comes on display, in flicks, whether it is decoded or not. No sample is wanted before
    the second `first` of the file.
    """
    tick, kind = tick_of(stream), stream.container.format.name.split(",")[0]
    if not tick or kind not in _CONTAINERS:
        raise NeedsFullDecode("its container may not time every frame")
    origin: int | None = None
    number = due = 0  # `due` is the next sample's time as a pts, rounded down.
    was_steady = True
    sampled_from = (stream.start_time or 0) + first // tick if first else -math.inf
    groups = _groups(_pictures(stream, packets), math.ceil(interval / tick), sampled_from)
    for group, following in itertools.pairwise(itertools.chain(groups, [[]])):
        steady = _has_no_pause(group, following) and bool(following)
        shown, after = _visible(group), _visible(following)[:1]
        if shown and following and not after:
            raise NeedsFullDecode("an edit list hides a whole span")
        wanted: dict[int, Timing] = {}
        for picture, successor in itertools.zip_longest(shown, (shown + after)[1:]):
            if origin is None:
                origin = clock_origin(stream, picture.pts)
                due = origin + (first + -(start + first) % interval) // tick
            number += 1
            on_frame((picture.pts - origin) * tick.numerator * FLICKS // tick.denominator)
            if successor is None or due < successor.pts:
                until = successor and (successor.pts - origin) * tick
                wanted[picture.pts] = Timing(number, (picture.pts - origin) * tick, until)
                if until:
                    due = origin + (until + -(start + until) % interval) // tick
        closed = not following or following[0].idr
        # Lost data looks like a pause or the end, and may show only as a corrupt frame nearby.
        # So every frame is decoded there.
        needed = _needed(group, wanted, closed) if steady and was_steady else group
        was_steady = steady
        outputs = [(picture.pts, wanted.get(picture.pts)) for picture in _visible(needed)]
        yield Span([picture.packet for picture in needed], outputs, group[0].idr, closed)
    if origin is None:
        raise NeedsFullDecode("it has no frames")


def _pictures(stream: av.VideoStream, packets: Iterable[av.Packet]) -> Iterator[Picture]:
    decoder = stream.codec_context
    if decoder.name == "h264":
        return headers.pictures(_checked(packets), decoder.extradata or b"")
    if decoder.name in _INTRA_CODECS:
        numbered = enumerate(_checked(packets))
        return (Picture(packet, packet.pts or 0, (n, 0), True, False) for n, packet in numbered)
    raise NeedsFullDecode("its codec's dependencies are not known")


def _checked(packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
    """The packets, less the empty one that ends them."""
    for packet in packets:
        if not packet.size and packet.pts is None:
            continue
        if packet.pts is None or packet.is_corrupt or packet.has_sidedata("new_extradata"):
            raise NeedsFullDecode("a packet is untimed, damaged or differently encoded")
        yield packet


def _groups(
    pictures: Iterable[Picture], sample_ticks: int, sampled_from: float
) -> Iterator[list[Picture]]:
    """Each span's pictures. A span starts with a picture that is shown after all earlier ones."""
    group: list[Picture] = []
    latest = 0
    for picture in pictures:
        if group and picture.pts > latest:
            frames, samples = _USUAL_SPAN if picture.idr else _LONGEST_SPAN
            sampled = min(len(group), (latest - max(group[0].pts, sampled_from)) // sample_ticks)
            if len(group) >= frames or sampled >= samples:
                yield group
                group = []
        if len(group) > 2 * _LONGEST_SPAN[0]:
            raise NeedsFullDecode("its timestamps do not advance")
        latest = max(latest, picture.pts) if group else picture.pts
        group.append(picture)
    if group:
        yield group


def _visible(pictures: list[Picture]) -> list[Picture]:
    """In display order, and without those that an edit list hides."""
    return sorted((p for p in pictures if not p.packet.is_discard), key=_PTS)


def _has_no_pause(group: list[Picture], following: list[Picture]) -> bool:
    """Also checks that the timestamps agree with the codec's own display order."""
    ordered = sorted(group, key=_PTS) + sorted(following, key=_PTS)[:1]
    pairs = list(itertools.pairwise(ordered))
    if any(b.pts <= a.pts or b.order <= a.order for a, b in pairs):
        raise NeedsFullDecode("its timestamps are out of order")
    gaps = [b.pts - a.pts for a, b in pairs]
    return not gaps or max(gaps) <= 1.5 * statistics.median_low(gaps)


def _needed(group: list[Picture], wanted: dict[int, Timing], closed: bool) -> list[Picture]:
    """The wanted pictures, and the reference pictures between each and the IDR before it."""
    needed, has_dependent = [], not closed
    for picture in reversed(group):
        if picture.pts in wanted or (has_dependent and picture.reference):
            needed.append(picture)
            has_dependent = True
        has_dependent = has_dependent and not picture.idr
    return needed[::-1]
