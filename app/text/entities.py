"""When two names are one: across videos by their letters, and within a video also by their sound and their parts."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from rapidfuzz.distance import OSA

from app.models.messages import TrackSpan
from app.text import lexicon
from app.text.scripts import plain_terms
from app.text.sounds import keys_of
from app.text.transcripts.names import PARTICLES

PERSON, ORGANISATION, PLACE = "person", "organisation", "place"
MAX_KEY = 60
_COMPANY_ENDINGS = lexicon.words("company_endings")
_SHORTEST_BY_SOUND, _SHORTEST_WITH_A_SLIP = 5, 7


def key_of(name: str) -> str:
    """The same for "the U.S." and "US", and for "Acme Inc." and "Acme's"."""
    terms = plain_terms(name.removesuffix("'s").removesuffix("’s"))
    if len(terms) > 1 and terms[0] == "the":
        del terms[0]
    while len(terms) > 1 and terms[-1] in _COMPANY_ENDINGS:
        del terms[-1]
    return "".join(terms)[:MAX_KEY]


def unified(mentions: Sequence[TrackSpan]) -> list[TrackSpan]:
    """Each mention under its name's commonest spelling and kind. One word of a person's name stands for all of it."""
    said = _in_usual_spellings(mentions)
    people = [text for text, kind in dict.fromkeys(said) if kind == PERSON and _is_a_full_name(text)]
    bearers: dict[str, list[str]] = defaultdict(list)  # By a first name or a surname.
    for person in people:
        for word in {_sound(person.split()[0]), _surname(person)}:
            bearers[word].append(person)
    last_named: dict[str, str] = {}
    spans = []
    for mention, (text, kind) in zip(mentions, said, strict=True):
        word = _surname(text)
        if kind == PERSON and " " not in text and len(bearers[word]) == 1:
            text = bearers[word][0]
        elif kind == PERSON and " " not in text and all(_surname(person) == word for person in bearers[word]):
            text = last_named.get(word, text)
        elif text in people:
            last_named[word] = text
        spans.append(mention.model_copy(update={"text": text, "kind": kind}))
    return spans


def _in_usual_spellings(mentions: Sequence[TrackSpan]) -> list[tuple[str, str | None]]:
    groups: dict[str, str] = {}
    namesakes: dict[str, list[str]] = defaultdict(list)  # By the first of several words.
    for text, _ in Counter(mention.text for mention in mentions).most_common():
        first, _, rest = text.partition(" ")
        alike = (one for one in namesakes[first] if rest and _differ_by_a_slip(rest, one.partition(" ")[2]))
        groups[text] = groups.get(next(alike, ""), _sound_or_key(text))
        namesakes[first] += [text] if rest else []
    spellings, kinds = defaultdict[str, Counter[str]](Counter), defaultdict[str, Counter[str | None]](Counter)
    for mention in mentions:
        spellings[groups[mention.text]][mention.text] += 1
        kinds[groups[mention.text]][mention.kind] += 1
    usual = {group: (spellings[group].most_common(1)[0][0], kinds[group].most_common(1)[0][0]) for group in spellings}
    return [usual[groups[mention.text]] for mention in mentions]


def _differ_by_a_slip(one: str, other: str) -> bool:
    return min(len(one), len(other)) >= _SHORTEST_WITH_A_SLIP and OSA.distance(one, other) == 1


def _is_a_full_name(text: str) -> bool:
    """Three names in a row are more often a list whose commas were not heard."""
    words = [word for word in text.split() if len(word.rstrip(".")) > 1 and word.lower() not in PARTICLES]
    return len(words) == 2


def _surname(text: str) -> str:
    return _sound(text.split()[-1])


def _sound(text: str) -> str:
    spelling, sound, _ = keys_of(plain_terms(text))
    return sound if spelling.isalpha() and sound else spelling


def _sound_or_key(text: str) -> str:
    """Short names and initials that sound alike are seldom the same."""
    key = key_of(text)
    return _sound(key) if len(key) >= _SHORTEST_BY_SOUND and not text.isupper() else key
