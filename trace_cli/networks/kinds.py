"""The kinds of network that a model folder may name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from trace_cli.errors import TraceError
from trace_cli.networks.interface import Network

NETWORKS = {
    "factored": "trace_cli.networks.factored:Factored",
    "gated-fusion": "trace_cli.networks.gated_fusion:GatedFusion",
    "prototypes": "trace_cli.networks.prototypes:Prototypes",
    "neighbours": "trace_cli.networks.neighbours:Neighbours",
}


def build_network(settings: Mapping[str, Any]) -> Network:
    """`settings` holds a `kind` and that kind's options."""
    options = dict(settings)
    kind = options.pop("kind")
    if kind not in NETWORKS:
        raise TraceError(f"Unknown kind of network: {kind}. A newer tracecli may have it.")
    return resolve_name(NETWORKS[kind])(**options)
