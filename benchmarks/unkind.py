"""Cases made to defeat the indexes. Each is run at a tenth of its size too: no cost may grow faster than its work."""

import random
from collections.abc import Iterator

from benchmarks.results import Options, Row, compared
from benchmarks.rig import Rig, nodes, queues, quotas


def unkind(options: Options) -> Iterator[Row]:
    for work, cost_s, size, growth_of_work in (
        ("An event, with 10,000 → 100,000 waiting and no two of one shape", _all_different, 100_000, 1),
        ("An event, in one cohort of 100 → 1,000 queues with fair sharing", _fair_cohort, 1000, 10),
        ("1,000 → 10,000 node updates on a full cluster of as many nodes", _node_updates, 10_000, 10),
        ("A gang of 10,000 → 100,000 pods, admitted and finished", _gang, 100_000, 10),
    ):
        yield compared(
            work, cost_s(options.scaled(size // 10)), cost_s(options.scaled(size)), at_most=2 * growth_of_work
        )


def _all_different(waiting: int) -> float:
    rig, chance = Rig(), random.Random(1)
    rig.send_all(queues(1, quotas=quotas(cpu=100, memory=100)))

    def submit() -> None:
        rig.submit({"cpu": f"{chance.randint(500, 4000)}m", "memory": f"{chance.randint(500, 4000)}m"})

    for _ in range(waiting + 100):
        submit()
    return rig.seconds_per_turnover(submit, 100)


def _fair_cohort(queue_count: int) -> float:
    rig, chance = Rig(), random.Random(1)
    rig.send({"type": "pool.set", "fair_sharing": True, "eviction_grace_s": 0})
    rig.send({"type": "cohort.set", "name": "all", "quotas": quotas(cpu=4 * queue_count)})
    rig.send_all(queues(queue_count, cohort="all", quotas=quotas(cpu=1), preemption={"reclaim": "Any"}))

    def submit() -> None:
        rig.submit({"cpu": 1}, f"q{chance.randrange(queue_count)}")

    for _ in range(10 * queue_count):
        submit()
    return rig.seconds_per_turnover(submit, 10)


def _node_updates(node_count: int) -> float:
    """Others' usage comes and goes, but never leaves room for any of the many shapes that wait."""
    rig = Rig()
    rig.send_all([{"type": "pool.set", "nodes": True}, *queues(1), *nodes(node_count, cpu=10)])
    for index in range(2 * node_count):
        rig.submit({"cpu": 8 if index < node_count else f"{3000 + index % 7000}m"})
    rig.send({"type": "clock.ticked", "time": "2026-01-05T00:00:00Z"})
    updates = [node | {"occupied": {"cpu": used}} for used in (1, 0) for node in nodes(node_count // 2, cpu=10)]
    return rig.seconds_for(lambda: rig.send_all(updates))


def _gang(pods: int) -> float:
    rig = Rig()
    rig.send_all([{"type": "pool.set", "nodes": True, "node_order": "spread"}, *queues(1)])
    rig.send_all(nodes(pods // 20 + 1, cpu=21))
    return rig.seconds_for(lambda: rig.submit({"cpu": 1}, count=pods)) + rig.seconds_for(rig.finish_oldest)
