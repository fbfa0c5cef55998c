"""Every kind of job against a real control plane. A stand-in plays the controllers of the custom ones."""

import json
from collections import Counter

from tests.kubernetes import kinds
from tests.kubernetes.kinds import path
from tests.kubernetes.manifests import SPOT_TAINT, queues
from tests.kubernetes.operators import PLAYED, Operators, is_suspended
from tests.kubernetes.test_jobs import CANCELLED, PREEMPTED, SUCCEEDED


def test_each_kind_is_held_admitted_preempted_resumed_and_finished_with_kills_between(world):
    world.install()
    for name in ("n1", "n2"):
        world.add_node(name, 20)
    *configuration, queue, local = queues(world.namespace, cpu=40, nodes=True)
    queue["quotas"][0]["resources"]["memory"] = {"nominal": "8Gi"}
    world.send(*configuration, queue | {"stop_policy": "Hold"}, local)
    world.start_bridge()
    kinds.define(world.plane)  # after its start, so it must pick them up
    world.admin.create(path("ClusterTrainingRuntime"), kinds.runtime(world.namespace))
    operators = Operators(world, PLAYED)

    def kill():
        world.bridge.kill()
        world.launch_bridge()

    def spec_of(job):
        return world.admin.get(path(job["kind"], world.namespace, job["metadata"]["name"]))["spec"]

    jobs = [world.make(job) for job, _ in kinds.suspended_kinds(world.namespace)]
    bare = [kinds.pod("pod"), kinds.pod("group-a", 1, "group"), kinds.pod("group-b", 2, "group")]
    servers = [kinds.serving("Deployment", "deployment", 1), kinds.leader_worker_set("lws")]
    servers.append(kinds.serving("StatefulSet", "job", 2))  # it shares a name with the Job, which came first
    cron = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": kinds.indexed(1)}}
    operators.until(lambda: world.events("workload.submitted", "job"))
    for each in (*bare, *servers, kinds.made("CronJob", "cron", cron)):
        world.make(each)
    world.user.kubectl("create", "job", "nightly", "--from=cronjob/cron", "-n", world.namespace)
    lasting = [job["metadata"]["name"] for job in jobs] + ["nightly", "job.statefulset", "lws-0", "lws-1"]
    pod_count = sum(count for _, count in kinds.suspended_kinds("")) + 11

    operators.until(lambda: len(world.stories()) == len(lasting) + 3)
    (replica,) = (name for name in world.stories() if name.startswith("deployment-"))
    fleeting = ["pod", "group", replica]
    assert world.stories() == {name: [] for name in (*lasting, *fleeting)}
    assert (all(map(is_suspended, jobs)), world.passed_pods()) == (True, [])
    arrivals = {name: world.events("workload.submitted", name)[0] for name in ("rayjob", replica, "lws-1")}
    assert {each["user"] for each in arrivals.values()} == {"alice"}
    assert [each["name"] for each in arrivals["rayjob"]["pod_sets"]] == ["head", "small", "submitter"]

    def all_run(times):
        starts = Counter(each["event"]["type"] for each in world.ledger())["workload.started"]
        return starts == times * (len(lasting) + 3)

    world.send(queue)
    operators.until(world.passed_pods)
    kill()
    operators.until(lambda: all_run(1))
    pods = world.passed_pods()
    assert len(pods) == pod_count
    for spec in (each["spec"] for each in pods):
        assert (spec["nodeSelector"], SPOT_TAINT in spec["tolerations"]) == ({"kind": "spot"}, True)
        assert f'"values": ["{spec["nodeName"]}"]' in json.dumps(spec["affinity"])

    operators.slow = ("",)
    intruder = {"namespace": world.namespace, "name": "intruder"}
    asked = {"queue": "main", "priority": 9, "pod_sets": [{"count": 2, "requests": {"cpu": 20}}]}
    world.send({"type": "workload.submitted"} | intruder | asked)
    operators.until(lambda: all("deletionTimestamp" in each["metadata"] for each in world.passed_pods()))
    assert all(world.stories()[name] == list(PREEMPTED[:2]) for name in (*lasting, *fleeting))
    kill()
    operators.slow = ()
    operators.until(lambda: "admitted" in world.stories()["intruder"])
    assert world.passed_pods() == []
    operators.until(lambda: [spec_of(job) for job in jobs] == [job["spec"] for job in jobs])
    operators.until(lambda: all(world.stories()[name] == [*PREEMPTED, CANCELLED[-1]] for name in fleeting))

    for each in bare:  # eviction has deleted them
        world.make(each)
    world.send({"type": "workload.finished"} | intruder)
    kill()
    operators.until(lambda: all_run(2))
    assert len(world.passed_pods()) == pod_count

    world.bridge.kill()
    for each in (*jobs, *servers):
        if each["kind"] in ("RayCluster", "Deployment", "StatefulSet", "LeaderWorkerSet"):  # these never end
            world.user.delete(path(each["kind"], world.namespace, each["metadata"]["name"]))
        elif each["kind"] != "Job":
            operators.finish(each)
    for each in (*bare, *world.pods("job"), *world.pods("nightly")):
        world.report(each, "Succeeded")
    world.launch_bridge()
    operators.until(lambda: all(story[-1].startswith("ended") for story in world.stories().values()))
    stories, deleted = world.stories(), ("raycluster", "job.statefulset", "lws-0", "lws-1")
    assert {name: stories[name] for name in lasting} == {
        name: [*PREEMPTED, *(CANCELLED if name in deleted else SUCCEEDED)] for name in lasting
    }
    assert stories["pod"][-3:] == stories["group"][-3:] == list(SUCCEEDED)
    assert len(stories) == len(lasting) + 5  # no child had a workload


