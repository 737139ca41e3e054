"""Reads from H.264's headers how pictures depend on each other, without decoding it.

Names in comments are the syntax elements of ITU-T H.264, section 7.3.
"""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av

_SLICE, _IDR, _SEI, _SPS, _PPS = 1, 5, 6, 7, 8
_IGNORED = (9, 10, 11, 12)  # Delimiters and filler.
_HIGH_444 = 244
_PLAIN_PROFILES, _HIGH_PROFILES = (66, 77), (100, 110, 122, _HIGH_444)
_PERSISTENT_MESSAGES = (19, 47)  # Film grain and orientation carry over to later frames.
_START_CODE = b"\0\0\1"


class NeedsFullDecode(Exception):
    """Only a full decode can tell what the video shows."""


class Picture(NamedTuple):
    """One whole frame, still encoded."""

    packet: av.Packet
    pts: int
    order: tuple[int, int]  # Display order: the IDR pictures so far, and the picture order count.
    idr: bool  # Neither it nor any later picture depends on an earlier one.
    reference: bool  # Later pictures may depend on it.


def pictures(packets: Iterable[av.Packet], extradata: bytes) -> Iterator[Picture]:
    """Needs each packet to be one frame, with none lost and no change of parameters."""
    prefix, parameters = _parameter_sets(extradata)
    sequence = _Sequence(parameters)
    if sequence.profile == _HIGH_444:
        raise NeedsFullDecode("decoding 4:4:4 depends on the first frame's x264 version")
    idrs = last_number = last_count = 0  # The last two are of the latest reference picture.
    for index, packet in enumerate(packets):
        header = _first_slice(_units(bytes(packet), prefix), parameters)
        idr, reference = header[0] & 31 == _IDR, header[0] >= 32
        number, low_count = sequence.numbers(header, idr)
        if idr:
            idrs, last_number, last_count = idrs + 1, -1, 0
        if not idrs or number != (last_number + 1) % (1 << sequence.number_bits):
            raise NeedsFullDecode("a picture is missing")
        # Headers hold only the low bits of the order count, so take the nearest value that fits.
        half = 1 << sequence.count_bits >> 1
        count = last_count + (low_count - last_count + half) % (2 * half) - half if half else index
        if reference:
            last_number, last_count = number, count
        yield Picture(packet, packet.pts or 0, (idrs, count), idr, reference)


def lose_a_picture(packets: Iterable[av.Packet], extradata: bytes) -> bool:
    """Whether consecutive packets surely lack a reference picture between them."""
    prefix, parameters = _parameter_sets(extradata)
    with contextlib.suppress(NeedsFullDecode):
        sequence = _Sequence(parameters)
        expected = None
        for packet in packets:
            header = _first_slice(_units(bytes(packet), prefix), parameters)
            idr = header[0] & 31 == _IDR
            number, _ = sequence.numbers(header, idr)
            if expected and not idr and number not in expected:
                return True
            # Any keyframe may reset the references, after which frame_num goes on from 1.
            following = (number + 1) % (1 << sequence.number_bits)
            expected = (number, following, 1 if packet.is_keyframe else following)
    return False


class _Bits:
    """Reads the fields of a NAL unit, after its first byte."""

    def __init__(self, unit: bytes) -> None:
        data = _payload(unit)
        self._value, self._left = int.from_bytes(data), 8 * len(data)

    def fixed(self, width: int) -> int:
        self._left -= width
        if self._left < 0:
            raise NeedsFullDecode("a header is cut short")
        field = self._value >> self._left
        self._value -= field << self._left
        return field

    def golomb(self) -> int:
        return self.fixed(2 * (self._left - self._value.bit_length()) + 1) - 1


