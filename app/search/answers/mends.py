"""The other places where a corrected name was written in the same wrong way."""

from pydantic import BaseModel

from app.search.index.document import Document
from app.search.index.speech import Speech
from app.text.transcripts.misheard import Mishearing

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


def mends_in(mishearing: Mishearing, documents: list[Document]) -> list[Mend]:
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
