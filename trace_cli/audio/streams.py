"""One audio stream of one part: its packets, on their way through a codec to the timeline."""

from bisect import bisect_left

import av

from trace_cli.audio.layouts import Part
from trace_cli.audio.packets import StreamDecoder
from trace_cli.audio.signatures import SIZEABLE

# These codecs make sound of any bytes, so a frame is told by fixed bits of its first: a mask and a value.
_FIXED_BITS = {"amr_nb": (0x03, 0), "amr_wb": (0x03, 0), "gsm": (0xF0, 0xD0)}


class Stream:
    def __init__(self, part: Part, stream: av.AudioStream, decoder: StreamDecoder) -> None:
        self._part, self.decoder = part, decoder
        self._tick = float(stream.time_base or 0)
        self._codec = stream.codec_context
        if part.raw and part.raw.codec:
            codec = av.CodecContext.create(part.raw.codec, "r")
            assert isinstance(codec, av.AudioCodecContext)
            codec.sample_rate, codec.layout = self._codec.sample_rate, "mono"
            self._codec = codec
        self.name = self._codec.codec.canonical_name
        self.is_pcm = self.name.startswith("pcm_")
        self._largest = SIZEABLE

    def decode(self, packet: av.Packet[av.AudioStream] | None) -> bool:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            if packet is not None:
                self.decoder.lose((packet.duration or 0) * self._tick)
            return False
        self.decoder.guessing = self.is_pcm and not self._part.bounded
        for frame in frames:
            self.decoder.add(frame, None if frame.pts is None else frame.pts * self._tick)
        return True

    def audio_bytes(self, packet: av.Packet[av.AudioStream]) -> int:
        """How much of a packet that decoded is audio, where no container marks its end."""
        if bits := _FIXED_BITS.get(self.name):
            return packet.size if bytes(packet)[0] & bits[0] == bits[1] else 0
        size = packet.size
        if self.name != "flac" or size <= SIZEABLE:
            return size
        # FLAC's parser ends a frame only at the next, so whatever follows it is swallowed in silence.
        if size > self._largest or self._part.start + (packet.pos or 0) + size >= self._part.source.size:
            data = bytes(packet)
            if self._frame_count(data[:-SIZEABLE]) == (whole := self._frame_count(data)):
                size = bisect_left(range(size), whole, lo=1, key=lambda end: self._frame_count(data[:end]))
            self._largest = max(self._largest, size)
        return size

    def _frame_count(self, data: bytes) -> int:
        try:
            return len(self._codec.decode(av.Packet(data)))
        except av.FFmpegError:
            return 0
