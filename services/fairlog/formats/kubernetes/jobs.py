"""A job as a workload. All kinds are labelled and marked in the same way."""

from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import DEFAULT
from fairlog.formats.kubernetes.devices import Devices
from fairlog.formats.kubernetes.metadata import (
    metadata,
    namespace_of,
    optional_reference,
    reference,
)
from fairlog.formats.kubernetes.parts import Part
from fairlog.formats.kubernetes.pods import pod_set
from fairlog.formats.kubernetes.topology import warn_of_misplaced
from fairlog_schemas.events import WorkloadSubmitted
from fairlog_schemas.parts import PodSet

QUEUE_LABELS = ("fairlog.io/queue", "kueue.x-k8s.io/queue-name")  # the first wins
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
MULTI_KUEUE = "kueue.x-k8s.io/multikueue"
LEAST_PODS = "kueue.x-k8s.io/job-min-parallelism"
_TIME_LIMIT_LABEL = "kueue.x-k8s.io/max-exec-time-seconds"
_USUAL_GRACE_S = 30  # Kubernetes' default, which the pool's own grace is meant for
_REPORTING_S = 30  # for the pods to be deleted, and their end to be reported
_UNSUPPORTED_MARKS = {
    "kueue.x-k8s.io/elastic-job": "elastic jobs",
    "kueue.x-k8s.io/prebuilt-workload-name": "prebuilt workloads",
    "kueue.x-k8s.io/admission-gated-by": "admission gates",
    "kueue.x-k8s.io/priority-boost": "priority boosts",
    "kueue.x-k8s.io/workload-allowed-resource-flavors": "a workload's own list of flavors",
}


def names_a_queue(manifest: Fields) -> bool:
    return any(label in manifest.child("metadata").child("labels") for label in QUEUE_LABELS)


def is_running(job: Fields) -> bool:
    return "startTime" in job.child("status") and not job.child("spec").flag("suspend")


def submitted(manifest: Fields, name: str, labels: Fields, parts: list[Part], devices: Devices) -> WorkloadSubmitted:
    """Without a queue label it goes to the `default` LocalQueue."""
    spec = manifest.only("apiVersion", "kind", "metadata", "spec", "status").child("spec")
    refuse_unsupported_marks(manifest)
    if manifest.text("kind") != "Pod":
        warn_of_misplaced(metadata(manifest).child("annotations"))
    policy = next(
        (each for each in (spec.child("runPolicy"), spec.child("jobTemplate").child("spec")) if each.values), spec
    )
    if policy.text("managedBy") == MULTI_KUEUE:
        policy.refuse("managedBy", "MultiKueue")
    time_limits_s = (labels.number(_TIME_LIMIT_LABEL, least=1), policy.number("activeDeadlineSeconds", least=1))
    classes = [(labels, PRIORITY_LABEL), (policy.child("schedulingPolicy"), "priorityClass")]
    classes += [(part.template.child("spec"), "priorityClassName") for part in parts]
    namespace, specs = namespace_of(manifest), [part.template.child("spec") for part in parts]
    grace_s = max(each.number("terminationGracePeriodSeconds") or 0 for each in specs)
    pod_sets = (
        pod_set(part.template, part.pods, part.name, devices.claimed(pod_spec, namespace))
        for part, pod_spec in zip(parts, specs, strict=True)
    )
    return WorkloadSubmitted(
        namespace=namespace,
        name=name,
        queue=next((reference(labels, label) for label in QUEUE_LABELS if label in labels), DEFAULT),
        priority_class=next(filter(None, (optional_reference(*place) for place in classes)), None),
        max_runtime_s=min(filter(None, time_limits_s), default=None),
        eviction_grace_s=min(grace_s + _REPORTING_S, 10**9) if grace_s > _USUAL_GRACE_S else None,
        pod_sets=tuple(_flexible(each, manifest) for each in pod_sets),
    )


def refuse_unsupported_marks(manifest: Fields) -> None:
    for marks in (metadata(manifest).child("labels"), metadata(manifest).child("annotations")):
        for key, feature in _UNSUPPORTED_MARKS.items():
            if marks.text(key) not in ("false", "0"):
                marks.refuse(key, feature)


def _flexible(pods: PodSet, manifest: Fields) -> PodSet:
    """A CronJob's Jobs get the annotations of its template."""
    owner = manifest.child("spec").child("jobTemplate") if manifest.text("kind") == "CronJob" else manifest
    annotations = metadata(owner).child("annotations")
    if not (least := annotations.number(LEAST_PODS, least=0)):
        return pods
    if manifest.text("kind") not in ("Job", "CronJob"):
        annotations.refuse(LEAST_PODS, "partial admission of this kind", "remove it, or write a Workload with minCount")
    elif least > (parallelism := owner.child("spec").number("parallelism") or 1):
        raise annotations.error(LEAST_PODS, f"{least} is above parallelism, {parallelism}; lower it")
    return replace(pods, min_count=least if least < pods.count else None)
