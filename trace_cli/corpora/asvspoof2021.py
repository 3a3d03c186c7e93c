"""The countermeasure keys of ASVspoof 2021: `trial_metadata.txt` of the LA, DF and PA tracks."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from trace_cli.corpora.asvspoof import KIN
from trace_cli.corpora.clip import Clip, Kind, label_or_none
from trace_cli.corpora.table import first_line, read_text
from trace_cli.errors import TraceError

# The tracks differ in their labels, and the first release of the keys has fewer than the full one.
_ROW = re.compile(
    r"(?P<speaker>\S+) (?P<trial>(?P<track>LA|DF|PA)_E_\S+) (?P<labels>.+?) "
    r"(?P<key>spoof|bonafide|target|nontarget) \S+ (?P<phase>eval|progress|hidden\w*)(?: .*)?"
)
_KEY_FOLDERS = ("", "CM/", "??/CM/", "keys/CM/", "keys/??/CM/", "*keys*/keys/CM/", "*keys*/keys/??/CM/")
_AUDIO = "ASVspoof2021_??_eval*"
_LEVELS_UP = 5  # from LA-keys-full/keys/LA/CM to the folder that it was unpacked in


def read_asvspoof2021(path: Path) -> list[Clip] | None:
    """One file of keys, or a folder that they were unpacked in."""
    if path.is_dir():
        files = sorted(file for folder in _KEY_FOLDERS for file in path.glob(f"{folder}trial_metadata.txt"))
        # It would otherwise be read as a folder for each source, and its people taken for a system.
        if not files and (path.match(_AUDIO) or any(path.glob(_AUDIO))):
            raise TraceError(
                f"{path} holds ASVspoof 2021's audio, but not its keys, which are published apart. "
                "Unpack them beside it, and give CM/trial_metadata.txt."
            )
    else:
        files = [path] if _ROW.fullmatch(" ".join(first_line(path).split())) else []
    return [clip for file in files for clip in _clips(file)] if files else None


def _clips(keys: Path) -> Iterator[Clip]:
    @cache
    def audio(track: str) -> tuple[Path, dict[str, Path]]:
        """The first folder, and the folder of each file in the others: the archives come in parts."""
        first, *others = _audio_folders(keys, track)
        return first, {file.name: folder for folder in others for file in folder.iterdir()}

    for line, cells in enumerate(map(str.split, read_text(keys).splitlines()), 1):
        if not cells:
            continue
        if not (row := _ROW.fullmatch(" ".join(cells))):
            raise TraceError(f"{keys}, line {line} is not a row of ASVspoof 2021. Give the keys unedited.")
        if row["key"].endswith("target"):
            raise TraceError(f"{keys} holds the keys of speaker verification. Give those in CM, not ASV.")
        labels, name = row["labels"].split(), f"{row['trial']}.flac"
        first, elsewhere = audio(row["track"])
        source, kind = _source(row["track"], labels, row["key"] == "spoof")
        ranked = row["phase"] == "eval"
        yield Clip(
            elsewhere.get(name, first) / name,
            source,
            kind,
            "eval" if ranked else "extra",  # not dev: it has eval's speakers and systems
            group=label_or_none(row["speaker"]),
            kin_of=KIN.get(source),
            subset=label_or_none(labels[0]) if ranked else row["phase"],
        )


def _source(track: str, labels: list[str], spoof: bool) -> tuple[str, Kind]:
    """Systems and people that came from ASVspoof 2019 keep the names that they have there."""
    if track == "PA":  # its spoofs are recordings of people, played through a loudspeaker
        return "human-asvspoof2021-replayed" if spoof else "human-asvspoof2021-live", "human"
    _, origin, attack = labels if len(labels) == 3 else "---"
    corpus = "asvspoof2019" if track == "LA" or origin == "asvspoof" else label_or_none(origin)
    if not spoof:
        return f"human-{corpus or 'asvspoof2021'}", "human"
    return f"{corpus}-{attack}" if corpus and label_or_none(attack) else "asvspoof2021-fakes", "synthetic"


def _audio_folders(keys: Path, track: str) -> list[Path]:
    """The nearest ones, or else where they would be."""
    name, roots = f"ASVspoof2021_{track}_eval", keys.absolute().parents[:_LEVELS_UP]
    patterns = [f"{name}*/" * depth + "flac" for depth in (1, 2, 3)]
    found = (sorted(folder for pattern in patterns for folder in root.glob(pattern)) for root in roots)
    plain = [root / "flac" for root in roots if (root / "flac").is_dir()]
    return next(filter(None, found), plain[:1] or [roots[0] / name / "flac"])
