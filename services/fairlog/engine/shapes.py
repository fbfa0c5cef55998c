"""What a workload asks for, worked out once and shared by all that ask the same."""

from collections.abc import Sequence
from functools import lru_cache

from fairlog_schemas.codec import decoder, encode
from fairlog_schemas.parts import PodSet

Amounts = dict[str, int]  # thousandths per resource
WORKLOADS = ""  # in caps and limits, the number of workloads counts as a resource; no real one has this name

_POD_SETS = decoder(tuple[PodSet, ...])


class Pods:
    """One pod set."""

    __slots__ = ("constraints", "count", "each", "name", "resources", "spec", "total")

    def __init__(self, spec: PodSet) -> None:
        self.spec = spec
        self.name = spec.name
        self.count = spec.count
        self.each: Amounts = {name: amount.milli for name, amount in sorted(spec.requests.items()) if amount.milli}
        self.total = self.each if spec.count == 1 else {name: each * spec.count for name, each in self.each.items()}
        self.resources = _shared(tuple(self.each))
        constrained = spec.node_selector or spec.node_affinity or spec.tolerations
        self.constraints = encode((spec.node_selector, spec.node_affinity, spec.tolerations)) if constrained else b""


class Shape:
    """All the pod sets of a workload. Equal shapes have an equal `key`."""

    __slots__ = ("key", "pod_sets", "resources", "total")

    def __init__(self, key: bytes) -> None:
        self.key = key
        self.pod_sets = tuple(Pods(spec) for spec in _POD_SETS.decode(key))
        self.total = self.pod_sets[0].total
        if len(self.pod_sets) > 1:
            names = sorted({name for pods in self.pod_sets for name in pods.total})
            self.total = {name: sum(pods.total.get(name, 0) for pods in self.pod_sets) for name in names}
        self.resources = _shared(tuple(self.total))

    @property
    def specs(self) -> tuple[PodSet, ...]:
        return tuple(pods.spec for pods in self.pod_sets)


@lru_cache(maxsize=256)
def _shared(resources: tuple[str, ...]) -> tuple[str, ...]:
    return resources


_shape = lru_cache(maxsize=4096)(Shape)


def shape_of(pod_sets: Sequence[PodSet]) -> Shape:
    return _shape(encode(pod_sets))


def add_amounts(into: Amounts, amounts: Amounts, times: int) -> None:
    """Add, and keep no zeros."""
    for name, amount in amounts.items():
        total = into.get(name, 0) + amount * times
        if total:
            into[name] = total
        else:
            into.pop(name, None)
