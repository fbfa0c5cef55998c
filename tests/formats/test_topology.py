"""Topology, least counts, admission checks and Kueue's Configuration, in files."""

from pathlib import Path

import pytest

from fairlog.engine.pool import Pool
from fairlog.formats.files import read_files
from fairlog_schemas.decisions import Admitted
from tests.formats.support import job, manifest

RACKS = Path(__file__).parents[2] / "examples/racks"
SPEC = "spec: {containers: [{resources: {requests: {cpu: 1}}}]}"
LAYERS = """slice-required-topology-constraints: '[{"topology": "rack", "size": 4}, {"topology": "host", "size": 2}]'"""
SLICES = [{"level": "rack", "size": 4}, {"level": "host", "size": 2}]


def template(*annotations):
    marks = ", ".join(f"kueue.x-k8s.io/podset-{each}" for each in annotations)
    return f"{{metadata: {{annotations: {{{marks}}}}}, {SPEC}}}"


def queued(kind, version, spec):
    return manifest(kind, spec, "x, labels: {kueue.x-k8s.io/queue-name: q}", version)


def annotated(*annotations):
    return queued("Job", "batch/v1", f"{{parallelism: 8, template: {template(*annotations)}}}")


def at_least(least, spec):
    return job(name=f"name: j, annotations: {{kueue.x-k8s.io/job-min-parallelism: '{least}'}}", spec=spec)


def workload(pods, status=""):
    return manifest("Workload", f"{{queueName: q, podSets: [{{template: {{{SPEC}}}, {pods}}}]}}", more=status)


def configuration(version, body):
    return f"---\napiVersion: config.kueue.x-k8s.io/{version}\nkind: Configuration\n{body}\n"


def admitted(records):
    pool = Pool("default")
    decisions = [each for record in records for each in pool.decide(record, 0)[0].decisions]
    return {each.workload: each.pod_sets[0].nodes for each in decisions if isinstance(each, Admitted)}


def test_the_example_keeps_each_job_in_a_rack():
    assert admitted(read_files([RACKS / "cluster.yaml", RACKS / "jobs.yaml"])) == {
        "default/tune": {"a1": 1, "a2": 1},
        "default/sweep": {"b1": 1, "b2": 1, "b3": 1},
    }


@pytest.mark.parametrize("version", ["v1alpha1", "v1beta1", "v1beta2"])
def test_a_topology_is_read_in_every_version(read, version):
    text = manifest("Topology", "{levels: [{nodeLabel: b}, {nodeLabel: a}]}", version=f"kueue.x-k8s.io/{version}")
    assert read(text) == [{"type": "topology.set", "name": "x", "levels": ["b", "a"]}]


@pytest.mark.parametrize(
    ("annotations", "request_"),
    [
        (["preferred-topology: rack"], {"preferred": "rack"}),
        (["unconstrained-topology: 'true'"], None),
        (
            ["unconstrained-topology: 'true'", "slice-required-topology: rack", "slice-size: '4'"],
            {"slices": SLICES[:1]},
        ),
        (["required-topology: block", LAYERS], {"required": "block", "slices": SLICES}),
    ],
)
def test_annotations_become_a_request(read, annotations, request_):
    assert read(annotated(*annotations))[0]["pod_sets"][0].get("topology") == request_


@pytest.mark.parametrize(
    ("kind", "version", "spec"),
    [
        ("JobSet", "jobset.x-k8s.io/v1alpha2", "{replicatedJobs: [{name: a, template: {spec: {template: @}}}]}"),
        ("PyTorchJob", "kubeflow.org/v1", "{pytorchReplicaSpecs: {Master: {template: @}, Worker: {template: @}}}"),
        ("RayCluster", "ray.io/v1", "{enableInTreeAutoscaling: true, headGroupSpec: {template: @}}"),
        ("Deployment", "apps/v1", "{template: @}"),
        (
            "LeaderWorkerSet",
            "leaderworkerset.x-k8s.io/v1",
            "{leaderWorkerTemplate: {size: 3, leaderTemplate: @, workerTemplate: @}}",
        ),
    ],
)
def test_every_kind_passes_them_on(read, kind, version, spec):
    (event,) = read(queued(kind, version, spec.replace("@", template("required-topology: rack", "group-name: g"))))
    assert {tuple(each["topology"].items()) for each in event["pod_sets"]} == {(("required", "rack"), ("group", "g"))}


def test_an_annotation_on_the_job_itself_gets_a_warning(read):
    (event,) = read(job(name="name: j, annotations: {kueue.x-k8s.io/podset-required-topology: rack}"))
    assert "topology" not in event["pod_sets"][0]
    assert "move it to the annotations of the pods' template" in read.warnings[0]


def test_a_workload_has_its_request_and_its_least_count_until_it_runs(read):
    pods = "count: 8, minCount: 4, topologyRequest: {podSetSliceRequiredTopology: rack, podSetSliceSize: 4}"
    asked = {"count": 8, "requests": {"cpu": 1}, "topology": {"slices": SLICES[:1]}, "min_count": 4}
    assert read(workload(pods))[0]["pod_sets"] == [asked]
    running = "status: {admission: {clusterQueue: c, podSetAssignments: [{name: main, count: 6}]}}"
    assert read(workload(pods, running))[0]["pod_sets"] == [{"count": 6, "requests": {"cpu": 1}}]
    assert "its slices are ignored" in read.warnings[0]


