"""The deciding logic alone, for owners and for pods that have a gate of their own."""

import pytest
from msgspec.structs import replace

from fairlog.formats.kubernetes.kinds import KINDS
from fairlog.kubernetes import gating, groups, marks
from fairlog.kubernetes.jobs import read_job
from fairlog.kubernetes.objects import read_pod
from fairlog.kubernetes.steps import Wait
from fairlog_schemas import events as ev
from tests.kubernetes import kinds
from tests.kubernetes.test_steps import facts, pool, workload


def stored(thing, owner=None, **more):
    names = {"namespace": "ns", "uid": thing["metadata"]["name"], "resourceVersion": "1", "creationTimestamp": "2026"}
    if owner:
        version, _, kind = owner.rpartition("/")
        names["ownerReferences"] = [{"apiVersion": version, "kind": kind, "name": "o", "uid": "o", "controller": True}]
    return thing | {"metadata": thing["metadata"] | names} | more


def admitted(uid, kind):
    return replace(workload(1), payload=marks.written(marks.Origin(uid, kind=kind)).encode())


@pytest.mark.parametrize(
    ("owner", "is_queued"),
    [
        ("batch/v1/Job", False),
        ("batch.volcano.sh/v1alpha1/Job", True),
        ("kubeflow.org/v2beta1/MPIJob", False),
        ("kubeflow.org/v1/MPIJob", True),
    ],
)
def test_a_pod_whose_owner_only_has_the_name_of_a_queued_kind_is_queued_by_itself(owner, is_queued):
    assert ("ns/pod/Pod" in read_pod(stored(kinds.pod("pod"), owner)).places) == is_queued


def test_a_job_that_a_batch_job_owns_is_queued_and_a_job_sets_is_not():
    job = kinds.made("Job", "step", kinds.indexed(1))
    assert read_job(stored(job, "batch/v1/Job")).name == "step"
    assert read_job(stored(job, "jobset.x-k8s.io/v1alpha2/JobSet")) is None


def test_a_group_ends_when_one_pod_is_gone_and_the_others_have_succeeded():
    key, done = "ns/train/PodGroup", [read_pod(stored(kinds.pod("a", 1, "train"), status={"phase": "Succeeded"}))]
    given = facts(groups.pod_job(key, done), admitted("group", "PodGroup"), key=key, ended=done)
    end = gating.next_step(given)
    assert (end.event.outcome, end.event.reason, end.needs_proof) == (
        "cancelled",
        "some of its pods were deleted",
        True,
    )


def test_an_attempt_is_reported_lost_only_when_its_pods_are_gone():
    key, timed, manifest = "ns/train/Pod", pool(ev.PoolSet(recovery_timeout_s=5)), stored(kinds.pod("train"))
    mark = marks.written(marks.Mark("train", "log", "default", 1))
    manifest["metadata"]["annotations"] = {marks.MARK: mark}
    unready = read_pod(manifest)

    def step(pods, **more):
        job = groups.pod_job(key, pods)
        return gating.next_step(facts(job, admitted("train", "Pod"), pods, key=key, pool=timed, **more))

    first = step([unready], unready_s=5)
    assert (first.event, first.deletions) == (None, (unready,))
    assert step([replace(unready, is_terminating=True)], loss=first.loss) == Wait()
    last = step([], loss=first.loss)
    assert (last.event.reason, last.needs_proof) == ("its pods have not all been ready for 5 s", True)


def test_a_set_whose_pods_will_name_no_queue_is_warned_of():
    def step(manifest, key, **more):
        owner = read_job(stored(manifest), KINDS[manifest["kind"]])
        return gating.next_step(facts(groups.set_job(key, owner, []), key=key, **more))

    plain, key, leaders = kinds.serving("StatefulSet", "db", 1), "ns/db/StatefulSet", kinds.leader_worker_set("lws")
    assert step(plain, key).warning[0] == step(leaders, "ns/lws-0/LeaderWorkerSet").warning[0] == "Refused"
    assert step(plain, key, was_warned=True) == step(leaders, "ns/lws-1/LeaderWorkerSet") == Wait()
    plain["spec"]["template"]["metadata"]["labels"] |= kinds.QUEUED
    assert step(plain, key) == Wait()
