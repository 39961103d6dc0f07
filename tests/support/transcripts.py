"""One short talk, laid out as each tool writes it."""

import io
import json
from fractions import Fraction

import av
import numpy as np

from tests.support import media

SAID = "The café opens today. Tea is 2 euros, Zoë."
LINES = [(1, 3, "The café opens today."), (4, 6.5, "Tea is 2 euros, Zoë.")]


def _timed(start_s, text):
    return [(start_s + n / 2, start_s + n / 2 + 0.5, word) for n, word in enumerate(text.split())]


def _json(value):
    return json.dumps(value, ensure_ascii=False, indent=1)


def _whisper(word_of=None, **more):
    segments = [
        {"id": n, "start": start, "end": end, "text": f" {text}", "tokens": [50364, 440], **more}
        | ({"words": [word_of(*one) for one in _timed(start, text)]} if word_of else {})
        for n, (start, end, text) in enumerate(LINES)
    ]
    return _json({"text": f" {SAID}", "segments": segments, "language": "en"})


def cpp_entry(start_s, end_s, text, **more):
    return {"offsets": {"from": round(start_s * 1000), "to": round(end_s * 1000)}, "text": text, **more}


def _cpp_tokens(start_s, text):
    yield cpp_entry(start_s, start_s, "[_BEG_]", p=0.1)
    for start, end, word in _timed(start_s, text):
        yield cpp_entry(start, start + 0.2, f" {word[:2]}", p=0.75)
        yield cpp_entry(start + 0.2, end, word[2:], p=0.75)
    yield cpp_entry(end, end, "[_TT_150]", p=0.1)


def cpp(segments):
    return _json({"systeminfo": "AVX = 1", "params": {"language": "auto"}, "transcription": list(segments)})


def _json3():
    events = [{"tStartMs": 0, "dDurationMs": 9000, "id": 1}]
    for start, _, text in LINES:
        runs = [{"utf8": f" {word}", "tOffsetMs": int(at * 1000), "acAsrConf": 0} for at, _, word in _timed(0, text)]
        events.append({"tStartMs": start * 1000 - 10, "wWinId": 1, "aAppend": 1, "segs": [{"utf8": "\n"}]})
        events.append({"tStartMs": start * 1000, "dDurationMs": 5000, "wWinId": 1, "segs": runs})
    return _json({"wireMagic": "pb3", "events": events})


def ttml(body, head="", attributes=""):
    return f"""<?xml version="1.0" encoding="utf-8"?>
<tt xmlns="http://www.w3.org/ns/ttml" xmlns:tts="http://www.w3.org/ns/ttml#styling"
 xmlns:ttm="http://www.w3.org/ns/ttml#metadata" xmlns:ttp="http://www.w3.org/ns/ttml#parameter" {attributes}>
<head>{head}</head>
<body><div>
{body}
</div></body>
</tt>
"""


def ass(*events):
    return (
        "[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\nFormat: Name, Fontname\nStyle: Default,Arial\n\n[Events]\n"
        "Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\n" + "\n".join(events) + "\n"
    )


BY_THE_LINE = {
    "talk.srt": "1\n00:00:01,000 --> 00:00:03,000\nThe café\nopens today.\n\n2\n00:00:04,000 --> 00:00:06,500\nTea is 2 euros, Zoë.\n",
    "talk.vtt": "WEBVTT\n\n00:01.000 --> 00:03.000\nThe café\nopens today.\n\n00:04.000 --> 00:06.500\nTea is 2 euros, Zoë.\n",
    "talk.sbv": "0:00:01.000,0:00:03.000\nThe café[br]opens today.\n\n0:00:04.000,0:00:06.500\nTea is\n2\neuros, Zoë.\n",
    "talk.ttml": ttml(
        '<p begin="00:00:01.000" end="00:00:03.000">The <span tts:color="red">café</span><br/>opens today.</p>\n'
        '<p begin="4s" dur="2500ms">Tea is 2\n  euros, Zoë.</p>'
    ),
    "talk.ass": ass(
        r"Dialogue: 0,0:00:01.00,0:00:03.00,Default,,0,0,0,,{\an8}The {\i1}café{\i0}\Nopens\htoday.",
        "Comment: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,Check this",
        r"Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9{\p0}",
        "Dialogue: 0,0:00:04.00,0:00:06.50,Default,,0,0,0,,Tea is 2 euros, Zoë.{a note}",
    ),
    "podcast.json": _json({"segments": [{"startTime": a, "endTime": b, "body": text} for a, b, text in LINES]}),
    "whisper-lines.json": _whisper(),
    "cpp-lines.json": cpp(cpp_entry(start, end, f" {text}") for start, end, text in LINES),
    "written.json3": _json(
        {"events": [{"tStartMs": a * 1000, "dDurationMs": int((b - a) * 1000), "segs": [{"utf8": text}]} for a, b, text in LINES]}
    ),
}  # fmt: skip
_WORDS = [one for start, _, text in LINES for one in _timed(start, text)]
BY_THE_WORD = {
    "own.json": _json({"words": [{"word": word, "start_s": a, "end_s": b} for a, b, word in _WORDS]}),
    "whisper.json": _whisper(lambda a, b, word: {"word": f" {word}", "start": a, "end": b, "probability": 0.75}),
    "whisperx.json": _whisper(lambda a, b, word: {"word": word, "start": a, "end": b, "score": 0.75}, speaker="S_00"),
    "openai.json": _json({"text": SAID, "words": [{"word": word, "start": a, "end": b} for a, b, word in _WORDS]}),
    "cpp-full.json": cpp(cpp_entry(a, b, f" {text}", tokens=list(_cpp_tokens(a, text))) for a, b, text in LINES),
    "cpp-tokens.json": cpp(one for a, _, text in LINES for one in list(_cpp_tokens(a, text))[1:-1]),
    "automatic.json3": _json3(),
    "spans.ttml": ttml(
        "\n".join(
            "<p>" + " ".join(f'<span begin="{a}s" end="{b}s">{word}</span>' for a, b, word in _timed(start, text)) + "</p>"
            for start, _, text in LINES
        )
    ),
}  # fmt: skip


def still(seconds):
    """No sound and a few frames, so that hours of it are quick to make and to take in."""
    with av.open(output := io.BytesIO(), "w", "mp4") as container:
        video = container.add_stream("mpeg4", 1, width=64, height=48)
        for second in (*range(0, seconds, 3000), seconds):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 99, np.uint8), "rgb24")
            frame.pts = second
            container.mux(video.encode(frame))
        container.mux(video.encode())
    return media.unique(output.getvalue())


def with_tracks(samples, *tracks, start_s=0):
    """English sound in Matroska. Each track is a language and its SubRip."""
    with av.open(output := io.BytesIO(), "w", "matroska") as container:
        sound, write = media.add_track(container, samples, "flac", start_s=start_s)
        sound.metadata["language"] = "eng"
        packets = []
        for language, text in tracks:
            with av.open(io.BytesIO(text.encode()), format="srt") as source:
                stream = container.add_stream_from_template(source.streams[0])
                stream.metadata["language"] = language
                packets += [(stream, packet) for packet in source.demux() if packet.size]
        for stream, packet in packets:
            packet.stream = stream
            packet.pts = packet.dts = packet.pts + int(Fraction(start_s) / packet.time_base)
            container.mux(packet)
        write()
    return output.getvalue()
