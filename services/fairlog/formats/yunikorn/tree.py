"""The queues of a partition as a tree, checked as YuniKorn checks them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fairlog.formats.fields import Fields
from fairlog.formats.yunikorn.values import QUEUE_NAME, excess, most_workloads, resources, unless_all_zero
from fairlog_schemas.diagnosis import show
from fairlog_schemas.quantity import Quantity, Resources

_QUEUE_KEYS = (
    *("name", "parent", "resources", "maxapplications", "properties", "submitacl", "adminacl", "childtemplate"),
    *("queues", "limits"),
)


@dataclass(frozen=True)
class Bounds:
    """What a queue and a child template both set. Empty and zero mean unset."""

    guaranteed: Resources
    max: Resources
    max_applications: int
    max_workloads: int | None


@dataclass(eq=False)
class Queue:
    fields: Fields
    path: str
    parent: "Queue | None"
    is_parent: bool
    bounds: Bounds
    children: list["Queue"] = field(default_factory=list)

    def walk(self) -> Iterator["Queue"]:
        """Itself and all below it, parents first."""
        yield self
        for child in self.children:
            yield from child.walk()

    def upward(self) -> Iterator["Queue"]:
        yield self
        if self.parent:
            yield from self.parent.upward()


def read_tree(partition: Fields) -> Queue:
    if "queues" not in partition:
        raise partition.error("queues", "missing; add the queues, such as one named root")
    top = partition.children("queues")
    if len(top) == 1 and top[0].text("name").lower() == "root":
        fields = top[0]
        if fields.text("name") != "root":
            raise fields.error("name", "the root queue has no capitals; write root")
    else:
        fields = replace(partition, values={"name": "root", "queues": partition.values["queues"]})
    root = _read_queue(fields, None, partition.subject)
    if any(key in root.fields.child("resources") for key in ("guaranteed", "max")):
        raise root.fields.error("resources", "root has what the nodes have; remove this, or move it to a child")
    _check_guarantees(root)
    return root


def read_bounds(fields: Fields) -> Bounds:
    amounts = fields.child("resources").only("guaranteed", "max")
    guaranteed, most = (unless_all_zero(resources(amounts, key)) for key in ("guaranteed", "max"))
    if fault := excess(guaranteed, most):
        raise amounts.error("guaranteed", f"{fault} of its max; lower it, or raise the max")
    applications = fields.number("maxapplications", least=0) or 0
    return Bounds(guaranteed, most, applications, most_workloads(most, applications))


def _read_queue(fields: Fields, parent: Queue | None, partition: str) -> Queue:
    name = fields.only(*_QUEUE_KEYS).required("name")
    if not QUEUE_NAME.fullmatch(name):
        raise fields.error("name", f"{show(name)} is no queue name; write one that matches {QUEUE_NAME.pattern}")
    path = f"{parent.path}.{name.lower()}" if parent else name
    fields = fields.about(f"{partition}, queue {path}")
    children = fields.children("queues")
    queue = Queue(fields, path, parent, fields.flag("parent") or bool(children) or not parent, read_bounds(fields))
    _check_against_ancestors(queue)
    fields.distinct("queues", [child.required("name").lower() for child in children], "queue")
    queue.children = [_read_queue(child, queue, partition) for child in children]
    return queue


def _check_against_ancestors(queue: Queue) -> None:
    if queue.parent is None:
        return
    for above in queue.parent.upward():
        if fault := excess(queue.bounds.max, above.bounds.max):
            raise queue.fields.child("resources").error("max", f"{fault} of {above.path}; lower it, or raise that")
    most = queue.parent.bounds.max_applications
    if most and not 0 < queue.bounds.max_applications <= most:
        raise queue.fields.error("maxapplications", f"{queue.parent.path} allows {most}; write 1 to {most} here")


def _check_guarantees(queue: Queue) -> Resources:
    """What the queue is guaranteed: its own figure, or else its children's sum."""
    milli: Counter[str] = Counter()
    for child in queue.children:
        milli.update({name: amount.milli for name, amount in _check_guarantees(child).items()})
    total = {name: Quantity.from_milli(amount) for name, amount in milli.items()}
    bounds = [(queue.bounds.guaranteed, "that it is guaranteed itself")]
    bounds += [(above.bounds.max, f"of the max of {above.path}") for above in queue.upward()]
    for bound, what in bounds:
        if fault := excess(total, bound):
            raise queue.fields.error("queues", f"in the sum of what its children are guaranteed, {fault} {what}")
    return queue.bounds.guaranteed or total