def test_a_least_parallelism_that_the_completions_meet_is_none(read):
    assert read(at_least(3, "parallelism: 5"))[0]["pod_sets"][0]["min_count"] == 3
    assert "min_count" not in read(at_least(3, "parallelism: 5, completions: 2"))[0]["pod_sets"][0]


def test_checks_are_read_with_a_note_of_what_must_answer_them(read):
    check = manifest("AdmissionCheck", "{controllerName: kueue.x-k8s.io/provisioning-request, parameters: {name: p}}")
    assert read(check + manifest("ProvisioningRequestConfig")) == [{"type": "admission_check.set", "name": "x"}]
    assert ["fairlog check" in read.warnings[0], "no ProvisioningRequests" in read.warnings[1]] == [True, True]
    listed = manifest("ClusterQueue", "{admissionChecks: [a]}", version="kueue.x-k8s.io/v1beta1")
    by_flavor = manifest("ClusterQueue", "{admissionChecksStrategy: {admissionChecks: [{name: a, onFlavors: [f]}]}}")
    uses = [each["admission_checks"] for each in read(listed + by_flavor)]
    assert uses == [[{"name": "a"}], [{"name": "a", "flavors": ["f"]}]]


def test_annotations_say_what_kueue_has_no_field_for(read):
    check = manifest("AdmissionCheck", "{controllerName: c}", "x, annotations: {fairlog.io/timeout-seconds: '90'}")
    flavor = manifest("ResourceFlavor", "{}", "x, annotations: {fairlog.io/autoscaled: 'true'}")
    assert read(check + flavor) == [
        {"type": "admission_check.set", "name": "x", "timeout_s": 90},
        {"type": "flavor.set", "name": "x", "autoscaled": True},
    ]


@pytest.mark.parametrize(("given", "kept"), [("PreemptionOverBorrowing",) * 2, ("BorrowingOverPreemption", None)])
def test_only_a_preference_that_is_not_the_default_is_sent(read, given, kept):
    assert (
        read(manifest("ClusterQueue", f"{{flavorFungibility: {{preference: {given}}}}}"))[0].get("preference") == kept
    )


def test_a_quota_on_pods_counts_them(read):
    quota = "resources: [{name: cpu, nominalQuota: 9}, {name: pods, nominalQuota: 3}]"
    groups = f"[{{coveredResources: [cpu, pods], flavors: [{{name: x, {quota}}}]}}]"
    text = manifest("ResourceFlavor") + manifest(
        "ClusterQueue", f"{{namespaceSelector: {{}}, resourceGroups: {groups}}}"
    )
    text += manifest("LocalQueue", "{clusterQueue: x}", "q")
    text += "".join(job(name=f"name: {name}", spec=f"parallelism: {n}") for name, n in (("a", 2), ("b", 2), ("c", 1)))
    assert list(admitted(read.records(text))) == ["default/a", "default/c"]


@pytest.mark.parametrize(
    ("version", "body", "settings"),
    [
        (
            "v1beta2",
            "fairSharing: {}\nwaitForPodsReady: {timeout: 1m30s}",
            {"fair_sharing": True, "start_timeout_s": 90},
        ),
        ("v1beta1", "fairSharing: {}\nwaitForPodsReady: {timeout: 1m30s}", {}),
        ("v1beta1", "waitForPodsReady: {enable: true}", {"start_timeout_s": 300}),
        ("v1beta2", "resources: {excludeResourcePrefixes: [example.com]}", {"ignored_resources": ["example.com"]}),
    ],
)
def test_a_configuration_changes_only_the_settings_that_it_speaks_of(read, version, body, settings):
    events = read("{type: pool.set, nodes: true}\n" + configuration(version, body))
    assert events[1] == {"type": "pool.set", "nodes": True, **settings}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (annotated("required-topology: a", "preferred-topology: b"), "keep one of the two"),
        (annotated("require-topology: a"), 'did you mean "kueue.x-k8s.io/podset-required-topology"'),
        (annotated("slice-required-topology: a"), "podset-slice-size: missing"),
        (annotated("slice-size: '2'", LAYERS), "keep one of the two ways"),
        (annotated("slice-required-topology-constraints: rack"), "it is not JSON"),
        (annotated("group-name: g"), "a group needs a level"),
        (at_least(6, "parallelism: 5"), "6 is above parallelism, 5"),
        (workload("count: 2, minCount: 3"), "3 is above count, 2"),
        (manifest("Topology"), "levels: missing"),
        (manifest("AdmissionCheck", "{controllerName: kueue.x-k8s.io/multikueue}"), "does not support MultiKueue"),
        (configuration("v1beta2", "resources: {transformations: [{input: a}]}"), "transformed resources"),
        (configuration("v1beta2", "fairSharng: {}"), 'did you mean "fairSharing"'),
    ],
    ids=lambda value: value[-30:],
)
def test_a_contradiction_is_refused_with_its_cause(read, text, message):
    assert message in read.fault(text)
