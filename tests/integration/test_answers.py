"""Questions, names and trends, over REST, the command and MCP."""

import asyncio
import csv
import io
import json
import sys
from datetime import timedelta

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from app.models.messages import Track, TrackSpan
from app.search.index.parts import track_update
from tests.support import indexed, media, messages
from tests.support.calls import DIVIDEND, GREETING, SUPPLY, routine
from tests.support.pipeline import ROOT, Pipeline
from tests.support.site import item, rss
from tests.support.waiting import run

READ_KEY = "r" * 20


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, annotators=["speakers", "meaning", "entities"]) as own:
        yield own.start()


@pytest.fixture(scope="module")
def calls(own):
    opening = ("Operator", GREETING)
    ids = {
        "looms": own.written(opening, ("Ann Lee", routine(90)), ("Bob Ray", SUPPLY), ("Ann Lee", DIVIDEND), title="Looms", tags="calls", metadata='{"ticker": "LMS"}'),
        "tyres": own.written(opening, ("Cy Dunn", routine(3)), ("Di Fox", DIVIDEND.replace("ninth", "third").replace("board has raised", "directors have lifted").replace("We also bought back two million shares during the quarter at an average price of forty dollars.", "Buybacks are paused until the debt is lower than it is today.")), title="Tyres", tags="calls", metadata='{"Ticker": "TYR", "year": 2020}'),
        "repeat": own.written(("Bob Ray", SUPPLY.replace("summer", "autumn")), title="Looms again", tags="calls"),
        "german": own.written("Die Gehälter der Krankenschwestern steigen im nächsten Jahr um fünf Prozent, und es werden mehr Ärzte eingestellt.", title="Klinik", tags="calls"),
    }  # fmt: skip
    own.annotated()
    return ids


def passages(pipeline, q, **params):
    return pipeline.get("/v1/passages", q=q, **{"tag": "calls", **params})["passages"]


def test_a_question_gets_the_passage_that_answers_it_whole_cited_and_once(own, calls):
    question = "what did they say about the supply chain"

    first, *others = passages(own, question)

    assert first["text"] in (SUPPLY, SUPPLY.replace("summer", "autumn"))
    assert (first["speaker"], first["matched"], first["repeats"]) == ("Bob Ray", ["supply", "chain"], 1)
    assert first["url"] == f"{own.url}/?video={first['video_id']}&t={first['start_s']:.2f}"
    assert first["citation"].startswith(f"“{first['text']}” — Bob Ray, Looms") and first["citation"].endswith(
        first["url"]
    )
    assert not any("supply" in one["text"] for one in others)
    assert own.get("/v1/search", q=question, tag="calls")["passages"][0] == first
    assert own.get("/v1/search", q=question, tag="calls", mode="words")["passages"] == []
    assert own.hits(question, tag="calls", mode="meaning")[0]["moments"][0]["text"] == first["text"]
    assert "factories in Vietnam" in own.cli("passages", question, "--tag", "calls", "--limit", 1).stdout
    assert "factories in Vietnam" in own.cli("search", question, "--tag", "calls").stdout


def test_meaning_speakers_titles_and_filters_all_count(own, calls):
    def best(q, **params):
        first = passages(own, q, **params)[0]
        return first["video_id"], first["speaker"]

    assert best("will nurses get a pay rise?")[0] == calls["german"]
    assert best("What did Di Fox say about the dividend?") == (calls["tyres"], "Di Fox")
    assert best("What did Ann Lee say about the dividend?") == (calls["looms"], "Ann Lee")
    assert [best(f"dividend at {title}")[0] for title in ("Tyres", "Looms")] == [calls["tyres"], calls["looms"]]
    assert best("dividend meta.ticker:tyr")[0] == best("dividend", video=calls["tyres"])[0] == calls["tyres"]
    assert {one["speaker"] for one in passages(own, "speaker:bob dividend")} == {"Bob Ray"}
    assert passages(own, "dividend", added_since="2999-01-01") == []


