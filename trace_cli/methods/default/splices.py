"""Windows in which the speaker changes, made from a corpus's own clips, and where each is synthetic."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from trace_cli.audio.activity import Samples
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import LEVEL, SAMPLE_RATE, WINDOW_SECONDS
from trace_cli.corpora.clip import Clip
from trace_cli.corpora.splitting import draw
from trace_cli.training.sampling import name_of, sampled

_OTHER_KIND = 0.7  # the rest join two people or two machines, or any change would be the label
_RETURNS = 0.3  # to the first speaker
_PAUSES = 0.3


@dataclass(frozen=True)
class Splice:
    """`host` is heard but for the seconds from `start` to `end`, which are `guest`'s."""

    path: Path
    condition: str
    host: Clip
    guest: Clip
    start: float
    end: float

    def synthetic_shares(self, edges: np.ndarray) -> np.ndarray:
        """Of each stretch between two of `edges`."""
        guest = np.diff(edges.clip(self.start, self.end)) / np.diff(edges)
        return guest * (self.guest.kind == "synthetic") + (1 - guest) * (self.host.kind == "synthetic")


def make_splices(clips: Sequence[Clip], conditions: Sequence[str], each: int, folder: Path) -> list[Splice]:
    """`each` from about √n of a place's n clips.

    Eval clips meet only each other, so that a release reuses the features of its test fit.
    """
    hosts = sampled([clip for clip in clips if clip.kind != "nonspeech"], "splice", 1)
    pools: dict[tuple[bool, bool], list[Clip]] = {}
    for clip in sorted(hosts, key=name_of):
        pools.setdefault((clip.split == "eval", clip.kind == "human"), []).append(clip)
    folder.mkdir(exist_ok=True)
    splices: list[Splice] = []
    for host in hosts:
        rng = np.random.default_rng(int(draw(name_of(host)) * 2**48))
        for _ in range(each):
            human = (host.kind == "human") != (rng.random() < _OTHER_KIND)
            if not (pool := pools.get((host.split == "eval", human))):
                continue
            guest, path = pool[rng.integers(len(pool))], folder / f"{len(splices)}.wav"
            samples, start, end = _joined(_speech(host, rng), _speech(guest, rng), rng)
            wavfile.write(path, SAMPLE_RATE, (samples.clip(-1, 1) * 32767).astype(np.int16))
            condition = conditions[0] if rng.random() < 0.5 else str(rng.choice(conditions[1:] or conditions))
            splices.append(Splice(path, condition, host, guest, start / SAMPLE_RATE, end / SAMPLE_RATE))
    return splices


def _speech(clip: Clip, rng: np.random.Generator) -> Samples:
    samples = read_samples(clip.path, 0, 2 * WINDOW_SECONDS)
    return samples * np.float32(LEVEL * 10 ** rng.uniform(-0.15, 0.15) / np.maximum(samples.std(), 1e-6))


def _joined(host: Samples, guest: Samples, rng: np.random.Generator) -> tuple[Samples, int, int]:
    """Up to a window of samples, and where the guest starts and ends."""

    def seconds(least: float, most: float) -> int:
        return int(rng.uniform(least, most) * SAMPLE_RATE)

    whole, returns = int(WINDOW_SECONDS * SAMPLE_RATE), rng.random() < _RETURNS
    cut = min(seconds(0.4, 2) if returns else seconds(0.6, 3.4), len(host))
    length = min(seconds(1, 2.2) if returns else whole - cut, len(guest))
    turn = guest[rng.integers(len(guest) - length + 1) :][:length]
    before = np.pad(host[:cut], (0, seconds(0.05, 0.4) if rng.random() < _PAUSES else 0))
    return np.concatenate([before, turn, host[cut:]])[:whole], len(before), len(before) + length
