"""torchaudio's transforms, for the papers' front ends alone: it loads only beside a matching torch."""

from types import ModuleType

import torch

from trace_cli.errors import TraceError

# As librosa pads and scales, which stored models were fitted on.
FRAMING = {"pad_mode": "constant"}
MEL = {**FRAMING, "norm": "slaney", "mel_scale": "slaney"}


def load_transforms() -> ModuleType:
    try:
        from torchaudio import transforms
    except ModuleNotFoundError:
        raise  # `open_branch` says what to install
    except (ImportError, OSError, RuntimeError) as error:
        raise TraceError(
            f"This model's front end needs torchaudio, which does not load beside torch {torch.__version__} "
            f"({error}). Install both from one index, as https://pytorch.org/get-started/locally/ shows: "
            "PyPI's torchaudio suits only PyPI's torch. The bundled models do not need it."
        ) from error
    return transforms
