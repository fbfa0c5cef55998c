"""What to send so that the pool is as the cluster's resources say, and which of them it would refuse."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fairlog.configuration.difference import Change, Wish, changes_to
from fairlog.configuration.objects import Key, Objects, key_of, objects_of
from fairlog.configuration.plan import batches_of
from fairlog.configuration.report import without_position
from fairlog.engine.pool import Pool
from fairlog.formats.amendments import NOT_IN_KUEUE, kept_fields
from fairlog.formats.kueue.provisioning import ProvisioningConfig
from fairlog.formats.statements import record_of
from fairlog.kubernetes.configuring.resources import CONFIG_KIND, Resource
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Rejected

# More than `apply` keeps: the bridge would undo any other amendment as soon as it was made.
_AMENDABLE = (*NOT_IN_KUEUE, "max", "max_workloads", "submit_acl", "admin_acl", "child_template")
_NO_AUTOSCALER = "the cluster does not serve ProvisioningRequests; turn them on in its autoscaler"


class Difference(NamedTuple):
    """`changes` fit in one batch. Others may remain when they have been made."""

    changes: list[Change]
    refusals: dict[Key, str]


def provisioning_checks(resources: Sequence[Resource], *, has_autoscaler: bool) -> dict[str, ProvisioningConfig | str]:
    """For each check that provisions, how to answer it, or why it cannot be answered."""
    configs = {each.name: each.reading for each in resources if each.kind == CONFIG_KIND}

    def config_of(name: str) -> ProvisioningConfig | str:
        if not name:
            return f"spec.parameters must name a {CONFIG_KIND}"
        if name not in configs:
            return f"{CONFIG_KIND} {name} does not exist; create it"
        if (config := configs[name].config) is None:
            return f"{CONFIG_KIND} {name} is refused: {configs[name].problem}"
        return config if has_autoscaler else _NO_AUTOSCALER

    return {each.name: config_of(name) for each in resources if (name := each.reading.config_name) is not None}


def difference(
    pool: Pool,
    resources: Iterable[Resource],
    checks: Mapping[str, ProvisioningConfig | str],
    owned: Collection[type[ev.ConfigEvent]],
) -> Difference:
    """Objects that the cluster lacks are deleted if the event that does so is `owned`."""
    current = objects_of(pool.state.catalog.events())
    wanted = _wanted(resources, checks, current)
    wishes = {key: Wish(event, str(key)) for key, event in wanted.items()}
    known = {key: event for key, event in current.items() if key in wishes or key.kind.deleted_by in owned}
    refusals: dict[Key, str] = {}
    changes: list[Change] = []
    for step in batches_of(changes_to(wishes, known, prune=True), pool.name):
        if changes := _taken(pool, [], step.changes, refusals):
            break
    return Difference(changes, refusals)


def _wanted(resources: Iterable[Resource], checks: Mapping[str, ProvisioningConfig | str], current: Objects) -> Objects:
    """A resource that cannot be read leaves its object as it is. A check that cannot be answered stops its queues."""
    wanted: Objects = {}
    for resource in resources:
        key, event = resource.key, resource.reading.event
        if key is None or (resource.kind == "ClusterQueue" and resource.is_deleted):
            continue
        if isinstance(event, ev.AdmissionCheckSet) and isinstance(checks.get(event.name), str):
            continue
        if found := (_amended(event, current.get(key)) if event else current.get(key)):
            wanted[key] = found
    for cohort in _named_cohorts(wanted.values()):  # it needs no resource, but may have amendments and limits
        if (key := key_of(cohort)) in current and key not in wanted:
            wanted[key] = _amended(cohort, current[key])
    for name in _provisioned_flavors(wanted.values(), checks):
        if isinstance(flavor := wanted.get(key := key_of(ev.FlavorDeleted(name=name))), ev.FlavorSet):
            wanted[key] = replace(flavor, autoscaled=True)
    return wanted


def _amended(said: ev.ConfigEvent, known: ev.ConfigEvent | None) -> ev.ConfigEvent:
    if isinstance(said, ev.ClusterQueueSet) and isinstance(known, ev.ClusterQueueSet) and known.strategy == "Backfill":
        said = replace(said, strategy="Backfill")
    if isinstance(said, ev.QueueSet) and isinstance(known, ev.QueueSet):
        return replace(said, **kept_fields(known, said, _AMENDABLE))
    return said


def _named_cohorts(objects: Collection[ev.ConfigEvent]) -> list[ev.CohortSet]:
    names = {each.cohort for each in objects if isinstance(each, ev.ClusterQueueSet)}
    names |= {each.parent for each in objects if isinstance(each, ev.CohortSet)}
    return [ev.CohortSet(name=name) for name in sorted(filter(None, names))]


def _provisioned_flavors(objects: Iterable[ev.ConfigEvent], checks: Collection[str]) -> set[str]:
    """Their nodes come only after a workload has room, so it must not need any to get it."""
    return {
        quota.flavor
        for queue in objects
        if isinstance(queue, ev.ClusterQueueSet)
        for use in queue.admission_checks
        for quota in queue.quotas or ()
        if use.name in checks and (not use.flavors or quota.flavor in use.flavors)
    }


def _taken(pool: Pool, before: list[Change], changes: list[Change], refusals: dict[Key, str]) -> list[Change]:
    """Those that the pool would take after `before`. Asking the copy keeps rejections out of the ledger."""
    batch = ev.Batch(events=tuple(change.event for change in (*before, *changes)))
    if not isinstance(refusal := pool.refusal_of(record_of(batch, pool.name)), Rejected):
        return changes
    if not (half := len(changes) // 2):
        refusals[changes[0].key] = without_position(refusal)
        return []
    first = _taken(pool, before, changes[:half], refusals)
    return first + _taken(pool, before + first, changes[half:], refusals)
