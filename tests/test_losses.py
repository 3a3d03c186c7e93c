"""Each expected value is worked out here with scalar arithmetic, from the formula in the paper."""

from math import acos, cos, e, exp, log, sqrt

import numpy as np
import pytest
import torch
from torch import tensor

from trace_cli.methods.gated_fusion import fit as gated_fusion
from trace_cli.methods.gated_fusion import losses as fusion_losses
from trace_cli.methods.prototypes import fit as prototypes
from trace_cli.methods.prototypes import losses
from trace_cli.methods.prototypes.network import Prototypes
from trace_cli.training.recipes import load_recipe
from trace_cli.verdicts.scorers import score


def logsumexp(values):
    return log(sum(map(exp, values)))


def softmax(values):
    return [exp(value - logsumexp(values)) for value in values]


def close(value):
    return pytest.approx(value, rel=1e-5, abs=1e-6)


def test_energy_loss_is_a_squared_hinge_on_each_side():
    known, ood = tensor([[10.0, 0.0], [20.0, 0.0]]), tensor([[5.0, 5.0], [0.0, 0.0], [-9.0, 1.0]])
    expected = (15 - log(exp(10) + 1)) ** 2 / 2 + (5 + log(2) - 2) ** 2 / 3
    assert fusion_losses.energy_loss(known, ood).item() == close(expected)


def test_gate_divergence_compares_the_means_and_is_bounded():
    known, ood = tensor([[0.9, 0.1], [0.7, 0.3]]), tensor([[0.4, 0.6]])
    assert fusion_losses.gate_divergence_loss(known, ood).item() == close(-0.8 * log(2) - 0.2 * log(1 / 3))
    apart = fusion_losses.gate_divergence_loss(tensor([[1.0, 0.0]]), tensor([[0.0, 1.0]]))
    assert apart.item() == close(-0.99 * log(100))


def test_gate_entropy_has_a_finite_gradient_at_a_collapsed_gate():
    weights = tensor([[0.5, 0.5], [1.0, 0.0]], requires_grad=True)
    loss = fusion_losses.gate_entropy_loss(weights)
    loss.backward()
    assert loss.item() == close(-log(2) / 2)
    assert weights.grad.isfinite().all()


def test_gated_fusion_adds_its_four_terms_after_the_warm_up():
    recipe, known, ood = load_recipe("gated-fusion"), [3.0, 1.0, 0.0], [2.0, 2.0, 1.0]
    shares = softmax(known)
    entropy = -0.85 * log(shares[0]) - 0.15 * sum(map(log, shares)) / 3
    energy = (15 - logsumexp(known)) ** 2 + (logsumexp(ood) - 2) ** 2
    divergence = -(0.7 * log(0.7 / 0.4) + 0.3 * log(0.3 / 0.6))
    spread = sum(a * log(a) for a in (0.7, 0.3, 0.4, 0.6)) / 2
    gate = {"ssl": tensor([0.7, 0.4]), "cores": tensor([0.3, 0.6])}
    terms = gated_fusion.loss_terms(recipe, tensor([known, ood]), gate, tensor([0]), warm=True)
    assert terms["loss"].item() == close(entropy + 0.5 * energy + 0.05 * divergence + 0.3 * spread)
    gate = {name: weights[:1] for name, weights in gate.items()}
    assert gated_fusion.loss_terms(recipe, tensor([known]), gate, tensor([0]), False)["loss"] == close(
        entropy
    )


def test_arcface_widens_only_the_true_angle_and_weights_classes():
    first = -log(softmax([8 * cos(acos(0.6) + 0.3), 8 * 0.2])[0])
    second = -log(softmax([8 * 0.5, 8 * cos(acos(-0.1) + 0.3)])[1])
    loss = losses.arcface_loss(tensor([[0.6, 0.2], [0.5, -0.1]]), tensor([0, 1]), tensor([1.0, 3.0]), 0.3, 8)
    assert loss.item() == close((first + 3 * second) / 4)


def test_arcface_never_rewards_a_wider_angle():
    values = [
        losses.arcface_loss(tensor([[cos(angle), 0.0]]), tensor([0]), torch.ones(2), 0.5, 4).item()
        for angle in np.linspace(0, np.pi, 60)
    ]
    assert values == sorted(values)


def test_class_weights_are_inverse_frequencies():
    assert losses.inverse_frequencies(tensor([0, 0, 0, 1]), 2).tolist() == close([4 / 6, 2])


@pytest.mark.parametrize(
    ("name", "size", "factor_size"),
    [("prototypes-1", 4, 0), ("prototypes-2a", 4, 2), ("prototypes-2b", 6, 2)],
)
def test_prototype_strategies(name, size, factor_size):
    network = Prototypes("logmel", 8, 2, False, size, factor_size, [0, 0], 1, [1, 1], 8)
    network.prototypes.copy_(tensor([[1.0, 0, 0, 1], [0, 1, 0, 1]]))
    embeddings = tensor([[2.0, 1, 0, 3, 3, 4], [0, 0, 1, 1, 1, 1]])[:, :size]
    entropy = (-log(softmax([5, 4])[0]) + 3 * log(2)) / 4
    distance = ((1 + 1 + 0 + 4) + (0 + 1 + 1 + 0)) / 2
    residual = ((5 - 1) ** 2 + (sqrt(2) - 1) ** 2) / 2 if size == 6 else 0
    recipe = load_recipe(name, ["prototype_weight=0.1"])
    terms = prototypes.loss_terms(recipe, network, embeddings, tensor([0, 1]), tensor([1.0, 3.0]))
    assert terms["loss"].item() == close(entropy + 0.1 * (distance + residual))


@pytest.mark.parametrize("absent", [[], [-np.inf]])
def test_scorers(absent):
    logits, temperature = [2.0, -1.0, 0.5], 1.7
    cooled = [z / temperature for z in logits]
    uniform, one_hot = log(3) + 1 / 3, log(e + 2)
    expected = {
        "maxlogit": 2,
        "msp": max(softmax(logits)),
        "energy": temperature * logsumexp(cooled),
        "sme": (logsumexp(softmax(cooled)) - uniform) / (one_hot - uniform),
    }
    for scorer, value in expected.items():
        assert score(scorer, np.array([logits + absent]), temperature)[0] == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("classes", [2, 24, 2000])
def test_sme_runs_from_uniform_to_one_hot_for_any_number_of_classes(classes):
    logits = np.zeros((2, classes), np.float32)
    logits[1, 0] = 1000
    assert score("sme", logits) == pytest.approx([0, 1], abs=1e-9)
