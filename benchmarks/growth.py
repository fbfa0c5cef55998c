"""The cost of an event must follow what it touches, not what waits or what is configured."""

import gc
import random
from collections.abc import Iterator

import psutil

from benchmarks.results import Options, Row, compared
from benchmarks.rig import Rig, nodes, queues, quotas
from fairlog_schemas.decisions import Evicted


class _FullQueue:
    """One workload arrives for each that finishes."""

    def __init__(self) -> None:
        self.rig, self._chance = Rig(), random.Random(1)
        self.rig.send_all(queues(1, quotas=quotas(cpu=1000, memory=4000)))

    def submit(self) -> None:
        rig, chance = self.rig, self._chance
        requests = {"cpu": chance.randint(1, 8), "memory": chance.choice([4, 8, 16, 32])}
        rig.submit(requests, priority=chance.randrange(3), user=f"u{chance.randrange(500)}", id=f"e{rig.events}")

    def fill(self, waiting: int) -> None:
        state = self.rig.pool.state
        while len(state.workloads) - state.attempts < waiting:
            self.submit()


def plain_event_s(options: Options) -> float:
    queue = _FullQueue()
    queue.fill(options.scaled(1000))
    return queue.rig.seconds_per_turnover(queue.submit, options.scaled(400))


def waiting(options: Options) -> Iterator[Row]:
    queue = _FullQueue()
    rig, cost_s, memory = queue.rig, {}, {}
    for size in (1000, 10_000, 100_000, 1_000_000):
        queue.fill(options.scaled(size))
        gc.collect()
        memory[size] = psutil.Process().memory_info().rss
        cost_s[size] = rig.seconds_per_turnover(queue.submit, options.scaled(400))
    yield compared("An event, with 1,000 → 100,000 waiting", cost_s[1000], cost_s[100_000], at_most=2)
    yield compared("An event, with 10,000 → 1,000,000 waiting", cost_s[10_000], cost_s[1_000_000], at_most=2)
    kilobytes = (memory[1_000_000] - memory[100_000]) / options.scaled(900_000) / 1000
    yield Row("Memory for each of 1,000,000 waiting, in KB", f"{kilobytes * 1000:.0f} bytes", kilobytes, at_most=1.5)
    change_s = rig.seconds_for(lambda: rig.send_all(queues(1, quotas=quotas(cpu=1010, memory=4040))))
    yield compared("An event → a quota change, under 1,000,000 waiting", cost_s[1_000_000], change_s, at_most=None)


def tenants(options: Options) -> Iterator[Row]:
    few_s, many_s = _tenants(options, 10, 10), _tenants(options, options.scaled(10_000), options.scaled(1000))
    yield compared("An event, with 10 users and queues → 10,000 users and 1,000 queues", few_s, many_s, at_most=2)
    none_s, limited_s = _beside_a_limited_user(options, 0), _beside_a_limited_user(options, options.scaled(100_000))
    yield compared("Others' events, with 0 → 100,000 held by one user's limit", none_s, limited_s, at_most=2)


def _tenants(options: Options, users: int, queue_count: int) -> float:
    """Every user has a limit, and all queues wait for the same full cohort."""
    rig, chance, room = Rig(), random.Random(1), options.scaled(2000)
    rig.send({"type": "cohort.set", "name": "all", "max": {"cpu": room}})
    limits = [{"users": ["*"], "max_resources": {"cpu": room // 2}}, {"groups": ["*"], "max_workloads": 2 * room}]
    rig.send({"type": "limits.set", "cohort": "all", "limits": limits})
    rig.send_all(queues(queue_count, cohort="all"))

    def submit() -> None:
        rig.submit({"cpu": 1}, f"q{chance.randrange(queue_count)}", user=f"u{chance.randrange(users)}", groups=["g"])

    for _ in range(10 * room):
        submit()
    return rig.seconds_per_turnover(submit, options.scaled(400))


def _beside_a_limited_user(options: Options, held: int) -> float:
    rig, chance = Rig(), random.Random(1)
    rig.send_all(queues(1, quotas=quotas(cpu=1000)))
    rig.send({"type": "limits.set", "cluster_queue": "q0", "limits": [{"users": ["greedy"], "max_workloads": 0}]})
    for index in range(held):
        rig.submit({"cpu": f"{index + 1}m"}, user="greedy")

    def submit() -> None:
        rig.submit({"cpu": 1}, user=f"u{chance.randrange(10)}")

    for _ in range(1100):
        submit()
    return rig.seconds_per_turnover(submit, options.scaled(400))


def preemption(options: Options) -> Iterator[Row]:
    small_s, large_s = _victims(options.scaled(500)), _victims(options.scaled(5000))
    yield compared("Finding victims, among 5,000 on 500 nodes → 50,000 on 5,000", small_s, large_s, at_most=10)
    few_s, many_s = _hopeless(options, options.scaled(1000)), _hopeless(options, options.scaled(100_000))
    yield compared("An event on a full cluster, with 1,000 → 100,000 hopeless preemptors", few_s, many_s, at_most=2)


def _full_cluster(node_count: int, chance: random.Random) -> Rig:
    rig = Rig()
    rig.send({"type": "pool.set", "nodes": True, "node_order": "spread", "eviction_grace_s": 0})
    rig.send_all([*queues(1, preemption={"within_queue": "LowerPriority"}), *nodes(node_count, cpu=10)])
    for _ in range(10 * node_count):
        rig.submit({"cpu": 1}, priority=chance.randrange(10, 20))
    return rig


def _victims(node_count: int) -> float:
    """Each preemptor needs four victims on one node, and priorities are scattered at random."""
    rig = _full_cluster(node_count, random.Random(1))

    def preempt() -> None:
        if not any(isinstance(decision, Evicted) for decision in rig.submit({"cpu": 4}, priority=100)):
            raise RuntimeError("the benchmark's preemptor evicted nobody")

    return rig.seconds_per_event(preempt, max(1, min(5, node_count // 20)))


def _hopeless(options: Options, preemptors: int) -> float:
    """Each is of another size, and outranks too little of what runs."""
    chance = random.Random(1)
    rig = _full_cluster(options.scaled(100), chance)
    for index in range(preemptors):
        rig.submit({"cpu": f"{2000 + index % 8000}m"}, priority=index // 8000 % 10)
    return rig.seconds_per_turnover(lambda: rig.submit({"cpu": 1}, priority=10), options.scaled(200))
