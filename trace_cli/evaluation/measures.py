"""Every metric, from the outcomes of one model under one condition."""

from functools import partial
from typing import Any

import numpy as np

from trace_cli import metrics
from trace_cli.evaluation.detection import DETECTION_METRICS, Detector
from trace_cli.evaluation.figures import Figure, contrast, mean_of_sources, rate_floor, share
from trace_cli.evaluation.outcomes import Outcomes
from trace_cli.evaluation.scenarios import SCENARIOS
from trace_cli.evaluation.trials import SHOTS, compacted, k_shot_f1
from trace_cli.verdict import SYNTHETIC_OUTCOMES

Events = dict[str, tuple[np.ndarray, np.ndarray]]  # the clips that a rate is of, and where it happened


def events(o: Outcomes) -> Events:
    """A clip with no window fails every test, and is kept out of the false rates, which it would dilute."""
    accused = np.isin(o.verdict, list(SYNTHETIC_OUTCOMES))
    found = {
        "accuracy": (o.known, o.guess == o.source),
        "human_false_alarm": (o.human & o.scored, accused),
        "false_clearance": (o.synthetic & o.scored, o.verdict == "human"),
        "false_naming": (o.unknown & o.scored, o.named != ""),
        "known_misnamed": (o.known & o.scored, (o.named != "") & (o.named != o.source)),
        "known_named": (o.known, o.named == o.source),
        "synthetic_called_synthetic": (o.synthetic, accused),
        "unknown_called_synthetic": (o.unknown, accused),
        "human_called_human": (o.human, o.verdict == "human"),
        "inconclusive": (o.human | o.synthetic, ~accused & (o.verdict != "human")),
        "nonspeech_called_no_speech": (o.kind == "nonspeech", o.verdict == "no_speech"),
    }
    for name, factor in o.factors.items():
        guessed = o.unknown & factor.seen & (factor.guess is not None)
        given = factor.label != ""
        found[f"{name}_accuracy"] = (guessed, factor.truth == factor.guess)
        found[f"{name}_precision"] = (
            o.synthetic & given & (factor.truth != ""),
            factor.label == factor.truth,
        )
        found[f"{name}_coverage"] = (o.synthetic & factor.seen, given)
    return found


def measure(o: Outcomes) -> dict[str, Any]:
    rates, names = events(o), np.unique(o.source[o.synthetic])
    seen = np.isin(names, o.source[o.known])
    identities = compacted(o.identities[o.synthetic])
    trials = {
        draw: {str(k): k_shot_f1(identities, o.source[o.synthetic], k, group) for k in SHOTS}
        for draw, group in (("random", None), ("across_groups", o.group[o.synthetic]))
        if group is None or (group != "").any()
    }

    detector = None if o.synthetic_score is None else Detector(o, o.synthetic_score, o.human | o.synthetic)

    def part(rows: np.ndarray, whole_sources: bool = True) -> dict[str, Any]:
        """Its unknown clips are set against all the known ones, so that every part has the same threshold."""
        figures = {**_shares(o, rates, rows), **_open_set(o, rows & o.unknown, ("fpr95", "eerc"))}
        for k, f1 in trials["random"].items() if whole_sources else ():
            figures[f"{k}_shot_f1"] = mean_of_sources(f1[np.isin(names, o.source[rows])])
        return {name: figure for name, figure in figures.items() if figure}

    def subset(rows: np.ndarray) -> dict[str, Any]:
        detection = detector.part(rows).figures() if detector else {}
        return part(rows, False) | {name: figure for name, figure in detection.items() if figure}

    shares = _shares(o, rates, np.ones_like(o.known))
    sources = _by_source(o, rates, {k: dict(zip(names, f, strict=True)) for k, f in trials["random"].items()})
    for name, values in detector.by_source().items() if detector else ():
        sources[name] |= values
    return {
        "metrics": {
            "accuracy": shares.pop("accuracy"),
            **_open_set(o, o.unknown, ("fpr95", "eerc", "ood_eer", "auroc")),
            "closed_set_f1": _closed_set_f1(o),
            **(detector.figures() if detector else dict.fromkeys(DETECTION_METRICS)),
            "cllr": _cllr(o, detector),
            **shares,
        },
        "k_shot": {draw: {k: _k_shot(f1, seen) for k, f1 in by_k.items()} for draw, by_k in trials.items()},
        "kin": {"kin": part(o.kin), "strangers": part(o.unknown & ~o.kin)} if o.kin.any() else {},
        "scenarios": {name: part(o.scenario == name) for name in SCENARIOS if name in o.scenario},
        "subsets": {str(name): subset(o.subset == name) for name in np.unique(o.subset) if name},
        "human_corpora": {str(name): part(o.source == name, False) for name in np.unique(o.source[o.human])},
        "sources": sources,
        "gate": {
            name: {label: float(weights[rows].mean()) for label, rows in standings(o).items() if rows.any()}
            for name, weights in o.gate.items()
        },
    }


