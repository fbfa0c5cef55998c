"""The kinds of hardware in a configuration, each of which can be made more or less."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from math import isclose
from typing import NamedTuple

from msgspec.structs import replace

from fairlog.configuration.objects import Objects, key_of
from fairlog.simulate.advice.labels import Labelling, Labels
from fairlog.simulate.advice.quotas import apportioned, nominals, step_of, with_nominals, with_objects
from fairlog.simulate.prices import Cell, unit_of
from fairlog.simulate.setup import HOSTNAME, Setup, milli
from fairlog.simulate.wording import some
from fairlog_schemas import events as ev
from fairlog_schemas.quantity import Quantity

_COMMON = ("cpu", "memory", "ephemeral-storage", "pods")
_SAME_SIZE = 0.02  # machines of one model report slightly different amounts


class Kind(NamedTuple):
    """`today` is in whole units, and `resized` gives a configuration that many."""

    name: str
    today: int
    resized: Callable[[Objects, int], Objects]


def kinds_in(configuration: Objects, resources: Collection[str], wanted_labels: Collection[str]) -> list[Kind]:
    """Nodes before quotas, and accelerators first. What has none of these `resources` is left as it is."""
    setup = Setup(configuration.values())
    labelling = Labelling(setup, wanted_labels)
    return _nodes(setup, resources, labelling) + _quotas(setup, resources, labelling)


def _nodes(setup: Setup, resources: Collection[str], labelling: Labelling) -> list[Kind]:
    if len(setup.nodes) == 1:  # it stands for a whole machine
        (node,) = setup.nodes
        return [
            Kind(unit_of(name)[0], -(-amount.milli // step_of(name)), partial(_with_capacity, node, name))
            for name, amount in sorted(node.capacity.items(), key=lambda item: item[0] in _COMMON)
            if name in resources
        ]
    by_model: dict[Labels, list[list[ev.NodeSet]]] = {}
    for node in (node for node in setup.nodes if any(name in resources for name in node.capacity)):
        sizes = by_model.setdefault(labelling.model(node.labels), [])
        if alike := next((nodes for nodes in sizes if _are_of_one_size(nodes[0], node)), None):
            alike.append(node)
        else:
            sizes.append([node])
    groups = [nodes for sizes in by_model.values() for nodes in sizes]
    groups.sort(key=lambda nodes: all(name in _COMMON for name in nodes[0].capacity))
    return [
        Kind(_name(nodes[0], labelling), len(nodes), partial(_with_nodes, _mixed(nodes, labelling), labelling))
        for nodes in groups
    ]


def _are_of_one_size(one: ev.NodeSet, other: ev.NodeSet) -> bool:
    ours, theirs = milli(one.capacity), milli(other.capacity)
    return all(isclose(ours[name], theirs[name], rel_tol=_SAME_SIZE) for name in ours | theirs)


def _name(node: ev.NodeSet, labelling: Labelling) -> str:
    """Like `nodes with 8 gpu, 96 cpu (h100)`."""
    amounts = sorted((+milli(node.capacity)).items(), key=lambda item: (item[0] in _COMMON, item[0]))
    size = ", ".join(f"{amount / step_of(name):,.6g} {unit_of(name)[0]}" for name, amount in amounts)
    model = ", ".join(f"{key}={text}" for key, text in labelling.model(node.labels))
    return f"nodes with {size}" + (f" ({model})" if model else "")


def _mixed(nodes: list[ev.NodeSet], labelling: Labelling) -> list[ev.NodeSet]:
    """In an order whose every beginning fills whole racks, and keeps the mix of taints and selected labels."""
    by_role: dict[object, dict[Labels, list[ev.NodeSet]]] = {}
    for node in nodes:
        racks = by_role.setdefault((node.taints, labelling.selected(node.labels)), {})
        racks.setdefault(labelling.racks(node.labels), []).append(node)
    roles = [
        [node for rack in sorted(racks.values(), key=len, reverse=True) for node in rack] for racks in by_role.values()
    ]
    placed = [(index / len(role), node) for role in roles for index, node in enumerate(role)]
    return [node for _, node in sorted(placed, key=lambda each: each[0])]


def _with_capacity(node: ev.NodeSet, resource: str, configuration: Objects, units: int) -> Objects:
    (now,) = Setup(configuration.values()).nodes
    capacity = now.capacity | {resource: Quantity.from_milli(units * step_of(resource))}
    return with_objects(configuration, [replace(node, capacity=capacity)])


def _with_nodes(nodes: list[ev.NodeSet], labelling: Labelling, configuration: Objects, units: int) -> Objects:
    """New nodes are copies of today's, in new racks of the same sizes."""

    def copy(node: ev.NodeSet, suffix: str) -> ev.NodeSet:
        renamed = {HOSTNAME, *dict(labelling.racks(node.labels))}
        labels = {key: text + suffix * (key in renamed) for key, text in node.labels.items()}
        return replace(node, name=node.name + suffix, labels=labels, occupied={}, schedulable=True)

    gone = {key_of(event) for node in nodes[units:] for event in (node, ev.NodeCordoned(name=node.name))}
    added = (copy(nodes[at % len(nodes)], f"-more-{at // len(nodes)}") for at in range(len(nodes), units))
    return with_objects({key: event for key, event in configuration.items() if key not in gone}, added)


def _quotas(setup: Setup, resources: Collection[str], labelling: Labelling) -> list[Kind]:
    """Flavors that select one model in different places are one kind."""
    totals = sum((Counter(nominals(queue)) for queue in setup.queues if queue.quotas), Counter[Cell]())
    alike: dict[tuple[object, str], list[Cell]] = {}
    for flavor, resource in sorted((cell for cell in totals if cell[1] in resources), key=lambda c: c[1] in _COMMON):
        labels = setup.flavors[flavor].node_labels if flavor in setup.flavors else {}
        model = labelling.model(labels) if labelling.places(labels) else ()
        alike.setdefault((model or flavor, resource), []).append((flavor, resource))
    return [
        Kind(
            f"{'quota for ' * bool(setup.nodes)}{unit_of(resource)[0]} of {_flavors_in(cells)}",
            -(-sum(totals[cell] for cell in cells) // step_of(resource)),
            partial(_with_total, cells),
        )
        for (_, resource), cells in alike.items()
    ]


def _flavors_in(cells: Iterable[Cell]) -> str:
    names = [flavor for flavor, _ in cells]
    return f"flavor{'s' * (len(names) > 1)} {some(names)}"


def _with_total(cells: list[Cell], configuration: Objects, units: int) -> Objects:
    """The queues and the flavors keep their shares."""
    queues = [queue for queue in Setup(configuration.values()).queues if not nominals(queue).keys().isdisjoint(cells)]
    step = step_of(cells[0][1])
    today = {(key_of(queue), cell): nominals(queue).get(cell, 0) for queue in queues for cell in cells}
    shares = apportioned(units * step, today, step)
    resized = (with_nominals(queue, {cell: shares[key_of(queue), cell] for cell in cells}) for queue in queues)
    return with_objects(configuration, resized)
