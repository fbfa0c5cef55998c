"""Policies over time in files: beside manifests, through `apply`, and in what is shown of them."""

import json

import pytest

from fairlog.configuration.applying import make_plans
from fairlog.configuration.plan import by_pool
from fairlog.engine.pool import Pool
from fairlog.errors import InputError
from fairlog.formats.files import read_statements
from fairlog.readmodel.memory import MemoryReader
from fairlog.readmodel.warnings import policy_warnings
from tests.configuration.test_plan import Cluster
from tests.formats.test_yunikorn import partition
from tests.simulate.support import run
from tests.support.commands import ROOT

DEPARTMENT = ROOT / "examples/department"
MANIFESTS = (DEPARTMENT / "queues.yaml").read_text()
AMENDMENT = "{amend: cluster_queue, name: gpus, max_priority: 10, min_runtime_s: 600}\n"
FAIR = "  admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}\n  preemption:"


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


def gpus(cluster):
    return cluster.pool.state.catalog.queues["cluster_queue", "gpus"]


async def test_a_manifest_and_its_amendment_do_not_undo_each_other_in_any_order(cluster):
    await cluster.apply(f"{AMENDMENT}---\n{MANIFESTS}")
    assert await cluster.apply(MANIFESTS.replace("nominalQuota: 8", "nominalQuota: 9")) == [
        "~ cluster_queue gpus",
        "quotas[default].resources.gpu.nominal: 8 -> 9",
        "2 unchanged",
    ]
    assert await cluster.apply(AMENDMENT.replace("600", "null")) == [
        "~ cluster_queue gpus",
        "min_runtime_s: 600 -> none",
    ]
    assert gpus(cluster).max_priority == 10


@pytest.mark.parametrize(
    ("text", "problem"),
    [(AMENDMENT, 'no ClusterQueue "gpus" to amend'), (AMENDMENT.replace("max_priority", "max_prio"), "did you mean")],
)
async def test_a_faulty_amendment_is_named(cluster, text, problem):
    with pytest.raises(InputError, match=problem):
        await cluster.apply(text)


async def test_admission_fair_sharing_orders_local_queues_and_status_warns_of_what_is_missing(cluster):
    async def warnings():
        return [each.rpartition("; ")[2] for each in policy_warnings("default", await cluster.configuration())]

    await cluster.apply(MANIFESTS.replace("  preemption:", FAIR))
    assert gpus(cluster).order_by_usage == "local_queue"
    assert await warnings() == ["set max_priority", "give pool.set a usage_half_life_s"]
    sharing = "admissionFairSharing: {usageHalfLifeTime: 1h30m, usageSamplingInterval: 5m}"
    await cluster.apply(
        f"{AMENDMENT}---\n{{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, {sharing}}}"
    )
    assert (cluster.pool.state.catalog.settings.usage_half_life_s, await warnings()) == (5400, [])
    await cluster.apply(MANIFESTS)
    assert gpus(cluster).order_by_usage is None


async def test_spent_only_begins_a_budget_and_a_window_that_is_over_is_left_out(cluster):
    budget = "- {type: budget.set, name: b, user: u, hours: {gpu: 10}, spent: {gpu: 3}}\n"
    await cluster.apply(budget)
    (step,) = (await cluster.plan(budget.replace("10", "20"))).steps
    assert b"spent" not in step.record.json
    window = "- {type: window.set, name: w, from: 1970-01-01T00:00:00Z, until: 1970-01-02T00:00:00Z, nodes: [n]}"
    plan = await cluster.plan(window, now_ms=10**9)
    assert (plan.steps, plan.warnings[0].rpartition(": ")[2]) == ([], "window w is over, so it is left out")


@pytest.mark.parametrize(("rules", "expected"), [(2, (True, 90, "Any")), (1, (False, None, "Never"))])
async def test_a_yunikorn_fence_and_delay_apply_as_far_as_the_pools_rules_go(tmp_path, rules, expected):
    properties = "properties: {preemption.policy: fence, preemption.delay: 1m30s}"
    path, pool = tmp_path / "queues.yaml", Pool("default", rules=rules)
    path.write_text(
        partition(f"{{name: p, resources: {{guaranteed: {{vcore: 1}}}}, {properties}, queues: [{{name: a}}]}}")
    )
    pool.decide(next(read_statements([DEPARTMENT / "queues.yaml"], pool=None, warn=print)).record, 0)
    (plan,) = await make_plans(
        MemoryReader([pool]), by_pool(read_statements([path], pool=None, warn=print)), prune=False
    )
    assert [pool.decide(step.record, 0)[0].refusal for step in plan.steps] == [None]
    parent, leaf = (pool.state.catalog.queues[key] for key in (("cohort", "root.p"), ("cluster_queue", "root.p.a")))
    assert (parent.preemption_fence, parent.min_runtime_s, leaf.preemption.reclaim) == expected
    assert len(plan.warnings) == (rules == 1)


def monday():
    return ["--from", *(DEPARTMENT / name for name in ("queues.yaml", "policy.yaml", "monday.jsonl"))]


def test_a_new_budget_can_begin_with_what_the_ledger_says_was_used(tmp_path):
    (tmp_path / "b.yaml").write_text("{type: budget.set, name: new, user: alice, hours: {gpu: 90}, period: week}")
    assert "spent.gpu: 80\n" in run("apply", tmp_path / "b.yaml", "--spent-from-ledger", "--dry-run", *monday()).stdout


def test_whatif_follows_dependencies_and_takes_an_amendment(tmp_path):
    (tmp_path / "p.yaml").write_text("{amend: cluster_queue, name: gpus, min_runtime_s: 0}")
    runs = json.loads(run("whatif", "--policy", tmp_path / "p.yaml", *monday(), "-o", "json").stdout)["runs"]
    assert [each["evictions"].get("preempted", 0) for each in runs] == [0, 1]
    assert [(each["cannot_run"], each["left_out"]) for each in runs] == [(0, [])] * 2
