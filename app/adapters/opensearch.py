"""The OpenSearch client, and which of its errors mean an outage."""

from collections.abc import Iterator
from contextlib import contextmanager

from opensearchpy import AsyncHttpConnection, AsyncOpenSearch, AWSV4SignerAsyncAuth, TransportError

from app.errors import DependencyDownError, UserError
from app.settings import OpenSearch

OPENSEARCH = "opensearch"


def connect(settings: OpenSearch) -> AsyncOpenSearch:
    if not settings.url:
        raise UserError("No OpenSearch is named. Set SAIDWHEN_OPENSEARCH__URL, or let `saidwhen up` run one.")
    return AsyncOpenSearch(
        [url.strip() for url in settings.url.split(",")],
        connection_class=AsyncHttpConnection,
        http_auth=_login(settings),
        ca_certs=settings.ca_file or None,
        timeout=30,
        max_retries=1,
        maxsize=32,
    )


def _login(settings: OpenSearch) -> AWSV4SignerAsyncAuth | tuple[str, str] | None:
    if settings.aws_region:
        return _aws_signer(settings.aws_region)
    if settings.username:
        return settings.username, settings.password.get_secret_value()
    return None


def _aws_signer(region: str) -> AWSV4SignerAsyncAuth:
    from botocore.session import get_session

    credentials = get_session().get_credentials()
    if credentials is None:
        raise UserError("opensearch.aws_region is set, but no AWS credentials were found.")
    return AWSV4SignerAsyncAuth(credentials, region)


def is_outage(status: object, kind: str) -> bool:
    """No answer, overload, a blocked or missing index and refused credentials are no fault of any one record."""
    if not isinstance(status, int):
        return True
    return status >= 500 or status in (401, 403, 408, 429) or "index_not_found" in kind


def outage(kind: str) -> DependencyDownError:
    if "index_not_found" in kind:
        return DependencyDownError(OPENSEARCH, "The search index is missing. Run `saidwhen reindex` to rebuild it.")
    return DependencyDownError(OPENSEARCH, f"OpenSearch is not available: {kind[:200]}")


@contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except TransportError as error:
        if is_outage(error.status_code, str(error.error)):
            raise outage(str(error.error) or type(error).__name__) from error
        raise
