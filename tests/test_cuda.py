"""What needs a GPU. With one, the other tests use it too, since `--device auto` is the default."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from scan_inputs import EXAMPLES, LITE, speech

from trace_cli.audio.windows import speech_windows
from trace_cli.features.branches import open_branch
from trace_cli.features.fingerprint import PARTS
from trace_cli.model.folder import Model
from trace_cli.verdicts.engine import observe_batched

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def windows():
    whole = [window.samples for number in range(4) for window in speech_windows(speech(number))]
    return [*whole, whole[0][:3000], whole[1][:17001]]


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "fingerprint", "parts": list(PARTS)},
        {"kind": "w2vbert", "taps": ["2.out", "3.hidden", "3.spread"]},
        {"kind": "quality"},
        {"kind": "cores"},
        {"kind": "logmel"},
    ],
    ids=lambda settings: settings["kind"],
)
def test_a_branch_gives_the_cpu_s_features(settings, windows):
    ours, expected = (open_branch(settings, torch.device(on), "fp32")(windows) for on in ("cuda", "cpu"))
    assert ours.is_cuda
    assert ((ours.cpu() - expected).flatten(1).norm(dim=1) < 1e-3 * expected.flatten(1).norm(dim=1)).all()


def test_a_scan_gives_the_cpu_s_verdicts(tracecli, tmp_path):
    assert (
        tracecli("enroll", EXAMPLES / "flite.flac", "--name", "mine", *LITE, "--device", "cuda").status == 0
    )
    ours, expected = (tracecli("scan", EXAMPLES, *LITE, "--device", on).records for on in ("cuda", "cpu"))
    assert [record["provenance"]["device"] for record in ours] == ["cuda"] * 4
    for one, other in zip(ours, expected, strict=True):
        assert (one["verdict"], one["source"]) == (other["verdict"], other["source"])
        assert one["synthetic"]["score"] == pytest.approx(other["synthetic"]["score"], abs=0.02)


def test_batches_on_several_threads_do_not_disturb_each_other(windows):
    model = Model.load("lite", "cuda")
    batches = [windows[first:] * 20 for first in range(4)] * 6
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(partial(observe_batched, model), batches))
    for batch, observed in zip(batches, together, strict=True):
        np.testing.assert_allclose(observed.identities, model.observe(batch).identities, atol=1e-5)


def test_a_full_gpu_costs_time_but_no_result(windows):
    model, many = Model.load("lite", "cuda"), windows * 30
    expected, roomy = observe_batched(model, many), model.branches.batcher.most
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + (400 << 20)
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        cramped = observe_batched(model, many)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert model.branches.batcher.most < roomy
    np.testing.assert_allclose(cramped.identities, expected.identities, atol=1e-3)
