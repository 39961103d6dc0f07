"""Whisper as three int8 graphs: the encoder, what the decoder attends to, and one step of the decoder."""

from collections.abc import Iterator, Sequence

import numpy as np
from onnxruntime import InferenceSession

from app.speech.graph import BYTE, FLOAT, INT, SIGNED_BYTE, Graph
from app.speech.whisper.stored import StoredWeights

# What each layer of the decoder holds of a window. Every token reads all of it, which in floats is most of its cost.
SOUND = {"keys": BYTE, "key_scales": FLOAT, "values": SIGNED_BYTE, "value_scales": FLOAT, "mean_value": FLOAT}
PAST = ("past_keys", "past_values")
_ZERO_BYTE = np.uint8(128)


class _Graph(Graph):
    def __init__(self, weights: StoredWeights, greatest_weight: int) -> None:
        super().__init__(greatest_weight)
        self.weights = weights
        self.heads = int(weights.get("encoder/num_heads"))
        self.head_width = weights.shape("encoder/conv1/weight")[0] // self.heads

    def layers(self, side: str) -> Iterator[str]:
        return (f"{side}/layer_{number}" for number in range(layer_count(self.weights, side)))

    def affine(self, rows: str, name: str) -> str:
        return self.op("Add", self.product(rows, self.weights.get(f"{name}/weight")), self.weights.get(f"{name}/bias"))

    def norm(self, rows: str, name: str) -> str:
        gamma, beta = (self.weights.get(f"{name}/layer_norm/{part}") for part in ("gamma", "beta"))
        return self.op("LayerNormalization", rows, gamma, beta)

    def gelu(self, rows: str) -> str:
        return self.op("Gelu", rows, domain="com.microsoft")

    def feed_forward(self, rows: str, layer: str) -> str:
        wide = self.affine(self.norm(rows, f"{layer}/ffn"), f"{layer}/ffn/linear_0")
        return self.op("Add", rows, self.affine(self.gelu(wide), f"{layer}/ffn/linear_1"))

    def queries_keys_values(self, rows: str, layer: str) -> list[str]:
        name = f"{layer}/self_attention"
        return self.columns(self.affine(self.norm(rows, name), f"{name}/linear_0"), 3)

    def by_head(self, rows: str) -> str:
        return self.op("Transpose", self.op("Reshape", rows, [0, 0, self.heads, -1]), perm=[0, 2, 1, 3])

    def joined(self, by_head: str) -> str:
        return self.op("Reshape", self.op("Transpose", by_head, perm=[0, 2, 1, 3]), [0, 0, -1])

    def flipped(self, by_head: str) -> str:
        return self.op("Transpose", by_head, perm=[0, 1, 3, 2])

    def rounded(self, rows: str, greatest: float, zero: np.integer) -> tuple[str, str]:
        """As bytes, and a scale for each row."""
        scales = self.op("Div", self.peaks(rows), float(greatest))
        return self.op("QuantizeLinear", self.op("Div", rows, scales), 1.0, zero), scales

    def as_weights(self, rows: str) -> tuple[str, str]:
        return self.rounded(rows, self.greatest_weight, self.zero)


def layer_count(weights: StoredWeights, side: str) -> int:
    count = 0
    while f"{side}/layer_{count}/ffn/linear_0/weight" in weights:
        count += 1
    return count


def encoder(weights: StoredWeights, greatest_weight: int) -> InferenceSession:
    """From one window's spectrogram, and a position for each step."""
    graph, steps = _Graph(weights, greatest_weight), "spectrogram"
    for stride in (1, 2):
        kernels, bias = (weights.get(f"encoder/conv{stride}/{part}") for part in ("weight", "bias"))
        steps = graph.gelu(graph.op("Conv", steps, kernels, bias, strides=[stride], pads=[1, 1]))
    steps = graph.op("Add", graph.op("Transpose", steps, perm=[0, 2, 1]), "positions")
    for layer in graph.layers("encoder"):
        three = graph.queries_keys_values(steps, layer)
        attended = graph.op("MultiHeadAttention", *three, domain="com.microsoft", num_heads=graph.heads)
        steps = graph.op("Add", steps, graph.affine(attended, f"{layer}/self_attention/linear_1"))
        steps = graph.feed_forward(steps, layer)
    return graph.session({"spectrogram": FLOAT, "positions": FLOAT}, [graph.norm(steps, "encoder")])


