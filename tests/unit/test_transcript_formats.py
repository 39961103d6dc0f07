"""Transcripts as Whisper, YouTube, broadcasters and subtitlers write them."""

import json
from itertools import groupby

import pytest

from app.agents.fetch.captions import captions_of_track
from app.errors import PermanentError
from app.media.subtitle_track import subtitle_track
from app.models.recordings import sort_archive, without_clutter
from app.models.subtitles import CUES, text_of
from app.text.transcripts.reading import NO_CONFIDENCE, read_words, stated_language
from app.text.transcripts.sidecars import read_sidecars
from app.text.transcripts.timing import require_fit, without_timecode
from tests.support import media, messages
from tests.support.transcripts import BY_THE_LINE, BY_THE_WORD, SAID, ass, cpp, cpp_entry, ttml, with_tracks

SAMPLES = BY_THE_LINE | BY_THE_WORD


def read(text):
    return read_words((text if isinstance(text, str) else json.dumps(text)).encode())


def turns(words):
    return [(speaker, text_of(list(own))) for speaker, own in groupby(words, lambda word: word.speaker)]


@pytest.mark.parametrize("name", BY_THE_LINE)
def test_a_format_that_times_lines_gives_the_same_words(name):
    words = read(SAMPLES[name])

    assert text_of(words) == SAID
    assert (words[0].start_ms, words[3].end_ms, words[4].start_ms, words[-1].end_ms) == (1000, 3000, 4000, 6500)
    assert {(word.estimated, word.confidence) for word in words} == {(True, NO_CONFIDENCE)}


@pytest.mark.parametrize("name", BY_THE_WORD)
def test_a_format_that_times_words_gives_their_times(name):
    words = read(SAMPLES[name])

    assert [word.text for word in words] == [f" {word}" for word in SAID.split()]
    assert [word.start_ms for word in words] == [1000, 1500, 2000, 2500, 4000, 4500, 5000, 5500, 6000]
    is_rated = name in ("whisper.json", "whisperx.json", "cpp-full.json")
    assert {(word.estimated, word.confidence) for word in words} == {(False, 0.75 if is_rated else NO_CONFIDENCE)}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_a_sidecar_and_reads_the_same_as_notepad_saves_it(name):
    (recording,) = sort_archive([f"{name.partition('.')[0]}.mp4", name]).recordings

    assert recording.sidecars == [name]
    assert read_words(f"\n{SAMPLES[name]}".replace("\n", "\r\n").encode("utf-16")) == read(SAMPLES[name])


def test_a_files_own_confidence_of_one_is_not_taken_for_none():
    (word,) = read({"words": [{"word": "Yes", "start_s": 0, "end_s": 1, "confidence": 1}]})

    assert (word.confidence != NO_CONFIDENCE, round(word.confidence, 2)) == (True, 1)


def test_whisperx_words_with_no_times_go_between_their_neighbours_and_no_speaker_is_carried_on():
    words = [
        {"word": "In", "start": 1, "end": 2},
        {"word": "2014,"},
        {"word": "yes.", "start": 3, "end": 4, "speaker": "B"},
    ]
    first = {"start": 1, "end": 4, "text": " In 2014, yes.", "words": words, "speaker": "A"}

    found = read({"segments": [first, {"start": 5, "end": 6, "text": "Who knows?", "words": []}]})

    assert (found[1].start_ms, found[1].end_ms, found[1].estimated) == (2000, 3000, True)
    assert turns(found) == [("A", "In 2014,"), ("B", "yes."), ("unknown", "Who knows?")]


@pytest.mark.parametrize("name", ["whisper.json", "whisperx.json", "cpp-full.json"])
def test_a_segments_corrected_text_outranks_its_words(name):
    assert text_of(read(SAMPLES[name].replace("The café opens", "The bar opens"))) == SAID.replace("café", "bar")


@pytest.mark.parametrize("name", ["talk.srt", "podcast.json", "whisper-lines.json", "written.json3"])
@pytest.mark.parametrize("written", ["<b>Tea</b>&nbsp;is", "\x1b[32mTea\x1b[0m is"])
def test_formatting_that_was_left_in_a_line_is_not_speech(name, written):
    escaped = json.dumps(written)[1:-1] if "json" in name else written

    assert text_of(read(SAMPLES[name].replace("Tea is", escaped))) == SAID


def test_whispers_sounds_are_left_out_even_in_parts():
    texts = [" Go", " [", "BL", "ANK", "_AUDIO", "]", " (music)", " ♪", " on", "ward", "."]

    assert text_of(read(cpp(cpp_entry(n, n + 1, text) for n, text in enumerate(texts)))) == "Go onward."


