"""Ranked places as passages that can be read alone and cited."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import BaseModel

from app.search.answers.citations import Citations, Ends
from app.search.answers.exports import date_of
from app.search.answers.quoting import Moment, moment_of
from app.search.index.document import Document
from app.search.index.paragraphs import keyword_of
from app.search.index.speech import Speech
from app.search.query.question import Question
from app.search.ranking import Place
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.text.scripts import PUNCTUATION, plain_terms

_ASIDE_WORDS = 10  # Such as "Thank you", before another's answer.
_SAME_SHARE = 0.7


class Passage(BaseModel):
    video_id: str
    title: str
    channel: str | None
    date: str
    date_kind: Literal["published", "added"]
    start_s: float
    end_s: float
    text: str
    speaker: str | None  # Who says all of it.
    crosses_turn: bool  # Several people do, and `text` names each.
    matched: list[str]  # The question's words, as it has them. With none, it is only close in meaning.
    citation: str
    url: str
    repeats: int = 0  # How many others that were found say nearly the same.

    def is_like(self, other: "Passage") -> bool:
        if self.video_id == other.video_id and self.start_s == other.start_s:
            return True
        own, others = set(plain_terms(self.text)), set(plain_terms(other.text))
        return len(own & others) >= _SAME_SHARE * max(len(own), len(others))


class Quoted(NamedTuple):
    passage: Passage
    moment: Moment


@dataclass(frozen=True)
class Quoting:
    question: Question
    base_url: str
    zone: tzinfo

    def of(self, documents: list[Document], places: list[Place]) -> list[list[Quoted]]:
        """For each place. With `speaker:`, it gives each of that speaker's turns in it, and may give none."""
        speeches = {document.id: (document, Speech(document)) for document in documents}
        return [list(self._at(*speeches[one.video_id], one)) if one.video_id in speeches else [] for one in places]

    def _at(self, document: Document, speech: Speech, place: Place) -> Iterator[Quoted]:
        word = speech.word_near(place.middle_s + 0.5)  # Both of its ends were rounded down.
        if word is None:
            return
        citations = Citations(document, self.base_url, self.zone, speech)
        about = {"video_id": document.id, "title": document.title or "", "channel": document.channel}
        for first, last in self._stretches(document, speech, *speech.paragraph_at(word)):
            moment = moment_of(document, speech, self.base_url, first, last, "meaning")
            citation = citations.of_words(first, last, Ends(exact=True))
            said = {name: getattr(moment, name) for name in ("start_s", "end_s", "text", "crosses_turn", "url")}
            said |= {"speaker": citation.speaker, "citation": citation.text}
            said["matched"] = self._matched(document, speech.texts[first : last + 1])
            yield Quoted(Passage.model_validate(about | date_of(document, self.zone) | said), moment)

    def _stretches(self, document: Document, speech: Speech, first: int, last: int) -> list[tuple[int, int]]:
        turns, speakers = speech.turns_over(first, last), self.question.speakers
        if speakers:
            return [(max(first, one.first), min(last, one.last)) for one in turns if speakers.include(one.speaker)]
        lead_in = speech.texts[first : turns[-1].first]
        is_an_aside = 0 < len(lead_in) <= _ASIDE_WORDS < last - turns[-1].first and not self._matched(document, lead_in)
        return [(turns[-1].first if is_an_aside else first, last)]

    def _matched(self, document: Document, texts: list[str]) -> list[str]:
        language, asked = document.language or DEFAULT_LANGUAGE, self._keywords
        terms = (term for term in analyse(texts, language).terms if keyword_of(term, language) in asked)
        words = ("".join(texts[term.first : term.last + 1]).strip(PUNCTUATION + " ") for term in terms)
        return list(dict.fromkeys(filter(None, words)))

    @cached_property
    def _keywords(self) -> set[str]:
        return {keyword for own in self.question.keywords for keyword in own}
