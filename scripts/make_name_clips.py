"""Reads each name in a list aloud, in a sentence, for `benchmarks.names`. It needs what make_clips.py does.

python scripts/make_name_clips.py benchmarks/name_lists/reported.txt FOLDER
"""

import sys
import wave
from pathlib import Path

import numpy as np
from make_clips import CORI, JOHN, LJ, RATE, speak

SENTENCES = (
    "We heard more about {} on the radio this morning.",
    "The next story is about {}, and it may surprise you.",
    "I have been reading about {} all week.",
    "Our reporter asked about {}, but got no answer.",
    "Many people still remember {} from last year.",
)
VOICES = (LJ, JOHN, CORI)

if __name__ == "__main__":
    names, folder = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines(), Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    pause = np.zeros(RATE // 3, np.float32)
    for number, name in enumerate(names):
        said = speak(VOICES[number % len(VOICES)], SENTENCES[number % len(SENTENCES)].format(name))
        with wave.open(str(folder / f"{name}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))
            file.writeframes((np.concatenate([pause, said, pause]) * 32767).astype("<i2").tobytes())
