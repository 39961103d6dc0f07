import asyncio
from functools import partial

from app.agents.transcribe.batcher import Batcher, Rank
from app.agents.transcribe.stage import preprocessors_for
from app.runtime.native import Meter, NativePool
from app.speech.models import get_model
from app.speech.switching import Request
from app.speech.transcriber import Transcriber
from tests.support import media
from tests.support.servers import CACHE
from tests.support.voice import listen
from tests.support.waiting import run


async def order_of_finishing(long_windows, short_windows, live_windows=0):
    """The short windows arrive just after the model has begun on the long ones."""
    request, finished = Request(listen(media.sound("markets")[:40_000]), "en", "fixed"), []

    async def hear(kind):
        with batcher.expecting_windows():
            for _ in range(1 if kind == "L" else 3):
                await asyncio.sleep(0)
            await batcher.hear([request], Meter(), Rank(is_long=kind == "L", can_wait=kind != "!"))
        finished.append(kind)

    async with NativePool(partial(Transcriber, get_model("tiny", CACHE), 1, ()), 1, 120).started() as pool:
        batcher = Batcher([pool], batch_size=3, long_batch_s=5)
        await asyncio.gather(*map(hear, "L" * long_windows + "s" * short_windows + "!" * live_windows))
    return "".join(finished)


def test_clips_wait_for_one_small_batch_of_a_long_video_and_then_leave_it_every_fourth_turn():
    assert run(order_of_finishing(8, 11)) == "LL" + "s" * 9 + "LLL" + "ss" + "LLL"


def test_live_speech_goes_ahead_of_clips_and_cannot_starve_them():
    order = run(order_of_finishing(3, 2, live_windows=16))

    assert order.startswith("LL!!")
    assert order.rindex("s") < order.rindex("!")


def test_a_gpu_worker_on_a_large_node_starts_few_preprocessors():
    assert [preprocessors_for(gpus=1, cores=cores) for cores in (2, 192)] == [2, 4]
