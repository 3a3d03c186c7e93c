"""Segments and verdicts from made-up evidence, where the truth is exact."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.windows import Place
from trace_cli.model.folder import Model
from trace_cli.verdicts.concluding import judge_recording
from trace_cli.verdicts.segmenting import best_path
from trace_cli.verdicts.timeline import HELD_WINDOWS, Timeline
from trace_cli.verdicts.tracer import Tracer

PERSON, MACHINE = -7.0, 10.0


@pytest.fixture(scope="module")
def tracer():
    bundled = Tracer(Model.load("lite"), scorer="maxlogit")
    thresholds = replace(bundled.thresholds, source=5.0, synthetic=2.0, human=-1.0)
    return Tracer(bundled.model, scorer="maxlogit", thresholds=thresholds)


def evidence_of(tracer, ratios, sources=None, speech=5.0):
    """A source is a column; None is none that is known."""
    count = len(ratios)
    blank = tracer.model.dev.observed.evidence[[0] * count]
    logits = np.tile(-np.arange(len(tracer.sources), dtype=float)[::-1] / 100, (count, 1))
    for row, source in enumerate(sources or []):
        if source is not None:
            logits[row, source] = 9.0
    values = {
        "seconds": np.full(count, 4.0),
        "speech": np.ones(count) * speech,
        "synthetic": np.array(ratios, float),
    }
    return replace(blank, logits=logits, **values)


def judged(tracer, *tracks, lost=0.0):
    timeline = Timeline(tracer)
    for track, evidence in enumerate(tracks):
        timeline.add([Place(4 * i, 4 * i + 4, track=track) for i in range(len(evidence))], evidence)
        assert len(timeline._tracks[track].rows) < HELD_WINDOWS
    info = AudioInfo(unread=math.isinf(lost), damaged=[(1e4, 1e4 + lost)] if 0 < lost < math.inf else [])
    return judge_recording(timeline, info).finding, [(s.start, s.end, s.verdict) for s in timeline.segments]


@given(st.lists(st.tuples(*[st.integers(-5, 5)] * 3), min_size=1, max_size=5), st.integers(0, 4))
def test_the_best_path_beats_every_other(gains, switch):
    gains = np.array(gains, float)

    def total(path):
        return gains[np.arange(len(gains)), path].sum() - switch * np.count_nonzero(np.diff(path))

    assert total(best_path(gains, switch)) == max(total(list(p)) for p in np.ndindex(*[3] * len(gains)))


@pytest.mark.parametrize(
    "ratios", [[-6, 2.4, -5], [8, -1.2, 7, 9], [2.5, 1.0], [2.6, 2.2, 1.5], [5, -1, 0, 1], [-3, -2]]
)
def test_a_short_file_with_a_wavering_window_gets_the_pooled_verdict(tracer, ratios):
    evidence = evidence_of(tracer, ratios)
    finding, segments = judged(tracer, evidence)
    assert [finding] == tracer.judge(evidence.pooled()) and len(segments) == 1


@pytest.mark.parametrize("at", [0, 7, HELD_WINDOWS // 2 - 1, HELD_WINDOWS - 1, 1198])
def test_an_insert_is_placed_exactly_wherever_it_falls(tracer, at):
    ratios = np.full(1200, PERSON)
    ratios[at : at + 2] = MACHINE
    finding, segments = judged(tracer, evidence_of(tracer, ratios))
    assert finding.verdict == "mixed" and finding.synthetic.score == MACHINE
    assert [s for s in segments if s[2] != "human"] == [(4 * at, 4 * at + 8, "unknown_source")]
    assert len(segments) == (2 if at in (0, 1198) else 3)


def test_an_edge_inside_a_window_is_placed_inside_it(tracer):
    quarter, most = (PERSON + share * (MACHINE - PERSON) for share in (0.25, 0.75))
    _, segments = judged(tracer, evidence_of(tracer, [PERSON] * 4 + [quarter, MACHINE, most] + [PERSON] * 4))
    assert segments == [(0, 19, "human"), (19, 27, "unknown_source"), (27, 44, "human")]


def test_the_bar_rises_with_the_speech_searched(tracer):
    short, long = ([PERSON] * n + [4.0] + [PERSON] * n for n in (1, 200))
    assert judged(tracer, evidence_of(tracer, short))[0].verdict == "mixed"
    assert judged(tracer, evidence_of(tracer, long))[0].verdict == "human"


def test_false_alarms_do_not_pile_up(tracer):
    ratios = np.random.default_rng(0).normal(2.0 - 2.33 * 2, 2, 9000)  # ten hours; 1% pass the threshold
    _, segments = judged(tracer, evidence_of(tracer, ratios))
    assert (ratios >= 2).sum() > 70 and sum(s[2] == "unknown_source" for s in segments) <= 5


def test_a_person_inside_synthetic_speech_is_not_called_synthetic(tracer):
    for ratio, verdict in ((PERSON, "human"), (-0.9, "inconclusive")):
        finding, segments = judged(tracer, evidence_of(tracer, [MACHINE] * 8 + [ratio] * 6 + [MACHINE] * 8))
        assert finding.verdict == "mixed" and segments[1] == (32, 56, verdict)


def test_a_second_source_needs_more_than_a_stray_window(tracer):
    two, segments = judged(tracer, evidence_of(tracer, [MACHINE] * 10, [0] * 5 + [1] * 5))
    assert (two.verdict, two.source, [s[0] for s in segments]) == ("mixed", None, [0, 20])
    one, _ = judged(tracer, evidence_of(tracer, [MACHINE] * 10, [0] * 4 + [1, None] + [0] * 4))
    assert one.source == tracer.sources[0].name and one.verdict != "mixed"


def test_a_track_that_contradicts_the_rest_meets_the_same_bar(tracer):
    person = evidence_of(tracer, [PERSON] * 20)
    assert judged(tracer, person, evidence_of(tracer, [2.3]))[0].verdict == "human"
    assert judged(tracer, person, evidence_of(tracer, [MACHINE]))[0].verdict == "mixed"
    assert judged(tracer, person, evidence_of(tracer, [0.5] * 20))[0].reason == "parts_disagree"


def test_music_is_not_attributed_but_speech_amid_it_is(tracer):
    stray, clear = (
        evidence_of(tracer, [MACHINE] * 31, speech=np.array([-5] * 30 + [odds])) for odds in (0.5, 8)
    )
    assert judged(tracer, stray)[0].verdict == "no_speech"
    assert judged(tracer, clear)[1] == [(120, 124, "unknown_source")]


def test_what_could_not_be_read_withholds_human_but_not_synthetic(tracer):
    assert judged(tracer, evidence_of(tracer, [PERSON] * 5), lost=math.inf)[0].reason == "partly_judged"
    assert judged(tracer, evidence_of(tracer, [MACHINE] * 5), lost=math.inf)[0].contains_synthetic
    assert judged(tracer, evidence_of(tracer, [math.nan, MACHINE]))[1] == [(4, 8, "unknown_source")]
