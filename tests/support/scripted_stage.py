"""The real runner, under a stage that does what each video's description tells it to, and logs it."""

import asyncio
import json
import os
import signal
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

from app import errors
from app.models.messages import Fetched
from app.runtime.delivery.worker import run_worker
from app.runtime.logs import configure_logs, log
from app.runtime.native import NativePool
from app.runtime.stage import Stage
from app.settings import load_settings
from tests.support import messages


@asynccontextmanager
async def open_stage(services, _):
    native = NativePool(float, 2, timeout_s=1)

    async def handle(message, attempt):
        script, video = json.loads(message.video.description or "{}"), message.video
        log.info("start", title=video.title, pid=os.getpid(), at=time.time())
        await asyncio.sleep(script.get("sleep", 0))
        while "until" in script and not Path(script["until"]).exists():
            await asyncio.sleep(0.05)
        if "raise" in script and not Path(script.get("unless", "/none")).exists():
            raise getattr(errors, script["raise"], RuntimeError)("scripted", "It was told to fail.")
        if script.get("kill"):
            os.kill(os.getpid(), signal.SIGKILL)
        if script.get("hang_natively"):
            await native.call(attempt, pow_for_ever)
        log.info("end", title=video.title, pid=os.getpid())
        if "output_bytes" in script:
            video = video.model_copy(update={"description": os.urandom(script["output_bytes"]).hex()})
        return [Fetched(video=video, media=messages.media())]

    yield handle


def pow_for_ever(_):
    return 9**9**9  # It never lets go of the interpreter, as native code need not.


if __name__ == "__main__":
    from tests.support.scripted_stage import open_stage as importable

    settings = load_settings()
    configure_logs("info", stage="fetch")
    asyncio.run(run_worker([Stage("fetch", importable, settings.fetch.concurrency, float(sys.argv[1]))], settings))
