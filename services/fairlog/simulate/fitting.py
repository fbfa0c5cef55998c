"""Fits a trace to a policy that was not written for it: a machine, a queue for each job, and the resources' names."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from msgspec.structs import replace

from fairlog.errors import InputError
from fairlog.formats.traces.jobs import Amounts, Job, RowError, Trace
from fairlog.simulate.gpu_types import GpuTypes
from fairlog.simulate.policy import Policy
from fairlog.simulate.setup import Setup
from fairlog.simulate.wording import some
from fairlog_schemas import events as ev
from fairlog_schemas.parts import FlavorQuota, PodSet, ResourceQuota
from fairlog_schemas.quantity import Quantity

_MACHINE = "machine"
_ONLY_QUEUE = "all"
_NAMESPACE = "trace"
_Way = tuple[str, str]  # namespace, queue


class Fit:
    """`capacity` is the machine's size as the user gave it, and `queue` is for jobs that match no other."""

    def __init__(self, trace: Trace, policy: Policy, capacity: Amounts, queue: str | None) -> None:
        self.policy = policy
        self.notes: list[str] = []
        self.configuration = list(policy.objects().values())
        given = policy.checked(self.configuration)
        self._spreads_pods = len(given.nodes) > 1
        self.configuration += map(policy.overridden, self._missing(given, trace, policy, capacity))
        self.setup = policy.checked(self.configuration)
        self._ways = self._ways_in()
        self._fallback = self._fallback_way(policy, queue)
        self._names = self._resource_names(trace, policy, is_sized=bool(capacity))
        self.gpu_types = self._gpu_types_of(trace)
        self._pod_sets: dict[tuple[int, int, tuple[str, ...]], tuple[PodSet, ...]] = {}

    def opening(self) -> ev.Batch:
        """What the pool is told before the first job."""
        return ev.Batch(events=tuple(map(self.gpu_types.marked, self.configuration)))

    def submission(self, job: Job, name: str) -> ev.WorkloadSubmitted:
        """Raise RowError if the policy has no place for the job."""
        namespace, queue = self._way(job)
        key = (id(job.requests), job.pods, job.gpu_types)  # like jobs share their requests, which the trace keeps alive
        pod_sets = self._pod_sets.get(key) or self._pod_sets.setdefault(key, self._pods(job))
        return ev.WorkloadSubmitted(
            namespace=namespace,
            name=name,
            queue=queue or None,
            user=job.user or None,
            groups=job.groups,
            priority=job.priority,
            max_runtime_s=job.limit_s,
            pod_sets=pod_sets,
        )

    def _missing(self, given: Setup, trace: Trace, policy: Policy, capacity: Amounts) -> Iterator[ev.ConfigEvent]:
        has_queues = given.has_rules or bool(given.cluster_queues)
        has_size = bool(given.nodes) or (not given.settings.nodes and bool(given.capacity()))
        if capacity and given.nodes:
            raise InputError(f"{policy.name} has nodes, which give the size; leave out --capacity")
        if capacity or not has_size:
            amounts = capacity or self._size_of(trace)
            size = {name: Quantity.from_milli(amount) for name, amount in amounts.items()}
            if not has_queues and not given.settings.nodes:
                quota = FlavorQuota(flavor=_MACHINE, resources={k: ResourceQuota(nominal=v) for k, v in size.items()})
                yield ev.FlavorSet(name=_MACHINE)
                yield ev.ClusterQueueSet(name=_ONLY_QUEUE, quotas=(quota,))
                return
            if any(flavor.node_labels or flavor.topology for flavor in given.flavors.values()):
                raise InputError(f"{policy.name} has flavors that select nodes; add the nodes, and no --capacity")
            yield replace(given.settings, nodes=True, topology=None)  # one node has no levels
            yield ev.NodeSet(name=_MACHINE, capacity=size)
        if not has_queues:
            yield ev.ClusterQueueSet(name=_ONLY_QUEUE)

    def _size_of(self, trace: Trace) -> Amounts:
        amounts = trace.capacity or _peak_use(trace)
        if not amounts:
            raise InputError(f"{trace.name} does not say how large the machine is; {_capacity_hint(trace)}")
        size = _written(amounts)
        source = "as the trace says" if trace.capacity else "the most that the trace used at once"
        self.notes.append(f"The machine has {size}, {source}. --capacity sets another size.")
        return amounts

    def _ways_in(self) -> dict[str, _Way]:
        """By the name of a LocalQueue, else of a ClusterQueue. A ClusterQueue that has no LocalQueue gets one."""
        local_queues = self.setup.local_queues[::-1]
        ways = {queue.cluster_queue: (queue.namespace, queue.name) for queue in local_queues}
        for name in self.setup.cluster_queues:
            if self.setup.has_rules:  # they decide, and may or may not heed the name
                ways.setdefault(name, ("default", name))
            elif name not in ways:
                self.configuration.append(ev.LocalQueueSet(namespace=_NAMESPACE, name=name, cluster_queue=name))
                ways[name] = (_NAMESPACE, name)
        leaves = {name.rpartition(".")[2]: way for name, way in ways.items()}  # `a` for `root.a`
        return leaves | ways | {queue.name: (queue.namespace, queue.name) for queue in local_queues}

    def _fallback_way(self, policy: Policy, queue: str | None) -> _Way | None:
        if queue is not None and self.setup.has_rules:
            return "default", queue
        if queue is not None and queue not in self._ways:
            raise InputError(f"{policy.name} has no queue {queue!r}; --queue takes {', '.join(sorted(self._ways))}")
        names = list(self.setup.cluster_queues)
        return self._ways.get(queue or (names[0] if len(names) == 1 else "default"))

    def _way(self, job: Job) -> _Way:
        for name in (job.queue, *job.groups, job.user):
            if name in self._ways:
                return self._ways[name]
        if self._fallback is None and not self.setup.has_rules:
            cause = "the policy has no queue named after its queue, group or user; name one for it with --queue"
            raise RowError(cause, job.queue or next(iter(job.groups), job.user))
        return self._fallback or ("default", job.queue)

    def _resource_names(self, trace: Trace, policy: Policy, *, is_sized: bool) -> dict[str, str]:
        """The policy's name for each resource of the trace that it has. `gpu` is also `nvidia.com/gpu`."""
        known = set(self.setup.capacity())
        asked = sorted({name for job in trace.jobs for name in job.requests})
        names = {}
        for name in asked:
            alike = [name] if name in known else [other for other in known if other.lower().rpartition("/")[2] == name]
            if len(alike) == 1:
                names[name] = alike[0]
        if not names:
            has, asks = ", ".join(sorted(known)), ", ".join(asked)
            owner, cure = ("--capacity", _capacity_hint(trace)) if is_sized else (policy.name, "give it one of these")
            raise InputError(f"{owner} has {has}, but {trace.name} asks for {asks}; {cure}")
        if ignored := [name for name in asked if name not in names]:
            self.notes.append(f"Requests for {', '.join(ignored)} are not counted, since the machine lists none.")
        return names

    def _gpu_types_of(self, trace: Trace) -> GpuTypes:
        types = sorted({name for job in trace.jobs for name in job.gpu_types}) if "gpu" in self._names else []
        found = GpuTypes(self.setup, self._names.get("gpu", ""), types)
        self.notes += found.notes
        if types and not found.are_told_apart:
            self.notes.append(f"Any GPU serves any job, since no flavor or node is named or labelled {some(types)}.")
        return found

    def _pods(self, job: Job) -> tuple[PodSet, ...]:
        count = job.pods if self._spreads_pods else 1
        requests = {
            self._names[name]: Quantity.from_milli(-(-amount // count))
            for name, amount in job.requests.items()
            if name in self._names
        }
        if not requests:
            raise RowError("it asks for none of the resources that the policy has")
        return (PodSet(count=count, requests=requests, node_affinity=self.gpu_types.affinity(job.gpu_types)),)


def _written(amounts: Amounts) -> str:
    return ",".join(f"{name}={Quantity.from_milli(amount)}" for name, amount in sorted(amounts.items()))


def _capacity_hint(trace: Trace) -> str:
    largest: Counter[str] = Counter()
    for job in trace.jobs:
        largest |= Counter(job.requests)
    return f"give it like --capacity {_written(largest)}, which just holds its largest job"


def _peak_use(trace: Trace) -> Amounts:
    changes: dict[str, Counter[int]] = {}
    for job in trace.jobs:
        for name, amount in job.requests.items() if job.start_ms is not None else ():
            at = changes.setdefault(name, Counter())
            at[job.start_ms or 0] += amount
            at[(job.start_ms or 0) + job.run_ms] -= amount
    return {name: max(accumulate(at[time_ms] for time_ms in sorted(at))) for name, at in sorted(changes.items())}