def standings(o: Outcomes) -> dict[str, np.ndarray]:
    """The clips that have scores, by their standing with the model."""
    return {"known": o.known & o.scored, "unknown": o.unknown & o.scored, "human": o.human & o.scored}


def _shares(o: Outcomes, rates: Events, rows: np.ndarray) -> dict[str, Figure]:
    return {
        name: share(event[among & rows], o.source[among & rows]) for name, (among, event) in rates.items()
    }


def _open_set(o: Outcomes, unknown: np.ndarray, names: tuple[str, ...]) -> dict[str, Figure]:
    rows = np.flatnonzero(o.known | unknown)
    rows = rows[np.argsort(-o.score[rows])]  # once here, which makes the bootstrap's many sorts free
    scores, known = o.score[rows], o.known[rows]
    functions = {
        "fpr95": partial(metrics.fpr95, scores, known),
        "eerc": partial(metrics.eerc, scores, known, (o.guess == o.source)[rows]),
        "ood_eer": partial(metrics.eer, scores, known),
        "auroc": partial(metrics.auroc, scores, known),
    }
    return {
        name: contrast(functions[name], o.source[rows], known, None if name == "auroc" else rate_floor)
        for name in names
    }


def _closed_set_f1(o: Outcomes) -> Figure:
    names, codes = np.unique([o.source[o.known], o.guess[o.known]], return_inverse=True)
    truth, guess = codes.reshape(2, -1)
    return mean_of_sources(metrics.f1_scores(truth, guess, len(names)))


def _cllr(o: Outcomes, detector: Detector | None) -> Figure:
    if detector is None:
        return None
    return detector.figure(partial(metrics.cllr, o.log_lr[detector.rows], detector.synthetic), None)


def _k_shot(f1: np.ndarray, seen: np.ndarray) -> dict[str, Figure]:
    return {
        "all": mean_of_sources(f1),
        "seen": mean_of_sources(f1[seen]),
        "unseen": mean_of_sources(f1[~seen]),
        "gap": mean_of_sources(f1[seen], less=f1[~seen]),
    }


def _by_source(o: Outcomes, rates: Events, trials: dict[str, dict[str, float]]) -> dict[str, dict[str, Any]]:
    if o.known.any():
        threshold = np.sort(o.score[o.known])[o.known.sum() // 20]  # the highest that accepts 95% of them
        rates = {**rates, "fpr95": (o.unknown, o.score >= threshold)}
    sources = {}
    for name in np.unique(o.source):
        rows = np.flatnonzero(o.source == name)
        first = rows[0]
        standing = "known" if o.known[first] else "kin" if o.kin[first] else o.kind[first]
        guesses, counts = np.unique(o.guess[rows], return_counts=True)
        sources[str(name)] = {
            "standing": "unknown" if standing == "synthetic" else str(standing),
            "scenario": str(o.scenario[first]) or None,
            "clips": len(rows),
            "no_window": int((~o.scored[rows]).sum()),
            "usual_guess": str(guesses[counts.argmax()]) or None if o.kind[first] == "synthetic" else None,
            **{
                rate: float(event[rows][among[rows]].mean())
                for rate, (among, event) in rates.items()
                if among[rows].any()
            },
            **{f"{k}_shot_f1": float(f1[name]) for k, f1 in trials.items() if f1.get(name, np.nan) >= 0},
        }
    return sources
