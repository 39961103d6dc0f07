import pickle

import pytest

from app.meaning.embedder import Embedder, get_model, numbers_of
from app.settings import load_settings
from tests.support.servers import CACHE
from tests.unit.test_meaning import SENTENCE, directions


@pytest.fixture(scope="module")
def embedder():
    return Embedder(pickle.loads(pickle.dumps(get_model(load_settings().meaning.model, CACHE))))


def test_a_query_is_nearest_to_the_passage_that_means_it_in_any_language(embedder):
    passages = ["I never took a bribe.", "Un avion s'est écrasé près de Lyon ce matin.", "明天北京会下大雨。", SENTENCE]
    queries = ["corruption", "plane crash", "weather forecast", "Brücke für Lastwagen gesperrt"]

    scores = directions(embedder, queries) @ directions(embedder, passages).T

    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_any_text_gets_a_signed_byte_for_each_dimension(embedder):
    for vector in embedder.embed(["", "\0", "bridge " * 100_000]):
        assert len(vector) == get_model(load_settings().meaning.model, CACHE).dimensions == 384
        assert max(map(abs, numbers_of(vector))) == 127
