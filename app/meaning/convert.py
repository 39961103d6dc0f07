"""A checkpoint of BERT or RoBERTa to CTranslate2's format: a sentence model, or a classifier of tokens."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs
from tokenizers import BertWordPieceTokenizer, Tokenizer

from app.adapters.weights import Weights

_PREFIXES = {"bert": "bert.", "roberta": "roberta.", "xlm-roberta": "roberta."}
_STEPS = {"Transformer", "Pooling", "Normalize"}
_POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "first"}


def convert_sentence_model(source: Path, target: Path) -> dict[str, Any]:
    """Returns what else is needed to use it."""
    pooling = _pooling(source)
    config, _ = _convert_encoder(source, target)
    return {"dimensions": config["hidden_size"], "pooling": pooling}


def convert_classifier(source: Path, target: Path) -> dict[str, Any]:
    """Returns its last layer, which CTranslate2 does not run, and the label of each row."""
    config, weights = _convert_encoder(source, target)
    if "classifier.weight" not in weights:
        raise ValueError("it does not classify tokens")
    labels = [config["id2label"][str(row)] for row in range(len(config["id2label"]))]
    return {"labels": np.array(labels), "weight": weights["classifier.weight"], "bias": weights["classifier.bias"]}


def _convert_encoder(source: Path, target: Path) -> tuple[dict[str, Any], Weights]:
    """Writes int8 weights and the tokenizer."""
    config = json.loads((source / "config.json").read_bytes())
    kind = config.get("model_type")
    if kind not in _PREFIXES or config["hidden_act"] != "gelu":
        raise ValueError(f"it is {kind}, and not a plain BERT, RoBERTa or XLM-RoBERTa")
    weights = Weights(source, _PREFIXES[kind])
    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = weights["embeddings.word_embeddings.weight"]
    first_position = 0 if kind == "bert" else config["pad_token_id"] + 1
    positions = weights["embeddings.position_embeddings.weight"][first_position:]
    # One text at a time has one token type, so that type's embedding can be added once and for all.
    encoder.position_encodings.encodings = positions + weights["embeddings.token_type_embeddings.weight"][0]
    weights.norm(encoder.layernorm_embedding, "embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        _fill_layer(layer, weights, f"encoder.layer.{number}")

    spec = specs.TransformerEncoderModelSpec(encoder)
    spec.config.layer_norm_epsilon = config["layer_norm_eps"]
    spec.config.unk_token = "0"
    spec.register_vocabulary([str(number) for number in range(config["vocab_size"])])  # It is only given numbers.
    spec.validate()
    spec.optimize(quantization="int8_float32")
    spec.save(str(target))

    tokenizer = _tokenizer(source)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_json(source / "sentence_bert_config.json", {}).get("max_seq_length") or len(positions))
    tokenizer.save(str(target / "tokenizer.json"), pretty=False)
    return config, weights


def _tokenizer(source: Path) -> Any:
    """Older checkpoints of BERT have only a list of tokens."""
    if (source / "tokenizer.json").exists():
        return Tokenizer.from_file(str(source / "tokenizer.json"))
    is_uncased = _json(source / "tokenizer_config.json", {}).get("do_lower_case", True)
    return BertWordPieceTokenizer(str(source / "vocab.txt"), lowercase=is_uncased)


def _pooling(source: Path) -> str:
    steps = {step["type"].rpartition(".")[2] for step in _json(source / "modules.json", [])}
    if steps - _STEPS:
        raise ValueError(f"its {min(steps - _STEPS)} step is not supported")
    config = _json(source / "1_Pooling" / "config.json", {"pooling_mode_mean_tokens": True})
    modes = [name for name, is_on in config.items() if name.startswith("pooling_mode_") and is_on]
    if len(modes) != 1 or modes[0] not in _POOLINGS:
        raise ValueError("its vector is neither the mean of its tokens nor its first token")
    return _POOLINGS[modes[0]]


def _json(file: Path, default: Any) -> Any:
    return json.loads(file.read_bytes()) if file.exists() else default


def _fill_layer(layer: Any, weights: Weights, name: str) -> None:
    own = f"{name}.attention.self"
    weights.linear(layer.self_attention.linear[0], f"{own}.query", f"{own}.key", f"{own}.value")
    weights.linear(layer.self_attention.linear[1], f"{name}.attention.output.dense")
    weights.norm(layer.self_attention.layer_norm, f"{name}.attention.output.LayerNorm")
    weights.linear(layer.ffn.linear_0, f"{name}.intermediate.dense")
    weights.linear(layer.ffn.linear_1, f"{name}.output.dense")
    weights.norm(layer.ffn.layer_norm, f"{name}.output.LayerNorm")
