"""The CPU's engine beside the GPU's, which runs on a CPU too."""

from functools import cache

import numpy as np
import pytest

from app.speech import voice
from app.speech.hypotheses import HypothesisDecoder
from app.text.scripts import plain_terms
from tests.support import media
from tests.support.voice import listen

LANGUAGES = {"recipe": "en", "german": "de", "lighthouse": "en"}


def decoder_of(whisper):
    """The clips are encoded once, and decoded once for each beam size and prompt."""
    windows = [voice.windows(listen(media.sound(name)))[0] for name in LANGUAGES]
    encoded = whisper.encode([one.samples for one in windows], [max(5, one.seconds + 1) for one in windows])
    assert [max(one, key=one.get) for one in whisper.languages(encoded)] == list(LANGUAGES.values())

    @cache
    def decode(beam_size, names):
        return HypothesisDecoder(whisper, beam_size, ()).decode(encoded, windows, list(LANGUAGES.values()), names)

    return decode


@pytest.fixture(scope="module")
def by_onnx(onnx_whisper_of, base):
    return decoder_of(onnx_whisper_of(base))


@pytest.fixture(scope="module")
def by_ctranslate2(ctranslate2_whisper):
    return decoder_of(ctranslate2_whisper)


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
def test_both_engines_give_the_same_words_at_the_same_times(by_onnx, by_ctranslate2, beam_size, names):
    assert_agree(by_onnx(beam_size, names), by_ctranslate2(beam_size, names))
