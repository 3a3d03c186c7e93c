from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from trace_cli.audio.recording import read_samples
from trace_cli.errors import TraceError, UsageError
from trace_cli.features import weights
from trace_cli.features.conformer import Batch
from trace_cli.features.hardware import native_precisions
from trace_cli.features.w2vbert import SPANS, W2vBert

CPU = torch.device("cpu")
TAPS = ("2.out", "1.ffn1", "1.attention", "1.out", "2.conv", "2.hidden", "2.spread")


@pytest.fixture(scope="module", autouse=True)
def encoder():
    try:
        return weights.ensure_encoder()
    except TraceError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def windows():
    """Odd and even frame counts, on and off the lengths that need no padding."""
    files = sorted(
        path for path in (Path(__file__).parent.parent / "examples").iterdir() if path.suffix != ".md"
    )
    speech = [read_samples(path) for path in files[:4]]
    lengths = (64000, 20000, 33333, 25840, 40100, 16000, 30000, 24000)
    return [speech[index % 4][-length:] for index, length in enumerate(lengths)]


@pytest.fixture(scope="module")
def exact():
    return W2vBert(CPU, "fp32", TAPS, ("mean", "std"))


@pytest.fixture(scope="module")
def expected(exact, windows):
    return exact(windows)


def test_every_tap_matches_transformers(encoder, windows, expected):
    from transformers import SeamlessM4TFeatureExtractor, Wav2Vec2BertConfig, Wav2Vec2BertModel

    with torch.device("meta"):
        model = Wav2Vec2BertModel(Wav2Vec2BertConfig(num_hidden_layers=2, mask_time_prob=0.0)).eval()
    state = {
        part.prefix + name: tensor
        for part in weights.parts_for(2)
        for name, tensor in load_file(part.path(encoder)).items()
    }
    model.load_state_dict(state, assign=True)
    seen = {}

    def keep_input(module, tap):
        module.register_forward_pre_hook(lambda _, x: seen.update({tap: torch.layer_norm(x[0], (1024,))}))

    for number, layer in enumerate(model.encoder.layers, 1):
        keep_input(layer.self_attn_layer_norm, f"{number}.ffn1")
        keep_input(layer.conv_module, f"{number}.attention")
        keep_input(layer.ffn2_layer_norm, f"{number}.conv")
        layer.ffn1.output_dense.register_forward_pre_hook(
            lambda _, x, tap=f"{number}.hidden": seen.update({tap: x[0]})
        )
        layer.ffn1.intermediate_dense.register_forward_hook(
            lambda _, x, y, tap=f"{number}.spread": seen.update({tap: y})
        )
        layer.register_forward_hook(lambda _, x, y, tap=f"{number}.out": seen.update({tap: y}))

    for window, ours in zip(windows[:4], expected, strict=False):
        inputs = SeamlessM4TFeatureExtractor()(window, sampling_rate=16000, return_tensors="pt")
        with torch.no_grad():
            model(**inputs)
        frames = [seen[tap][inputs["attention_mask"].bool()] for tap in TAPS]
        *streams, hidden = (torch.cat([x.mean(0), x.std(0, correction=0)]) for x in frames[:-1])
        theirs = torch.cat([*streams, (hidden + 0.3).log(), (frames[-1].var(0, correction=0) + 1e-3).log()])
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


def test_a_masked_batch_gives_each_window_its_own_result(exact, windows, expected):
    batched = exact.of_groups([windows[:2], windows[2:3]], SPANS)
    torch.testing.assert_close(batched["window"], expected[:3], atol=1e-4, rtol=1e-4)
    alone = exact.over(["quarters"], windows[:3])["quarters"]
    torch.testing.assert_close(batched["quarters"], alone, atol=1e-3, rtol=1e-3)


