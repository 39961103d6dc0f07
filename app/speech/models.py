"""Which model, on which device, and getting it into the cache."""

import ctypes
import logging
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, NamedTuple

from app import settings
from app.adapters import model_cache
from app.errors import UserError

FULL_INPUT_S = 30
UNLIKELY_SCORE = -1  # The mean log probability of a hypothesis's tokens.
PARAKEET = "nvidia/parakeet-tdt-0.6b-v3"
NOT_DOWNLOADED = "model_not_downloaded"
PARAKEET_LANGUAGES = frozenset("bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split())  # noqa: SIM905
# In any other, Whisper small gets more than about a sixth of read speech wrong, and far more of real speech.
_FIT_FOR_SMALL = frozenset(("de", "en", "es", "fr", "it", "ja", "nl", "pl", "pt", "ru"))
_COMPUTE_CAPABILITY_MAJOR, _HOPPER, _CUDA_OF_THE_PTX = 75, 9, 12_080
_SIZES = ("tiny", "base", "small", "medium", "large")


class ModelProfile(NamedTuple):
    shortest_input_s: int = FULL_INPUT_S  # With a shorter input to the encoder, its transcripts loop.
    doubtful_score: float = UNLIKELY_SCORE  # A hypothesis under this is worth another pass with a longer input.


# These were checked to hear as well when the encoder's input is cut short. Any other model gets the full 30 s.
_CHECKED = {
    "openai/whisper-tiny": ModelProfile(15),
    "openai/whisper-base": ModelProfile(5, doubtful_score=-math.inf),
    "openai/whisper-small": ModelProfile(8, doubtful_score=-0.5),
    "openai/whisper-large-v3-turbo": ModelProfile(8, doubtful_score=-0.5),
}


@dataclass(frozen=True)
class Model:
    name: str
    folder: Path
    device: Literal["cpu", "cuda"] = "cpu"
    device_index: int = 0
    greatest_weight: int = 0  # That a Whisper's are rounded to on a CPU. 0: the most that this one is quick with.

    @property
    def shown_name(self) -> str:
        """Without the path to its folder."""
        return Path(self.name).name if Path(self.name).is_absolute() else self.name

    @property
    def stands_short_input(self) -> bool:
        return self.profile.shortest_input_s < FULL_INPUT_S

    @property
    def profile(self) -> ModelProfile:
        return _CHECKED.get(self.name, ModelProfile())


def load_cublas() -> bool:
    """Whether CTranslate2 will find cuBLAS: the system's, or that of the `gpu` extra."""
    extra = find_spec("nvidia")
    roots = extra.submodule_search_locations if extra else None
    folders = [Path(root, "cublas", "lib") for root in roots or ()]
    for folder in (*folders, Path()):
        with suppress(OSError):
            for library in ("libcublasLt.so.12", "libcublas.so.12"):
                ctypes.CDLL(os.fspath(folder / library), ctypes.RTLD_GLOBAL)
            return True
    return False


def gpu_count() -> int:
    import ctranslate2

    return int(ctranslate2.get_cuda_device_count())


def choose_device(config: settings.Transcribe) -> Literal["cpu", "cuda"]:
    if config.model and full_name(config.model) == PARAKEET:
        if config.device == "cuda":
            raise UserError("Parakeet runs only on a CPU. Set transcribe.device to auto, or choose a Whisper model.")
        return "cpu"
    if config.device == "cpu":
        return "cpu"
    has_gpu = gpu_count() and load_cublas()
    problem = driver_problem() if has_gpu else "there is no NVIDIA GPU with cuBLAS 12. Install the `gpu` extra"
    if problem and config.device == "cuda":
        raise UserError(f"transcribe.device is cuda, but {problem}.")
    if problem and has_gpu:
        logging.getLogger(__name__).warning("The CPU will transcribe, because %s.", problem)
    return "cpu" if problem else "cuda"


def driver_problem(library: str = "libcuda.so.1") -> str | None:
    """CTranslate2 has no machine code for Hopper or later, so there the driver compiles its CUDA 12.8 PTX."""
    driver, version, major = ctypes.CDLL(library), ctypes.c_int(), ctypes.c_int()
    driver.cuInit(0)
    driver.cuDriverGetVersion(ctypes.byref(version))
    driver.cuDeviceGetAttribute(ctypes.byref(major), _COMPUTE_CAPABILITY_MAJOR, 0)
    is_too_old = major.value >= _HOPPER and version.value < _CUDA_OF_THE_PTX
    return "this GPU needs NVIDIA's driver 570 or newer" if is_too_old else None


def transcription_model(config: settings.Transcribe) -> str:
    if config.model:
        return config.model
    return "large-v3-turbo" if choose_device(config) == "cuda" else "parakeet"


def full_name(name: str) -> str:
    """A size is one of OpenAI's models. Anything else is a folder if one is there, and otherwise a name on the hub."""
    if name == "parakeet":
        return PARAKEET
    if name.replace(".", "-").partition("-")[0] in _SIZES and "/" not in name:
        return f"openai/whisper-{name}"
    return model_cache.full_name(name)


def model_folder(name: str, cache: Path) -> Path:
    return model_cache.model_folder(full_name(name), cache)


def get_model(name: str, cache: Path) -> Model:
    name = full_name(name)
    if name == PARAKEET:
        get_model("base", cache)  # It names the language of doubtful windows.
        return Model(name, model_cache.get_converted("Parakeet", name, cache, _convert_parakeet))
    return Model(name, model_cache.get_converted("Whisper", name, cache, _convert))


def whisper_for(model: Model, language: str) -> Model:
    """The Whisper that takes what `model` does not. It may be yet to be downloaded."""
    if model.name != PARAKEET:
        return model
    return beside(model, "small" if language in _FIT_FOR_SMALL else "large-v3-turbo")


def beside(model: Model, name: str) -> Model:
    """Another model in the same cache."""
    return Model(full_name(name), model.folder.with_name(model_folder(name, Path()).name))


def _convert(source: Path, target: Path) -> None:
    from app.speech.whisper.convert import convert

    convert(source, target)


def _convert_parakeet(source: Path, target: Path) -> None:
    from app.speech.parakeet.convert import convert

    convert(source, target)
