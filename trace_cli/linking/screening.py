"""The speech of each file that may be linked to other files: systems are compared, never people."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trace_cli.library.excerpts import Excerpt, LeftOut, judge_files, opening
from trace_cli.library.opening import Tracing
from trace_cli.library.references import Progress
from trace_cli.model.observed import Observed
from trace_cli.verdict import Finding


@dataclass(frozen=True)
class Screened:
    """`finding` is that of the whole file. `windows` is empty where nothing may be linked."""

    path: Path
    sha256: str
    finding: Finding
    windows: Observed


def screen(
    tracing: Tracing, files: Sequence[Path], progress: Progress | None = None
) -> Iterator[Screened | LeftOut]:
    for result in judge_files(files, tracing.tracer.model, tracing.tracer_for, progress):
        yield result if isinstance(result, LeftOut) else _screened(tracing, result)


def _screened(tracing: Tracing, excerpt: Excerpt) -> Screened:
    tracer, finding = tracing.tracer_for(excerpt.sha256), excerpt.judgement.finding
    human = np.array([each.verdict == "human" for each in tracer.judge(tracer.weigh(excerpt.observed))])
    kept = excerpt.observed[~human & (finding.verdict != "human")]
    return Screened(excerpt.path, excerpt.sha256, finding, kept[opening(kept)])
