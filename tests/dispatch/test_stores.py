"""Heartbeats and output, on a real Redis."""

import pytest
from msgspec.structs import replace

from fairlog.heartbeats import outputs as store
from fairlog.heartbeats.outputs import Outputs
from fairlog.heartbeats.reading import OutputQuery, read_output
from fairlog.heartbeats.roll import Roll, TakenError
from fairlog.heartbeats.wire import Chunk, Heartbeat, OutputSource
from fairlog.readmodel.connection import connect
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import NotFoundError
from fairlog.settings import Settings
from tests.dispatch.test_rules import record


@pytest.fixture
async def redis(redis_url):
    settings = Settings(redis_url=redis_url)
    async with connect(settings, 30) as connection:
        yield connection, settings, "p"


async def write(outputs, offset, data, name="w", executor="local", is_assigned=True, uid=1):
    owner = {"user": "ana", "cluster_queue": "q", "submitted": "2026", "file": "f"}
    source = OutputSource(namespace="default", name=name, uid=uid, attempt=1, pod=0, pod_count=1, **owner)
    beat = Heartbeat(name=executor, host="h", output=(Chunk(source=source, offset=offset, data=data),))
    await outputs.append(beat, executor, [is_assigned])


async def read(outputs, name="w", after=0):
    found = await read_output(outputs, MemoryReader([]), "p", OutputQuery(workload=name, after=after))
    return found.offset, found.text, found.next


async def test_output_survives_repeats_gaps_and_a_character_that_is_cut(redis):
    outputs = Outputs(*redis)
    await write(outputs, 0, b"one ")
    for _ in range(2):
        await write(outputs, 4, b"tw\xc3", is_assigned=False)
    assert await read(outputs) == (0, "one tw", 6)
    await write(outputs, 7, b"\xa9 \xff")
    assert await read(outputs, after=6) == (6, "é \N{REPLACEMENT CHARACTER}", 10)
    await write(outputs, 5 * 10**12, b"far on")
    assert await read(outputs, after=10) == (5 * 10**12, "far on", 5 * 10**12 + 6)
    await write(outputs, 0, b"anew")
    assert await read(outputs, after=10) == (0, "anew", 4)


async def test_a_pod_keeps_its_end_and_a_pool_its_latest(redis, monkeypatch):
    monkeypatch.setattr(store, "POD_BYTES", 4)
    monkeypatch.setattr(store, "POOL_BYTES", 2500)
    outputs = Outputs(*redis)
    for name in ("first", "second", "third"):
        await write(outputs, 0, b"abc", name)
        await write(outputs, 3, b"def", name)
    assert [await read(outputs, name) for name in ("second", "third")] == [(2, "cdef", 6)] * 2
    with pytest.raises(NotFoundError):
        await read(outputs, "first")


async def test_a_node_is_given_up_only_if_it_has_not_been_heard_since_and_then_passes_to_another_machine(redis):
    def beat(**changes):
        return replace(first := record().beat, node=replace(first.node, **changes))

    roll = Roll(*redis)
    old = await roll.sign(beat())
    last = await roll.sign(beat(uptime_ms=5))
    assert await roll.give_up("n", old, {"a"}) is None
    with pytest.raises(TakenError):
        await roll.sign(beat(machine="other"))
    assert (await roll.give_up("n", last, {"a"})).is_given_up
    assert await roll.give_up("n", last, set()) is None
    back = await roll.sign(beat(machine="other"))
    assert (back.is_given_up, back.has_given_up("a")) == (False, True)
