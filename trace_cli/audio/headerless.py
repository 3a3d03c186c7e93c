"""Formats that have no header, and so must be named by the user or by a file's extension."""

from dataclasses import dataclass, replace
from pathlib import PurePath


@dataclass(frozen=True)
class Raw:
    """Mono samples. `demuxer` cuts them into packets for its own codec, or else for `codec`."""

    demuxer: str
    rate: int | None = None
    fixed: bool = False  # whether the rate is part of the format
    codec: str | None = None


RAW_FORMATS = {
    "s16le": Raw("s16le"),
    "s16be": Raw("s16be"),
    "f32le": Raw("f32le"),
    "u8": Raw("u8"),
    "ulaw": Raw("mulaw", 8000),
    "alaw": Raw("alaw", 8000),
    "vox": Raw("u8", 8000, codec="adpcm_ima_oki"),
    "g722": Raw("g722", 16000, fixed=True),
    "gsm": Raw("gsm", 8000, fixed=True),
}
_ASTERISK_RATES = {12: 12000, 16: 16000, 24: 24000, 32: 32000, 44: 44100, 48: 48000, 96: 96000, 192: 192000}
TELEPHONE_SUFFIXES = {
    **dict.fromkeys((".ulaw", ".mulaw", ".pcmu", ".ul"), RAW_FORMATS["ulaw"]),
    **dict.fromkeys((".alaw", ".pcma", ".al"), RAW_FORMATS["alaw"]),
    **{f".{name}": RAW_FORMATS[name] for name in ("vox", "g722", "gsm")},
    ".sln": Raw("s16le", 8000),
    **{f".sln{name}": Raw("s16le", rate, fixed=True) for name, rate in _ASTERISK_RATES.items()},
}
# Source code, Visual Studio and voxel models use these too, so the name alone does not make a file media.
SHARED_SUFFIXES = frozenset({".al", ".ul", ".sln", ".vox"})


def named_format(path: str) -> Raw | None:
    return TELEPHONE_SUFFIXES.get(PurePath(path).suffix.lower())


def at_rate(raw: Raw, rate: int | None) -> Raw:
    return replace(raw, rate=rate) if rate and not raw.fixed else raw
