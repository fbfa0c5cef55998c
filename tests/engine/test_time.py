"""Policies over time, where the acceptance cases do not reach."""

import random
from collections import Counter

import pytest

from fairlog.audit.auditor import Auditor
from fairlog.audit.recount.books import Books
from fairlog.audit.recount.setup import BreachError
from fairlog.audit.usage import Meter, UsageQuery
from fairlog.engine.model.periods import period_at
from fairlog.engine.pool import Pool
from fairlog.explain.explaining import explain
from fairlog_schemas.decisions import Admitted, Assignment, Evicted, Rejected
from fairlog_schemas.ledger import decode_entry
from fairlog_schemas.records import Record
from fairlog_schemas.times import format_time, parse_time
from tests.engine.driver import Driver, quota, time_at
from tests.engine.scenarios import START_MS, Scenario, record_of, with_time

HOUR, DAY = 3600, 86_400
ONE_CPU = [{"requests": {"cpu": 1}}]


def pool_with(cpu=4, settings=None, **fields):
    pool = Driver(eviction_grace_s=0, **settings or {})
    pool.queue(quotas=quota(cpu), **fields)
    return pool


def why(pool, name):
    return explain(pool.pool, pool.pool.state.workloads[f"default/{name}"])


def next_tick_s(pool):
    return (pool.pool.next_timer_ms() - START_MS) / 1000


def refusal(pool, name, **fields):
    return pool.rejection("workload.submitted", name, **{"queue": "a", "pod_sets": ONE_CPU, **fields})[0]


NEW_IN_RULES_2 = [
    {"type": "budget.set", "name": "b", "user": "u", "hours": {"cpu": 1}},
    {"type": "cohort.set", "name": "c", "max_priority": 0},
    {"type": "limits.set", "cohort": "c", "limits": [{"users": ["u"]}, {"users": ["v"], "max_waiting": 0}]},
    {"type": "batch", "events": [], "comment": "ticket 7"},
    {"type": "batch", "events": [{"type": "pool.set", "usage_half_life_s": 60}]},
]


@pytest.mark.parametrize("event", NEW_IN_RULES_2)
def test_rules_1_refuse_what_is_new_until_the_upgrade(event):
    pool = Driver(rules=1)
    (refused,) = pool.send(event)
    assert refused["reason"] == "needs_upgrade"
    assert "fairlog upgrade" in refused["message"]
    pool.do("pool.upgraded", rules=2, comment="ticket 8")
    assert pool.send(event) == []


@pytest.mark.parametrize(
    "event",
    [
        *NEW_IN_RULES_2,
        {"type": "budget.set"},
        {"type": "cohort.set", "name": "c", "max_priority": "high"},
        {"type": "cohort.set", "name": "c", "preemption_fence": False},
        {"type": "batch", "events": [{"type": "flavor.set", "name": "f", "comment": None}]},
    ],
)
def test_what_the_first_release_refused_as_unknown_still_verifies(event):
    record = Record("default", record_of(event).json, Rejected(reason="unknown_field", message="no such field"))
    _, line = Pool("default", rules=1).decide(record, 0)
    auditor = Auditor()
    auditor.check(decode_entry(line), line)
    assert auditor.of("default").report.seq == 1


def test_work_that_came_before_its_queue_waits_and_says_why():
    pool = Driver()
    pool.submit("long", max_runtime_s=900)
    pool.submit("open")
    assert pool.queue(quotas=quota(4), max_runtime_s=600)["time_limited"]["max_runtime_s"] == 600
    assert pool.running == ["open"]
    found = why(pool, "long")
    assert (found.reasons[0].code, found.remedies[0].summary) == ("runtime_too_long", "ask for a max_runtime_s of 600")
    pool.do("cluster_queue.set", "a", quotas=quota(4), max_runtime_s=900)
    assert pool.running == ["long", "open"]


