"""Addresses without their secrets. A secret can have any name, so only parameters known to be harmless stay."""

import re
from urllib.parse import unquote, urlsplit, urlunsplit

from app.models.messages import CaptionTrack, Source, Video

_NAMES_THAT_IDENTIFY = """
v id p list vid video video_id videoid episode episode_id page page_id post post_id channel_id playlist_id user t start
feed format type lang language only_media local dids wanteddids
"""
_HARMLESS = frozenset(_NAMES_THAT_IDENTIFY.split())
_SOUNDS_SECRET = re.compile("tok|auth|key|sig|sec|pass|pw|pin|code|sess|cred|access|otp|hash|member|subscri|uid|sid")
_SMALL_NUMBER = re.compile(r"[0-9]{0,10}")
_WORDS = re.compile(r"[a-z_.-]*")
_ADDRESS = re.compile(r"""(?:https?|wss?)://[^\s\x00-\x1f"<>]+""", re.IGNORECASE)
_TOKEN = re.compile(r"[A-Za-z0-9_=+%~-]{16,}")
_A_WORD_OR_NUMBER = re.compile(r"([A-Z]?[a-z]+|[A-Z]{1,12})[0-9]{0,4}|[0-9]{1,8}[a-z]{0,2}|")
_HIDDEN = "***"
_SHORTEST_SECRET = 6  # Anything shorter may be in another address by chance.


def _is_harmless(parameter: str) -> bool:
    name, has_value, value = parameter.lower().partition("=")
    if re.search("[;?]|%3f|%40", value):  # Further parameters, or a whole address, inside this one.
        return False
    if name in _HARMLESS:
        return True
    return bool(has_value and _SMALL_NUMBER.fullmatch(value)) and not _SOUNDS_SECRET.search(name)


def public_url(url: str) -> str:
    """`url` without its password, and without any parameter that may be a token."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return url.partition("://")[0] + "://"
    host = parts.netloc.rpartition("@")[2]
    path = re.sub(r";[^/]*=[^/]*", "", parts.path)  # As in ;jsessionid=
    query = "&".join(filter(_is_harmless, parts.query.split("&")))
    fragment = parts.fragment if "=" not in parts.fragment or re.fullmatch(r"t=[\w:.,]*", parts.fragment) else ""
    public = (parts.scheme, host, path, query, fragment)
    return url if public == tuple(parts) else urlunsplit(public)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def shares_login(url: str, owner: str) -> bool:
    """Whether `url` is on `owner`'s origin, or on the secure form of it."""
    scheme, host, port = _origin(owner)
    secure = ("https", host, 443) if (scheme, port) == ("http", 80) else None
    return _origin(url) in ((scheme, host, port), secure)


def with_login(url: str, owner: str) -> str:
    """`url` with `owner`'s name and password, if they are meant for it and it has none of its own."""
    login, has_login, _ = urlsplit(owner).netloc.rpartition("@")
    if not has_login or "@" in urlsplit(url).netloc or not shares_login(url, owner):
        return url
    return url.replace("//", f"//{login}@", 1)


def without_login(url: str) -> str:
    login, has_login, _ = urlsplit(url).netloc.rpartition("@")
    return url.replace(f"//{login}@", "//", 1) if has_login else url


def current_url(source: Source) -> str:
    return source.moved_to or source.url


def without_secrets(text: str) -> str:
    """`text` with each address in it made public."""
    return _ADDRESS.sub(lambda address: public_url(address[0]), text)


def _secrets_in(url: str) -> list[str]:
    """To look for in other addresses. A plain word, as in ?from=podcast, would be found there by chance."""
    parts = urlsplit(url)
    secrets = [parts.password or parts.username or ""]
    for parameter in parts.query.split("&"):
        name, _, value = parameter.rpartition("=")
        is_word = _WORDS.fullmatch(value) and not _SOUNDS_SECRET.search(name.lower())
        if not _is_harmless(parameter) and not is_word:
            secrets.append(value)
    return [unquote(secret) for secret in secrets if len(secret) >= _SHORTEST_SECRET]


def _tokens_in_path(source_url: str) -> list[str]:
    """Long pieces that are not words. Only a source's address is read so, since files are often named by a hash."""
    return [piece for piece in _TOKEN.findall(urlsplit(source_url).path) if not _is_words(piece)]


def _is_words(piece: str) -> bool:
    """Such as town-council-2024, TownCouncilMeetings or towncouncilmeetings."""
    parts = re.split(r"[_+~-]|%20|(?<=[a-z])(?=[A-Z])", piece)
    are_long_enough = len(piece) >= 3.5 * len(parts)
    can_be_said = all(len(part) <= 12 or not re.search("[^aeiouy]{5}", part) for part in parts)
    return are_long_enough and can_be_said and all(map(_A_WORD_OR_NUMBER.fullmatch, parts))


def without_tokens(text: str, source: Source) -> str:
    for token in (*_tokens_in_path(source.url), *_tokens_in_path(source.moved_to or "")):
        text = text.replace(token, _HIDDEN)
    return text


def _has_secret(text: str, secrets: list[str]) -> bool:
    return any(secret in unquote(text) for secret in secrets)


def _shown(url: str, secrets: list[str]) -> str:
    parts = urlsplit(public := public_url(url))
    return f"{parts.scheme}://{parts.netloc}/" if _has_secret(parts.path + parts.query, secrets) else public


def public_source_url(source: Source) -> str:
    """Where it is now. A move may have put its token in the path."""
    url = _shown(source.moved_to, _secrets_in(source.url)) if source.moved_to else public_url(source.url)
    return without_tokens(url, source)


def public_video(video: Video, source_url: str = "") -> Video:
    """`video` as anyone may see it. Private feeds also put their own token in the paths of their files."""
    secrets = _secrets_in(source_url) + _secrets_in(video.media_url or "")
    # For a recording that was found with another, `source_url` is that one's address, which may hold only a hash.
    if video.source_id and (video.private_address or not video.found_with):
        secrets += map(unquote, _tokens_in_path(source_url))

    def shown(url: str) -> str:
        return _shown(url, secrets)

    def in_description(address: re.Match[str]) -> str:
        """Other links are the publisher's words, and stay as they are."""
        return shown(address[0]) if _has_secret(address[0], secrets) else address[0]

    media_url = video.media_url and shown(video.media_url)
    return video.model_copy(
        update={
            "media_url": media_url,
            "private_address": video.private_address or media_url != video.media_url,
            "page_url": video.page_url and shown(video.page_url),
            "captions": [CaptionTrack(url=shown(track.url), language=track.language) for track in video.captions],
            "description": _ADDRESS.sub(in_description, video.description) if secrets else video.description,
        }
    )
