"""People on tracks or channels of their own are all found, and a wrong header hides nobody."""

import re

import pytest

from app.models.messages import Enriched
from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.recordings import SECONDS, bleed, channels, hiss, placed, tracks

A, B, C = placed("lighthouse", 0.5), placed("orchard", 1.2), placed("recipe", 7)
A_SAYS, B_SAYS, C_SAYS = "seven ships before midnight", "apples and cherries", "butter and sugar"


def assert_each_is_found_once(pipeline, video_id, *phrases):
    assert not pipeline.finished(video_id)["partial"]
    text = pipeline.transcript(video_id)["text"]
    for phrase in phrases:
        assert text.lower().count(phrase) == 1, text
        assert video_id in pipeline.found(f'"{phrase}"')
    return text


@pytest.mark.parametrize(
    ("make", "phrases"),
    [
        (lambda: channels(A, B), [A_SAYS, B_SAYS]),
        (lambda: tracks((A + B + C) / 2, A, B, C), [A_SAYS, B_SAYS, C_SAYS]),
        (lambda: tracks(A + C, A), [A_SAYS, C_SAYS]),
        (lambda: channels(A + bleed(C, -15), C + bleed(A, -15)), [A_SAYS, C_SAYS]),
        (lambda: channels(hiss(), A, hiss(seed=1), placed("orchard", 2), C, hiss(seed=2)), [A_SAYS, B_SAYS, C_SAYS]),
        (lambda: tracks(media.silence(SECONDS), placed("orchard", 3)), [B_SAYS]),
        (lambda: tracks(media.music(SECONDS) * 3, placed("recipe", 2) / 100), [C_SAYS]),
        (lambda: b"".join(media.encode(one, "wav", "pcm_s16le") for one in (B, C)), [B_SAYS, C_SAYS]),
    ],
    ids=["call", "mix and tracks", "mix and one", "bleed", "polyphonic", "silent first", "drowned", "joined"],
)
def test_everybody_is_found_once(pipeline, make, phrases):
    assert_each_is_found_once(pipeline, pipeline.upload(make()), *phrases)


def test_a_dub_and_a_commentary_are_not_heard(pipeline):
    file = tracks((A, {"language": "eng"}), (B, {"language": "ger"}), (C, {"title": "Commentary"}))

    text = assert_each_is_found_once(pipeline, pipeline.upload(file), A_SAYS)

    assert not re.search("apples|butter", text)


def test_a_mixed_copy_does_not_lend_its_transcript_to_the_separate_tracks(pipeline):
    one, other = placed("lighthouse", 2), placed("orchard", 2.3)
    pipeline.finished(pipeline.upload(media.encode(one + other, "flac", "flac")))

    assert_each_is_found_once(pipeline, pipeline.upload(tracks(one, other)), A_SAYS, B_SAYS)


def test_people_who_talk_at_once_can_be_played_clipped_cited_and_corrected(pipeline):
    late = placed("orchard", 1.7)
    video_id = pipeline.upload(tracks(A, late, form="mp4"))
    url = f"/v1/videos/{video_id}"
    words = pipeline.transcript(video_id)["words"]
    cherries = next(word for word in words if word["word"] == "cherries")

    played = pipeline.http.get(f"{url}/media")
    clip = pipeline.http.get(f"{url}/clip", params={"start_s": 0, "end_s": SECONDS, "subtitles": True})
    quote = pipeline.get(f"{url}/citation", start_s=cherries["start_s"], end_s=cherries["end_s"])["quote"]
    pipeline.correct(video_id, "cherries", "berries")

    for answer in (played, clip):
        assert answer.headers["Content-Type"] == "video/mp4"
        sound = media.samples_of(answer.content)[: len(A) - 1000]
        assert min(abs(sound @ person[: len(sound)]) / (person @ person) for person in (A, late)) > 0.3
    assert (B_SAYS in quote, "ships" in quote) == (True, False)
    pipeline.eventually(lambda: video_id in pipeline.found(f'"apples and berries" "{A_SAYS}"'))
    enriched = pipeline.messages(Enriched, video_id)[-1]
    voices = {word.text.strip(): word.voice for word in enriched.transcript.words}
    assert (enriched.media.voices, voices["ships"], voices["berries"]) == (2, 1, 2)


def test_voices_outlast_their_samples_as_opus_and_go_with_the_video(servers, site):
    expiring = {"media_retention_days": 1e-6, "sweep_interval_s": 0.2}
    with Pipeline(servers, store=expiring) as own:
        own.start()
        video_id = own.finished(own.submit(site.put("/call.wav", channels(A, B))))["id"]
        own.eventually(lambda: not list((own.objects / "media" / video_id).glob("*")))
        kept = {path.name for path in (own.objects / "videos" / video_id).glob("*.opus")}
        heard_before = len(own.hearings(video_id))

        own.post("/v1/replays", stage="transcribe", ids=[video_id], force=True, execute=True)
        own.eventually(lambda: len(own.messages(Enriched, video_id)) == 2)

        assert kept == {"sound.opus", "voice-1.opus", "voice-2.opus"}
        assert len(own.hearings(video_id)) == 2 * heard_before
        assert_each_is_found_once(own, video_id, A_SAYS, B_SAYS)
        own.http.delete(f"/v1/videos/{video_id}").raise_for_status()
        own.eventually(lambda: not list(own.objects.rglob("voice-*")))
