"""What bytes say of themselves: the start of a file, a tag, filler, or a format that cannot be decoded."""

import re

import numpy as np

from trace_cli.audio.info import AudioError

HEAD_BYTES = 24  # enough for any signature
SIZEABLE = 2048  # bytes: a second of speech at 16 kb/s

_ID3 = rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}"
_WAV = rb"RIFF....WAVE"
# Each is long enough to be searched for among other bytes.
_STARTS = {
    "wav": _WAV,
    "rifx": rb"RIFX....WAVE",
    "rf64": rb"RF64....WAVEds64|BW64....WAVEds64",
    "w64": rb"riff\x2e\x91\xcf\x11\xa5\xd6",
    "aiff": rb"FORM....AIF[FC]",
    "caf": rb"caff\0\x01\0\0",
    "au": rb"\.snd\0\0",
    "avi": rb"RIFF....AVI ",
    "flv": rb"FLV\x01.\0\0\0\x09",
    "mp4": rb"\0\0\0.ftyp",
    "ogg": rb"OggS\0[\x02\x06]",
    "matroska": rb"\x1a\x45\xdf\xa3(?:[\x80-\xff]|\x40.|\x01\0{6}.)\x42",
    "flac": rb"fLaC[\0\x80]\0\0\x22",
    "silk": rb"#!AMR\n[\x02\x03]?#!SILK_V3|\x02#!SILK_V3|\x03#!SILK_V3|#!SILK_V3",
    "amr": rb"#!AMR(?:-WB)?\n",
    "id3": _ID3 + rb"[A-Z\0]{3}",
}


def _any_of(*patterns: bytes) -> re.Pattern[bytes]:
    return re.compile(b"|".join(patterns), re.DOTALL)


_KINDS = {kind: _any_of(pattern) for kind, pattern in _STARTS.items()}
FILE_START = _any_of(*_STARTS.values())
WAV_START = _any_of(_WAV)
TAG = _any_of(_STARTS["id3"], rb"APETAGEX")
# What can end samples whose length no header gives.
AFTER_SAMPLES = _any_of(_WAV, TAG.pattern, rb"LIST....(?:INFO|adtl)|id3 ....ID3|ID3 ....ID3|C2PA.{8}jumb")
FRAME_SYNC = _any_of(rb"\xff[\xe2-\xfb]")  # MP3 and ADTS
CLUSTER = _any_of(rb"\x1f\x43\xb6\x75.{1,8}?(?:\xe7[\x81-\x88]|\xbf\x84....\xe7)")

_UNDECODABLE = {
    "Olympus or Philips DS2": _any_of(rb"[\x01-\x09]ds2|\x03enc"),
    "Sony MSV or DVF": _any_of(rb"MS_VOICE"),
}
_BLOCK = _any_of(rb"\xa3([\x80-\xff]|[\x40-\x7f].)(?=[\x81-\x84]..[\0\x80])")  # Matroska's SimpleBlock
_BLOCKS_IN_A_ROW = 5


def kind_of(head: bytes) -> str:
    """The format that begins so, or "" if it is none of those that can be told for certain."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.match(head)), "")


def tag_length(head: bytes) -> int:
    """Of the ID3 or APE tag that `head` begins."""
    if head.startswith(b"ID3"):
        footer = 10 if head[5] & 0x10 else 0
        return 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1])) + footer
    is_header = int.from_bytes(head[20:24], "little") >> 29 & 1
    return 32 + is_header * int.from_bytes(head[12:16], "little")


def is_filler(data: bytes) -> bool:
    """Nearly all one value, or text: neither can hold sound."""
    commonest = int(np.bincount(np.frombuffer(data, np.uint8)).max(initial=0))
    return not data or commonest > 0.9 * len(data) or is_text(data)


def is_text(data: bytes) -> bool:
    text = data.decode(errors="replace")
    odd = sum(not (letter.isprintable() or letter.isspace()) or letter == "\ufffd" for letter in text)
    return odd < 0.03 * len(text) and len(set(text)) > 12


def refuse_undecodable(head: bytes) -> None:
    """Name what is wrong with a recording that has no signature, before FFmpeg guesses at it."""
    for name, pattern in _UNDECODABLE.items():
        if pattern.match(head):
            message = f"This is {name} dictation, which only its maker's software decodes. Export it as WAV."
            raise AudioError("decoder_failed", message)
    if head[4:8] in (b"styp", b"moof"):
        message = "This is a piece of an MP4, with no index. Join it after its initialisation segment."
        raise AudioError("damaged", message)
    if not _KINDS["matroska"].search(head) and (CLUSTER.search(head) or _holds_blocks(head)):
        message = "This is a piece of a WebM, with no header. Join it after the recording's first piece."
        raise AudioError("damaged", message)


def _holds_blocks(head: bytes) -> bool:
    for first in _BLOCK.finditer(head, 0, 2 * SIZEABLE):
        at, count = first.start(), 0
        while count < _BLOCKS_IN_A_ROW and (block := _BLOCK.match(head, at)):
            at, count = block.end() + (int.from_bytes(block[1]) & ~(1 << 7 * len(block[1]))), count + 1
        if count == _BLOCKS_IN_A_ROW:
            return True
    return False
