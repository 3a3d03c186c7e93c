from dataclasses import replace

import numpy as np
import pytest
from made_up_features import WIDE, clips_of, fit_model, observed
from made_up_features import corpus as made_up_corpus
from made_up_systems import write_wav

from trace_cli.audio.degrading import Degrader
from trace_cli.audio.recording import read_samples
from trace_cli.model.settings import NONE_OF_THESE, Source
from trace_cli.verdicts.scorers import RELATIVE_SCORERS, SCORERS
from trace_cli.verdicts.thresholds import NEVER, Targets, derive_thresholds, exceeded_by, factor_threshold
from trace_cli.verdicts.tracer import Enrolled, Tracer, convincing_match


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fit_model(made_up_corpus(), tmp_path_factory.mktemp("ridge"))


def enrol(model, *sources, human=False):
    """Five clips of each, from a place that the model never heard."""
    prototypes = [observed(model, clips_of(name, ["desk"], 5)).identities.mean(0) for name in sources]
    return Enrolled([Source(s, clips=5) for s in sources], np.full(len(sources), human), np.array(prototypes))


def findings(tracer, source, place="desk"):
    """For clips other than those that `enrol` takes."""
    return tracer.judge(tracer.weigh(observed(tracer.model, clips_of(source, [place], 15)[5:])))


def judged(tracer, *leading, **changes):
    """The finding for plainly synthetic speech whose first logits are these."""
    evidence = tracer.dev.observed.evidence[:1]
    logits = np.full_like(evidence.logits, -40.0)
    logits[0, : len(leading)] = leading
    certain = {"seconds": np.array([4.0]), "speech": np.array([9.0]), "synthetic": np.array([99.0])}
    return tracer.judge(replace(evidence, logits=logits, **certain, **changes))[0]


def test_thresholds_by_hand():
    # A 20th score is the largest one time in 20, and one of the two largest one time in 10.
    scores = np.arange(1.0, 20)
    assert 19 < exceeded_by(scores, 0.05) < 19.001
    assert 18 < exceeded_by(scores, 0.1) < 18.001
    # Nine right guesses reach 90% even if the next one is wrong; eight do not.
    falling = -np.arange(12.0)
    assert factor_threshold(falling, np.arange(12) < 9, 0.9) == -8
    assert factor_threshold(falling, np.arange(12) < 8, 0.9) == NEVER


@pytest.mark.parametrize(
    ("factor", "is_a_claim"),
    [("dataset", True), ("vendor", True), ("vocoder", False), ("architecture", False)],
)
def test_an_unlabelled_system_counts_against_a_dataset_or_a_vendor(model, factor, is_a_claim):
    dev = model.dev[(model.dev.kind == "synthetic") & (model.dev.truth < 0)][:30]
    dev = replace(dev, **{factor: np.repeat([model.settings.factors[factor][0], ""], 15)})

    def threshold(guess_for_unlabelled):
        outputs = np.repeat([[0.5, 0.0], guess_for_unlabelled], 15, 0)
        evidence = replace(dev.observed.evidence, factors=dev.observed.evidence.factors | {factor: outputs})
        limits = derive_thresholds(dev, evidence, dev.truth, np.zeros(30), model.settings, Targets())
        return limits.factors[factor]

    assert threshold([0.9, 0.0]) == (NEVER if is_a_claim else 0.5)
    assert threshold([0.0, 0.9]) == 0.5  # "none of these" claims nothing


def test_none_of_these_is_a_guess_but_never_a_label(model):
    names = model.settings.factors
    tracer = Tracer(model, thresholds=replace(Tracer(model).thresholds, factors=dict.fromkeys(names, 0.5)))
    none = judged(tracer, factors=dict.fromkeys(names, np.array([[0.0, 1.0]])))
    assert {(f.label, f.best_guess) for f in none.factors.values()} == {(None, NONE_OF_THESE)}
    assert none.message is None
    some = judged(tracer, factors=dict.fromkeys(names, np.array([[1.0, 0.0]])))
    assert [factor.label for factor in some.factors.values()] == [labels[0] for labels in names.values()]
    assert some.source is None and "its vendor is acme and its vocoder is hifigan" in some.message


@pytest.mark.parametrize("scorer", RELATIVE_SCORERS)
def test_no_scorer_names_a_source_that_is_less_likely_than_a_stranger(model, scorer):
    tracer = Tracer(model, scorer=scorer)
    assert judged(tracer, -1).source is None
    assert judged(tracer, 9).source == tracer.sources[0].name


def test_two_bundled_sources_that_tie_are_both_shown_and_neither_is_named(model):
    tracer = Tracer(model)
    first, second = (source.name for source in tracer.sources[:2])
    assert judged(tracer, 20, 18).source == first
    tie = judged(tracer, 20, 19)
    assert (tie.verdict, tie.source) == ("unknown_source", None)
    assert first in tie.message and second in tie.message


