"""Some of a video's words as a moment, which never has one person's words under another's name."""

from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from app.search.index.document import Document
from app.search.index.speech import Speech

Kind = Literal["said", "sounds_like", "turn", "shown", "meaning", "track"]
_CONTEXT_CHARACTERS = 50


@dataclass(frozen=True, slots=True)
class Moment:
    start_s: float
    end_s: float
    text: str
    before: str
    quote: str
    after: str
    confidence: float | None  # None if its words were supplied without one.
    url: str
    kind: Kind
    crosses_sentence: bool = False  # The phrase starts in one sentence and ends in another.
    heard: str | None = None  # What the model wrote, if the quote was corrected or has a name that was respelt.
    corrected: bool = False  # A user wrote some of the quote.
    speaker: str | None = None  # Who says all of `text`.
    crosses_turn: bool = False  # Several people say the quote. It has no speaker, and `text` names each.
    track: str | None = None  # That it is in, if it is not speech.
    score: float | None = None  # That its span was given.
    picture_url: str | None = None  # The frame, of something that is shown.


def moment_of(
    document: Document,
    speech: Speech,
    base_url: str,
    first: int,
    last: int,
    kind: Kind,
    lead_in: str = "",
    context_words: int | None = None,
) -> Moment:
    """Matched words get a context, which stops at a turn. Nobody knows who said `lead_in`, in the video before."""
    texts, turns = speech.texts, speech.turns_over(first, last)
    usual = _CONTEXT_CHARACTERS if kind in ("said", "sounds_like") else 0
    reach = usual if context_words is None else context_words
    start, stop = max(turns[0].first, first - reach), min(turns[-1].last, last + reach)
    if context_words is None:
        start = first - len(_context(texts[start:first][::-1]))
        stop = last + len(_context(texts[last + 1 : stop + 1]))
    before, quote, after = map("".join, (texts[start:first], texts[first : last + 1], texts[last + 1 : stop + 1]))
    heard = "".join(speech.heard.get(number, texts[number]) for number in range(first, last + 1))
    as_heard = heard.strip() if heard != quote else None
    quote = lead_in + quote
    if quote.startswith(" "):
        before, quote = before + " ", quote[1:]
    before, crosses_turn = before.lstrip(), len(turns) > 1
    start_s, end_s, confidence = speech.span(first, last)
    return Moment(
        start_s=start_s,
        end_s=end_s,
        text=f"{lead_in} {speech.with_speakers(start, stop)}".strip() if crosses_turn else before + quote + after,
        before=before,
        quote=quote,
        after=after,
        confidence=confidence,
        url=link(document, base_url, start_s),
        kind=kind,
        heard=as_heard,
        corrected=any(number in speech.corrected for number in range(first, last + 1)),
        speaker=None if crosses_turn or lead_in else turns[0].speaker,
        crosses_turn=crosses_turn,
    )


def _context(texts: list[str]) -> list[str]:
    characters = 0
    for count, text in enumerate(texts):
        characters += len(text)
        if characters > _CONTEXT_CHARACTERS:
            return texts[:count]
    return texts


def link(document: Document, base_url: str, start_s: float) -> str:
    """An address that opens the video at a time: the publisher's own where it takes one, and otherwise our player."""
    own_copy = f"{base_url}/?video={document.id}&t={start_s:.2f}"
    if document.private_address:
        return own_copy
    page = (document.page_url or "").partition("#")[0]
    host = f".{urlsplit(page).hostname}"
    joiner = "&" if "?" in page else "?"
    if page and (document.source_kind == "youtube" or host.endswith((".youtube.com", ".youtu.be"))):
        return f"{page}{joiner}t={int(start_s)}s"
    if page and document.source_kind == "peertube":
        return f"{page}{joiner}start={int(start_s)}s"
    if host.endswith(".vimeo.com"):
        return f"{page}#t={int(start_s)}s"
    if document.media_url and document.direct:
        return f"{document.media_url.partition('#')[0]}#t={start_s:.2f}"
    return own_copy
