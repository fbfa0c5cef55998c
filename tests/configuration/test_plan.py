"""Plans, made against a real engine's view and decided by it."""

import random

import pytest

from fairlog.audit.history import HistoryQuery
from fairlog.audit.storyteller import Storyteller
from fairlog.audit.subjects import Subjects
from fairlog.audit.told import tell
from fairlog.configuration.applying import carry_out
from fairlog.configuration.current import read_current
from fairlog.configuration.plan import by_pool, make_plan, workloads_named
from fairlog.configuration.report import plan_lines, rejection_line
from fairlog.engine.pool import Pool
from fairlog.errors import FairlogError
from fairlog.formats.files import read_statements
from fairlog.readmodel.memory import MemoryReader
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.events import PoolSet
from tests.formats.test_kubernetes import NODE, priority_class
from tests.formats.test_kueue import CLUSTER_QUEUE
from tests.formats.test_yunikorn import QUEUES, partition

ROUTE = """
- {type: cluster_queue.set, name: c, max_workloads: 1}
- {type: local_queue.set, name: q, cluster_queue: c}
"""


def work(name, more="", cpu=1):
    return f"- {{type: workload.submitted, name: {name}, queue: q, pod_sets: [{{requests: {{cpu: {cpu}}}}}], {more}}}\n"


class Cluster:
    def __init__(self, folder):
        self.path = folder / "in.yaml"
        self.pool = Pool("default")

    async def plan(self, text, **options):
        self.path.write_text(text)
        statements = by_pool(read_statements([self.path], pool=None, warn=print))["default"]
        current = await read_current(MemoryReader([self.pool]), "default", workloads_named(statements))
        return make_plan(statements, *current, **options)

    def rejections(self, plan):
        decided = [(step, self.pool.decide(step.record, None)[0].decisions) for step in plan.steps]
        return [rejection_line(step, each) for step, made in decided for each in made if isinstance(each, Rejected)]

    async def apply(self, text, **options):
        """What was shown. Whatever a test applies, applying it again must send nothing."""
        plan = await self.plan(text, **options)
        assert self.rejections(plan) == []
        assert (await self.plan(text, **options)).steps == []
        return [line.strip() for line in plan_lines(plan, in_full=False)][1:]

    async def configuration(self):
        return (await MemoryReader([self.pool]).config("default")).items


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


async def test_only_the_fields_that_differ_are_shown_and_only_their_objects_sent(cluster):
    assert await cluster.apply(CLUSTER_QUEUE) == ["+ cluster_queue research"]
    assert await cluster.apply(CLUSTER_QUEUE.replace("0.1", "100m")) == ["1 unchanged"]
    assert await cluster.apply(CLUSTER_QUEUE.replace("0.1", "2Gi").replace("stopPolicy: Hold", "")) == [
        "~ cluster_queue research",
        "quotas[spot].resources.cpu.nominal: 0.1 -> 2Gi",
        "stop_policy: Hold -> None",
    ]


async def test_settings_that_a_format_cannot_express_are_kept(cluster):
    await cluster.apply("{type: pool.set, fair_sharing: true, eviction_grace_s: 5}")
    assert await cluster.apply(NODE) == ["~ pool settings", "nodes: false -> true", "+ node n1"]
    await cluster.apply(partition(), prune=True)
    expected = PoolSet(nodes=True, node_order="spread", fair_sharing=True, eviction_grace_s=5)
    assert (await cluster.configuration())[0] == expected
    assert "eviction_grace_s: 5 -> 30" in await cluster.apply("{type: pool.set, nodes: true}")


async def test_pruning_spares_nodes_namespaces_workloads_and_queues_that_a_rule_made(cluster):
    others = (
        "---\n- {type: namespace.set, name: ml}\n- {type: node.cordoned, name: n1}\n- {type: flavor.set, name: f}\n"
    )
    await cluster.apply(QUEUES + NODE + others + work("w", "user: ann"))
    smaller = QUEUES.replace("name: Prod", "name: New")
    assert not [line for line in await cluster.apply(smaller) if line.startswith("-")]
    assert await cluster.apply(smaller, prune=True) == [
        "- limits root.prod",
        "- cluster_queue root.prod",
        "- flavor f",
        "7 unchanged",
    ]
    assert (await cluster.plan(work("other"), prune=True)).pruned == []


async def test_a_limit_that_leaves_queues_yaml_goes_without_pruning(cluster):
    await cluster.apply(partition("{name: a, limits: [{users: [sue], maxapplications: 1}]}"))
    assert (await cluster.apply(partition()))[0] == "- limits root.a"


async def test_an_id_does_not_keep_a_file_from_undoing_a_change(cluster):
    for value in (1, 2, 1):
        await cluster.apply(f"{{type: priority_class.set, id: v{value}, name: p, value: {value}}}")
        assert (await cluster.configuration())[0].value == value


