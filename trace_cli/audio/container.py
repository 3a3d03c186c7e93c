"""Open untrusted bytes with FFmpeg: by content, within limits, and without reaching anything else."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from trace_cli.audio.info import AudioError
from trace_cli.writing import writing_to

MAX_CHANNELS = 32
MAX_STREAMS = 32
MIN_RATE, MAX_RATE = 4000, 768_000
MAX_HEADER_BYTES = 256 << 20
MAX_SPOOL_BYTES = 16 << 30
# Opening decodes cover art and a video's first frame, unless larger than this. Audio is read either way.
_CODEC_OPTIONS = {"max_pixels": str(4096 * 2304)}

# Self-contained formats only. Playlists and scripts (hls, dash, concat, sdp...) name other inputs.
FORMATS = (
    "aac,ac3,aiff,amr,amrnb,amrwb,ape,asf,au,avi,caf,dsf,dss,dts,eac3,flac,flv,gsm,ircam,loas,matroska,mov,"
    "mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,qcp,rm,s16le,shn,tak,truehd,tta,voc,w64,wav,wv"
)


class _Source:
    """The file as PyAV sees it: nameless, so that only its content decides, and with its head put back."""

    def __init__(self, file: BinaryIO, head: bytes = b"") -> None:
        self._head = io.BytesIO(head)
        # On a pipe `read` would wait for a full buffer, which is a second of live audio or more.
        self._read = getattr(file, "read1", file.read)
        self._file = file
        self.opening = True
        self._header_bytes = 0  # read at one stretch while opening
        self.oversized = False

    def read(self, size: int) -> bytes:
        if self.oversized:
            return b""
        data = self._head.read(size) or self._read(size)
        if self.opening:
            # Opening a fragmented MP4 passes over all of its media, which is not header.
            self._header_bytes = 0 if b"moof" in data else self._header_bytes + len(data)
            self.oversized = self._header_bytes > MAX_HEADER_BYTES
        return data

    def seekable(self) -> bool:
        return self._file.seekable()

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._header_bytes = 0
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1  # a damaged header pointed outside the file


@contextmanager
def open_container(file: BinaryIO, raw_rate: int | None = None) -> Iterator[InputContainer]:
    """`raw_rate` says that the bytes are mono 16-bit little-endian PCM at that rate."""
    options = {
        "format_whitelist": FORMATS,
        "protocol_whitelist": "none",
        "max_streams": "256",
    }
    with ExitStack() as stack:
        head = _read_exactly(file, 12)
        if not head:
            raise AudioError("empty_file", "The file is empty.")
        is_wav = head[8:] == b"WAVE"
        if is_wav and head[:4] == b"RIFF" and riff_length(head) is None:
            options["ignore_length"] = "1"
        if file.seekable():
            file.seek(0)
            head = b""
        elif not raw_rate and head[4:8] == b"ftyp":
            head, streamable = _mp4_head(file, head)
            if not streamable:
                file, head = _spooled(file, head, stack.enter_context(tempfile.TemporaryFile())), b""
        if not file.seekable():
            # Probing must be over before the first window is due.
            options |= {"analyzeduration": "2000000", "max_probe_packets": "8"}
        if is_wav:
            # Looking for a compressed stream disguised as PCM would take longer than decoding a short file.
            options["max_probe_packets"] = "4"
        if raw_rate:
            check_limits(raw_rate, 1)
            options["sample_rate"] = str(raw_rate)
        container = _opened(_Source(file, head), "s16le" if raw_rate else None, options, stack)
        if not container.streams.audio:
            raise AudioError("no_audio_track", "The file has no audio track.")
        if len(container.streams.audio) > MAX_STREAMS:
            raise AudioError(
                "over_limit", f"More than {MAX_STREAMS} audio streams. Extract those that matter."
            )
        yield container


def _opened(source: Any, format: str | None, options: dict[str, str], stack: ExitStack) -> InputContainer:
    legacy: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__[:2]) < 19 else {}
    try:
        container = stack.enter_context(av.open(source, "r", format, _CODEC_OPTIONS, options, **legacy))
    except av.FFmpegError as error:
        if not source.oversized:
            message = "Not audio or video in a supported format, or its header is damaged."
            raise AudioError("not_audio", message) from error
    if source.oversized:
        raise AudioError("over_limit", f"The header is larger than {MAX_HEADER_BYTES >> 20} MB.")
    source.opening = False
    return container


def riff_length(head: bytes) -> int | None:
    """The size that a WAV or AVI claims, unless it is the placeholder of a writer that could not seek."""
    size = int.from_bytes(head[4:8], "little")
    placeholder = size <= 44 or size >= 0xFFFF0000 or abs(size - 0x80000000) <= 0x10000
    return size + 8 if head[:4] == b"RIFF" and not placeholder else None


def check_limits(rate: int, channels: int) -> None:
    if channels > MAX_CHANNELS:
        raise AudioError("over_limit", f"{channels} channels; the limit is {MAX_CHANNELS}. Split the file.")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise AudioError("over_limit", f"A sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz.")


def _read_exactly(file: BinaryIO, size: int) -> bytes:
    """An unbuffered pipe gives what it has."""
    data = bytearray()
    while len(data) < size and (more := file.read(size - len(data))):
        data += more
    return bytes(data)


def _mp4_head(file: BinaryIO, head: bytes) -> tuple[bytes, bool]:
    """Read on to the first index or media box. Only an MP4 whose index comes first can be streamed."""
    data, box = bytearray(head), 0
    while (kind := bytes(data[box + 4 : box + 8])) not in (b"moov", b"mdat"):
        size = int.from_bytes(data[box : box + 4])
        if size < 8 or box + size > MAX_HEADER_BYTES:
            break
        box += size
        data += _read_exactly(file, box + 8 - len(data))
    return bytes(data), kind == b"moov"


def _spooled(file: BinaryIO, head: bytes, spool: Any) -> BinaryIO:
    spool.write(head)
    while data := file.read(1 << 20):
        with writing_to(Path(tempfile.gettempdir())):
            spool.write(data)
        if spool.tell() > MAX_SPOOL_BYTES:
            raise AudioError(
                "over_limit", f"A piped MP4 is limited to {MAX_SPOOL_BYTES >> 30} GB. Scan it as a file."
            )
    spool.seek(0)
    return spool
