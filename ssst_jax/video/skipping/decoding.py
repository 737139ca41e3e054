"""Decodes planned spans in parallel, and checks the frames against the plan."""

import collections
import concurrent.futures
import threading
from collections.abc import Callable, Generator, Iterable

import av
from av.video.codeccontext import VideoCodecContext

from ssst_jax.video.display import Layout
from ssst_jax.video.skipping.headers import NeedsFullDecode
from ssst_jax.video.skipping.planning import Span, Timing

MOST_DECODERS = 8  # One demuxer cannot keep up with more.

type Wanted = tuple[av.VideoFrame, Layout, Timing]


class Decoder:
    """Decodes spans in order, and checks that just the planned frames come out, undamaged."""

    def __init__(self, context: VideoCodecContext) -> None:
        self._context, self._layout = context, Layout()
        self._expected: collections.deque[tuple[int, Timing | None]] = collections.deque()

    def decode(self, span: Span) -> list[Wanted]:
        """The wanted frames. Unless the span is closed, its last ones come with the next span."""
        self._expected.extend(span.outputs)
        frames = []
        for packet in [*span.packets, None] if span.closed else span.packets:
            for frame in self._context.decode(packet):
                pts, timing = self._expected.popleft() if self._expected else (None, None)
                if frame.is_corrupt or pts is None or frame.pts != pts:
                    raise NeedsFullDecode("a frame is corrupt or unexpected")
                self._layout = self._layout.updated(frame)
                if timing:
                    frames.append((frame, self._layout, timing))
        if span.closed:
            if self._expected:
                raise NeedsFullDecode("a planned frame did not come out")
            self._context.flush_buffers()
        return frames


def decode(
    spans: Iterable[Span],
    context: VideoCodecContext,
    new_context: Callable[[], VideoCodecContext],
    threads: int,
) -> Generator[Wanted, None, None]:
    """The wanted frames, in order.

    Spans that are independent and closed go to `threads` decoders from `new_context`, which never
    wait for each other as one decoder's threads do. The rest go to `context`.
    """
    threads, main, local = min(threads, MOST_DECODERS), Decoder(context), threading.local()

    def decode_in_pool(span: Span) -> list[Wanted]:
        if not hasattr(local, "decoder"):
            local.decoder = Decoder(new_context())
        return local.decoder.decode(span)

    pool = concurrent.futures.ThreadPoolExecutor(threads)
    jobs: collections.deque[concurrent.futures.Future[list[Wanted]]] = collections.deque()
    try:
        for span in spans:
            if parallel := threads > 1 and span.independent and span.closed:
                jobs.append(pool.submit(decode_in_pool, span))
            while len(jobs) > (threads + 1 if parallel else 0):
                yield from jobs.popleft().result()
            if not parallel:
                yield from main.decode(span)
        while jobs:
            yield from jobs.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
