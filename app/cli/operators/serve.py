"""Commands that run the servers and stages."""

import asyncio
import importlib
import logging
import os
import resource
from pathlib import Path
from typing import Any

from app.cli.output import console
from app.errors import UserError
from app.settings import load_settings
from app.topology import STAGES

_OPEN_FILES = 10_240  # The most that macOS grants.


def up(*, demo: bool = False, data_dir: Path | None = None, port: int | None = None) -> None:
    """Run everything on this machine: Kafka, OpenSearch, the stages and the API.

    Parameters
    ----------
    demo
        Load a few clips through a feed.
    data_dir
        Where the topics, the index, the media and the logs are kept.
    port
        The API's port. The default is 8000.
    """
    from app.api.access import refuse_unprotected
    from app.local import stack
    from app.media.pictures import ocr

    overrides: dict[str, Any] = {"data_dir": data_dir} if data_dir else {}
    if not ocr.is_installed() and load_settings().screen.enabled:
        console.print("Text on screen will not be read. For that, install the `screen` extra.")
        os.environ["SAIDWHEN_SCREEN__ENABLED"] = "false"
    settings = load_settings(**overrides, **({"api": {"port": port}} if port is not None else {}))
    if not settings.api.port:
        raise UserError("The API needs a port from 1 to 65535.")
    refuse_unprotected(settings.api)
    logging.disable()  # The clients grumble while the servers start. What matters is said in plain words.
    stack.up(settings, with_demo=demo)


def run(*stages: str) -> None:
    """Run some stages in one process, or `api`, against the servers named in the settings."""
    import uvloop

    from app.adapters import tracing
    from app.runtime.logs import configure_logs

    _allow_open_files()
    settings = load_settings()
    tracing.configure(settings.otlp_endpoint, stages[0] if len(stages) == 1 else "stages")
    if stages == ("api",):
        from app.agents.discover.stage import open_identifier
        from app.api.server import serve

        configure_logs(settings.log_level, stage="api")
        uvloop.run(serve(settings, open_identifier))
        return
    for stage in stages or ("",):
        if stage not in STAGES:
            raise UserError(f"There is no stage named {stage!r}. Choose from {', '.join(STAGES)}, or api alone.")
        if stage in settings.stages_off:
            raise UserError(f"{stage} is turned off. Set {stage}.enabled to run it.")
    from app.runtime.delivery.worker import run_worker

    configure_logs(settings.log_level, stage=stages[0] if len(stages) == 1 else "stages")
    modules = (importlib.import_module(f"app.agents.{name.replace('-', '_')}.stage") for name in dict.fromkeys(stages))
    uvloop.run(run_worker([module.stage(settings) for module in modules], settings))


def _allow_open_files() -> None:
    """macOS allows 256 at first, and each download and client takes one or more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard) if hard >= 0 else _OPEN_FILES, hard))


def setup() -> None:
    """Create whatever is missing of the topics, the schemas, the index and the object store."""
    from app.operations.setup import set_up

    asyncio.run(set_up(load_settings()))
    console.print("The topics, schemas, index and object store are ready.")


def models(*names: str, annotators: bool = False) -> None:
    """Download and convert speech models ahead of their first use, as for an image or a machine with no network.

    Parameters
    ----------
    annotators
        Those for speakers, meaning and names too.
    """
    from app.meaning import embedder, recogniser
    from app.speech.models import get_model
    from app.speech.speakers.models import get_segmentation, get_speaker_models

    settings = load_settings()
    for name in names:
        console.print(str(get_model(name, settings.cache_dir).folder))
    get_segmentation(settings.cache_dir, settings.speakers.models)
    if annotators:
        console.print(str(get_speaker_models(settings.cache_dir).embedder.parent))
        console.print(str(embedder.get_model(settings.meaning.model, settings.cache_dir).folder))
        console.print(str(recogniser.get_model(settings.entities.model, settings.cache_dir)))
