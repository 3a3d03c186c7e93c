import base64
import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from trace_cli import verdict as v
from trace_cli.audio.hashing import file_sha256
from trace_cli.audio.recording import read_samples
from trace_cli.scanning.run_record import RunRecord

EXAMPLES = Path(__file__).parent.parent / "examples"
HOSTILE = "</noscript><img src=x onerror=\"document.title='run'\">{{7*7}}\u202e\n\udcff.wav"
SIGNED = v.Credentials(
    declares_synthetic=True,
    claims=["created by a trained algorithm"],
    signer="Voices Inc.",
    intact=True,
    trusted=False,
    problems=["The certificate has expired."],
)


class Case:
    """A two-party call whose right side turns synthetic, a person, and an unreadable file.

    Their model is nowhere to be found, and they have no curves, marks or uncertainties, as older records.
    """

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "verdicts.jsonl"
        self.voice = read_samples(EXAMPLES / "espeak-ng.mp3", 0, 4)
        left = np.resize(read_samples(EXAMPLES / "piper-cori.m4a"), 192_000)
        (folder / "evidence").mkdir()
        self.call = folder / "evidence" / "call.wav"
        wavfile.write(self.call, 16000, np.stack([left, np.pad(self.voice, (96_000, 32_000))], axis=1))

        provenance = v.Provenance(
            version="1",
            model="mine",
            model_sha256="2" * 64,
            library_sha256="0" * 64,
            device="cpu",
            precision="fp32",
        )
        self.flagged = v.Verdict(
            path="evidence/call.wav",
            sha256=file_sha256(self.call),
            verdict="mixed",
            score=0.8,
            threshold=0.5,
            scorer="sme",
            channel="narrowband",
            candidates=[
                v.Candidate("espeak-ng", 0.8, "bundled", 40),
                v.Candidate("runner-up", 0.1, "enrolled", 1),
            ],
            synthetic=v.Synthetic(5.3, 1.0, -1.0, 2.302),
            factors={
                "architecture": v.Factor("formant", "formant", 0.9, 0.5),
                "dataset": v.Factor(None, "a-guess", 0.1, 0.5),
            },
            segments=[
                v.Segment(start=0, end=11, verdict="human", speech_seconds=11),
                v.Segment(
                    start=6, end=10, track=1, verdict="known_source", source="espeak-ng", speech_seconds=4
                ),
            ],
            unjudged=[v.Span(start=11, end=11.5, reason="damaged")],
            audio=v.Audio(
                seconds=12,
                speech_seconds=15,
                codec="pcm_f32le",
                sample_rate=16000,
                channels=2,
                tracks=2,
                origins=[v.Origin(0, 0), v.Origin(0, 1)],
            ),
            provenance=provenance,
        )
        self.human = replace(
            self.flagged,
            path="person.wav",
            sha256="1" * 64,
            verdict="human",
            candidates=[v.Candidate("not-for-people", 0.3, "bundled", 9)],
            synthetic=v.Synthetic(-3.454, 1.0, -1.0, -1.5),
            segments=self.flagged.segments[:1],
            unjudged=[],
            audio=replace(self.flagged.audio, seconds=100, tracks=1),
        )
        self.error = v.Verdict(
            path="empty.mp3",
            verdict="error",
            reason="empty_file",
            message="The file is empty.",
            scorer="sme",
            provenance=provenance,
        )
        self.write(self.human, self.flagged, self.error)

    def write(self, *verdicts, finished=True, skipped=("evidence/notes.txt",), tracing=None):
        self.path.write_text("".join(v.to_json(verdict) + "\n" for verdict in verdicts))
        RunRecord(
            command=["tracecli", "scan", "evidence"],
            directory=str(self.folder),
            started="2026-01-01T10:00:00+00:00",
            finished=finished,
            output_sha256=file_sha256(self.path),
            model=str(self.folder / "model"),
            skipped=[{"path": path, "reason": "not audio"} for path in skipped],
            tracing=tracing or {},
        ).write(self.path)

    def report(self, tracecli, *options, out="report.html"):
        result = tracecli("report", self.path, "--out", self.folder / out, *options)
        assert result.status == 0, result.err
        self.told = result.err
        return self.folder / out


def words(html):
    """As a reader sees them."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html)).split())


def card_of(html, number):
    return re.search(f'<article id="file-{number}".*?</article>', html, re.S)[0]


def embedded(html, kind):
    return [base64.b64decode(data) for data in re.findall(f'"data:{kind};base64,([^"]*)"', html)]