def sound(weights: StoredWeights, greatest_weight: int) -> InferenceSession:
    """From the mean of one window's steps, and then how each differs from it, to each layer's SOUND.

    The differences lose less by rounding. The mean key is not needed, since it changes no softmax.
    """
    graph, outputs = _Graph(weights, greatest_weight), []
    for layer in graph.layers("decoder"):
        name = f"{layer}/attention/linear_1"
        both = graph.product("steps", weights.get(f"{name}/weight"))
        mean, differences = graph.op_with_outputs(2, "Split", both, "sizes", axis=1)
        _, mean_value = graph.columns(graph.op("Add", mean, weights.get(f"{name}/bias")), 2)
        keys, values = map(graph.by_head, graph.columns(differences, 2))
        outputs += [*graph.rounded(keys, 127, _ZERO_BYTE), *graph.as_weights(values), graph.by_head(mean_value)]
    return graph.session({"steps": FLOAT, "sizes": INT}, outputs)


def step(weights: StoredWeights, greatest_weight: int, alignment_heads: Sequence[Sequence[int]]) -> InferenceSession:
    """From a few tokens for each window, which are its prompt or the latest of each beam.

    For those that are `asked` about, it gives the logits, the likeliest next tokens' log probabilities and IDs, and
    where the alignment heads attend. Then it gives each layer's keys and values for all of them.
    """
    graph, tokens, attention, new = _Graph(weights, greatest_weight), "tokens", [], []
    inputs = {"tokens": FLOAT, "unseen": FLOAT, "padding": FLOAT, "asked": INT, "suppressed": FLOAT, "count": INT}
    held = SOUND | {"values": BYTE if graph.zero else SIGNED_BYTE} | dict.fromkeys(PAST, FLOAT)
    for number, layer in enumerate(graph.layers("decoder")):
        inputs |= {f"{name}{number}": kind for name, kind in held.items()}
        tokens, keys, values = _attend_to_tokens(graph, tokens, layer, number)
        tokens, shares = _attend_to_sound(graph, tokens, layer, number)
        tokens = graph.feed_forward(tokens, layer)
        new += [keys, values]
        if heads := [head for at, head in alignment_heads if at == number]:
            attention.append(graph.op("Gather", graph.op("Gather", shares, heads, axis=1), "asked", axis=2))
    asked = graph.norm(graph.op("Gather", tokens, "asked", axis=1), "decoder")
    logits = graph.product(asked, weights.get("decoder/projection/weight"))
    best = graph.op_with_outputs(2, "TopK", graph.op("LogSoftmax", graph.op("Add", logits, "suppressed")), "count")
    return graph.session(inputs, [logits, *best, graph.op("Concat", *attention, axis=1), *new])


def _attend_to_tokens(graph: _Graph, tokens: str, layer: str, number: int) -> tuple[str, str, str]:
    queries, keys, values = map(graph.by_head, graph.queries_keys_values(tokens, layer))
    all_keys = graph.op("Concat", f"past_keys{number}", keys, axis=2)
    all_values = graph.op("Concat", f"past_values{number}", values, axis=2)
    scores = graph.op("Mul", graph.op("MatMul", queries, graph.flipped(all_keys)), graph.head_width**-0.5)
    attended = graph.op("MatMul", graph.op("Softmax", graph.op("Add", scores, "unseen")), all_values)
    change = graph.affine(graph.joined(attended), f"{layer}/self_attention/linear_1")
    return graph.op("Add", tokens, change), keys, values


def _attend_to_sound(graph: _Graph, tokens: str, layer: str, number: int) -> tuple[str, str]:
    """The keys are the left operand and the values the right, since onnxruntime is quickest on them that way round."""
    queries = graph.by_head(graph.affine(graph.norm(tokens, f"{layer}/attention"), f"{layer}/attention/linear_0"))
    queries, scales = graph.as_weights(graph.op("Mul", queries, graph.head_width**-0.5))
    scores = graph.op("MatMulInteger", f"keys{number}", graph.flipped(queries), _ZERO_BYTE, graph.zero)
    scores = graph.op("Mul", graph.op("Cast", graph.flipped(scores), to=FLOAT), scales)
    scores = graph.op("Mul", scores, graph.flipped(f"key_scales{number}"))
    shares = graph.op("Softmax", graph.op("Add", scores, "padding"))
    rounded, scales = graph.rounded(graph.op("Mul", shares, graph.flipped(f"value_scales{number}")), 255, np.uint8(0))
    sums = graph.op("MatMulInteger", rounded, f"values{number}", "", graph.zero)
    attended = graph.op("Mul", graph.op("Cast", sums, to=FLOAT), scales)
    attended = graph.joined(graph.op("Add", attended, f"mean_value{number}"))
    return graph.op("Add", tokens, graph.affine(attended, f"{layer}/attention/linear_2")), shares
