"""The languages that Whisper can tell apart."""

import re

_CODES = """
af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl gu ha haw he hi hr ht hu hy id is it
ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms mt my ne nl nn no oc pa pl ps pt ro ru sa sd si sk sl sn
so sq sr su sv sw ta te tg th tk tl tr tt uk ur uz vi yi yo zh yue
"""
LANGUAGES = frozenset(_CODES.split())
_ALIASES = {"nb": "no", "iw": "he", "in": "id", "jv": "jw", "fil": "tl"}


def known_language(tag: str | None) -> str | None:
    """Whisper's code for a tag such as `en-GB`, `pt_BR` or `DE`, if it has one."""
    code = re.split("[-_]", (tag or "").strip().lower())[0]
    code = _ALIASES.get(code, code)
    return code if code in LANGUAGES else None


def language_code(tag: str) -> str:
    if code := known_language(tag):
        return code
    raise ValueError(f"{tag!r} is not a language code that Whisper knows, such as en, de or zh")
