import re

from trace_cli.reporting.labels import labels
from trace_cli.reporting.terminal import VerdictTable
from trace_cli.verdict import Audio, Chunk, Provenance, Segment, Verdict


def test_the_terminal_numbers_tracks_as_the_labels_do():
    setup = Provenance(version="", model="", model_sha256="", library_sha256="", device="", precision="")
    call = Verdict(
        path="a.wav",
        verdict="mixed",
        scorer="",
        provenance=setup,
        audio=Audio(seconds=700, speech_seconds=700, codec="", sample_rate=8000, channels=2, tracks=2),
        segments=[
            Segment(start=0, end=600, track=0, verdict="human", speech_seconds=600),
            Segment(start=600, end=700, track=1, verdict="unknown_source", speech_seconds=100),
        ],
    )
    table = VerdictTable(80, [call.path])
    shown = "\n".join(row.plain for row in table.rows(call))
    expected = [("1", "human"), ("2", "unknown_source")]
    assert re.findall(r"\d+:\d\d–\d+:\d\d track (\d) +(\w+)", shown) == expected
    assert re.findall(r"track (\d), (\w+)", labels(call)) == expected
    assert "track 2" in table.rows(Chunk(path="-", verdict="human", start=0, end=4, track=1))[0].plain
