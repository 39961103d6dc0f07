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
_RULES = {
    language: [(one, many) for one, _, many in (pair.partition("/") for pair in pairs.split())]
    for language, pairs in _ENDINGS.items()
}
_IRREGULAR = "child/children person/people man/men woman/women foot/feet tooth/teeth mouse/mice criterion/criteria"
_OTHER_FORM = {a: b for pair in _IRREGULAR.split() for a, b in (pair.split("/"), pair.split("/")[::-1])}
# These end like plurals, and are not the plural of the word that is left.
_NOT_PLURAL = frozenset(
    ("news", "his", "has", "was", "its", "does", "yes", "this", "thus", "less", "means", "cant", "wont")
)

LANGUAGES = tuple(_RULES)
DEFAULT_LANGUAGE = "en"  # For a video that nobody has listened to yet, or in which nobody speaks.


def forms(term: str, language: str | None) -> frozenset[str]:
    language = language or DEFAULT_LANGUAGE
    shortest = 2 if language == "en" else 3
    found = {term}
    for one, many in _RULES.get(language, ()) if not term[0].isdigit() else ():
        for ending, other_ending in ((one, many), (many, one)):
            other = term.removesuffix(ending) + other_ending
            if term.endswith(ending) and min(len(term), len(other)) >= shortest:
                found.add(other)
    if language == "en":
        found = {term} if term in _NOT_PLURAL else found - _NOT_PLURAL | {_OTHER_FORM.get(term, term)}
    return frozenset(found)
