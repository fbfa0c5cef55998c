"""Nodes and what is held on them."""

from __future__ import annotations

from math import lcm
from typing import Final

from fairlog.engine.model.node_filters import Label, Levels, NodeFilter
from fairlog.engine.model.shapes import PODS, Amounts, add_amounts
from fairlog.engine.model.windows import Window
from fairlog.engine.model.workloads import EVICTING, HELD, Claim
from fairlog_schemas.events import NodeSet

UNCOUNTED_PODS: Final = 10**12  # the room of a node that does not name `pods`, in a pool where others do
_MOST_VERDICTS: Final = 32


class Counting:
    """What the pool's settings mean for each node."""

    def __init__(self, pods: bool, scarce: tuple[str, ...]) -> None:
        self.pods = pods
        self.scarce = scarce


class Node:
    """A deleted node lingers, without a `spec`, until its claims are gone."""

    __slots__ = (
        "_verdicts", "allocatable", "capacity", "claims", "cordoned", "denominator", "free", "has_scarce", "labels",
        "leaving", "name", "reservation", "schedulable", "spec", "weights", "windows",
    )  # fmt: skip

    def __init__(self, name: str) -> None:
        self.name = name
        self.spec: NodeSet | None = None
        self.labels: list[Label] = []
        self.cordoned = False
        self.schedulable = False
        self.has_scarce = False
        self.capacity: Amounts = {}
        self.allocatable: Amounts = {}  # capacity less what others occupy
        self.free: Amounts = {}  # in the planned view
        self.leaving: Amounts = {}  # present usage less planned usage
        self.claims: dict[Claim, None] = {}  # reservations aside
        self.reservation: Claim | None = None
        self.windows: tuple[Window, ...] = ()
        self.weights: Amounts = {}
        self.denominator = 1
        self._verdicts: dict[NodeFilter, bool] = {}

    def configure(self, spec: NodeSet | None, *, cordoned: bool, counting: Counting) -> None:
        self.spec, self.cordoned = spec, cordoned
        self.labels = [] if spec is None else [*spec.labels.items()]
        self._verdicts = {}
        self.schedulable = spec is not None and spec.schedulable and not cordoned
        add_amounts(self.free, self.allocatable, -1)
        self.capacity = {name: amount.milli for name, amount in spec.capacity.items() if amount.milli} if spec else {}
        self.allocatable = dict(self.capacity)
        if spec is not None:
            add_amounts(self.allocatable, {name: amount.milli for name, amount in spec.occupied.items()}, -1)
            if counting.pods and PODS not in spec.capacity:
                self.allocatable[PODS] = UNCOUNTED_PODS
        add_amounts(self.free, self.allocatable, 1)
        self.has_scarce = spec is not None and has_any(spec, counting.scarce)
        common = lcm(*self.capacity.values())
        self.weights = {name: common // amount for name, amount in self.capacity.items()}
        self.denominator = common * max(1, len(self.capacity))

    def add(self, claim: Claim, sign: int) -> None:
        amounts = claim.on_nodes[self.name]
        if claim.kind == EVICTING:
            add_amounts(self.leaving, amounts, sign)
        else:
            add_amounts(self.free, amounts, -sign)
            if claim.kind == HELD:
                add_amounts(self.leaving, amounts, -sign)
        if sign > 0:
            self.claims[claim] = None
        else:
            del self.claims[claim]

    def free_capacity(self) -> Amounts:
        """What is free both now and once every eviction is over. Do not change the result."""
        return free_in_both_views(self.free, self.leaving) if self.leaving else self.free

    def load(self, free: Amounts, precision: int) -> int:
        """The mean used fraction, scaled by 2^precision."""
        used = self.denominator
        for name, weight in self.weights.items():
            used -= free.get(name, 0) * weight
        return (used << precision) // self.denominator

    def path(self, levels: Levels) -> tuple[str, ...]:
        """Its domain's label values, and then its name. Empty if it lacks a level."""
        labels = {} if self.spec is None else self.spec.labels
        values = [labels[level] for level in levels if level in labels]
        return (*values, self.name) if len(values) == len(levels) else ()

    def passes(self, wanted: NodeFilter) -> bool:
        verdict = self._verdicts.get(wanted)
        if verdict is None:
            if len(self._verdicts) == _MOST_VERDICTS:
                self._verdicts.clear()
            spec = self.spec if self.schedulable else None
            verdict = spec is not None and wanted.failed_predicate(spec.labels, spec.taints) is None
            if verdict and spec is not None:
                verdict = wanted.missing_level(spec.labels) is None and wanted.has_scarce in (None, self.has_scarce)
            self._verdicts[wanted] = verdict
        return verdict


def has_any(spec: NodeSet, resources: tuple[str, ...]) -> bool:
    return bool(resources) and any(name in spec.capacity and spec.capacity[name].milli for name in resources)


def free_in_both_views(free: Amounts, leaving: Amounts) -> Amounts:
    return free | {name: free.get(name, 0) - amount for name, amount in leaving.items() if amount > 0}


def pods_that_fit(free: Amounts, each: Amounts) -> int:
    """A pod that asks for nothing fits nowhere."""
    fewest = None
    for name, amount in each.items():
        count = free.get(name, 0) // amount
        if fewest is None or count < fewest:
            fewest = count
    return fewest if fewest and fewest > 0 else 0
