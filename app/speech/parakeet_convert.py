"""Parakeet TDT's checkpoint to two int8 ONNX graphs, without torch: the encoder, and one step of the decoder."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits, which a greater weight could overflow.
_GREATEST_WEIGHT = 64
_FLOAT, _INT = TensorProto.FLOAT, TensorProto.INT64
Array = NDArray[Any]


class _Graph:
    """A value in the graph is known by its name."""

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint = checkpoint
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def weight(self, name: str) -> Array:
        with safe_open(self._checkpoint, "numpy") as file:  # Each time, so that the file is never resident as a whole.
            return np.asarray(file.get_tensor(name), np.float32)

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> str:
        """An input that is not a name becomes a constant."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def linear(self, rows: str, name: str, times: float = 1) -> str:
        """Each row is scaled by itself, since onnxruntime rounds all of them on the scale of the largest."""
        weight = self.weight(name)
        weight = weight.reshape(len(weight), -1)
        scales = np.maximum(np.abs(weight).max(axis=1), 1e-9) / _GREATEST_WEIGHT
        rounded = np.rint(weight / scales[:, None]).astype(np.int8).T
        peaks = self.op("Max", self.op("ReduceMax", self.op("Abs", rows), axes=[-1]), 1e-9)
        levelled = self.op("Div", rows, peaks)
        product = self.op("DynamicQuantizeMatMul", levelled, rounded, scales * times, domain="com.microsoft")
        return self.op("Mul", product, peaks)

    def affine(self, rows: str, name: str) -> str:
        return self.op("Add", self.linear(rows, name), self.weight(name.replace("weight", "bias")))

    def norm(self, rows: str, name: str) -> str:
        return self.op("LayerNormalization", rows, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"))

    def silu(self, rows: str) -> str:
        return self.op("Mul", rows, self.op("Sigmoid", rows))

    def columns(self, rows: str, width: int, count: int) -> list[str]:
        return [self.op("Slice", rows, [at * width], [(at + 1) * width], [-1]) for at in range(count)]

    def save(self, path: Path, inputs: Mapping[str, int], outputs: list[str]) -> None:
        ins = [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()]
        outs = [helper.make_tensor_value_info(name, _FLOAT, None) for name in outputs]
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(
            helper.make_graph(self._nodes, path.stem, ins, outs), opset_imports=opsets, ir_version=8
        )
        while self._constants:  # One at a time, so that they are not held twice.
            model.graph.initializer.append(self._constants.pop())
        # Weights in a file of their own are not held twice while they load.
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")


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
    inputs = {"features": _FLOAT, "distances": _FLOAT, "distance_of_pair": _INT}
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
    signal, gate = graph.columns(doubled, channels, 2)
    gated = graph.op("Mul", signal, graph.op("Sigmoid", gate))
    # As an image of one row, since onnxruntime's fast depthwise kernels are for two dimensions.
    image = graph.op("Reshape", graph.op("Transpose", gated), [1, channels, 1, -1])
    image = graph.op("Conv", image, kernels, bias, group=channels, pads=[0, size // 2] * 2)
    steps = graph.op("Transpose", graph.op("Reshape", image, [channels, -1]))
    return graph.linear(graph.silu(steps), f"{layer}.conv.pointwise_conv2.weight")


def _save_decoder(graph: _Graph, config: dict[str, Any], path: Path) -> None:
    """From the last token, the LSTM's state before it and a step of sound: the next scores, and the state after it."""
    width, layers = config["decoder_hidden_size"], config["num_decoder_layers"]
    before, after = graph.columns("state", width, 2 * layers), []
    output = graph.op("Gather", graph.weight("decoder.embedding.weight"), "token")
    for layer in range(layers):
        from_input = graph.affine(output, f"decoder.lstm.weight_ih_l{layer}")
        from_state = graph.affine(before[2 * layer], f"decoder.lstm.weight_hh_l{layer}")
        admit, keep, news, emit = graph.columns(graph.op("Add", from_input, from_state), width, 4)
        kept = graph.op("Mul", graph.op("Sigmoid", keep), before[2 * layer + 1])
        cell = graph.op("Add", kept, graph.op("Mul", graph.op("Sigmoid", admit), graph.op("Tanh", news)))
        output = graph.op("Mul", graph.op("Sigmoid", emit), graph.op("Tanh", cell))
        after += [output, cell]
    joint = graph.op("Relu", graph.op("Add", "step", graph.affine(output, "decoder.decoder_projector.weight")))
    outputs = [graph.affine(joint, "joint.head.weight"), graph.op("Concat", *after, axis=-1)]
    graph.save(path, {"token": _INT, "state": _FLOAT, "step": _FLOAT}, outputs)
