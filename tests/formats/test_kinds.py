"""Kinds of job other than the batch Job, with the pod sets that Kueue makes of them."""

import pytest
import yaml

from tests.formats.support import job, manifest
from tests.simulate.support import run

LABEL = {"kueue.x-k8s.io/queue-name": "q"}
EXPORTED = {"creationTimestamp": "2026-03-01T00:00:00Z"}


def pods(cpu, **metadata):
    return {"metadata": metadata, "spec": {"containers": [{"name": "node", "resources": {"limits": {"cpu": cpu}}}]}}


def made(kind, version, spec, labels=LABEL, **metadata):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "x", "labels": labels, **metadata}, "spec": spec}


def sizes(events):
    return {
        event["name"]: [
            (each.get("name", "main"), each.get("count", 1), each["requests"]["cpu"]) for each in event["pod_sets"]
        ]
        for event in events
    }


def role(replicas, cpu):
    return {"replicas": replicas, "template": pods(cpu)}


REPLICATED = {
    "name": "w",
    "replicas": 2,
    "template": {"spec": {"parallelism": 4, "completions": 3, "template": pods(1)}},
}
JOB_SET = made("JobSet", "jobset.x-k8s.io/v1alpha2", {"replicatedJobs": [REPLICATED]})
RAY = {"headGroupSpec": {"template": pods(1)}, "workerGroupSpecs": [{"groupName": "g", "numOfHosts": 2, **role(3, 4)}]}
GROUPS = {"replicas": 2, "leaderWorkerTemplate": {"size": 3, "leaderTemplate": pods(1), "workerTemplate": pods(2)}}
DECLARED = {"podSets": [{"path": "template.spec.all[1]", "replicas": 5}], "template": {"spec": {"all": [{}, pods(7)]}}}
COMPONENTS = [
    DECLARED,
    {"template": made("Service", "v1", {})},
    {"template": made("Deployment", "apps/v1", role(3, 1))},
]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (JOB_SET, {"x": [("w", 6, 1)]}),
        (
            made("Pod", "v1", pods(2)["spec"] | {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}),
            {"x": [("main", 1, 2)]},
        ),
        (made("Deployment", "apps/v1", role(2, 8)), {"x-0": [("main", 1, 8)], "x-1": [("main", 1, 8)]}),
        (made("Deployment", "apps/v1", {"template": pods(8, labels=LABEL)}, {}), {"x-0": [("main", 1, 8)]}),
        (made("StatefulSet", "apps/v1", role(2, 8)), {"x": [("main", 2, 8)]}),
        (made("StatefulSet", "apps/v1", role(0, 8)), {}),
        (made("StatefulSet", "apps/v1", role(2, 8), {}), {}),
        (
            made("CronJob", "batch/v1", {"jobTemplate": REPLICATED["template"] | {"metadata": {"labels": LABEL}}}, {}),
            {"x": [("main", 3, 1)]},
        ),
        (
            made("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", GROUPS),
            {name: [("leader", 1, 1), ("worker", 2, 2)] for name in ("x-0", "x-1")},
        ),
        (
            made("TFJob", "kubeflow.org/v1", {"tfReplicaSpecs": {"Evaluator": role(1, 3), "PS": role(2, 1)}}),
            {"x": [("ps", 2, 1), ("evaluator", 1, 3)]},
        ),
        (
            made("RayCluster", "ray.io/v1", RAY | {"enableInTreeAutoscaling": True}),
            {"x": [("head", 1, "1500m"), ("g", 6, 4)]},
        ),
        (made("RayService", "ray.io/v1", {"rayClusterConfig": RAY}), {"x": [("head", 1, 1), ("g", 6, 4)]}),
        (
            made("RayJob", "ray.io/v1", {"rayClusterSpec": RAY}),
            {"x": [("head", 1, 1), ("g", 6, 4), ("submitter", 1, "500m")]},
        ),
        (
            made("RayJob", "ray.io/v1", {"rayClusterSpec": RAY, "submissionMode": "SidecarMode"}),
            {"x": [("head", 1, "1500m"), ("g", 6, 4)]},
        ),
        (
            made("AppWrapper", "workload.codeflare.dev/v1beta2", {"components": COMPONENTS}),
            {"x": [("0-0", 5, 7), ("2-main", 3, 1)]},
        ),
        (JOB_SET | {"status": {"conditions": [{"type": "Completed", "status": "True"}]}}, {}),
    ],
    ids=lambda value: value.get("kind", ""),
)
def test_each_kind_has_the_pod_sets_that_kueue_gives_it(read, given, expected):
    assert sizes(read(yaml.dump(given))) == expected
    assert expected or "skipped" in read.warnings[0]


def test_a_kubeflow_job_brings_the_class_and_the_deadline_of_its_run_policy(read):
    policy = {"activeDeadlineSeconds": 60, "schedulingPolicy": {"priorityClass": "high"}}
    (event,) = read(
        yaml.dump(
            made("MPIJob", "kubeflow.org/v2beta1", {"runPolicy": policy, "mpiReplicaSpecs": {"Worker": role(2, 1)}})
        )
    )
    assert (event["priority_class"], event["max_runtime_s"], event["queue"]) == ("high", 60, "q")


