"""A model, the enrolled sources and thresholds: from observed speech to findings."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from trace_cli.features.quality import channel_of
from trace_cli.model.devset import DevSet
from trace_cli.model.evidence import Evidence
from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed
from trace_cli.model.settings import Source
from trace_cli.verdict import Candidate, Finding, Synthetic
from trace_cli.verdicts.factors import doubt_in_words, factors_of, read_factors
from trace_cli.verdicts.scorers import RELATIVE_SCORERS, score
from trace_cli.verdicts.thresholds import Targets, Thresholds, derive_thresholds, exceeded_by

SHORTEST_SECONDS = 1.0
_CLEAR_LEAD = math.log(5)
_CONVINCING: WeakKeyDictionary[Model, float] = WeakKeyDictionary()
_DECIDED_BY_LIBRARY = "A match to enrolled clips decided this. The likelihood ratio leaves that match out."


@dataclass(frozen=True)
class Enrolled:
    sources: list[Source]
    human: np.ndarray  # bool [S]
    prototypes: np.ndarray  # float32 [S, P]

    @staticmethod
    def none() -> Enrolled:
        return Enrolled([], np.zeros(0, bool), np.zeros((0, 0), np.float32))


class Tracer:
    """Unless given, thresholds are derived from dev with the enrolled sources in play, and so stay valid."""

    def __init__(
        self,
        model: Model,
        enrolled: Enrolled | None = None,
        scorer: str | None = None,
        thresholds: Thresholds | None = None,
        targets: Targets | None = None,
        dev: DevSet | None = None,
    ) -> None:
        self.model = model
        self.enrolled = enrolled or Enrolled.none()
        self.scorer = scorer or model.settings.scorer
        self.targets = targets or Targets()
        self._dev = dev
        machines = [
            s for s, human in zip(self.enrolled.sources, self.enrolled.human, strict=True) if not human
        ]
        self.sources = model.settings.sources + machines
        self.thresholds = thresholds or self._derive_thresholds()

    @property
    def dev(self) -> DevSet:
        return self.model.dev if self._dev is None else self._dev

    @property
    def stream_false_alarms(self) -> float | None:
        """The model's measured rate per hour, unless the bar for accusing a person was set another way."""
        usual = self._dev is None and self.targets.human_false_alarm <= Targets().human_false_alarm
        return self.model.stream_false_alarms if usual else None

    def weigh(self, observed: Observed) -> Evidence:
        """The evidence with the enrolled sources in play."""
        return self._with_enrolled(observed.evidence, self._match(observed), self.thresholds.handicap)

    def contenders(self, evidence: Evidence) -> np.ndarray:
        """The logits, with -inf for the bundled sources wherever an enrolled one matches convincingly.

        Users enrol what the model did not tell apart: a voice, a version or a relative of a bundled source.
        Left in, that source would outscore it, or halve the lead that a relative scorer reads.
        """
        logits, bundled = evidence.logits, len(self.model.settings.sources)
        if logits.shape[1] == bundled:
            return logits
        enrolled = logits[:, bundled:].max(1, keepdims=True) >= convincing_match(self.model)
        return np.where(enrolled & (np.arange(logits.shape[1]) < bundled), -np.inf, logits)

    def scores(self, evidence: Evidence) -> np.ndarray:
        return self._scores(evidence, self.contenders(evidence))

    def _scores(self, evidence: Evidence, contenders: np.ndarray) -> np.ndarray:
        scores = score(self.scorer, contenders, self.model.settings.temperature)
        if self.model.network.logits_are_odds and self.scorer in RELATIVE_SCORERS:
            # These see only which logit leads, and would name the least bad of several bad matches.
            scores[evidence.logits.max(1) < 0] = 0
        return scores

    def judge(self, evidence: Evidence) -> list[Finding]:
        contenders = self.contenders(evidence)
        scores = enumerate(self._scores(evidence, contenders).tolist())
        return [self._finding(evidence, row, contenders[row], score) for row, score in scores]

    def dev_evidence(self) -> tuple[Evidence, np.ndarray]:
        """Dev's evidence with the enrolled sources in play, and the column of each row's own source."""
        return self._dev_evidence(self.thresholds.handicap), self.dev.truth

    def _dev_evidence(self, handicap: float) -> Evidence:
        return self._with_enrolled(self.dev.observed.evidence, self._dev_matches, handicap)

    @cached_property
    def _dev_matches(self) -> np.ndarray:
        dev, matches = self.dev, self._match(self.dev.observed)
        if matches.size:
            # A user may enrol the very system that plays a stranger in dev. Those matches are right, and
            # counted as errors they would lift the threshold until nothing was named. One source at most
            # can be that system: matches to its relatives are errors, and stay.
            sources = np.unique(dev.source[dev.kind == "synthetic"])
            convincing = matches >= convincing_match(self.model)
            shares = np.stack([convincing[dev.source == source].mean(0) for source in sources])
            # Clearing some of dev's people must not lower the bar for accusing everyone else.
            matches[np.ix_(dev.kind == "human", self.enrolled.human)] = -np.inf
            for column, enrolled in enumerate(self.enrolled.sources):
                best = shares[:, column].argmax()
                if enrolled.name in sources:
                    matches[dev.source == enrolled.name, column] = -np.inf
                elif shares[best, column] >= 0.5 and not self.enrolled.human[column]:
                    matches[dev.source == sources[best], column] = -np.inf
        return matches

    def _derive_thresholds(self) -> Thresholds:
        handicap, dev = 0.0, self.dev
        if not self.enrolled.human.all():
            # Enrolled sources may cause half of the false names. Beyond that they pay, not the bundled ones.
            best = self._dev_matches[np.ix_(dev.kind == "synthetic", ~self.enrolled.human)].max(1)
            rate = self.targets.rate if self.targets.naming == "false_naming" else Targets().rate
            handicap = max(0.0, exceeded_by(best, rate / 2) - convincing_match(self.model))
        evidence = self._dev_evidence(handicap)
        limits = derive_thresholds(
            dev, evidence, dev.truth, self.scores(evidence), self.model.settings, self.targets
        )
        return replace(limits, handicap=handicap)

    def _match(self, observed: Observed) -> np.ndarray:
        if not self.enrolled.sources:
            return np.zeros((len(observed), 0))
        counts = np.array([source.clips for source in self.enrolled.sources])
        return self.model.match(
            observed.identities, observed.evidence.quality, self.enrolled.prototypes, counts
        )

    def _with_enrolled(self, evidence: Evidence, matches: np.ndarray, handicap: float) -> Evidence:
        if not matches.size:
            return evidence
        matches = matches - handicap * ~self.enrolled.human
        # A convincing match is evidence on the first question too: a new system may fool the detector, and
        # a person's reference may clear speech that it doubts.
        surplus = np.maximum(matches - convincing_match(self.model), 0)
        machines, people = surplus[:, ~self.enrolled.human], surplus[:, self.enrolled.human]
        shift = machines.max(1, initial=0) - people.max(1, initial=0)
        logits = np.hstack([evidence.logits, matches[:, ~self.enrolled.human]])
        first: dict[str, int] = {}
        for column, source in enumerate(self.sources):
            if (twin := first.setdefault(source.name, column)) != column:
                # The user's own recordings of a bundled source: the better match speaks for both.
                logits[:, twin] = np.maximum(logits[:, twin], logits[:, column])
                logits[:, column] = -np.inf
        return replace(evidence, logits=logits, synthetic=evidence.synthetic + shift, from_library=shift)

    def _finding(self, evidence: Evidence, row: int, contenders: np.ndarray, source_score: float) -> Finding:
        if evidence.speech[row] < 0:
            return Finding(verdict="no_speech", message="The sound is music or noise, not speech.")
        if evidence.seconds[row] < SHORTEST_SECONDS:
            message = f"There is under {SHORTEST_SECONDS:g} s of speech."
            return Finding(verdict="inconclusive", reason="too_short", message=message)
        logits, limits = evidence.logits[row], self.thresholds
        ranked = [i for i in np.lexsort((-logits, -contenders))[:3] if np.isfinite(logits[i])]
        ratio = float(evidence.synthetic[row])
        is_synthetic = self.model.assumes_synthetic or ratio >= limits.synthetic
        accepted = is_synthetic and source_score >= limits.source
        tied = accepted and self._tied(logits, ranked)
        named = self.sources[ranked[0]] if accepted and not tied else None
        # A named source without some factor says nothing of it, and dev has not tested a guess there.
        factors = read_factors(evidence, row, self.model.settings.factors, limits, is_synthetic and not named)
        own_ratio = ratio - float(evidence.from_library[row])
        finding = Finding(
            verdict="unknown_source",
            message=_DECIDED_BY_LIBRARY if self._side(ratio) not in (0, self._side(own_ratio)) else None,
            source=named.name if named else None,
            score=source_score,
            threshold=limits.source,
            candidates=[self._candidate(int(i), float(logits[i])) for i in ranked],
            synthetic=self._synthetic(ratio, own_ratio),
            factors=factors | factors_of(named, source_score, limits.source) if named else factors,
            gate={name: float(weights[row]) for name, weights in evidence.gate.items()} or None,
            channel=channel_of(evidence.quality[row]),
        )
        if named:
            return replace(
                finding,
                verdict="resynthesised" if named.resynthesis else "known_source",
            )
        if tied:
            first, second = (self.sources[column].name for column in ranked[:2])
            return replace(
                finding, message=f"It matches both {first} and {second}, and cannot tell them apart."
            )
        if is_synthetic:
            return replace(finding, message=finding.message or doubt_in_words(factors))
        if ratio <= limits.human:
            return replace(finding, verdict="human")
        if finding.channel == "wideband":
            message = "The evidence lies between the thresholds for a person and for a machine."
            return replace(finding, verdict="inconclusive", reason="between_thresholds", message=message)
        message = f"The channel is {finding.channel}, and has left too little evidence either way."
        return replace(finding, verdict="inconclusive", reason="too_degraded", message=message)

    def _tied(self, logits: np.ndarray, ranked: list[np.intp]) -> bool:
        """Whether two bundled relatives match about equally. An enrolled source may just repeat one."""
        if not self.model.network.logits_are_odds or len(ranked) < 2:
            return False
        bundled = max(ranked[:2]) < len(self.model.settings.sources)
        return bool(bundled and logits[ranked[0]] - logits[ranked[1]] < _CLEAR_LEAD)

    def _candidate(self, column: int, logit: float) -> Candidate:
        source = self.sources[column]
        bundled = column < len(self.model.settings.sources)
        return Candidate(source.name, logit, "bundled" if bundled else "enrolled", source.clips)

    def _side(self, ratio: float) -> int:
        """1 for a machine, -1 for a person, 0 for neither."""
        return (ratio >= self.thresholds.synthetic) - (ratio <= self.thresholds.human)

    def _synthetic(self, ratio: float, own_ratio: float) -> Synthetic | None:
        """Only the model's own ratio is calibrated, so only that is quoted as a likelihood ratio."""
        if (calibration := self.model.settings.calibration) is None:
            return None
        log10_lr = max(-calibration.bound, min(own_ratio, calibration.bound)) / math.log(10)
        return Synthetic(ratio, self.thresholds.synthetic, self.thresholds.human, log10_lr)


def convincing_match(model: Model) -> float:
    """The threshold of the model alone on its best logit."""
    if model not in _CONVINCING:
        _CONVINCING[model] = Tracer(model, scorer="maxlogit").thresholds.source
    return _CONVINCING[model]
