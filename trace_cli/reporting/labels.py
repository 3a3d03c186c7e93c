"""A recording's timeline as an Audacity label track."""

import re
from pathlib import Path, PureWindowsPath

from trace_cli.errors import TraceError, UsageError
from trace_cli.reporting.text import printable
from trace_cli.reporting.wording import track_number
from trace_cli.verdict import Verdict


def labels(verdict: Verdict) -> str:
    """Start, end and text, separated by tabs."""
    spans = [(s.start, s.end, s.track, s.verdict, s.source or s.reason) for s in verdict.segments]
    lines = []
    for start, end, track, outcome, detail in sorted(
        [*spans, *((s.start, s.end, s.track, "not judged", s.reason) for s in verdict.unjudged)],
        key=lambda span: span[:3],
    ):
        text = f"{outcome}: {detail}" if detail else outcome
        if verdict.audio and verdict.audio.tracks > 1:
            text = f"track {track_number(track)}, {text}"
        lines.append(f"{start:.3f}\t{end:.3f}\t{printable(text)}\n")
    return "".join(lines)


def label_files(verdicts: list[Verdict], out: Path) -> dict[Path, str]:
    """Audacity takes one file per recording: `out` itself if it ends in .txt, else files in that folder."""
    texts = {number: text for number, verdict in enumerate(verdicts, 1) if (text := labels(verdict))}
    if not texts:
        raise TraceError("No recording has any speech to label.")
    if out.suffix.lower() != ".txt":
        return {out / _file_name(verdicts[number - 1], number): text for number, text in texts.items()}
    if len(texts) > 1:
        raise UsageError(
            f"{len(texts)} recordings need a label file each. Give a folder: --format labels --out DIR."
        )
    return {out: texts.popitem()[1]}


def _file_name(verdict: Verdict, number: int) -> str:
    """Unique by the record's number, and a plain name on any system."""
    name = re.sub(r"[^\w.-]", "_", PureWindowsPath(verdict.path).name)  # splits at either slash
    return f"{number:04}-{name[:50]}.txt"
