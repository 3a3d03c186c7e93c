"""Open untrusted bytes with FFmpeg: by content, within limits, and without reaching anything else."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import av
from av.container import InputContainer

from trace_cli.audio.info import AudioError
from trace_cli.audio.layouts import Part, boxes
from trace_cli.audio.signatures import SIZEABLE, refuse_undecodable

MAX_CHANNELS = 32
MAX_STREAMS = 32
MIN_RATE, MAX_RATE = 4000, 768_000
MAX_HEADER_BYTES = 256 << 20
_DIAGNOSED_BYTES = 1 << 18
# Opening decodes cover art and a video's first frame, unless larger than this. Audio is read either way.
_CODEC_OPTIONS = {"max_pixels": str(4096 * 2304)}

# Self-contained formats only. Playlists and scripts (hls, dash, concat, sdp...) name other inputs.
FORMATS = (
    "aac,ac3,aiff,amr,amrnb,amrwb,ape,asf,au,avi,caf,dsf,dss,dts,eac3,flac,flv,gsm,ircam,loas,matroska,mov,"
    "mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,shn,tak,truehd,tta,voc,w64,wav,wv"
)


class _File:
    """A part as PyAV sees it: nameless, so that only its content decides."""

    def __init__(self, part: Part) -> None:
        self._part, self._at = part, 0
        self.opening = True
        self._header_bytes = 0  # read at one stretch while opening
        self.oversized = False

    def read(self, size: int) -> bytes:
        if self.oversized:
            return b""
        data = self._part.read(self._part.start + self._at, size)
        self._at += len(data)
        if self.opening:
            # Opening a fragmented MP4 passes over all of its media, which is not header.
            self._header_bytes = 0 if b"moof" in data else self._header_bytes + len(data)
            self.oversized = self._header_bytes > MAX_HEADER_BYTES
        return data

    def seekable(self) -> bool:
        return self._part.source.seekable

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._header_bytes = 0
        self._part.finish()
        offset += (0, self._at, self._part.end - self._part.start)[whence]
        if offset < 0:
            return -1  # a damaged header pointed outside the file
        self._at = offset
        return offset


@contextmanager
def open_container(part: Part) -> Iterator[InputContainer]:
    options = {
        "format_whitelist": FORMATS,
        "protocol_whitelist": "none",
        "max_streams": "256",
    }
    if not part.source.seekable:
        # Probing must be over before the first window is due.
        options |= {"analyzeduration": "2000000", "max_probe_packets": "8"}
    if part.kind in ("wav", "rifx", "rf64"):
        # Looking for a compressed stream disguised as PCM would take longer than decoding a short file.
        options["max_probe_packets"] = "4"
    if raw := part.raw:
        assert raw.rate
        check_limits(raw.rate, 1)
        options["format_whitelist"] = raw.demuxer
        if raw.demuxer != "g722":  # which has no such option
            options["sample_rate"] = str(raw.rate)
    elif not part.kind:
        refuse_undecodable(part.source.read(part.start, SIZEABLE, _DIAGNOSED_BYTES))
    with ExitStack() as stack:
        container = _opened(part, options, stack)
        if not container.streams.audio:
            raise AudioError("no_audio_track", "The file has no audio track.")
        if len(container.streams.audio) > MAX_STREAMS:
            raise AudioError(
                "over_limit", f"More than {MAX_STREAMS} audio streams. Extract those that matter."
            )
        yield container


def _opened(part: Part, options: dict[str, str], stack: ExitStack) -> InputContainer:
    file: Any = _File(part)
    format = part.raw.demuxer if part.raw else None
    try:
        container = stack.enter_context(av.open(file, "r", format, _CODEC_OPTIONS, options))
    except av.FFmpegError as error:
        if part.kind == "mp4" and _lacks_index(part):
            message = (
                "The MP4 has no index (moov), as when a recording is cut off. Repair a copy with untrunc."
            )
            raise AudioError("damaged", message) from error
        if not file.oversized:
            message = "Not audio or video in a supported format, or its header is damaged."
            raise AudioError("not_audio", message) from error
    if file.oversized:
        raise AudioError("over_limit", f"The header is larger than {MAX_HEADER_BYTES >> 20} MB.")
    file.opening = False
    return container


def _lacks_index(part: Part) -> bool:
    """A HEIF picture has `meta` in its place."""
    source = part.source
    whole = (name for name, _, end in boxes(source, part.start) if end <= source.size)
    return source.seekable and {b"moov", b"meta"}.isdisjoint(whole)


def sound_descriptions(part: Part) -> list[bytes]:
    """The codec that each audio stream of an MP4 declares. PyAV gives it only if it has a decoder."""
    source = part.source

    def inside(start: int, end: int, *path: bytes) -> Iterator[tuple[int, int]]:
        for name, first, last in boxes(source, start, end):
            if name == path[0]:
                yield from inside(first, last, *path[1:]) if path[1:] else [(first, last)]
                if name == b"moov":  # looking further would drain a pipe
                    return

    return [
        source.read(description + 12, 4)
        for media in inside(part.start, part.end, b"moov", b"trak", b"mdia")
        if any(source.read(handler + 8, 4) == b"soun" for handler, _ in inside(*media, b"hdlr"))
        for description, _ in inside(*media, b"minf", b"stbl", b"stsd")
    ]


def check_limits(rate: int, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise AudioError("over_limit", f"{channels} channels; the limit is {MAX_CHANNELS}. Split the file.")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError("over_limit", f"A sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz.")