def test_whisper_cpp_tokens_that_split_a_character_give_way_to_their_segments_text():
    tokens = [{"text": "HALF", "p": 1, "offsets": {"from": 0, "to": 500}}] * 2
    file = cpp([cpp_entry(0, 1, "晴", tokens=tokens)]).encode()

    assert text_of(read_words(file.replace(b"HALF", b"\xe6\x99", 1).replace(b"HALF", b"\xb4"))) == "晴"


RUBY_STYLES = '<styling><style xml:id="r" tts:ruby="text"/></styling>'
JAPANESE = [
    "WEBVTT\n\n00:01.000 --> 00:02.000\n<ruby>東京<rp>(</rp><rt>とうきょう</rt><rp>)</rp></ruby>の\n"
    "<ruby>天気<rt.small><i>てんき</i></ruby>。\n\n00:03.000 --> 00:04.000\n晴れ\n",
    ttml(
        '<p begin="1s" end="2s"><span tts:ruby="container"><span tts:ruby="base">東京</span><span tts:ruby="text">とうきょう'
        '</span></span>の<br/>天気<span style="r">てんき</span>。</p><p begin="3s" end="4s">晴れ</p>',
        RUBY_STYLES,
    ),
    {"events": [{"tStartMs": 0, "dDurationMs": 900, "segs": [{"utf8": "東京の"}, {"utf8": "天気。", "tOffsetMs": 400}]},
                {"tStartMs": 1000, "dDurationMs": 900, "segs": [{"utf8": "晴れ"}]}]},
    {"segments": [{"start": n, "end": n + 1, "text": text, "words": [{"word": one, "start": n, "end": n + 1} for one in text]}
                  for n, text in enumerate(["東京の天気。", "晴れ"])]},
]  # fmt: skip


@pytest.mark.parametrize("file", JAPANESE)
def test_japanese_gains_neither_readings_nor_spaces(file):
    assert text_of(read(file)) == "東京の天気。晴れ"


def test_a_half_width_kana_keeps_its_voicing_mark():
    assert [word.text.strip() for word in read("0:00:01.000,0:00:02.000\nｶﾞｲﾄﾞ")] == ["ｶﾞ", "ｲ", "ﾄﾞ"]


@pytest.mark.parametrize(
    ("body", "attributes"),
    [
        ('<p begin="00:00:01:12" end="00:00:03:00">Hi</p>', 'ttp:frameRate="24"'),
        ('<p begin="15000000t" end="30000000t">Hi</p>', 'ttp:tickRate="10000000"'),
        ('<div begin="1s"><p begin="0.5s" end="2s">Hi</p></div>', ""),
    ],
)
@pytest.mark.parametrize("namespace", ["ns/ttml", "2006/10/ttaf1"])
def test_ttml_is_timed_in_frames_in_ticks_and_from_its_parent(body, attributes, namespace):
    (word,) = read(ttml(body, "", attributes).replace("ns/ttml", namespace))

    assert (word.start_ms, word.end_ms) == (1500, 3000)


@pytest.mark.parametrize(
    "file",
    [
        ass(
            "Dialogue: 0,0:00:01.00,0:00:02.00,Default,Ann Lee,0,0,0,,Is 3 <b> 4?",
            "Dialogue: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,No.",
        ),
        ttml(
            '<p begin="1s" end="2s" ttm:agent="a">Is 3 &lt;b&gt; 4?</p><p begin="2s" end="3s">No.</p>',
            '<metadata><ttm:agent xml:id="a"><ttm:name type="full">Ann Lee</ttm:name></ttm:agent></metadata>',
        ),
    ],
)
def test_a_line_with_no_name_is_not_the_last_speakers_and_text_stays_text(file):
    assert turns(read(file)) == [("Ann Lee", "Is 3 <b> 4?"), ("unknown", "No.")]


