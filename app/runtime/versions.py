"""Processing versions. A stored result is reused for as long as its version is the one that its stage would give now.

A version is a worker's recipe (its code and settings) and a hash of the job's input. Each worker posts its recipe, so
that a replay's plan can tell what will be reused without knowing any worker's settings.
"""

from app.adapters.objects import Objects
from app.models.ids import digest
from app.models.messages import Fetched, Record, SpeechFound


def version_of(recipe: str, message: Record) -> str:
    match message:
        case Fetched(media=media):
            return f"{recipe}-{digest(media.work.version, media.sha256, length=12)}"
        case SpeechFound(media=media):
            return f"{method_of(recipe, message)}-{media.sha256[:12]}"
    return recipe


def method_of(recipe: str, found: SpeechFound) -> str:
    """All that decides a transcript but the sound itself."""
    video = found.video
    return f"{recipe}-{digest(found.media.work.version, video.forced_language, video.force_transcription, length=4)}"


async def post_recipe(objects: Objects, stage: str, recipe: str) -> None:
    await objects.put(f"recipes/{stage}", recipe.encode())


async def posted_recipe(objects: Objects, stage: str) -> str:
    return (await objects.get(f"recipes/{stage}") or b"").decode()
