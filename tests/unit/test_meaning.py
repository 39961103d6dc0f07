import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from app.errors import UserError
from app.meaning.embedder import Embedder, get_model, numbers_of
from app.meaning.passages import passages_of
from app.models.messages import Word

SENTENCE = "The council voted on Tuesday to close the old harbour bridge to lorries until the spring."


def words_of(texts, start_ms=0):
    return [
        Word(text=text, start_ms=start_ms + 400 * at, end_ms=start_ms + 400 * (at + 1), confidence=1)
        for at, text in enumerate(texts)
    ]


def spaced(text, start_ms=0):
    return words_of([f" {word}" for word in text.split()], start_ms)


def directions(embedder, texts):
    vectors = np.array([numbers_of(vector) for vector in embedder.embed(texts)], float)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_passages_are_whole_sentences_that_follow_one_another():
    passages = passages_of(spaced(" ".join([SENTENCE] * 6)))

    assert [(one.start_ms, one.end_ms) for one in passages] == [(0, 12_800), (12_800, 25_600), (25_600, 38_400)]
    assert {one.text for one in passages} == {f"{SENTENCE} {SENTENCE}"}


@pytest.mark.parametrize(
    "words",
    [
        spaced("Yes, truly. " * 75),
        spaced("words " * 150),
        words_of("市议会周二投票决定关闭旧港口大桥。" * 17),
        words_of(["สภา", "ลงมติ", "ปิด", "สะพาน", "ท่าเรือ"] * 35),
    ],
    ids=["short sentences", "no punctuation", "Chinese", "Thai"],
)
def test_a_minute_of_any_speech_is_a_few_passages_that_lose_no_word(words):
    passages = passages_of(words)

    assert 3 <= len(passages) <= 5
    assert "".join(one.text for one in passages).replace(" ", "") == "".join(word.text.strip() for word in words)


def test_no_passage_spans_a_long_pause():
    passages = passages_of(spaced("Good evening") + spaced("and goodbye", start_ms=60_000))

    assert [(one.start_ms, one.text) for one in passages] == [(0, "Good evening"), (60_000, "and goodbye")]


def test_a_transcript_that_says_nothing_has_no_passages():
    assert passages_of([]) == passages_of(spaced("♪ … ♪")) == []


def checkpoint(folder, kind="bert", pooling="mean_tokens", steps=("Transformer", "Pooling"), side=32):
    """One layer that adds nothing, so that a token's state is the sum of its embeddings, normalised."""
    chance = np.random.default_rng(0)
    shapes = {"word": 3, "position": 8, "token_type": 2}
    weights = {
        f"embeddings.{name}_embeddings.weight": chance.normal(size=(rows, side)) for name, rows in shapes.items()
    }
    layer = "encoder.layer.0"
    for name in ("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense", "intermediate.dense", "output.dense"):  # fmt: skip
        weights[f"{layer}.{name}.weight"] = np.zeros((side, side))
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        weights |= {f"{name}.LayerNorm.weight": np.ones(side), f"{name}.LayerNorm.bias": np.zeros(side)}
    (folder / "1_Pooling").mkdir(parents=True)
    save_file({name: values.astype(np.float32) for name, values in weights.items()}, folder / "model.safetensors")
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "old": 1, "bridge": 2}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_type": kind, "hidden_act": "gelu", "hidden_size": side, "layer_norm_eps": 1e-12, "vocab_size": 3}
    config |= {"num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 1}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "modules.json").write_text(json.dumps([{"type": f"models.{step}"} for step in steps]))
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    return [weights[f"embeddings.{name}_embeddings.weight"] for name in shapes]


@pytest.mark.parametrize(("kind", "first_position", "pooling", "tokens"), [("bert", 0, "mean_tokens", 2), ("xlm-roberta", 2, "cls_token", 1)])  # fmt: skip
def test_a_model_in_a_folder_gives_the_vector_that_its_weights_do(tmp_path, kind, first_position, pooling, tokens):
    words, positions, types = checkpoint(tmp_path / "mine", kind, pooling)
    states = words[[1, 2]] + positions[first_position : first_position + 2] + types[0]
    expected = ((states - states.mean(axis=1, keepdims=True)) / states.std(axis=1, keepdims=True))[:tokens].mean(axis=0)

    embedder = Embedder(get_model(str(tmp_path / "mine"), tmp_path))

    direction = directions(embedder, ["old bridge", "old " * 50])[0][: len(expected)]  # The index pads it.
    assert direction @ expected / np.linalg.norm(expected) > 0.999


@pytest.mark.parametrize(
    ("unlike", "reason"),
    [
        ({"kind": "mpnet"}, "it is mpnet"),
        ({"pooling": "max_tokens"}, "neither the mean"),
        ({"steps": ["Dense"]}, "Dense step"),
        ({"side": 512}, "512 dimensions, and the index holds 384"),
    ],
)
def test_a_model_that_would_give_wrong_vectors_is_refused(tmp_path, unlike, reason):
    checkpoint(tmp_path / "mine", **unlike)

    with pytest.raises(UserError, match=reason):
        get_model(str(tmp_path / "mine"), tmp_path)


def test_a_converted_model_of_another_kind_is_refused(tmp_path):
    (tmp_path / "model.bin").touch()

    with pytest.raises(UserError, match="not a sentence model"):
        get_model(str(tmp_path), tmp_path)
