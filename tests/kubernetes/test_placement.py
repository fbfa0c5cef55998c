"""What the bridge carries out of topology requests, least counts, checks and moves, and what it refuses."""

import pytest
from msgspec.structs import replace

from fairlog.client import Pods
from fairlog.kubernetes.objects import read_node
from fairlog.kubernetes.templates import steering
from fairlog_schemas import events as ev
from fairlog_schemas.parts import Toleration, TopologyRequest
from tests.kubernetes import manifests
from tests.kubernetes.test_steps import CPU, facts, job, pod, pool, step, workload

RACK = {"kueue.x-k8s.io/podset-required-topology": "rack"}
SLICED = {"kueue.x-k8s.io/podset-slice-required-topology": "rack", "kueue.x-k8s.io/podset-slice-size": "1"}
FLEXIBLE = {"kueue.x-k8s.io/job-min-parallelism": "1"}


def wanted(of_pods, of_job=None, nodes=True, shadow=False):
    template = manifests.job("train")["spec"]["template"] | {"metadata": {"annotations": of_pods}}
    given = job(template=template, annotations=of_job, parallelism=2)
    return facts(given, pool=pool(ev.PoolSet(nodes=nodes)), shadow=shadow).wanted


def test_a_level_is_passed_on():
    assert wanted(RACK).pod_sets[0].topology == TopologyRequest(required="rack")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((RACK, None, False), "only a pool with nodes"),
        ((SLICED,), "slices need"),
        (({}, FLEXIBLE), "partial admission"),
    ],
)
def test_what_it_would_not_carry_out_is_refused_but_counted_in_shadow(given, cause):
    assert cause in wanted(*given)
    assert wanted(*given, shadow=True).pod_sets[0].count == 2


def test_pods_get_what_the_checks_added():
    admitted = Pods(name="main", count=1, requests=CPU, flavors={}, nodes={})
    admitted = replace(admitted, node_selector={"booking": "b1"}, tolerations=(Toleration(key="booked"),))
    changes = steering(job(), admitted, [ev.FlavorSet(name="f", node_labels={"kind": "spot"})])
    assert changes["nodeSelector"] == {"kind": "spot", "booking": "b1"}
    assert [each["key"] for each in changes["tolerations"]] == ["booked"]


def test_a_job_whose_attempt_was_moved_is_stopped():
    moved = step(job(1, suspend=False), workload(1, nodes={"n2": 1}), [pod("n1")])
    assert moved.warning == ("Evicted", "its pods were moved off node n1")


def test_a_nodes_limit_on_pods_is_left_to_kubernetes():
    assert sorted(read_node(manifests.node("n1", 8)).event.capacity) == ["cpu", "memory"]
