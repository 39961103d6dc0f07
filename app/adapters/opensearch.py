"""The OpenSearch client, and which of its errors mean an outage."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opensearchpy import AsyncHttpConnection, AsyncOpenSearch, AWSV4SignerAsyncAuth, RequestError, TransportError

from app.errors import DependencyDownError, UserError
from app.settings import OpenSearch

OPENSEARCH = "opensearch"
_SERVERLESS = re.compile(r"\.aoss(-fips)?\.([\w-]+\.)?(amazonaws\.com|on\.aws)", re.IGNORECASE)
_ZONES = re.compile(r"multiple of total awareness attributes \[(\d+)\]")


def connect(settings: OpenSearch) -> AsyncOpenSearch:
    if not settings.url:
        raise UserError("No OpenSearch is named. Set SAIDWHEN_OPENSEARCH__URL, or let `saidwhen up` run one.")
    if _SERVERLESS.search(settings.url):
        raise UserError(
            "opensearch.url names OpenSearch Serverless, which lacks calls that saidwhen needs, such as refresh and "
            "delete by query. Use an OpenSearch Service domain."
        )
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


async def create_index(client: AsyncOpenSearch, name: str, body: dict[str, Any], replicas: int = 1) -> None:
    """Unless it exists. It gets `replicas` at most, or more where the cluster wants as many copies in every zone."""
    settings = body["settings"] | {"auto_expand_replicas": f"0-{replicas}"}
    try:
        await client.indices.create(index=name, body=body | {"settings": settings})
    except RequestError as error:
        reason = f"{error.error} {error.info}"  # This connection class leaves the answer unparsed.
        if "resource_already_exists_exception" in reason:
            return
        zones = _ZONES.search(reason)
        lacking = -(replicas + 1) % int(zones[1]) if zones else 0
        if not lacking:  # Such as the cluster's limit on shards.
            raise outage(f"it would not create an index: {_reason_in(reason)}") from error
        await create_index(client, name, body, replicas + lacking)


def _reason_in(answer: str) -> str:
    found = re.search(r'"reason":"([^"]*)', answer)
    return found[1] if found else answer


def is_outage(status: object, kind: str) -> bool:
    """No answer, overload, a blocked or missing index and refused credentials are no fault of any one record."""
    if not isinstance(status, int):
        return True
    return status >= 500 or status in (401, 403, 408, 429) or "index_not_found" in kind


def outage(kind: str) -> DependencyDownError:
    if "index_not_found" in kind:
        return DependencyDownError(OPENSEARCH, "The search index is missing. Run `saidwhen reindex` to rebuild it.")
    return DependencyDownError(OPENSEARCH, f"OpenSearch is not available: {_reason_in(kind)[:200]}")


@contextmanager
def outages() -> Iterator[None]:
    try:
        yield
    except TransportError as error:
        if is_outage(error.status_code, str(error.error)):
            raise outage(str(error.error) or type(error).__name__) from error
        raise
