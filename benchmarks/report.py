"""Time, memory and size of each form of report, on copies of a scan's records.

python benchmarks/report.py VERDICTS [--copies 1000]

Give a scan of as many different files as you have: a PDF stores a repeated spectrogram only once.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from timing import time_command

from trace_cli.scanning.run_record import RunRecord
from trace_cli.verdict import read_verdicts, to_json

FORMS = {"report.html": [], "report.pdf": [], "summary.pdf": ["--summary-only"]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("verdicts", type=Path, help="written by `tracecli scan --out`")
    parser.add_argument("--copies", type=int, default=1000, help="records in the case")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder) / "case.jsonl"
        records = islice(cycle(read_verdicts(arguments.verdicts)), arguments.copies)
        case.write_text("".join(to_json(record) + "\n" for record in records))
        if run := RunRecord.read(arguments.verdicts):
            replace(run, output_sha256=None).write(case)
        for name, options in FORMS.items():
            out = case.with_name(name)
            timing = time_command(sys.executable, "-m", "trace_cli", "report", case, "--out", out, *options)
            size = out.stat().st_size / 1e6
            print(f"{name}: {timing.seconds:.0f} s, {timing.megabytes:,.0f} MB of memory, {size:.1f} MB")
