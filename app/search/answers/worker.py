"""The parts of an answer whose cost grows with a video's length. The API has them made in a child process."""

from datetime import tzinfo

from pydantic import BaseModel
from pydantic_core import to_json

from app.models.messages import Cue, Word
from app.models.subtitles import WORDS, cues_of, lines_of, subtitles, with_labels
from app.search.answers.also_heard import Subject, Variant, variants_in
from app.search.answers.citations import Citation, Citations
from app.search.answers.exports import Export
from app.search.answers.moments import Moment, Moments, passage_moments
from app.search.answers.notes import SavedMoment, WantedNotes
from app.search.answers.transcript import transcript_of
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.search.query.tree import Query
from app.text.misheard import Mishearing
from app.text.sidecars import Sidecars, read_sidecars
from app.text.stretches import runs_within
from app.text.transcripts import read_words

_WORDS_OF_CONTEXT = 7


class Mend(BaseModel):
    """Its times, `was` and `text` are the correction to send."""

    video_id: str
    title: str
    start_s: float
    end_s: float
    was: str
    text: str
    before: str
    after: str


class Answers:
    def first_moments(
        self, query: Query, documents: list[Document], base_url: str, limit: int
    ) -> list[tuple[list[Moment], int]]:
        """For each document, its first moments and how many it has."""
        found = (Moments(query, document, base_url) for document in documents)
        return [(moments.first(limit), len(moments)) for moments in found]

    def moment_counts(self, query: Query, documents: list[Document]) -> list[int]:
        return [len(Moments(query, document, "")) for document in documents]

    def passages(self, found: list[tuple[Document, list[int]]], base_url: str) -> list[list[Moment]]:
        return [passage_moments(document, numbers, base_url) for document, numbers in found]

    def all_moments(self, query: Query, document: Document, base_url: str) -> bytes:
        return to_json({"moments": Moments(query, document, base_url).first()})

    def sound_alikes(self, subjects: list[Subject], documents: list[Document]) -> list[Variant]:
        return variants_in(subjects, documents)

    def export(self, export: Export, documents: list[Document]) -> bytes:
        return export.of(documents)

    def transcript(self, document: Document, form: str) -> str:
        speech = Speech(document)
        if form == "txt":
            return "".join(f"{cue.text}\n" for cue in with_labels(lines_of(speech.words)))
        return transcript_of(document, speech).model_dump_json() if form == "json" else subtitles(speech.words, form)

    def cues(self, document: Document, start_ms: int, end_ms: int) -> list[Cue]:
        """Of a clip, and timed from its start."""
        words = Speech(document).words

        def within(word: Word) -> Word:
            times = {"start_ms": max(word.start_ms, start_ms) - start_ms, "end_ms": min(word.end_ms, end_ms) - start_ms}
            return word.model_copy(update=times)

        runs = runs_within(words, start_ms, end_ms)
        return list(with_labels(cues_of([within(word) for first, end in runs for word in words[first:end]])))

    def citation(self, document: Document, start_ms: int, end_ms: int, base_url: str, zone: tzinfo) -> Citation:
        return Citations(document, base_url, zone).of_time(start_ms, end_ms)

    def saved_moments(self, wanted: WantedNotes, documents: list[Document]) -> list[SavedMoment]:
        return [saved for document in documents for saved in wanted.saved_in(document)]

    def mends(self, mishearing: Mishearing, documents: list[Document]) -> list[Mend]:
        mends = []
        for document in documents:
            speech = Speech(document)
            texts = speech.texts
            for first, last, text in mishearing.places(texts):
                start_s, end_s, _ = speech.span(first, last)
                mend = Mend(
                    video_id=document.id,
                    title=document.title or "",
                    start_s=start_s,
                    end_s=end_s,
                    was="".join(texts[first : last + 1]).strip(),
                    text=text,
                    before="".join(texts[max(0, first - _WORDS_OF_CONTEXT) : first]).strip(),
                    after="".join(texts[last + 1 : last + 1 + _WORDS_OF_CONTEXT]).strip(),
                )
                if not any(number in speech.corrected for number in range(first, last + 1)):
                    mends.append(mend)
        return mends

    def supplied_words(self, file: bytes) -> bytes:
        return WORDS.dump_json(read_words(file), exclude_defaults=True)

    def sidecars(self, files: list[tuple[str, bytes]]) -> Sidecars:
        return read_sidecars(files)
