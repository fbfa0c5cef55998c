"""The numbers that docs/quota.md gives in prose and in tables."""

import pytest

from tests.docs.worked import Example, gpus
from tests.engine.driver import time_at

HOUR_S = 3600
EVICTS_OWN = {"within_queue": "LowerPriority"}
RECLAIMS = {"reclaim": "Any"}


@pytest.mark.parametrize(
    ("strategy", "started"), [("BestEffortFIFO", ["long"]), ("StrictFIFO", []), ("Backfill", ["short"])]
)
def test_who_passes_in_a_line(strategy, started):
    pool = Example()
    pool.queue(strategy=strategy, quotas=gpus(8))
    pool.job("old", 6, max_runtime_s=2 * HOUR_S)
    pool.job("big", 7)
    pool.job("long", 2, max_runtime_s=5 * HOUR_S)
    pool.job("short", 2, max_runtime_s=HOUR_S)
    assert pool.running == sorted(["old", *started])


def test_what_will_be_left_over_may_be_backfilled_for_ever():
    pool = Example()
    pool.queue(strategy="Backfill", quotas=gpus(8))
    pool.job("old", 6, max_runtime_s=2 * HOUR_S)
    pool.job("big", 7)
    assert "admitted" in pool.job("small", 1)


def test_a_cap_binds_all_below_it():
    pool = Example()
    pool.do("cohort.set", "lab", max={"gpu": 10})
    for name, used in (("a", 6), ("b", 3)):
        pool.queue(name, cohort="lab", quotas=gpus(8))
        pool.job(name, used, queue=name)
    assert pool.most_for("b") == 1


@pytest.mark.parametrize(
    ("vision", "speech", "most"), [({}, {}, 16), ({"borrowing_limit": 2}, {}, 10), ({}, {"lending_limit": 3}, 11)]
)
def test_limits_on_borrowing_and_lending(vision, speech, most):
    pool = Example()
    pool.queue("vision", cohort="lab", quotas=gpus(8, **vision))
    pool.queue("speech", cohort="lab", quotas=gpus(8, **speech))
    assert pool.most_for("vision") == most


def test_the_lowest_borrowing_height_goes_first():
    pool = Example()
    pool.do("cohort.set", "lab", parent="company")
    pool.queue("speech", cohort="lab", quotas=gpus(8))
    pool.queue("other", cohort="company", quotas=gpus(16))
    for asked, height in ((6, 0), (12, 1), (20, 2)):
        pool.queue("vision", cohort="lab", quotas=gpus(8), stop_policy="Hold")
        pool.job("asking", asked, queue="vision")
        assert pool.height_of("asking") == height
        pool.do("workload.cancelled", "asking")


def test_a_guarantee_is_no_bound():
    pool = Example(nodes=True)
    pool.gpu_nodes(n1=16)
    pool.queue(cohort="lab", guaranteed={"gpu": 4})
    assert pool.most_for("a") == 16


@pytest.mark.parametrize(
    ("a100", "t4", "settings", "taken"),
    [
        ("borrowing", "free", {}, "a100"),
        ("borrowing", "free", {"when_can_borrow": "TryNextFlavor"}, "t4"),
        ("preempting", "free", {}, "t4"),
        ("preempting", "free", {"when_can_preempt": "MayStopSearch"}, "a100"),
        ("preempting", "borrowing", {"when_can_borrow": "TryNextFlavor"}, "t4"),
        (
            "preempting",
            "borrowing",
            {"when_can_borrow": "TryNextFlavor", "preference": "PreemptionOverBorrowing"},
            "a100",
        ),
    ],
)
def test_the_choice_of_a_flavor(a100, t4, settings, taken):
    pool, ways = Example(eviction_grace_s=0), {"a100": a100, "t4": t4}
    lent = {flavor: 4 * (way == "borrowing") for flavor, way in ways.items()}
    pool.queue("lender", cohort="lab", quotas=[gpus(lent[flavor], flavor)[0] for flavor in ways])
    own = [gpus(4 - lent[flavor], flavor)[0] for flavor in ways]
    pool.queue(cohort="lab", quotas=own, preemption=EVICTS_OWN, **settings)
    if a100 == "preempting":
        pool.job("old", 4)
    pool.job("new", 4, priority=1)
    assert pool.admissions["default/new"]["pod_sets"][0]["flavors"] == {"gpu": taken}


