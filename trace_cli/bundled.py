"""Where the bundled models and recipes are, and what identifies a model."""

import hashlib
from pathlib import Path

from trace_cli.errors import UsageError

MODEL_FILES = ("model.yaml", "weights.safetensors", "dev.safetensors")


def bundled_folder(name: str) -> Path:
    """`models` or `recipes`: inside the package in a wheel, beside it in a clone."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def model_folder(model: str | Path) -> Path:
    """The folder of a bundled name or of a path. A bundled name wins; `./default` is the path."""
    bundled = {path.parent.name: path.parent for path in bundled_folder("models").glob("*/model.yaml")}
    folder = bundled.get(model, Path(model)) if isinstance(model, str) else model
    if missing := [name for name in MODEL_FILES if not (folder / name).is_file()]:
        raise UsageError(
            f"{model} is not a model: it has no {missing[0]}. "
            f"Give a folder written by `tracecli train`, or one of: {', '.join(sorted(bundled))}."
        )
    return folder


def is_bundled(folder: Path) -> bool:
    return folder.resolve().parent == bundled_folder("models").resolve()


def replaced_models(folder: Path) -> list[str]:
    """The digests of a bundled model's earlier releases, whose calibrations it takes over."""
    listing = folder / "replaces.txt"
    return listing.read_text().split() if listing.is_file() else []


def model_sha256(folder: Path) -> str:
    """A digest of every file that bears on a verdict."""
    digest = hashlib.sha256()
    for name in MODEL_FILES:
        with (folder / name).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
