"""Another detector's scores, matched to the clips of an evaluation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from trace_cli.corpora.clip import Clip
from trace_cli.corpora.splitting import some
from trace_cli.errors import TraceError
from trace_cli.evaluation.clip_ids import ClipIds
from trace_cli.evaluation.score_table import Entry, read_scores
from trace_cli.metrics import auroc


@dataclass(frozen=True)
class ScoreFile:
    path: Path
    higher: str  # what a higher score means: synthetic or human
    column: str = ""  # of the scores, by title or from 1; needed only where several hold numbers


@dataclass(frozen=True)
class OtherScores:
    file: ScoreFile
    column: str
    scores: np.ndarray  # [N], as in the file; NaN for a clip that has none, or is not speech
    counts: dict[str, int]
    warnings: list[str]

    @cached_property
    def paired(self) -> np.ndarray:
        return np.logical_not(np.isnan(self.scores))

    @property
    def synthetic_score(self) -> np.ndarray:
        return self.scores if self.file.higher == "synthetic" else -self.scores


def read_other_scores(file: ScoreFile, clips: Sequence[Clip], listed: Sequence[Clip]) -> OtherScores:
    """`clips` are those to be evaluated, and `listed` all of their corpus."""
    path, speech = file.path, [clip for clip in clips if clip.kind != "nonspeech"]
    ids, wanted = ClipIds(clip.path for clip in listed), {clip.path for clip in speech}
    entries, column = read_scores(path, ids.may_name, file.column)
    meanings = ids.resolve({entry.id for entry in entries})
    found = _by_clip(path, entries, meanings, wanted)
    paired = [clip for clip in speech if clip.path in found]
    if lacking := sorted({"human", "synthetic"} - {clip.kind for clip in paired}):
        raise TraceError(
            f"A comparison needs both people and synthetic speech, but {path} scores no {lacking[0]} clip "
            f"of the {len(speech):,} evaluated. Check --split, and its ids: {some(list(meanings), 3)}."
        )
    missing = [clip.path for clip in speech if clip.path not in found]
    extra = [text for text, paths in meanings.items() if not paths]
    unused = [text for text, paths in meanings.items() if paths and wanted.isdisjoint(paths)]
    said: dict[str, Sequence[object]] = {
        f"has no score for {len(missing):,} of {len(speech):,} clips, so both sides leave them out": missing,
        f"has {len(extra):,} id(s) that name no clip of the corpus": extra,
        f"scores {len(unused):,} clip(s) of the corpus that are not being compared": unused,
    }
    other = OtherScores(
        file,
        column,
        np.array([found.get(clip.path, math.nan) for clip in clips]),
        {"paired": len(paired), "missing": len(missing), "extra": len(extra), "unused": len(unused)},
        [f"{path} {what}: {some(names, 3)}." for what, names in said.items() if names],
    )
    synthetic = np.array([clip.kind == "synthetic" for clip in paired])
    if (area := auroc(other.synthetic_score[other.paired], synthetic)) < 0.5:
        other.warnings.append(
            f"{path} does worse than chance (AUROC {area:.0%}) if higher means {file.higher}. Check --higher."
        )
    return other


def _by_clip(
    path: Path, entries: list[Entry], meanings: dict[str, list[Path]], wanted: set[Path]
) -> dict[Path, float]:
    found: dict[Path, Entry] = {}
    relevant = {text for text, paths in meanings.items() if not wanted.isdisjoint(paths)}
    for entry in (entry for entry in entries if entry.id in relevant and not math.isnan(entry.score)):
        if len(paths := meanings[entry.id]) > 1:
            raise TraceError(
                f"{path}, line {entry.line}: {entry.id} may be any of {some(paths, 3)}. "
                "Give the ids enough of their folders, or their extensions, to tell them apart."
            )
        if (first := found.setdefault(paths[0], entry)).score != entry.score:
            raise TraceError(
                f"{path}, lines {first.line} and {entry.line} give {paths[0]} different scores. Keep one."
            )
    return {clip: entry.score for clip, entry in found.items()}
