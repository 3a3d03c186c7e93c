"""Make edited copies of clips, as editors and platforms do it (see docs/data.md).

edited.csv is for fitting, and treats people and machines alike. edited-test.csv has every edit of the same
eval clips. radio.csv has both kinds through a radio's vocoder, and in eval also through a second one.
"""

import argparse
import random
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from clips import Row, clip_path, draw, prepare, read_rows, write_clip, write_manifest

from trace_cli.audio.activity import Samples
from trace_cli.audio.recording import read_samples
from trace_cli.audio.windows import SAMPLE_RATE
from trace_cli.corpora.clip import place_of

# Copies of each source from each origin, for each root of its number of clips.
COPIES = {"human": 3.2, "synthetic": 0.65}
TEST_CLIPS = {"human": 6, "synthetic": 1}
AT_ONCE = 40  # starting FFmpeg takes longer than an edit
RADIO_CLIPS = {"human": 3, "synthetic": 1}
CODECS = {
    "aac": ("m4a", "-ar 44100 -c:a aac -aac_coder fast -b:a {}k", (32, 48, 64, 96)),
    "opus": ("opus", "-ar 48000 -c:a libopus -b:a {}k", (12, 16, 24, 32, 64)),
    "mp3": ("mp3", "-ar 44100 -c:a libmp3lame -b:a {}k", (32, 48, 64, 128)),
    "vorbis": ("ogg", "-ar 32000 -c:a libvorbis -b:a {}k", (32, 48, 64)),
    "speex": ("spx", "-ar 16000 -c:a libspeex -b:a {}k", (16, 24)),
    "gsm": ("wav", "-ar 8000 -c:a libgsm_ms -b:a {}k", (13,)),
    "codec2": ("c2", "-ar 8000 -c:a libcodec2 -mode {}", (3200, 2400, 1600, 1300, "700C")),
    "pcm": ("wav", "-c:a pcm_s{}le", (16,)),
}
PLATFORM_ODDS = {"aac": 6, "opus": 6, "mp3": 3, "vorbis": 2, "speex": 1, "gsm": 1}


@dataclass(frozen=True)
class Edit:
    """`before` works on samples. FFmpeg then filters them, and passes them through each codec in turn."""

    before: Callable[[Samples], Samples] = lambda samples: samples
    filters: str = "anull"
    codecs: tuple[tuple[str, int | str], ...] = ()


def away_from_one(rng: random.Random, most: float) -> float:
    return round(rng.uniform(1.03, most) ** rng.choice([-1, 1, 1]), 3)


def at_some_rate(rng: random.Random, filters: str) -> Edit:
    """Frame sizes follow the rate that the editor works at."""
    return Edit(filters=f"aresample={rng.choice([16000, 16000, 24000, 44100, 48000])},{filters}")


def stretched(rng: random.Random) -> Edit:
    tool = rng.choice(["rubberband=tempo"] * 3 + ["atempo"] * 2)
    return at_some_rate(rng, f"{tool}={away_from_one(rng, 1.35)}")


def pitched(rng: random.Random) -> Edit:
    ratio = away_from_one(rng, 1.25)
    replayed = f"asetrate={int(SAMPLE_RATE * ratio)},aresample={SAMPLE_RATE}"
    if rng.random() < 0.4:
        return Edit(filters=rng.choice([replayed, f"{replayed},atempo={1 / ratio:.4f}"]))
    return at_some_rate(rng, f"rubberband=pitch={ratio}:formant={rng.choice(['shifted', 'preserved'])}")


def phase_vocoded(rng: random.Random) -> Edit:
    from librosa import effects

    ratio, size = away_from_one(rng, 1.25), rng.choice([512, 1024, 2048])
    if rng.random() < 0.5:
        return Edit(lambda samples: effects.time_stretch(samples, rate=ratio, n_fft=size))
    steps = 12 * np.log2(ratio)
    return Edit(lambda samples: effects.pitch_shift(samples, sr=SAMPLE_RATE, n_steps=steps, n_fft=size))


def over_music(rng: random.Random, beds: list[Path]) -> Edit:
    bed, gain = rng.choice(beds), 10 ** (-rng.uniform(3, 22) / 20)

    def mix(samples: Samples) -> Samples:
        music = np.resize(read_samples(bed), len(samples))
        return samples + music * (gain * samples.std() / music.std())

    return Edit(mix)


def enhanced(rng: random.Random) -> Edit:
    cleaner = rng.choice(
        [
            f"afftdn=nr={rng.randint(10, 30)}:nf={rng.randint(-55, -35)}",
            "anlmdn=s=0.01",
            "agate=threshold=0.015",
            "anull",
        ]
    )
    polish = [
        f"highpass={rng.randint(60, 120)}",
        f"equalizer={rng.randint(2000, 5000)}:g={rng.randint(2, 7)}",
        f"bass={rng.randint(2, 7)}",
        f"acompressor=threshold=0.03:ratio={rng.randint(3, 9)}:attack=5:release=80",
        "deesser=i=0.5",
        "speechnorm=e=6",
    ]
    return Edit(filters=",".join([cleaner, *(step for step in polish if rng.random() < 0.5), "alimiter"]))


def rnnoised(rng: random.Random) -> Edit:
    from pyrnnoise import rnnoise

    hiss = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(0, 0.01), 8 * SAMPLE_RATE)

    def clean(samples: Samples) -> Samples:
        wide = soxr.resample(samples + hiss[: len(samples)], SAMPLE_RATE, 48000).clip(-1, 1)
        state, size = rnnoise.create(), rnnoise.FRAME_SIZE
        frames = [rnnoise.process_mono_frame(state, wide[i : i + size])[0] for i in range(0, len(wide), size)]
        rnnoise.destroy(state)
        return soxr.resample(np.concatenate(frames) / 32768, 48000, SAMPLE_RATE)

    return Edit(clean)


