"""The deciding logic alone, for what a control plane cannot be made to do on cue."""

import asyncio
import math
from itertools import count
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from fairlog.client import Attempt, Change, Eviction, Pods, Workload
from fairlog.formats.kubernetes.devices import Devices
from fairlog.kubernetes import managing, marks, reasons, shadowing
from fairlog.kubernetes.facts import Facts
from fairlog.kubernetes.inventory import occupied
from fairlog.kubernetes.jobs import read_job
from fairlog.kubernetes.objects import read_node, read_pod
from fairlog.kubernetes.pool import PoolCopy
from fairlog.kubernetes.steps import Wait
from fairlog.kubernetes.submissions import Defaults
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Ended
from fairlog_schemas.parts import FlavorQuota, PodSet, ResourceQuota
from fairlog_schemas.quantity import Quantity
from fairlog_schemas.times import parse_time
from tests.kubernetes import manifests
from tests.kubernetes.manifests import container

CPU = {"cpu": Quantity(1)}
PREEMPTED = Eviction(reason="preempted", by="ns/other", deadline_s=0)
STOPPED = {"startTime": "2026-01-01T00:00:00Z", "conditions": [{"type": "Suspended", "status": "True"}]}
APART = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}}
_numbers = count()


def job(admitted=None, mark=None, status=None, annotations=None, **fields):
    manifest = manifests.job("train", **fields) | {"status": status or {}}
    annotations = dict(annotations or {})
    if admitted:
        annotations[marks.ADMISSION] = marks.written(marks.Admission("job-1", 1, admitted, {}))
    if mark or admitted:
        annotations[marks.MARK] = marks.written(mark or marks.Mark("job-1", "log", "default", 1))
    manifest["metadata"] |= {"namespace": "ns", "uid": "job-1", "resourceVersion": "1", "annotations": annotations}
    return read_job(manifest)


def pod(node="n1", status=None, bound=True, index=None):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "controller": True, "name": "train", "uid": "job-1"}
    names = {"namespace": "ns", "name": f"pod-{next(_numbers)}", "resourceVersion": "1", "ownerReferences": [owner]}
    labels = {"batch.kubernetes.io/job-name": "train", "batch.kubernetes.io/job-completion-index": str(index)}
    names |= {"uid": names["name"], "labels": labels}
    spec = {
        "containers": [container(requests={"cpu": "1"})],
    }
    spec |= {"nodeName": node} if node else {"schedulingGates": [{"name": "fairlog.io/placement"}]}
    status = status or {"phase": "Running", "conditions": [{"type": "Ready", "status": str(bool(node))}]}
    made = read_pod({"metadata": names, "spec": spec, "status": status})
    return replace(made, is_bound=bound, is_pinned=True) if node else made


def workload(attempt=None, size=1, nodes=None, shadow=False, **state):
    names = {
        "namespace": "ns",
        "name": "train",
        "uid": 1,
        "payload": marks.written(marks.Origin("job-1", shadow)).encode(),
    }
    pods = Pods(name="main", count=size, requests=CPU, flavors={}, nodes=nodes or {})
    state = {"has_started": True, "adopted": False, "eviction": None} | state
    held = attempt and Attempt(
        **names,
        **state,
        pool="default",
        number=attempt,
        submitted="",
        user=None,
        cluster_queue="team",
        pod_sets=(pods,),
    )
    asked = (PodSet(count=size, requests=CPU),)
    return Workload(**names, executor="kubernetes", queue="main", active=True, pod_sets=asked, attempt=held, ended=None)


def pool(*configuration, workloads=(), rules=2):
    copy = PoolCopy("default")
    copy.apply(
        Change(
            log="log", seq=5, configuration=configuration, workloads=workloads, why_waiting=lambda _: None, rules=rules
        )
    )
    return copy


def facts(job, workload=None, pods=(), **more):
    nodes = {name: read_node(manifests.node(name, 8, {"kind": "spot"})) for name in ("n1", "n2")}
    defaults = {"key": "ns/train", "pool": pool(), "nodes": nodes, "defaults": Defaults({}, {}, {})}
    return Facts(job=job, workload=workload, pods=pods, **defaults | more)


def step(*given, **more):
    return managing.next_step(facts(*given, **more))


