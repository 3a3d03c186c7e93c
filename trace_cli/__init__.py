"""Forensic tracing of synthetic speech. Names are imported when first used, since some bring in torch."""

from importlib import import_module
from typing import TYPE_CHECKING

from trace_cli.version import __version__

if TYPE_CHECKING:
    from trace_cli.errors import TraceError, UsageError
    from trace_cli.evaluation.embeddings import Embeddings, embed
    from trace_cli.library.calibration import calibrate
    from trace_cli.library.enrolment import enroll
    from trace_cli.linking.clustering import cluster
    from trace_cli.linking.comparison import compare
    from trace_cli.scanning.scanner import Scanner, scan
    from trace_cli.verdict import Chunk, Verdict, read_verdicts, to_dict, to_json
    from trace_cli.verdicts.thresholds import Targets

__all__ = [
    "Chunk",
    "Embeddings",
    "Scanner",
    "Targets",
    "TraceError",
    "UsageError",
    "Verdict",
    "__version__",
    "calibrate",
    "cluster",
    "compare",
    "embed",
    "enroll",
    "read_verdicts",
    "scan",
    "to_dict",
    "to_json",
]

_HOMES = {
    "errors": ("TraceError", "UsageError"),
    "scanning.scanner": ("Scanner", "scan"),
    "library.calibration": ("calibrate",),
    "evaluation.embeddings": ("Embeddings", "embed"),
    "linking.clustering": ("cluster",),
    "linking.comparison": ("compare",),
    "library.enrolment": ("enroll",),
    "verdicts.thresholds": ("Targets",),
    "verdict": ("Chunk", "Verdict", "read_verdicts", "to_dict", "to_json"),
}

if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name

    def __getattr__(name):
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
