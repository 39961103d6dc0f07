"""Transcripts that people bring, and names that are known beforehand."""

import json
import re

from app.models.messages import Enriched
from tests.support import media
from tests.support.site import item, rss
from tests.support.transcripts import still, with_tracks

SRT = b"1\n00:00:01,000 --> 00:00:03,000\nThe quokka is on the island.\n"
GERMAN = "WEBVTT\n\n00:01.000 --> 00:04.000\nDas sind drei Komma fünf Prozent, und es ist nicht genug für die Quokkas.\n".encode()


def put(pipeline, video_id, content):
    return pipeline.http.put(f"/v1/videos/{video_id}/transcript", content=content)


def test_an_upload_with_a_transcript_needs_no_model_and_no_sound(pipeline):
    video_id = pipeline.upload(media.unique(media.with_picture(4, "mp4")), transcript=GERMAN)

    transcript = pipeline.transcript(video_id)

    assert (transcript["method"], transcript["model"], transcript["languages"]) == ("supplied", None, ["de"])
    assert video_id in pipeline.found('"3,5%" quokkas')
    assert pipeline.hearings(video_id) == []


def test_a_supplied_transcript_replaces_the_models_outlives_replays_and_can_be_taken_back(pipeline, tmp_path):
    video_id = pipeline.upload(media.fresh("lighthouse"))
    heard = pipeline.transcript(video_id)["text"]
    (file := tmp_path / "mine.srt").write_bytes(SRT)

    pipeline.cli("transcript", video_id, file, "--wait")

    assert video_id in pipeline.found("quokka")
    assert video_id not in pipeline.found("midnight")
    for stage in ("detect-language", "transcribe"):
        pipeline.cli("replay", stage, "--id", video_id, "--force", "--execute")
        pipeline.idle()
    pipeline.edit(video_id, title="Renamed")
    assert pipeline.transcript(video_id)["text"] == "The quokka is on the island."
    assert pipeline.messages(Enriched, video_id)[-1].transcript.method == "supplied"
    pipeline.cli("transcript", video_id, "--remove", "--wait")
    assert pipeline.transcript(video_id)["text"] == heard


def test_a_bad_file_is_refused_by_its_line_and_changes_nothing(pipeline):
    sound = media.unique(media.encode(media.silence(1)))
    broken = SRT + b"\n2\n00:00:04,000 -> 00:00:05,000\nMore.\n"
    before = pipeline.get("/v1/search")["total"]

    refusal = pipeline.http.post("/v1/videos", files={"file": sound, "transcript": broken})

    assert (refusal.status_code, pipeline.get("/v1/search")["total"]) == (400, before)
    assert "Line 6:" in refusal.json()["detail"]
    video_id = pipeline.upload(sound, transcript=SRT)
    assert put(pipeline, video_id, broken).status_code == 400
    assert put(pipeline, video_id, b" " * 20_000_001).status_code == 413
    assert put(pipeline, "0" * 20, SRT).status_code == 404
    assert pipeline.transcript(video_id)["text"] == "The quokka is on the island."


def test_a_transcript_too_long_for_one_message_comes_back_whole(pipeline):
    words = [{"word": f"word{n % 500}", "start_s": n / 2, "end_s": n / 2 + 0.25} for n in range(30_000)]
    video_id = pipeline.upload(still(15_000))
    assert pipeline.finished(video_id)["state"] == "done"

    assert put(pipeline, video_id, json.dumps({"words": words})).status_code == 202

    assert [{name: word[name] for name in words[0]} for word in pipeline.transcript(video_id)["words"]] == words


def test_a_name_in_the_title_is_spelt_so_and_keeps_what_the_model_wrote(pipeline):
    sound = media.fresh("guest")
    video_id = pipeline.upload(sound, title="Talking with Volodymyr Zelenskyy and Hans Zimmer")

    words = pipeline.transcript(video_id)["words"]

    assert video_id in pipeline.found('said:"Volodymyr Zelenskyy"')
    assert video_id not in pipeline.found("said:(Hans OR Zimmer)")
    heard = "".join(f" {word['word'] if word['heard'] is None else word['heard']}" for word in words)
    assert "Volodymyr Zelenskyy" not in heard
    assert pipeline.hits('said:"Volodymyr Zelenskyy"')[0]["moments"][0]["heard"] in " ".join(heard.split())
    copy_id = pipeline.upload(media.unique(sound), title="Another title")
    assert (pipeline.finished(copy_id)["copy_of"], pipeline.hearings(copy_id)) == (video_id, [])


