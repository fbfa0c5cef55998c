"""Topologies, admission checks and `pods`, as `apply` treats them."""

import pytest

from fairlog.audit.subjects import CONFIG, Subjects
from fairlog.configuration.applying import make_plans
from fairlog.configuration.plan import by_pool
from fairlog.engine.pool import Pool
from fairlog.formats.files import read_statements
from fairlog.formats.statements import record_of
from fairlog.readmodel.memory import MemoryReader
from fairlog_schemas import events as ev
from tests.configuration.test_plan import Cluster
from tests.formats.test_kubernetes import NODE

FLAVOR = "- {type: flavor.set, name: f}\n"
RACKS = """
- {type: cluster_queue.set, name: c, admission_checks: [{name: ok}]}
- {type: flavor.set, name: f, topology: t}
- {type: admission_check.set, name: ok}
- {type: topology.set, name: t, levels: [block, rack]}
"""


async def test_they_are_made_first_changed_read_back_and_pruned_last(tmp_path):
    cluster = Cluster(tmp_path)
    assert await cluster.apply(RACKS) == ["+ topology t", "+ admission_check ok", "+ flavor f", "+ cluster_queue c"]
    assert await cluster.apply(RACKS.replace("block, ", "")) == [
        "~ topology t",
        "levels: [block, rack] -> [rack]",
        "3 unchanged",
    ]
    assert ev.TopologySet(name="t", levels=("rack",)) in await cluster.configuration()
    assert (await cluster.apply(FLAVOR, prune=True))[:3] == [
        "- cluster_queue c",
        "- admission_check ok",
        "- topology t",
    ]
    assert await cluster.configuration() == [ev.FlavorSet(name="f")]


def test_history_knows_what_a_check_was():
    subjects, first = Subjects(), ev.AdmissionCheckSet(name="ok", timeout_s=5)
    list(subjects.of_event(first, accepted=True))
    (touch,) = subjects.of_event(ev.AdmissionCheckDeleted(name="ok"), accepted=True)
    assert (touch.target, touch.before, touch.after, touch.subjects) == ("ok", first, None, {CONFIG})


@pytest.mark.parametrize(("rules", "resources", "warnings"), [(1, ["cpu"], 1), (2, ["cpu", "pods"], 0)])
async def test_a_pool_that_does_not_count_pods_is_told_so(tmp_path, rules, resources, warnings):
    pool, path = Pool("default", rules=rules), tmp_path / "in.yaml"
    pool.decide(record_of(ev.FlavorSet(name="f"), None), 0)
    path.write_text("{type: cluster_queue.set, name: c, max: {pods: 2}}\n" + NODE.replace("cpu: 4", "cpu: 4, pods: 9"))
    pools = by_pool(read_statements([path], pool=None, warn=print))
    (plan,) = await make_plans(MemoryReader([pool]), pools, prune=False)
    assert list(plan.steps[0].changes[-1].after.capacity) == resources
    assert ["only if it requests that" in each for each in plan.warnings] == [True] * warnings
