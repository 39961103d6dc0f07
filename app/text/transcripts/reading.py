"""A transcript file, in any of its formats, to words with times."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from app.models.languages import known_language
from app.models.messages import Cue, Word
from app.models.subtitles import WORDS
from app.text import lexicon
from app.text.numerals import is_number_word
from app.text.scripts import pieces_of
from app.text.transcripts.captions import runs_on, spoken_cues, spread, unusable
from app.text.transcripts.formats import ass, json_layouts, subrip, ttml
from app.text.transcripts.formats.pieces import MAX_CHARACTERS, MAX_WORDS, TOO_LONG, Piece

# Subscribers' readers need a number, so 1 stands for none, and a file's own 1 is stored as just under it.
NO_CONFIDENCE, _SUREST = 1, 0.9999
_WORDS_FOR_LANGUAGE = 2000
_COMMON_WORDS = {name: lexicon.FUNCTION_WORDS[name] | set(more) for name, more in lexicon.table("common_words").items()}
# Each of whisper.cpp's tokens may hold only part of a character. A segment's text comes after its times, not before.
_CPP_TOKEN = re.compile(rb'\{\s*"text": "[^"\n]*')
_STATED_LANGUAGE = re.compile(r'(?:"language"\s*:\s*|xml:lang=)"([\w-]{2,12})"')


def _pieces(data: bytes) -> list[Piece]:
    """The format is told by the content, since an API call gives no name."""
    text = re.sub(r"\r*\n|\r", "\n", decoded(data))
    if ass.is_ass(text):
        blocks = ass.read_blocks(text)
    elif text.lstrip().startswith(("{", "[")):
        return json_layouts.read_pieces(text)
    elif text.lstrip().startswith("<"):
        blocks = ttml.read_blocks(text)
    else:
        blocks = subrip.read_blocks(text)
    return list(map(Piece, spoken_cues(blocks)))


def read_cues(data: bytes) -> list[Cue]:
    return [piece.cue for piece in _pieces(data)]


def _words(pieces: list[Piece]) -> Iterator[Word]:
    before = ""
    for piece in pieces:
        is_joined = runs_on(before, piece.cue.text) if piece.joined is None else piece.joined
        confidence = NO_CONFIDENCE if piece.confidence is None else min(piece.confidence, _SUREST)
        for number, word in enumerate(spread(piece.cue, confidence)):
            changes: dict[str, object] = {"text": word.text.lstrip()} if is_joined and not number else {}
            changes |= {"estimated": True} if piece.estimated else {}
            yield word.model_copy(update=changes) if changes else word
        before = piece.cue.text


def read_words(data: bytes) -> list[Word]:
    """Raises PermanentError, naming the line where it can."""
    words = list(islice(_words(_pieces(data)), MAX_WORDS + 1))
    if len(words) > MAX_WORDS or sum(len(word.text) for word in words) > MAX_CHARACTERS:
        raise unusable(None, TOO_LONG)
    if not words:
        raise unusable(None, "There are no spoken words in it.")
    return words


def decoded(data: bytes) -> str:
    """Unicode as editors save it. Any other encoding would be a guess."""
    not_utf8 = "this is not UTF-8 text. Save the file in UTF-8."
    if b'"systeminfo"' in data[:100]:
        data = _CPP_TOKEN.sub(lambda token: token[0].decode(errors="replace").encode(), data)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise unusable(data.count(b"\n", 0, error.start) + 1, not_utf8) from None
    if "\0" in text.rstrip("\0"):
        raise unusable(text.count("\n", 0, text.index("\0")) + 1, not_utf8)
    return unicodedata.normalize("NFC", text).replace("\ufeff", "").rstrip("\0\x1a")


def language_of(words: Sequence[Word]) -> str | None:
    """By its commonest words and its number words, if they are clearly those of one language that is known."""
    pieces = [piece for word in words[:_WORDS_FOR_LANGUAGE] for piece in pieces_of(word.text)]
    votes = Counter[str]()
    for language, common in _COMMON_WORDS.items():
        votes[language] = sum(piece.spellings[0] in common or is_number_word(piece.lower, language) for piece in pieces)
    (language, most), (_, second) = votes.most_common(2)
    return language if most >= max(2, len(pieces) / 5) and most >= 1.1 * second else None


def stated_language(file: bytes) -> str | None:
    """As Whisper's JSON and TTML name it."""
    return next(filter(None, map(known_language, _STATED_LANGUAGE.findall(decoded(file)))), None)


def words_as_json(file: bytes) -> bytes:
    return WORDS.dump_json(read_words(file), exclude_defaults=True)
