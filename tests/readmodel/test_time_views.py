"""Budgets, recent usage and windows, as the projector keeps them and as they are read."""

import pytest

from fairlog.engine.pool import Pool
from fairlog.projector.metrics import Metrics
from fairlog.projector.projection import Projection
from fairlog.readmodel.keys import Keys
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.reader import BUDGETS, CONFIG, SHARES, WINDOWS
from fairlog.readmodel.viewed import ViewedPool
from tests.engine.driver import Driver, quota, time_at
from tests.engine.scenarios import START_MS, Scenario, record_of, with_time
from tests.projector.test_metrics import POSITION

HOUR = 3600


@pytest.mark.parametrize("seed", range(10))
def test_every_change_of_a_row_is_announced(seed):
    viewed = ViewedPool(Pool("default"))
    kept = {table: {} for table in (BUDGETS, SHARES, WINDOWS, CONFIG)}
    for _, _, line in with_time(Scenario(seed)).play(60):
        viewed.apply(line)
        touched = viewed.take_changes().rows
        for table, rows in kept.items():
            keys = touched.get(table, ())
            rows.update(
                {key: viewed.row(table, key) for key in ([*rows, *viewed.keys(table)] if keys is None else keys)}
            )
            present = {key: row for key in viewed.keys(table) if (row := viewed.row(table, key))}
            assert {key: row for key, row in rows.items() if row} == present


async def test_a_budget_and_recent_usage_are_read_at_the_time_that_is_asked():
    pool = Driver(usage_half_life_s=HOUR)
    pool.queue(quotas=quota(4))
    pool.do("budget.set", "b", cluster_queue="a", hours={"cpu": 30}, period="day")
    pool.submit("limited", user="light", max_runtime_s=4 * HOUR)
    pool.submit("open", cpu=2, user="heavy")
    pool.tick(HOUR)
    reader = MemoryReader([pool.pool])
    (budget,) = (await reader.budgets("default", START_MS + 2 * HOUR * 1000)).items
    assert [*map(str, (budget.spent, budget.committed, budget.left))] == ["6", "2", "22"]
    assert (budget.runs_out, budget.renews) == (time_at(10 * HOUR), time_at(24 * HOUR))
    shares = (await reader.shares("default", START_MS + 2 * HOUR * 1000)).items
    assert [(each.name, each.place) for each in shares] == [("a", 1), ("light", 1), ("heavy", 2)]
    assert shares[2].usage == pytest.approx(2 / 4 * 0.5 * 0.5, rel=0.01)


def test_a_budgets_metrics_come_and_go_with_it():
    pool, projection, metrics = Pool("default"), Projection(Keys("test")), Metrics()

    def after(event):
        projection.take(
            [("default", pool.decide(record_of(event), 0)[1], pool.seq)],
            observe=lambda entry: metrics.observe(projection.pools["default"], entry),
        )
        metrics.show(0, projection, POSITION)
        projection.changes()
        return {
            each.name: each.value for family in metrics.collect() for each in family.samples if "budget" in each.name
        }

    after({"type": "pool.set"})
    assert after({"type": "budget.set", "name": "b", "user": "u", "hours": {"gpu": 9}, "spent": {"gpu": 2}}) == {
        "fairlog_budget_hours": 9,
        "fairlog_budget_spent_hours": 2,
        "fairlog_budget_committed_hours": 0,
    }
    assert after({"type": "budget.deleted", "name": "b"}) == {}
