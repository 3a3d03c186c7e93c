"""The paper pipeline (Khan et al., arXiv 2606.10223): XLSR-53 and librosa CORES, in fp32, file by file.

The weights are random, which costs the same to run and spares a 1.3 GB download.
"""

import argparse
import json
import time
from pathlib import Path

import librosa
import numpy as np
import torch
from plain_audio import RATE, list_files, read_windows
from torch import nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

XLSR_53 = Wav2Vec2Config(
    hidden_size=1024,
    num_hidden_layers=24,
    num_attention_heads=16,
    intermediate_size=4096,
    feat_extract_norm="layer",
    conv_bias=True,
    do_stable_layer_norm=True,
)


def cores(y: np.ndarray) -> np.ndarray:
    mfcc = librosa.feature.mfcc(y=y, sr=RATE, n_mfcc=13)
    rows = [
        mfcc,
        librosa.feature.delta(mfcc),
        librosa.feature.delta(mfcc, order=2),
        librosa.feature.chroma_stft(y=y, sr=RATE, n_chroma=14),
        librosa.feature.zero_crossing_rate(y),
        librosa.feature.rms(y=y),
        librosa.feature.spectral_centroid(y=y, sr=RATE),
        librosa.feature.spectral_bandwidth(y=y, sr=RATE),
        librosa.feature.spectral_rolloff(y=y, sr=RATE),
        librosa.feature.spectral_contrast(y=y, sr=RATE),
        librosa.feature.spectral_flatness(y=y),
    ]
    return np.vstack(rows).mean(1, dtype=np.float32)


def expert(inputs: int) -> nn.Module:
    first = nn.Linear(inputs, 512), nn.BatchNorm1d(512), nn.ReLU()
    return nn.Sequential(*first, nn.Linear(512, 256), nn.BatchNorm1d(256), nn.ReLU())


class Pipeline(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.ssl, self.cores = Wav2Vec2Model(XLSR_53), expert(1024), expert(66)
        self.gate = nn.Sequential(nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 2), nn.Softmax(1))
        self.classifier = nn.Linear(256, 24)

    def forward(self, window: np.ndarray) -> torch.Tensor:
        ssl = self.ssl(self.encoder(torch.from_numpy(window)[None]).last_hidden_state.mean(1))
        signal = self.cores(torch.from_numpy(cores(window))[None])
        weights = self.gate(torch.cat([ssl, signal], 1))
        return self.classifier(weights[:, :1] * ssl + weights[:, 1:] * signal)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=np.inf, help="stop after this much audio")
    arguments = parser.parse_args()

    pipeline, files = Pipeline().eval(), list_files(arguments.paths)
    with torch.inference_mode(), arguments.out.open("w") as out:
        pipeline(next(read_windows(files[0]))[:RATE])  # so that librosa's lazy imports count as start-up
        began, seconds = time.perf_counter(), 0.0
        for file in files:
            logits = torch.zeros(1, 24)
            for window in read_windows(file):
                logits += pipeline(window)
                if (seconds := seconds + len(window) / RATE) >= arguments.seconds:
                    break
            print(json.dumps({"path": str(file), "source": int(logits.argmax())}), file=out)
            if seconds >= arguments.seconds:
                break
    print(json.dumps({"audio_seconds": seconds, "loop_seconds": time.perf_counter() - began}))
