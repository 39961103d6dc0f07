"""The index's shape, and the script that merges parts into a document."""

from typing import Any

from opensearchpy import AsyncOpenSearch

from app.models.ids import digest
from app.settings import OpenSearch

_SHARDS = 12
_KEYWORDS = ("id", "state", "stage", "channel", "source", "source_kind", "language", "languages", "copy_of")
_TERMS = {"type": "text", "analyzer": "whitespace"}
# Whatever is not listed is kept in the document but is not indexed.
PROPERTIES: dict[str, Any] = {
    **{name: {"type": "keyword"} for name in _KEYWORDS},
    **{name: {"type": "keyword", "doc_values": False} for name in ("page_url", "media_url")},
    **{f"{name}_terms": _TERMS for name in ("said", "title", "description", "channel")},
    **{name: {"type": "date", "format": "epoch_millis"} for name in ("date", "finished_at")},
    "duration_s": {"type": "double"},
}

# Each part owns its fields, and only a higher version replaces them. A removal outranks everything, for good.
# So any order and any repetition of the same parts gives the same document.
MERGE_SCRIPT = """
Map doc = ctx._source;
if (doc.state == 'removed') { ctx.op = 'none'; return; }
if (params.parts.containsKey('removal')) {
  doc.clear();
  doc.putAll(params.parts.removal.fields);
  return;
}
if (doc.versions == null) { doc.versions = [:]; }
boolean changed = false;
for (def part : params.parts.entrySet()) {
  def known = doc.versions[part.key];
  if (known == null || part.value.version.compareTo(known) > 0) {
    doc.versions[part.key] = part.value.version;
    for (def field : part.value.fields.entrySet()) {
      if (field.value == null) { doc.remove(field.key); } else { doc[field.key] = field.value; }
    }
    changed = true;
  }
}
if (!changed) { ctx.op = 'none'; }
"""
MERGE_SCRIPT_ID = f"saidwhen-merge-{digest(MERGE_SCRIPT, length=8)}"


def index_body(settings: OpenSearch) -> dict[str, Any]:
    return {
        "settings": {
            "number_of_shards": settings.shards or _SHARDS,
            "auto_expand_replicas": f"0-{settings.replicas}",
            "refresh_interval": f"{settings.refresh_interval_ms}ms",
            "codec": "best_compression",
        },
        "mappings": {"dynamic": False, "properties": PROPERTIES},
    }


async def put_merge_script(client: AsyncOpenSearch) -> None:
    await client.put_script(id=MERGE_SCRIPT_ID, body={"script": {"lang": "painless", "source": MERGE_SCRIPT}})
