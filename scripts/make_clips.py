"""Makes the demo and test clips from text, with Piper and espeak-ng. They are committed, so this is seldom run.

It needs `pip install piper-tts pillow av huggingface-hub`, and espeak-ng on the path. Piper is under the GPL, which is
why nothing else in the project uses it. The voices are from rhasspy/piper-voices, trained on public-domain recordings.
"""

import io
import subprocess
import wave
from functools import cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).parent.parent
DEMO, TESTS = ROOT / "app" / "local" / "demo_clips", ROOT / "tests" / "clips"
RATE = 22050
LJ, JOHN, CORI = "en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high"

CLIPS = {
    DEMO / "markets.mp4": (LJ, "#1f4e79", "Morning markets", [
        "Good morning, and welcome to the markets report.",
        "Late last night, the central bank left interest rates unchanged.",
        "Prices for food and energy are still rising, but more slowly than in the spring.",
    ]),
    DEMO / "council.mp4": (JOHN, "#7a3b2e", "Town council", [
        "The council has voted to repair the old stone bridge.",
        "Work begins in April, and the road will be closed for six weeks.",
        "We can afford it only because interest rates have stopped rising.",
    ]),
    DEMO / "science.mp4": (CORI, "#2e6b4f", "Science minute", [
        "A new telescope has found water in the clouds of a distant planet.",
        "The light that we measured left that star two hundred years ago.",
    ]),
    TESTS / "lighthouse.mp4": (LJ, "#444466", "Lighthouse", [
        "The lighthouse keeper counted seven ships before midnight.",
    ]),
    TESTS / "orchard.mp4": (JOHN, "#556644", "Orchard", [
        "Our neighbor grows apples and cherries behind the village school.",
    ]),
    TESTS / "recipe.mp4": (CORI, "#775544", "Recipe", [
        "Add the butter and sugar, and bake the cake for forty minutes.",
    ]),
    TESTS / "guest.mp4": (JOHN, "#446666", "Guest", [
        "Tonight we are talking about Volodymyr Zelenskyy and the winter ahead.",
    ]),
    TESTS / "german.mp4": ("de:140", "#333333", "Wetter", [
        "Guten Abend, meine Damen und Herren.",
        "Morgen scheint im ganzen Land die Sonne, und am Wochenende wird es wieder kalt.",
    ]),
    # Clearer than german.mp4, which the gate's tests need for its doubt. espeak-ng's voiced s is too faint, and
    # Whisper hears "Lonne", so "Sonne" is given in phonemes.
    TESTS / "weather.mp4": ("de:160", "#333333", "Wetter", [
        "Guten Abend, meine Damen und Herren.",
        "Morgen scheint im ganzen Land die [[s'On@]], und am Wochenende wird es wieder kalt.",
    ]),
    TESTS / "russian.mp4": ("ru:140", "#333355", "Pogoda", [
        "Добрый вечер, дорогие друзья. Завтра в нашем городе будет очень хорошая погода, но в субботу и "
        "в воскресенье снова пойдёт сильный дождь, поэтому мы советуем вам остаться дома.",
    ]),
}  # fmt: skip


def speak(voice: str, text: str) -> np.ndarray:
    if ":" in voice:
        language, words_per_minute = voice.split(":")
        command = ["espeak-ng", "-v", language, "-s", words_per_minute, "--stdout", text]
        sound = subprocess.run(command, capture_output=True, check=True)
        with wave.open(io.BytesIO(sound.stdout)) as file:
            return np.frombuffer(file.readframes(RATE * 60), "<i2").astype(np.float32) / 32768
    return np.concatenate([chunk.audio_float_array for chunk in piper(voice).synthesize(text)]) * 0.7


@cache
def piper(voice: str) -> Any:
    from piper import PiperVoice  # Here, so that CLIPS can be read without it.

    region, name, quality = voice.split("-")
    path = f"en/{region}/{name}/{quality}/{voice}.onnx"
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", file) for file in (path, f"{path}.json")))


def write(path: Path, voice: str, colour: str, title: str, sentences: list[str]) -> None:
    pause = np.zeros(RATE // 2, np.float32)
    samples = np.concatenate([pause, *(part for text in sentences for part in (speak(voice, text), pause))])
    with av.open(str(path), "w", options={"movflags": "faststart"}) as output:
        video = output.add_stream("libx264", 2, {"crf": "32"}, width=320, height=180, pix_fmt="yuv420p")
        audio = output.add_stream("aac", RATE, layout="mono", bit_rate=32000)
        frames = len(samples) * 2 // RATE + 1
        for number in range(frames):
            picture = Image.new("RGB", (320, 180), colour)
            draw = ImageDraw.Draw(picture)
            draw.text((160, 84), title, fill="white", font=ImageFont.load_default(30), anchor="mm")
            draw.rectangle((0, 174, 320 * (number + 1) // frames, 180), fill="white")
            output.mux(video.encode(av.VideoFrame.from_image(picture)))
        sound = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts = RATE, 0
        output.mux([*video.encode(), *audio.encode(sound), *audio.encode()])


if __name__ == "__main__":
    for clip, recipe in CLIPS.items():
        write(clip, *recipe)
