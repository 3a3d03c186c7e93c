"""SILK voice notes, as WeChat and QQ store them: a signature, then packets that each follow their length."""

from collections.abc import Iterator

import av
import numpy as np

from trace_cli.audio.layouts import Part
from trace_cli.audio.signatures import HEAD_BYTES

_RATE = 24000  # SILK's highest
_FRAME = _RATE // 50
_MOST_FRAMES = 5
_LONGEST_PACKET = 250 * _MOST_FRAMES
_SIGNATURE = b"#!SILK_V3"


def silk_packets(part: Part) -> Iterator[tuple[int, bytes]]:
    """Each with the position of its length. They end at a length that no packet has, such as −1."""
    at = part.source.read(part.start, HEAD_BYTES).index(_SIGNATURE) + len(_SIGNATURE)
    while (
        len(head := _read(part, at, 2)) == 2 and (size := int.from_bytes(head, "little")) <= _LONGEST_PACKET
    ):
        if len(packet := _read(part, at + 2, size)) < size:
            return
        yield at, packet
        at += 2 + size


def _read(part: Part, at: int, size: int) -> bytes:
    data = b""
    while len(data) < size and (more := part.read(part.start + at + len(data), size - len(data))):
        data += more
    return data


class SilkCodec:
    """Calls the SDK itself, since `pysilk.decode` stops at a pause and drops packets longer than 20 ms."""

    def __init__(self) -> None:
        from pysilk.backends.cffi._silk import ffi, lib

        self._ffi, self._sdk = ffi, lib
        lib.SKP_Silk_SDK_Get_Decoder_Size(size := ffi.new("int32_t *"))
        self._state = ffi.new("char[]", size[0])
        lib.SKP_Silk_SDK_InitDecoder(self._state)
        self._control = ffi.new("SKP_SILK_SDK_DecControlStruct *", {"API_sampleRate": _RATE})
        self._output, self._length = ffi.new("int16_t[]", 4 * _FRAME), ffi.new("int16_t *")
        self._frames = 1  # in the last packet

    def decode(self, packet: bytes) -> av.AudioFrame | None:
        """None if it is damaged. An empty packet is silence that was not sent."""
        pcm = self._samples(packet) if packet else bytes(2 * _FRAME * self._frames)
        if not pcm:
            return None
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, np.int16)[None], format="s16", layout="mono")
        frame.sample_rate = _RATE
        return frame

    def _samples(self, packet: bytes) -> bytes:
        pcm = b""
        for frames in range(1, _MOST_FRAMES + 1):
            self._length[0] = len(self._output)
            if self._sdk.SKP_Silk_SDK_Decode(
                self._state, self._control, 0, packet, len(packet), self._output, self._length
            ):
                break
            pcm += self._ffi.buffer(self._output, 2 * self._length[0])[:]
            if not self._control.moreInternalDecoderFrames:
                self._frames = frames
                return pcm
        self._sdk.SKP_Silk_SDK_InitDecoder(self._state)
        return b""
