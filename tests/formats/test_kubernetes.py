import json

import pytest

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import node_set
from fairlog.formats.kubernetes.jobs import job_submitted
from fairlog_schemas.quantity import Quantity
from tests.formats.support import job, manifest

NODE = manifest("Node", version="v1", name="n1", more="status: {allocatable: {cpu: 4}}")


def asking(cpu, more=""):
    return f"{{name: c, resources: {{requests: {{cpu: {cpu}}}}}, {more}}}"


SIDECAR = asking(2, "restartPolicy: Always")


@pytest.mark.parametrize(
    ("containers", "pod", "requests"),
    [
        (f"[{asking(1)}, {asking('500m')}]", "", {"cpu": "1500m"}),
        ("[{resources: {requests: {cpu: 1}, limits: {cpu: 4, gpu: 2}}}]", "", {"cpu": 1, "gpu": 2}),
        ("[{resources: {requests: {cpu: 0}, limits: {cpu: 4, gpu: 2}}}]", "", {"gpu": 2}),
        (f"[{asking(1)}]", f"initContainers: [{asking(3)}, {asking(2)}]", {"cpu": 3}),
        (f"[{asking(3)}]", f"initContainers: [{SIDECAR}]", {"cpu": 5}),
        (f"[{asking(1)}]", f"initContainers: [{SIDECAR}, {asking(4)}]", {"cpu": 6}),
        (f"[{asking(1)}]", f"initContainers: [{asking(4)}, {SIDECAR}]", {"cpu": 4}),
        (
            f"[{asking(1)}]",
            f"initContainers: [{asking(4)}], overhead: {{cpu: 1, memory: 1k}}",
            {"cpu": 5, "memory": 1000},
        ),
        (f"[{asking(1)}]", "resources: {requests: {cpu: 8}, limits: {memory: 1k}}", {"cpu": 8, "memory": 1000}),
        (f"[{asking(1)}, {asking(2)}]", "resources: {limits: {cpu: 8, memory: 1k}}", {"cpu": 3, "memory": 1000}),
    ],
)
def test_a_pod_asks_for_what_kubernetes_would_count(read, containers, pod, requests):
    assert read(job(pod, containers=containers))[0]["pod_sets"] == [{"requests": requests}]


@pytest.mark.parametrize(
    ("spec", "count"),
    [("", 1), ("completions: 9", 1), ("parallelism: 4", 4), ("parallelism: 4, completions: 3, suspend: true", 3)],
)
def test_a_job_has_as_many_pods_as_run_at_once(read, spec, count):
    (event,) = read(job(spec=spec))
    assert event["pod_sets"][0].get("count", 1) == count


def test_the_fields_that_came_with_kubernetes_1_37_are_known(read):
    newer = job("evictionResponders: [{name: a}]", "scheduling: {schedulingPolicy: {gang: {minCount: 1}}}")
    assert read(newer + NODE.replace("spec: {}", "spec: {podPreemptionPolicy: {}}")) == read(job() + NODE)


def test_fairlogs_queue_label_wins_over_kueues(read):
    (event,) = read(job(labels="fairlog.io/queue: ours"))
    assert event["queue"] == "ours"


def test_a_job_brings_its_class_time_limit_and_wishes_for_nodes(read):
    terms = "{nodeSelectorTerms: [{matchExpressions: [{key: gpus, operator: Gt, values: [4]}]}]}"
    pod = (
        "priorityClassName: pod, nodeSelector: {spot: no},"
        "tolerations: [{key: k, operator: Exists, tolerationSeconds: 5}],"
        f"affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {terms}}}}}"
    )
    labels = "kueue.x-k8s.io/priority-class: high, kueue.x-k8s.io/max-exec-time-seconds: '600'"
    assert read(job(pod, "activeDeadlineSeconds: 60", labels, "name: j, namespace: ml")) == [
        {
            "type": "workload.submitted",
            "namespace": "ml",
            "name": "j",
            "queue": "q",
            "priority_class": "high",
            "max_runtime_s": 60,
            "pod_sets": [
                {
                    "requests": {"cpu": 1},
                    "node_selector": {"spot": "no"},
                    "node_affinity": [{"match_expressions": [{"key": "gpus", "operator": "Gt", "values": ["4"]}]}],
                    "tolerations": [{"key": "k", "operator": "Exists"}],
                }
            ],
        }
    ]
    assert read(job("priorityClassName: pod"))[0]["priority_class"] == "pod"


