"""A model, the enrolled sources and thresholds: from observed speech to findings."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trace_cli.features.quality import channel_of
from trace_cli.model.devset import DevSet
from trace_cli.model.evidence import Evidence
from trace_cli.model.folder import Model, Source
from trace_cli.model.observed import Observed
from trace_cli.verdict import Candidate, Factor, Finding, Synthetic
from trace_cli.verdicts.scorers import RELATIVE_SCORERS, score
from trace_cli.verdicts.thresholds import Targets, Thresholds, derive_thresholds

SHORTEST_SECONDS = 1.0
RESYNTHESIS_SUFFIX = "-resynthesis"
_CLEAR_LEAD = math.log(5)


@dataclass(frozen=True)
class Enrolled:
    sources: list[Source]
    human: np.ndarray  # bool [S]
    prototypes: np.ndarray  # float32 [S, P]

    @staticmethod
    def none() -> "Enrolled":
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

    def weigh(self, observed: Observed) -> Evidence:
        """The evidence with the enrolled sources in play."""
        return self._with_enrolled(observed.evidence, self._match(observed))

    def scores(self, evidence: Evidence) -> np.ndarray:
        scores = score(self.scorer, evidence.logits, self.model.settings.temperature)
        if self.model.network.logits_are_odds and self.scorer in RELATIVE_SCORERS:
            # These see only which logit leads, and would name the least bad of several bad matches.
            scores[evidence.logits.max(1) < 0] = 0
        return scores

    def judge(self, evidence: Evidence) -> list[Finding]:
        scores = self.scores(evidence)
        return [self._finding(evidence, row, float(scores[row])) for row in range(len(evidence))]

    def dev_evidence(self) -> tuple[Evidence, np.ndarray]:
        """Dev's evidence with the enrolled sources in play, and the column of each row's own source."""
        return self._dev_evidence

    @cached_property
    def _dev_evidence(self) -> tuple[Evidence, np.ndarray]:
        dev, matches = self.dev, self._match(self.dev.observed)
        if matches.size:
            # A user may enrol the very system that plays a stranger in dev. Those matches are right, and
            # counted as errors they would lift the threshold until nothing was named. One source at most
            # can be that system: matches to its relatives are errors, and stay.
            sources = np.unique(dev.source[dev.kind == "synthetic"])
            convincing = matches >= self._bare.thresholds.source
            shares = np.stack([convincing[dev.source == source].mean(0) for source in sources])
            # Clearing some of dev's people must not lower the bar for accusing everyone else.
            matches[np.ix_(dev.kind == "human", self.enrolled.human)] = -np.inf
            for column, enrolled in enumerate(self.enrolled.sources):
                best = shares[:, column].argmax()
                if enrolled.name in sources:
                    matches[dev.source == enrolled.name, column] = -np.inf
                elif shares[best, column] >= 0.5 and not self.enrolled.human[column]:
                    matches[dev.source == sources[best], column] = -np.inf
        return self._with_enrolled(dev.observed.evidence, matches), dev.truth

    @cached_property
    def _bare(self) -> "Tracer":
        """The model alone, whose threshold on the best logit says what a convincing match is."""
        return Tracer(self.model, scorer="maxlogit")

    def _derive_thresholds(self) -> Thresholds:
        evidence, truth = self.dev_evidence()
        scores = self.scores(evidence)
        return derive_thresholds(self.dev, evidence, truth, scores, self.model.settings, self.targets)

    def _match(self, observed: Observed) -> np.ndarray:
        if not self.enrolled.sources:
            return np.zeros((len(observed), 0))
        counts = np.array([source.clips for source in self.enrolled.sources])
        return self.model.match(
            observed.identities, observed.evidence.quality, self.enrolled.prototypes, counts
        )

    def _with_enrolled(self, evidence: Evidence, matches: np.ndarray) -> Evidence:
        if not matches.size:
            return evidence
        # A convincing match is evidence on the first question too: a new system may fool the detector, and
        # a person's reference may clear speech that it doubts.
        surplus = np.maximum(matches - self._bare.thresholds.source, 0)
        machines, people = surplus[:, ~self.enrolled.human], surplus[:, self.enrolled.human]
        shift = machines.max(1, initial=0) - people.max(1, initial=0)
        logits = np.hstack([evidence.logits, matches[:, ~self.enrolled.human]])
        first: dict[str, int] = {}
        for column, source in enumerate(self.sources):
            if (twin := first.setdefault(source.name, column)) != column:
                # The user's own recordings of a bundled source: the better match speaks for both.
                logits[:, twin] = np.maximum(logits[:, twin], logits[:, column])
                logits[:, column] = -np.inf
        return replace(evidence, logits=logits, synthetic=evidence.synthetic + shift)

    def _finding(self, evidence: Evidence, row: int, source_score: float) -> Finding:
        if evidence.speech[row] < 0:
            return Finding(verdict="no_speech", message="The sound is music or noise, not speech.")
        if evidence.seconds[row] < SHORTEST_SECONDS:
            message = f"There is under {SHORTEST_SECONDS:g} s of speech."
            return Finding(verdict="inconclusive", reason="too_short", message=message)
        logits, limits = evidence.logits[row], self.thresholds
        ranked = [i for i in np.argsort(-logits)[:3] if np.isfinite(logits[i])]
        ratio = float(evidence.synthetic[row])
        is_synthetic = self.model.assumes_synthetic or ratio >= limits.synthetic
        accepted = is_synthetic and source_score >= limits.source
        tied = accepted and self._tied(logits, ranked)
        named = self.sources[ranked[0]] if accepted and not tied else None
        finding = Finding(
            verdict="unknown_source",
            source=named.name if named else None,
            score=source_score,
            threshold=limits.source,
            candidates=[self._candidate(int(i), float(logits[i])) for i in ranked],
            synthetic=self._synthetic(ratio),
            factors=self._factors(evidence, row, named, source_score, is_synthetic),
            gate={name: float(weights[row]) for name, weights in evidence.gate.items()} or None,
            channel=channel_of(evidence.quality[row]),
        )
        if named:
            return replace(
                finding,
                verdict="resynthesised" if named.name.endswith(RESYNTHESIS_SUFFIX) else "known_source",
            )
        if tied:
            first, second = (self.sources[column].name for column in ranked[:2])
            return replace(
                finding, message=f"It matches both {first} and {second}, and cannot tell them apart."
            )
        if is_synthetic:
            return finding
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

    def _synthetic(self, ratio: float) -> Synthetic | None:
        if (calibration := self.model.settings.calibration) is None:
            return None
        log10_lr = max(-calibration.bound, min(ratio, calibration.bound)) / math.log(10)
        return Synthetic(ratio, self.thresholds.synthetic, self.thresholds.human, log10_lr)

    def _factors(
        self, evidence: Evidence, row: int, named: Source | None, source_score: float, is_synthetic: bool
    ) -> dict[str, Factor]:
        factors = {}
        for name, labels in self.model.settings.factors.items():
            outputs, threshold = evidence.factors[name][row], self.thresholds.factors[name]
            guess, best = labels[outputs.argmax()], float(outputs.max())
            # A named source without this factor says nothing of it, and dev has not tested a guess there.
            sure = is_synthetic and not named and best >= threshold
            factors[name] = Factor(guess if sure else None, guess, best, threshold)
        for name in ("architecture", "dataset"):
            if named and (label := getattr(named, name)):
                factors[name] = Factor(label, label, source_score, self.thresholds.source)
        return factors
