"""The bridge in charge of a real control plane, under the chart's role and policy."""

from tests.kubernetes import manifests
from tests.kubernetes.manifests import SPOT_TAINT, URGENT, container, queues
from tests.support import eventually

PREEMPTED = ("admitted", "evicted preempted", "released preempted")
SUCCEEDED = ("admitted", "released finished", "ended succeeded")
CANCELLED = ("admitted", "released finished", "ended cancelled")


def test_a_job_waits_with_a_reason_runs_is_preempted_and_gets_its_template_back(world):
    world.install()
    world.add_node("n1", 16)
    world.send(*queues(world.namespace, cpu=2))
    kubeconfig, renewed = world.folder / "kubeconfig", world.folder / "renewed"
    valid = world.account.kubeconfig.read_text()
    kubeconfig.write_text(valid.replace(world.account.token, "expired"))
    renewed.write_text(valid.replace("current-context: test", "current-context: another"))  # it must keep to its own
    world.launch_bridge(kubeconfig=kubeconfig)
    world.bridge.wait_until(lambda: "Unauthorized" in world.bridge.output())
    renewed.replace(kubeconfig)
    own = {"nodeSelector": {"kind": "spot"}, "tolerations": [{"key": "mine", "operator": "Exists"}]}
    written = world.create("low", cpu=2, pod=own)["spec"]["template"]
    world.run("low")
    assert world.pods("low")[0]["spec"]["tolerations"][:2] == [*own["tolerations"], SPOT_TAINT]
    (submitted,) = world.events("workload.submitted", "low")
    assert (submitted["user"], sorted(submitted["groups"])) == ("alice", ["research", "vision"])

    world.create("next")
    assert "cpu" in world.await_status("next", "waiting: ")
    assert "waiting: " in world.user.kubectl("describe", "job", "next", "-n", world.namespace).stdout

    priority_class = {"metadata": {"name": world.namespace}, "value": 7}
    world.admin.create("/apis/scheduling.k8s.io/v1/priorityclasses", priority_class)
    world.create("high", cpu=2, pod={"priorityClassName": world.namespace})
    world.await_terminating("low")
    world.settle()
    assert (world.story("low"), world.pods("high")) == (list(PREEMPTED[:2]), [])
    assert f"preempted by {world.namespace}/high" in world.user.kubectl("events", "-n", world.namespace).stdout

    world.let_go("low")
    world.run("high")
    assert world.pods("high")[0]["spec"]["nodeSelector"] == {"kind": "spot"}
    world.await_status("low", "waiting: ")
    assert world.job("low")["spec"]["template"] == written
    assert world.metrics()['fairlog_kubernetes_jobs{state="waiting"}'] == 2

    world.end("high")
    world.run("low")
    world.end("low")
    world.await_story("low", *PREEMPTED, *SUCCEEDED)
    world.run("next")
    assert [world.resumptions(name) for name in ("low", "high", "next")] == [[1, 2], [1], [1]]
    assert world.rejections() == []


def test_failure_deletion_cancelling_and_edits_reach_the_other_side(world):
    world.install()
    world.add_node("n1", 32)
    world.send(*queues(world.namespace, cpu=16))
    world.start_bridge()
    world.create("fails", backoffLimit=0)
    world.create("brief", ttlSecondsAfterFinished=0)
    for name in ("deleted", "orphaned", "cancelled", "paused"):
        world.create(name)
    world.create("shrinks", parallelism=3, completions=3)
    world.create("too-wide", parallelism=99)
    for name in ("fails", "brief", "deleted", "orphaned", "cancelled", "paused"):
        world.run(name)
    world.run("shrinks", 3)

    world.end("fails", "Failed")
    world.end("brief")
    world.delete("deleted")
    world.delete("orphaned", propagationPolicy="Orphan")
    world.fairlog("cancel", f"{world.namespace}/cancelled", check=True)
    world.edit("paused", suspend=True)
    world.report(world.pods("shrinks")[0], "Succeeded")
    world.edit("too-wide", parallelism=2)
    world.await_story("fails", "admitted", "released finished", "ended failed")
    assert "BackoffLimitExceeded" in world.events("workload.finished", "fails")[0]["reason"]
    world.await_story("brief", *SUCCEEDED)
    assert eventually(lambda: world.events("workload.resized", "shrinks"))[0]["pod_sets"] == [{"count": 2}]
    world.run("too-wide", 2)

    world.create("deleted")
    world.await_status("deleted", "held: the pods of an earlier Job")
    assert world.story("deleted") == world.story("orphaned") == ["admitted"]
    world.let_go("deleted")
    world.end("orphaned")
    world.await_story("deleted", *CANCELLED, "admitted")
    world.await_story("orphaned", *CANCELLED)

    world.let_go("cancelled")
    world.user.kubectl("wait", "--for=condition=failed", "job/cancelled", "-n", world.namespace)
    assert "as cancelled" in world.await_status("cancelled", "ended: ")
    assert world.story("cancelled") == ["admitted", "evicted cancelled", "released cancelled", "ended cancelled"]

    world.let_go("paused")
    assert "`fairlog resume" in world.await_status("paused", "waiting: it is suspended")
    world.edit("paused", parallelism=2)
    eventually(lambda: len(world.events("workload.updated", "paused")) == 2)
    world.fairlog("resume", f"{world.namespace}/paused", check=True)
    world.run("paused", 2)
    assert world.rejections() == []