def test_a_release_waits_until_the_job_controller_has_seen_the_suspension():
    evicted = workload(1, eviction=PREEMPTED)
    unseen = {"startTime": STOPPED["startTime"]}
    assert step(job(1, status=unseen), evicted, steady_s=99) == Wait()
    assert step(job(1, status=STOPPED), evicted, [pod()]) == Wait()
    release = step(job(1, status=STOPPED), evicted)
    assert (release.event, release.needs_proof) == (
        ev.WorkloadReleased(namespace="ns", name="train", uid=1, attempt=1),
        True,
    )


def test_a_suspended_condition_that_may_be_older_than_the_resumption_is_not_believed_at_once():
    doubtful, evicted = job(1, status={"conditions": STOPPED["conditions"]}), workload(1, eviction=PREEMPTED)
    assert step(doubtful, evicted, steady_s=0.25) == Wait(0.75)
    assert step(doubtful, evicted, steady_s=1).name == "release"


def test_a_new_attempt_does_not_start_beside_the_pods_of_the_last():
    again = workload(2, has_started=False)
    assert step(job(1, suspend=False), again, [pod()]).patch["spec"] == {"suspend": True}
    assert step(job(1, status=STOPPED), again, [pod()]) == Wait()
    assert step(job(1, status=STOPPED), again).name == "reset"
    assert step(job(), again).name == "resume"


def test_an_attempt_that_has_started_is_not_started_again_if_its_annotation_is_gone():
    assert isinstance(step(job(), workload(1)).event, ev.WorkloadLost)


def test_without_the_policy_a_job_that_runs_unadmitted_or_grows_is_suspended():
    assert step(job(suspend=False)).patch["spec"] == {"suspend": True}
    assert step(job(suspend=False), workload()).patch["spec"] == {"suspend": True}
    grown = step(job(1, suspend=False, parallelism=2), workload(1))
    assert (grown.patch["spec"], "parallelism was raised" in grown.warning[1]) == ({"suspend": True}, True)


@pytest.mark.parametrize(
    ("mark", "expected"),
    [
        (marks.Mark("job-1", "log", "default", 5), "end"),
        (marks.Mark("job-1", "log", "default", 6), None),
        (marks.Mark("job-1", "another log", "default", 5), "submit"),
        (marks.Mark("job-1", "log", "another pool", 5), "submit"),
        (marks.Mark("the Job that was copied", "log", "default", 5), "submit"),
    ],
)
def test_a_job_without_a_workload_is_failed_only_if_this_very_pool_has_ended_it(mark, expected):
    assert getattr(step(job(mark=mark)), "name", None) == expected


def test_a_job_paused_with_no_parallelism_is_withdrawn_and_not_failed():
    marked = job(mark=marks.Mark("job-1", "log", "default", 1), parallelism=0)
    assert step(marked, workload()).patch["metadata"]["annotations"][marks.MARK] is None
    end = step(job(parallelism=0), workload()).event
    ended = replace(workload(), ended=Ended(workload="ns/train", uid=1, outcome=end.outcome, reason=end.reason))
    assert step(job(), pool=pool(workloads=(ended,))).name == "submit"


def test_a_workload_of_the_same_name_that_is_no_job_is_left_alone():
    refusal = step(job(), replace(workload(1), executor="local"))
    assert (refusal.event, "use another name" in refusal.warning[1]) == (None, True)


def test_a_job_shrinks_onto_the_nodes_where_its_pods_remain():
    running = workload(1, size=3, nodes={"n1": 2, "n2": 1})
    lowered = job(1, suspend=False, parallelism=1)
    assert step(lowered, running, [pod("n1"), pod("n1"), pod("n2")]) == Wait()
    (remaining,) = step(lowered, running, [pod("n2")]).event.pod_sets
    assert (remaining.count, remaining.nodes) == (1, {"n2": 1})


