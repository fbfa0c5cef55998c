"""A partition is a pool, and its configuration is one batch."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from fairlog.formats.amendments import BOUNDS
from fairlog.formats.fields import Fields
from fairlog.formats.statements import Statement, record_of, translated
from fairlog.formats.yunikorn.limits import read_limits
from fairlog.formats.yunikorn.properties import PreemptionPolicy, is_a_fence, min_runtime_s
from fairlog.formats.yunikorn.rules import read_rules
from fairlog.formats.yunikorn.tree import Queue, read_bounds, read_tree
from fairlog.formats.yunikorn.values import acl
from fairlog_schemas.diagnosis import show
from fairlog_schemas.events import (
    DEFAULT_POOL,
    Batch,
    ClusterQueueSet,
    CohortSet,
    LimitsSet,
    PlacementSet,
    PoolSet,
    SingleEvent,
)
from fairlog_schemas.parts import NAME_PATTERN, Acl, ChildTemplate, Preemption

_PARTITION_KEYS = ("name", "queues", "placementrules", "limits", "preemption", "nodesortpolicy", "usergroupresolver")


def read_partitions(document: Fields, pool: str | None) -> Iterator[Statement]:
    """`pool` takes the place of the default partition."""
    partitions = document.only("partitions", "checksum").children("partitions")
    if not partitions:
        raise document.error("partitions", "missing; add at least one")
    pools = [_pool_of(partition, pool) for partition in partitions]
    document.distinct("partitions", [name.lower() for name in pools], "partition")
    for name, fields in zip(pools, partitions, strict=True):
        partition = fields.about(f"partition {fields.text('name') or DEFAULT_POOL}").only(*_PARTITION_KEYS)
        settings = _settings(partition)
        batch = Batch(events=(PoolSet(**settings), *_events(partition)))
        statement = replace(translated(batch, name, partition, settings), keeps=(*BOUNDS, "order_by_usage"))
        older = Batch(events=tuple(_under_rules_1(batch.events)))
        yield statement if older == batch else replace(statement, under_rules_1=record_of(older, name))


def _under_rules_1(events: tuple[SingleEvent, ...]) -> Iterator[SingleEvent]:
    """They have no minimum run time, and no fence: there, nothing below one preempts."""
    fenced: set[str | None] = set()
    for event in events:
        if isinstance(event, CohortSet):
            template = event.child_template
            if event.preemption_fence or event.parent in fenced:
                fenced.add(event.name)
                template = template and replace(template, preemption=Preemption())
            yield replace(event, min_runtime_s=None, preemption_fence=False, child_template=template)
        elif isinstance(event, ClusterQueueSet):
            preemption = Preemption() if event.cohort in fenced else event.preemption
            yield replace(event, min_runtime_s=None, preemption=preemption)
        else:
            yield event


def _pool_of(partition: Fields, default: str | None) -> str:
    name = partition.text("name")
    if name.lower() in ("", DEFAULT_POOL):
        return default or DEFAULT_POOL
    if not re.fullmatch(NAME_PATTERN, name):
        raise partition.error("name", f"{show(name)} cannot name a pool; write a name that matches {NAME_PATTERN}")
    return name


def _settings(partition: Fields) -> dict[str, Any]:
    resolver = partition.child("usergroupresolver").only("type")
    if resolver.text("type"):
        resolver.warn("type", "no counterpart: give each workload its groups when you submit it")
    policy = partition.child("nodesortpolicy").only("type", "resourceweights")
    if policy.resources("resourceweights"):
        policy.warn("resourceweights", "no counterpart: each resource of a node weighs the same")
    return {
        "nodes": True,
        "node_order": "spread" if policy.choice("type", "fair", "binpacking") == "fair" else "binpack",
    }


def _events(partition: Fields) -> Iterator[SingleEvent]:
    """Every queue gets its limits, even none, so that a later file takes away what an earlier one set."""
    root = read_tree(partition)
    limits, rules = read_limits(partition, root), read_rules(partition, root)
    policy = PreemptionPolicy(partition, root)
    templates: dict[Queue | None, ChildTemplate] = {None: ChildTemplate()}
    for queue in root.walk():
        above = queue.parent.path if queue.parent else None
        if queue.is_parent:
            templates[queue] = _template(queue, policy)
            own = (
                None
                if templates[queue] == templates[queue.parent] and not _hides_reclaiming(queue, templates)
                else templates[queue]
            )
            yield CohortSet(
                parent=above, child_template=own, preemption_fence=is_a_fence(queue), **_queue_fields(queue)
            )
            yield LimitsSet(cohort=queue.path, limits=limits[queue.path])
        else:
            if _has_template(queue):
                queue.fields.warn("childtemplate", "ignored, as in YuniKorn: the queue is a leaf; add parent: true")
            preemption = policy.of_leaf(queue, queue.fields, has_guarantee=False)
            yield ClusterQueueSet(cohort=above, preemption=preemption, **_queue_fields(queue))
            yield LimitsSet(cluster_queue=queue.path, limits=limits[queue.path])
    yield PlacementSet(rules=rules)


def _queue_fields(queue: Queue) -> dict[str, Any]:
    nobody = None if queue.parent else Acl()  # YuniKorn denies by default, and fairlog only where an ACL is set
    return {
        "name": queue.path,
        "guaranteed": queue.bounds.guaranteed or None,
        "max": queue.bounds.max or None,
        "max_workloads": queue.bounds.max_workloads,
        "submit_acl": acl(queue.fields, "submitacl") or nobody,
        "admin_acl": acl(queue.fields, "adminacl"),
        "min_runtime_s": min_runtime_s(queue),
    }


def _hides_reclaiming(queue: Queue, templates: dict[Queue | None, ChildTemplate]) -> bool:
    """Under rules 1 a fence needs a template of its own, in place of an inherited one that reclaims."""
    return is_a_fence(queue) and templates[queue].preemption != Preemption()


def _has_template(queue: Queue) -> bool:
    return bool(queue.fields.child("childtemplate").values)


def _template(queue: Queue, policy: PreemptionPolicy) -> ChildTemplate:
    """The nearest template, with the right to reclaim that a leaf made here would have."""
    owner = next(filter(_has_template, queue.upward()), queue)
    fields = owner.fields.child("childtemplate").only("maxapplications", "properties", "resources")
    bounds = read_bounds(fields)
    return ChildTemplate(
        guaranteed=bounds.guaranteed or None,
        max=bounds.max or None,
        max_workloads=bounds.max_workloads,
        preemption=policy.of_leaf(queue, fields, has_guarantee=bool(bounds.guaranteed)),
    )
