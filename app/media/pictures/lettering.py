"""Subtitles drawn into a picture, in one of the machine's fonts. PyAV's FFmpeg has no filter that draws text."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, features

from app.errors import UserError

_FONT_FOLDERS = ("/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "~/.local/share/fonts")
_PREFERRED = ("DejaVuSans", "NotoSans-Regular", "LiberationSans-Regular", "Arial", "NotoSansCJK-Regular")
_UNASSIGNED = "\U0010fffe"
# These are wrong unless their letters are joined or reordered.
_SHAPED = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}\u0900-\u109f\u1780-\u17ff]")
_BLACK, _WHITE, _NO_COLOUR = 16, 235, 128


def burn(planes: NDArray[np.uint8], text: str) -> None:
    """White on black, at the foot of a yuv420p picture."""
    height, width = len(planes) * 2 // 3, planes.shape[1]
    box = _box(text, width, height)
    top, left = max(0, height * 19 // 20 - len(box)) // 2, (width - box.shape[1]) // 4
    planes[2 * top : 2 * top + len(box), 2 * left : 2 * left + box.shape[1]] = box
    colours = planes[height:].reshape(2, height // 2, width // 2)
    colours[:, top : top + len(box) // 2, left : left + box.shape[1] // 2] = _NO_COLOUR


@lru_cache(1)
def _box(text: str, width: int, height: int) -> NDArray[np.uint8]:
    """Its sides are even, as the colour planes need."""
    size = max(8, min(width, height) // 18)
    font = ImageFont.truetype(font_for(text).path, size)
    wrapped = "\n".join(part for line in text.split("\n") for part in _wrapped(line, font, 0.9 * width - size))
    measure = ImageDraw.Draw(Image.new("L", (1, 1)))
    left, top, right, bottom = measure.multiline_textbbox((0, 0), wrapped, font, align="center")
    sides = min(width, int(right - left + size) // 2 * 2), min(height, int(bottom - top + size / 2) // 2 * 2)
    box = Image.new("L", sides, _BLACK)
    ImageDraw.Draw(box).multiline_text((size / 2 - left, size / 4 - top), wrapped, _WHITE, font, align="center")
    return np.asarray(box)


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: float) -> Iterator[str]:
    """At spaces, or between any two characters in a script that has none."""
    line = ""
    for word in regex.findall(r"\s*\S+", text):
        for piece in regex.findall(r"\X", word) if font.getlength(word) > width else [word]:
            if line and font.getlength(line + piece) > width:
                yield line
                line = ""
            line = (line + piece).lstrip()
    yield line


def font_for(text: str) -> ImageFont.FreeTypeFont:
    """The first that has all its characters. Empty boxes in their place would misquote it, so that is refused."""
    if _SHAPED.search(text) and not features.check("raqm"):
        raise UserError("These subtitles cannot be burnt in until the FriBiDi library is installed on the server.")
    characters = set(regex.findall(r"[^\s\p{Default_Ignorable_Code_Point}]", text))
    for font in _fonts():
        missing = bytes(font.getmask(_UNASSIGNED))  # Pillow draws every character that a font lacks alike.
        if all(bytes(font.getmask(character)) != missing for character in characters):
            return font
    raise UserError(f"No font on the server can write “{text}”. Install one, or ask for subtitles as a track.")


def _fonts() -> Iterator[ImageFont.FreeTypeFont]:
    def preference(path: Path) -> tuple[int, bool, int]:
        return [*_PREFERRED, path.stem].index(path.stem), "Regular" not in path.stem, len(path.stem)

    found = (path for folder in _FONT_FOLDERS for path in Path(folder).expanduser().rglob("*.[ot]t[fc]"))
    for path in sorted(found, key=preference):
        with suppress(OSError):  # It is damaged, or has only bitmaps.
            yield ImageFont.truetype(path, 16, layout_engine=ImageFont.Layout.BASIC)
