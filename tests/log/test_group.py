"""A member whose work holds up its event loop, on a real broker."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from fairlog.log import group
from fairlog.log.connection import connect
from fairlog.log.group import Membership, describe_group
from fairlog.log.topics import open_log
from fairlog.settings import Settings
from tests.support.waiting import eventually

SESSION_S = 6


def members(settings):
    async def ask():
        async with connect(settings) as kafka:
            return (await describe_group(kafka, "scheduler")).members

    with ThreadPoolExecutor() as threads:  # the caller's own loop stays blocked
        return threads.submit(asyncio.run, ask()).result()


async def test_a_long_decision_costs_no_partition_but_a_hung_process_leaves_until_it_recovers(stack_env, monkeypatch):
    monkeypatch.setattr(group, "_HUNG_MS", 3 * SESSION_S * 1000)
    settings = replace(Settings.from_environment(stack_env), session_timeout_ms=SESSION_S * 1000)

    def block():
        before = members(settings)
        time.sleep(SESSION_S + 2)
        assert members(settings) == before != ()
        eventually(lambda: not members(settings))

    async with connect(settings) as kafka:
        await open_log(kafka)
        membership = Membership(settings, "scheduler", kafka.names.events)
        running = asyncio.create_task(membership.run(lambda _: asyncio.Event().wait()))
        try:
            await membership.confirm(kafka, 0)
            block()
            await asyncio.wait_for(membership.confirm(kafka, 0), 60)
        finally:
            running.cancel()
            await asyncio.wait([running])
    assert members(settings) == ()
