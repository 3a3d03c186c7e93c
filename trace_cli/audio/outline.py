"""All that a verdict needs of a recording, besides the scores of its windows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from trace_cli.audio.info import AudioInfo
from trace_cli.audio.windows import Place


@dataclass(frozen=True)
class Outline:
    places: list[Place]  # of each window
    info: AudioInfo

    @staticmethod
    def of(windows: Sequence[Place], info: AudioInfo) -> Outline:
        return Outline([window.place for window in windows], info)

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> Outline:
        return Outline([Place(**place) for place in stored["places"]], AudioInfo.from_dict(stored["info"]))
