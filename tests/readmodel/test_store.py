import asyncio

import pytest
import redis
from msgspec.structs import replace

from fairlog.errors import UnavailableError
from fairlog.readmodel.reader import NODES, NoSuchPoolError, ViewNotReadyError, WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.store import ViewMovedError, Writes
from fairlog.settings import Settings
from fairlog.stack.redis import RedisServer
from tests.readmodel.example import EVENTS, submitted
from tests.readmodel.projecting import LOG, Projected, decided, dump, projected, settings_for
from tests.support.certificates import make_security


async def test_a_former_owner_writes_nothing(redis_url):
    lines = decided(EVENTS)
    async with projected(settings_for(redis_url)) as former:
        await former.show(lines[:12])
        await Projected(former.store).claim()
        before = dump(redis_url)
        with pytest.raises(ViewMovedError):
            await former.show(lines[12:])
        with pytest.raises(ViewMovedError):
            await former.view.rebuild(former.projection, len(lines))
    assert dump(redis_url) == before


async def test_new_topics_drop_the_old_view_and_shut_out_its_writer(redis_url):
    async with projected(settings_for(redis_url)) as old:
        await old.show(decided(EVENTS))
        await old.store.start_log(LOG, "log-2", 4)
        with pytest.raises(ViewMovedError):
            await old.show()
        with pytest.raises(ViewMovedError):
            await old.store.start_log("", LOG, 1)
    assert dump(redis_url) == {":view1:log": {"id": "log-2", "partitions": "4"}}


async def test_a_write_that_is_sent_again_is_applied_once(redis_url):
    async with projected(settings_for(redis_url)) as stored:
        before, after = stored.view.position.stamp, replace(stored.view.position, stamp="next")
        for value in ("first", "second"):
            (writes := Writes()).put("fairlog:table", {"key": value})
            await stored.store.write(LOG, 0, before, after, writes)
    assert dump(redis_url)[":table"] == {"key": "first"}


async def test_a_write_that_fails_halfway_is_never_read(redis_url):
    settings = settings_for(redis_url)
    async with projected(settings) as stored, RedisReader.open(settings) as reader:
        await stored.show(decided(EVENTS))
        writes = Writes()
        writes.drop(stored.store.keys.table("default", NODES.name), ["n1"])
        writes.add([stored.store.keys.pools], ["a hash is no sorted set"])
        with pytest.raises(UnavailableError, match="WRONGTYPE"):
            await stored.store.write(
                LOG, 0, stored.view.position.stamp, replace(stored.view.position, stamp="x"), writes
            )
        with pytest.raises(ViewNotReadyError, match="being rebuilt"):
            await reader.rows("default", NODES)


async def test_readers_see_all_of_a_large_entry_or_none_of_it(redis_url):
    settings = settings_for(redis_url)
    batches = [{"type": "batch", "events": [submitted(f"w{b}-{n}", 1) for n in range(4500)]} for b in range(3)]
    lines = decided([EVENTS[0], *batches])
    async with projected(settings) as stored, RedisReader.open(settings) as reader:
        await stored.show(lines[:1])

        async def write():
            for line in lines[1:]:
                await stored.show([line])

        writing, seen = asyncio.create_task(write()), set()
        while (4, 13_500) not in seen and not (writing.done() and writing.exception()):
            page = await reader.workloads("default", WorkloadQuery(limit=1))
            seen.add((page.view.seq, page.total))
        await writing
    assert seen <= {(1, 0), (2, 4500), (3, 9000), (4, 13_500)}


async def test_a_reader_can_tell_an_absent_view_from_an_absent_pool_and_wait_for_an_entry(redis_url):
    settings, lines = settings_for(redis_url), decided(EVENTS)
    async with RedisReader.open(settings) as reader:
        with pytest.raises(ViewNotReadyError, match="run `fairlog projector`"):
            await reader.rows("default", NODES)
        async with projected(settings) as stored:
            with pytest.raises(NoSuchPoolError):
                await reader.rows("default", NODES)
            await stored.show(lines[:3], behind=40)
            assert (await reader.rows("default", NODES)).view.behind == 40
            with pytest.raises(ViewNotReadyError, match="has not caught up"):
                await reader.wait_for_seq("default", 4, timeout_s=0.05)
            await asyncio.gather(reader.wait_for_seq("default", 4, timeout_s=30), stored.show(lines[3:4]))


async def test_redis_works_with_tls_and_a_password_and_says_which_is_wrong(local_programs, tmp_path):
    security = make_security(tmp_path / "certificates")
    with RedisServer(tmp_path / "redis", security=security) as server:
        good = {
            "redis_url": f"rediss://127.0.0.1:{server.port}",
            "redis_ca_file": security.ca_file,
            "redis_password": security.password,
        }
        async with projected(Settings(**good)) as stored, RedisReader.open(Settings(**good)) as reader:
            await stored.show(decided(EVENTS))
            assert (await reader.rows("default", NODES)).total == 2
        faults = [
            ({"redis_password": "not-the-secret"}, "FAIRLOG_REDIS_PASSWORD"),
            ({"redis_password": None}, "FAIRLOG_REDIS_PASSWORD"),
            ({"redis_ca_file": None}, "FAIRLOG_REDIS_CA_FILE"),
        ]
        for fault, cure in faults:
            async with RedisReader.open(Settings(**good | fault)) as reader:
                with pytest.raises(UnavailableError, match=cure) as caught:
                    await reader.pools()
            assert "secret" not in str(caught.value)


async def test_a_page_runs_as_many_commands_however_many_workloads_wait(redis_url):
    settings = settings_for(redis_url)
    queries = [
        WorkloadQuery(limit=5, **filters)
        for filters in ({}, {"user": "rare", "queue": "main"}, {"prefix": "w1"}, {"namespace": "default", "user": "x"})
    ]

    async def commands(count):
        events = [submitted(f"w{n}", 1, user="rare" if n < 9 else "x") for n in range(count)]
        async with projected(settings) as stored, RedisReader.open(settings) as reader:
            await stored.show(decided([{"type": "batch", "events": events}]))
            with redis.Redis.from_url(redis_url) as client:
                await reader.pools()  # it connects
                client.config_resetstat()
                for query in queries:
                    assert len((await reader.workloads("default", query)).items) == 5
                return {name: each["calls"] for name, each in client.info("commandstats").items()}

    assert await commands(50) == await commands(5000)
