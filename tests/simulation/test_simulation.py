"""The real services on a simulated Kafka, with a real Redis. For more seeds: python -m tests.simulation"""

import re
from collections import Counter
from contextlib import suppress

import pytest
import redis

from fairlog.errors import UnavailableError
from fairlog.log import reader
from fairlog.log.names import Names
from fairlog.log.writer import Writer
from fairlog.projector.view import View
from fairlog.readmodel.store import Store
from fairlog.scheduler.clocks import Clocks
from fairlog.scheduler.kafka_log import KafkaPartitionLog
from fairlog.scheduler.partition import Partition
from tests.simulation.clock import CURRENT
from tests.simulation.run import simulate

SEEDS = [*range(200), 567, 916, 1103]  # those end just after a partition has moved, twice during an outage
HARDSHIPS = [
    *("SIGKILL", "SIGSTOP", "SIGTERM", "rebalances", "writes fenced", "transactions aborted", "Kafka down"),
    *("Kafka commits lost before taking effect", "Kafka commits lost after taking effect"),
    *("restores from a snapshot", "snapshot torn", "Redis emptied", "Redis set back", "Redis down"),
    *("Redis requests lost after taking effect", "rebuilt the view", "resumed the view"),
    *("fetches throttled", "leaders followed", "stale fetches", "Redis failed over", "clock skewed"),
]


@pytest.fixture
def client(redis_url):
    with redis.from_url(redis_url) as connected:
        yield connected


def test_every_promise_holds_under_every_hardship(client):
    tally = Counter()
    for seed in SEEDS:
        outcome = simulate(seed, client)
        assert not outcome.failure, outcome.failure
        tally.update(outcome.tally)
    assert [hardship for hardship in HARDSHIPS if tally[hardship] < 5] == []


def test_a_seed_always_tells_the_same_story(client):
    first, other, again = (simulate(seed, client) for seed in (1, 2, 1))
    assert first == again != other


def owners_do_not_fence_each_other(plant):
    plant(Names, "transactional_id", lambda _, partition: f"{CURRENT.get().name}.{partition}")


def an_unknown_commit_is_taken_for_done(plant, commit=KafkaPartitionLog.commit):
    async def hopeful(log, transaction):
        with suppress(UnavailableError):
            return await commit(log, transaction)

    plant(KafkaPartitionLog, "commit", hopeful)


def an_unknown_commit_is_sent_again(plant, commit=Writer.commit):
    async def insistent(writer, messages, _check):
        with suppress(UnavailableError):
            return await commit(writer, messages)
        return await commit(writer, messages)

    plant(Writer, "commit", insistent)


def the_stored_position_is_ignored(plant, start=Partition.start):
    plant(Partition, "start", lambda partition, _, *rest, **options: start(partition, 0, *rest, **options))


def a_restart_skips_a_record(plant, start=Partition.start):
    def hasty(partition, *arguments, **options):
        start(partition, *arguments, **options)
        partition.position += bool(partition.position)

    plant(Partition, "start", hasty)


def aborted_entries_are_read(plant):
    plant(reader, "_READ_COMMITTED", 0)


def any_broker_is_believed(plant):
    async def nothing(*_):
        pass

    plant(KafkaPartitionLog, "find_leaders", nothing)
    plant(KafkaPartitionLog, "_expect_to_follow", nothing)


def any_stamp_is_believed(plant):
    plant(Clocks, "time_ms", lambda _clocks, _pool, stamp_ms, _now_ms: stamp_ms)


def any_view_is_resumed(plant):
    plant(View, "can_resume", lambda view, *_: view.position.ready)


def a_projector_writes_whatever_redis_holds(plant, write=Store.write):
    async def blind(store, log, partition, _before, position, *arguments, **options):
        await store.start_log("", log, 2)
        _, found = await store.position(partition)
        await write(store, log, partition, found.stamp if found else "", position, *arguments, **options)

    plant(Store, "write", blind)


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (owners_do_not_fence_each_other, "ledger|doubled"),
        (an_unknown_commit_is_taken_for_done, "lost|ledger"),
        (an_unknown_commit_is_sent_again, "ledger|dead records differ"),
        (the_stored_position_is_ignored, "doubled|dead records differ"),
        (a_restart_skips_a_record, "lost|wait for a scheduler|has no offset"),
        (aborted_entries_are_read, "ledger"),
        (any_broker_is_believed, "ledger|doubled|dead records differ"),
        (any_stamp_is_believed, "s ahead"),
        (any_view_is_resumed, "Redis differs"),
        (a_projector_writes_whatever_redis_holds, "Redis differs"),
    ],
)
def test_a_planted_fault_is_caught_and_its_seed_is_named(client, monkeypatch, fault, complaint):
    fault(monkeypatch.setattr)
    seeds = range(2000)  # the rarest fault shows in about one of 150, and the search ends there
    failures = filter(None, (simulate(seed, client).failure for seed in seeds))
    assert any(re.match(rf"seed (\d+): .*({complaint}).* --seed \1 ", each, re.DOTALL) for each in failures)
