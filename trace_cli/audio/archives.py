"""ZIP, TAR and compressed files: telling them by content, and going through their entries."""

import bz2
import copy
import errno
import gzip
import io
import lzma
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any

from trace_cli.audio.expansion import CHUNK, Allowance, Inflated
from trace_cli.audio.info import AudioError

HEAD_BYTES = tarfile.BLOCKSIZE
EXTRACT_IT = "Extract it with another tool, and scan the folder."

_ZIP = (b"PK\3\4", b"PK\5\6", b"PK\7\x08")
_COMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_UNSUPPORTED = {
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"Rar!\x1a\x07": "RAR",
    b"ANDROID BACKUP\n": "Android backup",
    b"\x04\x22\x4d\x18": "LZ4",
    b"LZIP\1": "lzip",
    b"MSCF\0\0\0\0": "CAB",
    b"\x1f\x9d\x90": "Unix compress",
}
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_LONGEST_LINK = 4096
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(EOFError, ValueError, OverflowError, NotImplementedError, RecursionError, struct.error),
)


@dataclass(frozen=True, slots=True)
class Entry:
    """`size` is None where the archive does not say. Links and devices have nothing to `open`."""

    name: str
    size: int | None
    open: Callable[[], Any] | None


def is_archive(head: bytes) -> bool:
    """By a file's first HEAD_BYTES. Unsupported kinds count, so that they can be refused by name."""
    return head.startswith((*_ZIP, *_COMPRESSORS, *_UNSUPPORTED)) or _is_tar(head)


def entries(file: io.RawIOBase, name: str, allowance: Allowance) -> Iterator[Entry]:
    """In the order stored. Whatever could not be read is an AudioError, after all that could."""
    with reading_archive():
        file.seek(0)
        head = file.read(HEAD_BYTES) or b""
        file.seek(0)
        if _is_tar(head):  # first, because it begins with a name, which can be anything
            yield from _tar_entries(file, allowance)
        elif head.startswith(_ZIP):
            yield from _zip_entries(file, allowance)
        elif opener := next((each for magic, each in _COMPRESSORS.items() if head.startswith(magic)), None):
            yield from _compressed_entries(Inflated(opener(file), allowance), name, allowance)
        elif kind := next((each for magic, each in _UNSUPPORTED.items() if head.startswith(magic)), None):
            raise AudioError("unreadable", f"{kind} archives are not supported. {EXTRACT_IT}")
        else:
            raise AudioError("not_found", "It is not an archive, so it has no members.")


@contextmanager
def reading_archive() -> Iterator[None]:
    """Turns each library's own errors for bad bytes into one."""
    try:
        yield
    except MemoryError as error:
        raise AudioError("over_limit", f"The archive needs too much memory. {EXTRACT_IT}") from error
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno and error.errno != errno.EINVAL:
            raise  # the disk's fault; decompressors give no number, and a seek out of range gives EINVAL
        cause = str(error).rstrip(".")[:200] or "it ends early"
        raise AudioError("damaged", f"The archive is damaged or incomplete ({cause}).") from error


def _is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def _compressed_entries(stream: Inflated, name: str, allowance: Allowance) -> Iterator[Entry]:
    if _is_tar(stream.read(HEAD_BYTES)):
        yield from _tar_entries(stream, allowance)
        return

    def rewound() -> Inflated:
        stream.seek(0)
        return stream

    allowance.spend(members=1)
    yield Entry(PurePath(name).stem, None, rewound)
    while stream.read(CHUNK):  # only its end tells its size, and whether it is whole
        pass


def _tar_entries(file: Any, allowance: Allowance) -> Iterator[Entry]:
    """`tarfile` ends quietly at a bad header or an end mark, so what follows either is looked at too."""
    end = 0
    while (start := _past_zeros(file, end)) is not None:
        file.seek(start)
        archive = tarfile.TarFile(fileobj=file, encoding="utf-8")
        while info := archive.next():
            if info.size < 0 or archive.offset <= end:
                raise tarfile.ReadError("a size is negative")
            end = archive.offset
            allowance.spend(members=1, declared=info.size)
            if not info.isdir():
                special = info.issym() or info.islnk() or info.isdev()
                yield Entry(info.name, info.size, None if special else partial(archive.extractfile, info))
        if end <= start:
            raise tarfile.ReadError(f"byte {start:,} begins no member")
    if file.tell() < end + tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it has no end mark")


def _past_zeros(file: Any, offset: int) -> int | None:
    """The first block from `offset` that holds anything."""
    file.seek(offset)
    size = tarfile.BLOCKSIZE
    while data := file.read(size):
        if rest := len(data.lstrip(b"\0")):
            return offset + (len(data) - rest) // tarfile.BLOCKSIZE * tarfile.BLOCKSIZE
        offset, size = offset + len(data), min(2 * size, CHUNK)
    return None


def _zip_entries(file: Any, allowance: Allowance) -> Iterator[Entry]:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise zipfile.BadZipFile("its index is missing or broken, or it is one part of several") from error
    infos = sorted(archive.infolist(), key=lambda info: info.header_offset)
    # Entries can share their compressed bytes, so those count too.
    allowance.spend(len(infos), sum(max(info.file_size, info.compress_size) for info in infos))
    encrypted, unsupported = [], []
    for info in infos:
        name = _zip_name(info)
        if name.endswith(("/", "\\")) and not info.file_size:
            continue
        if info.flag_bits & _ENCRYPTED:
            encrypted.append(name)
        elif info.compress_type not in _ZIP_METHODS:
            unsupported.append(name)
        else:
            link = stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= _LONGEST_LINK
            yield Entry(name, info.file_size, None if link else partial(_open_zipped, archive, info))
    for names, cause in ((encrypted, "is encrypted"), (unsupported, "uses an unsupported compression")):
        if names:
            which = names[0][-200:] + f" and {len(names) - 1:,} more" * (len(names) > 1)
            raise AudioError("unreadable", f"The archive {cause}, so {which} went unread. {EXTRACT_IT}")
    if (first := infos[0].header_offset if infos else archive.start_dir) > len(_ZIP[0]):
        raise zipfile.BadZipFile(f"its index leaves out the first {first:,} bytes")


def _zip_name(info: zipfile.ZipInfo) -> str:
    if not info.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            return info.orig_filename.encode("cp437").decode()
    return info.orig_filename


def _open_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Any:
    if info.compress_type != zipfile.ZIP_BZIP2:
        return archive.open(info)
    # zipfile inflates bzip2 without a bound: gigabytes for the first byte read. It has checksums of its own.
    packed: Any = copy.copy(info)
    packed.compress_type, packed.file_size, packed.CRC = zipfile.ZIP_STORED, info.compress_size, None
    return bz2.open(archive.open(packed))
