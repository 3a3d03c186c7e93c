"""A fit's state after an epoch, as one safetensors file."""

import json
import os
from collections import defaultdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from trace_cli.errors import TraceError
from trace_cli.writing import written_atomically

CHECKPOINT_FORMAT = "1"
History = list[dict[str, float]]  # a row of metrics for each finished epoch


def save_checkpoint(path: Path, network: nn.Module, optimiser: Optimizer, history: History) -> None:
    tensors = {f"network.{name}": values for name, values in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}.{name}": values for name, values in state.items()}
    metadata = {"format": CHECKPOINT_FORMAT, "history": json.dumps(history)}
    with written_atomically(path) as draft, draft.open("wb") as file:
        file.write(save({name: values.cpu().contiguous() for name, values in tensors.items()}, metadata))
        file.flush()
        os.fsync(file.fileno())


def load_checkpoint(path: Path, network: nn.Module, optimiser: Optimizer) -> History:
    """Restores both, and returns the history: empty where there is no checkpoint yet."""
    if not path.exists():
        return []
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
        if metadata["format"] != CHECKPOINT_FORMAT:
            raise ValueError("another version wrote it")
        owners: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, values in load_file(path).items():
            if not values.isfinite().all():
                raise ValueError(f"{key} is not finite")
            owner, _, name = key.partition(".")
            owners[owner][name] = values
        network.load_state_dict(owners.pop("network"))
        parameters = optimiser.param_groups[0]["params"]
        # Fused optimisers walk memory in order, so each moment must be laid out like its parameter.
        state = {
            int(i): {k: parameters[int(i)].detach().clone().copy_(v) if v.ndim else v for k, v in own.items()}
            for i, own in owners.items()
        }
        optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
        return json.loads(metadata["history"])
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise TraceError(f"Cannot resume from {path} ({error}). Remove it to start again.") from error
