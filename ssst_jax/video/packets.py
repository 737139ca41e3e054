"""Notices what FFmpeg passes over in silence: holes in a file, and an early end."""

from collections.abc import Callable, Iterator

import av
from av.container import InputContainer

from ssst_jax.runtime.limits import MAX_HOURS

SPLICED = ("mpeg", "mpegts")  # Streams that can be joined end to end, and state no length.
_MISSING_SECONDS = 2.0
# More than a container's own headers take between two packets. MP4 is not read in byte order.
_SKIPPED_BYTES = {"matroska,webm": 1024, "flv": 1024, "asf": 8192, "mpegts": 1024}
_SUSPECT_PACKETS = 4  # Parsers hold packets back, so the skip in time may show this much later.


class Damaged(Exception):
    """The cause, and the second at which it lies if that is not where decoding has reached."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


def whole_packets(
    container: InputContainer, stream: av.VideoStream, on_read: Callable[[int], object]
) -> Iterator[av.Packet]:
    """The video stream's packets. Tells `on_read` the size of every stream's."""
    kind = container.format.name
    reached = 0.0  # Seconds, by any stream: sound may outlast the picture.
    position: int | None = None  # The furthest byte read.
    widest_skip = (0, 0.0)  # Bytes, and when.
    expected: int | None = None
    suspect = 0  # How many more video packets must keep time.
    for packet in container.demux():
        on_read(packet.size)
        if packet.pos is not None:
            skipped = 0 if position is None else packet.pos - position
            position = max(position or 0, packet.pos + packet.size)
            if skipped > max(_SKIPPED_BYTES.get(kind, skipped), 2 * widest_skip[0]):
                suspect = _SUSPECT_PACKETS
            widest_skip = max(widest_skip, (skipped, reached))
        elif position is not None:
            position += packet.size
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is not None:
            reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
        if packet.is_corrupt and kind not in SPLICED:
            raise Damaged("data is missing")
        if packet.stream_index != stream.index:
            continue
        # A splice or some padding looks like a loss, but only a loss skips time too.
        suspect = _SUSPECT_PACKETS if packet.is_corrupt else max(0, suspect - 1)
        if suspect and packet.dts is not None and expected is not None and packet.dts > expected:
            raise Damaged("data is missing")
        expected = None if packet.dts is None else packet.dts + 3 * (packet.duration or 0) // 2
        yield packet
    _check_end(container, stream, reached, position or 0, widest_skip)


def _check_end(
    container: InputContainer,
    stream: av.VideoStream,
    reached: float,
    position: int,
    widest_skip: tuple[int, float],
) -> None:
    kind, size = container.format.name, container.size or 0
    if kind == "mpegts" and all(size % packet_size for packet_size in (188, 192, 204)):
        raise Damaged("it ends inside a packet")
    if kind.startswith("mov") and size - position > max(8192, size // 20) and not stream.frames:
        raise Damaged("its later fragments cannot be read")
    promised, allowance, when = (container.duration or 0) / av.time_base, _MISSING_SECONDS, None
    if kind == "avi":
        # Its frames carry no times, so a hole shifts all later ones and shows only in the count.
        promised, allowance = float(stream.frames * (stream.time_base or 0)), 0.1
        when = widest_skip[1] if widest_skip[0] > 1024 else None
    # A file that was written to a pipe states an absurd length.
    if kind not in SPLICED and reached + allowance < promised < MAX_HOURS * 3600:
        raise Damaged(f"it should last {promised:.1f} s", when)
