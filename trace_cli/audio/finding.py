"""Turn the paths that a user gives into the recordings to read."""

import glob
import os
import stat
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from trace_cli.audio.headerless import SHARED_SUFFIXES, TELEPHONE_SUFFIXES
from trace_cli.audio.recording import is_audio
from trace_cli.identity import file_identity

# A file so named is always tried, so that a broken one is an error and not a silent omission.
MEDIA_SUFFIXES = frozenset(
    ".3g2 .3ga .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .awb .caf .ds2 .dss .dts .eac3 .flac "  # noqa: SIM905
    ".flv .gsm .m2ts .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mxf .oga .ogg .ogv .opus .qcp "
    ".ra .rm .sph .spx .voc .w64 .wav .weba .webm .wma .wmv .wv .aud .dvf .msv .silk".split()
) | (TELEPHONE_SUFFIXES.keys() - SHARED_SUFFIXES)
ARCHIVE_SUFFIXES = frozenset(".7z .bz2 .gz .rar .tar .tbz2 .tgz .txz .xz .zip .zipx .zst".split())  # noqa: SIM905
# ZIPs of markup and code.
DOCUMENT_SUFFIXES = frozenset(
    ".3mf .aab .aar .apk .docm .docx .dotx .epub .ipa .jar .key .kmz .numbers .nupkg .odg .odp .ods .odt "  # noqa: SIM905
    ".oxps .pages .potx .ppsx .pptm .pptx .vsdx .vsix .war .whl .xlsb .xlsm .xlsx .xltx .xpi .xps".split()
)
COMPANION = "macOS companion file"
_APPLE_DOUBLE = b"\x00\x05\x16\x07"


@dataclass(frozen=True)
class Found:
    """Something to read. It may yet prove missing or unreadable, which is then an error."""

    path: Path
    certain: bool = True  # if not, only opening it will tell whether it is audio


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str


def find_recordings(paths: Iterable[Path | str | Found], probe: bool = True) -> Iterator[Found | Skipped]:
    """Named files as they are, and folders recursively in name order. Patterns are expanded.

    With `probe` off, FFmpeg sees no file, and one that its name does not mark as media is found uncertain.
    """
    visited: set[Hashable] = set()
    for given in paths:
        if isinstance(given, Found):
            yield given
            continue
        # Windows shells leave patterns to the program. Path.glob takes no absolute pattern.
        matches = [] if os.path.lexists(given) else sorted(glob.glob(str(given), recursive=True))  # noqa: PTH207
        if matches:
            yield from _walk(map(Path, matches), visited, probe)
        elif os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            yield from _walk([Path(given)], visited, probe)
        else:
            yield Found(Path(given))


def _walk(paths: Iterable[Path], visited: set[Hashable], probe: bool) -> Iterator[Found | Skipped]:
    pending = list(paths)[::-1]
    while pending:
        path = pending.pop()
        try:
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                yield _classified(path, probe)
            elif not stat.S_ISDIR(status.st_mode):
                yield Skipped(path, "not a regular file")
            elif (identity := file_identity(path)) in visited:
                yield Skipped(path, "folder already visited")
            else:
                visited.add(identity)
                pending += sorted(path.iterdir(), key=lambda child: child.name, reverse=True)
        except OSError:
            if os.path.islink(path) and path.suffix.lower() not in MEDIA_SUFFIXES:  # noqa: PTH114
                yield Skipped(path, "broken link")
            else:
                yield Found(path)  # it may hold evidence, so reading it must report the cause


def is_companion(name: str, head: bytes) -> bool:
    return name.rpartition("/")[2].startswith("._") and head.startswith(_APPLE_DOUBLE)


def _classified(path: Path, probe: bool) -> Found | Skipped:
    if path.name.startswith("._"):
        with path.open("rb") as file:
            if is_companion(path.name, file.read(4)):
                return Skipped(path, COMPANION)
    if path.suffix.lower() in MEDIA_SUFFIXES:
        return Found(path)
    if not probe:
        return Found(path, certain=False)
    return Found(path) if is_audio(path) else Skipped(path, "not audio")