def test_a_train_job_has_the_pods_of_its_runtime_with_its_own_size(read):
    version, step = (
        "trainer.kubeflow.org/v1alpha1",
        {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}},
    )
    jobs = [REPLICATED, {"name": "node", "template": {"metadata": step, "spec": {"template": pods(1)}}}]
    runtime = made(
        "ClusterTrainingRuntime",
        version,
        {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": jobs}}},
        {},
    )
    wishes = {"numNodes": 4, "resourcesPerNode": {"requests": {"cpu": 8}}}
    train = made("TrainJob", version, {"runtimeRef": {"name": "x"}, "trainer": wishes})
    assert sizes(read(yaml.dump_all([train, runtime]))) == {"x": [("w", 6, 1), ("node", 4, 8)]}
    assert '"x" is not in these files; add that runtime' in read.fault(yaml.dump(train))
    patched = {"name": "node", "template": {"spec": {"template": {"spec": {"nodeSelector": {"zone": "a"}}}}}}
    train["spec"]["runtimePatches"] = [{"trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [patched]}}}}]
    (event,) = read(yaml.dump_all([train, runtime]))
    assert [each.get("node_selector") for each in event["pod_sets"]] == [None, {"zone": "a"}]


def test_a_group_of_pods_is_one_workload_once_it_is_whole(read):
    labels, size = LABEL | {"kueue.x-k8s.io/pod-group-name": "g"}, {"kueue.x-k8s.io/pod-group-total-count": "3"}
    group = [made("Pod", "v1", pods(cpu)["spec"], labels, annotations=size) for cpu in (1, 2, 2)]
    assert sizes(read(yaml.dump_all(group))) == {"g": [("role-0", 1, 1), ("role-1", 2, 2)]}
    assert (read(yaml.dump_all(group[:2])), "is of 3 pods" in read.warnings[0]) == ([], True)


def test_an_export_counts_each_job_once(read):
    def owned(kind, name="x"):
        return EXPORTED | {"ownerReferences": [{"kind": kind, "name": name}]}

    child = made("Job", "batch/v1", REPLICATED["template"]["spec"], name="child", **owned("JobSet"))
    items = [JOB_SET, child, made("Pod", "v1", pods(1)["spec"], **owned("Job", "child"))]
    serving = [
        made("Deployment", "apps/v1", role(1, 8), **EXPORTED),
        made("ReplicaSet", "apps/v1", role(1, 8), **owned("Deployment")),
    ]
    serving.append(made("Pod", "v1", pods(8)["spec"], **owned("ReplicaSet", "x-5d8f")))
    workload = made(
        "Workload",
        "kueue.x-k8s.io/v1beta2",
        {"queueName": "q", "podSets": [{"template": pods(1)}]},
        name="w",
        **owned("JobSet"),
    )

    def names(*listed):
        return [event["name"] for event in read(yaml.dump({"apiVersion": "v1", "kind": "List", "items": list(listed)}))]

    assert names(*items, *serving) == ["x", "x-0"]
    assert names(*items, workload) == names(*items[1:], workload) == ["w"]
    assert names(made("JobSet", JOB_SET["apiVersion"], JOB_SET["spec"], {}), child) == ["child"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (made("StatefulSet", "apps/v1", {"replica": 4, "template": pods(1)}), 'did you mean "replicas"?'),
        (made("Deployment", "apps/v1", role(10**9, 1)), "there may be 10,000"),
        (made("RayJob", "ray.io/v1", {"clusterSelector": {"a": "b"}}), "a RayJob on a cluster that exists"),
        (
            made("AppWrapper", "workload.codeflare.dev/v1beta2", {"components": [DECLARED | {"template": {}}]}),
            "leads nowhere",
        ),
        (made("DaemonSet", "apps/v1", role(1, 1)), "cannot queue this kind"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_counted_is_refused(read, given, message):
    assert message in read.fault(yaml.dump(given))


def test_a_label_on_what_runs_no_pods_is_nothing_and_one_deep_in_another_kind_is_named(read):
    assert (
        read(
            yaml.dump_all(
                [made("Service", "v1", {}), made("DaemonSet", "apps/v1", {"template": pods(1, labels=LABEL)}, {})]
            )
        )
        == []
    )
    assert ["its pods name a queue" in warning for warning in read.warnings] == [False, True]


def test_every_problem_of_every_file_is_named_on_a_line_of_its_own(tmp_path):
    first, second = tmp_path / "1.yaml", tmp_path / "2.yaml"
    spec = "{namespaceSelector: {}, admissionCheck: [a], concurrentAdmissionPolicy: {a: b}, stopPolicy: Stop}"
    first.write_text(manifest("ResourceFlavor", "{topology: t}") + manifest("ClusterQueue", spec))
    second.write_text(job("nodeNam: n1") + manifest("ResourceFlavor"))
    expected = ["topology", "admissionCheck", "concurrentAdmissionPolicy", "stopPolicy", "nodeNam"]
    for command in (["replay"], ["get", "queues", "--from"]):
        result = run(*command, first, second, status=2)
        assert [line.split(": ")[3].rpartition(".")[2] for line in result.stderr.splitlines()] == expected
        assert result.stdout == ""


def test_a_weight_gets_a_warning_unless_fair_sharing_is_on(read):
    weighted = manifest("Cohort", "{fairSharing: {weight: 10}}")
    read(weighted)
    assert ["a weight counts only if pool default has fair_sharing" in warning for warning in read.warnings] == [True]
    read(weighted + "---\n{type: pool.set, fair_sharing: true}")
    assert read.warnings == []
