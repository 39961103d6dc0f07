"""What may be speech has words, or is listed; and subtitles are checked against the sound."""

import pytest

from app.models.messages import Enriched
from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.voice import cache_with, lowered, telephone, unintelligible

PATH = ("fetch", "detect-language", "transcribe", "enrich", "index", "api")
SRT = """1
00:00:00,000 --> 00:00:09,000
The council has voted to repair the old stone bridge. Work begins in April, and the road will be closed for six weeks.
"""


def starts(transcript):
    return {word["word"].strip(".,").lower(): word["start_s"] for word in transcript["words"]}


def test_a_low_voice_on_a_telephone_passes_the_gate_and_is_found(pipeline):
    video = pipeline.finished(pipeline.upload(media.encode(telephone(lowered(media.sound("markets"))))))

    assert video["id"] in pipeline.found('"central bank"')
    assert (video["language"], video["untranscribed"], video["sound_check"]) == ("en", [], "done")


def test_speech_with_no_words_is_listed_counted_and_can_be_transcribed_anyway(pipeline):
    sound = media.join("lighthouse", media.silence(8), unintelligible("orchard"))
    video = pipeline.finished(pipeline.upload(media.encode(sound), tags="muffled"))
    video_id, (stretch,) = video["id"], video["untranscribed"]
    pipeline.correct(video_id, "ships", "boats")

    answer = pipeline.get("/v1/search", q="cherries", tag="muffled")

    assert (stretch["start_s"], stretch["end_s"]) == pytest.approx((13.2, 17.5), abs=1)
    assert video["doubtful"] and pipeline.hits("midnight", tag="muffled")[0]["doubtful"]
    assert answer["covers"]["partly_untranscribed"] == answer["nothing_found"]["partly_untranscribed"] == 1
    assert "may be speech has no words in 1 video" in answer["nothing_found"]["summary"]
    assert pipeline.messages(Enriched, video_id)[0].transcript.untranscribed[0].start_s == stretch["start_s"]
    before = pipeline.transcript(video_id)["words"]

    pipeline.cli("transcribe", video_id, "--wait")

    after = pipeline.transcript(video_id)["words"]
    assert after[: len(before)] == before and "boats" in starts({"words": after})
    assert after[len(before) :] and all(word["start_s"] >= stretch["start_s"] - 0.01 for word in after[len(before) :])
    assert pipeline.video(video_id)["transcribed_anyway"] == [stretch]
    assert pipeline.video(video_id)["untranscribed_s"] < video["untranscribed_s"]


def test_a_video_whose_only_speech_gives_no_words_is_not_said_to_have_none(pipeline):
    video = pipeline.finished(pipeline.upload(media.encode(unintelligible("orchard"))))
    path = f"/v1/videos/{video['id']}/transcript/stretches"

    assert "may be speech" in video["reason"] and video["untranscribed"]
    refused = [
        pipeline.http.post(path, json={"start_s": a, "end_s": b}).status_code for a, b in ((2, 1), (1, 1), (90, 99))
    ]
    assert refused == [400] * 3


def test_subtitles_are_searchable_at_once_and_then_get_true_times_and_a_list_of_what_they_lack(pipeline):
    sound = media.encode(media.join("council", media.silence(1.3)))
    true = starts(pipeline.transcript(pipeline.upload(media.unique(sound))))
    pipeline.stop("operate")
    try:
        video_id = pipeline.upload(sound, transcript=SRT.encode())
        estimated = pipeline.transcript(video_id)
        pipeline.correct(video_id, "April", "May")
    finally:
        pipeline.start("operate")

    video = pipeline.eventually(lambda: (one := pipeline.video(video_id))["sound_check"] == "done" and one)

    timed, some = pipeline.transcript(video_id), ("council", "stone", "bridge", "work", "road", "weeks")
    assert estimated["estimated_times"] and not timed["estimated_times"]
    assert max(abs(starts(estimated)[word] - true[word]) for word in some) > 0.4
    assert [starts(timed)[word] for word in some] == pytest.approx([true[word] for word in some], abs=0.2)
    assert (timed["method"], timed["text"]) == ("supplied", estimated["text"].replace("April,", "May,"))
    assert [one["start_s"] for one in video["untranscribed"]] == pytest.approx([true["we"]], abs=0.4)
    pipeline.cli("transcribe", video_id, "--wait")
    assert "weeks. We can afford it" in pipeline.transcript(video_id)["text"]


def test_the_default_model_listens_for_the_names_of_alerts_and_corrections_and_gets_a_whisper_when_it_needs_one(
    servers, tmp_path
):
    cache = {"SAIDWHEN_CACHE_DIR": str(cache_with(tmp_path, "tiny", "base", "parakeet"))}
    with Pipeline(servers, transcribe={"model": ""}) as own:
        own.ready(own.spawn("transcribe", variables=cache | {"HF_HUB_OFFLINE": "1"}))
        own.start(*(stage for stage in PATH if stage != "transcribe"))

        def name_heard(pause_s, **fields):
            video_id = own.upload(
                media.encode(media.join("guest", media.silence(pause_s))), force_transcription=True, **fields
            )
            return video_id, next(word for word in starts(own.transcript(video_id)) if word.startswith("zel"))

        first, unaided = name_heard(0, channel="News")
        assert (unaided, own.transcript(first)["model"]) == ("zelensky", "nvidia/parakeet-tdt-0.6b-v3")
        own.correct(first, "Zelensky", "Zelenskiy")
        own.finished(first)
        assert [name_heard(1, channel="news")[1], name_heard(2, channel="Sport")[1]] == ["zelenskiy", "zelensky"]
        own.cli("remove", first)
        assert name_heard(3, channel="News")[1] == "zelensky"
        own.post("/v1/alerts", query="Zelenskyy AND winter")
        assert any(name_heard(pause_s)[1] == "zelenskyy" for pause_s in (4, 5, 6))  # Alerts are read once a second.

        waiting = own.upload(media.clip("russian"), language="ja")
        own.eventually(lambda: own.video(waiting)["cause"] == "model_not_downloaded")
        assert "whisper-small" in own.video(waiting)["reason"]
        assert "butter" in own.transcript(own.upload(media.clip("recipe")))["text"]
        own.stop("transcribe")
        own.ready(own.spawn("transcribe", variables=cache))
        assert own.finished(waiting, 600)["state"] == "done"
        assert sorted(one.name for one in (tmp_path / "models").glob("*--whisper-*") if one.is_dir()) == [
            f"openai--whisper-{size}" for size in ("base", "small", "tiny")
        ]
