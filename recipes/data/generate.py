"""Make generated.csv: synthesised speech, resynthesised speech and test signals (see docs/data.md)."""

import argparse
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from clips import Row, clip_path, draw, labelled, prepare, read_rows, write_clip, write_manifest

from trace_cli.audio.activity import Samples
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.corpora.clip import place_of

Speakers = dict[str, Callable[[str], Samples]]
Job = tuple[Row, Callable[[], Samples]]

SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
PAIRS = 50  # for each vocoder
ESPEAK_VOICES = """
en-029+m1 en-gb-scotland+f1 en-gb-x-rp+m3 de+f2 fr+m2 es+f3 it+m4 nl+f4 pl+m5 pt+f5 sv+m6 cs+m7
en-gb-x-gbclan+klatt en-us-nyc+klatt2
"""


def spoken(command: list[str], text: str) -> Samples:
    """Run an engine that reads text on standard input and writes the file named last."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "speech.wav")
        subprocess.run([*command, str(path)], input=text.encode(), check=True)
        return read_samples(path)


def resampled(samples: Samples, old: int, new: int) -> Samples:
    return np.asarray(soxr.resample(samples, old, new), np.float32)


def speech_jobs() -> Iterator[Job]:
    def commands(prefix: str, names: list[str], flag: str) -> Speakers:
        return {name: partial(spoken, [*prefix.split(), name, *flag.split()]) for name in names}

    festival: Speakers = {"kal_diphone": partial(spoken, ["text2wave", "-eval", "(voice_kal_diphone)", "-o"])}
    for source, count, speakers in (
        ("espeak-ng", 28, commands("espeak-ng -v", ESPEAK_VOICES.split(), "-w")),
        ("flite", 21, commands("flite -voice", ["awb", "slt", "rms"], "-o")),
        ("festival-diphone", 12, festival),
    ):
        for number, (voice, speak) in enumerate(islice(cycle(speakers.items()), count)):
            row = {"source": source, "language": "en", "group": voice}
            origin = f"generated:{source}-2:{voice}#{number}"
            yield row | {"origin": origin}, partial(speak, SENTENCES[number % len(SENTENCES)])


def griffin_lim(path: Path) -> Samples:
    import librosa

    magnitude = np.abs(librosa.stft(read_samples(path, 0, 4), n_fft=1024, hop_length=256))
    bank = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=1024, n_mels=80)
    smoothed = np.maximum(np.linalg.pinv(bank) @ bank @ magnitude, 0)
    return np.asarray(librosa.griffinlim(smoothed, hop_length=256, rng=0), np.float32)


def world(path: Path) -> Samples:
    import pyworld

    parts = pyworld.wav2world(read_samples(path, 0, 4).astype(np.float64), SAMPLE_RATE)
    return np.asarray(pyworld.synthesize(*parts, SAMPLE_RATE), np.float32)


@cache
def mimi_model() -> Any:
    from transformers import MimiModel

    return MimiModel.from_pretrained("kyutai/mimi").requires_grad_(False)


def mimi(path: Path) -> Samples:
    import torch

    samples = torch.from_numpy(resampled(read_samples(path, 0, 4), SAMPLE_RATE, 24000))
    decoded = mimi_model()(samples[None, None], num_quantizers=8).audio_values
    return resampled(decoded.numpy().ravel(), 24000, SAMPLE_RATE)


def pair_jobs(out: Path) -> Iterator[Job]:
    """People passed through a vocoder or codec, one clip from each of many origins."""
    people = [row for row in read_rows(out / "wild.csv") if row["kind"] == "human"]
    for name, vocoder in {"griffin-lim": griffin_lim, "world": world, "mimi": mimi}.items():
        shuffled = sorted(people, key=lambda row: draw(name + row["origin"]))
        for row in islice({place_of(row["origin"]): row for row in shuffled}.values(), PAIRS):
            copy = {"source": f"{name}-resynthesis", "kind": "synthetic", "subset": ""}
            yield row | copy | {"origin": f"{row['origin']}#{name}"}, partial(vocoder, out / row["path"])


def signal(name: str, seed: int) -> Samples:
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    time = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE

    def sines(*frequencies: Any) -> Any:
        return sum(np.sin(2 * np.pi * frequency * time) for frequency in frequencies)

    gate = time * random.uniform(0.5, 5) % 1 < random.uniform(0.5, 0.9)
    if name == "tones":
        wave = sines(*random.uniform(60, 900) * np.arange(1, random.integers(2, 9)))
    elif name == "dtmf":
        key = (time * 4).astype(int)
        low, high = random.choice([697, 770, 852, 941], 16), random.choice([1209, 1336, 1477], 16)
        wave = sines(low[key], high[key]) * (time * 4 % 1 < random.uniform(0.4, 0.9))
    elif name == "ringing":
        wave = sines(*[(440, 480), (400, 450), (425,), (480, 620), (1000, 1320)][seed % 5]) * gate
    elif name in ("plucked", "held"):
        beat, phase = np.divmod(time * random.uniform(1.5, 6), 1)
        pitch = random.uniform(100, 400) * 2 ** (random.integers(0, 15, 24)[beat.astype(int)] / 12)
        rolloff, overtones = random.uniform(0.5, 2), range(1, random.integers(3, 12))
        wave = sum(sines(k * pitch) * (k * pitch < SAMPLE_RATE / 2) / k**rolloff for k in overtones)
        wave *= np.exp(-random.uniform(1, 6) * phase) if name == "plucked" else np.sin(np.pi * phase) ** 0.5
    elif name == "sweeps":
        first, last = random.uniform(50, 600), random.uniform(800, 7000)
        frequency = first * (last / first) ** (time * random.uniform(-2, 2) % 1)
        wave = np.sin(2 * np.pi * np.cumsum(frequency) / SAMPLE_RATE)
    else:
        spectrum = np.fft.rfft(random.normal(size=len(time)))
        wave = np.fft.irfft(spectrum / (np.arange(len(spectrum)) + 200.0) ** random.uniform(0, 1.2))
        wave *= 1 + random.uniform(0, 1) * sines(random.uniform(1, 8))
    floor = random.normal(size=len(time)) * 10 ** random.uniform(-4, -1.5)
    return np.asarray(wave / wave.std() + floor, np.float32)


def signal_jobs() -> Iterator[Job]:
    for name in ("tones", "dtmf", "ringing", "sweeps", "modulated-noise", "plucked", "held"):
        labels = {"source": f"nonspeech-{name}", "kind": "nonspeech"}
        labels["split"] = "eval" if name == "ringing" else "train"
        for seed in range(12):
            row = {"group": str(seed), "origin": f"generated:{name}:{seed}"}
            yield labels | row, partial(signal, name, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder that rebuild.py filled")
    out = parser.parse_args().out

    rows = []
    for labels, make in (*signal_jobs(), *speech_jobs(), *pair_jobs(out)):
        path = clip_path(labels["origin"])
        if not (out / path).exists():
            if (clip := prepare(make())) is None:
                continue
            write_clip(out / path, clip)
        usual = {"kind": "synthetic", "split": "train", "licence": "generated"}
        rows.append(labelled(usual | labels | {"path": path}))
    write_manifest(out / "generated.csv", rows)
    print(f"{len(rows)} generated clips")


if __name__ == "__main__":
    main()
