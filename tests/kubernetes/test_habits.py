"""What Kueue's users rely on without knowing it."""

import httpx

from fairlog_schemas.times import parse_time
from tests.kubernetes import kinds, manifests
from tests.kubernetes.control_plane import RELEASE
from tests.kubernetes.manifests import URGENT, queues
from tests.kubernetes.operators import Operators
from tests.kubernetes.test_jobs import PREEMPTED
from tests.support import eventually


def test_defaults_a_new_priority_a_long_grace_and_an_owners_pause_work_as_in_kueue(world):
    world.install()
    world.add_node("n1", 16)
    default_queue = {
        "type": "local_queue.set",
        "namespace": world.namespace,
        "name": "default",
        "cluster_queue": "team",
    }
    default_class = {"type": "priority_class.set", "name": "default", "value": 50}
    world.send(*queues(world.namespace, cpu=2, eviction_grace_s=1), default_queue, default_class)
    world.start_bridge()
    operators, unlabelled = Operators(world), manifests.job("plain", suspend=False)
    del unlabelled["metadata"]["labels"]
    eventually(
        lambda: (
            world.user.http.post(world.jobs, json=unlabelled, params={"dryRun": "All"})
            .json()
            .get("spec", {})
            .get("suspend")
        )
    )
    world.user.create(world.jobs, unlabelled)
    operators.until(lambda: world.events("workload.started", "plain"))
    (arrival,) = world.events("workload.submitted", "plain")
    assert (arrival["queue"], arrival["priority_class"], arrival["user"]) == ("default", "default", "alice")

    world.create("saves", pod={"terminationGracePeriodSeconds": 600})
    operators.until(lambda: world.events("workload.started", "saves"))
    world.user.patch(f"{world.jobs}/plain", {"metadata": {"labels": URGENT}})
    assert operators.until(lambda: world.events("workload.updated", "plain"))[0]["priority"] == 100
    operators.slow = ("saves",)
    world.create("owner", labels=URGENT)
    world.await_terminating("saves")
    evicted_ms = parse_time(world.ledger()[-1]["time"])

    def has_outlasted_the_pools_grace():
        world.send({"type": "clock.ticked"})
        return parse_time(world.ledger()[-1]["time"]) > evicted_ms + 1500

    operators.until(has_outlasted_the_pools_grace)
    assert (world.story("saves"), world.story("plain"), world.pods("owner")) == (list(PREEMPTED[:2]), ["admitted"], [])
    operators.slow = ()
    operators.until(lambda: world.events("workload.started", "owner"))

    world.delete("saves")
    world.edit("plain", suspend=True)
    operators.until(lambda: world.story("plain")[-1] == "released suspended")
    world.edit("plain", suspend=False)
    operators.until(lambda: world.resumptions("plain") == [1, 2])
    world.send(
        {"type": "workload.updated", "namespace": world.namespace, "name": "plain", "active": False, "actor": "root"}
    )
    operators.until(lambda: world.story("plain").count("released suspended") == 2)
    assert "fairlog.io/resume" in world.edit("plain", suspend=False)["metadata"]["annotations"]
    operators.until(lambda: "fairlog.io/resume" not in world.job("plain")["metadata"]["annotations"])
    assert world.story("plain")[-1] == "released suspended"

    world.send({"type": "local_queue.deleted", "namespace": world.namespace, "name": "default"})
    namespace = f"/api/v1/namespaces/{world.namespace}"
    eventually(lambda: "fairlog.io/default-queue" not in world.admin.get(namespace)["metadata"]["labels"])


def test_work_must_get_ready_and_stay_so_and_a_bridge_that_may_not_patch_is_not_ready(world):
    world.install()
    world.add_node("n1", 16)
    world.send(*queues(world.namespace, cpu=4, recovery_timeout_s=1))
    world.start_bridge()
    operators = Operators(world)
    operators.unready = ("crashes",)
    world.create("crashes")
    operators.until(lambda: [each["status"]["phase"] for each in world.pods("crashes")] == ["Running"])
    world.create("sickens")
    world.make(kinds.pod("notebook"))
    operators.until(
        lambda: world.events("workload.started", "sickens") and world.events("workload.started", "notebook")
    )
    assert world.events("workload.started", "crashes") == []
    for pod in (*world.pods("sickens"), kinds.pod("notebook")):
        world.report(pod, "Running", is_ready=False)
    for name in ("sickens", "notebook"):
        (lost,) = operators.until(lambda: world.events("workload.lost", name))  # noqa: B023
        assert lost["reason"] == "its pods have not all been ready for 1 s"

    def readiness():
        return httpx.get(f"http://{world.address}/readyz", trust_env=False)

    assert readiness().status_code == 200
    world.bridge.kill()
    role = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{RELEASE}-bridge"
    rules = world.admin.get(role)["rules"]
    reading = [each | {"verbs": ["get", "list", "watch"]} for each in rules]
    world.admin.patch(f"{role}?fieldManager=helm", {"rules": reading})
    try:
        world.start_bridge()
        assert (readiness().status_code, "may not patch jobs" in readiness().text) == (503, True)
    finally:
        world.admin.patch(f"{role}?fieldManager=helm", {"rules": rules})
    eventually(lambda: readiness().is_success)
