"""A feed of a few clips, served on loopback."""

import threading
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

FOLDER = Path(__file__).parent / "demo_clips"
CLIPS = len(list(FOLDER.glob("*.mp4")))
SEARCH = '"central bank"'


def serve_demo(port: int) -> str:
    """Returns the feed's address."""
    site = Starlette(routes=[Mount("/", StaticFiles(directory=FOLDER))])
    config = uvicorn.Config(site, port=port, log_level="error", lifespan="off", ws="none")
    threading.Thread(target=uvicorn.Server(config).run, daemon=True).start()
    return f"http://127.0.0.1:{port}/feed.xml"
