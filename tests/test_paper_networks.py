from pathlib import Path

import librosa
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from trace_cli.audio.recording import read_windows
from trace_cli.errors import TraceError
from trace_cli.features.branches import BranchSet, open_branch
from trace_cli.methods.gated_fusion.network import GatedFusion
from trace_cli.methods.prototypes.codebooks import spread_vectors, structured_prototypes
from trace_cli.methods.prototypes.crops import covering_crops, random_crops, speech_span
from trace_cli.methods.prototypes.network import Prototypes

CPU = torch.device("cpu")
BASE = "facebook/wav2vec2-base-960h"


@pytest.fixture(scope="module")
def speech():
    return read_windows(Path(__file__).parent.parent / "examples" / "flite.flac")[0].samples


def test_gated_fusion_has_the_papers_parameters():
    network = GatedFusion({"ssl": 1024, "cores": 66}, classes=24)
    assert sum(parameter.numel() for parameter in network.parameters()) == 896_922


def test_the_gate_weighs_the_experts():
    network = GatedFusion({"ssl": 5, "cores": 3}, classes=4).eval()
    features = {"ssl": torch.randn(6, 5), "cores": torch.randn(6, 3)}
    reading = network.read(network.embed(features))
    ssl, cores = (expert(x) for expert, x in zip(network.experts, features.values(), strict=True))
    share = reading.gate["ssl"][:, None]
    torch.testing.assert_close(reading.logits, network.classifier(share * ssl + (1 - share) * cores))


def test_cores_agrees_with_librosa(speech):
    feature, audio = librosa.feature, {"y": speech, "sr": 16000}
    mfcc = feature.mfcc(**audio, n_mfcc=13)
    tracks = [
        mfcc,
        *(feature.delta(mfcc, order=order, mode="nearest") for order in (1, 2)),
        feature.chroma_stft(**audio, n_chroma=14, tuning=0),
        feature.zero_crossing_rate(speech),
        feature.rms(y=speech),
        feature.spectral_centroid(**audio),
        feature.spectral_bandwidth(**audio),
        feature.spectral_rolloff(**audio),
        feature.spectral_contrast(**audio),
        feature.spectral_flatness(y=speech),
    ]
    expected = np.vstack(tracks).mean(1)
    ours = open_branch({"kind": "cores"}, CPU)([speech, speech[:2700]]).numpy()
    assert ours.shape == (2, 66) and np.isfinite(ours).all()
    assert ours[0, 53] == pytest.approx(expected[53], rel=0.05)  # ours is over the window, with no padding
    np.testing.assert_allclose(np.delete(ours[0], 53), np.delete(expected, 53), rtol=2e-3, atol=1e-4)


def test_log_mel_agrees_with_librosa(speech):
    power = librosa.feature.melspectrogram(y=speech[:16000], sr=16000, n_fft=512, hop_length=160, n_mels=80)
    ours = open_branch({"kind": "logmel"}, CPU)([speech[:16000]])[0].numpy()
    np.testing.assert_allclose(ours[:, :101], np.log(power + 1e-8), atol=0.01)


def test_resnet_embedding_ignores_level_and_neighbours(speech):
    torch.manual_seed(0)
    network = Prototypes("logmel", 80, 3, False, 16, 0, [0, 0], 4, [1, 4], 64).eval()
    features = BranchSet({"logmel": {"kind": "logmel"}}, "cpu")([speech, speech[:5000], speech[:20000]])
    together = network.embed(features)
    assert not torch.allclose(together[0], together[2], atol=1e-3)
    for row in range(3):
        alone = {"logmel": features["logmel"][[row]] + 3, "quality": features["quality"][[row]]}
        torch.testing.assert_close(network.embed(alone)[0], together[row], atol=1e-4, rtol=1e-4)


@given(st.integers(17, 401), st.integers(8, 401))
def test_crops_cover_a_window_and_never_leave_it(frames, length):
    rows = torch.stack([torch.zeros(401), torch.arange(401) / 100])[None]

    def positions(crops):
        return set(((crops[:, 1] - crops[:, 0]) * 100).round().int().flatten().tolist())

    assert positions(covering_crops(rows, torch.tensor([frames]), length)[0]) == set(range(frames))
    assert positions(random_crops(rows, torch.tensor([frames]), length, 0.5)) <= set(range(frames))


