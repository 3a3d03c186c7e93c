"""What a report says was measured, against sums done here on the model's own files."""

import json
import re
from dataclasses import replace

import av
import numpy as np
import pytest
from made_up_case import EXAMPLES, Case, card_of, embedded, words

from trace_cli import Scanner, scan
from trace_cli import verdict as v
from trace_cli.bundled import MODEL_FILES, model_folder
from trace_cli.features.quality import channel_of
from trace_cli.library.opening import open_tracing
from trace_cli.reporting.fragment import card_html
from trace_cli.reporting.wording import percent


@pytest.fixture(scope="module")
def tracing(tmp_path_factory):
    return open_tracing("lite", tmp_path_factory.mktemp("library"))


@pytest.fixture
def case(tmp_path, tracing):
    """Its model is a copy of `lite`, with rates that can be told from any others."""
    case, model = Case(tmp_path), tmp_path / "model"
    model.mkdir()
    for name in MODEL_FILES:
        (model / name).write_bytes((model_folder("lite") / name).read_bytes())
    rates = {
        "human_false_alarm": {"rate": 0.037, "low": 0.02, "high": 0.061, "clips": 251},
        "false_clearance": {"rate": 0.5, "low": 0.1, "high": 0.9, "clips": 4},
    }
    scorer = tracing.tracer.scorer
    metrics = {"channels": {"narrowband": rates}, "scorer": scorer, "method": f"With the {scorer} scorer."}
    (model / "metrics.json").write_text(json.dumps(metrics))
    setup = replace(
        case.flagged.provenance,
        model_sha256=tracing.tracer.model.sha256,
        library_sha256=tracing.library_sha256,
    )
    case.flagged, case.human = (
        replace(r, provenance=setup, scorer=scorer) for r in (case.flagged, case.human)
    )
    return case


def on_telephone(dev, kind):
    evidence = dev.observed.evidence
    alike = np.array([channel_of(quality) == "narrowband" for quality in evidence.quality])
    rows = alike & (dev.kind == kind) & (evidence.speech >= 0) & (evidence.seconds >= 1)
    return evidence.synthetic[rows], len(set(dev.sha256[rows]))


def test_a_card_places_its_recording_and_gives_the_rate_of_its_own_claim(case, tracecli, tracing):
    flagged = replace(case.flagged, synthetic=v.Synthetic(0.5, 0.4, -1, 0.217))
    doubtful = replace(case.human, verdict="inconclusive", synthetic=v.Synthetic(0.1, 0.4, -1, 0.043))
    case.write(flagged, case.human, replace(flagged, channel="noisy"), doubtful)
    html = case.report(tracecli, "--max-exhibits", 0).read_text("utf-8")
    machine, person, noisy, doubt = (words(card_of(html, number)) for number in (1, 2, 3, 4))
    for kind, name in (("human", "people"), ("synthetic", "machines")):
        scores, clips = on_telephone(tracing.tracer.dev, kind)
        assert f"{percent(np.mean(scores >= 0.5))} of {clips:,} clips of {name}" in machine
        assert f"{percent(np.mean((scores >= -1) & (scores <= 0.4)))} of {clips:,} clips of {name}" in doubt
    assert "about 1 in 27 clips of real people" in machine and "3.7% of 251 test clips" in machine
    assert "called human: too few tests for a rate (4 clips)" in person and "3.7%" not in person
    assert "no rates were measured for this kind of audio" in noisy
    assert tracing.tracer.scorer not in words(html) and "logit" not in words(html)

    case.write(*[case.human] * 100)
    assert "would still flag about 4, and possibly 6" in case.report(tracecli, "--summary-only").read_text(
        "utf-8"
    )


def test_rates_follow_the_scan_s_own_thresholds_or_are_withheld(case, tracecli, tracing):
    scores, clips = on_telephone(tracing.tracer.dev, "human")
    snapshot = {**tracing.snapshot(), "library_sha256": "3" * 64}
    snapshot["thresholds"]["synthetic"] = threshold = float(np.quantile(scores, 0.7))
    calibrated = replace(case.flagged, provenance=replace(case.flagged.provenance, library_sha256="3" * 64))

    def card():
        return words(card_of(case.report(tracecli, "--max-exhibits", 0).read_text("utf-8"), 1))

    case.write(calibrated, tracing=snapshot)
    assert f"called synthetic: {percent(np.mean(scores >= threshold))} of {clips} test clips" in card()
    case.write(calibrated)
    assert "no run record of them" in (text := card()) and "%" not in text
    case.write(case.flagged)
    (case.folder / "model" / "model.yaml").write_text("refitted")
    assert "is not the one that gave these verdicts" in (text := card()) and "%" not in text
    assert "gives no error rates" in case.told


def test_sources_show_says_what_the_report_does(case, tracecli, tracing):
    tracer, dev = tracing.tracer, tracing.tracer.dev
    column = np.bincount(dev.truth[dev.truth >= 0]).argmax()
    source = tracer.sources[column]
    given = np.array([finding.source == source.name for finding in tracer.judge(dev.observed.evidence)])
    own, others = dev.truth == column, (dev.kind == "synthetic") & (dev.source != source.name)
    rates = tracecli("sources", "show", source.name, "--model", "lite", "--json").records[0]["rates"]
    assert rates["named"]["rate"] == pytest.approx(given[own].mean()) and given[own].any()
    assert rates["named"]["clips"] == len(set(dev.sha256[own]))
    assert rates["given_to_others"]["rate"] == pytest.approx(given[others].mean())

    candidates = [v.Candidate(source.name, -1, "bundled", source.clips)]
    case.write(replace(case.flagged, verdict="unknown_source", segments=[], candidates=candidates))
    card = words(card_of(case.report(tracecli).read_text("utf-8"), 1))
    assert f"Closest system {source.name} is not named" in card
    assert f"{source.clips} clips from {source.origins} origins" in card
    _, *lines = tracecli("sources", "show", source.name, "--model", "lite").out.splitlines()
    assert len(lines) == 3 and all(line.replace(":", "", 1) in card for line in lines)


def test_cards_of_an_upload_take_their_audio_from_the_file_given(tracing):
    upload = EXAMPLES / "espeak-ng.mp3"
    record = Scanner("lite").scan_audio(upload.read_bytes(), name="chat.zip!/<b>.mp3")
    html = card_html(record, upload, tracing)
    assert embedded(html, "image/jpeg") and "chat.zip!/&lt;b&gt;.mp3" in html and "test clips" in html
    assert not re.search('<script|href="#| style=', html)
    html = card_html(record, EXAMPLES / "flite.flac", tracing)
    assert "No spectrogram" in html and "base64," not in html
    assert "No spectrogram" not in card_html(record, None, tracing)


def test_an_upload_whose_name_was_its_only_header(tmp_path, tracing):
    with (
        av.open(call := tmp_path / "call.ulaw", "w", "mulaw") as raw,
        av.open(EXAMPLES / "flite.flac") as clip,
    ):
        stream = raw.add_stream("pcm_mulaw", 8000, layout="mono")
        for frame in clip.decode():
            raw.mux(stream.encode(frame))
    (record,) = scan([call], model="lite")
    assert embedded(card_html(record, call.rename(tmp_path / "upload"), tracing), "image/jpeg")
