"""What a workload asks for, worked out once and shared by all that ask the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Final

import msgspec
from msgspec.structs import replace

from fairlog_schemas.codec import decoder, encode, encode_hook
from fairlog_schemas.decisions import NO_FLAVOR, Assignment
from fairlog_schemas.parts import PodSet, TopologyRequest

Amounts = dict[str, int]  # thousandths per resource
FlavorResource = tuple[str, ...]  # (flavor, resource); compiled code would build a pair anew for each look-up
Charges = dict[FlavorResource, int]
WORKLOADS: Final = ""  # caps and limits count workloads as a resource of this name, which no real one has
PODS: Final = "pods"

_NOT_ASKED: Final[tuple[list[dict[str, str]], Charges]] = ([], {})
_POD_SETS: Final = decoder(tuple[PodSet, ...])
_MAIN: Final = PodSet().name
_encode_sorted: Final = msgspec.json.Encoder(enc_hook=encode_hook, order="deterministic").encode


class Pods:
    """One pod set. `each` is what a pod takes of a node, and `total` what they all take of quota, caps and limits."""

    __slots__ = (
        "charged", "constraints", "count", "each", "kind", "level", "members", "name", "needs_its_level", "resources",
        "spec", "total",
    )  # fmt: skip

    def __init__(self, spec: PodSet, count: int, metering: Metering) -> None:
        self.spec = spec
        self.name = spec.name
        self.count = count
        asked = {name: amount.milli for name, amount in sorted(spec.requests.items()) if amount.milli}
        counted = asked if PODS in asked or not metering.counts_pods else dict(sorted([*asked.items(), (PODS, 1000)]))
        self.each: Amounts = counted if asked and metering.counts_pods_on_nodes else asked
        in_queues = counted if metering.counts_pods_in_queues else asked
        self.total = in_queues if count == 1 else {name: each * count for name, each in in_queues.items()}
        self.resources = _shared(tuple([name for name in self.total if not metering.is_ignored(name)]))
        self.charged = _shared(tuple([name for name in self.resources if name in asked]))  # whatever a queue lists
        constrained = spec.node_selector or spec.node_affinity or spec.tolerations
        self.constraints = encode((spec.node_selector, spec.node_affinity, spec.tolerations)) if constrained else b""
        # `kind` is equal where the same flavors are open to both.
        self.kind = self.constraints + encode((self.resources, len(self.charged), bool(asked), spec.topology))
        self.members: tuple[Pods, ...] = ()
        request = spec.topology
        self.level = "" if request is None else level_of(request)
        self.needs_its_level = request is not None and request.required is not None


class PodGroup(Pods):
    """Pod sets that choose their flavors and their domain as one. The first member has the most pods."""

    def __init__(self, members: list[Pods], metering: Metering) -> None:
        by_size = tuple(sorted(members, key=lambda pods: pods.count)[::-1])
        super().__init__(by_size[0].spec, by_size[0].count, metering)
        self.members, self.total = by_size, _total(by_size)
        self.resources = tuple(sorted({name for pods in members for name in pods.resources}))
        self.charged = tuple(sorted({name for pods in members for name in pods.charged}))
        self.kind = b"".join([pods.kind for pods in by_size])
        requests = [pods.spec.topology for pods in by_size if pods.spec.topology is not None]
        request = next((each for each in requests if each.required or each.preferred), None)
        self.level = next((pods.level for pods in by_size if pods.level), "") if request is None else level_of(request)
        self.needs_its_level = request is not None and request.required is not None


def members_of(unit: Pods) -> tuple[Pods, ...]:
    return unit.members or (unit,)


def level_of(request: TopologyRequest) -> str:
    return request.required or request.preferred or (request.slices[0].level if request.slices else "")


class Shape:
    """All the pod sets of a workload. Equal pod sets give an equal `key`.

    A pod set with `min_count` has that many pods here, unless another `count` is given.
    """

    __slots__ = ("_last", "flexible", "key", "metering", "pod_sets", "resources", "total", "units")

    def __init__(self, metering: Metering, key: bytes, count: int) -> None:
        self.key = key
        self.metering = metering
        specs: tuple[PodSet, ...] = _POD_SETS.decode(key)
        self.pod_sets = tuple([Pods(spec, _count(spec, count), metering) for spec in specs])
        self.flexible = next((pods for pods in self.pod_sets if pods.spec.min_count is not None), None)
        self.units = self._units() if len(specs) > 1 else self.pod_sets  # what chooses flavors, one after the other
        self.total = _total(self.pod_sets)
        self.resources = _shared(tuple(self.total))
        self._last: tuple[list[dict[str, str]], Charges] = _NOT_ASKED  # one pair, as threads share shapes

    def with_count(self, count: int | None) -> Shape:
        """With that many pods in its flexible pod set, or with None the least."""
        return self if self.flexible is None else self.metering.by_key(self.key, count or 0)

    def sized_for(self, assignments: tuple[Assignment, ...]) -> Shape:
        return self if self.flexible is None else self.with_count(max([each.count or 0 for each in assignments]))

    def charges_of(self, assignments: tuple[Assignment, ...]) -> Charges:
        """What it takes of each flavor resource. Do not change the result: claims with the same flavors share it."""
        flavors = [assignment.flavors for assignment in assignments]
        last_flavors, charges = self._last
        if flavors != last_flavors:
            charges = {}
            for index, pods in enumerate(self.pod_sets):
                for resource in pods.resources:
                    if resource in pods.charged or resource in flavors[index]:
                        key: FlavorResource = (flavors[index].get(resource, NO_FLAVOR), resource)
                        charges[key] = charges.get(key, 0) + pods.total[resource]
            self._last = flavors, charges
        return charges

    @property
    def specs(self) -> tuple[PodSet, ...]:
        """As they were written."""
        return tuple(pods.spec for pods in self.pod_sets)

    def _units(self) -> tuple[Pods, ...]:
        groups: dict[object, list[Pods]] = {}
        for pods in self.pod_sets:
            request = pods.spec.topology
            groups.setdefault(pods if request is None or request.group is None else request.group, []).append(pods)
        return tuple([each[0] if len(each) == 1 else PodGroup(each, self.metering) for each in groups.values()])


def count_step(spec: PodSet) -> int:
    """A flexible pod set grows by whole slices."""
    sizes = [each.size for each in spec.topology.slices] if spec.topology else []
    return next((size for size in sizes if spec.count % size == 0), 1)


def _count(spec: PodSet, chosen: int) -> int:
    if spec.min_count is None:
        return spec.count
    return chosen or spec.min_count + -spec.min_count % count_step(spec)


def _total(pod_sets: tuple[Pods, ...]) -> Amounts:
    if len(pod_sets) == 1:
        return pod_sets[0].total
    names = sorted({name for pods in pod_sets for name in pods.total})
    return {name: sum(pods.total.get(name, 0) for pods in pod_sets) for name in names}


@lru_cache(maxsize=256)
def _shared(resources: tuple[str, ...]) -> tuple[str, ...]:
    return resources


class Metering:
    """How a pool counts requests: each pod as 1 of `pods` where something names that, and some without quota."""

    def __init__(self, pods_in_queues: bool, pods_on_nodes: bool, ignored: tuple[str, ...]) -> None:
        self.settings = (pods_in_queues, pods_on_nodes, ignored)
        self.counts_pods_in_queues = pods_in_queues
        self.counts_pods_on_nodes = pods_on_nodes
        self.counts_pods = pods_in_queues or pods_on_nodes
        self.may_leave_uncharged = pods_in_queues or bool(ignored)
        self._ignored = ignored
        self.by_key: Callable[[bytes, int], Shape] = lru_cache(maxsize=4096)(partial(Shape, self))
        self._last: tuple[Sequence[PodSet], Shape] | None = None

    def is_ignored(self, resource: str) -> bool:
        return bool(self._ignored) and resource.startswith(self._ignored)

    def may_need_no_quota(self, resource: str) -> bool:
        return (self.counts_pods and resource == PODS) or self.is_ignored(resource)

    def shape_of(self, pod_sets: Sequence[PodSet]) -> Shape:
        """Work comes in runs of one shape, and comparing with the last is cheaper than making a key."""
        last = self._last
        if last is None or last[0] != pod_sets:
            last = self._last = (pod_sets, self.by_key(_key_of(pod_sets), 0))
        return last[1]


def _key_of(pod_sets: Sequence[PodSet]) -> bytes:
    """msgspec omits a default only if it is the very same object, and a name that was read from JSON is not."""
    return _encode_sorted([replace(each, name=_MAIN) if each.name == _MAIN else each for each in pod_sets])


@lru_cache(maxsize=16)
def metering(pods_in_queues: bool, pods_on_nodes: bool, ignored: tuple[str, ...]) -> Metering:
    """Pools that count alike share their shapes."""
    return Metering(pods_in_queues, pods_on_nodes, ignored)


def add_amounts(into: Amounts, amounts: Amounts, times: int) -> None:
    """Add, and keep no zeros."""
    for name, amount in amounts.items():
        total = into.get(name, 0) + amount * times
        if total:
            into[name] = total
        elif name in into:
            del into[name]
