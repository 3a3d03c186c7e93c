"""Which device to compute on, and the fastest number format that it really has."""

import re

import torch

from trace_cli.errors import UsageError
from trace_cli.features.dense import int8_works

PRECISIONS = ("int8", "bf16", "fp16", "fp32")
FLOAT_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        gpus = (torch.device(f"cuda:{index}" if index else "cuda") for index in range(count))
        return next((gpu for gpu in gpus if _fault_of(gpu) is None), torch.device("cpu"))
    if name == "cpu":
        return torch.device("cpu")
    match = re.fullmatch(r"cuda(?::([0-9]{1,4}))?", name)
    if not match:
        raise UsageError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if not torch.cuda.is_available():
        raise UsageError(
            f"--device {name} needs a CUDA GPU, and PyTorch finds none. "
            "Use --device cpu, or check the driver and that PyTorch was built with CUDA."
        )
    if match[1] and int(match[1]) >= (count := torch.cuda.device_count()):
        raise UsageError(f"There is no {name}: this machine has cuda:0 to cuda:{count - 1}.")
    gpu = torch.device("cuda", int(match[1])) if match[1] else torch.device("cuda")
    if (fault := _fault_of(gpu)) is not None:
        raise UsageError(
            f"PyTorch {torch.__version__} cannot run on {name} ({fault}). "
            "Use --device cpu, or install a build of PyTorch that supports this GPU."
        )
    return gpu


def _fault_of(gpu: torch.device) -> str | None:
    """PyTorch lists a GPU even where its build has no kernels for it, so only running one tells."""
    try:
        torch.ones(1, device=gpu).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def choose_precision(device: torch.device, name: str = "auto") -> str:
    """Resolve `auto`. Any float format may be forced, though one that is emulated will be slow."""
    native = native_precisions(device)
    if name == "auto":
        return native[0]
    if name not in PRECISIONS:
        raise UsageError(f"Unknown precision {name!r}. Use auto, {', '.join(PRECISIONS)}.")
    if name == "int8" and name not in native:
        raise UsageError(
            "int8 needs an x86 CPU with AVX2, and PyTorch's oneDNN operators. "
            f"On this {device.type}, use {' or '.join(native)}."
        )
    return name


def native_precisions(device: torch.device) -> list[str]:
    """The formats that the hardware multiplies by itself, fastest first."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return ["bf16"] * (major >= 8) + ["fp16"] * (major >= 7) + ["fp32"]
    if not torch.backends.mkldnn.is_available():
        return ["fp32"]
    has = torch.cpu.get_capabilities()
    int8 = bool(has.get("avx2")) and int8_works()
    bf16 = any(has.get(flag) for flag in ("avx512_bf16", "bf16"))
    return ["int8"] * int8 + ["bf16"] * bf16 + ["fp32"]
