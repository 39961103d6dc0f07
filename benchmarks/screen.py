"""Whether the words of captions and slides are found at 360p, and what reading them costs.

python -m benchmarks.screen CORPUS [tune]

Captions and slides are drawn over the footage in CORPUS/media, with words from the calls in CORPUS/calls, and encoded as
H.264 at CRF 28. The settings were chosen on `tune`, which has other footage, fonts and words than the set reported.
It needs the Liberation and DejaVu fonts.
"""

import gzip
import random
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import psutil
from PIL import Image, ImageDraw, ImageFont

from app.media.pictures.screen import ScreenReader, spans_of
from app.text.scripts import plain_terms
from app.text.transcripts.reading import read_words

SIZE, RATE, SECONDS = (640, 360), 25, 60
LATE_S = 2
# Each film's file, and the seconds in which it has no text of its own.
FOOTAGE = {
    "tune": [("speech_en_friday.mp4", 0, 6), ("music_only_rabbit.webm", 0, 13), ("mpeg4_mp3.avi", 0, 4)],
    "report": [("speech_en_keyboard.mp4", 6, 16), ("speech_en_nasa.mp4", 0, 13), ("hls_tears_discontinuity/video-069.ts", 0, 2), ("hls_tears_discontinuity/video-070.ts", 0, 2), ("fragmented.mp4", 0, 1)],
}  # fmt: skip
FONTS = {
    "tune": ["LiberationSans-Regular.ttf", "DejaVuSerif.ttf", "DejaVuSansCondensed-Bold.ttf"],
    "report": ["DejaVuSans.ttf", "LiberationSerif-Regular.ttf", "LiberationSans-Bold.ttf", "LiberationSansNarrow-Regular.ttf"],
}  # fmt: skip
# How long each text is up and then away, in seconds.
KINDS = {"captions": (8, 2), "slides": (10, 0), "subtitles": (3, 0), "no text": (0, 0)}


class Overlay(NamedTuple):
    start_s: float
    end_s: float
    text: str
    image: Image.Image


def footage(corpus, half):
    frames = []
    for name, start_s, end_s in FOOTAGE[half]:
        with av.open(corpus / "media" / name) as container:
            own = [(frame.time, frame.reformat(*SIZE, "yuv420p")) for frame in container.decode(video=0)]
        times = np.array([at_s for at_s, _ in own]) - own[0][0]
        frames += [own[np.abs(times - at_s).argmin()][1] for at_s in np.arange(start_s, end_s, 1 / RATE)]
    return frames


def drawn(kind, number, words, font_name, chance):
    """The text, and a picture of it that is clear elsewhere."""
    image = Image.new("RGBA", SIZE)
    draw = ImageDraw.Draw(image)
    ink, outline = "white", 0
    if kind == "slides":
        paper, ink = chance.choice([("white", "black"), ("#14284b", "white"), ("#f0ead6", "#444444")])
        draw.rectangle((0, 0, 500 if number % 2 else 640, 360), paper)  # Some have the speaker beside them.
        top, rows = 30, [(26, 3), *[(chance.choice([14, 16, 18]), 6)] * chance.randint(3, 5)]
    elif kind == "captions":
        top, rows = chance.choice([280, 280, 20, 150]), [(21, 3), (chance.choice([12, 14]), 6)]
        box, ink, outline = [
            ("#a01818", "white", 0),
            ("#00000090", "white", 0),
            ("white", "black", 0),
            (None, "white", 1),
        ][number % 4]
        if box:
            draw.rectangle((20, top - 6, 520, top + 58), box)
    else:
        top, rows, outline = 310, [(18, 7)], 1
    lines = []
    for size, count in rows:
        font, line = ImageFont.truetype(font_name, size), list(islice(words, count))
        while font.getlength(" ".join(line)) > 460:
            line.pop()
        lines.append(" ".join(line))
        draw.text((30, top), lines[-1], ink, font, stroke_width=outline, stroke_fill="black")
        top += size * (2.2 if kind == "slides" else 1.5)
    return " ".join(lines), image


