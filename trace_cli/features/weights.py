"""The w2v-BERT 2.0 weights on disk: where they live, and fetching only the layers in use.

Each part (the input projection, then one per layer) is one byte range of the published checkpoint.
It is kept as a safetensors file of its own, whose SHA-256 is pinned here.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from trace_cli.audio.hashing import file_sha256
from trace_cli.errors import TraceError, UsageError
from trace_cli.writing import written_atomically

REPOSITORY = "facebook/w2v-bert-2.0"
REVISION = "da985ba0987f70aaeb84a80f2851cfac8c697a7b"
HEADER_BYTES = 91_248
DEFAULT_LAYERS = 4
_BUSY = (429, 500, 502, 503, 504)  # statuses that are worth another try

Progress = Callable[[int, int], None]  # bytes so far, bytes in all


@dataclass(frozen=True)
class Part:
    name: str
    prefix: str  # of its tensors' names in the checkpoint
    size: int
    sha256: str

    def path(self, folder: Path) -> Path:
        return folder / f"w2v-bert-{self.name}.safetensors"

    def is_intact(self, folder: Path) -> bool:
        return self.path(folder).is_file() and file_sha256(self.path(folder)) == self.sha256


PARTS = (
    Part(
        "projection",
        "feature_projection.",
        660_736,
        "52c400dc9324cec59570025690a1c9e2161660cfd33dd6267f3f0b6937133b7d",
    ),
    Part(
        "layer-1",
        "encoder.layers.0.",
        96_721_152,
        "b5b76e7d04d209c21d19611a377a9f1f41ada96499368414ecb1542cea5fdaaf",
    ),
    Part(
        "layer-2",
        "encoder.layers.1.",
        96_721_152,
        "c308d08d61d04042a4fe6daf55d402b5a9c11015728dfed5abf230f97d60f0c7",
    ),
    Part(
        "layer-3",
        "encoder.layers.2.",
        96_721_152,
        "4289e9d33ad8c0fde63ea54e1d1a6dadb37692f11b9931a807faa92d9e5d1de3",
    ),
    Part(
        "layer-4",
        "encoder.layers.3.",
        96_721_152,
        "3fbdaac33a44c0990aea6658e87cd91ad7432408db2b5ac80ca13014870c57a8",
    ),
)
MAX_LAYERS = len(PARTS) - 1


def cache_folder() -> Path:
    return user_cache_path("tracecli") / "encoder"


def encoder_folder() -> Path:
    return Path(os.environ.get("TRACECLI_ENCODER") or cache_folder())


def parts_for(layers: int) -> tuple[Part, ...]:
    if not 1 <= layers <= MAX_LAYERS:
        raise UsageError(f"The encoder has layers 1 to {MAX_LAYERS}; layer {layers} was asked for.")
    return PARTS[: layers + 1]


def ensure_encoder(layers: int = DEFAULT_LAYERS, progress: Progress | None = None) -> Path:
    """The folder that holds the first `layers` layers, after fetching any that the cache lacks."""
    folder = encoder_folder()
    missing = [part for part in parts_for(layers) if not part.path(folder).is_file()]
    # Whoever names a folder expects no network traffic, and no writing there.
    if missing and os.environ.get("TRACECLI_ENCODER"):
        raise TraceError(
            f"TRACECLI_ENCODER names {folder}, which lacks {missing[0].path(folder).name}. "
            f"Fill it with `tracecli download --layers {layers} --to DIR`, or unset the variable."
        )
    _fetch(missing, folder, progress)
    return folder


def download_encoder(folder: Path, layers: int = DEFAULT_LAYERS, progress: Progress | None = None) -> int:
    """Fetch whatever is missing from `folder` or damaged; returns the number of bytes fetched."""
    needed = [part for part in parts_for(layers) if not part.is_intact(folder)]
    _fetch(needed, folder, progress)
    return sum(part.size for part in needed)


def checked_path(part: Part, folder: Path) -> Path:
    if not part.is_intact(folder):
        raise TraceError(
            f"{part.path(folder)} is damaged: its SHA-256 is not the pinned one. "
            f"Repair it with `tracecli download --to {folder}`."
        )
    return part.path(folder)


def _fetch(parts: list[Part], folder: Path, progress: Progress | None) -> None:
    if not parts:
        return
    listing = b"".join(_read_range(8, HEADER_BYTES))
    done, total = 0, sum(part.size for part in parts)
    for part in parts:
        start, header = _locate(part, listing)
        digest = hashlib.sha256(header)
        with written_atomically(part.path(folder)) as temporary, temporary.open("wb") as file:
            file.write(header)
            for block in _read_range(8 + HEADER_BYTES + start, part.size):
                file.write(block)
                digest.update(block)
                done += len(block)
                if progress:
                    progress(done, total)
            if digest.hexdigest() != part.sha256:
                raise _unavailable(f"what arrived as {part.name} does not match its pinned SHA-256")
            file.flush()
            os.fsync(file.fileno())


def _locate(part: Part, listing: bytes) -> tuple[int, bytes]:
    """Where a part starts among the checkpoint's tensors, and a safetensors header for it alone."""
    try:
        tensors: dict[str, Any] = {
            name.removeprefix(part.prefix): entry
            for name, entry in json.loads(listing).items()
            if name.startswith(part.prefix)
        }
        start = min(entry["data_offsets"][0] for entry in tensors.values())
    except ValueError as error:
        raise _unavailable("the server sent something other than the checkpoint") from error
    for entry in tensors.values():
        entry["data_offsets"] = [offset - start for offset in entry["data_offsets"]]
    header = json.dumps(tensors, sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return start, len(header).to_bytes(8, "little") + header


def _read_range(start: int, size: int) -> Iterator[bytes]:
    from huggingface_hub import hf_hub_url
    from huggingface_hub.utils import get_token_to_send, http_stream_backoff  # type: ignore[attr-defined]

    url = hf_hub_url(REPOSITORY, "model.safetensors", revision=REVISION)
    headers = {"Range": f"bytes={start}-{start + size - 1}", "Accept-Encoding": "identity"}
    # The first, small read finds a dead network soon; the long ones may wait out a stall, and connect again.
    patience: dict[str, Any] = (
        {"timeout": 10, "retry_on_exceptions": ()} if size == HEADER_BYTES else {"timeout": 60}
    )
    try:
        if token := get_token_to_send(None):
            headers["Authorization"] = f"Bearer {token}"
        with http_stream_backoff(
            "GET", url, headers=headers, retry_on_status_codes=_BUSY, **patience
        ) as response:
            if response.status_code != 206:
                raise ConnectionError(f"the server answered a ranged read with status {response.status_code}")
            yield from response.iter_bytes(1 << 20)
    except Exception as error:  # The hub's HTTP client, and so its error types, vary with its version.
        raise _unavailable(str(error) or type(error).__name__) from error


def _unavailable(cause: str) -> TraceError:
    return TraceError(
        f"The speech encoder ({REPOSITORY}) could not be downloaded: {cause}\n"
        "Check the network and try again. Or run `tracecli download --to DIR` on a connected machine, "
        "copy DIR here and set TRACECLI_ENCODER=DIR. `--model lite` needs no encoder."
    )
