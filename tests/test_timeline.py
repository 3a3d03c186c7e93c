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
from trace_cli.verdicts.kinds import Kind, _gaining, kinds_of, runs
from trace_cli.verdicts.running import Alarm
from trace_cli.verdicts.segmenting import best_path
from trace_cli.verdicts.timeline import HELD_ROWS, Timeline
from trace_cli.verdicts.tracer import Tracer

PERSON, MACHINE = -7.0, 10.0
HELD_WINDOWS = HELD_ROWS // 4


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


def by_second(tracer, scores, voices=None):
    quarters = np.reshape(scores, (-1, 4)).astype(float)
    voices = np.reshape(np.zeros(len(scores)) if voices is None else voices, (-1, 4, 1))
    swings = quarters - quarters.mean(1, keepdims=True)
    return replace(evidence_of(tracer, quarters.mean(1)), swings=swings, voices=voices)


def judgement(tracer, evidence, places=None):
    timeline = Timeline(tracer)
    timeline.add(places or [Place(4 * i, 4 * i + 4) for i in range(len(evidence))], evidence)
    return judge_recording(timeline, AudioInfo())


def judged(tracer, *tracks, lost=0.0):
    timeline = Timeline(tracer)
    for track, evidence in enumerate(tracks):
        timeline.add([Place(4 * i, 4 * i + 4, track=track) for i in range(len(evidence))], evidence)
        assert timeline._tracks[track].rows < HELD_ROWS
    info = AudioInfo(unread=math.isinf(lost), damaged=[(1e4, 1e4 + lost)] if 0 < lost < math.inf else [])
    return judge_recording(timeline, info).finding, [(s.start, s.end, s.verdict) for s in timeline.segments]


@given(st.lists(st.tuples(*[st.integers(-5, 5)] * 3), min_size=1, max_size=5), st.integers(0, 4))
def test_the_best_path_beats_every_other(gains, switch):
    gains = np.array(gains, float)

    def total(path):
        return gains[np.arange(len(gains)), path].sum() - switch * np.count_nonzero(np.diff(path))

    assert total(best_path(gains, switch)) == max(total(list(p)) for p in np.ndindex(*[3] * len(gains)))


@pytest.mark.parametrize(
    "ratios", [[-3, -1, -3], [8, -1.2, 7, 9], [2.5, 1.0], [2.6, 2.2, 1.5], [5, -1, 0, 1], [-3, -2]]
)
def test_a_short_file_with_a_wavering_window_gets_the_pooled_verdict(tracer, ratios):
    evidence = evidence_of(tracer, ratios)
    finding, segments = judged(tracer, evidence)
    (pooled,) = tracer.judge(evidence.pooled())
    assert {finding.verdict, *(verdict for *_, verdict in segments)} == {pooled.verdict}
    assert finding.synthetic.score == pytest.approx(pooled.synthetic.score)


