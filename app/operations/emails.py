"""Mails an alert's matches through the operator's SMTP server: each at once, or all of a day's together."""

import asyncio
import json
import smtplib
import ssl
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from typing import Any

from app import settings
from app.errors import JobError, PermanentError, TransientError
from app.models import clock
from app.models.clock import timestamp
from app.models.messages import Alert, Delivery
from app.models.text import one_line
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.views import View
from app.text.transcripts.turns import are_worth_showing

_TIMEOUT_S = 30
_MOST_VIDEOS, _MOST_MOMENTS = 100, 3


def queue_name(alert_id: str) -> str:
    """Under which a video keeps what is to be mailed, apart from what is to be posted."""
    return f"{alert_id}-email"


async def mail(
    services: Services, alert: Alert, bodies: list[bytes], more: int = 0, *, is_test: bool = False
) -> Delivery:
    """`bodies` are a webhook's, in JSON. Records how it went, and raises any failure."""
    config, deliveries = services.settings.email, services.catalog.deliveries
    try:
        await asyncio.to_thread(_send, config, _message(config, alert, list(map(json.loads, bodies)), more, is_test))
    except JobError as error:
        await deliveries.put(alert.id, Delivery(at=clock.now(), is_test=is_test, error=error.detail))
        raise
    await deliveries.put(alert.id, delivery := Delivery(at=clock.now(), is_test=is_test))
    return delivery


def _message(config: settings.Email, alert: Alert, matches: list[Any], more: int, is_test: bool) -> EmailMessage:
    """Plain text, so that nothing from a video can be markup."""
    count = len(matches) + more
    what = matches[0]["video"]["title"] if count == 1 else f"{count:,} videos"
    message = EmailMessage()
    # A header would decode =?...?= in a title, to anything at all.
    message["Subject"] = one_line(f"{'Test of ' if is_test else ''}{alert.name}: {what}", 200).replace("=?", "= ?")
    message["From"], message["To"], message["Auto-Submitted"] = config.sender, str(alert.email), "auto-generated"
    message["Date"], message["Message-ID"] = (
        formatdate(),
        make_msgid(domain=parseaddr(config.sender)[1].partition("@")[2]),
    )
    rest = [f"And {more:,} more."] if more else []
    ending = f"You get this for the search {alert.query}\nTo change or stop it: {alert.base_url}/?view=alerts"
    message.set_content("\n\n".join([*map(_as_text, matches), *rest, ending]) + "\n")
    return message


def _as_text(match: Any) -> str:
    video, moments = match["video"], match["moments"][:_MOST_MOMENTS]
    lines = [" · ".join(filter(None, [video["title"], video["channel"]]))]
    are_named = are_worth_showing([moment["speaker"] for moment in moments])
    for moment in moments:
        speaker = f"{moment['speaker']}: " if are_named and moment["speaker"] else ""
        lines += [f"  {timestamp(moment['start_s'])}  {speaker}“{moment['text']}”", f"  {moment['url']}"]
    return "\n".join(lines if moments else [*lines, f"  {video['url']}"])


def _send(config: settings.Email, message: EmailMessage) -> None:
    if not config.host:
        raise PermanentError("email_off", "No SMTP server is set. Set email.host.")
    try:
        context = ssl.create_default_context(cafile=config.ca_file or None)
        server = config.host, config.port
        is_tls = config.security == "tls"
        with (
            smtplib.SMTP_SSL(*server, timeout=_TIMEOUT_S, context=context)
            if is_tls
            else smtplib.SMTP(*server, timeout=_TIMEOUT_S) as smtp
        ):
            if config.security == "starttls":
                smtp.starttls(context=context)
            if config.username:
                smtp.login(config.username, config.password.get_secret_value())
            smtp.send_message(message)
    except smtplib.SMTPRecipientsRefused as error:
        ((code, answer),) = error.recipients.values()
        kind = PermanentError if code >= 500 else TransientError
        raise kind(
            "email_refused", f"The mail server refused the address: {code} {answer.decode(errors='replace')}"
        ) from None
    except OSError as error:
        if isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500:  # The same mail would be refused again.
            raise PermanentError("email_refused", one_line(f"The mail server refused it: {error}")) from None
        raise TransientError("email_down", one_line(f"The mail server did not take it: {error}")) from None


class Digests:
    """The alert stage leaves a marker for each match, so that none is lost to an outage or to a late index."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._catalog = services.catalog
        self._alerts = View(services, Alert)

    async def send_those_due(self) -> None:
        now, waiting = clock.now(), await self._catalog.markers.for_digests()
        due_at = datetime.combine(now.date(), self._services.settings.email.digest_at, UTC)
        due_at -= timedelta(days=due_at > now)
        for alert_id, matched_at in waiting.items():
            if min(matched_at.values()) < due_at:
                try:
                    await self._send(
                        (await self._alerts.read()).get(alert_id),
                        alert_id,
                        sorted(matched_at, key=matched_at.__getitem__),
                    )
                except JobError as error:
                    log.warning("could not mail a digest", alert_id=alert_id, detail=error.detail)

    async def _send(self, alert: Alert | None, alert_id: str, video_ids: list[str]) -> None:
        catalog, name, bodies = self._catalog, queue_name(alert_id), {}
        for video_id in video_ids if alert and alert.email else ():
            is_present = (await catalog.records.get(video_id)).presence == "present"
            if is_present and (body := await catalog.results.unposted_webhook(video_id, name)):
                bodies[video_id] = body
        if alert and bodies:
            await mail(self._services, alert, list(bodies.values())[:_MOST_VIDEOS], max(0, len(bodies) - _MOST_VIDEOS))
        for video_id in video_ids:
            if video_id in bodies:
                await catalog.results.mark_posted(video_id, name)
            await catalog.markers.drop_from_digest(alert_id, video_id)