def test_an_attempt_is_lost_or_displaced_when_a_pod_cannot_come_to_its_node():
    since = "2026-01-01T00:00:00Z"
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": since}
    stuck = pod(status={"conditions": [condition]}, bound=False)
    running, placed, since_s = job(1, suspend=False), workload(1, nodes={"n1": 1}), parse_time(since) / 1000
    assert step(running, placed, [stuck], now_s=since_s + 100) == Wait(200)
    assert "has not fitted" in step(running, placed, [stuck], now_s=since_s + 300).warning[1]
    assert step(running, workload(1), [stuck], now_s=since_s + 300) == Wait()

    cordoned = {"n1": read_node(manifests.node("n1", 8) | {"spec": {"unschedulable": True}})}
    assert step(running, placed, [pod()], nodes=cordoned) == Wait()
    assert step(running, placed, [pod(bound=False)], nodes=cordoned).event.nodes == ("n1",)
    under_rules_1 = step(running, placed, [pod(bound=False)], nodes=cordoned, pool=pool(rules=1))
    assert under_rules_1.warning[1] == "node n1 is cordoned"


@pytest.mark.parametrize(("attempt", "avoided"), [(1, ()), (2, ("n1",))])
def test_from_its_second_attempt_a_job_keeps_off_a_node_on_which_its_pod_did_not_fit(attempt, avoided):
    condition = {"type": "PodScheduled", "reason": "Unschedulable", "lastTransitionTime": "1970-01-01T00:00:00Z"}
    pods = [pod("n1", {"conditions": [condition]}, bound=False), pod("n2")]
    placed = workload(attempt, size=2, nodes={"n1": 1, "n2": 1})
    written = step(job(attempt, suspend=False, parallelism=2), placed, pods, now_s=300).patch["metadata"]["annotations"]
    assert step(job(annotations=written, status=STOPPED), placed).event.avoid_nodes == avoided


def test_pods_that_succeeded_in_an_earlier_attempt_do_not_make_this_one_started():
    again, wide = workload(2, size=2, has_started=False), {"parallelism": 2, "completions": 9}
    written = step(job(status={"succeeded": 5}, **wide), again).patch["metadata"]["annotations"]

    def resumed(succeeded):
        return job(annotations=written, suspend=False, status={"succeeded": succeeded}, **wide)

    assert step(resumed(5), again) == step(resumed(5), again, [pod()]) == Wait()
    assert step(resumed(5), again, [pod(), pod()]).name == step(resumed(6), again, [pod()]).name == "start"


def test_an_index_that_has_failed_for_good_needs_no_pod():
    indexed = job(parallelism=8, completions=9, status={"succeeded": 2, "failedIndexes": "1,3-5"})
    assert indexed.pods_left(indexed.spec) == 3


def test_rules_between_pods_are_refused_only_where_fairlog_chooses_the_nodes():
    spread = job(pod={"affinity": APART})
    assert step(spread).name == "submit"
    assert "affinity between pods" in step(spread, pool=pool(ev.PoolSet(nodes=True))).warning[1]


def test_requests_and_priority_are_what_the_api_server_will_give_the_pods():
    limits = [{"type": "Container", "defaultRequest": {"cpu": "2", "memory": "1Gi"}}]
    ranges = {"ns": {"own": {"spec": {"limits": limits}}}, "other": {"own": {"spec": {"limits": []}}}}
    defaults = Defaults({"usual": {"value": 3, "globalDefault": True}, "high": {"value": 9}}, {}, ranges)
    submitted = step(job(pod={"containers": [container(limits={"cpu": "1"})]}), defaults=defaults).event
    assert (submitted.priority, submitted.pod_sets[0].requests) == (3, CPU | {"memory": Quantity("1Gi")})
    assert step(job(pod={"priorityClassName": "high"}), defaults=defaults).event.priority == 9


def test_a_user_name_that_no_event_can_hold_refuses_that_job_alone():
    assert step(job(annotations={"fairlog.io/user": "u" * 2000})).name == "refuse"


def test_adoption_takes_the_flavor_and_the_nodes_on_which_the_pods_run():
    labels = {"any": {}, "owned": {"kind": "owned"}, "spot": {"kind": "spot"}}
    quotas = tuple(FlavorQuota(flavor=name, resources={"cpu": ResourceQuota()}) for name in labels)
    configured = pool(
        ev.PoolSet(nodes=True),
        *(ev.NodeSet(name=name) for name in ("n1", "n2")),
        *(ev.FlavorSet(name=name, node_labels=each) for name, each in labels.items()),
        ev.ClusterQueueSet(name="team", quotas=quotas),
        ev.LocalQueueSet(namespace="ns", name="main", cluster_queue="team"),
    )
    found, given = job(suspend=False, parallelism=3), {"pool": configured, "was_found_running": True}
    (pods,) = step(found, None, [pod("n2"), pod("n1")], **given).event.pod_sets
    assert (pods.count, pods.flavors, pods.nodes) == (3, {"cpu": "spot"}, {"n1": 2, "n2": 1})
    assert step(found, None, [], **given).name == "suspend"  # nothing runs, so it can wait its turn


