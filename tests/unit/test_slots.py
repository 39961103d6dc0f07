"""Slots are handed out in order, and none is lost when a job is cancelled."""

import asyncio

from app.runtime.delivery.slots import Slots
from tests.support.waiting import run


async def waiting(slots, **how):
    task = asyncio.create_task(slots.take(**how))
    await asyncio.sleep(0.001)
    return task


def test_a_job_that_must_run_alone_waits_for_the_others_and_keeps_its_place():
    async def scenario():
        slots = Slots(2)
        await slots.take()
        alone, later = await waiting(slots, alone=True), await waiting(slots)
        assert (alone.done(), later.done()) == (False, False)
        slots.give_back(1)
        assert (await alone, later.done()) == (2, False)
        slots.give_back(2)
        assert await later == 1

    run(asyncio.wait_for(scenario(), 5))


def test_a_job_cancelled_before_or_just_after_its_turn_leaves_its_slot_free():
    async def scenario():
        slots = Slots(1)
        await slots.take()
        before, after, last = [await waiting(slots) for _ in range(3)]
        before.cancel()
        slots.give_back(1)
        after.cancel()
        slots.give_back(await last)
        await slots.drain()
        assert not (await waiting(slots)).done()

    run(asyncio.wait_for(scenario(), 5))


def test_a_job_can_go_ahead_of_all_that_wait():
    async def scenario():
        slots = Slots(1)
        await slots.take()
        usual, urgent = await waiting(slots), await waiting(slots, first=True)
        slots.give_back(1)
        assert (await urgent, usual.done()) == (1, False)

    run(asyncio.wait_for(scenario(), 5))
