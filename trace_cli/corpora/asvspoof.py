"""The countermeasure protocols of ASVspoof 2019 LA and ASVspoof 5."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from trace_cli.corpora.clip import Clip, Split
from trace_cli.corpora.table import first_line, read_text
from trace_cli.errors import TraceError

_PROTOCOLS = ("ASVspoof2019.LA.cm.*.txt", "ASVspoof5.train.tsv", "ASVspoof5.*.track_1.tsv")
_EDITIONS = {5: ("asvspoof2019", 3, 4), 10: ("asvspoof5", 7, 8)}  # by width: name, system and key columns
_SPLITS: dict[str, Split] = {"T": "train", "D": "dev", "E": "eval"}
_FILE = re.compile(r"(?:LA_)?([TDE])_\w+")
# The same algorithms, trained again for the eval set.
KIN = {"asvspoof2019-A16": "asvspoof2019-A04", "asvspoof2019-A19": "asvspoof2019-A06"}


def read_asvspoof(path: Path) -> list[Clip] | None:
    """One protocol file, or the unpacked corpus."""
    if path.is_dir():
        folders = ("", "*protocols/", "LA/*protocols/")
        files = sorted(file for folder in folders for name in _PROTOCOLS for file in path.glob(folder + name))
    else:
        first = first_line(path).split()
        files = [path] if len(first) in _EDITIONS and {"spoof", "bonafide"} & set(first) else []
    return [clip for file in files for clip in _clips(file)] if files else None


def _clips(protocol: Path) -> Iterator[Clip]:
    @cache
    def audio_folder(letter: str) -> Path:
        names = (f"flac_{letter}", f"flac_{letter}_eval", f"ASVspoof2019_LA_{_SPLITS[letter]}/flac", "flac")
        folders = [root / name for root in protocol.absolute().parents[:2] for name in names]
        return next((folder for folder in folders if folder.is_dir()), folders[0])

    for line, cells in enumerate(map(str.split, read_text(protocol).splitlines()), 1):
        if not cells:
            continue
        edition, system, key = _EDITIONS.get(len(cells), ("", 0, 0))
        if not edition or cells[key] not in ("spoof", "bonafide") or not (file := _FILE.fullmatch(cells[1])):
            raise TraceError(
                f"{protocol}, line {line} is not a row of ASVspoof 2019 LA (5 columns) or ASVspoof 5 (10). "
                "Give an unedited countermeasure protocol."
            )
        human = cells[key] == "bonafide"
        source = f"human-{edition}" if human else f"{edition}-{cells[system]}"
        yield Clip(
            audio_folder(file[1]) / f"{cells[1]}.flac",
            source,
            "human" if human else "synthetic",
            _SPLITS[file[1]],
            language="en",
            group=cells[0],
            kin_of=KIN.get(source),
        )