def test_silence_is_trimmed_by_chance():
    rows = torch.full((200, 2, 100), -20.0)
    rows[:, :, 30:70] = 0
    frames = torch.full([200], 100)
    assert [int(x[0]) for x in speech_span(rows, frames, torch.tensor(30.0))] == [30, 40]
    torch.manual_seed(0)
    silent = [(random_crops(rows, frames, 100, p).amin((1, 2)) < -5).float().mean() for p in (0, 0.5, 1)]
    assert silent == pytest.approx([1, 0.5, 0], abs=0.1)


def test_prototypes_are_orthonormal_or_else_far_apart():
    torch.manual_seed(0)
    few, many = spread_vectors(48, 48), spread_vectors(200, 48)
    torch.testing.assert_close(few @ few.T, torch.eye(48), atol=1e-5, rtol=0)
    assert (many @ many.T - torch.eye(200)).max() < 0.2  # random vectors reach about 0.5


def test_twins_and_unlabelled_sources_get_prototypes_of_their_own():
    architectures = ["vits", "vits", "vits", "glow", None, None]
    datasets = ["lj", "lj", "vctk", "vctk", None, None]
    prototypes, (u, v) = structured_prototypes(architectures, datasets, 16)
    assert (prototypes @ prototypes.T / 2 - torch.eye(6)).max() < 0.6
    torch.testing.assert_close(prototypes[2], torch.cat([u[1], v[1]]))  # p = u ⊕ v where the paper has one
    assert (prototypes[:4, :16] @ u.T).argmax(1).tolist() == [1, 1, 1, 0]
    assert (prototypes[4:, :16] @ u.T).abs().max() < 1e-5


@pytest.fixture(scope="module")
def wav2vec2_folder():
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(BASE, "config.json")
        return Path(hf_hub_download(BASE, "model.safetensors")).parent
    except Exception as error:
        pytest.skip(f"cannot download {BASE}: {error}")


@pytest.fixture(scope="module", autouse=True)
def hub_timeout():
    """HF_HUB_ETAG_TIMEOUT may be set to years, which overflows the hub client's wait for a connection."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 300)
        yield


def test_wav2vec2_agrees_with_transformers(speech, wav2vec2_folder):
    from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

    windows = [speech[:8000], speech[8000:12000], speech[12000:20000]]
    stock = Wav2Vec2Model.from_pretrained(wav2vec2_folder, use_safetensors=True).eval()
    inputs = Wav2Vec2FeatureExtractor()(windows[2], sampling_rate=16000, return_tensors="pt")
    with torch.no_grad():
        output = stock(**inputs, output_hidden_states=True)
    for layer, expected in ((None, output.last_hidden_state), (2, output.hidden_states[2])):
        branch = open_branch({"kind": "wav2vec2", "checkpoint": BASE, "layer": layer}, CPU, "fp32")
        torch.testing.assert_close(branch(windows)[2], expected[0].mean(0), atol=1e-3, rtol=1e-3)


@pytest.fixture
def xlsr_like(tmp_path):
    """XLSR-53's layout in miniature: norms before each block, a pretraining head, the old weight names."""
    from safetensors.torch import save_file
    from transformers import Wav2Vec2Config, Wav2Vec2ForPreTraining

    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = Wav2Vec2Config(**sizes, conv_dim=[8] * 7, do_stable_layer_norm=True, feat_extract_norm="layer")
    model = Wav2Vec2ForPreTraining(config).eval()
    config.save_pretrained(tmp_path)
    old = "parametrizations.weight.original"
    tensors = {
        name.replace(f"{old}0", "weight_g").replace(f"{old}1", "weight_v"): values
        for name, values in model.state_dict().items()
    }
    save_file(tensors, tmp_path / "model.safetensors")
    return model.wav2vec2


def test_xlsr_layout_loads_from_a_folder(speech, xlsr_like, tmp_path):
    audio = torch.tensor((speech - speech.mean()) / speech.std())[None]
    output = xlsr_like(audio, output_hidden_states=True)
    for layer, expected in ((None, output.last_hidden_state), (1, output.hidden_states[1])):
        branch = open_branch({"kind": "wav2vec2", "checkpoint": str(tmp_path), "layer": layer}, CPU, "fp32")
        torch.testing.assert_close(branch([speech]), expected.mean(1), atol=1e-3, rtol=1e-3)


def test_pickled_weights_are_never_loaded(xlsr_like, tmp_path):
    torch.save(xlsr_like.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(TraceError, match="never loaded"):
        open_branch({"kind": "wav2vec2", "checkpoint": str(tmp_path)}, CPU)