def test_the_crew_chooses_before_the_chief():
    pool = Example()
    pool.queue(quotas=gpus(12, "hall") + gpus(4, "annex"))
    pod_sets = [{"name": "chief", "requests": {"gpu": 4}}, {"name": "crew", "requests": {"gpu": 12}}]
    admitted = pool.do("workload.submitted", "team", queue="a", pod_sets=pod_sets)["admitted"]
    assert [each["flavors"]["gpu"] for each in admitted["pod_sets"]] == ["annex", "hall"]


@pytest.mark.parametrize(
    ("preemption", "evicts"),
    [(RECLAIMS, False), ({**RECLAIMS, "borrow": "LowerPriority"}, True), ({"borrow": "LowerPriority"}, False)],
)
def test_a_borrower_evicts_only_with_borrow_and_reclaim(preemption, evicts):
    pool = Example()
    for name in ("idle", "speech", "vision"):
        pool.queue(name, cohort="lab", quotas=gpus(8), preemption=preemption)
    pool.job("guest", 16, queue="speech")
    pool.job("own", 8, queue="vision")
    assert ("evicted" in pool.job("further", 4, queue="vision", priority=1)) == evicts


@pytest.mark.parametrize(("asked", "evicts"), [(8, True), (10, False)])
def test_a_request_above_the_nominal_quota_preempts_nobody(asked, evicts):
    pool = Example()
    pool.queue("idle", cohort="lab", quotas=gpus(8))
    pool.queue(cohort="lab", quotas=gpus(8), preemption=EVICTS_OWN)
    pool.job("old", 16)
    assert ("evicted" in pool.job("urgent", asked, priority=1)) == evicts


def test_a_victim_that_is_not_needed_is_put_back():
    pool = Example(eviction_grace_s=0)
    pool.queue(quotas=gpus(8), preemption=EVICTS_OWN)
    for name, size, priority in (("a", 1, 1), ("b", 4, 2), ("c", 3, 3), ("urgent", 4, 10)):
        pool.job(name, size, priority=priority)
    assert pool.running == ["a", "c", "urgent"]


def test_victims_are_two_jobs_on_one_node():
    pool = Example(nodes=True, eviction_grace_s=0)
    pool.gpu_nodes(n1=2, n2=2)
    for name in ("a", "lender"):
        pool.queue(name, cohort="lab", quotas=gpus(2), preemption=RECLAIMS)
    for name, priority in (("n1-low", 1), ("n1-high", 3), ("n2-low", 2), ("n2-high", 4)):
        pool.job(name, 1, priority=priority)
    pool.job("owner", 2, queue="lender")
    assert pool.running == ["n2-high", "n2-low", "owner"]


def test_a_preemptor_starts_when_its_victim_has_stopped():
    pool = Example()
    pool.queue(quotas=gpus(8), preemption=EVICTS_OWN)
    pool.job("translate", 8)
    assert "held" in pool.job("train", 6, priority=1)
    assert pool.do("workload.released", "translate", at=12)["admitted"]["workload"] == "default/train"


def test_ten_queues_take_turns_in_rounds_of_five_ticks():
    pool = Example()
    for number in range(10):
        pool.queue(f"q{number}", quotas=gpus(1), preemption=EVICTS_OWN)
    for number in range(101):
        pool.job(f"w{number}", 1, queue="q0")
    ticks = 0
    while pool.pool.next_timer_ms() is not None:
        ticks += 1
        pool.tick(ticks)
    assert ticks == 4 * 5


def fair_pool(**fields):
    pool = Example(fair_sharing=True, eviction_grace_s=0)
    pool.do("cohort.set", "lab", quotas=gpus(12))
    pool.queue("a", cohort="lab", quotas=gpus(0), weight=2)
    pool.queue("b", cohort="lab", quotas=gpus(0), **fields)
    return pool


def test_weights_divide_what_is_borrowed():
    pool = fair_pool()
    pool.job("filler", 12)
    for number in range(12):
        for queue in "ab":
            pool.job(f"{queue}{number}", 1, queue=queue)
    pool.do("workload.finished", "filler")
    assert [name[0] for name in pool.running] == ["a"] * 8 + ["b"] * 4


def test_fair_preemption_stops_at_equal_shares():
    pool = fair_pool(preemption=RECLAIMS)
    for queue in "ab":
        for number in range(12):
            pool.job(f"{queue}{number}", 1, queue=queue)
    assert [name[0] for name in pool.running] == ["a"] * 8 + ["b"] * 4


def test_one_large_victim_may_be_taken_from_a_higher_share():
    pool = fair_pool(preemption=RECLAIMS)
    pool.job("large", 12)
    pool.job("small", 4, queue="b")
    assert pool.running == ["small"]


