"""The adapters of Job, CronJob and JobSet."""

from collections.abc import Mapping

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Kind, Member, number_in
from fairlog.formats.kubernetes.parts import Part, count_in

JOB_NAME_LABEL = "batch.kubernetes.io/job-name"
JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"
_INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
_SET_LABEL = "jobset.sigs.k8s.io/jobset-name"
_JOB_KEYS = (
    *("parallelism", "completions", "template", "activeDeadlineSeconds", "suspend", "managedBy", "completionMode"),
    *("podFailurePolicy", "successPolicy", "backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes", "selector"),
    *("manualSelector", "ttlSecondsAfterFinished", "podReplacementPolicy", "scheduling"),
)


def job_part(spec: Fields) -> Part:
    """`suspend` is the scheduler's to set, so it says nothing."""
    spec.only(*_JOB_KEYS)
    if spec.strict:  # in a live cluster, Kubernetes sees to this itself
        cure = "give its pods the annotation kueue.x-k8s.io/podset-required-topology"
        constraints = spec.child("scheduling").child("schedulingConstraints")
        constraints.refuse("topology", "Kubernetes' own topology-aware scheduling", cure)
    spec.child("scheduling").refuse("resourceClaims", "claims that pods share", "give each pod a claim of its own")
    parallelism = spec.number("parallelism", least=1) or 1
    pods = min(parallelism, spec.number("completions", least=1) or parallelism)
    return Part("main", spec.child("template"), pods, group_size=pods, job=spec)


def _job_member(labels: Mapping[str, str]) -> Member | None:
    name = labels.get(JOB_NAME_LABEL)
    return Member(name, number=number_in(labels, _INDEX_LABEL)) if name else None


def _set_parts(spec: Fields) -> list[Part]:
    parts = []
    for replicated in spec.children("replicatedJobs"):
        part = job_part(replicated.child("template").child("spec"))
        parts.append(part._replace(name=replicated.required("name"), pods=count_in(replicated, "replicas") * part.pods))
    return parts


def _set_member(labels: Mapping[str, str]) -> Member | None:
    if _SET_LABEL not in labels:
        return None
    part, job = (
        labels.get("jobset.sigs.k8s.io/replicatedjob-name", ""),
        number_in(labels, "jobset.sigs.k8s.io/job-index"),
    )
    return Member(labels[_SET_LABEL], part, number_in(labels, _INDEX_LABEL), job or 0)


JOB = Kind(
    name="Job",
    api_version="batch/v1",
    parts=lambda spec: [job_part(spec)],
    suspend=("suspend",),
    pod_owners=("Job",),
    member=_job_member,
    selectors=(f"{JOB_UID_LABEL}={{uid}}",),
)
CRON_JOB = Kind(
    name="CronJob",
    api_version="batch/v1",
    parts=lambda spec: [job_part(spec.child("jobTemplate").child("spec"))],
    labelled=("jobTemplate",),
)
JOB_SET = Kind(
    name="JobSet",
    api_version="jobset.x-k8s.io/v1alpha2",
    parts=_set_parts,
    suspend=("suspend",),
    pod_owners=("Job",),
    member=_set_member,
    selectors=(f"{_SET_LABEL}={{name}}",),
)
