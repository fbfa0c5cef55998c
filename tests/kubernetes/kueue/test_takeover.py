"""Shadowing the real Kueue and taking over from it, by the steps in docs/from-kueue.md."""

import re
import subprocess
import time

import pytest
import yaml

from tests.kubernetes import manifests
from tests.kubernetes.control_plane import CHART, RELEASE, RELEASE_NAMESPACE, ControlPlane, kubectl
from tests.kubernetes.kueue.real import WEBHOOKS, Kueue
from tests.kubernetes.kueue.resources import GROUP, cluster_queue, flavor, local_queue, priority_class, resource
from tests.support import eventually
from tests.support.commands import ROOT

HOST = "kubernetes.io/hostname"
pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """One of its own, as Kueue's webhooks see every Job."""
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as running:
        yield running


@pytest.fixture
def kueue(control_plane, tmp_path):
    with Kueue(control_plane, tmp_path / "kueue") as running:
        yield running


def team(amount):
    preemption = {"withinClusterQueue": "LowerPriority"}
    return cluster_queue("team", amount, cohort="lab", preemption=preemption, version="v1beta1")


def run_from_the_manual(admin, name):
    script = re.search(rf"step: {name} -->\s+```sh\n(.*?)```", (ROOT / "docs/from-kueue.md").read_text(), re.DOTALL)[1]
    env = {"KUBECONFIG": admin.kubeconfig, "HOME": admin.kubeconfig.parent, "PATH": f"{kubectl().parent}:/usr/bin:/bin"}
    subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], env=env, check=True, timeout=300)


def test_nothing_is_lost_or_restarted(kueue, world, resources):
    def pod_uids(*names):
        return {name: sorted(pod["metadata"]["uid"] for pod in world.pods(name)) for name in names}

    def are_suspended(*names):
        return [world.job(name)["spec"]["suspend"] for name in names]

    def upgrade(*options):
        world.admin.helm("upgrade", RELEASE, CHART, "--namespace", RELEASE_NAMESPACE, "--reuse-values", *options)

    def start_bridge(account, *options):
        world.launch_bridge("--kueue-resources", *options, kubeconfig=account.kubeconfig)
        world.bridge.wait_until(lambda: '"ready"' in world.bridge.output())

    # Kueue is in charge. The team has 3 CPUs and borrows 1, and Kueue places the work of another queue by topology.
    world.add_node("n1", 16)
    world.admin.patch("/api/v1/nodes/n1", {"metadata": {"labels": {HOST: "n1"}}})
    on_spot = {"nodeLabels": {"kind": "spot"}, "tolerations": [manifests.SPOT_TAINT]}
    resources.apply(
        resource("Topology", "hosts", levels=[{"nodeLabel": HOST}]),
        flavor("spot", **on_spot),
        flavor("placed", topologyName="hosts", **on_spot),
        priority_class("urgent", 100),
        team(3),
        cluster_queue("lender", 1, cohortName="lab"),
        cluster_queue("racks", 2, ["placed"]),
        local_queue(world.namespace),
        local_queue(world.namespace, "racks", "racks"),
    )
    world.create("gang", parallelism=2, suspend=False)
    world.create("placed", queue="racks", suspend=False)
    world.run("gang", 2)
    world.run("placed")

    # The shadow sees an admission, a change of quota, a preemption and an end.
    account = world.plane.install_chart({"bridge": {"shadow": True}, "kueue": {"resources": True}})
    start_bridge(account, "--shadow")
    for name in ("short", "victim"):
        time.sleep(1)  # Kueue preempts the last admitted, and keeps times to the second
        world.create(name, suspend=False)
        world.run(name)
    eventually(lambda: world.events("workload.started", "victim"), interval_s=0.5)
    world.create("urgent", labels=manifests.URGENT, suspend=False)
    world.let_go("victim")
    world.run("urgent")
    eventually(lambda: "released preempted" in world.story("victim"), interval_s=0.5)
    world.create("first", cpu=2, suspend=False)
    world.end("short")
    world.run("victim")
    resources.apply(team(5))
    world.run("first")
    for name in ("second", "third"):
        world.create(name, cpu=2, suspend=False)
    resources.await_status("clusterqueues", "team", pendingWorkloads=2, admittedWorkloads=4)
    eventually(lambda: world.events("workload.submitted", "third"))
    eventually(lambda: world.story("short")[-1] == "ended succeeded", interval_s=0.5)
    assert "fairlog.io" not in str(world.admin.get(world.jobs)), "a shadow writes nothing"
    before = pod_uids("gang", "placed", "victim", "urgent", "first")

    # The takeover. A Job that comes in the middle of it starts by itself.
    world.admin.kubectl("delete", *WEBHOOKS)
    kueue.stop()
    world.bridge.stop()
    world.create("early", queue="racks", pod={"tolerations": [manifests.SPOT_TAINT]}, suspend=False)
    world.run("early")
    before |= pod_uids("early")
    running = [*before]
    upgrade("--set", "bridge.shadow=false")
    world.plane.wait_for_policies(True, True)
    start_bridge(account)
    for name in running:
        world.await_status(name, "admitted: ")
    for name in ("second", "third"):
        world.await_status(name, "waiting: ")
    world.create("late", cpu=2, suspend=False)
    usage = [{"name": "spot", "resources": [{"name": "cpu", "total": "6", "borrowed": "1"}]}]
    counts = {"pendingWorkloads": 3, "admittedWorkloads": 4}
    resources.await_status("clusterqueues", "team", Accepted="Accepted", flavorsUsage=usage, **counts)

    # Kueue's Workloads go, and the chart's definitions take the place of Kueue's.
    run_from_the_manual(world.admin, "workloads")
    run_from_the_manual(world.admin, "conversion")
    upgrade("--set", "kueue.definitions=true", "--take-ownership", "--force-conflicts")
    resources.await_status("resourceflavors", "spot", Accepted="Accepted")
    resources.await_status("clusterqueues", "team", cohortName="lab", **counts)
    assert f"workloads.{GROUP}" not in world.admin.kubectl("get", "crd").stdout
    assert (pod_uids(*running), are_suspended("second", "third", "late")) == (before, [True] * 3)

    # fairlog is in charge: the line moves in its order, and a manifest in the old version still changes a quota.
    world.end("first")
    world.run("second")
    assert are_suspended("third", "late") == [True, True]
    resources.apply(team(7))
    world.run("third")
    resources.delete("clusterqueues", "lender")
    eventually(lambda: not resources.exists("clusterqueues", "lender"))
    world.end("gang")
    world.end("third")
    world.run("late")
    assert pod_uids("placed", "victim", "urgent").items() <= before.items()

    # A pod that Kueue's template gates is let through by the bridge.
    assert f"{GROUP}/topology" in yaml.safe_dump(world.job("placed")["spec"]["template"])
    world.end("placed", "Failed")
    world.run("placed")
    for name in ("placed", "early", "victim", "urgent", "second", "late"):
        world.end(name)
    for name in (*running, "second", "third", "late"):
        eventually(lambda name=name: world.story(name)[-1] == "ended succeeded", interval_s=0.5)
    assert world.rejections() == []
    world.fairlog("verify", check=True)
