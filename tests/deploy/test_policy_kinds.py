"""The policies for the kinds other than the batch Job."""

import pytest

from tests.deploy.jobs import ALICE, BOB, GATE, KUEUE_QUEUE, QUEUE, manifest, marks, refused
from tests.deploy.test_policy import apply, labels
from tests.kubernetes import kinds
from tests.kubernetes.kinds import QUEUED, made, path
from tests.kubernetes.operators import is_suspended, operator_account
from tests.support import eventually

JOBS = [job for job, _ in kinds.suspended_kinds("runtime")]


@pytest.fixture(scope="module", autouse=True)
def bridge(control_plane, mutated_by):
    kinds.define(control_plane)
    return mutated_by


def make(user, at, thing):
    return user.create(path(thing["kind"], at.namespace), thing)


def test_each_kind_begins_suspended_in_its_makers_name_and_only_the_bridge_resumes_it(at, alice, bridge):
    for job in JOBS:
        held = make(alice, at, job)
        assert (is_suspended(held), marks(held)) == (True, ALICE)
        own = path(job["kind"], at.namespace, job["metadata"]["name"])
        resuming = {"spec": {"runPolicy": {"suspend": False}} if "runPolicy" in held["spec"] else {"suspend": False}}
        asked = alice.patch(own, resuming)
        assert (is_suspended(asked), marks(asked)) == (True, ALICE | {"fairlog.io/resume": "true"})
        assert not is_suspended(bridge.patch(own, resuming))


def test_an_admitted_job_cannot_grow_and_applying_it_again_changes_nothing(at, alice, bridge):
    own = path("JobSet", at.namespace, "set")
    apply(alice, at, kinds.job_set("set"))
    steered = kinds.job_set("set", pod_template={"spec": kinds.template()["spec"] | {"schedulingGates": [GATE]}})[
        "spec"
    ]
    admitted = {"metadata": {"annotations": {"fairlog.io/admission": "1"}}, "spec": steered | {"suspend": False}}
    spec = bridge.patch(own, admitted)["spec"]
    apply(alice, at, kinds.job_set("set"))
    assert alice.get(own)["spec"] == spec
    with refused("cannot change its spec"):
        alice.patch(own, {"spec": kinds.job_set("set", jobs=9)["spec"]})


def test_a_controllers_child_is_left_alone_but_a_user_cannot_pass_work_off_as_one(control_plane, at, alice):
    parent = make(alice, at, kinds.ray_job("ray"))
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "ray", "uid": parent["metadata"]["uid"]}
    copied = {
        "annotations": ALICE | {"fairlog.io/status": "admitted"},
        "ownerReferences": [owner | {"controller": True}],
    }
    child = make(operator_account(control_plane), at, made("RayCluster", "child", kinds.ray_cluster(), **copied))
    assert not is_suspended(child)
    for kind, spec in (("RayCluster", kinds.ray_cluster()), ("Pod", kinds.template()["spec"])):
        with refused("if alice is one, add it to policy.trustedUsers"):
            make(alice, at, made(kind, "own", spec, **copied))


def test_what_a_namesake_of_a_queued_kind_owns_is_queued_and_so_is_a_drivers_job(control_plane, at, alice):
    def owned(version, kind):
        return {"ownerReferences": [{"apiVersion": version, "kind": kind, "name": "o", "uid": "o", "controller": True}]}

    operator = operator_account(control_plane)
    for name, owner, gates in (
        ("volcano", owned("batch.volcano.sh/v1alpha1", "Job"), [GATE]),
        ("old-mpi", owned("kubeflow.org/v1", "MPIJob"), [GATE]),
        ("mpi", owned("kubeflow.org/v2beta1", "MPIJob"), None),
        ("batch", owned("batch/v1", "Job"), None),
    ):
        pod = make(operator, at, made("Pod", name, kinds.template()["spec"], **owner))
        assert pod["spec"].get("schedulingGates") == gates, name
    for name, user in (("alices", alice), ("operators", operator)):
        assert is_suspended(make(user, at, made("Job", name, kinds.indexed(1), **owned("batch/v1", "Job"))))