def test_max_waiting_counts_what_waits_for_any_reason_and_a_batch_as_a_whole():
    pool = pool_with(1, cohort="c")
    limits = [{"users": ["*"], "max_waiting": 2}, {"groups": ["g"], "max_waiting": 1}]
    pool.do("limits.set", cohort="c", limits=limits)
    pool.submit("runs", user="u")
    pool.submit("w1", user="u", after=[{"name": "runs"}])
    pool.submit("w2", user="u", groups=["g"])
    assert refusal(pool, "w3", user="u") == refusal(pool, "w3", user="v", groups=["g"]) == "too_many_waiting"
    three = [{"type": "workload.submitted", "name": n, "queue": "a", "user": "v", "pod_sets": ONE_CPU} for n in "xyz"]
    assert pool.rejection("batch", events=three)[1].startswith("events[2].queue: 2 wait")
    pool.do("workload.cancelled", "w1")
    pool.submit("w3", user="u")
    pool.do("cohort.set", "c", max_waiting=2)
    assert refusal(pool, "w4", user="v") == "too_many_waiting"
    pool.do("pool.set", max_waiting=2)
    assert refusal(pool, "w4", queue="none") == "too_many_waiting"


def test_protection_counts_from_the_start_and_a_tick_is_due_at_its_end():
    pool = pool_with(1, preemption={"within_queue": "LowerPriority"}, min_runtime_s=600)
    pool.submit("low")
    pool.do("workload.started", "low", at=100)
    pool.submit("high", priority=1, at=800)
    assert (why(pool, "high").reasons[-1].code, next_tick_s(pool)) == ("victims_protected", 700)
    pool.tick(800)
    assert pool.running == ["high"]


def test_work_below_a_fence_evicts_only_within_it():
    pool = Driver(eviction_grace_s=0)
    pool.do("cohort.set", "inner", parent="root", preemption_fence=True)
    pool.queue("a", cohort="inner", quotas=quota(2), preemption={"reclaim": "Any"})
    pool.queue("b", cohort="inner", quotas=quota(0))
    pool.queue("c", cohort="root", quotas=quota(0))
    for name, queue in (("inside", "b"), ("outside", "c"), ("first", "a"), ("second", "a")):
        pool.submit(name, queue=queue)
    assert pool.running == ["first", "outside"]
    assert "preemption_fence" in why(pool, "second").reasons[-1].message


@pytest.mark.parametrize(
    ("period", "offset_s", "start", "end"),
    [
        ("day", 7200, "2028-02-29T22:00:00Z", "2028-03-01T22:00:00Z"),
        ("week", 0, "2028-02-28T00:00:00Z", "2028-03-06T00:00:00Z"),
        ("month", -3600, "2028-02-01T01:00:00Z", "2028-03-01T01:00:00Z"),
        ("quarter", 0, "2028-01-01T00:00:00Z", "2028-04-01T00:00:00Z"),
        ("year", 0, "2028-01-01T00:00:00Z", "2029-01-01T00:00:00Z"),
    ],
)
def test_periods_follow_the_calendar(period, offset_s, start, end):
    assert [*map(format_time, period_at(period, offset_s, parse_time("2028-02-29T23:00:00Z")))] == [start, end]


def test_drain_evicts_only_work_without_a_limit_and_the_next_period_readmits_it():
    pool = pool_with()
    pool.do("budget.set", "b", cluster_queue="a", hours={"cpu": 10}, period="day", when_spent="Drain")
    pool.submit("limited", max_runtime_s=8 * HOUR)
    pool.submit("open", cpu=2)
    assert next_tick_s(pool) == HOUR
    assert pool.tick(HOUR)["evicted"]["reason"] == "budget"
    assert pool.running == ["limited"]
    assert pool.rejection("workload.updated", "limited", max_runtime_s=9 * HOUR)[0] == "over_budget"
    pool.do("workload.finished", "limited", at=8 * HOUR)
    assert why(pool, "open").estimated_start == time_at(DAY)
    pool.tick(next_tick_s(pool))
    assert pool.running == ["open"]


def test_explain_says_which_time_limit_a_budget_could_pay_for():
    pool = pool_with()
    pool.do("budget.set", "b", account="g", hours={"cpu": 10}, spent={"cpu": 6}, period="month")
    pool.submit("w", cpu=2, groups=["g"], max_runtime_s=3 * HOUR)
    found = why(pool, "w")
    assert found.reasons[0].message == (
        "budget b has 4 of 10 cpu hours left (6 spent, 0 committed), and its max_runtime_s of 10800 needs 6; "
        "a max_runtime_s of 7200 would fit now; the next month begins at 2026-02-01T00:00:00Z"
    )
    assert {each.summary for each in found.remedies} == {
        "raise budget b to 12 cpu hours",
        "ask for a max_runtime_s of 7200",
    }
    pool.do("budget.set", "b", account="g", hours={"cpu": 11}, period="month")
    assert pool.running == []
    pool.do("budget.set", "b", account="g", hours={"cpu": 11}, spent={"cpu": 5}, period="month")
    assert pool.running == ["w"]


