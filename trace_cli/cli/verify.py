"""`tracecli verify`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from trace_cli.cli.loading import load_model
from trace_cli.cli.options import DeviceOption, LibraryOption, RootOption, TrustOption
from trace_cli.cli.telling import JsonOption, counted, show, show_json, tell


def verify(
    verdicts: Annotated[
        Path, typer.Argument(metavar="VERDICTS", exists=True, dir_okay=False, help="The output of a scan.")
    ],
    root: RootOption = None,
    model: Annotated[
        str | None, typer.Option("--model", help="Where the model is now, if it has moved.")
    ] = None,
    library: LibraryOption = None,
    device: DeviceOption = "auto",
    trust: TrustOption = None,
    as_json: JsonOption = False,
) -> None:
    """Hash the evidence again, scan it as recorded, and say what has changed.

    References, thresholds and the trust list come from the run record beside VERDICTS, so later enrolments
    do not matter. Exits with 1 unless every verdict stands.

    \b
    Examples:
      tracecli verify verdicts.jsonl
      tracecli verify verdicts.jsonl --root /media/case-17 --json
    """
    from tqdm import tqdm

    from trace_cli.scanning.verifying import Verification

    verification = Verification(verdicts, root, model, library, device, load_model, trust or ())
    for note in verification.notes:
        tell(note)
    statuses: Counter[str] = Counter()
    passed = not verification.faults
    for check in tqdm(
        verification.checks(), total=verification.total, unit="file", disable=None, leave=False
    ):
        statuses[check.status] += 1
        passed &= check.passed
        if as_json or check.message:
            with tqdm.external_write_mode():
                show_json(asdict(check)) if as_json else show(
                    f"{check.status}: {check.path}: {check.message}"
                )
    for fault in verification.faults:
        tell(f"Error: {fault}")
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    (tell if as_json else show)(f"{counted(verification.total, 'verdict')}: {counts}.")
    if not passed or set(statuses) == {"not_checked"}:
        raise typer.Exit(1)