def test_a_pod_waits_at_a_gate_that_only_the_bridge_opens(at, alice, bridge):
    given = kinds.pod("pod")
    given["metadata"]["annotations"] = BOB | {"fairlog.io/admission": "1"}
    pod, own = make(alice, at, given), f"{at.pods}/pod"
    assert (pod["spec"]["schedulingGates"], marks(pod)) == ([GATE], ALICE)
    for patch, message in (
        ({"spec": {"schedulingGates": None}}, "only fairlog removes"),
        (labels({KUEUE_QUEUE: None}), "cannot join or leave"),
        ({"metadata": {"annotations": BOB}}, "only fairlog writes"),
    ):
        with refused(message):
            alice.patch(own, patch)
    alice.patch(own, labels({KUEUE_QUEUE: "other"}))
    bridge.patch(own, {"spec": {"schedulingGates": None}})
    with refused("cannot change its queue"):
        alice.patch(own, labels({KUEUE_QUEUE: "main"}))
    bridge.delete(own)

    assert "schedulingGates" not in make(alice, at, made("Pod", "free", kinds.template()["spec"], {}))["spec"]
    with refused("may only delete"):
        bridge.delete(f"{at.pods}/free")


def test_a_template_gets_its_owners_queue_and_the_name_of_who_last_changed_it(at, alice, bob):
    deployment, own = kinds.serving("Deployment", "web", 0), path("Deployment", at.namespace, "web")
    deployment["metadata"]["labels"] = wishes = QUEUED | {"kueue.x-k8s.io/priority-class": "high"}
    template = make(alice, at, deployment)["spec"]["template"]
    assert (template["metadata"]["labels"], marks(template)) == (wishes | {"app": "web"}, ALICE)
    assert bob.patch(own, {"spec": {"replicas": 1}})["spec"]["template"] == template
    (pod,) = eventually(lambda: alice.get(at.pods)["items"])
    assert (pod["spec"]["schedulingGates"], marks(pod)) == ([GATE], ALICE)
    assert marks(bob.patch(own, {"spec": {"template": labels({"new": "yes"})}})["spec"]["template"]) == BOB

    group = make(alice, at, kinds.leader_worker_set("lws"))["spec"]["leaderWorkerTemplate"]
    for role in ("leaderTemplate", "workerTemplate"):
        assert group[role]["metadata"] == {"labels": QUEUED, "annotations": ALICE}


def test_labelled_work_that_would_not_be_queued_is_denied(at, alice):
    for label in (QUEUE, KUEUE_QUEUE):
        for kind in ("PipelineRun", "RayService"):
            with refused(f"cannot queue a {kind}"):
                make(alice, at, made(kind, "other", {}, {label: "main"}))
    inner = kinds.template(labels=QUEUED)
    for kind, spec in (
        ("Job", kinds.indexed(1, inner)),
        ("JobSet", kinds.job_set("", pod_template=inner)["spec"]),
        ("TFJob", {"tfReplicaSpecs": {"Worker": {"template": inner}}}),
        ("RayJob", {"rayClusterSpec": {"workerGroupSpecs": [{"template": inner}]}}),
    ):
        with refused("in its template is not enough"):
            make(alice, at, made(kind, "inner", spec, {"app": "inner"}))
    alice.create(f"/api/v1/namespaces/{at.namespace}/configmaps", {"metadata": {"name": "notes", "labels": QUEUED}})


def test_where_the_bridge_has_found_a_default_queue_unlabelled_work_goes_there(at, alice, bridge):
    namespace = f"/api/v1/namespaces/{at.namespace}"
    with refused("may only change"):
        bridge.patch(namespace, labels({"pod-security.kubernetes.io/enforce": "privileged"}))
    bridge.patch(namespace, labels({"fairlog.io/default-queue": "true"}))
    plain = manifest(label=None)
    eventually(
        lambda: alice.http.post(at.jobs, json=plain, params={"dryRun": "All"}).json().get("spec", {}).get("suspend")
    )
    job = alice.create(at.jobs, plain)
    assert (job["metadata"]["labels"][KUEUE_QUEUE], marks(job)) == ("default", ALICE)
    assert make(alice, at, made("Pod", "pod", kinds.template()["spec"], {}))["spec"]["schedulingGates"] == [GATE]
    deployment = kinds.serving("Deployment", "web", 0)
    del deployment["metadata"]["labels"]
    assert make(alice, at, deployment)["spec"]["template"]["metadata"]["labels"][KUEUE_QUEUE] == "default"
