"""Add synthesised speech, resynthesised speech and test signals to wild.csv (see docs/data.md)."""

import argparse
import json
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
from clips import (
    ORIGINS,
    Row,
    clip_path,
    is_generated,
    listed_rows,
    prepare,
    read_rows,
    write_clip,
    write_manifest,
)

from trace_cli.audio.activity import Samples
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import SAMPLE_RATE

Speakers = dict[str, Callable[[str], Samples]]
Job = tuple[Row, Callable[[], Samples]]

SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
# No voice here is in the corpus's dev or eval split.
KOKORO_VOICES = """
af_alloy af_bella af_jessica af_kore af_nicole af_nova am_echo am_eric am_fenrir am_liam am_michael
bf_lily bm_daniel bm_fable bm_george bm_lewis ef_dora em_alex ff_siwis hf_alpha hm_omega if_sara
im_nicola jf_alpha jm_kumo pf_dora pm_alex zf_xiaobei zm_yunxi hm_psi
"""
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


@cache
def kokoro_model() -> tuple[Any, dict[str, int]]:
    import onnxruntime
    from huggingface_hub import hf_hub_download

    download = partial(hf_hub_download, "onnx-community/Kokoro-82M-v1.0-ONNX")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    tokenizer = json.loads(Path(download("tokenizer.json")).read_text())
    session = onnxruntime.InferenceSession(download("onnx/model.onnx"), options)
    return session, tokenizer["model"]["vocab"]


def kokoro(voice: Path, text: str) -> Samples:
    session, vocabulary = kokoro_model()
    accent = "en-gb" if voice.name.startswith("b") else "en-us"
    command = ["espeak-ng", "-q", "--ipa", "-v", accent, text]
    phonemes = ", ".join(subprocess.check_output(command, text=True).strip().splitlines())
    tokens = [vocabulary[sign] for sign in phonemes + text[-1] if sign in vocabulary]
    style = np.fromfile(voice, np.float32).reshape(-1, 1, 256)[len(tokens)]
    inputs = {"input_ids": [[0, *tokens, 0]], "style": style, "speed": np.ones(1, np.float32)}
    return resampled(session.run(None, inputs)[0].ravel(), 24000, SAMPLE_RATE)


def resampled(samples: Samples, old: int, new: int) -> Samples:
    return np.asarray(soxr.resample(samples, old, new), np.float32)


def speech_jobs(voices: Path) -> Iterator[Job]:
    def commands(prefix: str, names: list[str], flag: str) -> Speakers:
        return {name: partial(spoken, [*prefix.split(), name, *flag.split()]) for name in names}

    styles: Speakers = {name: partial(kokoro, voices / f"{name}.bin") for name in KOKORO_VOICES.split()}
    flite = {f"cmu_us_{name}": run for name, run in commands("flite -voice", ["awb", "slt"], "-o").items()}
    festival: Speakers = {"kal_diphone": partial(spoken, ["text2wave", "-eval", "(voice_kal_diphone)", "-o"])}
    for source, architecture, dataset, count, speakers in (
        ("espeak-ng", "formant", "", 42, commands("espeak-ng -v", ESPEAK_VOICES.split(), "-w")),
        ("flite", "clustergen", "", 40, flite),
        ("festival-diphone", "diphone", "", 30, festival),
        ("kokoro", "styletts2", "kokoro", 60, styles),
    ):
        labels = {"source": source, "architecture": architecture, "dataset": dataset}
        for number, (voice, speak) in enumerate(islice(cycle(speakers.items()), count)):
            row = {"language": "en", "group": voice, "origin": f"generated:{source}:{voice}#{number}"}
            yield labels | row, partial(speak, SENTENCES[number % len(SENTENCES)])


def griffin_lim(path: Path) -> Samples:
    import librosa

    magnitude = np.abs(librosa.stft(read_samples(path), n_fft=1024, hop_length=256))
    bank = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=1024, n_mels=80)
    smoothed = np.maximum(np.linalg.pinv(bank) @ bank @ magnitude, 0)
    return np.asarray(librosa.griffinlim(smoothed, hop_length=256, random_state=0), np.float32)


def world(path: Path) -> Samples:
    import pyworld

    parts = pyworld.wav2world(read_samples(path).astype(np.float64), SAMPLE_RATE)
    return np.asarray(pyworld.synthesize(*parts, SAMPLE_RATE), np.float32)


@cache
def mimi_model() -> Any:
    from transformers import MimiModel

    return MimiModel.from_pretrained("kyutai/mimi").requires_grad_(False)


def mimi(path: Path) -> Samples:
    import torch

    samples = torch.from_numpy(resampled(read_samples(path), SAMPLE_RATE, 24000))
    decoded = mimi_model()(samples[None, None], num_quantizers=8).audio_values
    return resampled(decoded.numpy().ravel(), 24000, SAMPLE_RATE)


def pair_jobs(origins: Path, folders: list[Path]) -> Iterator[Job]:
    """The rows of origins.csv that pass a human train clip through a vocoder or codec."""
    vocoders = {"griffin-lim": griffin_lim, "world": world, "mimi": mimi}
    for row in filter(is_generated, read_rows(origins)):
        _, name, clip = row["origin"].split(":")
        found = [folder / clip for folder in folders if (folder / clip).exists()]
        if not found:
            raise SystemExit(f"{clip} is missing: run rebuild.py first, and check --corpus.")
        yield row, partial(vocoders[name], found[0])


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
    for name in ("tones", "dtmf", "ringing", "sweeps", "modulated-noise"):
        labels = {"source": f"nonspeech-{name}", "kind": "nonspeech"}
        labels["split"] = "eval" if name == "ringing" else "train"
        for seed in range(20):
            row = {"group": str(seed), "origin": f"generated:{name}:{seed}"}
            yield labels | row, partial(signal, name, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder that rebuild.py filled")
    parser.add_argument("--voices", type=Path, required=True, help="Kokoro's voice files")
    parser.add_argument("--corpus", type=Path, required=True, help="the base corpus's folder")
    args = parser.parse_args()

    pairs = pair_jobs(ORIGINS, [args.out, args.corpus])
    rows = {}
    for labels, make in (*signal_jobs(), *speech_jobs(args.voices), *pairs):
        path = clip_path(labels["source"], labels["origin"])
        if not (args.out / path).exists():
            if (clip := prepare(make())) is None:
                continue
            write_clip(args.out / path, clip)
        rows[path] = {"path": path, "kind": "synthetic", "split": "train", "licence": "generated"} | labels
    manifest = args.out / "wild.csv"
    write_manifest(manifest, ({row["path"]: row for row in listed_rows(manifest)} | rows).values())
    print(f"{manifest}: {len(rows)} generated clips")


if __name__ == "__main__":
    main()
