"""Whether two recordings, or two folders of them, come from one synthesis system."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trace_cli.errors import TraceError
from trace_cli.library.excerpts import LeftOut, list_files
from trace_cli.library.opening import open_tracing
from trace_cli.library.references import Progress
from trace_cli.linking.ratios import FACTORS, Linker
from trace_cli.linking.screening import Screened, screen
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed

MOST_FILES = 500  # on a side
SCOPE = "This compares synthesis systems, never speakers, and takes both sides to be synthetic."
_PROPOSITIONS = {
    "source": ("A and B were made by the same system", "they were made by different systems"),
    "architecture": ("their systems have the same architecture", "their architectures differ"),
    "dataset": ("their systems were trained on the same dataset", "their training data differ"),
}


@dataclass(frozen=True)
class Ratio:
    """Positive for the proposition `same`, negative for `different`, and never beyond `bound`."""

    log10_lr: float
    bound: float
    same: str
    different: str


@dataclass(frozen=True)
class Side:
    """Counts of distinct files: those compared, those of them shown to be synthetic, and the human ones."""

    path: Path
    compared: int
    synthetic: int
    human: int


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """`source` is None where it abstains, and `reason` says why. So is a factor that dev says little of."""

    a: Side
    b: Side
    source: Ratio | None = None
    factors: dict[str, Ratio | None] = field(default_factory=dict)
    reason: str | None = None
    scope: str = SCOPE
    warnings: list[str]
    left_out: list[LeftOut]
    model_sha256: str
    library_sha256: str


def compare(
    a: Path | str,
    b: Path | str,
    *,
    model: str | Path | Model = "default",
    library: Path | str | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """The mean log LR over pairs of windows: they share voices and channels, so they do not add up."""
    files = [list_files([path], MOST_FILES) for path in (a, b)]
    tracing = open_tracing(model, library, progress=progress)
    results = [list(screen(tracing, side, progress)) for side in files]
    left_out = [entry for side in results for entry in side if isinstance(entry, LeftOut)]
    clips = [list({c.sha256: c for c in side if isinstance(c, Screened)}.values()) for side in results]
    for path, side, read in zip((a, b), clips, results, strict=True):
        if not side and isinstance(first := read[0], LeftOut):
            raise TraceError(f"Nothing in {path} can be compared.\n{first.path}: {first.message}")
    sides = [_side(Path(path), side) for path, side in zip((a, b), clips, strict=True)]
    source, reason, warnings = None, None, list(tracing.warnings)
    factors: dict[str, Ratio | None] = {}
    if human := [name for name, side in zip("AB", sides, strict=True) if side.human >= side.compared]:
        reason = (
            f"{' and '.join(human)} {'sound' if human[1:] else 'sounds'} human, and people are not compared."
        )
    else:
        linker = Linker(tracing.tracer.model)
        source, factors = _ratios(linker, *(Observed.join([clip.windows for clip in side]) for side in clips))
        warnings += linker.warnings + _doubts(sides, clips)
    return Comparison(
        a=sides[0],
        b=sides[1],
        source=source,
        factors=factors,
        reason=reason,
        warnings=warnings,
        left_out=left_out,
        model_sha256=tracing.tracer.model.sha256,
        library_sha256=tracing.library_sha256,
    )


def _side(path: Path, clips: Sequence[Screened]) -> Side:
    compared = [clip.finding for clip in clips if len(clip.windows)]
    synthetic = sum(finding.contains_synthetic and finding.synthetic is not None for finding in compared)
    return Side(path, len(compared), synthetic, len(clips) - len(compared))


def _ratios(linker: Linker, a: Observed, b: Observed) -> tuple[Ratio, dict[str, Ratio | None]]:
    weights = np.outer(a.evidence.seconds, b.evidence.seconds)

    def ratio(question: str, of_pairs: np.ndarray, bound: float) -> Ratio:
        mean = float(
            np.average(of_pairs.astype(float).clip(-bound, bound), weights=weights).clip(-bound, bound)
        )
        return Ratio(mean / math.log(10), bound / math.log(10), *_PROPOSITIONS[question])

    ratios = linker.ratios(a, b)
    factors = {name: linker.factor_ratios(name, a, b, ratios) for name in FACTORS}
    return ratio("source", ratios, linker.scale.bound), {
        name: f and ratio(name, *f) for name, f in factors.items()
    }


def _doubts(sides: Sequence[Side], clips: Sequence[Sequence[Screened]]) -> list[str]:
    doubts = []
    for name, side in zip("AB", sides, strict=True):
        if 2 * side.synthetic <= side.compared:
            doubts.append(
                f"{name} was not shown to be synthetic. If it is a person, these ratios mean nothing."
            )
        if side.human:
            doubts.append(f"{side.human:,} files of {name} sound human, and were left out.")
    if {clip.sha256 for clip in clips[0]} & {clip.sha256 for clip in clips[1]}:
        doubts.append("The same file is on both sides, which inflates the ratios.")
    return doubts
