"""What a workload asks for, worked out once and shared by all that ask the same."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final

import msgspec

from fairlog_schemas.codec import decoder, encode, encode_hook
from fairlog_schemas.decisions import NO_FLAVOR, Assignment
from fairlog_schemas.parts import PodSet

Amounts = dict[str, int]  # thousandths per resource
FlavorResource = tuple[str, ...]  # (flavor, resource); compiled code would build a pair anew for each look-up
Charges = dict[FlavorResource, int]
WORKLOADS: Final = ""  # caps and limits count workloads as a resource of this name, which no real one has

_NOT_ASKED: Final[tuple[list[dict[str, str]], Charges]] = ([], {})
_POD_SETS: Final = decoder(tuple[PodSet, ...])
_encode_sorted: Final = msgspec.json.Encoder(enc_hook=encode_hook, order="deterministic").encode


class Pods:
    """One pod set."""

    __slots__ = ("constraints", "count", "each", "kind", "name", "resources", "spec", "total")

    def __init__(self, spec: PodSet) -> None:
        self.spec = spec
        self.name = spec.name
        self.count = spec.count
        self.each: Amounts = {name: amount.milli for name, amount in sorted(spec.requests.items()) if amount.milli}
        self.total = self.each if spec.count == 1 else {name: each * spec.count for name, each in self.each.items()}
        self.resources = _shared(tuple(self.each))
        constrained = spec.node_selector or spec.node_affinity or spec.tolerations
        self.constraints = encode((spec.node_selector, spec.node_affinity, spec.tolerations)) if constrained else b""
        self.kind = self.constraints + encode(self.resources)  # equal where the same flavors are open to both


class Shape:
    """All the pod sets of a workload. Equal shapes have an equal `key`."""

    __slots__ = ("_last", "key", "pod_sets", "resources", "total")

    def __init__(self, key: bytes) -> None:
        self.key = key
        self.pod_sets = tuple(Pods(spec) for spec in _POD_SETS.decode(key))
        self.total = self.pod_sets[0].total
        if len(self.pod_sets) > 1:
            names = sorted({name for pods in self.pod_sets for name in pods.total})
            self.total = {name: sum(pods.total.get(name, 0) for pods in self.pod_sets) for name in names}
        self.resources = _shared(tuple(self.total))
        self._last: tuple[list[dict[str, str]], Charges] = _NOT_ASKED  # one pair, as threads share shapes

    def charges_of(self, assignments: tuple[Assignment, ...]) -> Charges:
        """What it takes of each flavor resource. Do not change the result: claims with the same flavors share it."""
        flavors = [assignment.flavors for assignment in assignments]
        last_flavors, charges = self._last
        if flavors != last_flavors:
            charges = {}
            for index, pods in enumerate(self.pod_sets):
                for resource, amount in pods.total.items():
                    key: FlavorResource = (flavors[index].get(resource, NO_FLAVOR), resource)
                    charges[key] = charges.get(key, 0) + amount
            self._last = flavors, charges
        return charges

    @property
    def specs(self) -> tuple[PodSet, ...]:
        return tuple(pods.spec for pods in self.pod_sets)


@lru_cache(maxsize=256)
def _shared(resources: tuple[str, ...]) -> tuple[str, ...]:
    return resources


class _Shapes:
    """Work comes in runs of one shape, and comparing with the last is cheaper than making a key."""

    def __init__(self) -> None:
        self._by_key = lru_cache(maxsize=4096)(Shape)
        self._last: tuple[Sequence[PodSet], Shape] | None = None

    def of(self, pod_sets: Sequence[PodSet]) -> Shape:
        last = self._last
        if last is None or last[0] != pod_sets:
            last = self._last = (pod_sets, self._by_key(_encode_sorted(pod_sets)))
        return last[1]


_SHAPES: Final = _Shapes()


def shape_of(pod_sets: Sequence[PodSet]) -> Shape:
    return _SHAPES.of(pod_sets)


def add_amounts(into: Amounts, amounts: Amounts, times: int) -> None:
    """Add, and keep no zeros."""
    for name, amount in amounts.items():
        total = into.get(name, 0) + amount * times
        if total:
            into[name] = total
        elif name in into:
            del into[name]
