"""Redis and Valkey as people run them: behind Sentinel or an address that moves, with users of their own."""

import asyncio
from contextlib import suppress

import pytest
import redis

from fairlog.errors import UnavailableError
from fairlog.readmodel.reader import NODES, WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.store import ViewMovedError
from fairlog.settings import Settings
from fairlog.stack import programs
from fairlog.stack.ports import LOOPBACK, free_port
from fairlog.stack.redis import RedisServer
from tests.readmodel.example import EVENTS, submitted
from tests.readmodel.projecting import decided, projected, settings_for
from tests.support.commands import ROOT
from tests.support.sentinel import NAME, RedisGroup
from tests.support.servers import require

pytestmark = pytest.mark.usefixtures("local_programs")
LINES = decided([*EVENTS, submitted("later", 1), submitted("last", 1)])


def valkey_server():
    return programs.from_conda_forge("valkey-server", "bin/valkey-server", "micromamba")


async def seq_in(settings):
    async with RedisReader.open(settings) as reader:
        return (await reader.rows("default", NODES)).view.seq


async def project_until_shown(stored, lines, server):
    """As a projector does, until this server is the primary and has them."""
    stored.apply(lines)
    async with asyncio.timeout(60):
        while True:
            try:
                await stored.show()
            except ViewMovedError:
                await stored.rebuild()
            with suppress(UnavailableError):
                if await seq_in(settings_for(server.url)) == stored.projection.offset:
                    return
            await asyncio.sleep(0.1)


@pytest.mark.parametrize("program", [programs.redis_server, valkey_server])
async def test_writer_and_reader_follow_sentinel_from_a_primary_that_stays_up_and_from_one_that_dies(program, tmp_path):
    with RedisGroup(tmp_path, *require(program), sentinel_password="of-the-sentinels") as group:
        with_one_down = group.url.replace("//", f"//{LOOPBACK}:{free_port()},")
        settings = Settings(redis_url=with_one_down, redis_sentinel_password="of-the-sentinels")
        first, second = group.servers
        async with projected(settings) as stored, RedisReader.open(settings) as reader:
            await stored.show(LINES[:-2])
            await reader.wait_for_seq("default", len(LINES) - 2, timeout_s=30)
            group.fail_over()
            await project_until_shown(stored, LINES[-2:-1], second)
            await reader.wait_for_seq("default", len(LINES) - 1, timeout_s=30)
            with redis.Redis.from_url(first.url) as former:
                former.replicaof(LOOPBACK, second.port)  # sooner than the Sentinel would
            group.wait_for_replica()
            second.kill()
            await project_until_shown(stored, LINES[-1:], first)
            assert (await reader.workloads("default", WorkloadQuery(name="last"))).total == 1
        for url, password in [(group.url, "not-the-secret"), (group.url.replace(NAME, "other"), "of-the-sentinels")]:
            with pytest.raises(UnavailableError, match=r"no Sentinel .*FAIRLOG_REDIS_SENTINEL_PASSWORD"):
                await seq_in(Settings(redis_url=url, redis_sentinel_password=password))


@pytest.mark.parametrize("is_demoted", [True, False])
async def test_a_writer_follows_an_address_that_moves_while_its_connection_stays_open(tmp_path, is_demoted):
    """As behind a Kubernetes Service or a name in DNS, only new connections reach the new primary."""

    async def pipe(source, sink):
        with suppress(ConnectionError):
            while data := await source.read(65_536):
                sink.write(data)
        sink.close()

    async def relay(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(LOOPBACK, primary.port)
        await asyncio.gather(pipe(from_client, to_server), pipe(from_server, to_client))

    with RedisServer(tmp_path / "first") as first, RedisServer(tmp_path / "second") as second:
        primary, port = first, free_port()
        address = await asyncio.start_server(relay, LOOPBACK, port)
        async with address, projected(settings_for(f"redis://{LOOPBACK}:{port}")) as stored:
            await stored.show(LINES[:-1])
            primary = second
            if is_demoted:
                with redis.Redis.from_url(first.url) as former:
                    former.replicaof(LOOPBACK, second.port)
            await project_until_shown(stored, LINES[-1:], second)


async def test_a_user_with_the_documented_rights_can_write_and_read(tmp_path):
    rule = next(line for line in (ROOT / "docs/looking.md").read_text().splitlines() if line.startswith("ACL SETUSER"))
    with RedisServer(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        client.execute_command(*rule.split())
        client.execute_command("ACL", "SETUSER", "default", "off")
        login = {"FAIRLOG_REDIS": server.url, "FAIRLOG_REDIS_USERNAME": "fairlog", "FAIRLOG_REDIS_PASSWORD": "PASSWORD"}
        settings = Settings.from_environment(login)
        async with projected(settings) as stored, RedisReader.open(settings) as reader:
            await stored.show(LINES)
            await stored.rebuild()
            assert (await reader.workloads("default", WorkloadQuery(name="last"))).total == 1
        with pytest.raises(UnavailableError, match="FAIRLOG_REDIS_USERNAME"):
            await seq_in(Settings.from_environment(login | {"FAIRLOG_REDIS_USERNAME": ""}))
