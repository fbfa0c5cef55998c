"""What the bridge carries out of topology requests, least counts, checks and moves."""

import json

import pytest
from msgspec.structs import replace

from fairlog.client import Pods
from fairlog.kubernetes import marks
from fairlog.kubernetes.objects import read_node
from fairlog.kubernetes.placing import openings
from fairlog.kubernetes.steps import Wait
from fairlog.kubernetes.templates import additions, edited, undoing
from fairlog_schemas import events as ev
from fairlog_schemas.parts import PodSet, Slice, Toleration, TopologyRequest
from tests.kubernetes import manifests
from tests.kubernetes.test_steps import CPU, STOPPED, facts, job, pod, pool, step, workload

RACK = {"kueue.x-k8s.io/podset-required-topology": "rack"}
SLICED = {"kueue.x-k8s.io/podset-slice-required-topology": "rack", "kueue.x-k8s.io/podset-slice-size": "1"}
FLEXIBLE = {"kueue.x-k8s.io/job-min-parallelism": "1"}


def wanted(of_pods, of_job=None, nodes=True, shadow=False):
    template = manifests.job("train")["spec"]["template"] | {"metadata": {"annotations": of_pods}}
    given = job(template=template, annotations=of_job, parallelism=2)
    return facts(given, pool=pool(ev.PoolSet(nodes=nodes)), shadow=shadow).wanted


def test_a_level_is_passed_on():
    assert wanted(RACK).pod_sets[0].topology == TopologyRequest(required="rack")


def test_slices_and_a_least_count_are_passed_on_but_a_shadow_counts_the_whole():
    assert wanted(SLICED).pod_sets[0].topology.slices == (Slice(level="rack", size=1),)
    assert wanted({}, FLEXIBLE).pod_sets[0].min_count == 1
    assert wanted(SLICED, FLEXIBLE, shadow=True).pod_sets == (PodSet(count=2, requests=CPU),)
    assert "only a pool with nodes" in wanted(RACK, nodes=False)


def test_pods_get_what_their_flavor_and_the_checks_add():
    admitted = Pods(name="main", count=1, requests=CPU, flavors={"cpu": "f"}, nodes={})
    admitted = replace(admitted, node_selector={"booking": "b1"}, tolerations=(Toleration(key="booked"),))
    changes = additions({}, admitted, pool(ev.FlavorSet(name="f", node_labels={"kind": "spot"})))
    assert changes["nodeSelector"] == {"kind": "spot", "booking": "b1"}
    assert [each["key"] for each in changes["tolerations"]] == ["booked"]


def placed(pods, nodes, slice_size=None):
    """The node of each gated pod, by its index. A node's rack is its first letter."""
    topology = slice_size and TopologyRequest(slices=(Slice(level="rack", size=slice_size),))
    held = workload(1, size=len(nodes), nodes=dict.fromkeys(nodes, 1))
    held = replace(held, pod_sets=(replace(held.pod_sets[0], topology=topology),))
    cluster = {name: read_node(manifests.node(name, 8, {"rack": name[0]})) for name in nodes}
    known = facts(job(1, suspend=False, parallelism=len(nodes)), held, pods, nodes=cluster)
    return {each.places["ns/train"].number: node for each, _, node in openings(known, held.attempt)}


def test_a_pod_takes_the_node_of_its_rank_whenever_it_comes():
    assert placed([pod(None, index=2), pod(None, index=0)], ["b1", "a2", "a1"]) == {0: "b1", 2: "a1"}
    leaving = replace(pod("b1", index=0), is_terminating=True)
    assert placed([leaving, pod(None, index=0)], ["b1", "a2"]) == {}
    assert placed([pod("a2", index=1), pod(None, index=7)], ["b1", "a2"]) == {7: "b1"}


def test_after_a_move_a_pod_joins_the_rest_of_its_slice():
    stayed = [pod("b1", index=1), pod("a2", index=2)]  # the ranks no longer follow the order of the nodes
    assert placed([*stayed, pod(None, index=0)], ["a1", "a2", "b1", "b2"], slice_size=2) == {0: "b2"}


def test_a_job_that_the_first_release_pinned_gets_its_own_template_back_and_a_gate_when_it_is_moved():
    pinned = {"affinity": {"nodeAffinity": {"pinned": "to n1"}}, "nodeSelector": {"kind": "spot"}}
    original = dict.fromkeys(("nodeSelector", "tolerations", "affinity", "schedulingGates"))
    written = {marks.ADMISSION: json.dumps({"job": "job-1", "uid": 1, "attempt": 1, "original": original})}
    written[marks.MARK] = '{"job":"job-1","log":"log","pool":"default","seq":1}'
    running, moved = job(annotations=written, suspend=False, pod=pinned), workload(1, nodes={"n2": 1})
    assert step(running, workload(1, nodes={"n1": 1}), [pod("n1")]) == Wait()
    stopping = step(running, moved, [pod("n1")])
    assert (stopping.patch["spec"], stopping.warning[1]) == ({"suspend": True}, "its pods were moved off node n1")
    stopped = job(
        annotations=stopping.patch["metadata"]["annotations"], pod=pinned, status={"conditions": STOPPED["conditions"]}
    )
    gated = {"affinity": None, "nodeSelector": None, "schedulingGates": [{"name": "fairlog.io/placement"}]}
    assert step(stopped, moved, steady_s=9).patch["spec"] == {"suspend": False, "template": {"spec": gated}}


@pytest.mark.parametrize(
    "edits",
    [
        [(("a", "new", "deep"), 1), (("a", "new", "other"), 2)],
        [(("list", 0, "x"), 5), (("list", 1), {"y": 1})],
        [(("a", "kept"), None), (("none",), [1])],
    ],
)
def test_edits_are_undone_exactly(edits):
    spec = {"a": {"kept": 1}, "list": [{"x": 1}]}
    assert edited(spec, edits) != spec
    assert edited(edited(spec, edits), undoing(spec, edits)) == spec == {"a": {"kept": 1}, "list": [{"x": 1}]}


def test_the_annotations_that_a_check_asks_for_reach_the_template_and_leave_with_the_admission():
    booked = {"autoscaling.x-k8s.io/consume-provisioning-request": "r1"}
    patch = step(job(), workload(1, has_started=False), pod_annotations={"main": booked}).patch
    assert patch["spec"]["template"] == {"metadata": {"annotations": booked}}
    template = manifests.job("train")["spec"]["template"] | patch["spec"]["template"]
    status = {"conditions": STOPPED["conditions"]}
    stopped = job(annotations=patch["metadata"]["annotations"], template=template, status=status)
    restoring = step(stopped, workload(), steady_s=9).patch["spec"]
    assert restoring == {"template": {"metadata": {"annotations": dict.fromkeys(booked)}}}