@pytest.mark.parametrize("at", [0, 7, HELD_WINDOWS // 2 - 1, HELD_WINDOWS - 1, 1198])
def test_an_insert_is_placed_exactly_wherever_it_falls(tracer, at):
    ratios = np.full(1200, PERSON)
    ratios[at : at + 2] = MACHINE
    finding, segments = judged(tracer, evidence_of(tracer, ratios))
    assert finding.verdict == "mixed" and finding.synthetic.score == MACHINE
    assert [s for s in segments if s[2] != "human"] == [(4 * at, 4 * at + 8, "unknown_source")]
    assert len(segments) == (2 if at in (0, 1198) else 3)


def test_an_edge_inside_a_second_is_placed_inside_it(tracer):
    quarter, most = (PERSON + share * (MACHINE - PERSON) for share in (0.3, 0.7))
    scores = [PERSON] * 17 + [quarter] + [MACHINE] * 8 + [most] + [PERSON] * 17
    _, segments = judged(tracer, by_second(tracer, scores))
    assert segments == [(0, 17.75, "human"), (17.75, 26.75, "unknown_source"), (26.75, 44, "human")]


def test_a_change_of_voice_places_an_edge_that_the_scores_blur(tracer):
    scores = [PERSON] * 16 + [4] + [MACHINE] * 7 + [PERSON] * 16
    starts = [
        judgement(tracer, by_second(tracer, scores, [0] * at + [1] * (24 - at) + [0] * 16)).segments[1].start
        for at in (16, 17)
    ]
    assert starts == pytest.approx([16, 17], abs=0.15)


def test_an_edge_goes_to_a_pause_close_by_and_says_how_sure_it_is(tracer):
    sharp = [PERSON] * 9 + [MACHINE] * 5 + [PERSON] * 6
    places = [Place(4 * i, 4 * i + 4, pauses=[9.2, 11.5] if i == 2 else []) for i in range(5)]
    turn = judgement(tracer, by_second(tracer, sharp), places).segments[1]
    assert (turn.start, turn.end, turn.start_uncertainty, turn.end_uncertainty) == (9.2, 14, 0.5, 0.5)
    gradual = [-3] * 9 + [0, 1, 2, 3] + [5] * 7
    assert judgement(tracer, by_second(tracer, gradual)).segments[-1].start_uncertainty >= 1.5
    whole_windows = evidence_of(tracer, [PERSON] * 3 + [MACHINE] * 2 + [PERSON] * 3)
    assert judgement(tracer, whole_windows).segments[1].start_uncertainty == 2


@pytest.mark.parametrize("turn", [[1.0] * 4, [MACHINE], [0.0] * 30])
def test_a_part_too_weak_to_accuse_still_withholds_human(tracer, turn):
    scores = [PERSON] * 30 + turn + [PERSON] * (70 - len(turn))
    finding, segments = judged(tracer, by_second(tracer, scores))
    assert (finding.verdict, finding.reason) == ("inconclusive", "parts_disagree")
    assert segments[1] == (30, 30 + len(turn), "inconclusive") and len(segments) == 3


def test_the_rise_to_a_synthetic_part_is_no_part_of_its_own(tracer):
    _, segments = judged(tracer, by_second(tracer, [PERSON] * 5 + [-1.3, 1.9] + [MACHINE] * 9))
    assert [verdict for *_, verdict in segments] == ["human", "unknown_source"]


def test_a_clone_is_found_within_a_second_speaker(tracer):
    scores = [PERSON] * 200 + [1] * 30 + [MACHINE] * 5 + [1] * 25
    _, segments = judged(tracer, by_second(tracer, scores))
    assert [s[:2] for s in segments if s[2] == "unknown_source"] == [(230, 235)]


def test_the_bar_for_doubt_rises_with_the_speech_searched(tracer):
    short, long = ([-4] * n + [1, 1] + [-4] * n for n in (9, 199))
    assert judged(tracer, by_second(tracer, short))[0].reason == "parts_disagree"
    assert judged(tracer, by_second(tracer, long))[0].verdict == "human"


@pytest.mark.parametrize("voice", [-4, 0, 1.5])
def test_one_voice_that_wanders_over_the_threshold_is_not_accused(tracer, voice):
    rng = np.random.default_rng(0)
    scores = rng.normal(voice, 1.4, 1800).repeat(4) + rng.normal(0, 1.4, 7200)  # two hours
    _, segments = judged(tracer, by_second(tracer, scores))
    assert (scores >= 2).sum() > 5 and sum(s[2] == "unknown_source" for s in segments) <= 1


@given(st.lists(st.tuples(st.integers(-12, 14), st.integers(1, 9)), min_size=1, max_size=10))
def test_segments_tile_the_speech_and_none_is_accused_under_the_threshold(tracer, stretches):
    scores = np.concatenate([[score] * seconds for score, seconds in stretches])
    scores = np.append(scores, [scores[-1]] * (-len(scores) % 4))
    result = judgement(tracer, by_second(tracer, scores))
    edges = [edge for segment in result.segments for edge in (segment.start, segment.end)]
    assert edges == sorted(edges) and edges[1:-1:2] == edges[2:-1:2] and edges[-1] - edges[0] == len(scores)
    assert sum(segment.speech_seconds for segment in result.segments) == pytest.approx(len(scores), abs=0.05)
    assert result.curves[0].scores == pytest.approx(scores)
    kinds = kinds_of(scores, np.ones(len(scores)), 2.0, len(scores))
    assert all(scores[rows].mean() >= 2 for rows in runs(kinds) if kinds[rows.start] == Kind.SYNTHETIC)
    if (np.convolve(scores, [1, 1, 1], "valid") >= 30).any():
        assert result.finding.verdict != "human"


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=8), st.integers(1, 8))
def test_the_runs_that_gain_most_are_chosen(gains, area):
    gains = np.array(gains, float)

    def total(chosen):
        return gains @ chosen - area * (np.diff(np.append(0, chosen)) > 0).sum()

    assert total(_gaining(gains, area)) == max(total(np.array(p)) for p in np.ndindex(*[2] * len(gains)))


def test_a_curve_has_no_values_in_a_pause_and_starts_anew_after_a_long_one(tracer):
    places = [Place(0, 4), Place(6, 10), Place(500, 504)]
    first, second = judgement(tracer, by_second(tracer, -np.arange(12)), places).curves
    assert (first.start, first.scores) == (0, [0, -1, -2, -3, None, None, -4, -5, -6, -7])
    assert (second.start, second.scores, second.threshold) == (500, [-8, -9, -10, -11], 2)


def running(tracer, scores):
    alarm, evidence, said = Alarm(tracer), by_second(tracer, scores), []
    for row in range(len(evidence)):
        alarm.hear(Place(4 * row, 4 * row + 4), evidence[[row]])
        said.append(alarm.running)
    return said


def test_a_running_verdict_waits_for_enough_and_then_stays(tracer):
    said = running(tracer, [PERSON] * 8 + [2.5] * 4 + [PERSON] * 7 + [MACHINE] * 5 + [PERSON] * 40)
    assert [each.verdict for each in said[:6]] == ["human"] * 4 + ["inconclusive", "synthetic"]
    assert (said[-1].verdict, said[-1].since) == ("synthetic", 19)
    assert running(tracer, [1.9] * 4000)[-1].verdict == "inconclusive"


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
    assert judged(tracer, person, evidence_of(tracer, [2.3]))[0].reason == "parts_disagree"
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


def test_a_judgement_does_not_depend_on_how_its_windows_were_batched(tracer):
    count, rng = HELD_WINDOWS + 150, np.random.default_rng(0)
    scores = rng.normal(0, 2, 4 * count) + rng.choice([-6, 8], count).repeat(40)[: 4 * count]
    evidence = replace(by_second(tracer, scores), speech=np.where(rng.random(count) < 0.05, -5.0, 5.0))
    evidence.synthetic[100:103] = np.nan
    places = [Place(4 * i, 4 * i + 4, track=int(i % 30 == 0), pauses=[4 * i + 1]) for i in range(count)]
    timeline = Timeline(tracer)
    for row, place in enumerate(places):
        timeline.add([place], evidence[[row]])
    singly, at_once = judge_recording(timeline, AudioInfo()), judgement(tracer, evidence, places)
    assert {span.reason for span in singly.unjudged} == {"damaged", "not_speech"}
    assert replace(at_once, evidence=None) == replace(singly, evidence=None)
