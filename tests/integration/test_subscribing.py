"""Data teams, with stock clients."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from app.models import clock
from app.models.messages import Enriched, Word
from app.topology import ENRICHED, TOPICS
from tests.support import media, messages
from tests.support.pipeline import ROOT, Pipeline

pytestmark = pytest.mark.filterwarnings("ignore:.*authlib.*")


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, apart=["enrich", "index"]) as own:
        yield own.start("enrich", "index", "operate", "api")


def stock_records(pipeline):
    with SchemaRegistryClient({"url": f"{pipeline.url}/registry"}) as registry:
        decode, topic = AvroDeserializer(registry), pipeline.names.topic(ENRICHED)
        return {
            r.key.decode(): decode(r.value, SerializationContext(topic, MessageField.VALUE))
            for r in pipeline.records(topic)
        }


def finish(pipeline, message):
    pipeline.publish(message)
    pipeline.eventually(lambda: message.video.id in pipeline.found(state="done"))
    return message.video.id


def test_the_subscriber_in_the_docs_prints_records_and_removals(pipeline, tmp_path):
    (script := tmp_path / "subscriber.py").write_text(
        re.search(r"```python\n(.*?)```", (ROOT / "docs/how-to/subscribe.md").read_text(), re.DOTALL)[1]
    )
    video_id = pipeline.finished(pipeline.upload(media.fresh("orchard"), title="Fruit"))["id"]
    pipeline.cli("remove", video_id)

    with (printed := tmp_path / "printed").open("w") as output:
        subscriber = subprocess.Popen(
            [sys.executable, script], env=os.environ | {"SAIDWHEN_URL": pipeline.url}, stdout=output, cwd=tmp_path
        )
    try:
        pipeline.eventually(lambda: f"{video_id} removed" in printed.read_text())
    finally:
        subscriber.kill()
        subscriber.wait()

    assert re.search(rf"{video_id} en Fruit .*apples and cherries", printed.read_text())


def test_a_record_stands_alone_and_carries_no_password(own):
    video = messages.video("talk", page_url="https://user:hunter2@127.0.0.1:1/talk")
    text = "We met Grace Hopper in Paris. She said compilers matter, and compilers matter still."

    finish(own, messages.transcribed(video, text))

    record = stock_records(own)[video.id]

    assert (record["text"], record["language"], record["video"]["page_url"]) == (text, "en", "https://127.0.0.1:1/talk")
    assert [cue["start_ms"] for cue in record["subtitles"]] == [0, 3000]
    assert record["key_phrases"] == ["Grace Hopper", "compilers matter", "Paris"]
    assert record["transcript"]["work"]["compute_s"] == 1


@pytest.mark.parametrize(
    ("text", "count", "is_inline"), [(" Word.", 21_000, True), (" Глаголы.", 13_700, True), (" word", 90_000, False)]
)
def test_a_long_transcript_is_never_cut(own, text, count, is_inline):
    words = [
        Word(text=f"{text[:-2]}{n % 9}{text[-1]}", start_ms=400 * n, end_ms=400 * n + 300, confidence=1 / (1 + n))
        for n in range(count - 1)
    ]
    words.append(Word(text=" finale", start_ms=400 * count, end_ms=400 * count + 300, confidence=1))
    message = messages.transcribed(messages.video(f"long {count}"), "")
    transcript = own.with_services(
        lambda services: services.catalog.results.with_words(message.video.id, message.transcript, words)
    )

    video_id = finish(own, message.model_copy(update={"transcript": transcript}))

    record = stock_records(own)[video_id]
    key = record["transcript"]["words_object"]
    assert (key is None, record["text"] is not None) == (is_inline, is_inline)
    assert len(record["transcript"]["words"] if is_inline else json.loads((own.objects / key).read_text())) == count
    assert len(own.get(f"/v1/videos/{video_id}/transcript")["words"]) == count
    assert own.get(f"/v1/videos/{video_id}/moments", q="finale")["moments"][0]["start_s"] == 0.4 * count


def test_the_built_in_registry_answers_the_read_calls(own):
    subject = f"{own.names.topic(ENRICHED)}-value"
    with SchemaRegistryClient({"url": f"{own.url}/registry"}) as registry:
        latest = registry.get_latest_version(subject)

        assert subject in registry.get_subjects()
        assert (registry.get_versions(subject), registry.get_compatibility(subject)) == ([1], "FULL_TRANSITIVE")
        assert registry.lookup_schema(subject, Schema(latest.schema.schema_str)).schema_id == latest.schema_id
    paths = ("schemas/ids/5", "subjects/none/versions", f"subjects/{subject}/versions/9")
    assert [own.http.get(f"/registry/{path}").json()["error_code"] for path in paths] == [40403, 40401, 40402]


def test_the_asyncapi_document_covers_every_topic(own):
    document = own.get("/asyncapi.json")

    assert {channel["address"] for channel in document["channels"].values()} == {
        own.names.topic(topic) for topic in TOPICS
    }
    assert all(
        one["channel"]["$ref"].rpartition("/")[2] in document["channels"] for one in document["operations"].values()
    )
    assert (
        document["channels"]["videos.enriched"]["messages"]["Enriched"]["payload"]["schema"]["name"]
        == "saidwhen.Enriched"
    )


def test_moving_to_a_registry_and_back_strands_no_message(own, site):
    schemas = []

    def register(request):
        assert request.headers["Content-Type"] == "application/vnd.schemaregistry.v1+json"
        schemas.extend({json.loads(request.body)["schema"]} - set(schemas))
        return {"id": 100 + schemas.index(json.loads(request.body)["schema"])}

    for topic in TOPICS:
        site.put(f"/subjects/{own.names.topic(topic)}-value/versions", register)
        site.put(f"/config/{own.names.topic(topic)}-value", lambda request: json.loads(request.body))
    before = finish(own, messages.transcribed(messages.video("before"), "before"))

    own.cli("setup", **own.environment(registry={"url": site.url}))
    own.restart("enrich", registry={"url": site.url})
    during = finish(own, messages.transcribed(messages.video("during"), "during"))
    own.restart("enrich")
    after = finish(own, messages.transcribed(messages.video("after"), "after"))

    ids = {record.key.decode(): int.from_bytes(record.value[:5]) for record in own.records(own.names.topic(ENRICHED))}
    assert json.loads(schemas[ids[during] - 100])["name"] == "saidwhen.Enriched"
    assert ids[before] == ids[after] != ids[during]
    assert [stock_records(own)[video_id]["text"] for video_id in (before, during, after)] == [
        "before",
        "during",
        "after",
    ]
    assert json.loads(site.asked_for(f"/config/{own.names.topic(ENRICHED)}-value")[0].body) == {
        "compatibility": "FULL_TRANSITIVE"
    }


def test_old_and_new_releases_share_topics_with_either_side_upgraded_first(own, tmp_path):
    for folder in ("app", "config", "schemas", "scripts"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    schema = json.loads((path := tmp_path / "schemas/avro/saidwhen.Video.avsc").read_text())
    schema["fields"].insert(1, {"name": "licence", "type": "string", "default": "unknown"})
    path.write_text(json.dumps(schema))
    (tmp_path / "app/models/messages.py").write_bytes(
        subprocess.check_output([sys.executable, tmp_path / "scripts/generate_models.py"])
    )
    licences = []

    for upgraded, other in (("enrich", "index"), ("index", "enrich")):
        own.stop(upgraded)
        own.stop(other)
        own.ready(own.spawn(upgraded, release=tmp_path), own.spawn(other))
        video_id = finish(own, messages.transcribed(messages.video(upgraded, at=clock.now()), f"{upgraded} first"))
        assert own.found(f'"{upgraded} first"') == [video_id]
        licences.append(stock_records(own)[video_id]["video"].get("licence"))
    own.post("/v1/replays", stage="enrich", execute=True)
    own.post("/v1/replays", stage="index", execute=True)
    own.eventually(lambda: not own.stages()["enrich"]["lag"] and not own.stages()["index"]["lag"])

    assert licences == ["unknown", None]
    assert own.messages(Enriched, messages.video("enrich").id)[0].text == "enrich first"
    assert own.dead_letters() == []