def test_words_alone_answer_where_meaning_is_off(pipeline):
    pipeline.written(routine(20), SUPPLY, routine(21), tags="plain-words")

    answer = pipeline.get("/v1/passages", q="how were the factories disrupted?", tag="plain-words")

    assert (SUPPLY[:40] in answer["passages"][0]["text"], answer["by_meaning"]) == (True, False)


def test_the_best_moments_can_come_first_and_with_more_context(own):
    video_id = own.written(
        *["The supply was fine and nobody had any reason at all to think about it again."] * 12, SUPPLY
    )

    def first(**params):
        return own.hits("supply chain", video=video_id, **params)[0]["moments"][0]

    assert (first()["quote"], first(moments="best")["quote"]) == ("supply", "supply chain")
    assert first(moments="best", context_words=2)["text"] == "again. Our supply chain was badly"


def test_part_of_a_transcript_can_be_read(own, calls):
    path = f"/v1/videos/{calls['looms']}/transcript"

    assert own.get(path, speaker="bob")["text"] == SUPPLY
    assert own.get(path, start_s=0.5, end_s=1.4)["text"] == "and welcome"
    assert own.http.get(path, params={"end_s": 0.4, "format": "txt"}).text == "Operator: Greetings\n"
    assert "Ann Lee" in own.http.get(path, params={"speaker": "Zed"}).json()["detail"]


def test_names_are_found_joined_counted_and_searchable(own):
    text = "Today the Bank of England met in London. The decision was defended by Andrew Bailey, who is its governor. Critics said that Bailey had waited too long."
    video_id = own.written(text, tags="named")
    other = own.written("Traders at the Royal Bank of Scotland said that London was quiet on Friday.", tags="named")
    own.annotated()

    spans = own.get(f"/v1/videos/{video_id}/tracks/entities")["spans"]
    assert [(one["text"], one["kind"], one["start_s"]) for one in spans] == [
        ("Bank of England", "organisation", 1), ("London", "place", 3.5), ("Andrew Bailey", "person", 6.5), ("Andrew Bailey", "person", 11),
    ]  # fmt: skip
    listed = own.get("/v1/entities", tag="named")["entities"]
    assert [(one["name"], one["videos"], one["mentions"]) for one in listed[:2]] == [
        ("London", 2, 2),
        ("Andrew Bailey", 1, 2),
    ]
    assert [one["name"] for one in own.get("/v1/entities", tag="named", kind="person")["entities"]] == ["Andrew Bailey"]
    (hit,) = own.hits('entity:"andrew bailey"')
    assert [one["quote"] for one in hit["moments"]] == ["Andrew Bailey,", "Bailey"]
    assert own.found('entity:"the Bank of England"') == [video_id] and own.found('entity:"Bank of Scotland"') == []
    assert own.found('entity:London -entity:"Andrew Bailey"') == [other]
    for facet in own.get("/v1/search", tag="named")["facets"]["entity"]:
        assert own.get("/v1/search", q=facet["query"], tag="named")["total"] == facet["count"], facet
    assert "Andrew Bailey" in own.cli("entities", "--tag", "named").stdout