def test_a_job_that_cannot_be_queued_says_why_and_is_queued_once_it_can(world):
    world.install()
    world.send(*queues(world.namespace, cpu=8))
    world.start_bridge()
    limits = [{"type": "Container", "defaultRequest": {"cpu": "3"}}]
    ranges = f"/api/v1/namespaces/{world.namespace}/limitranges"
    world.admin.create(ranges, {"metadata": {"name": "defaults"}, "spec": {"limits": limits}})
    world.create("claims", pod={"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]})
    world.create("classy", labels={"kueue.x-k8s.io/priority-class": "gold"})
    world.create("boxed", pod={"runtimeClassName": world.namespace, "containers": [container()]})
    world.create("early", queue="later")
    assert "a claim that pods share" in world.await_status("claims", "refused: ")
    assert '"gold" does not exist' in world.await_status("classy", "refused: ")
    world.await_status("boxed", "refused: RuntimeClass")
    world.await_status("early", "waiting: LocalQueue")
    described = world.user.kubectl("describe", "job", "claims", "-n", world.namespace).stdout
    assert described.count("a claim that pods share") == 2  # the annotation and the Event
    world.settle()
    assert world.rejections() == ["unknown_priority_class"]

    runtime = {"metadata": {"name": world.namespace}, "handler": "box", "overhead": {"podFixed": {"cpu": "250m"}}}
    world.admin.create("/apis/node.k8s.io/v1/runtimeclasses", runtime)
    world.send(
        {"type": "priority_class.set", "name": "gold", "value": 1},
        {"type": "local_queue.set", "namespace": world.namespace, "name": "later", "cluster_queue": "absent"},
    )
    world.await_status("classy", "admitted: ")
    world.await_status("boxed", "admitted: ")
    world.await_status("early", "waiting: its ClusterQueue absent does not exist")
    assert world.events("workload.submitted", "boxed")[0]["pod_sets"][0]["requests"] == {"cpu": "3250m"}


def test_pods_go_to_their_admitted_nodes_and_leave_a_node_that_is_lost(world):
    world.install()
    for name, cpu in (("n1", 4), ("n2", 8), ("n3", 8)):
        world.add_node(name, cpu)
    other = manifests.job("", cpu="1500m")["spec"]["template"]["spec"] | {"nodeName": "n1"}
    world.admin.create(world.pods_path, {"metadata": {"name": "other"}, "spec": other})
    world.send(*queues(world.namespace, cpu=100, nodes=True), {"type": "node.set", "name": "long-gone"})
    world.start_bridge()
    assert world.events("batch", None)[0]["events"] == [{"type": "node.deleted", "name": "long-gone"}]
    assert world.events("namespace.set", world.namespace)

    term = {"matchExpressions": [{"key": "kind", "operator": "Exists"}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    written = world.create("gang", cpu=2, parallelism=4, completions=9, pod={"affinity": affinity})["spec"]["template"]
    assert world.run("gang", 4) == ["n1", "n2", "n2", "n2"]  # left to itself, kube-scheduler would spread them
    world.report(next(pod for pod in world.pods("gang") if pod["spec"]["nodeName"] == "n1"), "Succeeded")
    assert world.run("gang", 4) == ["n1", "n2", "n2", "n2"]
    world.create("single", cpu=2)
    assert world.run("single") == ["n2"]
    world.report_node("n1", "True", lastHeartbeatTime="2030-01-01T00:00:00Z")
    world.settle()
    assert [each.get("occupied") for name in ("n1", "n2") for each in world.events("node.set", name)] == [
        {"cpu": "1500m", "pods": 1},
        None,
    ]

    # The node controller taints a silent node, and later deletes its pods, which no kubelet confirms.
    world.report_node("n1", "Unknown")
    unreachable = {"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}
    world.admin.patch("/api/v1/nodes/n1", {"spec": {"taints": [unreachable]}})
    stranded = next(pod for pod in world.pods("gang") if pod["spec"]["nodeName"] == "n1")
    world.admin.delete(f"{world.pods_path}/{stranded['metadata']['name']}")
    world.await_story("gang", "admitted", "moved")
    assert world.run("gang", 4) == ["n2", "n2", "n2", "n3"]

    world.admin.delete("/api/v1/nodes/n3")  # and no other has room
    world.let_go("gang", but_on="n1")
    world.await_status("gang", "waiting: ")
    assert world.story("gang")[2:4] == ["evicted node_deleted", "released node_deleted"]
    assert (world.job("gang")["spec"]["template"], world.story("single")) == (written, ["admitted"])
    assert world.rejections() == []


def test_a_conflict_a_lagging_watch_and_an_expired_one_lose_nothing(world):
    world.install()
    world.add_node("n1", 16)
    world.send(*queues(world.namespace, cpu=2))
    world.start_bridge()

    def raise_it_first(path, body):
        world.relay.before = lambda path, body: False
        world.edit("grows", parallelism=3)

    world.relay.before = raise_it_first
    world.create("grows")
    world.await_status("grows", "waiting: ")
    assert (world.story("grows"), world.resumptions("grows")) == (list(CANCELLED), [])
    assert 409 in [status for _, _, status in world.relay.requests]

    world.relay.blind("pods")
    world.create("low", cpu=2)
    world.run("low")
    world.create("high", cpu=2, labels=URGENT)
    world.await_terminating("low")
    eventually(lambda: world.relay.requests.count(("GET", world.pods_path, 200)) >= 2)
    assert world.story("low") == list(PREEMPTED[:2])

    world.relay.blind("pods", "jobs")
    world.let_go("low")
    world.delete("grows")
    world.create("unseen", queue="nowhere")
    world.plane.api_server.kill()  # it comes back without the versions that the bridge has missed
    world.relay.blind()
    world.plane.api_server.launch()
    world.plane.api_server.wait_until(world.plane.is_ready)
    world.await_status("high", "admitted: ")
    world.await_status("unseen", "waiting: ")
    world.await_story("grows", *CANCELLED, "ended cancelled")
    assert world.metrics()['fairlog_kubernetes_lists_total{resource="jobs"}'] == 2
    world.run("high")