def test_a_pod_is_occupied_room_unless_an_attempt_holds_its_node():
    def taken(node, held, counts_pods=False):
        return occupied([pod(node)], pool(workloads=(held,)), Devices(), counts_pods=counts_pods)

    assert taken("n1", workload(1, nodes={"n1": 1})) == {}
    assert taken("n2", workload(1, nodes={"n1": 1})) == CPU
    assert taken("n1", workload(), counts_pods=True) == CPU | {"pods": Quantity(1)}


def test_a_shadow_takes_back_an_admission_that_kueue_does_not_make():
    admitted = workload(1, shadow=True, has_started=False)
    assert shadowing.next_step(facts(job(), admitted, shadow=True, steady_s=1)) == Wait(2)
    assert shadowing.next_step(facts(job(), admitted, shadow=True, steady_s=3)).event.active is False
    held = replace(workload(shadow=True), active=False)
    assert shadowing.next_step(facts(job(suspend=False), held, shadow=True)).event.active is True


async def test_a_reason_is_rewritten_for_a_new_cause_but_not_for_new_numbers(monkeypatch):
    for pause in ("_BETWEEN_ROUNDS_S", "_BETWEEN_LOOKS_S", "_BETWEEN_WRITES_S"):
        monkeypatch.setattr(reasons, pause, 0)
    monkeypatch.setattr(reasons, "_SHARE_OF_TIME", math.inf)
    now, jobs, written = SimpleNamespace(reason=("quota", "3 short")), {"ns/train": job()}, []
    copy = pool(workloads=(workload(),))
    copy.why_waiting = lambda _: now.reason

    def write(_keys=None):
        written.append(rationed.news_for(jobs["ns/train"]))
        jobs["ns/train"] = job(annotations={marks.STATUS: managing.WAITING + written[-1]})

    rationed = reasons.Reasons(copy, jobs.get, write)
    write()
    sweeping = asyncio.create_task(rationed.keep_up())
    for now.reason in (("quota", "2 short"), ("quota", "1 short"), ("queue_stopped", "stopped")):
        copy.seq += 1
        for _ in range(10):
            await asyncio.sleep(0)
    sweeping.cancel()
    assert written == ["3 short", "stopped"]


def test_without_a_usable_kubeconfig_the_command_says_what_to_give(offline, tmp_path, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    (junk := tmp_path / "junk").write_text("- not a kubeconfig")
    for options, cure in (((), "give --kubeconfig"), (("--kubeconfig", junk), "check it with kubectl")):
        result = offline("kubernetes", *options)
        assert (result.returncode, cure in result.stderr) == (2, True), result.stderr


def test_a_shadow_frees_an_evicted_jobs_quota_when_kueue_does_which_is_before_its_pods_are_gone():
    evicted = workload(1, shadow=True, eviction=PREEMPTED)
    assert shadowing.next_step(facts(job(), evicted, [pod()], shadow=True)) == Wait()
    leaving = replace(pod(), is_terminating=True)
    assert shadowing.next_step(facts(job(), evicted, [leaving], shadow=True)).name == "release"


def test_a_job_that_is_failing_ends_its_workload_once_only_pods_on_a_lost_node_remain():
    failing = job(1, suspend=False, status={"conditions": [{"type": "FailureTarget", "status": "True"}]})
    assert step(failing, workload(1)) == Wait()
    assert step(failing, workload(1), [pod()], stranded=[pod("n2")]) == Wait()
    assert step(failing, workload(1), stranded=[pod("n2")]).event.outcome == "failed"


@pytest.mark.parametrize(("rules", "expected"), [(1, None), (2, "suspend")])
def test_only_under_rules_2_is_the_start_timeout_a_recovery_timeout_too(rules, expected):
    timed = pool(ev.PoolSet(start_timeout_s=60), rules=rules)
    assert getattr(step(job(1, suspend=False), workload(1), pool=timed, unready_s=61), "name", None) == expected
