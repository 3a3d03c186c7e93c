import pytest
import torch

from trace_cli.errors import UsageError
from trace_cli.features import dense, hardware
from trace_cli.features.hardware import choose_device, choose_precision
from trace_cli.features.ranges import Range

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("flags", "fastest"),
    [
        (["avx"], "fp32"),
        (["avx2"], "int8"),
        (["avx2", "avx512_vnni", "avx512_bf16"], "int8"),
        (["neon", "dot"], "fp32"),
        (["neon", "i8mm", "bf16"], "bf16"),
    ],
)
def test_auto_picks_only_what_the_cpu_has(flags, fastest, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(flags, True))
    monkeypatch.setattr(hardware, "int8_works", lambda: True)
    assert choose_precision(CPU) == fastest
    if fastest != "int8":
        with pytest.raises(UsageError, match="AVX2"):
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


@pytest.mark.parametrize(("usable", "chosen"), [([], "cpu"), ([1], "cuda:1"), ([0, 1], "cuda")])
def test_a_gpu_that_torch_has_no_kernels_for_is_passed_over(monkeypatch, usable, chosen):
    def ones(size, device):
        if (device.index or 0) not in usable:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
        return torch.zeros(size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "ones", ones)
    assert str(choose_device("auto")) == chosen
    if chosen != "cuda":
        with pytest.raises(UsageError, match=r"no kernel image.*--device cpu"):
            choose_device("cuda")


def test_a_torch_without_the_int8_operators_uses_a_float_format(monkeypatch):
    monkeypatch.setattr(torch.ops, "onednn", object())
    monkeypatch.setattr(hardware, "int8_works", dense.int8_works.__wrapped__)
    assert choose_precision(CPU) in ("bf16", "fp32")


@pytest.mark.parametrize("seed", range(5))
def test_no_two_neighbouring_int8_products_can_overflow_16_bits(seed):
    torch.manual_seed(seed)
    weight = torch.randn(64, 256).sign() * torch.rand(64, 256) ** (seed / 4)
    inputs = Range(torch.rand(256) + 0.5, torch.zeros(1), torch.zeros(256))
    rounded = dense.quantise(weight, torch.zeros(64), inputs)[0].int().unflatten(1, (-1, 2))
    assert 255 * rounded.clamp(min=0).sum(2).max() <= 32767
    assert 255 * rounded.clamp(max=0).sum(2).min() >= -32768
