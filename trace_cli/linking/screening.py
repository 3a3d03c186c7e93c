"""The speech of each file that may be linked to other files: systems are compared, never people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trace_cli.library.excerpts import Heard, LeftOut, map_excerpts, observe_excerpts
from trace_cli.library.opening import Tracing
from trace_cli.library.references import Progress
from trace_cli.model.observed import Observed
from trace_cli.verdict import Finding


@dataclass(frozen=True)
class Screened:
    """`finding` is that of the file's excerpt. `windows` is empty where nothing may be linked."""

    path: Path
    sha256: str
    finding: Finding
    windows: Observed


def screen(
    tracing: Tracing, files: Sequence[Path], progress: Progress | None = None
) -> Iterator[Screened | LeftOut]:
    model = tracing.tracer.model
    for heard in map_excerpts(model, files, lambda excerpts: observe_excerpts(model, excerpts), progress):
        yield heard if isinstance(heard, LeftOut) else _screened(tracing, heard)


def _screened(tracing: Tracing, heard: Heard) -> Screened | LeftOut:
    speech = heard.windows[heard.windows.evidence.speech >= 0]
    if not len(speech):
        return LeftOut(heard.path, "It is music or noise.")
    tracer = tracing.tracer_for(heard.sha256)
    evidence = tracer.weigh(speech)
    finding = tracer.judge(evidence.pooled())[0]
    if finding.reason == "too_short":
        return LeftOut(heard.path, finding.message or "")
    each = tracer.judge(evidence) if len(speech) > 1 else [finding]
    kept = np.array([f.verdict != "human" and finding.verdict != "human" for f in each])
    return Screened(heard.path, heard.sha256, finding, speech[kept])
