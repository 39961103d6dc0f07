"""The index's shape, and the script that merges parts into a document."""

from typing import Any

from opensearchpy import AsyncOpenSearch

from app.models.ids import digest
from app.search.document import ANALYSIS, PROPERTIES
from app.settings import OpenSearch
from app.text import analysis

_SHARDS = 12
INDEX_FORMAT = digest(PROPERTIES, ANALYSIS, analysis.VERSION, length=8)  # An index of another is rebuilt.

# Each part owns its fields, and only a higher version replaces them. A later generation starts the document afresh.
# So any order and any repetition of the same updates gives the same document.
MERGE_SCRIPT = """
Map doc = ctx._source;
int generation = doc.generation == null ? -1 : doc.generation;
if (params.generation < generation) { ctx.op = 'none'; return; }
boolean changed = params.generation > generation;
if (changed) {
  doc.clear();
  doc.id = params.id;
  doc.generation = params.generation;
  doc.versions = [:];
}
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
            "refresh_interval": f"{settings.refresh_interval_ms}ms",
            "codec": "best_compression",
            "analysis": ANALYSIS,
        },
        "mappings": {"dynamic": False, "properties": PROPERTIES},
    }


async def put_merge_script(client: AsyncOpenSearch) -> None:
    await client.put_script(id=MERGE_SCRIPT_ID, body={"script": {"lang": "painless", "source": MERGE_SCRIPT}})
