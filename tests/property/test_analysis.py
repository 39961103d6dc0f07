"""Whatever is said, analysis keeps every word, and a quote of it finds it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from app.search.answers.moments import Moments
from app.search.index.document import Document
from app.search.index.speech import pack
from app.search.query.parser import parse
from app.search.query.syntax import QueryError
from tests.support import forms, messages

PIECES = sorted({word for text in forms.SAME.values() for word in text.split()} - {"|"})
text = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map(" ".join)
language = st.sampled_from([*forms.SAME, "zh"])


@settings(max_examples=600)
@given(text, language)
def test_any_text_in_quotes_finds_a_transcript_that_says_just_that(said, language):
    said = "".join(character for character in said if character not in '|"“”„‟«»「」『』＂″')
    document = Document(
        id="v", language=language, **{k: v for k, v in pack(messages.words(said), language).items() if v}
    )
    try:
        query = parse(f'"{said}"')
    except QueryError as error:
        assert "no letters" in str(error)
    else:
        assert Moments(query, document, "").first()