def test_youtubes_lines_that_stay_on_the_screen_end_where_the_next_begins():
    words = read("".join(f"0:00:0{n}.000,0:00:0{n + 2}.000\nline number {n}\n\n" for n in range(3)))

    assert [word.end_ms for word in words[2::3]] == [1000, 2000, 4000]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("talk.sbv", "0:00:06.500", "0:00:xx.500", "Line 4: .*pair of times"),
        ("talk.ass", "0:00:06.50", "soon", "Line 13: a Dialogue needs"),
        ("talk.ass", "0:00:06.50", "0:00:02.50", "Line 13: .*ends before"),
        ("talk.ass", "Name, MarginL, MarginR, MarginV, Effect, ", "", "Line 9: the fields must be"),
        ("talk.ttml", "</span>", "", "Line 6: this is not valid XML"),
        ("talk.ttml", 'begin="4s"', 'begin="4,5"', 'begin="4,5" is not a time'),
        ("talk.ttml", 'dur="2500ms"', "", "has no times"),
        ("talk.ttml", "<tt ", '<!DOCTYPE tt [<!ENTITY a "b">]><tt ', "Line 2: .*entities"),
        ("talk.ttml", "ns/ttml", "other", "not TTML"),
        ("whisper-lines.json", '"end": 6.5', '"end": "late"', r"Line \d\d: segment 2: end"),
        ("cpp-lines.json", '"to": 6500', '"to": -1', "segment 2: to"),
        ("written.json3", '"tStartMs": 4000', '"tStartMs": null', "event 2: tStartMs"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_the_cause(name, old, new, message):
    with pytest.raises(PermanentError, match=message):
        read(SAMPLES[name].replace(old, new))


def test_a_files_own_word_for_its_language_is_read():
    assert stated_language(b'{"params": {"language": "auto"}, "result": {"language": "ru"}}') == "ru"


def test_of_several_formats_with_one_name_the_srt_is_used():
    names = ["talk.ass", "talk.sbv", "talk.srt", "talk.ttml"]

    assert read_sidecars((name, SAMPLES[name].encode()) for name in names).transcript_name == "talk.srt"


def at(*starts_s):
    return read({"words": [{"word": "a", "start_s": start_s, "end_s": start_s + 0.5} for start_s in starts_s]})


@pytest.mark.parametrize(
    ("starts_s", "duration_s", "expected_s"),
    [
        ((36_000.5, 36_010), 11, [0.5, 10]),
        ((3599, 3610), 11, [0, 10]),
        ((3602, 8900), 5400, [2, 5300]),
        ((3602, 5300), 5400, [3602, 5300]),
        ((1, 40), 11, [1, 40]),
    ],
)
def test_whole_hours_are_taken_off_only_if_that_makes_the_words_fit(starts_s, duration_s, expected_s):
    words, recording = at(*starts_s), messages.media(duration_s)

    require_fit(words, recording)
    assert [word.start_ms / 1000 for word in without_timecode(words, recording)] == expected_s


@pytest.mark.parametrize("starts_s", [(1, 600), (30, 35), (37_000, 37_005), (36_000, 36_600)])
def test_words_far_past_the_end_are_refused_unless_the_recording_is_cut_short(starts_s):
    with pytest.raises(PermanentError, match="the recording ends at 0:11"):
        require_fit(at(*starts_s), messages.media(11))
    require_fit(at(*starts_s), messages.media(11).model_copy(update={"partial": True}))


@pytest.mark.parametrize("start_s", [0, 100])
def test_the_track_in_the_sounds_language_is_read_on_the_players_clock(tmp_path, start_s):
    tracks = (
        ("ger", "1\n00:00:01,000 --> 00:00:02,000\nNein.\n"),
        ("eng", SAMPLES["talk.srt"].replace("café", "<i>café</i>")),
    )
    (path := tmp_path / "a.mkv").write_bytes(with_tracks(media.silence(7), *tracks, start_s=start_s))

    cues = CUES.validate_json(captions_of_track(subtitle_track(path, 0)).cues_json)

    assert [(cue.start_ms, cue.end_ms) for cue in cues] == [(1000, 3000), (4000, 6500)]
    assert " ".join(cue.text for cue in cues) == SAID


@pytest.mark.parametrize(
    "folder", ["@eaDir/talk.mp4", "#recycle", "$RECYCLE.BIN/S-1", "a/.Trash-1000", "@Recycle", ".@__thumb"]
)
def test_system_folders_are_passed_over_unless_one_is_what_was_chosen(folder):
    kept = ["share/talk.mp4", "share/@channel/#1.mp4"]

    assert without_clutter([*kept, f"share/{folder}/old.mp4"]) == kept
    assert without_clutter(["talk.mp4", f"{folder}/old.mp4"]) == ["talk.mp4"]
    assert without_clutter(["#recycle/old.mp4"]) == ["#recycle/old.mp4"]


def test_subtitles_of_another_name_are_only_suggested():
    archive = sort_archive(["talk.mp4", "other.srt"], frozenset(["talk.mp4", "other.srt"]))

    assert [(one.sidecars, one.suggested) for one in archive.recordings] == [([], "other.srt")]
    assert archive.lone_sidecars == ["other.srt"]
