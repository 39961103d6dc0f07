"""Parakeet TDT's checkpoint to two int8 ONNX graphs, without torch: the encoder, and one step of the decoder."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from app.speech.graph import FLOAT, INT, Array, Graph


class _Graph(Graph):
    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        self._checkpoint = checkpoint

    def weight(self, name: str) -> Array:
        with safe_open(self._checkpoint, "numpy") as file:  # Each time, so that the file is never resident as a whole.
            return np.asarray(file.get_tensor(name), np.float32)

    def linear(self, rows: str, name: str, times: float = 1) -> str:
        return self.product(rows, self.weight(name), times)

    def affine(self, rows: str, name: str) -> str:
        return self.op("Add", self.linear(rows, name), self.weight(name.replace("weight", "bias")))

    def norm(self, rows: str, name: str) -> str:
        return self.op("LayerNormalization", rows, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def silu(self, rows: str) -> str:
        return self.op("Mul", rows, self.op("Sigmoid", rows))


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_text())
    _save_encoder(_Graph(source / "model.safetensors"), config["encoder_config"], target / "encoder.onnx")
    _save_decoder(_Graph(source / "model.safetensors"), config, target / "decoder.onnx")
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(source / name, target)


def _save_encoder(graph: _Graph, config: dict[str, Any], path: Path) -> None:
    """A FastConformer, for one window."""
    steps = _subsampled(graph, "features")
    for number in range(config["num_hidden_layers"]):
        layer = f"encoder.layers.{number}"
        steps = graph.op("Add", steps, _feed_forward(graph, steps, layer, "feed_forward1"))
        steps = graph.op("Add", steps, _attention(graph, steps, layer))
        steps = graph.op("Add", steps, _convolution(graph, steps, layer))
        steps = graph.op("Add", steps, _feed_forward(graph, steps, layer, "feed_forward2"))
        steps = graph.norm(steps, f"{layer}.norm_out")
    inputs = {"features": FLOAT, "distances": FLOAT, "distance_of_pair": INT}
    graph.save(path, inputs, [graph.affine(steps, "encoder_projector.weight")])


def _subsampled(graph: _Graph, features: str) -> str:
    def convolved(image: str, number: int, **attributes: Any) -> str:
        name = f"encoder.subsampling.layers.{number}"
        return graph.op("Conv", image, graph.weight(f"{name}.weight"), graph.weight(f"{name}.bias"), **attributes)

    halving = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
    channels = len(graph.weight("encoder.subsampling.layers.0.bias"))
    image = graph.op("Relu", convolved(graph.op("Unsqueeze", features, [0, 1]), 0, **halving))
    for number in (2, 5):
        image = graph.op("Relu", convolved(convolved(image, number, group=channels, **halving), number + 1))
    steps = graph.op("Flatten", graph.op("Transpose", image, perm=[0, 2, 1, 3]), axis=2)
    return graph.affine(steps, "encoder.subsampling.linear.weight")


def _feed_forward(graph: _Graph, steps: str, layer: str, name: str) -> str:
    wide = graph.linear(graph.norm(steps, f"{layer}.norm_{name}"), f"{layer}.{name}.linear1.weight")
    return graph.linear(graph.silu(wide), f"{layer}.{name}.linear2.weight", times=0.5)


def _attention(graph: _Graph, steps: str, layer: str) -> str:
    """Each pair of steps is scored by what they hold, and by how far apart they are."""
    content_bias, distance_bias = (graph.weight(f"{layer}.self_attn.bias_{one}")[:, None] for one in "uv")
    heads, _, width = content_bias.shape

    def by_head(rows: str, name: str, order: list[int], times: float = 1) -> str:
        projected = graph.linear(rows, f"{layer}.self_attn.{name}_proj.weight", times)
        return graph.op("Transpose", graph.op("Reshape", projected, [-1, heads, width]), perm=order)

    steps = graph.norm(steps, f"{layer}.norm_self_att")
    queries, values = by_head(steps, "q", [1, 0, 2]), by_head(steps, "v", [1, 0, 2])
    keys = by_head(steps, "k", [1, 2, 0], width**-0.5)
    distances = by_head("distances", "relative_k", [1, 2, 0], width**-0.5)
    by_content = graph.op("MatMul", graph.op("Add", queries, content_bias), keys)
    by_distance = graph.op("MatMul", graph.op("Add", queries, distance_bias), distances)
    scores = graph.op("Add", by_content, graph.op("GatherElements", by_distance, "distance_of_pair", axis=2))
    attended = graph.op("Transpose", graph.op("MatMul", graph.op("Softmax", scores), values), perm=[1, 0, 2])
    return graph.linear(graph.op("Flatten", attended), f"{layer}.self_attn.o_proj.weight")


def _convolution(graph: _Graph, steps: str, layer: str) -> str:
    kernels = graph.weight(f"{layer}.conv.depthwise_conv.weight")
    channels, _, size = kernels.shape
    # The batch norm that follows is folded into the kernels.
    gain = graph.weight(f"{layer}.conv.norm.weight") / np.sqrt(graph.weight(f"{layer}.conv.norm.running_var") + 1e-5)
    bias = graph.weight(f"{layer}.conv.norm.bias") - gain * graph.weight(f"{layer}.conv.norm.running_mean")
    kernels = (kernels * gain[:, None, None])[:, None]

    doubled = graph.linear(graph.norm(steps, f"{layer}.norm_conv"), f"{layer}.conv.pointwise_conv1.weight")
    signal, gate = graph.columns(doubled, 2)
    gated = graph.op("Mul", signal, graph.op("Sigmoid", gate))
    # As an image of one row, since onnxruntime's fast depthwise kernels are for two dimensions.
    image = graph.op("Reshape", graph.op("Transpose", gated), [1, channels, 1, -1])
    image = graph.op("Conv", image, kernels, bias, group=channels, pads=[0, size // 2] * 2)
    steps = graph.op("Transpose", graph.op("Reshape", image, [channels, -1]))
    return graph.linear(graph.silu(steps), f"{layer}.conv.pointwise_conv2.weight")


def _save_decoder(graph: _Graph, config: dict[str, Any], path: Path) -> None:
    """From the last token, the LSTM's state before it and a step of sound: the next scores, and the state after it."""
    layers = config["num_decoder_layers"]
    before, after = graph.columns("state", 2 * layers), []
    output = graph.op("Gather", graph.weight("decoder.embedding.weight"), "token")
    for layer in range(layers):
        from_input = graph.affine(output, f"decoder.lstm.weight_ih_l{layer}")
        from_state = graph.affine(before[2 * layer], f"decoder.lstm.weight_hh_l{layer}")
        admit, keep, news, emit = graph.columns(graph.op("Add", from_input, from_state), 4)
        kept = graph.op("Mul", graph.op("Sigmoid", keep), before[2 * layer + 1])
        cell = graph.op("Add", kept, graph.op("Mul", graph.op("Sigmoid", admit), graph.op("Tanh", news)))
        output = graph.op("Mul", graph.op("Sigmoid", emit), graph.op("Tanh", cell))
        after += [output, cell]
    joint = graph.op("Relu", graph.op("Add", "step", graph.affine(output, "decoder.decoder_projector.weight")))
    outputs = [graph.affine(joint, "joint.head.weight"), graph.op("Concat", *after, axis=-1)]
    graph.save(path, {"token": INT, "state": FLOAT, "step": FLOAT}, outputs)
