"""Decode every part of a file onto one timeline, and say what was left unheard."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from trace_cli.audio.container import check_limits, open_container, sound_descriptions
from trace_cli.audio.coverage import BARE_FORMATS, Coverage, Run, unopened
from trace_cli.audio.info import AudioError, AudioInfo
from trace_cli.audio.layouts import Part, to_the_end
from trace_cli.audio.messages import Block, Reading
from trace_cli.audio.packets import StreamDecoder
from trace_cli.audio.parts import STRAY, first_part, parts
from trace_cli.audio.signatures import SIZEABLE
from trace_cli.audio.silk import SilkCodec, silk_packets
from trace_cli.audio.source import Source
from trace_cli.audio.streams import Stream
from trace_cli.audio.tags import with_tags
from trace_cli.audio.windows import SAMPLE_RATE

_FILE_BLOCK_SECONDS = 8.0
_LIVE_BLOCK_SECONDS = 0.05
_DEMUX_RETRIES = 100
_PAUSING_FORMATS = ("matroska", "ogg", "flv")  # what calls and browsers are recorded in
_TWIN_SLACK = 0.5  # seconds


def decode(file: BinaryIO, info: AudioInfo, reading: Reading) -> Iterator[Block]:
    """Every audio stream's blocks, in the order stored. Fills in `info` as it goes."""
    with closing(Source(file)) as source:
        yield from _Joiner(info, source.seekable).blocks(parts(source, reading))


def holds_audio(file: BinaryIO, reading: Reading) -> bool:
    """By a look at its start. A recording that cannot be decoded does, so that it gets its error."""
    try:
        first = first_part(Source(file), reading)
        if not first.raw and first.kind != "silk":
            with open_container(Part(first.source, first.start, first.kind, to_the_end)):
                pass
    except AudioError as error:
        return error.reason not in ("empty_file", "not_audio", "no_audio_track")
    return True


