"""Kueue's resources in a real cluster, under the chart's definitions."""

import re

import httpx
import pytest

from tests.kubernetes.kueue.resources import cluster_queue, flavor, local_queue, priority_class, resource
from tests.support import eventually

IN_USE = {"metadata": {"finalizers": ["kueue.x-k8s.io/resource-in-use"]}}


@pytest.fixture
def configured(world):
    """The pool's queues, flavors and so on, as the ledger has them."""

    def objects():
        found = {}
        for event in (each for entry in world.ledger() for each in entry["event"].get("events", [entry["event"]])):
            kind, _, verb = event["type"].partition(".")
            if kind != "namespace" and verb in ("set", "deleted"):
                found[f"{kind} {event.get('name')}"] = event if verb == "set" else None
        return {key: event for key, event in found.items() if event}

    return objects


def test_kubectl_configures_the_pool_and_shows_how_each_queue_stands(world, resources, follow, configured, spawn):
    spawn("projector")
    follow.install()
    main = f"{world.namespace}/main"
    resources.apply(
        flavor("spot"),
        priority_class("urgent", 100),
        cluster_queue("team", cohort="lab", version="v1beta1"),
        cluster_queue("typo", queingStrategy="StrictFIFO"),
        cluster_queue("bare", flavors=["absent"]),
        resource("Cohort", "loop", parentName="loop"),
        local_queue(world.namespace),
        local_queue(world.namespace, "astray", "typo"),
    )
    follow()
    for name in ("one", "two", "three"):
        world.create(name)
    usage = [{"name": "spot", "resources": [{"name": "cpu", "total": "2", "borrowed": "0"}]}]
    counts = {"pendingWorkloads": 1, "reservingWorkloads": 2, "admittedWorkloads": 2}
    resources.await_status("clusterqueues", "team", Active="Ready", flavorsUsage=usage, **counts)
    resources.await_status("localqueues", main, Active="Ready", **counts)
    resources.await_status("localqueues", f"{world.namespace}/astray", Active="ClusterQueueDoesNotExist")
    resources.await_status("cohorts", "loop", Accepted="Refused")
    table = [re.sub(" +", " ", row).strip() for row in world.admin.kubectl("get", "cq").stdout.splitlines()]
    assert table[:3] == [
        "NAME COHORT PENDING WORKLOADS ADMITTED WORKLOADS STATE ACCEPTED MESSAGE",
        "bare 0 0 FlavorNotFound True",
        "team lab 1 2 Ready True",
    ]
    assert table[3].startswith("typo 0 0 Refused False spec.queingStrategy: no such field")
    told = world.admin.get("/api/v1/events", fieldSelector="reason=Refused,involvedObject.kind=ClusterQueue")["items"]
    assert [each["involvedObject"]["name"] for each in told] == ["typo"]
    assert world.metrics()["fairlog_kubernetes_refused_resources"] == 2
    assert "main" in world.user.kubectl("get", "localqueues", "-n", world.namespace).stdout

    # An amendment outlasts an edit, and what the manifest can say is put back.
    amendment = "{amend: cluster_queue, name: team, max_runtime_s: 3600, max_workloads: 7, weight: 5}"
    world.fairlog("apply", "-", input=amendment, check=True)
    resources.apply(cluster_queue("team", 3, cohort="lab", version="v1beta1"))
    resources.await_status("clusterqueues", "team", pendingWorkloads=0, admittedWorkloads=3)
    team = configured()["cluster_queue team"]
    assert (team["max_runtime_s"], team["max_workloads"], team.get("weight")) == (3600, 7, None)

    # Deletions, of which one is made while the bridge is down. Kueue's finalizer stays while it would with Kueue.
    for plural, name in (("clusterqueues", "team"), ("clusterqueues", "bare"), ("resourceflavors", "spot")):
        world.admin.patch(resources.path(plural, name), IN_USE)
    world.bridge.kill()
    resources.delete("workloadpriorityclasses", "urgent")
    follow()
    assert "priority_class urgent" not in configured()
    for plural, name in (("resourceflavors", "spot"), ("clusterqueues", "bare")):
        resources.delete(plural, name)
    eventually(lambda: not resources.exists("clusterqueues", "bare"))
    assert configured().keys() == {"flavor spot", "cluster_queue team", "local_queue main", "local_queue astray"}
    resources.delete("clusterqueues", "team")
    resources.await_status("clusterqueues", "team", Active="Terminating", admittedWorkloads=3)
    for name in ("one", "two", "three"):
        world.end(name)
    eventually(lambda: not (resources.exists("clusterqueues", "team") or resources.exists("resourceflavors", "spot")))
    assert world.rejections() == []


def test_a_shadow_waits_for_the_definitions_follows_them_and_writes_nothing(world, resources, follow, configured):
    account = follow.install(shadow=True)
    definition = world.admin.kubectl("get", "crd", "clusterqueues.kueue.x-k8s.io", "-o", "yaml").stdout
    world.admin.kubectl("delete", "crd", "clusterqueues.kueue.x-k8s.io")
    world.send({"type": "cluster_queue.set", "name": "by-hand"})
    world.launch_bridge("--shadow", "--kueue-resources", kubeconfig=account.kubeconfig)
    world.bridge.wait_until(lambda: "kueue.definitions" in world.bridge.output())
    assert "does not serve" in httpx.get(f"http://{world.address}/readyz", trust_env=False).text
    world.admin.kubectl("create", "-f", "-", stdin=definition)
    world.bridge.wait_until(lambda: '"ready"' in world.bridge.output())
    assert configured().keys() == {"cluster_queue by-hand"}, "a cluster without any resource deletes nothing"

    resources.apply(flavor("spot"), cluster_queue("team"), cluster_queue("typo", queingStrategy="StrictFIFO"))
    eventually(lambda: configured().keys() == {"flavor spot", "cluster_queue team"}, interval_s=0.5)
    world.bridge.wait_until(lambda: "a resource is refused" in world.bridge.output())
    assert "status" not in resources.get("clusterqueues", "team")
    assert 'fairlog_kubernetes_api_errors_total{code="403"}' not in world.metrics(), "its role lets it write nothing"
