"""The index's shape, and the script that merges parts into a document."""

from contextlib import suppress
from typing import Any

from opensearchpy import AsyncOpenSearch, AuthorizationException

from app.adapters.opensearch import outages
from app.meaning.embedder import DIMENSIONS
from app.models.ids import digest
from app.search.index.children import CHILD_PROPERTIES, UNSTORED
from app.search.index.document import ANALYSIS, PROPERTIES
from app.settings import OpenSearch
from app.text import analysis

_SHARDS = 12
# An index of another format is rebuilt.
INDEX_FORMAT = digest(PROPERTIES, CHILD_PROPERTIES, ANALYSIS, analysis.VERSION, length=8)

# Each part owns its fields, and only a higher version replaces them. A later generation starts the document afresh.
# Of `tracks`, a part owns one entry. So any order and any repetition of the same updates gives the same document.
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
    String key = part.key;
    List apart = doc.getOrDefault('apart', []);
    apart.removeIf(name -> name == key);
    if (part.value.apart) { apart.add(key); doc.family = 'video'; }
    apart.sort((one, other) -> one.compareTo(other));
    if (apart.isEmpty()) { doc.remove('apart'); } else { doc.apart = apart; }
    for (def field : part.value.fields.entrySet()) {
      if (field.key == 'tracks') {
        String name = field.value[0].name;
        List tracks = doc.getOrDefault('tracks', []);
        tracks.removeIf(track -> track.name == name);
        tracks.add(field.value[0]);
        tracks.sort((one, other) -> one.name.compareTo(other.name));
        doc.tracks = tracks;
      } else if (field.value == null) { doc.remove(field.key); } else { doc[field.key] = field.value; }
    }
    changed = true;
  }
}
if (!changed) { ctx.op = 'none'; }
"""
MERGE_SCRIPT_ID = f"saidwhen-merge-{digest(MERGE_SCRIPT, length=8)}"
# The default engine is native, and without its libraries the first write ends the server.
_VECTOR = {
    "type": "knn_vector",
    "dimension": DIMENSIONS,
    "data_type": "byte",
    "space_type": "cosinesimil",
    "method": {"name": "hnsw", "engine": "lucene"},
}
_ONLY_READ = {"type": "long", "index": False}
_PASSAGES = {
    "passages": {"type": "nested", "properties": {"vector": _VECTOR, "at_s": _ONLY_READ, "checksum": _ONLY_READ}}
}


async def has_knn_plugin(client: AsyncOpenSearch) -> bool:
    with suppress(AuthorizationException):
        return any("knn" in plugin["component"] for plugin in await client.cat.plugins(params={"format": "json"}))
    return False


async def layouts_of(client: AsyncOpenSearch, alias: str) -> list[dict[str, Any]]:
    """Oldest first. From the indexes and not the settings, so that all agree while a change of settings rolls out."""
    with outages():
        found = await client.indices.get_mapping(index=alias, params={"filter_path": "*.mappings._meta"})
    return [found[index]["mappings"]["_meta"] for index in sorted(found)]


def index_body(settings: OpenSearch, *, has_vectors: bool) -> dict[str, Any]:
    return {
        "settings": {
            "number_of_shards": settings.shards or _SHARDS,
            "refresh_interval": f"{settings.refresh_interval_ms}ms",
            "codec": "best_compression",
            "analysis": ANALYSIS,
            **({"knn": True} if has_vectors else {}),
        },
        "mappings": {
            "dynamic": False,
            "_source": {"excludes": [UNSTORED, f"paragraphs.{UNSTORED}"]},
            "properties": PROPERTIES | CHILD_PROPERTIES | (_PASSAGES if has_vectors else {}),
        },
    }


async def put_merge_script(client: AsyncOpenSearch) -> None:
    await client.put_script(id=MERGE_SCRIPT_ID, body={"script": {"lang": "painless", "source": MERGE_SCRIPT}})
