"""What is heard, and what is not heard twice."""

import io
import re

import av
import numpy as np
import pytest

from app.media.pcm import RATE
from app.models.messages import Enriched
from tests.support import media
from tests.support.site import item, rss


def said(pipeline, samples, **fields):
    return pipeline.transcript(pipeline.upload(media.encode(samples), **fields))


def start_of(transcript, word):
    return next(one["start_s"] for one in transcript["words"] if word in one["word"].lower())


def test_very_quiet_speech_is_heard(pipeline):
    assert "distant planet" in said(pipeline, media.sound("science") / 300)["text"]


def test_a_musical_introduction_neither_decides_the_language_nor_moves_the_times(pipeline):
    transcript = said(pipeline, media.join(media.music(35), "german"))

    assert transcript["languages"] == ["de"]
    assert transcript["words"][0]["start_s"] == pytest.approx(35.5, abs=0.4)


@pytest.mark.parametrize(
    ("clips", "english"),
    [
        (("markets", "german"), "central bank"),
        (("german", "council"), "stone bridge"),
        (("orchard", "weather"), "apples"),
    ],
)
def test_a_video_that_changes_language_is_transcribed_in_each(pipeline, clips, english):
    transcript = said(pipeline, media.join(*clips))

    assert sorted(transcript["languages"]) == ["de", "en"]
    assert re.search("Damen und Herren.*Sonne.*Wochenende.*wieder kalt", transcript["text"])
    assert english in transcript["text"]


def test_only_allowed_languages_are_transcribed_unless_a_user_insists(pipeline):
    pipeline.restart("detect-language", detect_language={"allowed": "de"})
    try:
        refused = pipeline.finished(pipeline.upload(clip := media.fresh("markets")))
        assert (refused["state"], refused["language"], pipeline.hearings(refused["id"])) == ("done", "en", [])
        assert "not among" in refused["reason"]
        assert "de" in said(pipeline, media.join("markets", media.silence(3), "german"))["languages"]

        assert "central bank" in pipeline.transcript(pipeline.upload(clip, language="EN-us"))["text"]
    finally:
        pipeline.restart("detect-language")


def test_a_forced_language_is_used(pipeline):
    assert pipeline.transcript(pipeline.upload(media.fresh("german"), language="nl"))["languages"] == ["nl"]


def test_the_same_media_is_heard_once_whichever_address_brought_it(pipeline, site):
    clip = media.fresh("council")

    ids = [pipeline.submit(site.put(f"/{n}.mp4", clip)) for n in range(3)]

    assert len({pipeline.transcript(video_id)["text"] for video_id in ids}) == 1
    (original,) = [video_id for video_id in ids if pipeline.hearings(video_id)]
    assert {pipeline.video(video_id)["copy_of"] for video_id in ids} == {None, original}


def test_a_re_encoded_copy_is_linked_but_an_altered_one_gets_its_own_words(pipeline):
    def programme(*sentences):
        speech = media.join(
            media.silence(6), *(np.resize(media.join(name, media.silence(2)), 5 * RATE) for name in sentences)
        )
        return speech + np.resize(media.music(30, seed=5), len(speech)) / 2

    whole = programme("lighthouse", "orchard", "lighthouse")
    original = pipeline.finished(pipeline.upload(media.encode(whole)))["id"]

    copy = pipeline.finished(pipeline.upload(media.encode(whole / 3, "adts", rate=44100, bit_rate=64000)))
    changed = pipeline.finished(pipeline.upload(media.encode(programme("lighthouse", "recipe", "lighthouse"))))
    cut = pipeline.finished(pipeline.upload(media.encode(programme("lighthouse", media.silence(1), "lighthouse"))))

    assert (copy["copy_of"], pipeline.hearings(copy["id"])) == (original, [])
    assert start_of(pipeline.transcript(copy["id"]), "apples") == pytest.approx(
        start_of(pipeline.transcript(original), "apples"), abs=0.1
    )
    assert (changed["copy_of"], cut["copy_of"]) == (None, None)
    assert "butter" in pipeline.transcript(changed["id"])["text"]
    assert "apples" not in pipeline.transcript(cut["id"])["text"]


CUES = [
    (0.5, 3.4, "Good morning, and welcome to the <i>markets</i> report."),
    (4, 8.2, "ANNA: Late last night, the Central Bank left interest rates unchanged."),
    (8.6, 13.8, "Prices for food &amp; energy are still rising, but more slowly than in the spring. [music]"),
]


@pytest.mark.parametrize(
    ("cues", "method"),
    [
        (CUES, "captions"),
        ([(start, end, "Guten Morgen und willkommen zum Bericht.") for start, end, _ in CUES], "model"),
        ([(start + 4, end + 4, text) for start, end, text in CUES], "model"),
        (CUES[:2], "model"),
    ],
    ids=["true", "translated", "out of step", "incomplete"],
)
def test_captions_stand_in_for_the_model_only_when_they_agree_with_the_audio(pipeline, site, cues, method):
    text = "WEBVTT\n\nNOTE made up\n\n" + "\n".join(
        f"cue-{a}\n00:{a:06.3f} --> 00:{b:06.3f} line:80%\n{line}\n" for a, b, line in cues
    )
    track = f'<podcast:transcript url="{site.put("/a.vtt", text)}" type="text/vtt"/>'
    clip = media.encode(media.join("markets", media.silence(15 + len(text) % 97 / 3 + cues[0][0])))
    source = pipeline.watch(site.put("/feed", rss(item("Markets", site.put("/a.mp4", clip), extra=track))))

    transcript = pipeline.transcript(pipeline.eventually(lambda: pipeline.found(source=source))[0])

    assert transcript["method"] == method
    assert ("report. Late last night, the Central Bank" in transcript["text"]) == (method == "captions")
    assert transcript["text"].endswith("spring.")
    assert start_of(transcript, "central") == pytest.approx(5.7, abs=0.7)


def test_a_long_video_lets_a_clip_pass_and_resumes_from_its_checkpoint_after_a_kill(pipeline):
    stretch = media.join("council", "science", media.silence(96))
    long = pipeline.upload(media.encode(media.join(*[stretch] * 5, "lighthouse"), "flac", "flac"))
    pipeline.eventually(lambda: len(pipeline.hearings(long)) >= 2)
    clip = pipeline.upload(media.fresh("recipe"))
    pipeline.eventually(lambda: len(pipeline.hearings(long)) >= 3)

    pipeline.workers["transcribe"].pop().kill()
    pipeline.start("transcribe")

    transcript = pipeline.transcript(long)
    bridges = [word["start_s"] for word in transcript["words"] if word["word"].startswith("bridge")]
    assert np.diff(bridges) == pytest.approx([len(stretch) / RATE] * 4, abs=0.3)
    assert transcript["text"].endswith("midnight.")
    assert len(pipeline.hearings(long)) <= 6 + 1
    pipeline.finished(clip)
    assert (
        pipeline.messages(Enriched, clip)[0].first_finished_at < pipeline.messages(Enriched, long)[0].first_finished_at
    )
    assert not (pipeline.objects / "videos" / long / "checkpoints").exists()


def test_container_tags_but_its_title_and_date_reach_neither_the_index_nor_the_topic(pipeline):
    with av.open(output := io.BytesIO(), "w", "mp4") as container:
        container.metadata.update(location="+48.8584+002.2945/", comment="private diary", artist="diary")
        media.add_track(container, media.silence(1))[1]()

    video_id = pipeline.finished(pipeline.upload(output.getvalue()))["id"]

    assert not re.search("48.858|diary", f"{pipeline.documents()[video_id]} {pipeline.messages(Enriched, video_id)}")