def test_a_window_evicts_others_takes_its_own_and_goes_by_itself():
    pool = pool_with(settings={"nodes": True})
    pool.nodes(n1=4)
    pool.submit("other")
    pool.do("window.set", "course", **{"from": time_at(100)}, until=time_at(200), nodes=["n1"], groups=["class"])
    pool.submit("student", groups=["class"])
    assert pool.tick(100)["evicted"]["reason"] == "window"
    assert pool.running == ["student"]
    assert why(pool, "other").reasons[0].nodes == {"window:course": 1}
    assert "window_removed" in pool.tick(next_tick_s(pool))
    assert (pool.running, pool.seconds) == (["other", "student"], 200)


def test_a_failure_cancels_a_long_chain_and_a_name_that_ended_is_remembered_by_a_snapshot():
    pool = pool_with()
    pool.submit("w0")
    for number in range(1, 1200):
        pool.submit(f"w{number}", after=[{"name": f"w{number - 1}"}])
    assert why(pool, "w1").reasons[0].message == "it is out of line until default/w0 has succeeded"
    assert pool.do("workload.finished", "w0", outcome="failed")["ended"]["workload"] == "default/w1199"
    pool.pool = Pool.restore(pool.pool.snapshot())
    assert pool.submit("late", after=[{"name": "w0"}])["ended"]["reason"] == "dependency"
    assert not pool.pool.state.by_uid


def test_a_pool_in_which_nothing_runs_or_waits_asks_for_no_tick():
    pool = pool_with(settings={"nodes": True, "usage_half_life_s": 60}, min_runtime_s=60)
    pool.nodes(n1=4)
    pool.do("budget.set", "b", user="u", hours={"cpu": 1}, period="day")
    pool.do("window.set", "w", **{"from": time_at(2 * DAY)}, until=time_at(3 * DAY), node_selector={})
    pool.submit("w", user="u")
    pool.do("workload.finished", "w", at=HOUR)
    assert pool.pool.next_timer_ms() is None


def busy_history(seed, pool, steps=150, **fields):
    """Ticks when they are due, and between them random submissions and endings. Yields after each entry."""
    rng = random.Random(seed)
    for number in range(steps):
        until_s = pool.seconds + rng.choice([0, 60, 900, 2 * HOUR])
        while pool.pool.next_timer_ms() is not None and next_tick_s(pool) <= until_s:
            pool.tick(max(pool.seconds, next_tick_s(pool) + 0.0001))
            yield
        if pool.running and rng.random() < 0.4:
            pool.do("workload.finished", rng.choice(pool.running), at=max(pool.seconds, until_s))
        else:
            extra = {name: rng.choice(values) for name, values in fields.items()}
            pool.submit(f"w{number}", cpu=rng.randint(1, 3), at=max(pool.seconds, until_s), **extra)
        yield


@pytest.mark.parametrize("seed", range(5))
def test_work_with_time_limits_overruns_a_budget_by_no_more_than_its_grace(seed):
    pool = Driver(eviction_grace_s=30)
    pool.queue(quotas=quota(8), preemption={"within_queue": "LowerPriority"})
    pool.do("budget.set", "b", cluster_queue="a", hours={"cpu": 40})
    budget, state = pool.pool.state.budgets.by_name["b"], pool.pool.state
    for _ in busy_history(seed, pool, max_runtime_s=[600, HOUR, 3 * HOUR], priority=[0, 1]):
        assert budget.spent("cpu", state.time_ms) <= (40 * HOUR + 8 * 31) * 10**6
    assert budget.spent("cpu", state.time_ms) > 38 * HOUR * 10**6


@pytest.mark.parametrize(("seed", "half_life_s"), [(0, 1200), (1, HOUR), (2, 7 * DAY)])
def test_recent_usage_is_within_2_percent_of_the_exact_integral(seed, half_life_s):
    pool = pool_with(6, {"usage_half_life_s": half_life_s})
    state, exact, held, last_ms, checked = pool.pool.state, Counter(), Counter(), START_MS, 0
    for _ in busy_history(seed, pool, steps=40, user=["u1", "u2"]):
        decay = 0.5 ** ((state.time_ms - last_ms) / 1000 / half_life_s)
        for user in ("u1", "u2"):
            exact[user] = exact[user] * decay + held[user] * (1 - decay) * half_life_s * 1000 / 0.6931471805599453
            running = [each for each in state.by_uid.values() if each.attempt and each.user == user]
            held[user] = sum(each.shape.total["cpu"] for each in running)
            if state.recent_usage.as_of_ms == state.time_ms:
                kept = state.recent_usage.held(("user", "a", user), state.time_ms).get("cpu", 0)
                assert kept == pytest.approx(exact[user], rel=0.02, abs=2)
                checked += kept > 0
        last_ms = state.time_ms
    assert checked > 10


