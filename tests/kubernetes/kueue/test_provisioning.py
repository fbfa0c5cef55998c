"""Checks that provision, in a real cluster with a stand-in autoscaler."""

import pytest

from tests.kubernetes import kinds, manifests
from tests.kubernetes.kueue.autoscaler import GROUP, Autoscaler
from tests.kubernetes.kueue.resources import checked_by, cluster_queue, flavor, local_queue, provisioning
from tests.support import eventually

GPU = "nvidia.com/gpu"
DURATION = "provreq.kueue.x-k8s.io/maxRunDurationSeconds"


@pytest.fixture
def autoscaler(world):
    autoscaler = Autoscaler(world.admin, world.namespace)
    yield autoscaler
    autoscaler.uninstall()


def create(world, name, duration="600"):
    job = manifests.job(name, pod={"containers": [manifests.container(limits={GPU: 8})]}, parallelism=2)
    job["metadata"]["annotations"] = {DURATION: duration}
    return world.user.create(world.jobs, job)


def test_a_pool_without_a_node_scales_up_and_a_stock_out_falls_through(world, resources, follow, autoscaler):
    world.send({"type": "pool.set", "nodes": True})
    follow()
    config = {
        "parameters": {"tier": "flex"},
        "retryStrategy": {"backoffLimitCount": 1, "backoffBaseSeconds": 1},
        "podSetUpdates": {"nodeSelector": [{"key": "lot", "valueFromProvisioningClassDetail": "Lot"}]},
    }
    resources.apply(
        flavor("h100", nodeLabels={"gpu": "h100"}),
        flavor("a100", nodeLabels={"gpu": "a100"}, tolerations=[manifests.SPOT_TAINT]),
        cluster_queue("team", 16, ("h100", "a100"), GPU, **checked_by()),
        local_queue(world.namespace),
        *provisioning(**config),
    )
    said = resources.await_status("clusterqueues", "team", Active="AdmissionCheckInactive")
    assert "does not serve ProvisioningRequests" in said["Active"]
    autoscaler.install()
    resources.await_status("admissionchecks", "stock", Active="Ready")

    job = create(world, "train")
    first, pods = autoscaler.next_request()
    assert (first["spec"]["provisioningClassName"], first["spec"]["podSets"][0]["count"]) == ("queued.example.org", 2)
    assert first["spec"]["parameters"] == {"tier": "flex", "maxRunDurationSeconds": "600"}
    assert first["metadata"]["ownerReferences"][0]["uid"] == job["metadata"]["uid"]
    assert (pods["nodeSelector"], pods["containers"][0]["resources"]["requests"]) == ({"gpu": "h100"}, {GPU: "8"})
    counts = {"pendingWorkloads": 0, "reservingWorkloads": 1, "admittedWorkloads": 0}
    resources.await_status("clusterqueues", "team", **counts)
    resources.await_status("localqueues", f"{world.namespace}/main", **counts)

    world.bridge.kill()
    autoscaler.answer(first, "Failed", "out of H100s")
    follow()
    second, pods = autoscaler.next_request()
    assert (pods["nodeSelector"], pods["tolerations"]) == ({"gpu": "a100"}, [manifests.SPOT_TAINT])
    assert world.job("train")["spec"]["suspend"]
    autoscaler.answer(second, "Provisioned", Lot="seven")
    world.await_story("train", "quota_reserved", "quota_released retry", "quota_reserved", "admitted")
    eventually(lambda: len(world.pods("train")) == 2)
    for pod in world.pods("train"):
        assert pod["spec"]["nodeSelector"] == {"gpu": "a100", "lot": "seven"}
        assert pod["metadata"]["annotations"][f"{GROUP}/consume-provisioning-request"] == second["metadata"]["name"]
        assert pod["metadata"]["annotations"][f"{GROUP}/provisioning-class-name"] == "queued.example.org"
    assert "out of H100s" in world.events("workload.checked", "train")[0]["message"]

    # The autoscaler takes the nodes back. The template must not go on naming a request that is gone.
    autoscaler.answer(second, "CapacityRevoked")
    eventually(lambda: GROUP not in str(world.job("train")["spec"]["template"]), interval_s=0.25)
    eventually(lambda: not (autoscaler.requests() or autoscaler.templates()), interval_s=0.25)
    assert world.job("train")["spec"]["suspend"]

    create(world, "doomed")
    for _ in range(2):
        autoscaler.answer(autoscaler.next_request()[0], "Failed", "out of everything")
    world.await_status("doomed", "ended: ")

    create(world, "odd", duration="9" * 300)
    answer, *_ = eventually(lambda: world.events("workload.checked", "odd"), interval_s=0.5)
    assert (answer["state"], "spec.parameters.maxRunDurationSeconds" in answer["message"]) == ("retry", True)
    world.delete("odd")
    eventually(lambda: not (autoscaler.requests() or autoscaler.templates()), interval_s=0.25)

    pod = world.make(kinds.made("Pod", "bare", {"containers": [manifests.container(limits={GPU: 8})]}))
    assert autoscaler.next_request()[0]["metadata"]["ownerReferences"][0]["uid"] == pod["metadata"]["uid"]
