"""Fitting the gate that tells machines from people, on clips that its probes had not seen."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from trace_cli.methods.factored.closed_form import balanced
from trace_cli.methods.factored.gates import descend
from trace_cli.methods.factored.network import Factored
from trace_cli.model.devset import DevSet
from trace_cli.verdicts.thresholds import Targets

_COPIED = 0.1  # of people, taken to have a voice that some named source uses
_CLOSE = 1.0  # the logit from which a stranger counts as a source's relative


def fit_detection(network: Factored, dev: DevSet, answers: Tensor) -> None:
    """`answers` has a row for each of dev's."""
    speech = dev.kind != "nonspeech"
    answers, logits = answers[speech], torch.from_numpy(dev.observed.evidence.logits[speech]).float()
    synthetic, unknown = dev.kind[speech] == "synthetic", dev.truth[speech] < 0
    weights = balanced(np.char.add(dev.source[speech], unknown.astype(str)), synthetic)
    clues = network.synthetic_clues(answers, logits)
    labels = torch.from_numpy(synthetic).float()
    # A person matches a system that copies their voice as well as its relatives do. Few in any corpus are so
    # copied, and a gate that never met one lets a match outvote every detector.
    relatives = logits[torch.from_numpy(synthetic & unknown) & (logits.amax(1) > _CLOSE)]
    if len(relatives):
        people = answers[~synthetic]
        copied = network.synthetic_clues(people, relatives[torch.randint(len(relatives), (len(people),))])
        clues, labels = torch.cat([clues, copied]), torch.cat([labels, torch.zeros(len(people))])
        weights = torch.cat([weights, weights[~synthetic] * _COPIED / (1 - _COPIED)])
    gate = network.synthetic_gate
    gate.standardised.fit(clues)
    descend(
        [gate], lambda rows: binary_cross_entropy_with_logits(gate(clues[rows]), labels[rows]), weights, 2.0
    )
    ratios = gate(clues[: len(synthetic)]).detach().numpy()
    network.tempering = _tempering(ratios, synthetic, network.roughness(answers).numpy() > 0.5)


def _tempering(ratios: np.ndarray, synthetic: np.ndarray, rough: np.ndarray) -> Tensor:
    """Factors that bring each rough channel's false rates down to those of the mild ones."""
    factors, mild, targets = torch.ones(rough.shape[1], 2), ~rough.any(1), Targets()
    errors = [(-ratios, synthetic, targets.false_clearance), (ratios, ~synthetic, targets.human_false_alarm)]
    for side, (scores, among, rate) in enumerate(errors):
        for channel in range(rough.shape[1]):
            rows = among & rough[:, channel] & (rough.sum(1) == 1)
            if min(rows.sum(), (among & mild).sum()) * rate >= 1:
                usual, here = (np.quantile(scores[part], 1 - rate) for part in (among & mild, rows))
                factors[channel, side] = float(usual / here) if 0 < usual < here else 1.0
    return factors
