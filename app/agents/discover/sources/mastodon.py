"""Mastodon's public, tag and account timelines. Only authors who have chosen to be searchable are taken."""

import re
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import parse_qs, quote, urljoin, urlsplit

from app.adapters.web.client import HttpStatusError
from app.agents.discover.entries import Entry, parse_date
from app.agents.discover.kinds import Batch, Kind, OlderPage, Reading, Recognised, SourceClient
from app.agents.discover.rechecks import Rechecks
from app.agents.discover.renditions import Rendition
from app.errors import JobError, UserError
from app.models import clock
from app.models.languages import known_language
from app.models.messages import Gap, Source
from app.models.text import MAX_DESCRIPTION, one_line, plain_text, web_url

_PAGE, _MOST_PAGES = 40, 25
_TITLE_CHARACTERS = 200


async def recognise(url: str, client: SourceClient) -> Recognised | None:
    parts = urlsplit(url)
    path = parts.path.removeprefix("/api/v1/timelines").rstrip("/")
    local = "&local=true" if path.endswith("/local") or "local" in parse_qs(parts.query) else ""
    try:
        if tag := re.fullmatch(r"/tags?/([^/]+)", path):
            timeline, title = f"timelines/tag/{tag[1]}", f"#{tag[1]} on {parts.hostname}"
        elif name := re.fullmatch(r"/@([\w.@-]+?)(\.rss|/media)?", path):
            account = await client.web.json(urljoin(url, f"/api/v1/accounts/lookup?acct={name[1]}"))
            timeline, title = f"accounts/{quote(account['id'], safe='')}/statuses", f"@{name[1]} on {parts.hostname}"
        elif path in ("", "/about", "/explore", "/public", "/public/local"):
            timeline, title = "timelines/public", parts.hostname or ""
        else:
            return None
        address = urljoin(url, f"/api/v1/{timeline}?only_media=true{local}")
        statuses = await client.web.json(f"{address}&limit=1")
    except HttpStatusError as error:
        if error.status in (401, 422) and (path or await _is_mastodon(url, client)):
            raise UserError("That Mastodon server shows its timelines only to people who are logged in.") from error
        return None
    except (JobError, KeyError, TypeError):
        return None
    return Recognised(address, title) if isinstance(statuses, list) else None


async def _is_mastodon(url: str, client: SourceClient) -> bool:
    try:
        return "version" in await client.web.json(urljoin(url, "/api/v2/instance"))
    except JobError:
        return False


async def read(reading: Reading) -> AsyncGenerator[Batch]:
    cursor, web, rechecks = reading.cursor, reading.client.web, Rechecks(reading)
    address, newest = f"{cursor.source.url}&limit={_PAGE}", cursor.position.get("min_id")
    # Calls that name an ID have a rate limit a third as large, so those are made only when this page is not enough.
    latest = await web.json(address)
    warning = _left_out(latest)
    count_beyond = None if len(latest) >= _PAGE else 0
    for _ in range(_MOST_PAGES):
        known = _age_order({"id": newest or ""})
        is_caught_up = not newest or not latest or min(map(_age_order, latest)) <= known
        # min_id gives the page just after it, where since_id would give the newest page and skip the rest.
        page = latest if is_caught_up else await web.json(f"{address}&min_id={quote(newest or '')}")
        statuses = sorted((status for status in page if _age_order(status) > known), key=_age_order)
        entries: list[Entry] = []
        for status in statuses:
            newest, found = status["id"], _entries(status)
            rechecks.listed(quote(status["id"], safe=""), found)
            entries[:0] = found
        is_last = is_caught_up or not statuses
        changes = []
        if is_last:
            changes = await rechecks.run(urljoin(address, "/api/v1/statuses"), lambda status: not _consents(status))
        position = {"min_id": newest or "0", **rechecks.position}
        yield Batch(entries, changes, position, count_beyond=count_beyond, warning=warning)
        if is_last:
            return
    reached_at = parse_date(status.get("created_at")) or clock.now()
    if (clock.now() - reached_at).total_seconds() > reading.client.settings.discover.max_lag_s:
        gap = Gap(start=reached_at, end=clock.now(), reason="Reading fell too far behind.")
        yield Batch(position=rechecks.position, gap=gap)


async def older(source: Source, page: str, client: SourceClient) -> OlderPage:
    """A server may give a short page before the end, so only an empty one is the last."""
    address = f"{source.url}&limit={_PAGE}" + (f"&max_id={quote(page)}" if page else "")
    statuses = sorted(await client.web.json(address), key=_age_order, reverse=True)
    entries = [entry for status in statuses for entry in _entries(status)]
    return OlderPage(entries, statuses[-1]["id"] if statuses else None)


def _age_order(status: Any) -> tuple[int, str]:
    return len(status["id"]), status["id"]


def _consents(status: Any) -> bool:
    account = status.get("account") or {}
    return account.get("indexable") is True and not account.get("noindex") and status.get("visibility") == "public"


def _left_out(statuses: list[Any]) -> str | None:
    with_media = [status for status in statuses if any(map(_media_url, status.get("media_attachments") or ()))]
    count = sum(not _consents(status) for status in with_media)
    if not count:
        return None
    return (
        f"Left out, as not public or not searchable: {count} of its latest {len(with_media)} posts with audio or video."
    )


def _media_url(attachment: Any) -> str | None:
    """Of audio or video. What the server has not cached is behind /media_proxy/, which its robots.txt disallows."""
    own_url = web_url(attachment.get("url"))
    remote_url = web_url(attachment.get("remote_url"))
    if attachment.get("type") == "unknown":
        return remote_url if Rendition(remote_url, {}).form else None
    if attachment.get("type") not in ("video", "audio"):
        return None
    is_cached = own_url is not None and not urlsplit(own_url).path.startswith("/media_proxy/")
    return own_url if is_cached else remote_url or own_url


def _entries(status: Any) -> list[Entry]:
    if status.get("reblog") or not _consents(status) or not (uri := web_url(status.get("uri"))):
        return []
    text, entries = plain_text(status.get("content") or ""), []
    for number, attachment in enumerate(status.get("media_attachments") or ()):
        if media_url := _media_url(attachment):
            caption = one_line(attachment.get("description") or "", MAX_DESCRIPTION)
            entries.append(
                Entry(
                    media_url=media_url,
                    identity=f"{uri}?attachment={number}",  # The status's ID differs from server to server.
                    title=(text or caption or "Video")[:_TITLE_CHARACTERS],
                    page_url=web_url(status.get("url")) or uri,
                    description=one_line(f"{text if len(text) > _TITLE_CHARACTERS else ''} {caption}", MAX_DESCRIPTION),
                    channel=one_line(status["account"].get("acct") or ""),
                    language=known_language(status.get("language")),
                    published_at=parse_date(status.get("created_at")),
                )
            )
    return entries


KIND = Kind("mastodon", 30, recognise, read, older)
