"""Limits, placement and access, beyond what the acceptance cases show."""

import pytest

from tests.engine.driver import Driver, quota


def test_an_application_counts_once_and_its_members_take_its_group():
    pool = Driver()
    pool.queue(max_workloads=1)
    pool.do("limits.set", cluster_queue="a", limits=[{"groups": ["g1", "g2"], "max_workloads": 1}])
    pool.submit("driver", user="u", groups=["g2"], application="spark")
    assert "admitted" not in pool.submit("other", user="u", groups=["g1"])
    assert pool.submit("worker", user="u", groups=["g1"], application="spark")["admitted"]["group"] == "g2"
    assert "admitted" not in pool.submit("namesake", user="v", application="spark")
    assert "admitted" not in pool.do("workload.finished", "driver")
    assert pool.do("workload.finished", "worker")["admitted"]["workload"] == "default/other"


def test_limits_may_come_before_their_queue_outlive_its_set_and_go_with_it():
    pool = Driver()
    pool.do("limits.set", cluster_queue="a", limits=[{"users": ["*"], "max_workloads": 0}])
    pool.queue()
    pool.submit("x")
    assert "admitted" not in pool.queue(strategy="StrictFIFO")
    pool.do("cluster_queue.deleted", "a")
    assert "admitted" in pool.queue()


def test_a_queue_takes_its_users_usage_to_its_new_cohort():
    pool = Driver()
    for cohort in ("old", "new"):
        pool.queue(cohort, cohort=cohort)
        pool.do("limits.set", cohort=cohort, limits=[{"users": ["u"], "max_workloads": 1}])
    pool.queue(cohort="old")
    pool.submit("moves", user="u")
    pool.submit("in-old", queue="old", user="u")
    pool.queue(cohort="new")
    pool.submit("in-new", queue="new", user="u")
    assert pool.running == ["in-old", "moves"]


def test_a_strict_head_that_reaches_its_limit_elsewhere_stops_blocking():
    pool = Driver()
    pool.queue(cohort="c", strategy="StrictFIFO", max={"cpu": 2})
    pool.queue("b", cohort="c")
    pool.do("limits.set", cohort="c", limits=[{"users": ["u"], "max_workloads": 1}])
    pool.submit("head", 3, user="u")
    pool.submit("behind", user="v")
    pool.submit("elsewhere", queue="b", user="u")
    assert pool.running == ["behind", "elsewhere"]


def test_created_queues_follow_the_nearest_template_and_go_after_a_minute_empty():
    pool = Driver()
    pool.do("cohort.set", "root", child_template={"max_workloads": 1})
    pool.do("placement.set", rules=[{"name": "provided", "create": True}])
    pool.submit("x", queue="root.team.q")
    assert "admitted" not in pool.submit("y", queue="root.team.q")
    pool.do("workload.finished", "x")
    pool.do("workload.finished", "y", at=100)
    assert pool.tick(159) == {}
    assert pool.tick(160)["queue_removed"]["name"] == "root.team.q"
    assert pool.tick(220)["queue_removed"]["name"] == "root.team"
    assert pool.pool.next_timer_ms() is None


def test_configuring_a_created_queue_makes_it_permanent():
    pool = Driver()
    pool.do("placement.set", rules=[{"name": "user", "create": True}])
    pool.submit("x", user="u")
    pool.do("workload.finished", "x")
    pool.do("cluster_queue.set", "root.u", cohort="root")
    assert pool.tick(1000) == {}


def test_a_rejection_says_what_each_rule_did():
    pool = Driver()
    pool.do("cluster_queue.set", "root.staff", cohort="root", submit_acl={"groups": ["staff"]})
    rules = [{"name": "tag", "value": "team"}, {"name": "user", "filter": {"users": ["^svc-"]}}, {"name": "provided"}]
    pool.do("placement.set", rules=rules)
    assert pool.rejection("workload.submitted", "x", queue="staff", user="u", pod_sets=[{}])[1] == (
        'queue: no rule placed it; rule 1 (tag): the workload has no tag "team"; '
        'rule 2 (user): its filter does not pass user "u"; '
        'rule 3 (provided): user "u" may not submit to "root.staff"; '
        'the fallback: "root.default" does not exist, and is not to be created; '
        "name a queue that you may submit to, or ask an administrator for one"
    )


def test_a_filter_that_would_stall_a_backtracking_engine_does_not():
    pool = Driver()
    pool.do("placement.set", rules=[{"name": "user", "create": True, "filter": {"users": ["^(a+)+$"]}}])
    assert pool.rejection("workload.submitted", "x", user="a" * 1000 + "!", pod_sets=[{}])[0] == "not_placed"


def test_both_styles_of_queue_share_a_pool():
    pool = Driver()
    pool.queue("kueue")
    pool.do("placement.set", rules=[{"name": "local_queue"}, {"name": "provided", "create": True}])
    assert pool.submit("x", queue="kueue")["admitted"]["cluster_queue"] == "kueue"
    assert pool.submit("y", queue="other")["admitted"]["cluster_queue"] == "root.other"


def test_work_that_came_before_its_route_waits_until_an_acl_above_lets_it_in():
    pool = Driver()
    pool.submit("x", user="u", groups=["ops"])
    pool.do("cohort.set", "c", submit_acl={})
    assert pool.queue(cohort="c") == {}
    assert "admitted" in pool.do("cohort.set", "c", admin_acl={"groups": ["ops"]})


def test_a_namespace_joins_the_line_when_its_labels_match():
    pool = Driver()
    pool.queue(namespace_selector={"match_labels": {"team": "ml"}})
    assert pool.submit("x") == {}
    assert pool.do("namespace.set", "default", labels={"team": "ml"}).keys() == {"queued", "admitted"}


@pytest.mark.parametrize("strategy", ["StrictFIFO", "Backfill"])
def test_work_whose_limit_eased_behind_a_blocked_head_starts_when_the_head_goes(strategy):
    pool = Driver()
    pool.queue(strategy=strategy, quotas=quota(4))
    pool.do("limits.set", cluster_queue="a", limits=[{"users": ["u1"], "max_workloads": 1}])
    pool.submit("other", user="u2")
    pool.submit("first", user="u1")
    pool.submit("second", user="u1")
    pool.submit("head", 4, user="u2", priority=1)
    pool.do("workload.finished", "first")
    assert pool.running == ["other"]
    pool.do("workload.cancelled", "head")
    assert pool.running == ["other", "second"]