def overlays(kind, words, fonts, chance):
    up_s, away_s = KINDS[kind]
    found, at_s = [], chance.uniform(0, 2)
    while up_s and at_s < SECONDS - LATE_S:
        end_s = at_s + up_s * chance.uniform(0.6, 1.4)
        found.append(Overlay(at_s, end_s, *drawn(kind, chance.randrange(4), words, chance.choice(fonts), chance)))
        at_s = end_s + away_s * chance.randrange(3)
    return found


def write_video(path, frames, shown):
    with av.open(path.with_suffix(".part"), "w", "mp4") as container:
        stream = container.add_stream(
            "libx264", RATE, {"crf": "28", "preset": "veryfast", "threads": "1"}, width=SIZE[0], height=SIZE[1]
        )
        for number, frame in enumerate(islice(frames, SECONDS * RATE)):
            image = frame.to_image()
            for overlay in shown:
                if overlay.start_s <= number / RATE < overlay.end_s:
                    image.paste(overlay.image, mask=overlay.image)
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    path.with_suffix(".part").rename(path)


def videos(corpus, half, folder):
    """Each one's kind, file and overlays. A file that is already in the folder is used again."""
    call = sorted(corpus.glob("calls/*.gz"))[half == "report"]
    words = iter([word.text.strip() for word in read_words(gzip.decompress(call.read_bytes()))])
    chance, frames = random.Random(half), footage(corpus, half)
    kinds = list(KINDS) if half == "tune" else ["captions"] * 3 + ["slides"] * 2 + ["subtitles", "no text"]
    for number, kind in enumerate(kinds):
        shown, path = overlays(kind, words, FONTS[half], chance), folder / f"{half}-{number}.mp4"
        if not path.exists():
            write_video(path, islice(cycle(frames), number * 100, None), shown)
        yield kind, path, shown


def words_found(overlay, spans):
    """Of its words, those in a span that starts when it does; and how many it has."""
    timely = [span for span in spans if abs(span.start_ms / 1000 - overlay.start_s) <= LATE_S]
    read = {term for span in timely for term in plain_terms(span.text)}
    wanted = plain_terms(overlay.text)
    return sum(term in read for term in wanted), len(wanted)


def words_invented(span, shown):
    start_s, end_s = span.start_ms / 1000, span.end_ms / 1000
    there = {term for one in shown if one.start_s < end_s and start_s < one.end_s for term in plain_terms(one.text)}
    return sum(term not in there for term in plain_terms(span.text))


def report(corpus, half="report", folder=None):
    """Prints the figures, and returns the CPU seconds for a minute of each kind."""
    with tempfile.TemporaryDirectory() as scratch:
        made = list(videos(corpus, half, folder or Path(scratch)))
        before_mb = psutil.Process().memory_info().rss / 1e6
        reader, costs = ScreenReader(), {}
        for kind in KINDS:
            rows = []
            for _, path, shown in (video for video in made if video[0] == kind):
                started = time.process_time()
                spans = spans_of(reader.read(path, 0, SECONDS * 1000).lines)
                cpu_s = time.process_time() - started
                found, wanted = np.sum([(0, 0), *(words_found(overlay, spans) for overlay in shown)], axis=0)
                rows.append((found, wanted, sum(words_invented(span, shown) for span in spans), cpu_s))
            found, wanted, invented, cpu_s = np.sum(rows, axis=0)
            costs[kind] = cpu_s / len(rows) * 60 / SECONDS
            share = f"{found / wanted:.1%} of {wanted:.0f} words found within {LATE_S} s, " if wanted else ""
            print(
                f"{kind.capitalize()}: {share}{invented:.0f} words that were not there, {costs[kind]:.1f} CPU s a minute",
                flush=True,
            )
    print(f"The reader adds {psutil.Process().memory_info().rss / 1e6 - before_mb:.0f} MB")
    return costs


if __name__ == "__main__":
    report(Path(sys.argv[1]), *sys.argv[2:])
