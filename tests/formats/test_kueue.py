import pytest
import yaml

from tests.formats.support import job, manifest

V1BETA1 = "kueue.x-k8s.io/v1beta1"
GROUP = "{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, nominalQuota: 1}]}]}"
PODS = "template: {spec: {containers: [{resources: {requests: {cpu: 1}}}]}}"
CLUSTER_QUEUE = """
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
    metadata:
      name: research
      creationTimestamp: "2026-01-05T09:00:00Z"
      finalizers: [kueue.x-k8s.io/resource-in-use]
      resourceVersion: "812"
    spec:
      cohortName: lab
      queueingStrategy: StrictFIFO
      stopPolicy: Hold
      namespaceSelector:
        matchLabels: {team: ml}
        matchExpressions: [{key: tier, operator: NotIn, values: [010]}]
      fairSharing: {weight: 0}
      flavorFungibility: {whenCanBorrow: TryNextFlavor, whenCanPreempt: MayStopSearch}
      preemption:
        withinClusterQueue: LowerPriority
        reclaimWithinCohort: Any
        borrowWithinCohort: {policy: LowerPriority, maxPriorityThreshold: 0}
      resourceGroups:
      - coveredResources: [cpu]
        flavors:
        - name: spot
          resources: [{name: cpu, nominalQuota: 0.1, borrowingLimit: 0, lendingLimit: 50m}]
        - name: steady
          resources: [{name: cpu, nominalQuota: "010"}]
    status:
      conditions: [{type: Active, status: "True"}]
"""


def test_every_field_of_a_cluster_queue_is_carried_over(read):
    assert read(CLUSTER_QUEUE) == [
        {
            "type": "cluster_queue.set",
            "name": "research",
            "cohort": "lab",
            "strategy": "StrictFIFO",
            "stop_policy": "Hold",
            "namespace_selector": {
                "match_labels": {"team": "ml"},
                "match_expressions": [{"key": "tier", "operator": "NotIn", "values": ["010"]}],
            },
            "weight": 0,
            "when_can_borrow": "TryNextFlavor",
            "when_can_preempt": "MayStopSearch",
            "preemption": {
                "within_queue": "LowerPriority",
                "reclaim": "Any",
                "borrow": "LowerPriority",
                "borrow_max_priority": 0,
            },
            "quotas": [
                {
                    "flavor": "spot",
                    "resources": {"cpu": {"nominal": "100m", "borrowing_limit": 0, "lending_limit": "50m"}},
                },
                {"flavor": "steady", "resources": {"cpu": {"nominal": 10}}},
            ],
        }
    ]
    assert ["a weight counts only" in warning for warning in read.warnings] == [True]


def test_v1beta1_says_the_same_in_its_own_words(read):
    older = (
        CLUSTER_QUEUE.replace("v1beta2", "v1beta1").replace("cohortName", "cohort").replace("MayStopSearch", "Preempt")
    )
    assert read(older) == read(CLUSTER_QUEUE)
    message = read.fault(CLUSTER_QUEUE.replace("cohortName", "cohort"))
    assert (
        message == 'in.yaml, line 10: ClusterQueue "research": spec.cohort: no such field; did you mean "cohortName"?'
    )


def test_a_cluster_queue_without_resource_groups_has_nothing_to_give(read):
    assert read(manifest("ClusterQueue", "{namespaceSelector: {}}")) == [
        {"type": "cluster_queue.set", "name": "x", "quotas": []}
    ]


def test_the_smaller_kinds_are_carried_over(read):
    flavor = (
        "{nodeLabels: {a: b}, nodeTaints: [{key: k, value: v, effect: NoExecute}], tolerations: [{operator: Exists}]}"
    )
    text = (
        manifest("ResourceFlavor", flavor)
        + manifest("Cohort", f"{{parentName: top, fairSharing: {{weight: 2}}, resourceGroups: [{GROUP}]}}")
        + manifest("LocalQueue", "{clusterQueue: c, stopPolicy: HoldAndDrain}", "x, namespace: ml")
        + manifest("WorkloadPriorityClass").replace("spec: {}", "value: -5\ndescription: low")
    )
    assert [{key: value for key, value in event.items() if key != "name"} for event in read(text)] == [
        {
            "type": "flavor.set",
            "node_labels": {"a": "b"},
            "node_taints": [{"key": "k", "value": "v", "effect": "NoExecute"}],
            "tolerations": [{"operator": "Exists"}],
        },
        {
            "type": "cohort.set",
            "parent": "top",
            "weight": 2,
            "quotas": [{"flavor": "f", "resources": {"cpu": {"nominal": 1}}}],
        },
        {"type": "local_queue.set", "namespace": "ml", "cluster_queue": "c", "stop_policy": "HoldAndDrain"},
        {"type": "priority_class.set", "value": -5},
    ]


