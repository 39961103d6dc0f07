"""Models from the hub or a folder, kept in the cache in CTranslate2's format."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from app.errors import UserError
from app.models.ids import digest

_FILES = ["*.json", "model.bin", "model.safetensors", "model-*.safetensors", "vocabulary.*", "vocab.txt"]
Converter = Callable[[Path, Path], None]  # From a checkpoint's folder into an empty one.


def full_name(name: str) -> str:
    """A folder if one is there, and otherwise a name on the hub."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if folder.is_dir() else name


def model_folder(name: str, cache: Path) -> Path:
    name = full_name(name)
    source = Path(name)
    if source.is_absolute():
        if (source / "model.bin").exists():
            return source
        changed = [file.stat().st_mtime_ns for file in sorted(source.glob("*.safetensors"))]
        return cache / "models" / f"{source.name}-{digest(source, changed, length=8)}"
    return cache / "models" / name.replace("/", "--")


def make_once(path: Path, make: Callable[[], object]) -> Path:
    """Of the processes that find it missing, one makes it while the others wait."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not path.exists():
                make()
    return path


def get_converted(kind: str, name: str, cache: Path, convert: Converter) -> Path:
    """Downloads and converts the model on its first use. After that it needs no network."""
    folder = model_folder(name, cache)
    return make_once(folder, lambda: _install(kind, full_name(name), folder, convert))


def _install(kind: str, name: str, folder: Path, convert: Converter) -> None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    download = Path(f"{folder}.download")
    unfinished = Path(f"{folder}.draft")
    try:
        source = Path(name)
        if not source.is_absolute():
            disable_progress_bars()
            source = Path(snapshot_download(name, allow_patterns=_FILES, local_dir=download))
        if (source / "model.bin").exists():
            source.rename(folder)
            return
        unfinished.mkdir(exist_ok=True)
        convert(source, unfinished)
        unfinished.rename(folder)
    except Exception as error:
        advice = (
            f"Free some space on the disk that holds {folder.parent}, or set SAIDWHEN_CACHE_DIR."
            if "No space left" in str(error)
            else "Check its name and the connection to huggingface.co, then try again; or name a folder that holds it."
        )
        raise UserError(f"Could not get the {kind} model {name}: {str(error).splitlines()[0]}\n{advice}") from error
    shutil.rmtree(download, ignore_errors=True)
