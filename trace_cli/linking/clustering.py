"""Group recordings by the system that made them, named or not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trace_cli.audio.inputs import Input, one_or_many
from trace_cli.library.excerpts import LeftOut, list_files
from trace_cli.library.opening import open_tracing
from trace_cli.library.references import Progress
from trace_cli.linking.agglomeration import link
from trace_cli.linking.ratios import Linker
from trace_cli.linking.screening import Screened, screen
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.verdict import Finding, Outcome

MOST_FILES = 100_000
# Groups merge while their pairs' mean natural log LR is above this. Most pairs in a collection are of
# different sources, so an LR of 1 would not do.
CUT = 1.5


@dataclass(frozen=True)
class Member:
    """`group` is None for a loner and for a person. `verdict` is a scan's."""

    path: Path
    sha256: str
    group: int | None
    verdict: Outcome


@dataclass(frozen=True)
class Likely:
    """The commonest best guess in a group. It is `sure` if most members would be given it as their label."""

    guess: str
    share: float
    sure: bool


@dataclass(frozen=True)
class Group:
    number: int
    files: int
    synthetic: int  # files that were shown to be
    source: str | None  # if most members are given this name
    factors: dict[str, Likely]


@dataclass(frozen=True)
class Clustering:
    groups: list[Group]  # largest first, numbered from 1
    members: list[Member]  # in the order given
    left_out: list[LeftOut]
    warnings: list[str]


def cluster(
    paths: Input | Iterable[Input],
    *,
    model: str | Path | Model = "default",
    library: Path | str | None = None,
    progress: Progress | None = None,
) -> Clustering:
    """Copies of one file count once, so they make no group by themselves."""
    files = list_files(one_or_many(paths), MOST_FILES)
    tracing = open_tracing(model, library, progress=progress)
    linker = Linker(tracing.tracer.model)
    left_out, seen, findings, points = [], [], {}, {}
    for clip in screen(tracing, files, progress):
        if isinstance(clip, LeftOut):
            left_out.append(clip)
            continue
        seen.append((clip.path, clip.sha256))
        findings[clip.sha256] = clip.finding
        if len(clip.windows):
            points[clip.sha256] = _point(clip)
    hashes = sorted(points)  # so that neither the order nor the names of the files matter
    numbers = dict(zip(hashes, group_numbers(linker, [points[h] for h in hashes]).tolist(), strict=True))
    members = [Member(path, h, numbers.get(h) or None, findings[h].verdict) for path, h in seen]
    grouped: dict[int, list[Finding]] = {}
    for member in members:
        if member.group:
            grouped.setdefault(member.group, []).append(findings[member.sha256])
    groups = [_described(number, grouped[number]) for number in sorted(grouped)]
    return Clustering(groups, members, left_out, [*tracing.warnings, *linker.warnings])


def group_numbers(linker: Linker, points: Sequence[Observed]) -> np.ndarray:
    """For each one-row point, its group from 1, largest first, or 0 if it is alone."""

    def similarity(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        left = Observed.join([points[row] for row in a])
        return linker.ratios(left, left if a is b else Observed.join([points[row] for row in b]))

    _, groups, sizes = np.unique(link(len(points), similarity, CUT), return_inverse=True, return_counts=True)
    numbers = np.argsort(np.argsort(-sizes, kind="stable")) + 1
    return np.where(sizes > 1, numbers, 0)[groups]


def _point(clip: Screened) -> Observed:
    """The most typical window. A mean of windows would look closer to all others than dev's clips do."""
    windows = clip.windows
    return windows[[int((windows.identities @ windows.pooled().identities[0]).argmax())]]


def _described(number: int, findings: Sequence[Finding]) -> Group:
    factors = {}
    for name in sorted({name for finding in findings for name in finding.factors}):
        answers = [finding.factors[name] for finding in findings if name in finding.factors]
        guess, votes = Counter(answer.best_guess for answer in answers).most_common(1)[0]
        sure = 2 * sum(answer.label == guess for answer in answers) > len(findings)
        factors[name] = Likely(guess, votes / len(findings), sure)
    source, votes = Counter(finding.source for finding in findings).most_common(1)[0]
    synthetic = sum(finding.contains_synthetic and finding.synthetic is not None for finding in findings)
    return Group(number, len(findings), synthetic, source if 2 * votes > len(findings) else None, factors)