def through(rng: random.Random, names: list[str]) -> Edit:
    return Edit(codecs=tuple((name, rng.choice(CODECS[name][2])) for name in names))


def reencoded(rng: random.Random) -> Edit:
    return through(rng, rng.choices(list(PLATFORM_ODDS), list(PLATFORM_ODDS.values()), k=2))


def lpc10(samples: Samples) -> Samples:
    raw, data = f"-t f32 -r {SAMPLE_RATE} -c 1 -", samples.astype(np.float32).tobytes()
    for options in (f"{raw} -r 8000 -t lpc10 -", f"-t lpc10 - {raw}"):
        data = subprocess.check_output(["sox", "-V1", "-R", *options.split()], input=data)
    return np.frombuffer(data, np.float32)


def edit_for(name: str, origin: str, beds: list[Path]) -> Edit:
    edits: dict[str, Callable[[random.Random], Edit]] = {
        "rubberband-1.1": lambda _: Edit(filters="rubberband=tempo=1.1"),
        "stretch": stretched,
        "pitch": pitched,
        "phase-vocoder": phase_vocoded,
        "music": lambda rng: over_music(rng, beds),
        "enhancer": enhanced,
        "rnnoise": rnnoised,
        "platform": reencoded,
        "codec2": lambda rng: through(rng, ["codec2", "pcm"]),  # which PyAV cannot decode
        "lpc10": lambda _: Edit(lpc10),
    }
    return edits[name](random.Random(draw(origin)))


ODDS = {"stretch": 5, "pitch": 4, "phase-vocoder": 2, "music": 4, "enhancer": 2, "rnnoise": 2, "platform": 2}


def ffmpeg(steps: list[tuple[Path, str, Path]]) -> None:
    """Each step is an input, its options and an output."""
    inputs = [word for source, _, _ in steps for word in ("-i", source)]
    outputs = [w for n, (_, how, out) in enumerate(steps) for w in ("-map", f"{n}:a", *how.split(), out)]
    if steps:
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *inputs, *outputs], check=True)


def apply(jobs: list[tuple[Path, Edit, Path]]) -> None:
    with tempfile.TemporaryDirectory() as name:
        files = [Path(name, f"{number}.flac") for number in range(len(jobs))]
        for file, (source, edit, _) in zip(files, jobs, strict=True):
            samples = edit.before(read_samples(source, 0, 5))
            write_clip(file, samples / max(1, np.abs(samples).max()))
        for stage in range(3):
            steps = []
            for number, (_, edit, _) in enumerate(jobs):
                stages = [("wav", f"-af {edit.filters}")]
                stages += [
                    (CODECS[c][0], f"-af channelmap=0:mono {CODECS[c][1].format(rate)}")
                    for c, rate in edit.codecs
                ]
                if stage < len(stages):
                    suffix, how = stages[stage]
                    steps.append((files[number], how, Path(name, f"{number}-{stage}.{suffix}")))
                    files[number] = steps[-1][2]
            ffmpeg(steps)
        for file, (_, _, out) in zip(files, jobs, strict=True):
            if (clip := prepare(read_samples(file))) is not None:
                write_clip(out, clip)


def planned(rows: list[Row]) -> Iterator[tuple[str, Row, str, str]]:
    """Each copy's manifest, the row that it is made from, its edit and its origin."""
    cells = defaultdict(list)
    for row in sorted(rows, key=lambda row: draw(row["origin"])):
        if row["kind"] != "nonspeech":
            cells[row["source"], place_of(row["origin"]), row["split"]].append(row)
    for (source, place, split), own in cells.items():
        kind, rng = own[0]["kind"], random.Random(draw(source + place + split))
        for number in range(int(COPIES[kind] * len(own) ** 0.5 + rng.random())):
            row, (name,) = own[number % len(own)], rng.choices(list(ODDS), list(ODDS.values()))
            yield "edited", row, name, f"{row['origin']}#{name}-{number}"
        if split == "eval" and own[0]["manifest"] == "wild":
            names = ["rubberband-1.1", *ODDS]
            for row in own[: TEST_CLIPS[kind]]:
                for name in names if kind == "human" else rng.sample(names, 2):
                    yield "edited-test", row, name, f"{row['origin']}#{name}"
        for row in own[: RADIO_CLIPS[kind]] if own[0]["manifest"] == "wild" else ():
            for name in ["codec2", "lpc10"] if split == "eval" else ["codec2"]:
                yield "radio", row, name, f"{row['origin']}#{name}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder that rebuild.py filled")
    out = parser.parse_args().out

    rows = [row | {"manifest": name} for name in ("base", "wild") for row in read_rows(out / f"{name}.csv")]
    beds = defaultdict(list)
    for row in rows:
        if row["source"].endswith("-music"):
            beds[row["split"] == "eval"].append(out / row["path"])
    manifests, jobs = defaultdict(list), []
    for manifest, row, name, origin in planned(rows):
        manifests[manifest].append(
            row | {"path": clip_path(origin), "origin": origin, "subset": name, "edit": name}
        )
        if not (path := out / clip_path(origin)).exists():
            jobs.append((out / row["path"], edit_for(name, origin, beds[row["split"] == "eval"]), path))
    for start in range(0, len(jobs), AT_ONCE):
        apply(jobs[start : start + AT_ONCE])
    for name, listed in manifests.items():
        write_manifest(out / f"{name}.csv", made := [row for row in listed if (out / row["path"]).exists()])
        print(f"{name}.csv: {len(made)} clips")


if __name__ == "__main__":
    main()
