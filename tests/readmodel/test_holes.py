"""A Redis that is full, or that evicts keys."""

import asyncio
from contextlib import suppress

import pytest
import redis
from msgspec.structs import replace

from fairlog.errors import UnavailableError
from fairlog.readmodel.reader import CONFIG, NODES, USERS, ViewNotReadyError, WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.store import ViewHoledError, ViewMovedError, Writes
from fairlog.stack.redis import RedisServer
from tests.readmodel.example import EVENTS, submitted
from tests.readmodel.projecting import LOG, decided, dump, projected, settings_for

QUESTIONS = [
    lambda reader: reader.pools(),
    lambda reader: reader.queues("default"),
    lambda reader: reader.rows("default", NODES, "n1"),
    *(lambda reader, table=table: reader.rows("default", table) for table in (NODES, USERS, CONFIG)),
    *(
        lambda reader, filters=filters: reader.workloads("default", WorkloadQuery(**filters))
        for filters in ({}, {"user": "ann"}, {"queue": "research"}, {"line": "research"}, {"name": "urgent"})
    ),
]


async def test_whichever_key_is_lost_no_answer_is_wrong_and_the_next_pulse_rebuilds_the_view(redis_url):
    settings, refused = settings_for(redis_url), set()
    async with projected(settings) as stored, RedisReader.open(settings) as reader:
        await stored.show(decided(EVENTS))
        whole, answers, keys = dump(redis_url), [await ask(reader) for ask in QUESTIONS], stored.store.keys
        with redis.Redis.from_url(redis_url, decode_responses=True) as client:
            for key in set(client.keys()) - {keys.pulses}:
                client.delete(key)
                for ask, answer in zip(QUESTIONS, answers, strict=True):
                    try:
                        assert await ask(reader) == answer, key
                    except ViewNotReadyError:
                        refused.add(ask)
                client.hset(keys.pulses, "0", 0)  # as if a second had passed
                with pytest.raises(ViewMovedError):
                    await stored.show()
                await stored.rebuild()
                assert dump(redis_url) == whole, key
    assert refused == set(QUESTIONS)


async def test_a_write_never_makes_a_lost_key_again_with_only_what_is_new(redis_url):
    settings = settings_for(redis_url)
    async with projected(settings) as stored, RedisReader.open(settings) as reader:
        await stored.show(decided(EVENTS))
        nodes, shown = stored.store.keys.table("default", NODES.name), stored.view.position
        with redis.Redis.from_url(redis_url) as client:
            client.delete(nodes)
        (writes := Writes()).put(nodes, {"n3": "{}"})
        with pytest.raises(ViewHoledError):
            await stored.store.write(LOG, 0, shown.stamp, replace(shown, stamp="next"), writes)
        with pytest.raises(ViewNotReadyError):
            await reader.rows("default", NODES)


async def test_a_rebuild_drops_what_is_out_of_date_although_the_list_of_keys_was_lost(redis_url):
    async with projected(settings_for(redis_url)) as stored:
        lines = decided([*EVENTS, submitted("w", 99, user="rare"), {"type": "workload.cancelled", "name": "w"}])
        await stored.show(lines[:-1])
        stored.apply(lines[-1:])
        with redis.Redis.from_url(redis_url) as client:
            client.delete(f"{stored.store.keys.owned}0")
            with pytest.raises(ViewHoledError):
                await stored.show()
            await stored.rebuild()
            mended = dump(redis_url)
            client.flushall()
        await stored.rebuild()
    assert mended == dump(redis_url)


async def test_a_full_redis_still_answers_and_one_that_evicts_never_answers_in_part(local_programs, tmp_path):
    events = [submitted(f"w{number}", 1, user=f"u{number % 50}") for number in range(500)]
    with RedisServer(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        settings = settings_for(server.url)
        async with projected(settings) as stored, RedisReader.open(settings) as reader:
            await stored.show(decided([{"type": "batch", "events": events}]))
            client.config_set("maxmemory", 1)
            assert (await reader.workloads("default", WorkloadQuery())).total == 500
            shown = stored.view.position
            with pytest.raises(UnavailableError, match="is full; raise its maxmemory"):
                await stored.store.write(LOG, 0, shown.stamp, replace(shown, stamp="next"), Writes())

            client.config_set("maxmemory", 0)
            client.config_set("maxmemory-policy", "allkeys-random")
            refusals = 0
            while client.dbsize():
                client.config_set("maxmemory", client.info("memory")["used_memory"] - 10_000)
                for user in range(50):
                    refusals += 1
                    with suppress(ViewNotReadyError):
                        assert (await reader.workloads("default", WorkloadQuery(user=f"u{user}"))).total == 10
                        refusals -= 1
            assert refusals


async def test_far_more_reads_at_once_than_there_are_connections_are_all_served(redis_url):
    settings = settings_for(redis_url)
    async with projected(settings) as stored, RedisReader.open(settings) as reader:
        await stored.show(decided(EVENTS))
        pages = await asyncio.gather(*(reader.rows("default", NODES) for _ in range(500)))
    assert {page.total for page in pages} == {2}