def test_a_sources_vocabulary_is_spelt_so(pipeline, site):
    source_id = pipeline.watch(site.put("/feed", rss()))
    pipeline.cli("sources", "vocabulary", source_id, "Volodymyr Zelenskyy")
    pipeline.after_more_polls(source_id)

    site.put("/feed", rss(item("Episode", site.put("/guest.mp4", media.fresh("guest")))))

    assert pipeline.eventually(lambda: pipeline.found('said:"Volodymyr Zelenskyy"', source=source_id))
    pipeline.http.delete(f"/v1/sources/{source_id}").raise_for_status()


def seconds_of_silence(seconds):
    return media.unique(media.encode(media.silence(seconds)))


def test_words_have_the_confidence_that_they_were_supplied_with_or_none(pipeline):
    given = [{"confidence": 1}, {"confidence": 0.5}, {}]
    words = [{"word": f"numbat{n}", "start_s": n, "end_s": n + 1} | more for n, more in enumerate(given)]

    video_id = pipeline.upload(seconds_of_silence(3), transcript=json.dumps({"words": words}))

    assert [word["confidence"] for word in pipeline.transcript(video_id)["words"]] == [1, 0.5, None]
    assert pipeline.hits("numbat2")[0]["moments"][0]["confidence"] is None


def test_a_broadcasters_timecode_is_taken_off_and_a_transcript_of_something_longer_is_refused(pipeline):
    sound, too_long = seconds_of_silence(4), SRT + b"\n2\n00:20:00,000 --> 00:20:01,000\nGoodbye.\n"
    video_id = pipeline.upload(sound, transcript=too_long)

    assert pipeline.transcript(video_id)["words"] == []
    assert (
        "not used. Its words run from 0:01 to 20:00, but the recording ends at 0:04"
        in pipeline.video(video_id)["reason"]
    )
    again = pipeline.http.post("/v1/videos", files={"file": sound, "transcript": too_long})
    assert (put(pipeline, video_id, too_long).status_code, again.status_code) == (400, 400)
    beside = pipeline.http.post(f"/v1/videos/{video_id}/sidecars", files={"sidecar": ("a.srt", too_long)}).json()
    assert ("the recording ends at" in beside["warnings"][0], beside["replacement"]) == (True, None)

    timecoded = SRT.replace(b"00:00:0", b"10:00:0")
    put(pipeline, video_id, timecoded).raise_for_status()
    for one in (video_id, pipeline.upload(seconds_of_silence(4), transcript=timecoded)):
        assert pipeline.transcript(one)["words"][0]["start_s"] == 1


def test_a_folder_added_again_offers_its_corrected_subtitles_and_pairs_nothing_by_guess(pipeline, tmp_path):
    (tmp_path / "#recycle").mkdir()
    for name in ("talk.mp4", "#recycle/old.mp4"):
        (tmp_path / name).write_bytes(seconds_of_silence(4))
    (tmp_path / "other.srt").write_bytes(SRT)

    def add(*arguments):
        done = pipeline.cli("add", *arguments, "--wait", "--json")
        (video,) = json.loads(done.stdout)
        return pipeline.transcript(video["id"])["text"], done.stderr, video["id"]

    text, told, video_id = add(tmp_path / "talk.mp4", tmp_path / "other.srt")
    assert (text, "no recording has its name" in told) == ("", True)
    put(pipeline, video_id, SRT).raise_for_status()
    (tmp_path / "other.srt").unlink()  # In a folder, it would be added with no recording.
    (tmp_path / "talk.srt").write_bytes(SRT.replace(b"quokka", b"wombat"))
    text, told, _ = add(tmp_path)
    assert ("quokka" in text, "--replace-transcripts" in told) == (True, True)
    assert "wombat" in add(tmp_path, "--replace-transcripts")[0]
    assert "talk.srt" not in add(tmp_path)[1]
    assert len(list((pipeline.objects / "videos" / video_id).glob("supplied-*.words.json"))) == 1


def test_a_subtitle_track_is_used_if_it_is_what_is_said(pipeline):
    heard = pipeline.transcript(pipeline.upload(sound := media.fresh("orchard")))
    srt = pipeline.http.get(f"/v1/videos/{pipeline.upload(sound)}/transcript?format=srt").text
    translated = re.sub(r"[a-zA-Z]+", "nein", srt)

    def transcript(text, pause_s):
        samples = media.join(media.samples_of(sound), media.silence(pause_s))
        return pipeline.transcript(pipeline.upload(with_tracks(samples, ("eng", text)), "film.mkv"))

    own = transcript(srt.replace(heard["words"][-1]["word"], "quinces."), 17)
    assert (own["method"], own["words"][-1]["word"]) == ("captions", "quinces.")
    assert transcript(translated, 23)["method"] == "model"
