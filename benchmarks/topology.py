"""What it costs to place gangs by topology, as the cluster grows and on the busy one."""

import random
from collections.abc import Iterator

from benchmarks.busy import steady_event_s
from benchmarks.results import Options, Row, compared
from benchmarks.rig import Rig, queues, quotas, racked_nodes


def topology(options: Options) -> Iterator[Row]:
    small_s, large_s = (_gang_s(max(64, options.scaled(nodes)), options.scaled(100)) for nodes in (1000, 10_000))
    yield compared("Placing a gang in one rack, among 1,000 → 10,000 nodes", small_s, large_s, at_most=3)
    flat_s, racked_s = (steady_event_s(options, has_racks=each) for each in (False, True))
    work = "An event on the busy cluster → with racks, and a fifth of its gangs in one"
    yield compared(work, flat_s, racked_s, at_most=2)


def _gang_s(nodes: int, steps: int) -> float:
    """For an event, on a cluster that is two thirds full, while one gang arrives for each that finishes."""
    rig, chance = Rig(), random.Random(1)
    rig.send_all([*queues(1, quotas=quotas(gpu=8 * nodes)), *racked_nodes(nodes, 16, gpu=8)])

    def submit() -> None:
        gang = {"count": chance.choice([2, 4, 8]), "requests": {"gpu": chance.choice([4, 8])}}
        rig.submit({}, pod_sets=[gang | {"topology": {"required": "rack"}}])

    for _ in range(nodes * 8 * 2 // 3 // 28):
        submit()
    return rig.seconds_per_turnover(submit, steps)
