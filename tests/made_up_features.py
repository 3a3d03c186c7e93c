"""A corpus with no audio: a window's features are the sum of its system's, place's and channel's effects."""

import hashlib
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from trace_cli.corpora.clip import Clip
from trace_cli.methods.default.fit import fit
from trace_cli.model.folder import Model
from trace_cli.training.job import Job
from trace_cli.training.recipes import load_recipe
from trace_cli.training.sampling import place

SIZE = 48
RECIPE = load_recipe("lite", ["conditions=[clean, telephone]", "folds=4", "least_ratio=1"])
WIDE = [f"wide-{number:02}" for number in range(12)]  # each heard in five places
NARROW = [f"narrow-{number}" for number in range(6)]  # each heard in one
_QUALITY = [4.0, -20.0, -10.0, 40.0]
_LABELS = {
    "wide-00": {"vendor": "acme", "vocoder": "hifigan", "dataset": "vctk"},
    "wide-01": {"vendor": "acme", "vocoder": "hifigan", "dataset": "vctk"},
    "wide-02": {"vendor": "solo", "vocoder": "hifigan", "architecture": "vits"},
    "wide-04": {"kin_of": "wide-03"},
    "narrow-0": {"vendor": "garage"},
    "narrow-1": {"vendor": "garage"},
}


def clips_of(source, places, count=8, kind="synthetic", split="train", **labels):
    return [
        Clip(Path(source, f"{where}-{n}"), source, kind, split, origin=f"{where}/{source}@0:{n}", **labels)
        for where in places
        for n in range(count)
    ]


def corpus():
    clips = clips_of("human", [f"site{n}" for n in range(16)], kind="human")
    clips += clips_of("music", [f"band{n}" for n in range(4)], kind="nonspeech")
    for number, source in enumerate(WIDE):
        places = [f"site{(number + 3 * n) % 16}" for n in range(5)]
        clips += clips_of(source, places, **_LABELS.get(source, {}))
    for source in NARROW:
        clips += clips_of(source, [f"home-{source}"], **_LABELS.get(source, {}))
    return clips + clips_of("rare", ["site0"], 4)


def _effect(name):
    return np.random.default_rng(zlib.crc32(name.encode())).normal(size=(len(RECIPE.branches), SIZE))


def features_of(requests):
    """A window for each clip and condition. The source `a+b` is a voice of system `a`."""

    def window(clip, condition):
        system, _, voice = clip.source.partition("+")
        own = _effect(system) + (0.7 * _effect(voice) if voice else 0) + 0.6 * _effect(clip.kind)
        return (
            own + 0.6 * _effect(place(clip)) + 0.5 * _effect(condition) + _effect(f"{clip.path}{condition}")
        )

    windows = torch.tensor(np.array([window(*request) for request in requests]), dtype=torch.float32)
    quality = torch.tensor([_QUALITY] * len(requests))
    return {**dict(zip(RECIPE.branches, windows.unbind(1), strict=True)), "quality": quality}


def extracted(copies):
    """What an extractor gives for these clips and conditions."""
    rows = np.arange(len(copies))
    return SimpleNamespace(
        requests=[(clip.path, condition) for clip, condition in copies],
        hashes=[hashlib.sha256(str(clip.path).encode()).hexdigest() for clip, _ in copies],
        owner=rows,
        starts=rows,
        failed={},
        load=lambda names: features_of(copies),
    )


def fit_model(clips, folder, release=False):
    by_path = {clip.path: clip for clip in clips}
    extractor = SimpleNamespace(extract=lambda asked, _: extracted([(by_path[p], c) for p, c in asked]))
    device = torch.device("cpu")
    fit(Job(RECIPE, clips, extractor, folder, folder, device, release, lambda *_: None, print))
    return Model(folder, "cpu")


def observed(model, clips):
    return model.observe_features(features_of([(clip, "clean") for clip in clips]))
