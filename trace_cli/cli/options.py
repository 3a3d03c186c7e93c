"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelOption = Annotated[str, typer.Option("--model", help="A bundled model (default, lite) or a folder.")]
LibraryOption = Annotated[
    Path | None,
    typer.Option(
        "--library",
        help="Folder of enrolments and calibrations. Default: $TRACECLI_LIBRARY, else your data folder.",
    ),
]
ScorerOption = Annotated[
    str | None,
    typer.Option("--scorer", help="maxlogit, sme, energy or msp. Default: the last one calibrated."),
]
DeviceOption = Annotated[str, typer.Option("--device", help="auto, cpu, cuda or cuda:N.")]
PrecisionOption = Annotated[
    str, typer.Option("--precision", help="auto (the fastest that the hardware has), int8, bf16 or fp32.")
]
TrustOption = Annotated[
    list[Path] | None,
    typer.Option("--trust", metavar="FILE", help="Certificates that vouch for the signers of C2PA marks."),
]
RootOption = Annotated[
    Path | None,
    typer.Option("--root", exists=True, file_okay=False, help="Where the evidence is now, if it has moved."),
]