@pytest.mark.parametrize("seed", range(12))
def test_what_a_budget_has_spent_equals_usage_exactly(seed):
    scenario, lines = Scenario(seed, churn=True, placement=False), []
    payers = {"user": "u1", "account": "g1", "cluster_queue": "a", "cohort": "root"}
    budget = {"type": "budget.set", "hours": {"cpu": 10**6}, "period": "day", "utc_offset_s": -600}
    events = [scenario.setup(), *({**budget, "name": kind, kind: name} for kind, name in payers.items())]
    for step in range(100):
        event = events[step] if step < len(events) else scenario.next_event()
        is_late = 40 <= step < 50
        event = {"type": "clock.ticked", "late_from": 41} if step == 55 else event
        lines.append(scenario.pool.decide(record_of(event), scenario.time_ms, late=is_late)[1])
    lines.append(scenario.pool.decide(record_of({"type": "clock.ticked"}), scenario.time_ms)[1])
    state = Pool.restore(scenario.pool.snapshot()).state
    for kind, name in payers.items():
        since_ms = period_at("day", -600, state.time_ms)[0]
        meter = Meter(UsageQuery(only={kind.removeprefix("cluster_"): name}, resource="cpu", since_ms=since_ms))
        meter.replica.apply(lines, None, meter.note)
        billed = sum(row.seconds for row in meter.usage().totals) * 10**6
        for each in (state, scenario.pool.state):
            assert each.budgets.by_name[kind].spent("cpu", state.time_ms) == billed


@pytest.mark.parametrize("seed", range(15))
def test_histories_with_these_policies_verify(seed):
    auditor = Auditor()
    for _, _, line in with_time(Scenario(seed)).play(80):
        auditor.check(decode_entry(line), line)
    assert auditor.of("default").report.seq == 80


@pytest.mark.parametrize(
    ("policy", "fields", "objection"),
    [
        ({"type": "budget.set", "name": "b", "user": "u", "hours": {"cpu": 1}}, {"max_runtime_s": 3601}, "budget b"),
        ({"type": "cohort.set", "name": "c", "max_runtime_s": 5}, {}, "longer than 5 s"),
        ({"type": "window.set", "name": "m", "from": time_at(9), "until": time_at(99), "nodes": ["n"]}, {}, "window m"),
        ({"type": "clock.ticked"}, {"after": [{"name": "first"}]}, "comes after"),
        ({"type": "cohort.set", "name": "c", "min_runtime_s": 5}, {}, "no tick has found it 5 s old"),
    ],
)
def test_the_recount_objects_to_a_decision_against_them(policy, fields, objection):
    work = {"type": "workload.submitted", "user": "u", "pod_sets": ONE_CPU}
    events = [{"type": "pool.set", "nodes": True}, {"type": "node.set", "name": "n", "capacity": {"cpu": 1}}, policy]
    events += [{"type": "cluster_queue.set", "name": "a", "cohort": "c"}, {**work, "name": "first"}]
    batch = record_of({"type": "batch", "events": [*events, {**work, "name": "w", **fields}]}).event
    same = {"workload": "default/w", "uid": 2, "attempt": 1}
    admitted = Admitted(**same, cluster_queue="a", pod_sets=(Assignment("main", {}, {"n": 1}),))
    with pytest.raises(BreachError, match=objection):
        Books().follow(batch, [admitted, Evicted(**same, reason="preempted")], START_MS)


def test_whoever_has_used_least_takes_over_the_reservation():
    pool = Driver(nodes=True, usage_half_life_s=86_400)
    pool.queue(order_by_usage="user")
    pool.nodes(n=1)
    for name in ("h0", "h1"):
        pool.submit(name, user="heavy")
    pool.submit("light", user="light")
    pool.tick(3600)
    pool.do("workload.finished", "h0")
    assert pool.running == ["light"]