async def test_a_live_workload_is_updated_as_far_as_it_can_be(cluster):
    await cluster.apply(ROUTE + work("runs") + work("waits"))
    changed = work("runs", "priority: 5", cpu=2) + work("waits", cpu=2)
    assert await cluster.apply(changed) == [
        "~ workload default/runs",
        "priority: 5",
        "~ workload default/waits",
        "pod_sets[0].requests.cpu: 2",
    ]
    assert ["runs is admitted and keeps its pod_sets" in each for each in (await cluster.plan(changed)).warnings] == [
        True
    ]
    for name in ("runs", "waits"):
        await cluster.apply(work(name) + f"- {{type: workload.updated, name: {name}, active: false, priority: 9}}")


async def test_a_rejection_points_to_the_file_and_changes_nothing(cluster):
    plan = await cluster.plan("- {type: flavor.set, name: f}\n- {type: cohort.set, name: a, parent: a}")
    (line,) = cluster.rejections(plan)
    assert line.startswith(f"{cluster.path}, line 2: cohort a: rejected (cohort_loop): parent:")
    assert not [event for event in await cluster.configuration() if not isinstance(event, PoolSet)]
    with pytest.raises(FairlogError, match=r"line 2: nmae: no such field.*nothing was sent"):
        await cluster.plan("- {type: flavor.set, name: f}\n- {type: flavor.set, nmae: f}")


async def test_a_batch_of_configuration_and_work_stays_all_or_none(cluster):
    events = "{type: flavor.set, name: f}, " + work("w", "priority_class: gone")[2:]
    assert len(cluster.rejections(await cluster.plan(f"{{type: batch, events: [{events}]}}"))) == 1
    assert not [event for event in await cluster.configuration() if not isinstance(event, PoolSet)]


async def test_configuration_larger_than_a_record_is_sent_in_several(cluster):
    text = "".join(f"- {{type: flavor.set, name: f{n}, node_labels: {{a: {'x' * 100_000}}}}}\n" for n in range(12))
    await cluster.apply(text)
    assert cluster.pool.seq == 2


def random_configuration(chance):
    names = chance.sample("abcde", chance.randint(1, 5))
    events = [
        f"{{type: cohort.set, name: {name}, parent: {chance.choice(['~', *names[:i]])}}}"
        for i, name in enumerate(names)
    ]
    for name in chance.sample("abc", chance.randint(0, 3)):
        events.append(f"{{type: cluster_queue.set, name: {name}, cohort: {chance.choice(names)}}}")
    for kind in ("cohort", "cluster_queue"):
        limits = chance.choice(["[]", "[{users: [u], max_workloads: 1}]"])
        events.append(f"{{type: limits.set, {kind}: {chance.choice('ab')}, limits: {limits}}}")
    chance.shuffle(events)
    return f"[{', '.join(events)}]"


async def test_applying_with_prune_gives_the_same_whatever_was_there(cluster, tmp_path):
    chance = random.Random(7)
    for _ in range(100):
        text, fresh = random_configuration(chance), Cluster(tmp_path)
        await cluster.apply(text, prune=True)
        await fresh.apply(text)
        assert await cluster.configuration() == await fresh.configuration()


@pytest.mark.parametrize(
    ("text", "actor"),
    [
        ("{type: flavor.set, name: f}", "u1"),
        ("{type: flavor.set, name: f, actor: null}", "u1"),
        (QUEUES, "u1"),
        (work("new"), "u1"),
        (work("old", "priority: 1"), "u1"),
        ("{type: workload.cancelled, name: old}", "u1"),
        ("{type: flavor.set, name: f, actor: ci}", "ci"),
        ("{type: batch, actor: ci, events: [{type: flavor.set, name: f}]}", "ci"),
        (work("new", "actor: ci"), "ci"),
        (work("old", "priority: 1, actor: ci"), "ci"),
    ],
)
async def test_history_names_who_applied_a_change_unless_the_file_names_another(cluster, monkeypatch, text, actor):
    teller, subjects = Storyteller(HistoryQuery(kind="user", name=actor)), Subjects()

    class Deciding:
        async def publish_and_wait(self, records, progress=None):
            made = [cluster.pool.decide(record, None) for record in records]
            for entry, _ in made:
                teller.follow(tell(subjects, entry))
            return [entry for entry, _ in made]

    for user, applied in (("u0", work("old")), ("u1", text)):
        monkeypatch.setenv("LOGNAME", user)
        assert await carry_out(Deciding(), await cluster.plan(applied), print, print, int) == 0
    assert {action.actor for episode in teller.history().items for action in episode.actions} == {actor}


async def test_a_pods_priority_class_leaves_the_pools_class_of_that_name_alone(tmp_path):
    cluster = Cluster(tmp_path)
    await cluster.apply(priority_class("WorkloadPriorityClass", "high", 1000))
    plan = await cluster.plan(priority_class("PriorityClass", "high", -5))
    assert (plan.steps, ["keeps its value" in each for each in plan.warnings]) == ([], [True])
    await cluster.apply(priority_class("PriorityClass", "low", -5))
    assert (await cluster.plan(priority_class("PriorityClass", "low", -5))).warnings == []
