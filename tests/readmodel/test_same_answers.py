"""Redis, kept up step by step, against a fresh look at a second engine."""

import json
import os
import random
from collections import deque

import pytest
from msgspec.structs import replace

from fairlog.readmodel import reader as tables
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import ENDED_STATES, HOLDING_STATES, STATES, WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.render.workloads import HELD_BACK
from fairlog.readmodel.viewed import TABLES
from fairlog_schemas.codec import encode
from tests.readmodel import histories
from tests.readmodel.histories import History
from tests.readmodel.projecting import Projected, dump, projected, settings_for

SEEDS = int(os.environ.get("FAIRLOG_TEST_SEEDS", "6"))
LIVE_STATES = tuple(state for state in STATES if state not in ENDED_STATES)


def random_query(chance):
    def sometimes(options):
        return chance.choice(options) if chance.random() < 0.35 else None

    limit = chance.choice([1, 3, 100])
    if chance.random() < 0.15:
        return WorkloadQuery(line=chance.choice(histories.CLUSTER_QUEUES), limit=limit)
    owner = {
        "queue": sometimes(histories.CLUSTER_QUEUES + histories.LOCAL_QUEUES),
        "user": sometimes(["", *histories.USERS]),
    }
    return WorkloadQuery(
        namespace=sometimes([*histories.NAMESPACES, ""]),
        states=tuple(chance.sample(STATES, chance.choice([2, 8, 8]))),
        limit=limit,
        **chance.choice([owner, owner, owner, {"group": chance.choice([*histories.GROUPS, "*"])}]),
        **chance.choice([{}, {"prefix": chance.choice(["t", "train", "train-", "é"])}, {"name": "train1"}]),
    )


async def pages(reader, query):
    found = [await reader.workloads("default", query)]
    while found[-1].next:
        found.append(await reader.workloads("default", replace(query, after=found[-1].next)))
    assert sum(len(page.items) for page in found) == found[0].total
    return [json.loads(encode(page)) for page in found]


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_redis_and_memory_give_the_same_answers_after_random_histories(redis_url, seed):
    history, chance, settings = History(seed), random.Random(seed), settings_for(redis_url)
    async with projected(settings) as stored, RedisReader.open(settings) as redis:
        for _ in range(70):
            await stored.show(history.lines(chance.choice([1, 1, 2, 12])))
            if chance.random() < 0.2:
                stored.projection.expire(history.time_ms - 120_000)
                await stored.show()
            decider, follower = MemoryReader([history.pool]), MemoryReader(stored.projection.pools.values())
            for table in TABLES:
                assert await redis.rows("default", table) == await decider.rows("default", table)
            live = WorkloadQuery(states=LIVE_STATES)
            assert await pages(redis, live) == await pages(decider, live)
            assert await redis.queues("default") == await decider.queues("default")
            assert await redis.pools() == await follower.pools()
            for query in (random_query(chance) for _ in range(3)):
                assert await pages(redis, query) == await pages(follower, query), query


@pytest.mark.parametrize("seed", range(SEEDS // 2))
async def test_a_view_that_is_rebuilt_or_resumed_equals_one_built_step_by_step(redis_url, seed):
    pools = [History(seed, "default"), History(seed + 100, "other")]
    lines = [line for _ in range(30) for history in pools for line in history.lines(6)]
    forget_ms = pools[0].time_ms - 300_000

    async with projected(settings_for(redis_url, "steps")) as steps:
        for line in lines:
            await steps.show([line])
            steps.projection.expire(min(forget_ms, steps.projection.pools["default"].pool.time_ms - 60_000))
        steps.projection.expire(forget_ms)
        await steps.show()

    async with projected(settings_for(redis_url, "rebuilt")) as rebuilt:
        await rebuilt.show(History(seed + 200, "stale").lines(30))
        again = Projected(rebuilt.store)
        again.apply(lines)
        again.projection.expire(forget_ms)
        await again.rebuild()

    async with projected(settings_for(redis_url, "resumed")) as first:
        await first.show(lines[:150])
        snapshot = first.projection.snapshot()
        await first.show(lines[150:250])
        second = Projected(first.store)
        second.projection.restore(150, snapshot)
        await second.claim()
        assert second.view.can_resume(second.projection, len(lines))
        second.apply(lines[150:250])
        deque(second.projection.everything(), 0)
        second.apply(lines[250:])
        second.projection.expire(forget_ms)
        await second.show()

    expected = dump(redis_url, "steps")
    assert any(":index:" in key for key in expected)
    assert dump(redis_url, "rebuilt") == expected
    assert dump(redis_url, "resumed") == expected


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_the_views_agree_with_each_other_and_with_the_catalog(seed):
    history = History(seed)
    for _ in range(40):
        deque(history.lines(8), 0)
        reader = MemoryReader([history.pool])
        workloads = (await reader.workloads("default", WorkloadQuery())).items
        queues = (await reader.queues("default")).items
        for queue in queues:
            if (kind := getattr(queue, "kind", None)) == "cohort":
                assert_loans_add_up(queue, [child for child in queues if getattr(child, "parent", None) == queue.name])
                continue
            if kind:
                own = [each for each in workloads if each.cluster_queue == queue.name]
                assert queue.workloads.waiting == sum(bool(each.place) or each.waits_for == HELD_BACK for each in own)
                assert queue.workloads.evicting == sum(each.state == "evicting" for each in own)
                assert queue.workloads.admitted == sum(each.state in ("admitted", "running") for each in own)
            assert 0 <= queue.workloads.inadmissible <= queue.workloads.waiting
        for each in workloads:
            assert (each.state == "waiting") == ((each.place is None) != (each.waits_for is None))
        held = {each.user or "" for each in workloads if each.state in HOLDING_STATES}
        kept = {each.user or "" for each in (await reader.rows("default", tables.RESERVATIONS)).items}
        assert held <= {user.name for user in (await reader.rows("default", tables.USERS)).items} <= held | kept
        config = (await reader.config("default")).items
        assert sorted(map(encode, config)) == sorted(map(encode, history.pool.state.catalog.events()))


def assert_loans_add_up(cohort, children):
    for total in cohort.quotas:
        cell = (total.flavor, total.resource)
        quotas = [quota for child in children for quota in child.quotas if (quota.flavor, quota.resource) == cell]
        assert sum(quota.used.milli for quota in quotas) == total.used.milli
        assert sum(quota.lent.milli for quota in quotas) <= sum(q.borrowed.milli for q in quotas) + total.lent.milli
        assert all(0 <= quota.lent.milli <= quota.unused.milli for quota in quotas)
