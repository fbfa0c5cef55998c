import json

import pytest

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.batch import job_part
from fairlog.formats.kubernetes.cluster import node_set
from fairlog.formats.kubernetes.pods import pod_set
from fairlog_schemas.quantity import Quantity
from tests.formats.support import job, manifest

NODE = manifest("Node", version="v1", name="n1", more="status: {allocatable: {cpu: 4}}")


def asking(cpu, more=""):
    return f"{{name: c, resources: {{requests: {{cpu: {cpu}}}}}, {more}}}"


def claim(request="exactly: {deviceClassName: gpu, count: 2}"):
    spec = f"{{spec: {{devices: {{requests: [{{name: r, {request}}}]}}}}}}"
    return manifest("ResourceClaimTemplate", spec, "two", "resource.k8s.io/v1")


def priority_class(kind, name, value, more=""):
    version = "scheduling.k8s.io/v1" if kind == "PriorityClass" else "kueue.x-k8s.io/v1beta2"
    return f"---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: {name}}}, value: {value}, {more}}}\n"


CLAIMING = job("resourceClaims: [{name: g, resourceClaimTemplateName: two}]")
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
        (job("resourceClaims: [{name: g, resourceClaimName: g}]"), "does not support a claim that pods share"),
        (CLAIMING, '"two" is not in these files; add that ResourceClaimTemplate'),
        (CLAIMING + claim("exactly: {deviceClassName: gpu, allocationMode: All}"), "a claim for all devices"),
        (CLAIMING + claim("exactly: {deviceClassName: gpu, adminAccess: true}"), "devices that others hold"),
        (CLAIMING + claim("exactly: {deviceClassName: gpu, capacity: {requests: {m: 1}}}"), "a share of a device"),
        (CLAIMING + claim("firstAvailable: [{deviceClassName: gpu}]"), "a choice among devices"),
        (job("schedulingGates: [{name: g}]"), "schedulingGates: fairlog does not support"),
        (job("topologySpreadConstraints: [{whenUnsatisfiable: DoNotSchedule}]"), "topologySpreadConstraints: fairlog"),
        (job("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}"), "between pods"),
        (job(containers="[{resouces: {}}]"), 'containers[0].resouces: no such field; did you mean "resources"?'),
        (job(containers="[{resources: {requests: {memory: 4GB}}}]"), 'requests.memory: "4GB" is not a quantity'),
        (job(spec="scheduling: {schedulingConstraints: {topology: [{key: rack}]}}"), "topology-aware scheduling"),
        (job(spec="parallelism: 0"), "parallelism"),
        (job("nodeSelector: {zone: “a”}"), "is no Kubernetes label"),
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
    part = job_part(Fields({"parallelism": 3, "novelty": True, "template": {"spec": pod}}, strict=False))
    assert (part.pods, pod_set(part.template, part.pods).requests) == (3, {"cpu": Quantity(2)})


def test_whole_devices_count_by_their_class_on_nodes_and_in_claims(read):
    assert read(CLAIMING + claim())[0]["pod_sets"] == [{"requests": {"cpu": 1, "gpu": 2}}]
    version = "resource.k8s.io/v1"
    gpus = manifest("DeviceClass", """{selectors: [{cel: {expression: 'device.driver == "d"'}}]}""", "gpu", version)
    odd = manifest("DeviceClass", "{selectors: [{cel: {expression: 'size(device.driver) > 0'}}]}", "odd", version)
    slices = "".join(
        manifest(
            "ResourceSlice",
            f"{{driver: d, nodeName: n1, pool: {{generation: {n}}}, devices: [{{}}, {{}}]}}",
            version=version,
        )
        for n in (1, 2, 2)
    )
    mapping = "resources: {deviceClassMappings: [{name: example.org/gpu, deviceClassNames: [gpu]}]}"
    settings = f"{{apiVersion: config.kueue.x-k8s.io/v1beta2, kind: Configuration, {mapping}}}\n"
    *_, node, work = read(settings + NODE + gpus + odd + slices + CLAIMING + claim())
    assert (node["capacity"]["example.org/gpu"], work["pod_sets"][0]["requests"]["example.org/gpu"]) == (4, 2)
    assert "odd" not in node["capacity"]


def test_unlabelled_work_goes_to_the_default_local_queue_if_there_is_one(read):
    unlabelled = job().replace("kueue.x-k8s.io/queue-name", "app")
    assert (read(unlabelled), "skipped: it has no label" in read.warnings[0]) == ([], True)
    assert read(manifest("LocalQueue", "{clusterQueue: a}", "default") + unlabelled)[1]["queue"] == "default"


def test_the_default_class_applies_and_the_two_kinds_of_class_keep_their_own_values(read):
    usual = priority_class("PriorityClass", "usual", 3, "globalDefault: true")
    assert read(usual + job())[1]["priority"] == 3
    default = priority_class("WorkloadPriorityClass", "default", 5)
    assert read(default + job("priorityClassName: pod"))[1]["priority_class"] == "default"
    both = [priority_class("WorkloadPriorityClass", "high", 1000), priority_class("PriorityClass", "high", -5)]
    for classes in (both, both[::-1]):
        work = job(labels="kueue.x-k8s.io/priority-class: high") + job("priorityClassName: high")
        *_, last, labelled, plain = read("".join(classes) + work)
        assert (last["value"], labelled["priority_class"], plain["priority"]) == (1000, "high", -5)


def test_pods_that_ask_for_a_long_grace_get_it_and_those_near_each_other_ask_for_a_level(read):
    patient = job("terminationGracePeriodSeconds: 600")
    assert (read(patient)[0]["eviction_grace_s"], "eviction_grace_s" in read(patient, live=True)[0]) == (630, False)
    term = "{labelSelector: {matchLabels: {app: a}}, topologyKey: zone}"
    near = job(f"affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
    assert "affinity between pods" in read.fault(near)
    (event,) = read(near.replace("{template: {", "{template: {metadata: {labels: {app: a}}, "))
    assert event["pod_sets"][0]["topology"] == {"required": "zone"}
