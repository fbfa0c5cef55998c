"""The kinds of hardware in a configuration, each of which can be made more or less."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from itertools import count, islice
from typing import NamedTuple

from msgspec.structs import replace

from fairlog.configuration.objects import Objects, key_of
from fairlog.simulate.advice.quotas import apportioned, nominals, step_of, with_nominals, with_objects
from fairlog.simulate.prices import Cell, unit_of
from fairlog.simulate.setup import HOSTNAME, Setup
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.quantity import Quantity

_COMMON = ("cpu", "memory", "ephemeral-storage", "pods")


class Kind(NamedTuple):
    """`today` is in whole units, and `resized` gives a configuration that many."""

    name: str
    today: int
    resized: Callable[[Objects, int], Objects]


def kinds_in(configuration: Objects, resources: Collection[str]) -> list[Kind]:
    """Nodes before quotas, and accelerators first. What has none of these `resources` is left as it is."""
    setup = Setup(configuration.values())
    return _nodes(setup, resources) + _quotas(setup, resources)


def _nodes(setup: Setup, resources: Collection[str]) -> list[Kind]:
    if len(setup.nodes) == 1:  # it stands for a whole machine
        (node,) = setup.nodes
        return [
            Kind(unit_of(name)[0], -(-amount.milli // step_of(name)), partial(_with_capacity, node, name))
            for name, amount in sorted(node.capacity.items(), key=lambda item: item[0] in _COMMON)
            if name in resources
        ]
    alike: dict[bytes, list[ev.NodeSet]] = {}
    for node in (node for node in setup.nodes if any(name in resources for name in node.capacity)):
        labels = sorted(item for item in node.labels.items() if item[0] != HOSTNAME)
        alike.setdefault(encode([sorted(node.capacity.items()), labels, node.taints]), []).append(node)
    groups = sorted(alike.values(), key=lambda nodes: all(name in _COMMON for name in nodes[0].capacity))
    return [Kind(f"nodes like {nodes[0].name}", len(nodes), partial(_with_nodes, nodes)) for nodes in groups]


def _with_capacity(node: ev.NodeSet, resource: str, configuration: Objects, units: int) -> Objects:
    (now,) = Setup(configuration.values()).nodes
    capacity = now.capacity | {resource: Quantity.from_milli(units * step_of(resource))}
    return with_objects(configuration, [replace(node, capacity=capacity)])


def _with_nodes(nodes: list[ev.NodeSet], configuration: Objects, units: int) -> Objects:
    gone = {key_of(event) for node in nodes[units:] for event in (node, ev.NodeCordoned(name=node.name))}
    model = replace(nodes[0], occupied={}, schedulable=True)
    names = (f"{model.name}-more-{number}" for number in count(1))
    added = (
        replace(model, name=name, labels={key: name if key == HOSTNAME else text for key, text in model.labels.items()})
        for name in islice(names, max(0, units - len(nodes)))
    )
    return with_objects({key: event for key, event in configuration.items() if key not in gone}, added)


def _quotas(setup: Setup, resources: Collection[str]) -> list[Kind]:
    totals = sum((Counter(nominals(queue)) for queue in setup.queues if queue.quotas), Counter[Cell]())
    return [
        Kind(f"{unit_of(name)[0]} of flavor {flavor}", -(-total // step_of(name)), partial(_with_total, (flavor, name)))
        for (flavor, name), total in sorted(totals.items(), key=lambda item: item[0][1] in _COMMON)
        if name in resources
    ]


def _with_total(cell: Cell, configuration: Objects, units: int) -> Objects:
    """The queues keep their shares."""
    queues = [queue for queue in Setup(configuration.values()).queues if cell in nominals(queue)]
    step = step_of(cell[1])
    shares = apportioned(units * step, {key_of(queue): nominals(queue)[cell] for queue in queues}, step)
    return with_objects(configuration, (with_nominals(queue, {cell: shares[key_of(queue)]}) for queue in queues))
