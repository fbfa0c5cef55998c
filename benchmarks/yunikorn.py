"""YuniKorn's own BenchmarkScheduling: 10,000 pods of two queues, spread over nodes that are just large enough."""

import gc
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.results import Options, Row
from benchmarks.rig import Rig, decide_in_slices, nodes, queues
from fairlog_schemas.codec import encode

_PODS = 10_000
_RUNS = 3


def yunikorn(options: Options) -> Iterator[Row]:
    gc.set_threshold(50_000)  # as in the scheduler
    for node_count in (500, 1000, 2000, 5000):
        work = f"YuniKorn's benchmark on {node_count:,} nodes, allocations a second"
        ours = median(_our_rate(options.scaled(node_count), options.scaled(_PODS)) for _ in range(_RUNS))
        if options.yunikorn is None:
            yield Row(work, f"{ours:,.0f} (give --yunikorn to compare)")
        else:
            theirs = _their_rate(options.yunikorn, node_count)
            yield Row(work, f"{theirs:,.0f} → {ours:,.0f}", ours / theirs, at_least=12)


def _our_rate(node_count: int, pods: int) -> float:
    rig, per_node = Rig(), pods // node_count + 1
    rig.send({"type": "pool.set", "nodes": True, "node_order": "spread"})
    rig.send_all(queues(2, cohort="root", guaranteed={"memory": 1_000_000, "cpu": 10}))
    rig.send(
        {"type": "cluster_queue.set", "name": "q0", "cohort": "root", "guaranteed": {"memory": 100_000, "cpu": 10}}
    )
    for node in nodes(node_count):
        rig.send(node | {"capacity": {"memory": 10 * per_node, "cpu": f"{per_node}m"}})
    submission = {"type": "workload.submitted", "user": "u", "pod_sets": [{"requests": {"memory": 10, "cpu": "1m"}}]}
    values = [encode(submission | {"name": f"w{index}", "queue": f"q{2 * index // pods}"}) for index in range(pods)]
    gc.collect()
    start_s = perf_counter()
    ledger = list(decide_in_slices(rig.pool, values))
    elapsed_s = perf_counter() - start_s
    if sum(b'"admitted"' in line for line in ledger) != pods:
        raise RuntimeError("the benchmark did not place every pod")
    return pods / elapsed_s


def _their_rate(binary: Path, node_count: int) -> float:
    """`binary` is YuniKorn core's compiled `pkg/scheduler/tests`."""
    arguments = ["-test.run", "^$", "-test.bench", f"BenchmarkScheduling/^{node_count}Nodes", "-test.benchtime", "1x"]
    output = subprocess.run(
        [binary.resolve(), *arguments, "-test.v"], capture_output=True, text=True, check=True
    ).stdout
    return float(re.findall(r"Total time to allocate \d+ containers in \S+, ([\d.]+) per second", output)[-1])
