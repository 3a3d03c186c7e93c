"""From the checkpoint's tensors to those that the encoder runs: folded, fused and rounded."""

import torch
from torch import Tensor

from trace_cli.features.dense import quantise
from trace_cli.features.hardware import FLOAT_TYPES
from trace_cli.features.ranges import input_range

Tensors = dict[str, Tensor]
HEAD_SIZE = 64
FOLDING_VERSION = 3  # names the cached results: raise it with any change to them


def fold_projection(raw: Tensors) -> Tensors:
    weight, bias = _after_norm(raw, "layer_norm", *_dense(raw, "projection"))
    return {"weight": weight, "bias": bias}


def fold_layer(raw: Tensors, layer: int, precision: str) -> Tensors:
    """One conformer layer. Affine terms of layer norms and constant factors go into the dense layers."""
    dense = {}
    for block in ("ffn1", "ffn2"):
        inner = _dense(raw, f"{block}.intermediate_dense")
        dense[f"{block}.in"] = _after_norm(raw, f"{block}_layer_norm", *inner)
        dense[f"{block}.out"] = _dense(raw, f"{block}.output_dense", 0.5)
    query = _dense(raw, "self_attn.linear_q", HEAD_SIZE**-0.5)
    fused = zip(query, _dense(raw, "self_attn.linear_k"), _dense(raw, "self_attn.linear_v"), strict=True)
    dense["attention.in"] = _after_norm(raw, "self_attn_layer_norm", *map(torch.cat, fused))
    dense["attention.out"] = _dense(raw, "self_attn.linear_out")
    dense["conv.in"] = _after_norm(raw, "conv_module.layer_norm", *_dense(raw, "conv_module.pointwise_conv1"))
    dense["conv.out"] = _dense(raw, "conv_module.pointwise_conv2")

    folded = {
        "attention.distances": raw["self_attn.distance_embedding.weight"],
        "conv.kernel": raw["conv_module.depthwise_conv.weight"],
        "conv.norm.weight": raw["conv_module.depthwise_layer_norm.weight"],
        "conv.norm.bias": raw["conv_module.depthwise_layer_norm.bias"],
        "norm.weight": raw["final_layer_norm.weight"],
        "norm.bias": raw["final_layer_norm.bias"],
    }
    for name, (weight, bias) in dense.items():
        if precision == "int8":
            weight, folded[f"{name}.step"], bias = quantise(weight, bias, input_range(layer, name))
        folded[f"{name}.weight"], folded[f"{name}.bias"] = weight, bias
    if precision == "int8":
        return folded
    return {name: tensor.to(FLOAT_TYPES[precision]) for name, tensor in folded.items()}


def _dense(raw: Tensors, name: str, factor: float = 1.0) -> tuple[Tensor, Tensor]:
    weight = raw[f"{name}.weight"].flatten(1)
    return weight * factor, raw.get(f"{name}.bias", torch.zeros(len(weight))) * factor


def _after_norm(raw: Tensors, norm: str, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    return weight * raw[f"{norm}.weight"], bias + weight @ raw[f"{norm}.bias"]
