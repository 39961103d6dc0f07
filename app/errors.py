"""Errors, each named for the response that it wants."""

from typing import Literal

from app.models.addresses import without_secrets


class UserError(Exception):
    """Something that the person at the keyboard can fix. The message says how."""


class SourceDownError(UserError):
    """An address that may be a feed's does not answer just now."""

    def __init__(self, detail: str, url: str) -> None:
        super().__init__(detail)
        self.url = url


class JobError(Exception):
    """A job's failure. `cause` is a short, stable name that dead letters are grouped by."""

    def __init__(self, cause: str, detail: str) -> None:
        self.cause = cause
        self.detail = without_secrets(detail)  # Libraries quote the address that failed.
        super().__init__(cause, self.detail)

    def __str__(self) -> str:
        return self.detail


class PermanentError(JobError):
    """Trying again cannot help: dead-letter now."""


class TransientError(JobError):
    """Trying again may help: spend an attempt."""


class DependencyDownError(JobError):
    """Something that every job needs is down: wait, and spend nothing. `cause` names the dependency."""


class NotYetError(JobError):
    """This one job must wait, as for a premiere or a Retry-After, and spends nothing."""

    def __init__(self, cause: str, detail: str, delay_s: float = 120) -> None:
        super().__init__(cause, detail)
        self.args = (cause, self.detail, delay_s)
        self.delay_s = delay_s


Refusal = Literal[
    "invalid", "not_found", "conflict", "gone", "too_large", "wrong_kind", "not_yet", "backlog", "busy", "full"
]


class RefusedError(Exception):
    """A command that was not carried out. Each interface has its own way to say why."""

    def __init__(self, reason: Refusal, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class BannedError(RefusedError):
    """A removed video was sent again. An admin may lift its ban."""

    def __init__(self, video_id: str) -> None:
        super().__init__("gone", f"This video was removed. An admin can allow it again: `saidwhen unban {video_id}`.")
        self.video_id = video_id
