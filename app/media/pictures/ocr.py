"""Finds and reads lines of text in a picture, with RapidOCR's own models.

They read Latin, Chinese and Japanese. They lack some accented letters of Greek and Vietnamese, and have no
Cyrillic, Arabic, Hebrew, Korean, Thai or Devanagari.
"""

from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import UserError
from app.models.text import one_line

Pixels = NDArray[np.uint8]
Corners = NDArray[np.float32]  # Four rows of x and y.
_LEAST_SCORE = 0.85
_LEAST_CHARACTERS = 2  # Any round thing is an O.
_LONGEST_LINE = 80  # In heights. Reading takes memory by the square of this.
_SETTINGS = {
    "Global.log_level": "error",
    "Global.use_cls": False,
    "Det.limit_side_len": 32,  # By default a small picture is enlarged, at four times the cost.
    "Rec.rec_img_shape": [3, 48, 96],  # A short line is padded to this width.
    "EngineConfig.onnxruntime.intra_op_num_threads": 1,
    "EngineConfig.onnxruntime.inter_op_num_threads": 1,
}


def is_installed() -> bool:
    return find_spec("rapidocr") is not None


class Ocr:
    def __init__(self) -> None:
        if not is_installed():
            raise UserError("Reading text on screen needs the `screen` extra: pip install 'saidwhen[screen]'")
        import cv2
        from rapidocr import RapidOCR

        cv2.setNumThreads(1)
        self._engine: Any = RapidOCR(params=_SETTINGS)

    def find(self, picture: Pixels) -> list[Corners]:
        """From top to bottom."""
        boxes = self._engine(picture, use_det=True, use_rec=False).boxes
        return [] if boxes is None else list(boxes)

    def read(self, picture: Pixels, corners: Corners) -> str:
        """Empty if it is in doubt."""
        from rapidocr.utils.process_img import get_rotate_crop_image

        line = get_rotate_crop_image(picture, corners.astype(np.float32))
        if line.shape[1] > _LONGEST_LINE * line.shape[0]:
            return ""
        result = self._engine.recognize_txt([line])
        text = one_line(result.txts[0])
        return text if result.scores[0] >= _LEAST_SCORE and sum(map(str.isalnum, text)) >= _LEAST_CHARACTERS else ""
