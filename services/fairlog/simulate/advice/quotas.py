"""Reads and changes the quotas of a configuration."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from msgspec.structs import replace

from fairlog.configuration.objects import Objects, key_of
from fairlog.simulate.prices import Cell, unit_of
from fairlog.simulate.setup import AnyQueue, milli
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import NO_FLAVOR
from fairlog_schemas.parts import ResourceQuota
from fairlog_schemas.quantity import Quantity

K = TypeVar("K")
Q = TypeVar("Q", bound=ev.QueueSet)


def with_objects(configuration: Objects, events: Iterable[ev.ConfigEvent]) -> Objects:
    return configuration | {key_of(event): event for event in events}


def step_of(resource: str) -> int:
    """The least by which advice changes it, in thousandths."""
    return 1000 * unit_of(resource)[1]


def nominals(queue: AnyQueue) -> dict[Cell, int]:
    """In a tree without quotas, the guarantees play their part."""
    listed = {
        (each.flavor, name): quota.nominal.milli
        for each in queue.quotas or ()
        for name, quota in each.resources.items()
    }
    return listed | {(NO_FLAVOR, name): amount for name, amount in milli(queue.guaranteed or {}).items()}


def with_each_quota(queue: Q, change: Callable[[Cell, ResourceQuota], ResourceQuota]) -> Q:
    quotas = [
        replace(each, resources={name: change((each.flavor, name), quota) for name, quota in each.resources.items()})
        for each in queue.quotas or ()
    ]
    return replace(queue, quotas=tuple(quotas)) if quotas else queue


def with_nominals(queue: Q, amounts: Mapping[Cell, int]) -> Q:
    def changed(cell: Cell, quota: ResourceQuota) -> ResourceQuota:
        nominal, lent = Quantity.from_milli(amounts.get(cell, quota.nominal.milli)), quota.lending_limit
        return replace(quota, nominal=nominal, lending_limit=nominal if lent and lent.milli > nominal.milli else lent)

    guaranteed = queue.guaranteed and {
        name: Quantity.from_milli(amounts.get((NO_FLAVOR, name), amount.milli))
        for name, amount in queue.guaranteed.items()
    }
    return replace(with_each_quota(queue, changed), guaranteed=guaranteed)


def apportioned(total: int, weights: Mapping[K, int], step: int) -> dict[K, int]:
    """In whole steps, by the largest remainders. What is less than a step goes to the heaviest."""
    steps, whole = total // step, sum(weights.values())
    shares = {key: steps * weight // whole for key, weight in weights.items()}
    for key in sorted(weights, key=lambda key: -(steps * weights[key] % whole))[: steps - sum(shares.values())]:
        shares[key] += 1
    heaviest = max(weights, key=lambda key: weights[key])
    return {key: share * step + (total % step if key == heaviest else 0) for key, share in shares.items()}