def test_a_workload_that_is_not_active_is_submitted_and_suspended_in_one_step(read):
    pod_sets = f"[{{name: head, {PODS}, topologyRequest: {{podIndexLabel: i}}}}, {{name: idle, count: 0, {PODS}}}]"
    spec = f"{{queueName: q, active: false, priorityClassName: c, maximumExecutionTimeSeconds: 9, podSets: {pod_sets}}}"
    assert read(manifest("Workload", spec, version=V1BETA1))[0]["events"] == [
        {
            "type": "workload.submitted",
            "name": "x",
            "queue": "q",
            "priority_class": "c",
            "max_runtime_s": 9,
            "pod_sets": [{"name": "head", "requests": {"cpu": 1}}],
        },
        {"type": "workload.updated", "name": "x", "active": False},
    ]


def test_a_list_gives_configuration_then_running_work_then_waiting_work_by_age(read):
    spec = f"{{queueName: q, priority: 7, priorityClassRef: {{name: c}}, podSets: [{{count: 5, {PODS}}}]}}"
    admission = "{clusterQueue: c, podSetAssignments: [{name: main, count: 5, flavors: {cpu: spot}}]}"
    texts = [
        job(),
        job(name="name: stray").replace("kueue.x-k8s.io/queue-name", "app"),
        manifest("Workload", spec, "a-new, creationTimestamp: '2026-03-01T00:00:00Z'"),
        manifest(
            "Workload",
            spec,
            "b-old, creationTimestamp: '2026-02-01T00:00:00Z', ownerReferences: [{kind: Job, name: j}]",
        ),
        manifest("Workload", spec, "c-done", more="status: {conditions: [{type: Finished, status: 'True'}]}"),
        manifest(
            "Workload",
            spec,
            "d-runs",
            more=f"status: {{admission: {admission}, reclaimablePods: [{{name: main, count: 2}}]}}",
        ),
        manifest("ResourceFlavor", name="spot"),
    ]
    items = [yaml.safe_load(text) for text in texts]
    events = read(yaml.dump({"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}}))
    assert [event["name"] for event in events] == ["spot", "d-runs", "b-old", "a-new"]
    assert events[1] == {
        "type": "workload.adopted",
        "name": "d-runs",
        "queue": "q",
        "priority": 7,
        "cluster_queue": "c",
        "pod_sets": [{"count": 3, "requests": {"cpu": 1}, "flavors": {"cpu": "spot"}}],
    }
    assert len(read.warnings) == 2


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("ClusterQueue", "{admissionScope: {admissionMode: UsageBased}}", "admissionScope"),
        ("ClusterQueue", "{concurrentAdmissionPolicy: {migration: {}}}", "concurrent admission"),
        ("ClusterQueue", "{queueingStrategy: StrictFifo}", "queueingStrategy"),
        ("ClusterQueue", f"{{resourceGroups: [{GROUP}, {GROUP}]}}", 'resource "cpu" is given twice'),
        ("ClusterQueue", f"{{resourceGroups: [{GROUP}, {GROUP.replace('cpu', 'gpu')}]}}", 'flavor "f" is given twice'),
        (
            "ClusterQueue",
            f"{{resourceGroups: [{GROUP.replace('[cpu]', '[cpu, gpu]')}]}}",
            "each of the coveredResources",
        ),
        ("LocalQueue", "{clusterQueue: c, fairSharing: {weight: 2}}", "spec.fairSharing: fairlog does not support"),
        ("ClusterQue", "{}", 'did you mean "ClusterQueue"?'),
    ],
    ids=lambda value: value[:30],
)
def test_what_would_change_scheduling_is_refused_by_name(read, kind, spec, message):
    assert message in read.fault(manifest(kind, spec))
