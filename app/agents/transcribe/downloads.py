"""Gets a model when the first video needs it."""

import asyncio
from collections import defaultdict
from functools import partial
from pathlib import Path

from app.errors import NotYetError, UserError
from app.runtime.logs import log
from app.runtime.native import NativePool
from app.speech import models

_RETRY_AFTER_S = 30


class Downloads:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def get(self, name: str) -> None:
        """Only the videos that need it wait, and a failure spends none of their attempts."""
        async with self._turns[name]:
            if models.model_folder(name, self._cache).exists():
                return
            log.info("getting a model", model=name)
            try:
                # In a process of its own, whose memory is given back.
                async with NativePool(partial(models.get_model, name, self._cache), 1, 0).started():
                    pass
            except UserError as error:
                raise NotYetError(models.NOT_DOWNLOADED, str(error), _RETRY_AFTER_S) from error
