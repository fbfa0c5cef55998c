from fairlog.engine.pool import Pool
from fairlog.projector.metrics import Metrics
from fairlog.projector.projection import Projection
from fairlog.readmodel.keys import Keys, Position
from tests.engine.scenarios import record_of

POSITION = Position(stamp="", ready=True, offset=0, end_offset=0, ended_after_ms=0)


def test_a_wait_is_counted_even_if_its_queue_is_not_written_yet_and_goes_with_the_queue():
    pool, projection, metrics = Pool("default"), Projection(Keys("test")), Metrics()

    def waits_after(*events):
        lines = [("default", pool.decide(record_of(event), 0)[1], pool.seq) for event in events]
        projection.take(lines, observe=lambda entry: metrics.observe(projection.pools["default"], entry))
        metrics.show(0, projection, POSITION)
        projection.changes()
        samples = [sample for family in metrics.collect() for sample in family.samples]
        return [sample.value for sample in samples if sample.name == "fairlog_admission_wait_seconds_count"]

    queue = {"type": "cluster_queue.set", "name": "q"}
    work = {"type": "workload.submitted", "name": "w", "queue": "q", "pod_sets": [{"requests": {"cpu": 1}}]}
    assert waits_after({"type": "local_queue.set", "name": "q", "cluster_queue": "q"}) == []
    assert waits_after(queue, work) == [1]
    assert waits_after({"type": "workload.finished", "name": "w"}, {"type": "cluster_queue.deleted", "name": "q"}) == []
    assert waits_after(queue) == []
