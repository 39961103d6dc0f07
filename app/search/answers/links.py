"""Links to a time in a video."""

from urllib.parse import urlsplit

from app.search.index.document import Document


def link(document: Document, base_url: str, start_s: float) -> str:
    """An address that opens the video at a time: the publisher's own where it takes one, and otherwise our copy."""
    own_copy = f"{base_url}/v1/videos/{document.id}/media#t={start_s:.2f}"
    if document.private_address:
        return own_copy
    page = (document.page_url or "").partition("#")[0]
    host = f".{urlsplit(page).hostname}"
    joiner = "&" if "?" in page else "?"
    if page and (document.source_kind == "youtube" or host.endswith((".youtube.com", ".youtu.be"))):
        return f"{page}{joiner}t={int(start_s)}s"
    if page and document.source_kind == "peertube":
        return f"{page}{joiner}start={int(start_s)}s"
    if host.endswith(".vimeo.com"):
        return f"{page}#t={int(start_s)}s"
    if document.media_url and document.direct:
        return f"{document.media_url.partition('#')[0]}#t={start_s:.2f}"
    return own_copy
