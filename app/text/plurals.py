"""The singular and plural of an unquoted word, by the rules of the language that a video is in."""

# Pairs of endings, singular/plural, as they are after accents are dropped.
_ENDINGS = {
    "en": "/s s/ses x/xes z/zes ch/ches sh/shes o/oes y/ies f/ves fe/ves sis/ses man/men n't/nt",
    "es": "/s /es z/ces",
    "pt": "/s /es ao/oes ao/aes m/ns l/is",
    "fr": "/s u/ux al/aux ail/aux",
    "de": "/e /en /er /n /s in/innen um/en",
    "it": "o/i a/e e/i a/i io/i co/chi go/ghi ca/che ga/ghe",
    "nl": "/en /s heid/heden",
    "ru": "/ы /и а/ы а/и я/и о/а е/я ь/и",
}
_IRREGULAR = "child/children person/people man/men woman/women foot/feet tooth/teeth mouse/mice criterion/criteria"
# These end like plurals, and are not the plural of the word that is left.
_NOT_PLURAL = frozenset(
    ("news", "his", "has", "was", "its", "does", "yes", "this", "thus", "less", "means", "cant", "wont")
)


def _pairs(text: str) -> list[tuple[str, str]]:
    halves = (pair.split("/") for pair in text.split())
    return [(one, many) for one, many in halves]


_RULES = {language: _pairs(text) for language, text in _ENDINGS.items()}
_OTHER_FORM = dict(_pairs(_IRREGULAR)) | {many: one for one, many in _pairs(_IRREGULAR)}

LANGUAGES = tuple(_RULES)
DEFAULT_LANGUAGE = "en"  # For a video that nobody has listened to yet, or in which nobody speaks.


def forms(term: str, language: str | None) -> frozenset[str]:
    language = language or DEFAULT_LANGUAGE
    shortest = 2 if language == "en" else 3
    found = {term}
    rules = [] if term[0].isdigit() else _RULES.get(language, [])
    for one, many in rules:
        for ending, other_ending in ((one, many), (many, one)):
            other = term.removesuffix(ending) + other_ending
            if term.endswith(ending) and min(len(term), len(other)) >= shortest:
                found.add(other)
    if language == "en":
        if term in _NOT_PLURAL:
            return frozenset({term})
        found -= _NOT_PLURAL
        found.add(_OTHER_FORM.get(term, term))
    return frozenset(found)