def test_a_name_in_a_few_new_videos_rises_and_one_talkative_or_copied_video_does_not(servers):
    def video(number, *names, text="", age_days=0, **more):
        at = messages.START - timedelta(days=age_days, minutes=number)
        message = messages.transcribed(
            messages.video(f"trend {number}", published_at=at),
            text or f"Item {number} is about {' and '.join(names)}.",
            **more,
        )
        spans = [TrackSpan(start_ms=2000, end_ms=2400, text=name, kind="organisation") for name in names]
        track = Track(video_id=message.video.id, name="entities", revision=1, spans=spans, accepted_at=messages.START)
        return [messages.indexed(message), track_update(track)]

    videos = [video(n, "Steady", f"Firm{n % 40}", age_days=n // 3) for n in range(3, 300)]
    videos += [video(300 + n, "Steady", "Newcomer") for n in range(4)]
    videos += [
        video(400, *["Talkative"] * 50),
        *(video(500 + n, "Copied", text="It is all about Copied.") for n in range(6)),
    ]
    videos += [video(600 + n, "Reposted", copy_of="0" * 20) for n in range(6)]
    with Pipeline(servers) as own:
        indexed.write(own.start("api"), [update for pair in videos for update in pair])

        (rising,) = own.get("/v1/entities", sort="rising")["entities"]
        within_a_query = own.get("/v1/entities", q="entity:Firm7", sort="rising")["entities"]

    assert (rising["name"], rising["rise"]["videos"], rising["rise"]["videos_before"]) == ("Newcomer", 4, 0)
    assert [one["videos"] for one in rising["rise"]["timeline"]][-2:] == [0, 4]
    assert "Newcomer" in rising["passage"]["text"]
    assert within_a_query == []


def test_metadata_is_a_query_a_facet_and_a_column(own, calls):
    own.cli("edit", calls["tyres"], "--meta", "sector==Rubber", "--meta", "year=")
    own.eventually(lambda: own.found('meta.sector:"=rubber"') == [calls["tyres"]])

    assert own.video(calls["tyres"])["metadata"] == {"ticker": "TYR", "sector": "=Rubber"}
    facets = own.get("/v1/search", q="dividend", tag="calls")["facets"]["meta"]
    assert {"value": "ticker:LMS", "label": "ticker: LMS", "count": 1, "query": 'meta.ticker:"LMS"'} in facets
    rows = csv.DictReader(io.StringIO(own.http.get("/v1/export", params={"q": "dividend", "tag": "calls"}).text))
    assert {(row["meta.ticker"], row["meta.sector"]) for row in rows} == {("LMS", ""), ("TYR", "'=Rubber")}
    assert own.http.patch(f"/v1/videos/{calls['tyres']}", json={"metadata": {"a b": "c"}}).status_code == 400


def test_a_label_is_a_facet_and_can_be_asked_of_the_same_moment(own, site):
    query = '"supply chain" DURING track.sentiment:negative'
    own.post("/v1/alerts", query=query, tag="moods", webhook_url=site.put("/hook", 200))
    together, apart = (own.written(SUPPLY, routine(count), tags="moods") for count in (120, 4))
    for video_id, start_s in ((together, 0), (apart, 40)):
        spans = [
            {"start_s": start_s, "end_s": start_s + 5, "text": "negative", "score": -0.8},
            {"start_s": 6, "end_s": 9, "text": "very good"},
        ]
        own.http.put(f"/v1/videos/{video_id}/tracks/sentiment", json={"spans": spans}).raise_for_status()
    own.eventually(lambda: len(own.found('"supply chain" track.sentiment:negative')) == 2)

    assert own.get("/v1/search", q='"supply chain" track.sentiment:negative')["same_moment"] == query
    assert own.found(query) == own.found('label:"sentiment:negative" DURING supply') == [together]
    assert own.found(f"supply -({query})", tag="moods") == [apart]
    assert sum(one["count"] for one in own.get("/v1/timeline", q=query, by="mentions")["periods"]) == 1
    assert len(own.http.get("/v1/export", params={"q": query}).text.splitlines()) == 2
    assert own.get("/v1/alerts/preview", q=query)["total"] == own.get("/v1/videos", q=query)["total"] == 1
    assert own.hits("track.sentiment:negative")[0]["moments"][0]["score"] == -0.8
    assert [(one["label"], one["count"]) for one in own.get("/v1/search", tag="moods")["facets"]["label"]] == [
        ("sentiment: negative", 2),
        ("sentiment: very good", 2),
    ]
    assert own.found('label:"sentiment:good"') == []
    assert own.http.get("/v1/search", params={"q": "supply DURING chain"}).status_code == 400
    own.idle()
    assert [json.loads(one.body)["video"]["id"] for one in site.asked_for("/hook")] == [together]


def test_a_report_has_a_chart_and_quotes_that_stay_text(own, calls):
    note = {"start_s": 0, "end_s": 1, "text": "<script>alert(1)</script>", "tags": ["<b>desk"]}
    own.post(f"/v1/videos/{calls['tyres']}/tracks/notes", **note)
    own.eventually(lambda: own.get("/v1/notes", tag="<b>desk")["moments"])

    saved = own.cli("report", "--tag", "<b>desk").stdout
    asked = own.http.get("/v1/report", params={"q": "who raised the dividend?", "tag": "calls", "limit": 2})

    assert "&lt;script&gt;" in saved and "<script" not in saved and "<b>" not in saved
    assert all(
        part in saved
        for part in ("Greetings and welcome to the call.", "Operator,", "<svg", f"/?video={calls['tyres']}&amp;t=0.00")
    )
    for part in ("ninth year running", "Ann Lee,", "Di Fox,", "Undated", "<svg"):
        assert part in asked.text
    assert "default-src 'none'" in asked.headers["Content-Security-Policy"]


@pytest.fixture(scope="module")
def keyed(own):
    with own.another_api(api={"read_keys": READ_KEY}) as api:
        yield api


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_every_tool_answers_an_assistant_briefly_with_links_and_never_of_what_is_gone(
    own, calls, keyed, site, transport
):
    secret = f"Our supply chain in Zanzibar is a secret that {transport} must never learn from Jane Quibble."
    removed = own.written(secret, title="Zanzibar")
    source = own.watch(
        site.put("/feed", rss(item("Zanzibar", site.put("/a.mp4", media.unique(media.encode(media.silence(20)))))))
    )
    (withdrawn,) = own.eventually(lambda: own.found(source=source, state="done"))
    own.with_services(lambda services: services.catalog.records.set_withdrawn(withdrawn, source, True))
    own.annotated()
    own.http.delete(f"/v1/videos/{removed}").raise_for_status()
    own.eventually(lambda: own.video(withdrawn)["state"] == "withdrawn")
    asked = {
        "search": {"q": "supply OR quarter OR Zanzibar"},
        "passages": {"q": "what happened to the supply chain in Zanzibar?"},
        "transcript": {"video_id": calls["looms"]},
        "entities": {},
        "timeline": {"q": ["supply", "dividend"]},
        "videos": {},
    }

    async def drive():
        url = str(keyed.base_url).rstrip("/")
        program = StdioServerParameters(
            command=sys.executable,
            args=["-m", "app", "mcp"],
            cwd=ROOT,
            env={"SAIDWHEN_URL": url, "SAIDWHEN_API_KEY": READ_KEY},
        )
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {READ_KEY}"}, trust_env=False, timeout=120) as http,
            Client(
                program if transport == "stdio" else streamable_http_client(f"{url}/mcp", http_client=http)
            ) as client,
        ):
            answers = {name: await client.call_tool(name, arguments) for name, arguments in asked.items()}
            gone = await asyncio.gather(
                *(client.call_tool("transcript", {"video_id": one}) for one in (removed, withdrawn))
            )
            return (
                (await client.list_tools()).tools,
                answers,
                gone,
                await client.call_tool("search", {"q": "(", "filters": {"tag": "x"}}),
            )

    tools, answers, gone, malformed = run(drive())

    assert {tool.name for tool in tools} == set(asked)
    assert all(tool.annotations.read_only_hint and "untrusted" in tool.description for tool in tools)
    for name, answer in answers.items():
        text = answer.content[0].text
        assert not answer.is_error and len(answer.model_dump_json().encode()) < 8000, (name, text)
        assert "not_covered" in json.loads(text) and "http://127.0.0.1" in text, name
        assert not any(sign in text for sign in (removed, withdrawn, "Zanzibar", "Quibble")), name
    assert "factories in Vietnam" in json.loads(answers["passages"].content[0].text)["passages"][0]["citation"]
    read = json.loads(answers["transcript"].content[0].text)
    assert read["next_start_s"] > read["paragraphs"][-1]["start_s"]
    assert [one.is_error for one in (*gone, malformed)] == [True] * 3 and "The query ends" in malformed.content[0].text
    assert keyed.post("/mcp", json={}).status_code == 401
