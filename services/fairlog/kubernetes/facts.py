"""What is known about one job, on both sides."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fairlog.client import Workload
from fairlog.errors import InputError
from fairlog.formats.kubernetes.endings import Ending
from fairlog.formats.kubernetes.parts import Part
from fairlog.kubernetes.jobs import POD_GROUP, Job
from fairlog.kubernetes.marks import Origin, origin_of
from fairlog.kubernetes.objects import Node, Pod
from fairlog.kubernetes.pool import PoolCopy
from fairlog.kubernetes.submissions import Defaults, adoption, parts_in, submission
from fairlog.kubernetes.templates import original_spec
from fairlog_schemas import events as ev
from fairlog_schemas.parts import PodSet


@dataclass(kw_only=True)
class Facts:
    """`pods` may still run, and belong to the job that `workload` was made from, or without one to `job`."""

    key: str
    job: Job | None
    workload: Workload | None
    pods: Sequence[Pod]
    stranded: Sequence[Pod] = ()  # its others, on nodes that are lost
    ended: Sequence[Pod] = ()
    pool: PoolCopy
    nodes: Mapping[str, Node]
    defaults: Defaults
    shadow: bool = False
    was_found_running: bool = False
    last_ending: Ending | None = None  # of the workload's job, if that ended and was then deleted
    rejection: str | None = None  # what fairlog said to the job as it is now
    wait_reason: str | None = None  # a new one that may be written
    pod_annotations: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # that checks ask for, by pod set
    steady_s: float = 0  # since the job was last suspended or resumed, or its workload moved on
    unready_s: float = 0  # since a started attempt last had all its pods ready
    loss: ev.WorkloadLost | None = None  # the last for which pods were deleted
    was_warned: bool = False  # lately, by a step that does nothing else
    now_s: float = 0

    @cached_property
    def origin(self) -> Origin | None:
        return origin_of(self.workload)

    @cached_property
    def wanted(self) -> ev.WorkloadSubmitted | str:
        """What to submit for the job, or why there is nothing."""
        assert self.job is not None
        if self.workload and not self.origin:
            return "a workload that is no Job has this name in fairlog; wait for its end, or use another name"
        try:
            spec = original_spec(self.job)
            return self.rejection or submission(self.job, spec, self.defaults, self.pool, shadow=self.shadow)
        except InputError as error:
            return str(error)

    @cached_property
    def adoption(self) -> ev.WorkloadAdopted | str | None:
        if isinstance(self.wanted, str):
            return self.wanted
        try:
            return adoption(self.wanted, self._sorted_into(self.wanted.pod_sets), self.pool, self.nodes)
        except InputError as error:
            return str(error)

    @cached_property
    def parts(self) -> dict[str, Part]:
        """What the job asks for as it is now, with what its admission has changed. Empty if that cannot be known."""
        assert self.job is not None
        try:
            return {part.name: part for part in parts_in(self.job, self.job.spec, self.defaults)}
        except InputError:
            return {}

    @cached_property
    def pods_by_set(self) -> dict[str, list[Pod]]:
        return self._sorted_into(self.workload.pod_sets if self.workload else ())

    @cached_property
    def is_ready(self) -> bool:
        """Pods that have succeeded count too, but of a batch Job only those of this attempt."""
        assert self.job is not None
        assert self.workload is not None
        assert self.workload.attempt is not None
        job, ready = self.job, sum(pod.is_ready and not pod.is_terminating for pod in self.pods)
        admitted = sum(each.count for each in self.workload.attempt.pod_sets)
        if not job.is_batch_job:
            asked = sum(part.pods for part in self.parts.values()) or admitted
            return ready >= asked or ready + sum(pod.outcome == "succeeded" for pod in self.ended) >= admitted
        done = job.succeeded - (job.admission.succeeded if job.admission else 0)
        return ready >= job.pods_left(job.spec) or ready + done >= admitted

    def pod_set(self, name: str) -> PodSet:
        assert self.workload is not None
        return next(each for each in self.workload.pod_sets if each.name == name)

    def rank_of(self, pod: Pod, pod_set: str) -> int | None:
        member, part = pod.places[self.key], self.parts.get(pod_set)
        if member.number is None or part is None:
            return member.number
        return member.group * part.group_size + member.number - part.first_index

    def _sorted_into(self, pod_sets: Iterable[PodSet]) -> dict[str, list[Pod]]:
        """A pod whose labels name no pod set goes by its requests, as those of work that was adopted may."""
        by_name, found = {each.name: each for each in pod_sets}, dict[str, list[Pod]]()
        is_plain = len(by_name) == 1 and not (self.job and self.job.kind is POD_GROUP)
        for pod in self.pods:
            name: str | None = next(iter(by_name)) if is_plain else pod.places[self.key].part
            if name not in by_name:
                alike = (each for each in by_name.values() if pod.requests.items() <= each.requests.items())
                name = min(((len(each.requests), each.name) for each in alike), default=(0, None))[1]
            if name:
                found.setdefault(name, []).append(pod)
        return found
