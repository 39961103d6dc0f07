"""Builds an int8 ONNX graph from a model's weights, without torch."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import InferenceSession, OrtValue, SessionOptions

# Without VNNI, x86 adds two products of a byte and a weight in 16 bits, which a greater weight could overflow.
SAFE_WEIGHT, FULL_WEIGHT = 64, 127
FLOAT, INT, BYTE, SIGNED_BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8, TensorProto.INT8
_ROUNDED_AT_ONCE = 256
_LARGE_BYTES = 1024
Array = NDArray[Any]


class Graph:
    """A value in the graph is known by its name."""

    def __init__(self, greatest_weight: int = SAFE_WEIGHT) -> None:
        self.greatest_weight = greatest_weight
        # Unsigned weights are slower, but never overflow, so any processor can run either rounding.
        is_safe = greatest_weight <= SAFE_WEIGHT or greatest_weight <= greatest_weight_here()
        self.zero: np.integer = np.int8(0) if is_safe else np.uint8(128)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, Array] = {}

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """An input that is not a name becomes a constant."""
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> list[str]:
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        outputs = [f"value{len(self._nodes)}.{number}" for number in range(count)]
        self._nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(value, np.float32 if isinstance(value, float) else None, order="C")
        return name

    def peaks(self, rows: str) -> str:
        return self.op("Max", self.op("ReduceMax", self.op("Abs", rows), axes=[-1]), 1e-9)

    def product(self, rows: str, weight: Array, times: float = 1) -> str:
        """Each row is scaled by itself, since onnxruntime rounds all of them on the scale of the largest."""
        rounded, scales = _rounded(weight.reshape(len(weight), -1), self.greatest_weight)
        peaks = self.peaks(rows)
        levelled = self.op("Div", rows, peaks)
        if self.zero:
            rounded = rounded.view(np.uint8) ^ self.zero
        zeros = [np.full(len(scales), self.zero)] if self.zero else []
        product = self.op("DynamicQuantizeMatMul", levelled, rounded, scales * times, *zeros, domain="com.microsoft")
        return self.op("Mul", product, peaks)

    def columns(self, rows: str, count: int) -> list[str]:
        return self.op_with_outputs(count, "Split", rows, axis=-1)

    def _model(self, inputs: Mapping[str, int], outputs: list[str]) -> onnx.ModelProto:
        ins = [helper.make_tensor_value_info(name, kind, None) for name, kind in inputs.items()]
        graph = helper.make_graph(self._nodes, "graph", ins, list(map(helper.make_empty_tensor_value_info, outputs)))
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)

    def save(self, path: Path, inputs: Mapping[str, int], outputs: list[str]) -> None:
        model = self._model(inputs, outputs)
        while self._constants:  # One at a time, so that they are not held twice.
            name, constant = self._constants.popitem()
            model.graph.initializer.append(numpy_helper.from_array(constant, name))
        # Weights in a file of their own are not held twice while they load.
        onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")

    def session(self, inputs: Mapping[str, int], outputs: list[str]) -> InferenceSession:
        """Weights go beside the model, since a session keeps its model's bytes."""
        model, beside = self._model(inputs, outputs), {}
        while self._constants:
            name, constant = self._constants.popitem()
            if constant.nbytes < _LARGE_BYTES:
                model.graph.initializer.append(numpy_helper.from_array(constant, name))
                continue
            kind = helper.np_dtype_to_tensor_dtype(constant.dtype)
            stub = TensorProto(name=name, data_type=kind, dims=constant.shape, data_location=TensorProto.EXTERNAL)
            stub.external_data.add(key="location", value="beside")
            model.graph.initializer.append(stub)
            beside[name] = OrtValue.ortvalue_from_numpy(constant)
        return open_session(model.SerializeToString(), beside)


@cache
def greatest_weight_here() -> int:
    """For a graph that runs only on this processor."""
    graph = Graph()
    product = graph.op("MatMulInteger", "rows", np.full((64, 64), 127, np.int8))
    (sums,) = graph.session({"rows": BYTE}, [product]).run(None, {"rows": np.full((8, 64), 255, np.uint8)})
    return FULL_WEIGHT if (sums == 64 * 255 * 127).all() else SAFE_WEIGHT


def _rounded(weight: Array, greatest: int) -> tuple[Array, Array]:
    """Transposed, with a scale for each output. A few at a time, so that they stay in the processor's cache."""
    rounded, scales = np.empty(weight.shape[::-1], np.int8), np.empty(len(weight), np.float32)
    for at in range(0, len(weight), _ROUNDED_AT_ONCE):
        few = slice(at, at + _ROUNDED_AT_ONCE)
        rows = weight[few].astype(np.float32)
        scales[few] = np.maximum(np.abs(rows).max(axis=1), 1e-9) / greatest
        rounded[:, few] = np.rint(rows / scales[few, None]).astype(np.int8).T
    return rounded, scales


def open_session(model: Path | bytes, weights: Mapping[str, OrtValue] | None = None) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = 1  # Two processes of one thread do nearly twice the work of one with two.
    options.enable_mem_pattern = False  # It plans anew for each length of input, and keeps every plan.
    if weights:
        options.add_external_initializers(list(weights), list(weights.values()))
    return InferenceSession(model, options, ["CPUExecutionProvider"])