def test_a_group_waits_until_it_is_whole_and_takes_in_a_replacement_and_a_set_that_grows_waits_again(world):
    world.install()
    world.add_node("n1", 16)
    world.send(*queues(world.namespace, cpu=6))
    world.start_bridge()
    operators = Operators(world)

    def status_of(name):
        return world.admin.get(path("Pod", world.namespace, name))["metadata"]["annotations"].get(
            "fairlog.io/status", ""
        )

    def passed():
        return sorted(each["metadata"]["name"] for each in world.passed_pods())

    first = world.make(kinds.pod("a", 1, "group", 3))
    operators.until(lambda: status_of("a") == "held: its group lacks 2 of its 3 pods")
    second, _ = (world.make(kinds.pod(name, 1, "group", 3)) for name in "bc")
    operators.until(lambda: world.events("workload.started", "group"))
    world.report(first, "Failed")
    for name, cpu in (("greedy", 4), ("new", 1), ("spare", 1)):
        world.make(kinds.pod(name, cpu, "group", 3))
    operators.until(lambda: passed() == ["b", "c", "new"])
    for name in ("greedy", "spare"):
        world.user.delete(path("Pod", world.namespace, name))
    world.report(second, "Succeeded")
    (resized,) = operators.until(lambda: world.events("workload.resized", "group"))
    assert [each["count"] for each in resized["pod_sets"]] == [2]
    world.send({"type": "workload.cancelled", "namespace": world.namespace, "name": "group"})
    operators.until(lambda: world.story("group")[-1] == "ended cancelled")
    assert passed() == []

    at = path("StatefulSet", world.namespace, "db")
    world.make(kinds.serving("StatefulSet", "db", 2))
    operators.until(lambda: world.events("workload.started", "db"))
    world.user.patch(at, {"spec": {"replicas": 1}})
    operators.until(lambda: world.events("workload.resized", "db"))
    world.user.patch(at, {"spec": {"replicas": 7}})
    operators.until(
        lambda: len(world.events("batch", None)) == 1 and any("cpu" in status_of(f"db-{n}") for n in (0, 1))
    )
    assert (world.story("db"), passed()) == (list(CANCELLED), [])
    assert world.rejections() == []
