"""Odd objects, a bridge that is started in the wrong place, and parts that are late or away."""

from concurrent.futures import ThreadPoolExecutor

from tests.kubernetes import manifests
from tests.kubernetes.manifests import URGENT, container, queues
from tests.kubernetes.test_jobs import CANCELLED, PREEMPTED, SUCCEEDED
from tests.support import eventually


def test_odd_jobs_and_pods_stop_no_others_and_a_deleted_namespace_leaves_nothing_behind(world):
    world.install()
    world.add_node("n1", 16)
    world.add_node("n2", 1)
    world.send(*queues(world.namespace, cpu=16, nodes=True))
    world.launch_bridge(kubeconfig=world.account.kubeconfig)
    world.bridge.wait_until(lambda: '"ready"' in world.bridge.output())
    greedy = {"nodeName": "n2", "containers": [container(requests={"memory": "7Ei"})]}
    for name in ("greedy-1", "greedy-2"):  # together, more than an event can hold
        world.admin.create(world.pods_path, {"metadata": {"name": name}, "spec": greedy})
    world.bridge.wait_until(lambda: "a node or namespace was rejected" in world.bridge.output())
    wordy = {"metadata": {"name": "wordy"}, "spec": {"containers": [container() | {"args": ["<" * 900_000]}]}}
    world.admin.create(world.pods_path, wordy)
    world.admin.delete(f"{world.pods_path}/wordy")

    longest = "a.b-" * 15 + "c.d"
    world.create(longest, pod={"schedulingGates": [{"name": "example.org/mine"}]})
    events = f"/api/v1/namespaces/{world.namespace}/events"
    (event,) = eventually(lambda: world.admin.get(events, fieldSelector="reason=Refused")["items"])
    assert event["involvedObject"]["name"] == longest

    name = "indexed"
    world.create(name, cpu=2, parallelism=3, completions=3, completionMode="Indexed", backoffLimitPerIndex=0)
    first, *others = eventually(lambda: len(pods := world.pods(name)) == 3 and pods)
    world.report(first, "Failed")
    for pod in others:
        world.report(pod, "Running")
    assert eventually(lambda: world.events("workload.resized", name))[0]["pod_sets"][0]["count"] == 2

    doomed = world.plane.namespace()
    world.user.create(f"/apis/batch/v1/namespaces/{doomed}/jobs", manifests.job("left"))
    eventually(lambda: world.events("workload.submitted", "left"))
    world.admin.delete(f"/api/v1/namespaces/{doomed}")
    assert eventually(lambda: world.events("workload.finished", "left"))[0]["outcome"] == "cancelled"
    eventually(lambda: world.events("namespace.deleted", doomed))


def test_a_late_patch_a_late_pod_an_absent_scheduler_and_a_second_bridge_start_nothing_twice(world):
    world.install()
    world.add_node("n1", 16)
    world.send(*queues(world.namespace, cpu=3))
    world.start_bridge()
    world.create("steady")
    world.run("steady")

    def evict_it_first(path, body):
        world.relay.before = lambda path, body: False
        with ThreadPoolExecutor() as other:  # the relay's thread has an event loop already
            other.submit(world.send, intruder).result()

    asked = {"queue": "main", "priority": 9, "pod_sets": [{"requests": {"cpu": 2}}]}
    intruder = {"type": "workload.submitted", "namespace": world.namespace, "name": "twin"} | asked
    world.relay.before = evict_it_first
    world.create("low", cpu=2)
    eventually(lambda: world.resumptions("low") and world.job("low")["spec"]["suspend"])
    its_pods = {"labelSelector": "job-name=low", "gracePeriodSeconds": 0}  # it may or may not have had time to make one
    eventually(lambda: world.admin.delete(world.pods_path, **its_pods) and world.story("low") == list(PREEMPTED))
    world.await_status("low", "waiting: ")

    first = world.bridge
    world.start_bridge()
    world.create("twin")
    world.await_status("twin", "refused: a workload that is no Job")
    world.delete("twin")
    world.send(
        {"type": "pool.set", "eviction_grace_s": 0},
        {"type": "workload.finished", "namespace": world.namespace, "name": "twin"},
    )
    world.run("low")
    world.create("high", cpu=2, labels=URGENT)
    world.run("high")
    world.end("high")
    world.await_story("low", *PREEMPTED, *PREEMPTED, "admitted")
    world.settle()
    assert (world.job("low")["spec"]["suspend"], len(world.pods("low"))) == (True, 1)  # its grace is over, not its pod
    world.let_go("low")
    world.run("low")
    assert first.stop() == 0
    eventually(lambda: any(each["attempt"] == 3 for each in world.events("workload.started", "low")))
    world.settle()  # a submission would wait behind any event that has no verdict

    world.scheduler.pause()
    world.create("fleeting", queue="nowhere")
    eventually(lambda: b'"fleeting"' in world.undecided())
    world.delete("fleeting")
    world.end("steady")
    eventually(lambda: b'"name":"steady","uid"' in world.undecided().rpartition(b'"fleeting"')[2])  # so the bill ends
    world.scheduler.resume()
    world.await_story("steady", *SUCCEEDED)
    world.await_story("fleeting", CANCELLED[-1])
    assert [world.resumptions(name) for name in ("low", "high", "steady")] == [[1, 2, 3], [1], [1]]


def test_a_bridge_in_the_wrong_place_says_so_and_changes_nothing(world):
    world.install()
    world.send(*queues(world.namespace, cpu=1))
    world.launch_bridge(kubeconfig=world.user.kubeconfig)
    world.bridge.wait_until(lambda: "give that user the bridge's role" in world.bridge.output())
    world.bridge.kill()

    world.start_bridge()
    world.create("queued", queue="nowhere")
    world.await_status("queued", "waiting: ")
    (home,) = world.events("namespace.set", "kube-system")
    assert home["labels"]["fairlog.io/cluster"] == world.admin.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    world.bridge.kill()

    # As the pool of another cluster would be, which has a Job and a namespace that this one lacks.
    world.delete("queued")
    elsewhere = {"type": "namespace.set", "name": "kube-system", "labels": {"fairlog.io/cluster": "another"}}
    world.send(elsewhere, {"type": "namespace.set", "name": "theirs"})
    before = world.ledger()
    for options, cause in (((), "stands for another cluster"), (("--shadow",), "a bridge that is in charge")):
        result = world.fairlog("kubernetes", "--kubeconfig", world.account.kubeconfig, *options, timeout=60)
        assert (result.returncode, cause in result.stderr) == (2, True), result.stderr
    assert world.ledger() == before
