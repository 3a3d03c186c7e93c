"""Error rates for each kind of channel and each source, which a report quotes beside a finding."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from trace_cli.evaluation.figures import share
from trace_cli.evaluation.measures import events
from trace_cli.evaluation.outcomes import Outcomes
from trace_cli.writing import write_file

RATES_FORMAT = 1
_RATES = ("human_false_alarm", "false_clearance", "false_naming", "known_misnamed", "known_named")

_Rows = dict[tuple[str, str], list[tuple[np.ndarray, ...]]]  # for a channel or source, and a rate


class ChannelRates:
    """Pools the conditions under which one list of clips was judged, by the channel found in each clip."""

    def __init__(self) -> None:
        self._conditions: dict[str, list[str]] = defaultdict(list)
        self._by_channel: _Rows = defaultdict(list)
        self._by_source: _Rows = defaultdict(list)

    def add(self, condition: str, outcomes: Outcomes) -> None:
        rates = events(outcomes)
        for channel in sorted(set(outcomes.channel.tolist()) - {""}):
            self._conditions[channel].append(condition)
            for name in _RATES:
                among, event = rates[name]
                clips = np.flatnonzero(among & (outcomes.channel == channel))
                self._by_channel[channel, name].append((event[clips], outcomes.source[clips], clips))
        for source in sorted(set(outcomes.source[outcomes.known].tolist())):
            own, given = outcomes.source == source, outcomes.named == source
            for name, among, event in (
                ("named", own, given),
                ("misnamed", own, (outcomes.named != "") & ~given),
                ("given_to_others", outcomes.synthetic & ~own, given),
            ):
                clips = np.flatnonzero(among)
                self._by_source[source, name].append((event[clips], outcomes.source[clips], clips))

    def save(self, folder: Path, result: Mapping[str, Any], split: str) -> list[str]:
        """`result` is that of any of the conditions. Returns the keys of the earlier file that were lost.

        What others measured and stored there is kept, if the file says that it is of this very model.
        """
        measured = _rates(self._by_channel)
        channels = {c: {"conditions": names, **measured[c]} for c, names in self._conditions.items()}
        counts = result["clips"]
        method = (
            f"Measured on {counts['all']:,} clips (split: {split}) with the {result['scorer']} scorer and no "
            "enrolled sources, grouped by the channel found in each clip and pooled over conditions. "
            "Each 95% interval spans a bootstrap over sources and an exact binomial interval."
        )
        if counts["fitted_on"]:
            method += (
                f" {counts['fitted_on']:,} of the clips helped to fit the model, so the rates are too low."
            )
        stored = {"format": RATES_FORMAT, "scorer": result["scorer"], "channels": channels, "method": method}
        stored |= {"sources": _rates(self._by_source), "model_sha256": result["model_sha256"]}
        earlier = _earlier(folder / "metrics.json")
        if earlier.get("model_sha256") == result["model_sha256"]:
            stored = earlier | stored
            for channel, rates in channels.items():
                before = earlier.get("channels", {}).get(channel, {})
                rates |= {key: value for key, value in before.items() if key not in ("conditions", *_RATES)}
        write_file(folder / "metrics.json", json.dumps(stored, indent=1) + "\n")
        return [key for key in earlier if key not in stored]


def _rates(rows: _Rows) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for (key, name), parts in rows.items():
        event, source, clips = map(np.concatenate, zip(*parts, strict=True))
        if figure := share(event, source, distinct=len(set(clips))):
            found[key][name] = {"rate": figure["value"], **{k: figure[k] for k in ("low", "high", "clips")}}
    return found


def _earlier(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return {}
    return stored if isinstance(stored, dict) else {}