@pytest.mark.parametrize("scorer", SCORERS)
def test_an_enrolled_lookalike_of_a_bundled_source_is_named(model, scorer):
    voice = f"{WIDE[0]}+voice"
    assert {f.source for f in findings(Tracer(model, scorer=scorer), voice)} == {WIDE[0]}
    tracer = Tracer(model, enrol(model, voice), scorer)
    assert {f.source for f in findings(tracer, voice)} == {voice}
    assert {f.source for f in findings(tracer, WIDE[1], "elsewhere")} == {WIDE[1]}
    # Also where the bundled source is a little ahead, which leaves a relative scorer no lead to read.
    evidence = tracer.weigh(observed(model, clips_of(voice, ["elsewhere"])))
    evidence.logits[:, -1] = evidence.logits[:, :-1].max(1) - 0.1
    assert {f.source for f in tracer.judge(evidence)} == {voice}


def test_only_a_convincing_match_makes_bundled_sources_step_aside(model):
    tracer = Tracer(model, enrol(model, "new"))
    evidence = tracer.weigh(observed(model, clips_of("new", ["desk"], 1)))

    def first(match):
        evidence.logits[0, [0, -1]] = 50, match
        return tracer.judge(evidence)[0].candidates[0].source

    bar = convincing_match(model)
    assert (first(bar - 0.01), first(bar + 0.01)) == (tracer.sources[0].name, "new")


@pytest.mark.parametrize(("human", "sign"), [(False, 1), (True, -1)])
def test_a_match_moves_the_synthetic_score_but_not_the_likelihood_ratio(model, monkeypatch, human, sign):
    unbounded = replace(model.settings.calibration, bound=1e3)
    monkeypatch.setattr(model, "settings", replace(model.settings, calibration=unbounded))
    before = findings(Tracer(model), "new")
    after = findings(Tracer(model, enrol(model, "new", human=human)), "new")
    for alone, matched in zip(before, after, strict=True):
        assert sign * (matched.synthetic.score - alone.synthetic.score) > 0.1
        assert matched.synthetic.log10_lr == pytest.approx(alone.synthetic.log10_lr)


def test_a_growing_library_pays_for_its_own_false_matches(model):
    names = [f"new-{number}" for number in range(300)]
    one, some, many = (Tracer(model, enrol(model, *names[:count])) for count in (1, 60, 300))
    assert 0 == one.thresholds.handicap < some.thresholds.handicap < many.thresholds.handicap
    logits = many.dev_evidence()[0].logits[many.dev.kind == "synthetic", -len(names) :]
    assert np.mean(logits.max(1) > convincing_match(model)) <= Targets().rate / 2
    for alone, among in zip(findings(one, names[0]), findings(many, names[0]), strict=True):
        assert alone.source == among.source == names[0]
        assert among.score == pytest.approx(alone.score - many.thresholds.handicap, abs=1e-3)


def test_an_enrolled_system_excuses_one_dev_source_at_most(model, monkeypatch):
    twin, relative = WIDE[:2]
    matches = np.where((model.dev.source == twin) | (model.dev.source == relative), 50.0, -50.0)
    matches[np.argmax(model.dev.source == relative)] = -50
    monkeypatch.setattr(model, "match", lambda *_: matches[:, None].copy())
    tracer = Tracer(model, enrol(model, "mine"))
    column = tracer.dev_evidence()[0].logits[:, -1] + tracer.thresholds.handicap
    assert set(model.dev.source[column > 49]) == {relative}


@pytest.mark.parametrize("model_name", ["lite", "default"])
def test_a_voice_enrolled_under_a_former_bundled_name_is_named(tracecli, corpus, model_name):
    *clips, query = sorted((corpus / "audio" / "piper-cori").iterdir())[:6]
    assert tracecli("scan", query, "--model", model_name).records[0]["source"] == "piper"
    assert tracecli("enroll", *clips, "--name", "piper-cori", "--model", model_name).status == 0
    (record,) = tracecli("scan", query, "--model", model_name).records
    assert (record["source"], record["candidates"][0]["origin"]) == ("piper-cori", "enrolled")


def test_a_source_enrolled_from_calls_does_not_match_every_call(tracecli, corpus, tmp_path):
    def calls(source, count):
        paths = sorted((corpus / "audio" / source).iterdir())[:count]
        return [
            write_wav(tmp_path / source / f"{path.stem}.wav", Degrader()(read_samples(path), "telephone", 0))
            for path in paths
        ]

    assert tracecli("enroll", *calls("jets-ljspeech", 5), "--name", "mine", "--model", "lite").status == 0
    others = ["bark", "flite", "kokoro", "pico", "tortoise", "f5-tts", "human-librispeech", "human-vctk"]
    records = tracecli("scan", *(p for source in others for p in calls(source, 3)), "--model", "lite").records
    assert np.mean([record["source"] == "mine" for record in records]) < 0.05
