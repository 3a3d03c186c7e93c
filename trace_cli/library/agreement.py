"""Whether clips fit a source, measured against how well dev's strangers fit it.

A rank among strangers means the same for every kind of model and any number of clips, which a logit does not.
"""

import numpy as np

from trace_cli.model.folder import Model
from trace_cli.model.observed import Observed

_STRANGERS = 400
_BLOCK = 128


def lowest_rank(count: int) -> float:
    """Below this, a clip is taken for another system's. One or two clips show little of their source."""
    return 0.9 if count >= 3 else 0.75


def rank_against(model: Model, clips: Observed, name: str, prototype: np.ndarray, count: int) -> np.ndarray:
    """For each clip, the share of other systems' clips that match this prototype worse."""
    prototypes = prototype[None]
    strangers = _match(model, _strangers(model, name), prototypes, count)
    return _ranks(_match(model, clips, prototypes, count)[:, 0], strangers)


def rank_against_bundled(model: Model, clips: Observed, name: str) -> np.ndarray:
    column = [source.name for source in model.settings.sources].index(name)
    return _ranks(clips.evidence.logits[:, column], _strangers(model, name).evidence.logits[:, [column]])


def rank_among_themselves(
    model: Model, clips: Observed, name: str, profiles: np.ndarray, total: np.ndarray, count: int
) -> np.ndarray:
    """The same, each clip against the rest of a source whose `count` profiles, theirs too, sum to `total`."""
    strangers, ranks = _strangers(model, name), []
    for start in range(0, len(clips), _BLOCK):
        rows = slice(start, start + _BLOCK)
        rest = (total - profiles[rows]) / (count - 1)
        own = _match(model, clips[rows], rest, count - 1).diagonal()
        ranks.append(_ranks(own, _match(model, strangers, rest, count - 1)))
    return np.concatenate(ranks)


def _strangers(model: Model, name: str) -> Observed:
    rows = np.flatnonzero((model.dev.kind == "synthetic") & (model.dev.source != name))
    return model.dev.observed[np.random.default_rng(0).permutation(rows)[:_STRANGERS]]


def _match(model: Model, clips: Observed, prototypes: np.ndarray, count: int) -> np.ndarray:
    return model.match(clips.identities, clips.evidence.quality, prototypes, np.full(len(prototypes), count))


def _ranks(own: np.ndarray, strangers: np.ndarray) -> np.ndarray:
    """[K] against [N, K] or [N, 1]. With no strangers, nothing can be said against a clip."""
    return (strangers < own).mean(0) if len(strangers) else np.ones(len(own))
