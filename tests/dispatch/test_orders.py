"""Which attempts are the nodes' to run. No server is needed."""

import pytest

from fairlog.client.following import described
from fairlog.dispatch.orders import _order_of
from fairlog.engine.pool import Pool
from fairlog_schemas.codec import encode
from fairlog_schemas.records import read_record
from tests.executor.system import one_node, work

NOW_MS = 1_800_000_000_000  # the pool's time stands still, as after a clock is set back
STARTED = {"type": "workload.started", "name": "w"}
RUNNING_PODS = [{"requests": {"cpu": 1}, "nodes": {"n1": 1}}]
ADOPTED = work("w", type="workload.adopted", cluster_queue="team", pod_sets=RUNNING_PODS)


@pytest.mark.parametrize(
    ("events", "is_adopted", "is_ordered"),
    [
        ([work("w")], False, True),
        ([work("w"), STARTED | {"id": f"on-nodes.1-1-{NOW_MS}"}], False, True),
        ([work("w"), STARTED | {"id": f"started.1-1-{NOW_MS}"}], False, False),
        ([work("w"), STARTED], False, False),
        ([ADOPTED], True, False),
    ],
)
def test_nodes_run_only_what_nobody_else_has_started(events, is_adopted, is_ordered):
    first = Pool("default")
    for event in (*one_node(1), *events):
        assert first.decide(read_record(encode(event)), NOW_MS)[0].refusal is None
    first.state.seq_of_id.clear()  # as it is once enough other ids have come
    first.state.ids.clear()
    for pool in (first, Pool.restore(first.snapshot())):
        workload = pool.state.by_uid[1]
        assert described(pool, workload.attempt).adopted == is_adopted
        assert (_order_of(pool, workload) is not None) == is_ordered
