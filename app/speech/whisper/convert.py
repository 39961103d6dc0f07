"""A Hugging Face Whisper checkpoint to CTranslate2's format, with neither torch nor transformers."""

import json
import shutil
from pathlib import Path
from typing import Any

from ctranslate2.specs import WhisperSpec
from tokenizers import Tokenizer

from app.adapters.weights import Weights


def convert(source: Path, target: Path) -> None:
    """Writes float16 weights, which CTranslate2 quantises for the device as it loads them."""
    config = json.loads((source / "config.json").read_bytes())
    generation_file = source / "generation_config.json"
    generation = dict(config)
    if generation_file.exists():
        generation |= json.loads(generation_file.read_bytes())
    weights = Weights(source, "model.")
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


def _fill_layer(layer: Any, weights: Weights, name: str) -> None:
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