class _Sequence:
    """What the sequence parameter set says of the slice headers' layout."""

    def __init__(self, parameters: set[bytes]) -> None:
        found = [unit for unit in parameters if unit[0] & 31 == _SPS]
        if len(found) != 1:
            raise NeedsFullDecode("it has several sequence parameter sets, or none")
        bits = _Bits(found[0])
        self.profile = profile = bits.fixed(24) >> 16
        bits.golomb()  # seq_parameter_set_id
        if profile in _HIGH_PROFILES:
            full_chroma = bits.golomb() == 3  # chroma_format_idc
            if full_chroma and bits.fixed(1):
                raise NeedsFullDecode("its colour planes are coded apart")
            bits.golomb(), bits.golomb()  # Bit depths.
            if bits.fixed(2) & 1:  # seq_scaling_matrix_present_flag
                _skip_scaling_lists(bits, 6 if full_chroma else 2)
        elif profile not in _PLAIN_PROFILES:
            raise NeedsFullDecode("its profile is a rare one")
        self.number_bits = bits.golomb() + 4
        count_type = bits.golomb()  # pic_order_cnt_type. With 2, frames are never reordered.
        self.count_bits = bits.golomb() + 4 if count_type == 0 else 0
        if count_type not in (0, 2) or max(self.number_bits, self.count_bits) > 16:
            raise NeedsFullDecode("its frames are ordered in a rare way")
        bits.golomb(), bits.fixed(1), bits.golomb(), bits.golomb()  # References, gaps and size.
        self._may_have_fields = not bits.fixed(1)

    def numbers(self, header: bytes, idr: bool) -> tuple[int, int]:
        """A slice's frame_num and pic_order_cnt_lsb."""
        bits = _Bits(header)
        bits.golomb(), bits.golomb(), bits.golomb()  # Position, type and parameter set.
        number = bits.fixed(self.number_bits)
        if self._may_have_fields and bits.fixed(1):
            raise NeedsFullDecode("a frame is coded as two fields")
        if idr:
            bits.golomb()  # idr_pic_id
        return number, bits.fixed(self.count_bits)


def _skip_scaling_lists(bits: _Bits, large_lists: int) -> None:
    for size in (16,) * 6 + (64,) * large_lists:
        scale = 8
        for _ in range(size * bits.fixed(1)):
            code = bits.golomb()
            scale += (code + 1) // 2 if code % 2 else -code // 2
            if scale % 256 == 0:
                break


def _first_slice(units: Iterable[bytes], parameters: set[bytes]) -> bytes:
    """The start of a packet's first slice, if no other unit in it affects later pictures."""
    slices = []
    for unit in units:
        kind = unit[0] & 0x9F if unit else None  # With forbidden_zero_bit.
        if kind in (_SLICE, _IDR):
            slices.append(unit[:24])
        elif kind == _SEI:
            _check_messages(_payload(unit))
        elif kind not in _IGNORED and unit.rstrip(b"\0") not in parameters:
            raise NeedsFullDecode("a packet holds new parameters, or something unknown")
    starts = [header[1:] >= b"\x80" for header in slices]  # Whether first_mb_in_slice is 0.
    if starts[:1] != [True] or sum(starts) > 1 or len({header[0] for header in slices}) > 1:
        raise NeedsFullDecode("a packet is not one picture")
    return slices[0]


def _check_messages(data: bytes) -> None:
    at = 0
    while at + 2 < len(data):
        if data[at] in (*_PERSISTENT_MESSAGES, 255):
            raise NeedsFullDecode("an SEI message may affect later frames")
        size = data[at + 1 :]
        full = len(size) - len(size.lstrip(b"\xff"))
        at += 2 + full + sum(size[: full + 1])


def _payload(unit: bytes) -> bytes:
    return unit[1:].replace(b"\0\0\3", b"\0\0")


def _units(data: bytes, prefix: int) -> Iterator[bytes]:
    """Splits a packet at lengths of `prefix` bytes or, with 0, at start codes."""
    if not prefix:
        yield from data.split(_START_CODE)[1:]
        return
    end = 0
    while end < len(data):
        start = end + prefix
        end = start + int.from_bytes(data[end:start])
        if end > len(data):
            raise NeedsFullDecode("a packet is cut short")
        yield data[start:end]


def _parameter_sets(extradata: bytes) -> tuple[int, set[bytes]]:
    """The width of the lengths in packets, and the parameter sets that a decoder starts with."""
    prefix, units = 0, _units(extradata, 0)
    if extradata[:1] == b"\1" and len(extradata) > 8:  # MP4's form: a counted list of each kind.
        prefix, units = (extradata[4] & 3) + 1, _listed(extradata[5:])
    return prefix, {
        unit.rstrip(b"\0") for unit in units if unit[:1] and unit[0] & 31 in (_SPS, _PPS)
    }


def _listed(data: bytes) -> Iterator[bytes]:
    for mask in (31, 255):
        count, data = int.from_bytes(data[:1]) & mask, data[1:]
        for _ in range(count):
            end = 2 + int.from_bytes(data[:2])
            yield data[2:end]
            data = data[end:]