class _Joiner:
    """The nth audio stream of each part continues the nth of the part before."""

    def __init__(self, info: AudioInfo, seekable: bool) -> None:
        self._info = info
        self._block_seconds = _FILE_BLOCK_SECONDS if seekable else _LIVE_BLOCK_SECONDS
        self._decoders: dict[int, StreamDecoder] = {}
        self._unread: list[Run] = []

    @property
    def _seconds(self) -> float:
        return max((decoder.seconds for decoder in self._decoders.values()), default=0.0)

    def blocks(self, parts: Iterator[Part]) -> Iterator[Block]:
        info, joins, first_join = self._info, 0, 0.0
        for number, part in enumerate(parts):
            began = self._seconds
            try:
                if part.kind == STRAY:
                    self._unread += unopened(part)
                else:
                    yield from (
                        self._silk(part, began) if part.kind == "silk" else self._contained(part, began)
                    )
            except AudioError as error:
                if not number or error.reason == "over_limit":
                    raise
                if error.reason != "no_audio_track":
                    self._unread += unopened(part)
            if 0 < began < self._seconds:
                joins, first_join = joins + 1, first_join or began
        for decoder in self._decoders.values():
            decoder.finish()
            yield from decoder.take()
        if not info.seconds:
            raise AudioError("damaged", "No audio could be decoded: the file is damaged or holds no samples.")
        if joins:
            info.warn(
                f"The file is {joins + 1} recordings joined end to end. A player may stop after the first, "
                f"at {first_join:.1f} s."
            )
        if paused := max(decoder.paused for decoder in self._decoders.values()):
            info.warn(f"No audio is stored for {paused:.1f} s in all, as when a sender pauses in silence.")
        if count := sum(run.count for run in self._unread):
            info.mark_unread(
                f"About {count:,} bytes were not decoded, and may hold audio. "
                f"They begin at offset {self._unread[0].start:,}."
            )

    def _decoder(self, number: int) -> StreamDecoder:
        if number not in self._decoders:
            self._decoders[number] = StreamDecoder(number, self._info, self._block_seconds)
        return self._decoders[number]

    def _silk(self, part: Part, began: float) -> Iterator[Block]:
        decoder, codec, coverage = self._decoder(0), SilkCodec(), Coverage(part, "silk")
        decoder.begin(began, "silk")
        for position, packet in silk_packets(part):
            if frame := codec.decode(packet):
                decoder.add(frame)
            else:
                decoder.lose()
            coverage.add(position, 2 + len(packet), None if frame else 0)
            yield from decoder.take()
        self._unread += coverage.finish()

    def _contained(self, part: Part, began: float) -> Iterator[Block]:
        info = self._info
        with open_container(part) as container:
            for tags in (container.metadata, *(stream.metadata for stream in container.streams.audio)):
                info.marks = with_tags(info.marks, tags.items())
            format = container.format.name.partition(",")[0]
            streams = self._readable(part, container, began)
            pictures = {s.index for s in container.streams if s.disposition & s.disposition.attached_pic}
            coverage = Coverage(part, format, len(container.streams) - len(pictures))
            bare, pausing = format in BARE_FORMATS, format in _PAUSING_FORMATS
            if container.duration and not began:
                info.declared_seconds = container.duration / av.time_base
            for packet in _packets(container, info):
                if packet.stream_index in pictures:
                    continue
                if not bare:
                    coverage.add(packet.pos, packet.size)
                if stream := streams.get(packet.stream_index):
                    # An MP4 lists every packet, so none can go missing unseen.
                    stream.decoder.may_pause = format == "mov" or (pausing and not coverage.skipped)
                    decoded = stream.decode(packet)
                    if bare:
                        coverage.add(packet.pos, packet.size, stream.audio_bytes(packet) if decoded else 0)
                    elif not decoded:
                        coverage.refuse(packet.size)
                    if stream.decoder.blocks:
                        yield from stream.decoder.take()
                info.demuxed = coverage.reach
            for stream in streams.values():
                stream.decode(None)
                if bare:
                    stream.decoder.forgive()
            part.finish()
            truncated = _cut_short(part, container, format, self._seconds - began)
            # FFmpeg estimates an MP3's length from its size if tags have been added at its end.
            truncated &= format != "mp3" or part.end - coverage.reach < SIZEABLE
            self._unread += coverage.finish(truncated)
        if truncated:
            info.warn(f"The file is truncated: it ends at {self._seconds:.1f} s, before its header says.")
        if part.overrun:
            info.warn(
                "The audio goes on past the length in its header, where a player may stop. It was read."
            )
            if not all(stream.is_pcm for stream in streams.values()):
                info.mark_unread("In this codec, other data past the header cannot be told from audio.")

    def _readable(self, part: Part, container: InputContainer, began: float) -> dict[int, Stream]:
        """By their index in the container."""
        audio = container.streams.audio
        readable = [stream for stream in audio if stream.codec_context is not None]
        if not readable:
            raise AudioError("decoder_failed", "The audio codec is not supported. Convert a copy to WAV.")
        streams = {}
        for number, stream in enumerate(audio):
            if codec := stream.codec_context:
                check_limits(codec.sample_rate or SAMPLE_RATE, codec.channels)
                streams[stream.index] = opened = Stream(part, stream, self._decoder(number))
                opened.decoder.begin(began, opened.name)
            elif _is_spatial(part, number) and _is_twin(stream, readable):
                self._info.warn(
                    f"Audio stream {number + 1} is Apple's spatial audio (apac), which cannot be decoded. "
                    "Its ordinary twin was judged."
                )
            else:
                self._info.mark_unread(
                    f"Audio stream {number + 1} has an unsupported codec and was not judged."
                )
        return streams


def _duration(stream: av.AudioStream) -> float:
    return float((stream.duration or 0) * (stream.time_base or 0))


def _is_spatial(part: Part, number: int) -> bool:
    return part.kind == "mp4" and sound_descriptions(part)[number : number + 1] == [b"apac"]


def _is_twin(stream: av.AudioStream, readable: list[av.AudioStream]) -> bool:
    return any(_duration(stream) < _duration(other) + _TWIN_SLACK for other in readable)


def _cut_short(part: Part, container: InputContainer, format: str, seconds: float) -> bool:
    """Whether the header promised more. Formats whose length FFmpeg only estimates cannot tell."""
    if not part.source.seekable:
        return False
    stream, promised = container.streams.audio[0], 0.0
    if format in ("mov", "flac") or (format == "mp3" and stream.start_time):
        promised = _duration(stream)
    elif format == "matroska" and len(container.streams) == 1:
        promised = ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    return part.cut_short or promised > seconds + 0.5


def _packets(container: InputContainer, info: AudioInfo) -> Iterator[av.Packet[Any]]:
    """Demuxing raises at a bad spot, but can often go on after it."""
    failures = 0
    while failures < _DEMUX_RETRIES:
        try:
            for packet in container.demux():
                if packet.size:
                    failures = 0
                    yield packet
            return
        except av.FFmpegError:
            failures += 1
        except IndexError:  # PyAV, at the end of a file in which a stream appeared after opening
            info.mark_unread("An audio stream that begins midway was not judged.")
            return
    info.mark_unread("The file is damaged, and could not be read to its end.")
