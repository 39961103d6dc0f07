"""A Hugging Face Whisper checkpoint to CTranslate2's format, with neither torch nor transformers."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from numpy.typing import NDArray
from safetensors import deserialize
from tokenizers import Tokenizer


def convert(source: Path, target: Path) -> None:
    """Writes float16 weights, which CTranslate2 quantises for the device as it loads them."""
    config = json.loads((source / "config.json").read_bytes())
    generation_file = source / "generation_config.json"
    generation = dict(config)
    if generation_file.exists():
        generation |= json.loads(generation_file.read_bytes())
    weights = _Weights(source)
    layers = config["decoder_layers"]
    heads = config["decoder_attention_heads"]
    spec = WhisperSpec(config["encoder_layers"], config["encoder_attention_heads"], layers, heads)

    weights.linear(spec.encoder.conv1, "encoder.conv1")
    weights.linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]
    for side in ("encoder", "decoder"):
        stack = getattr(spec, side)
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        weights.norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            _fill_layer(layer, weights, f"{side}.layers.{number}")

    known = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(known, key=known.__getitem__)
    timestamps = [f"<|{step / 50:.2f}|>" for step in range(config["vocab_size"] - len(tokens))]
    spec.register_vocabulary(tokens + timestamps)
    spec.config.suppress_ids = generation.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = generation.get("begin_suppress_tokens") or []
    spec.config.lang_ids = list(range(known["<|startoftranscript|>"] + 1, known["<|translate|>"]))
    upper_half = [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]
    spec.config.alignment_heads = generation.get("alignment_heads") or upper_half
    spec.validate()
    spec.optimize(quantization="float16")
    spec.save(str(target))
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copyfile(source / name, target / name)


def _fill_layer(layer: Any, weights: "_Weights", name: str) -> None:
    own = f"{name}.self_attn"
    weights.linear(layer.self_attention.linear[0], f"{own}.q_proj", f"{own}.k_proj", f"{own}.v_proj")
    weights.linear(layer.self_attention.linear[1], f"{own}.out_proj")
    weights.norm(layer.self_attention.layer_norm, f"{own}_layer_norm")
    if name.startswith("decoder"):
        cross = f"{name}.encoder_attn"
        weights.linear(layer.attention.linear[0], f"{cross}.q_proj")
        weights.linear(layer.attention.linear[1], f"{cross}.k_proj", f"{cross}.v_proj")
        weights.linear(layer.attention.linear[2], f"{cross}.out_proj")
        weights.norm(layer.attention.layer_norm, f"{cross}_layer_norm")
    weights.linear(layer.ffn.linear_0, f"{name}.fc1")
    weights.linear(layer.ffn.linear_1, f"{name}.fc2")
    weights.norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")


class _Weights(dict[str, NDArray[np.float16]]):
    def __init__(self, source: Path) -> None:
        for file in source.glob("model*.safetensors"):
            for name, tensor in deserialize(file.read_bytes()):
                if tensor["dtype"] == "BF16":  # numpy has no such type, but it is the top half of a float32.
                    values = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
                else:
                    values = np.frombuffer(tensor["data"], {"F32": "<f4", "F16": "<f2"}[tensor["dtype"]])
                self[name.removeprefix("model.")] = values.astype(np.float16).reshape(tensor["shape"])
        if not self:
            raise FileNotFoundError("it has no weights in safetensors or CTranslate2 format")

    def norm(self, spec: Any, name: str) -> None:
        spec.gamma = self[f"{name}.weight"]
        spec.beta = self[f"{name}.bias"]

    def linear(self, spec: Any, *names: str) -> None:
        """CTranslate2 fuses projections that share an input. Whisper's key projections have no bias."""
        matrices = [self[f"{name}.weight"] for name in names]
        biases = [
            self.get(f"{name}.bias", np.zeros(len(m), np.float16)) for name, m in zip(names, matrices, strict=True)
        ]
        spec.weight = np.concatenate(matrices)
        spec.bias = np.concatenate(biases)
