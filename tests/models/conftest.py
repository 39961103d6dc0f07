"""Tests that load a model, or are slow by nature. They need no server, and share each model that they load."""

from dataclasses import replace
from functools import cache

import pytest

from app.speech.models import get_model
from app.speech.transcriber import Transcriber
from app.speech.whisper import Whisper
from tests.support.servers import CACHE


@pytest.fixture(scope="package")
def transcriber_of():
    get_model("small", CACHE)  # Parakeet passes some windows on to it.
    load = cache(lambda model: Transcriber(model, 3, ()))
    yield load
    load.cache_clear()


@pytest.fixture(scope="package")
def onnx_whisper_of():
    load = cache(lambda model: Whisper(model, for_transcription=True))
    yield load
    load.cache_clear()


@pytest.fixture(scope="package")
def ctranslate2_whisper():
    """It does its own rounding."""
    return Whisper(get_model("base", CACHE))


@pytest.fixture(scope="module")
def base(rounding):
    return replace(get_model("base", CACHE), greatest_weight=rounding)
