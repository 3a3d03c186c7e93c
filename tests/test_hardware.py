import pytest
import torch

from trace_cli.errors import UsageError
from trace_cli.features.hardware import choose_device, choose_precision

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("flags", "fastest"),
    [
        (["avx2"], "fp32"),
        (["avx2", "avx512_f"], "fp32"),
        (["avx2", "avx_vnni"], "int8"),
        (["avx512_vnni", "avx512_bf16"], "int8"),
        (["neon", "dot"], "fp32"),
        (["neon", "i8mm", "bf16"], "bf16"),
    ],
)
def test_auto_picks_only_what_the_cpu_has(flags, fastest, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(flags, True))
    assert choose_precision(CPU) == fastest
    if fastest != "int8":
        with pytest.raises(UsageError, match="VNNI"):
            choose_precision(CPU, "int8")


@pytest.mark.parametrize(("capability", "fastest"), [((9, 0), "bf16"), ((7, 5), "fp16"), ((6, 1), "fp32")])
def test_auto_follows_the_generation_of_the_gpu(capability, fastest, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert choose_precision(torch.device("cuda")) == fastest


def test_wrong_devices_and_precisions_are_usage_errors(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto") == CPU
    for name in ("cuda", "cuda:1"):
        with pytest.raises(UsageError, match="--device cpu"):
            choose_device(name)
    with pytest.raises(UsageError, match="Unknown device"):
        choose_device("gpu")
    with pytest.raises(UsageError, match="Unknown precision"):
        choose_precision(CPU, "fp8")
