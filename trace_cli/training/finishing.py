"""The last step of every fit: calibrate on dev, and write the model's folder."""

import csv
import io
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from trace_cli.corpora.clip import FACTORS, Clip, place_of
from trace_cli.features.extraction import Features
from trace_cli.model.devset import DevSet
from trace_cli.model.folder import calibrated
from trace_cli.model.interface import Network
from trace_cli.model.observed import Observed, observe
from trace_cli.model.packing import packed
from trace_cli.model.settings import Calibration, ModelSettings, Source
from trace_cli.writing import write_file

_BATCH = 128
_CLIP_COLUMNS = ("sha256", "source", "kind", "split", "licence", "origin")


def describe_source(clips: Sequence[Clip]) -> Source:
    """From its clips. It has a label only if more than half of them do."""
    common = {name: Counter(getattr(clip, name) for clip in clips).most_common(1)[0] for name in FACTORS}
    labels = {name: label for name, (label, count) in common.items() if 2 * count > len(clips)}
    origins = len({place_of(clip.origin) for clip in clips if clip.origin})
    return Source.of(clips[0].source, clips=len(clips), origins=origins or None, **labels)


def observe_all(network: Network[Any], features: Features, rows: np.ndarray | None = None) -> Observed:
    rows = np.arange(len(features)) if rows is None else rows
    device = next(iter(network.state_dict().values())).device
    network.eval()
    batches = (features.load(rows[i : i + _BATCH]) for i in range(0, len(rows), _BATCH))
    return Observed.join([observe(network, {k: v.to(device) for k, v in batch.items()}) for batch in batches])


def fit_calibration(dev: DevSet) -> Calibration | None:
    """Logistic calibration at equal priors. No LR is claimed beyond the number of clips that back it."""
    scores, speech = dev.observed.evidence.synthetic, dev.kind != "nonspeech"
    clips = min(len(set(dev.sha256[dev.kind == kind])) for kind in ("human", "synthetic"))
    if np.isnan(scores).all() or not clips:
        return None
    spread = scores[speech].std() + 1e-9
    fit = LogisticRegression(alpha=0.1, class_weight="balanced")
    fit.fit(scores[speech, None] / spread, dev.kind[speech] == "synthetic")
    return Calibration(float(fit.coef_[0, 0] / spread), float(fit.intercept_[0]), math.log(clips + 1))


def fit_temperature(dev: DevSet) -> float:
    """The temperature at which the softmax is best calibrated on known clips."""
    known = dev.truth >= 0
    if not known.any():
        return 1.0
    logits, truth = dev.observed.evidence.logits[known], dev.truth[known]

    def loss(log_temperature: float) -> float:
        return -log_softmax(logits / math.exp(log_temperature), axis=1)[np.arange(len(truth)), truth].mean()

    return math.exp(minimize_scalar(loss, bounds=(-2, 3), method="bounded").x)


def write_model(
    out: Path,
    settings: ModelSettings,
    network: Network[Any],
    dev: DevSet,
    clips: Sequence[tuple[Clip, str]],
    inherited: Sequence[Mapping[str, str]] = (),
) -> None:
    """`dev` holds the network's raw scores. A temperature other than 1 in `settings` is kept.

    `out` is the run's staging folder, which `train_model` moves into place once it is whole. `inherited`
    is the clip table of a model that this one builds on.
    """
    calibration = fit_calibration(dev)
    temperature = fit_temperature(dev) if settings.temperature == 1 else settings.temperature
    settings = replace(settings, calibration=calibration, temperature=temperature)
    weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in network.state_dict().items()}
    for name, bits in network.storage().items():
        matrix = weights.pop(name)
        weights |= {name: matrix.astype(np.float16)} if bits == 16 else packed(name, matrix, bits)
    files = {
        "weights.safetensors": save(weights),
        "dev.safetensors": replace(dev, observed=calibrated(dev.observed, calibration)).to_bytes(),
        "clips.csv": _clip_table(clips, inherited),
        "model.yaml": settings.to_yaml().encode(),
    }
    for name, content in files.items():
        write_file(out / name, content)


def read_clip_table(folder: Path) -> list[dict[str, str]]:
    with (folder / "clips.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _clip_table(clips: Sequence[tuple[Clip, str]], inherited: Sequence[Mapping[str, str]]) -> bytes:
    """The origin and hash of every clip behind the model. Paths stay out: they are the trainer's own."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(_CLIP_COLUMNS)
    rows = {(sha256, c.source, c.kind, c.split, c.licence or "", c.origin or "") for c, sha256 in clips}
    rows |= set(map(itemgetter(*_CLIP_COLUMNS), inherited))
    writer.writerows(sorted(rows, key=lambda row: (row[1], row[0])))
    return table.getvalue().encode(errors="backslashreplace")
