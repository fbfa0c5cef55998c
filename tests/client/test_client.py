import asyncio
from contextlib import aclosing

import pytest

from fairlog.client import InputError, NoVerdictError, connect
from fairlog.log.entries import DamagedLedgerError
from fairlog.log.names import Names, home_partition
from fairlog.settings import Settings
from fairlog_schemas.events import WorkloadCancelled, WorkloadSubmitted, WorkloadUpdated
from fairlog_schemas.parts import PodSet
from fairlog_schemas.quantity import Quantity
from tests.log.helpers import producer, send
from tests.readmodel.projecting import decided

TWO_CPUS = [
    {"type": "cluster_queue.set", "name": "team", "max": {"cpu": 2}},
    {"type": "local_queue.set", "name": "main", "cluster_queue": "team"},
]


def work(name, cpu=1, executor="mine", count=1, **fields):
    pods = PodSet(count=count, requests={"cpu": Quantity(cpu)})
    return WorkloadSubmitted(name=name, queue="main", executor=executor, pod_sets=(pods,), **fields)


def kinds(entry):
    return [type(decision).__name__ for decision in entry.decisions]


def names(attempts):
    return [(attempt.name, attempt.number) for attempt in attempts]


async def test_each_event_gets_its_own_verdict_across_pools_and_tasks(stack_env, spawn):
    spawn("scheduler")
    async with connect(stack_env) as client:
        events = [*TWO_CPUS, work("a"), work("a", pool="other"), work("a"), work("b", id="x"), work("b", id="x")]
        entries = await client.send(events)
        assert [(entry.pool, entry.seq, kinds(entry)) for entry in entries[2:]] == [
            ("default", 3, ["Queued", "Admitted"]),
            ("other", 1, []),
            ("default", 4, ["Rejected"]),
            ("default", 5, ["Queued", "Admitted"]),
            ("default", 6, ["Duplicate"]),
        ]
        many = await asyncio.gather(*(client.send([work(f"w{n}")]) for n in range(200)))
        assert [entry.decisions[0].workload for (entry,) in many] == [f"default/w{n}" for n in range(200)]
        assert await client.send([]) == []


async def test_a_malformed_event_stops_the_whole_call_and_a_missing_scheduler_loses_nothing(stack_env, spawn):
    async with connect(stack_env, patience_s=0.5) as client:
        with pytest.raises(InputError, match=r"events\[1\]: .*nmae.* Nothing was sent"):
            await client.publish([work("never"), {"type": "node.deleted", "nmae": "n1"}])
        with pytest.raises(InputError, match=r"events\[0\]"):
            await client.publish([{"type": "node.deleted", "name": object()}])
        with pytest.raises(TypeError, match=r"write \[event\]"):
            await client.publish(TWO_CPUS[0])
        with pytest.raises(NoVerdictError, match="stored and will be decided"):
            await client.send([work("stored")])
    spawn("scheduler")
    async with connect(stack_env) as client:
        (entry,) = await client.send([work("stored")])
    assert (entry.seq, entry.refusal.reason) == (2, "already_live")


async def test_a_follower_hears_of_its_own_attempts_and_a_new_one_catches_up(stack_env, spawn):
    spawn("scheduler")
    async with connect(stack_env) as client, aclosing(client.follow("mine")) as updates:
        assert (await anext(updates)).seq == 0
        await client.send([*TWO_CPUS, work("theirs", 0, executor="other"), work("a", "500m", count=2)])
        (a,) = (await anext(updates)).admitted
        assert (a.workload, a.number, a.has_started, a.adopted) == ("default/a", 1, False, False)
        assert [(pods.count, pods.requests) for pods in a.pod_sets] == [(2, {"cpu": Quantity("500m")})]

        await client.send([a.started(), work("b"), work("c")])
        assert names((await anext(updates)).admitted) == [("b", 1)]
        (last,) = await client.send([WorkloadUpdated(name="b", active=False)])
        (b,) = (await anext(updates)).evicted
        assert b.eviction.reason == "suspended"

        async with aclosing(client.follow("mine")) as restarted:
            first = await anext(restarted)
        assert (first.seq, names(first.evicted), first.waiting) == (last.seq, [("b", 1)], {"default/c": 4})
        assert [(attempt.name, attempt.has_started) for attempt in first.admitted] == [("a", True)]

        await client.send([b.released()])
        update = await anext(updates)
        assert (names(update.released), names(update.admitted)) == ([("b", 1)], [("c", 1)])
        await client.send([WorkloadCancelled(name="b")])
        assert [(one.workload, one.outcome) for one in (await anext(updates)).ended] == [("default/b", "cancelled")]


@pytest.mark.parametrize(
    "damage",
    [
        lambda first, second: first,
        lambda first, second: second.replace(b'"prev":"', b'"prev":"0'),
        lambda first, second: second.replace(b"default", b"\xff"),
        lambda first, second: b'{"seq":2,"event":' + b"[" * 100_000,
    ],
    ids=["repeated", "unchained", "not UTF-8", "too deep"],
)
async def test_a_follower_stops_at_a_damaged_entry_and_says_where(stack_env, damage):
    settings, lines = Settings.from_environment(stack_env), decided(TWO_CPUS)
    async with connect(stack_env) as client, aclosing(client.follow("mine")) as updates:
        await anext(updates)
        place = {"key": "default", "partition": home_partition("default", 4)}
        send(producer(settings), Names(settings).ledger, lines[0], damage(*lines), **place)
        with pytest.raises(DamagedLedgerError, match="damaged at offset 1 of partition"):
            await asyncio.wait_for(anext(updates), 30)