def test_a_generated_name_repeats_in_replay_and_is_new_when_live(read):
    twice = job(name="generateName: train-") * 2
    assert [event["name"] for event in read(twice) + read(twice)] == ["train-00001", "train-00002"] * 2
    assert len({event["name"] for event in read(twice, live=True) + read(twice, live=True)}) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (job("nodeName: n1"), "spec.template.spec.nodeName: fairlog does not support"),
        (job("resourceClaims: [{name: g}]"), "resourceClaims: fairlog does not support"),
        (job("schedulingGates: [{name: g}]"), "schedulingGates: fairlog does not support"),
        (job("topologySpreadConstraints: [{whenUnsatisfiable: DoNotSchedule}]"), "topologySpreadConstraints: fairlog"),
        (job("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}"), "between pods"),
        (job(containers="[{resouces: {}}]"), 'containers[0].resouces: no such field; did you mean "resources"?'),
        (job(containers="[{resources: {requests: {memory: 4GB}}}]"), 'requests.memory: "4GB" is not a quantity'),
        (job(spec="scheduling: {schedulingConstraints: {topology: [{key: rack}]}}"), "topology-aware scheduling"),
        (job(spec="parallelism: 0"), "parallelism"),
        (job("nodeSelector: {zone: “a”}"), "is no Kubernetes label"),
        (job().replace("kueue.x-k8s.io/queue-name", "app"), "kueue.x-k8s.io/queue-name: missing"),
        (job().replace("Job", "JobSet"), "cannot queue this kind"),
        (manifest("Namspace", version="v1"), 'did you mean "Namespace"?'),
        (manifest("LimitRange", version="v1"), "LimitRange; remove it"),
    ],
    ids=lambda value: value[-30:],
)
def test_what_would_change_scheduling_is_refused_by_name(read, text, message):
    assert message in read.fault(text)


def test_what_says_nothing_about_scheduling_is_skipped_with_a_warning(read):
    finished = job() + "status: {conditions: [{type: Complete, status: 'True'}]}\n"
    assert read(manifest("Service", version="v1") + finished) == []
    assert [warning.split(": ", 1)[1] for warning in read.warnings] == [
        'Service "x": skipped: it says nothing about scheduling',
        'Job "j": skipped: it has finished',
    ]


def test_nodes_switch_their_pool_once_before_its_work_and_keep_its_settings(read):
    events = read("{type: pool.set, fair_sharing: true}\n" + job() + NODE + NODE.replace("n1", "n2"))
    assert [event["type"] for event in events] == ["pool.set", "pool.set", "workload.submitted", "node.set", "node.set"]
    assert events[1] == {"type": "pool.set", "nodes": True, "fair_sharing": True}
    assert [event["type"] for event in read("{type: pool.set, nodes: true}\n" + NODE)] == ["pool.set", "node.set"]


def test_publishing_nodes_warns_that_it_cannot_keep_the_pools_settings(read):
    read(NODE, live=True)
    assert "resets the other settings of pool default" in read.warnings[0]


def test_a_node_offers_what_is_allocatable(read):
    node = {
        "metadata": {"name": "n1", "labels": {"zone": "a"}, "managedFields": [{"fieldsV1": {"f:spec": {}}}]},
        "spec": {"unschedulable": True, "taints": [{"key": "k", "effect": "NoSchedule", "timeAdded": None}]},
        "status": {"capacity": {"cpu": "4"}, "allocatable": {"cpu": "3920m", "pods": "110", "hugepages-1Gi": "0"}},
    }
    assert read(json.dumps({"apiVersion": "v1", "kind": "NodeList", "items": [node]}), "nodes.json")[1] == {
        "type": "node.set",
        "name": "n1",
        "capacity": {"cpu": "3920m", "pods": 110},
        "labels": {"zone": "a"},
        "taints": [{"key": "k", "effect": "NoSchedule"}],
        "schedulable": False,
    }
    assert node_set(Fields(node, strict=False)).schedulable is False


def test_a_namespace_has_the_label_that_kubernetes_gives_it(read):
    assert read(manifest("Namespace", version="v1", name="ml"))[0]["labels"] == {"kubernetes.io/metadata.name": "ml"}


def test_an_object_from_the_api_may_have_fields_that_are_newer_than_fairlog():
    pod = {"containers": [{"resources": {"limits": {"cpu": "2"}}}], "novelty": True}
    labels = {"kueue.x-k8s.io/queue-name": "q"}
    made = {"metadata": {"name": "j", "labels": labels}, "spec": {"parallelism": 3, "template": {"spec": pod}}}
    (pods,) = job_submitted(Fields(made, strict=False)).pod_sets
    assert (pods.count, pods.requests) == (3, {"cpu": Quantity(2)})