def test_a_lowered_quota_evicts_nothing():
    pool = Example()
    pool.queue(quotas=gpus(8))
    pool.job("old", 6)
    pool.queue(quotas=gpus(4))
    assert (pool.running, pool.most_for("a")) == (["old"], 0)


def test_backfill_on_nodes_may_delay_the_first_until_it_has_reserved():
    for submitted_s, passes in ((0, True), (61, False)):
        pool = Example(nodes=True)
        pool.gpu_nodes(n1=8)
        pool.queue(strategy="Backfill")
        pool.job("old", 6, max_runtime_s=2 * HOUR_S)
        pool.job("big", 7)
        pool.tick(submitted_s)
        assert ("admitted" in pool.job("long", 2, max_runtime_s=5 * HOUR_S)) == passes


def test_a_cohort_is_guaranteed_what_its_children_are():
    pool = Example(nodes=True)
    pool.do("cohort.set", "lab", guaranteed={"gpu": 4})
    for name in "ab":
        pool.queue(name, cohort="lab", guaranteed={"gpu": 3})
    assert [each.total for each in pool.pool.state.queues["cohort", "lab"].accounts.values()] == [6000]


def test_older_work_evicts_its_newer_equal():
    pool = Example(eviction_grace_s=0)
    pool.queue(quotas=gpus(8), preemption={"within_queue": "LowerOrNewerEqualPriority"})
    for name, size in (("first", 4), ("big", 8), ("later", 4)):
        pool.job(name, size)
    assert pool.running == ["first", "later"]
    pool.do("workload.finished", "first")
    assert pool.running == ["big"]


@pytest.mark.parametrize(("priority", "evicts"), [(5, True), (6, False)])
def test_the_highest_priority_that_a_borrower_evicts(priority, evicts):
    pool, preemption = Example(), {**RECLAIMS, "borrow": "LowerPriority", "borrow_max_priority": 5}
    for name in ("idle", "speech", "vision"):
        pool.queue(name, cohort="lab", quotas=gpus(8), preemption=preemption)
    pool.job("guest", 16, queue="speech", priority=priority)
    pool.job("own", 8, queue="vision")
    assert ("evicted" in pool.job("further", 4, queue="vision", priority=10)) == evicts


def test_five_preemptions_begin_a_cooldown_until_an_hour_after_the_first():
    pool = Example(eviction_grace_s=0)
    pool.queue(quotas=gpus(1), preemption=EVICTS_OWN)
    pool.job("victim", 1)
    for minutes in range(0, 50, 10):
        evicted = pool.job("urgent", 1, priority=1, at=60 * minutes)["evicted"]
        pool.do("workload.finished", "urgent")
    assert evicted["cooldown_until"] == time_at(HOUR_S)


@pytest.mark.parametrize(
    ("preemption", "starts"), [(RECLAIMS | EVICTS_OWN, True), (RECLAIMS, False), (EVICTS_OWN, False)]
)
def test_the_try_without_borrowing_takes_from_both_queues(preemption, starts):
    pool = Example(eviction_grace_s=0)
    pool.queue("vision", cohort="lab", quotas=gpus(8), preemption=preemption)
    pool.queue("speech", cohort="lab", quotas=gpus(8))
    for name, size, queue in (("own", 4, "vision"), ("theirs", 8, "speech"), ("borrowed", 4, "speech")):
        pool.job(name, size, queue=queue)
    pool.job("urgent", 8, queue="vision", priority=1)
    assert pool.running == (["theirs", "urgent"] if starts else ["borrowed", "own", "theirs"])


def test_a_rival_takes_held_room():
    pool = Example()
    pool.queue(quotas=gpus(8), preemption=EVICTS_OWN)
    for name, priority in (("victim", 0), ("preemptor", 5), ("rival", 9)):
        pool.job(name, 8, priority=priority)
    pool.do("workload.released", "victim")
    assert pool.running == ["rival"]


def test_the_lower_share_with_the_request_goes_first():
    pool = fair_pool()
    for name, size, queue in (("a5", 5, "a"), ("b3", 3, "b"), ("rest", 4, "a"), ("next-b", 1, "b"), ("next-a", 1, "a")):
        pool.job(name, size, queue=queue)
    decisions = pool.send({"type": "workload.finished", "name": "rest"})
    assert [each["workload"] for each in decisions if each["type"] == "admitted"] == [
        "default/next-a",
        "default/next-b",
    ]
