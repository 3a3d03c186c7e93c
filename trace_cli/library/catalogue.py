"""Every source that a model can name with a library, read without loading the model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import yaml

from trace_cli.corpora.clip import is_resynthesis
from trace_cli.errors import TraceError
from trace_cli.library.contents import Contents
from trace_cli.model.settings import ModelSettings, Source


@dataclass(frozen=True, kw_only=True)
class Entry(Source):
    origin: Literal["bundled", "enrolled"]
    human: bool = False


def catalogue(model: Path, contents: Contents) -> list[Entry]:
    """Those of the model in the folder `model`, then the enrolled ones."""
    try:
        sources = ModelSettings.from_yaml((model / "model.yaml").read_bytes()).sources
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise TraceError(f"The model in {model} is damaged ({error}). Copy or train it again.") from error
    bundled = [Entry(origin="bundled", **asdict(source)) for source in sources]
    return bundled + [
        Entry(
            origin="enrolled",
            clips=len(contents.clips_of[name]),
            resynthesis=is_resynthesis(name, reference.architecture),
            **asdict(reference),
        )
        for name, reference in contents.sources.items()
    ]
