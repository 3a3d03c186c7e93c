"""Every source that a model can name with a library, read without loading the model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import yaml

from trace_cli.errors import TraceError
from trace_cli.library.contents import Contents


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    origin: Literal["bundled", "enrolled"]
    human: bool = False
    architecture: str | None = None
    dataset: str | None = None
    clips: int = 0


def catalogue(model: Path, contents: Contents) -> list[Entry]:
    """Those of the model in the folder `model`, then the enrolled ones."""
    try:
        settings = yaml.load(
            (model / "model.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        )
        bundled = [Entry(origin="bundled", **source) for source in settings["sources"]]
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise TraceError(f"The model in {model} is damaged ({error}). Copy or train it again.") from error
    return bundled + [
        Entry(origin="enrolled", clips=len(contents.clips_of[name]), **asdict(reference))
        for name, reference in contents.sources.items()
    ]
