"""What adapting a model changed, on the user's own clips, each scored by a fit that left it out."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from trace_cli import metrics
from trace_cli.model.devset import DevSet
from trace_cli.model.folder import Model
from trace_cli.verdicts.tracer import Tracer
from trace_cli.writing import write_file

GAINS = "gains.json"
_SURE = 2.0  # standard errors


@dataclass(frozen=True)
class Gain:
    """Fractions of `clips`. `better` and `worse` are false for a change that chance could make."""

    measure: str
    clips: int
    before: float
    after: float
    better: bool = False
    worse: bool = False


def write_gains(folder: Path, before: tuple[Model, DevSet], after: tuple[Model, DevSet]) -> None:
    """Each model comes with the same clips as it scored them."""
    dev = after[1]
    people, machines = dev.kind == "human", dev.kind == "synthetic"
    (old, old_scores), (new, new_scores) = _events(*before), _events(*after)
    gains = []
    for measure, among, wanted in (
        ("people called synthetic", people, False),
        ("people called human", people, True),
        ("synthetic speech called synthetic", machines, True),
        ("synthetic speech called human", machines, False),
        ("synthetic speech named rightly", machines, True),
        ("synthetic speech named wrongly", machines, False),
    ):
        if among.any():
            was, now = (events[" ".join(measure.split()[-2:])][among] for events in (old, new))
            # McNemar's test: only the clips that changed say anything.
            lead = (
                (int(now.sum()) - int(was.sum())) / max(1, (was != now).sum()) ** 0.5 * (1 if wanted else -1)
            )
            gains.append(
                Gain(measure, len(was), was.mean(), now.mean(), bool(lead >= _SURE), bool(lead <= -_SURE))
            )
    if people.any() and machines.any():
        first, second = (float(metrics.eer(scores, machines)) for scores in (old_scores, new_scores))
        gains.append(Gain("detection EER", len(dev), first, second))
    write_file(folder / GAINS, json.dumps([asdict(gain) for gain in gains], indent=1) + "\n")


def read_gains(folder: Path) -> list[Gain]:
    return [Gain(**gain) for gain in json.loads((folder / GAINS).read_bytes())]


def _events(model: Model, dev: DevSet) -> tuple[dict[str, np.ndarray], np.ndarray]:
    evidence = dev.observed.evidence
    findings = Tracer(model).judge(evidence)
    names = np.array([finding.source or "" for finding in findings])
    events = {
        "called synthetic": np.array([finding.contains_synthetic for finding in findings]),
        "called human": np.array([finding.verdict == "human" for finding in findings]),
        "named rightly": names == dev.source,
        "named wrongly": (names != "") & (names != dev.source),
    }
    return events, evidence.synthetic
