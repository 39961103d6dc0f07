"""Mastodon's public, tag and account timelines. Only authors who have chosen to be searchable are taken."""

import re
from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import parse_qs, quote, urljoin, urlsplit

from app.adapters.web.client import HttpStatusError
from app.agents.discover.entries import Entry, parse_date
from app.agents.discover.kinds import Batch, Kind, OlderPage, Reading, SourceClient
from app.agents.discover.rechecks import Rechecks
from app.errors import JobError, UserError
from app.models import clock
from app.models.languages import known_language
from app.models.messages import Gap, Source
from app.models.text import MAX_DESCRIPTION, one_line, plain_text, web_url

_PAGE, _MOST_PAGES = 40, 25
_TITLE_CHARACTERS = 200


async def recognise(url: str, client: SourceClient) -> tuple[str, str] | None:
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
    return (address, title) if isinstance(statuses, list) else None


async def _is_mastodon(url: str, client: SourceClient) -> bool:
    try:
        return "version" in await client.web.json(urljoin(url, "/api/v2/instance"))
    except JobError:
        return False


async def read(reading: Reading) -> AsyncGenerator[Batch]:
    cursor, web, rechecks = reading.cursor, reading.client.web, Rechecks(reading)
    address, newest = f"{cursor.source.url}&limit={_PAGE}", cursor.position.get("min_id")
    for _ in range(_MOST_PAGES):
        # min_id gives the page just after it, where since_id would give the newest page and skip the rest.
        statuses = await web.json(f"{address}&min_id={quote(newest)}" if newest else address)
        entries: list[Entry] = []
        for status in sorted(statuses, key=_age_order):
            newest, found = status["id"], _entries(status)
            rechecks.listed(quote(status["id"], safe=""), found)
            entries[:0] = found
        count_beyond = None if len(statuses) >= _PAGE else 0
        yield Batch(entries, position={"min_id": newest or "0", **rechecks.position}, count_beyond=count_beyond)
        if not statuses:
            changes = await rechecks.run(urljoin(address, "/api/v1/statuses"), lambda status: not _consents(status))
            yield Batch(changes=changes, position={"min_id": newest or "0", **rechecks.position})
            return
    reached_at = parse_date(status.get("created_at")) or clock.now()
    if (clock.now() - reached_at).total_seconds() > reading.client.settings.discover.max_lag_s:
        yield Batch(
            position=rechecks.position,
            gap=Gap(start=reached_at, end=clock.now(), reason="Reading fell too far behind."),
        )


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


def _entries(status: Any) -> list[Entry]:
    if status.get("reblog") or not _consents(status) or not (uri := web_url(status.get("uri"))):
        return []
    text, entries = plain_text(status.get("content") or ""), []
    for number, attachment in enumerate(status.get("media_attachments") or ()):
        media_url = web_url(attachment.get("url")) or web_url(attachment.get("remote_url"))
        is_uncached_video = attachment.get("type") == "unknown" and str(attachment.get("remote_url")).endswith(
            (".mp4", ".webm")
        )
        if media_url and (attachment.get("type") in ("video", "audio") or is_uncached_video):
            caption = one_line(attachment.get("description") or "", MAX_DESCRIPTION)
            entries.append(
                Entry(
                    media_url=attachment["remote_url"] if is_uncached_video else media_url,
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
