"""The CPU's engine beside the GPU's, which runs on a CPU too."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from ctranslate2.specs.common_spec import LinearSpec
from ctranslate2.specs.model_spec import ModelSpec

from app.speech import voice
from app.speech.drafts import Drafter
from app.speech.models import get_model
from app.speech.whisper import Whisper, for_transcription
from app.speech.whisper.alignment import cheapest_path
from app.speech.whisper.stored import StoredWeights
from app.text.scripts import plain_terms
from tests.support import media
from tests.support.servers import CACHE
from tests.support.voice import listen

LANGUAGES = {"recipe": "en", "german": "de", "lighthouse": "en"}


@pytest.fixture(scope="module")
def base(rounding):
    return replace(get_model("base", CACHE), greatest_weight=rounding)


def drafts(whisper, beam_size=3, names=()):
    windows = [voice.windows(listen(media.sound(name)))[0] for name in LANGUAGES]
    encoded = whisper.encode([one.samples for one in windows], [max(5, one.seconds + 1) for one in windows])
    assert [max(one, key=one.get) for one in whisper.languages(encoded)] == list(LANGUAGES.values())
    return Drafter(whisper, beam_size, ()).draft(encoded, windows, list(LANGUAGES.values()), names)


def assert_agree(ours, theirs):
    """Each engine rounds in its own way, so a word that the model doubts can fall either way."""
    for one, other in zip(ours, theirs, strict=True):
        assert len(one.words) == len(other.words)
        for word, same in zip(one.words, other.words, strict=True):
            assert plain_terms(word.text) == plain_terms(same.text) or max(word.confidence, same.confidence) < 0.8
        apart_ms = [abs(a.start_ms - b.start_ms) for a, b in zip(one.words, other.words, strict=True)]
        assert np.median(apart_ms) <= 20
        assert max(apart_ms) <= 300
        assert one.score == pytest.approx(other.score, abs=0.1)


@pytest.mark.parametrize(("beam_size", "names"), [(3, ()), (1, ()), (5, ("Ada Lovelace", "Kyiv"))])
def test_both_engines_give_the_same_words_at_the_same_times(base, beam_size, names):
    assert_agree(drafts(Whisper(base, for_transcription), beam_size, names), drafts(Whisper(base), beam_size, names))


@pytest.mark.parametrize("quantization", ["float32", "float16", "int8", "int8_float16", "int16"])
def test_weights_are_read_however_ctranslate2_stored_them(tmp_path, quantization):
    weight = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)
    spec = TwoLayers(weight)
    spec.validate()
    spec.optimize(quantization)
    spec.save(str(tmp_path))

    stored = StoredWeights(tmp_path / "model.bin")

    for name in ("first/weight", "same/weight"):
        assert stored.get(name) == pytest.approx(weight, abs=0.02)
        assert stored.get(name, np.array([[4, 1]])) == pytest.approx(weight[np.array([[4, 1]])], abs=0.02)


class TwoLayers(ModelSpec):
    name = "TwoLayers"

    def __init__(self, weight):
        super().__init__()
        self.first, self.same = LinearSpec(), LinearSpec()
        self.first.weight, self.same.weight = weight.copy(), weight.copy()


@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (4, 9), (9, 4), (12, 40)])
def test_time_warping_finds_the_cheapest_of_all_paths(shape):
    costs = np.random.default_rng(shape).normal(size=shape)

    @cache
    def best(row, column):
        """The cost of getting there, and the column at which each row was entered."""
        ways = [best(row, column - 1)] if column else []
        for before in {column, max(0, column - 1)} if row else ():
            cost, starts = best(row - 1, before)
            ways.append((cost, (*starts, column)))
        cost, starts = min(ways, default=(0, (0,)))
        return cost + costs[row, column], starts

    assert cheapest_path(costs) == list(best(shape[0] - 1, shape[1] - 1)[1])
