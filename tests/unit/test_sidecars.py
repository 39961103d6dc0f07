"""What lies beside a recording, as people really save it."""

import json
import unicodedata
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from app.models.dates import read_date
from app.models.recordings import sort_archive
from app.models.subtitles import WORDS, text_of
from app.text.transcripts.sidecars import read_sidecars

INFO = {
    "title": "Café talk",
    "upload_date": "20140506",
    "uploader": "Zoë",
    "webpage_url": "https://a.example/v?v=1&token=abcdefgh",
}
SAVES = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "Notepad's Unicode": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
    "padded": lambda text: f"\n{text}\n\n\x1a".encode(),
}


def srt(text):
    return f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n"


def said(found):
    return found.transcript and text_of(WORDS.validate_json(found.transcript[1]))


def read(save, info=INFO):
    return read_sidecars(
        [("a.srt", save(srt("Un café."))), ("a.info.json", save(json.dumps(info, indent=1, ensure_ascii=False)))]
    )


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_files_as_windows_and_editors_save_them_give_what_clean_ones_do(save):
    found = read(save)

    assert (said(found), found.warnings) == ("Un café.", [])
    assert found.fields == {
        "title": "Café talk",
        "channel": "Zoë",
        "page_url": "https://a.example/v?v=1",
        "published_at": datetime(2014, 5, 6, tzinfo=UTC),
        "published_precision": "day",
    }


def test_an_encoding_that_could_only_be_guessed_is_named_with_its_file_and_line():
    found = read(lambda text: text.encode("cp1252"))

    assert (found.fields, found.transcript) == ({}, None)
    assert found.warnings == [
        f"{name} was not used. Line {line}: this is not UTF-8 text. Save the file in UTF-8."
        for name, line in (("a.info.json", 2), ("a.srt", 3))
    ]


@pytest.mark.parametrize(
    "info", [[], {}, {"title": 7, "upload_date": "soon", "timestamp": 1e300, "webpage_url": "javascript:x"}]
)
def test_a_useless_info_file_holds_up_nothing_else(info):
    found = read(str.encode, info)

    assert (said(found), found.fields, len(found.warnings)) == ("Un café.", {}, 1)


@pytest.mark.parametrize(
    ("names", "language", "used"),
    [
        (["a.en.vtt"], None, "a.en.vtt"),
        (["a.eng.srt"], "en", "a.eng.srt"),
        (["a.de.vtt", "a.en-GB.vtt"], "en", "a.en-GB.vtt"),
        (["a.de.vtt", "a.fr-orig.vtt"], None, "a.fr-orig.vtt"),
        (["a.de.vtt", "a.en.vtt", "a.srt"], None, "a.srt"),
        (["a.de.vtt", "a.en.vtt"], None, None),
        (["a.de.vtt"], "en-US", None),
    ],
)
def test_subtitles_that_may_be_a_translation_are_not_taken_for_the_speech(names, language, used):
    files = [(name, srt(name).encode()) for name in names]

    found = read_sidecars([*files, ("a.info.json", json.dumps({"title": "A", "language": language}).encode())])

    assert said(found) == used
    assert ["may be translated" in warning for warning in found.warnings] == ([] if used else [True])


def test_each_file_goes_with_the_recording_of_its_name():
    own = ["a/Talk.EN-us.VTT", "a/talk.srt", "a/talk.mp4.srt", "a/talk.info.json"]
    names = [
        "a/talk.MP4",
        *own,
        "a/talk.v2.mkv",
        "a/talk.v2.srt",
        "b/caf\u00e9.mp3",
        "b/cafe\u0301.en.srt",
        "b/talk.srt",
    ]

    archive = sort_archive([*names, "a/._talk.mp4", "a/talk.jpg", "a/talk.live_chat.json", "feeds.opml"])

    assert {one.name: one.sidecars for one in archive.recordings} == {
        "a/talk.MP4": own,
        "a/talk.v2.mkv": ["a/talk.v2.srt"],
        "b/caf\u00e9.mp3": ["b/cafe\u0301.en.srt"],
    }
    assert (archive.lone_sidecars, archive.source_lists, len(archive.others)) == (["b/talk.srt"], ["feeds.opml"], 2)


@pytest.mark.parametrize(
    ("text", "in_words"),
    [
        ("2014", "2014"),
        ("2014-05", "May 2014"),
        ("20140506", "6 May 2014"),
        ("2014-05-06T00:00:00.000000Z", "6 May 2014"),
        ("2014-05-06T02:00:00Z", "5 May 2014"),
        ("1961-01-20", "20 January 1961"),
        ("0000", None),
        ("2014-13-01", None),
        ("06/05/2014", None),
    ],
)
def test_a_date_says_no_more_than_is_known_and_a_day_is_the_same_everywhere(text, in_words):
    date = read_date(text)

    assert (date and date.in_words(ZoneInfo("America/New_York"))) == in_words