def test_a_quarter_is_pooled_over_the_second_around_it():
    shares = Batch(torch.tensor([200, 100, 20]), 200).quarter_shares
    spans = [[(int(row.nonzero()[0]), int(row.nonzero()[-1]) + 1) for row in window] for window in shares]
    assert spans == [
        [(0, 50), (50, 100), (100, 150), (150, 200)],
        [(0, 50), (12, 62), (37, 87), (50, 100)],
        [(0, 20)] * 4,
    ]
    torch.testing.assert_close(shares.sum(2), torch.ones(3, 4))


def test_the_quarters_of_one_second_are_the_window(exact, windows):
    pooled = exact.over(SPANS, [windows[0][:16000]])
    torch.testing.assert_close(pooled["quarters"][0], pooled["window"].expand(4, -1), atol=1e-3, rtol=1e-3)


@pytest.fixture
def one_thread():
    """As scans run. With more, where a vector is cut can move its last bit."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def similarity(ours, expected):
    """Cosine once what all windows share is gone; the raw cosine is near 1 for any two windows."""
    centre, spread = expected.mean(0), expected.std(0)
    return torch.cosine_similarity((ours.cpu() - centre) / spread, (expected - centre) / spread)


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_fast_precisions_stay_near_fp32_whatever_the_batch(precision, windows, expected, one_thread):
    if precision not in native_precisions(CPU):
        pytest.skip(f"this CPU has no {precision}")
    branch = W2vBert(CPU, precision, TAPS, ("mean", "std"))
    ours = branch(windows)
    assert ours.dtype == torch.float32
    assert similarity(ours, expected).min() > 0.99
    assert torch.equal(branch([windows[2] * 100, windows[1]])[1], ours[1])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("precision", ["auto", "fp16", "fp32"])
def test_cuda_stays_near_the_cpu(precision, windows, expected):
    ours = W2vBert(torch.device("cuda"), precision, TAPS, ("mean", "std"))(windows)
    assert ours.is_cuda
    assert similarity(ours, expected).min() > 0.99


def test_degenerate_windows_give_finite_features():
    branch = W2vBert(CPU, taps=["1.out"], statistics=["std", "mean"])
    odd = [np.zeros(16000, np.float32), np.ones(3, np.float32), np.ones(561, np.float32)]
    assert branch(odd).isfinite().all()
    assert branch([]).shape == (0, 2048)


@pytest.mark.parametrize(
    "options",
    [{"taps": ["0.out"]}, {"taps": ["5.out"]}, {"taps": ["3"]}, {"taps": []}, {"statistics": ["max"]}],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(UsageError):
        W2vBert(CPU, **options)


def test_prepared_weights_are_cached_and_never_trusted_once_damaged(encoder, windows, tmp_path, monkeypatch):
    monkeypatch.setenv("TRACECLI_ENCODER", str(encoder))
    monkeypatch.setattr(weights, "cache_folder", lambda: tmp_path / "cache")
    precision = "int8" if "int8" in native_precisions(CPU) else "bf16"

    def features():
        return W2vBert(CPU, precision, ["1.out"])([windows[0][:4000]])

    first = features()
    (cached,) = (tmp_path / "cache" / "prepared").iterdir()
    good, written = cached.read_bytes(), cached.stat().st_mtime_ns
    assert torch.equal(features(), first)
    assert cached.stat().st_mtime_ns == written

    cached.write_bytes(good[:-100_000] + bytes(100_000))
    assert torch.equal(features(), first)
    assert cached.read_bytes() == good

    monkeypatch.setattr(weights, "cache_folder", lambda: cached / "cannot-exist")
    assert torch.equal(features(), first)


def test_damaged_weights_are_refused(encoder, tmp_path, monkeypatch):
    projection, layer = weights.parts_for(1)
    projection.path(tmp_path).write_bytes(projection.path(encoder).read_bytes())
    layer.path(tmp_path).write_bytes(b"not a layer")
    monkeypatch.setenv("TRACECLI_ENCODER", str(tmp_path))
    with pytest.raises(TraceError, match=r"layer-1.*damaged.*tracecli download"):
        W2vBert(CPU, "fp32", ["1.out"])
