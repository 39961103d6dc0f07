"""Which of an archive's files are recordings, and which of the others belong to each, going by their names."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath

INFO_ENDING = ".info.json"
MAX_SIDECARS = 200
_MEDIA = """
3g2 3gp aac ac3 aif aiff amr asf avi caf flac flv m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts mxf oga ogg ogv
opus ts vob wav weba webm wma wmv
"""
_MEDIA_ENDINGS = frozenset(f".{ending}" for ending in _MEDIA.split())
# Of several with one name, the first is used: it is the likeliest to have been corrected by hand.
TRANSCRIPT_ENDINGS = (".srt", ".vtt", ".sbv", ".ass", ".ssa", ".ttml", ".dfxp", ".json3", ".json")
# Of previews, snapshots and deleted files, on a NAS, in Windows and in a Mac's ZIP. Others are hidden by a dot.
_SYSTEM_FOLDERS = re.compile(
    r"\.(?!\.?$).*|@(eadir|recycle|recently-snapshot|sharebin|tmp|transcode)|[#~](recycle|snapshot)|\$recycle\.bin"
    r"|recycler|system volume information|__macosx|lost\+found|network trash folder|temporary items",
    re.IGNORECASE,
)
_SOURCE_LIST_ENDINGS = (".opml", ".csv", ".tsv")
_LEFTOVERS = (".jpg", ".jpeg", ".png", ".webp", ".txt", ".description", ".nfo", ".part", ".ytdl", ".db", ".ini")
_LABELLED = re.compile(r"(.*?)\.([a-z]{2,3}(?:[-_][\w-]+)?)(?:\.(?:sdh|cc|default))?")


@dataclass
class Recording:
    name: str
    sidecars: list[str] = field(default_factory=list)
    suggested: str | None = None  # A lone sidecar that was chosen with it. Ask before using it.


@dataclass
class Archive:
    recordings: list[Recording] = field(default_factory=list)
    lone_sidecars: list[str] = field(default_factory=list)  # No recording has their name.
    transcripts: list[Recording] = field(default_factory=list)  # Those of them that could be added alone.
    source_lists: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def _comparable(name: str) -> str:
    """Windows ignores letter case, and macOS may store accents apart from their letters."""
    return unicodedata.normalize("NFC", name).lower()


def is_sidecar(name: str) -> bool:
    return name.lower().endswith(TRANSCRIPT_ENDINGS) and not name.lower().endswith(".live_chat.json")


def subtitles_language(name: str) -> str:
    """The en-us of talk.en-US.vtt, or nothing."""
    labelled = _LABELLED.fullmatch(_comparable(name).rpartition(".")[0])
    return labelled[2] if labelled and f".{labelled[2]}" not in _MEDIA_ENDINGS else ""


def _stems(sidecar: str) -> list[str]:
    """What its recording may be called, the likeliest first."""
    name = _comparable(sidecar)
    if name.endswith(INFO_ENDING):
        return [name.removesuffix(INFO_ENDING)]
    stem = name.rpartition(".")[0]
    labelled = _LABELLED.fullmatch(stem)
    return [stem, labelled[1]] if labelled else [stem]


def without_clutter(names: list[str]) -> list[str]:
    """Less what is in system folders. A folder that holds them all was chosen, whatever it is called."""
    folders = [name.split("/")[:-1] for name in names]
    skip = int(len({tuple(parts[:1]) for parts in folders}) == 1)
    pairs = zip(names, folders, strict=True)
    return [name for name, parts in pairs if not any(map(_SYSTEM_FOLDERS.fullmatch, parts[skip:]))]


def sort_archive(names: list[str], chosen: frozenset[str] = frozenset()) -> Archive:
    """`names` are paths with / in them. Those that were `chosen` one by one may have an unknown ending."""
    archive, sidecars = Archive(), []
    by_stem: dict[str, list[Recording]] = defaultdict(list)
    for name in names:
        path = PurePosixPath(_comparable(name))
        if path.name.startswith(".") and name not in chosen:
            continue
        if is_sidecar(name):
            sidecars.append(name)
        elif path.suffix in _SOURCE_LIST_ENDINGS:
            archive.source_lists.append(name)
        elif path.suffix in _MEDIA_ENDINGS or (name in chosen and (len(chosen) == 1 or path.suffix not in _LEFTOVERS)):
            archive.recordings.append(Recording(name))
            for stem in {str(path), str(path).removesuffix(path.suffix)}:
                by_stem[stem].append(archive.recordings[-1])
        else:
            archive.others.append(name)
    for name in sidecars:
        owners = next((by_stem[stem] for stem in _stems(name) if stem in by_stem), [])
        if len(chosen) == 2 and name in chosen and not owners:
            for recording in archive.recordings:
                recording.suggested = name if recording.name in chosen else None
        for recording in owners:
            if len(recording.sidecars) < MAX_SIDECARS:
                recording.sidecars.append(name)
        if not owners:
            archive.lone_sidecars.append(name)
    infos = {_stems(name)[0]: name for name in archive.lone_sidecars if name.lower().endswith(INFO_ENDING)}
    for name in archive.lone_sidecars:
        if not name.lower().endswith(INFO_ENDING):
            archive.transcripts.append(Recording(name, [infos[stem] for stem in _stems(name) if stem in infos][:1]))
    return archive
