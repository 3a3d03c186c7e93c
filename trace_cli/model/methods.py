"""The methods that a recipe or a model folder may name."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from trace_cli.errors import TraceError
from trace_cli.model.interface import Network

# Each method's folder in `methods/`. Its `network.py` has NETWORK, a subclass of Network. Its `fit.py` has
# RECIPE, a subclass of Recipe, and `fit(job)`, which writes `job.out`.
METHODS = {
    "ridge": "default",
    "gated-fusion": "gated_fusion",
    "prototypes": "prototypes",
    "neighbours": "neighbours",
}
# Networks that no recipe names: `train --from` makes the first, and the second is only in stored models.
_OTHERS = {"adapted": "adapted", "factored": "factored"}


def build_network(settings: Mapping[str, Any]) -> Network[Any]:
    """`settings` holds a `kind`, which is a method, and that kind's options."""
    options = dict(settings)
    if (folder := (METHODS | _OTHERS).get(kind := options.pop("kind"))) is None:
        raise TraceError(f"Unknown kind of network: {kind}. A newer tracecli may have it.")
    return import_module(f"trace_cli.methods.{folder}.network").NETWORK(**options)


def fit_module(method: str) -> ModuleType:
    return import_module(f"trace_cli.methods.{(METHODS | _OTHERS)[method]}.fit")
