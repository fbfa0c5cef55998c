"""A batch Job that carries a queue label, as a workload."""

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import (
    has_condition,
    metadata,
    name_of,
    namespace_of,
    optional_reference,
    reference,
    spec_of,
)
from fairlog.formats.kubernetes.pods import pod_set
from fairlog_schemas.events import WorkloadSubmitted

QUEUE_LABELS = ("fairlog.io/queue", "kueue.x-k8s.io/queue-name")  # the first wins
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
_TIME_LIMIT_LABEL = "kueue.x-k8s.io/max-exec-time-seconds"
_JOB_KEYS = (
    *("parallelism", "completions", "template", "activeDeadlineSeconds", "suspend", "managedBy", "completionMode"),
    *("podFailurePolicy", "successPolicy", "backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes", "selector"),
    *("manualSelector", "ttlSecondsAfterFinished", "podReplacementPolicy"),
)
_UNSUPPORTED_MARKS = {
    "kueue.x-k8s.io/job-min-parallelism": "partial admission",
    "kueue.x-k8s.io/elastic-job": "elastic jobs",
    "kueue.x-k8s.io/prebuilt-workload-name": "prebuilt workloads",
    "kueue.x-k8s.io/admission-gated-by": "admission gates",
    "kueue.x-k8s.io/priority-boost": "priority boosts",
    "kueue.x-k8s.io/workload-allowed-resource-flavors": "a workload's own list of flavors",
}


def names_a_queue(manifest: Fields) -> bool:
    return any(label in manifest.child("metadata").child("labels") for label in QUEUE_LABELS)


def job_has_ended(job: Fields) -> bool:
    return has_condition(job, "Complete", "Failed")


def is_running(job: Fields) -> bool:
    return "startTime" in job.child("status") and not job.child("spec").flag("suspend")


def job_submitted(job: Fields, name: str | None = None) -> WorkloadSubmitted:
    """`name` is for a Job that has only `generateName`. `suspend` is the scheduler's to set, so it says nothing."""
    spec = spec_of(job, *_JOB_KEYS)
    refuse_unsupported_marks(job)
    if spec.text("managedBy") == "kueue.x-k8s.io/multikueue":
        spec.refuse("managedBy", "MultiKueue")
    labels, template = metadata(job).child("labels"), spec.child("template")
    time_limits_s = (labels.number(_TIME_LIMIT_LABEL, least=1), spec.number("activeDeadlineSeconds", least=1))
    return WorkloadSubmitted(
        namespace=namespace_of(job),
        name=name or name_of(job),
        queue=reference(labels, next((label for label in QUEUE_LABELS if label in labels), QUEUE_LABELS[-1])),
        priority_class=optional_reference(labels, PRIORITY_LABEL)
        or optional_reference(template.child("spec"), "priorityClassName"),
        max_runtime_s=min(filter(None, time_limits_s), default=None),
        pod_sets=(pod_set(template, _pods_at_once(spec)),),
    )


def refuse_unsupported_marks(manifest: Fields) -> None:
    for marks in (metadata(manifest).child("labels"), metadata(manifest).child("annotations")):
        for key, feature in _UNSUPPORTED_MARKS.items():
            if marks.text(key) not in ("false", "0"):
                marks.refuse(key, feature)


def _pods_at_once(spec: Fields) -> int:
    parallelism = spec.number("parallelism", least=1) or 1
    return min(parallelism, spec.number("completions", least=1) or parallelism)
