"""Checks of an event's own fields that its type cannot express."""

from collections.abc import Iterable, Sequence
from typing import Final

from fairlog.engine.model.labels import INTEGER
from fairlog.engine.model.shapes import WORKLOADS
from fairlog.engine.validation.rejections import RejectionError
from fairlog_schemas import events as ev
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import MAX_PODS, FlavorQuota, PodSet, RemainingPods, Requirement
from fairlog_schemas.times import LATEST_MS, parse_time

MAX_POD_SETS: Final = 256  # each is placed around all those before it
MAX_RESOURCES: Final = 256  # each widens every vector that it enters


def written_time_ms(text: str) -> int | None:
    try:
        time_ms = parse_time(text)
    except ValueError:
        return None
    return time_ms if time_ms < LATEST_MS else None


def checked_time_ms(field: str, text: str) -> int:
    time_ms = written_time_ms(text)
    if time_ms is None:
        problem = f"{show(text)} is no RFC 3339 time before the year 9999; write it like 2026-01-05T09:00:00Z"
        raise RejectionError("invalid_field", field, problem)
    return time_ms


def check_resource_count(event: ev.SingleEvent) -> None:
    if type(event) is ev.WorkloadSubmitted or type(event) is ev.WorkloadAdopted or type(event) is ev.WorkloadUpdated:
        pod_sets = event.pod_sets or ()
        if len(pod_sets) == 1 and len(pod_sets[0].requests) <= MAX_RESOURCES:
            return
        field, names = "pod_sets", {name for pod_set in pod_sets for name in pod_set.requests}
    elif isinstance(event, ev.WorkloadReport):  # the usual event
        return
    elif isinstance(event, ev.NodeSet):
        field, names = "capacity", {*event.capacity, *event.occupied}
    elif isinstance(event, ev.QueueSet):
        field = "guaranteed" if event.quotas is None else "quotas"
        names = {*(event.guaranteed or ()), *[name for listed in event.quotas or () for name in listed.resources]}
    elif isinstance(event, ev.BudgetSet):
        field, names = "hours", {*event.hours, *(event.spent or ())}
    else:
        return
    if len(names) > MAX_RESOURCES:
        problem = f"it names {len(names):,} resources, and may name {MAX_RESOURCES}; use labels for what is not counted"
        raise RejectionError("too_many_resources", field, problem)


def check_resource_names(field: str, names: Iterable[str] | None) -> None:
    if names and WORKLOADS in names:
        raise RejectionError("invalid_field", field, "a resource has an empty name; name it, such as cpu")


def check_requirements(field: str, requirements: Sequence[Requirement]) -> None:
    for index, requirement in enumerate(requirements):
        values = requirement.values
        if requirement.operator in ("Gt", "Lt") and (len(values) != 1 or not INTEGER.fullmatch(values[0])):
            problem = f'{requirement.operator} compares with one whole number; write it like ["8"]'
            raise RejectionError("invalid_field", f"{field}.match_expressions[{index}].values", problem)


def check_distinct_names(pod_sets: Sequence[PodSet | RemainingPods]) -> None:
    seen = set()
    for index, pod_set in enumerate(pod_sets):
        if pod_set.name in seen:
            problem = f"two pod sets are named {show(pod_set.name)}; give each a name of its own"
            raise RejectionError("duplicate_pod_set", f"pod_sets[{index}].name", problem)
        seen.add(pod_set.name)


def check_pod_sets(pod_sets: tuple[PodSet, ...], *, has_nodes: bool) -> None:
    if len(pod_sets) > MAX_POD_SETS:
        problem = f"a workload may have {MAX_POD_SETS} pod sets; give equal pods one set with a count"
        raise RejectionError("too_many_pods", "pod_sets", problem)
    if len(pod_sets) > 1:
        check_distinct_names(pod_sets)
    pods = 0
    for index, pod_set in enumerate(pod_sets):
        pods += pod_set.count
        if pods > MAX_PODS:
            problem = f"a workload may have {MAX_PODS:,} pods in all; split it into several"
            raise RejectionError("too_many_pods", f"pod_sets[{index}].count", problem)
        requests = pod_set.requests
        if WORKLOADS in requests:
            check_resource_names(f"pod_sets[{index}].requests", requests)
        if has_nodes and not any(amount.milli for amount in requests.values()):
            problem = "a pod that asks for nothing cannot be placed on a node; request some cpu or memory"
            raise RejectionError("empty_request", f"pod_sets[{index}].requests", problem)
        for number, term in enumerate(pod_set.node_affinity):
            check_requirements(f"pod_sets[{index}].node_affinity[{number}]", term.match_expressions)


def check_quotas(quotas: Sequence[FlavorQuota]) -> None:
    first_to_list: dict[str, FlavorQuota] = {}
    listed_before = set()
    for index, listed in enumerate(quotas):
        field = f"quotas[{index}].resources"
        check_resource_names(field, listed.resources)
        alike = listed
        for resource, quota in listed.resources.items():
            earlier = first_to_list.setdefault(resource, listed)
            if earlier is not alike and earlier.resources.keys() != listed.resources.keys():
                raise RejectionError(
                    "overlapping_flavors",
                    field,
                    f"flavors {show(earlier.flavor)} and {show(listed.flavor)} share {show(resource)} but not all "
                    "their resources; list the same resources for both, or none in common",
                )
            alike = earlier
            if (listed.flavor, resource) in listed_before:
                problem = f"flavor {show(listed.flavor)} lists {show(resource)} twice; keep one"
                raise RejectionError("overlapping_flavors", field, problem)
            listed_before.add((listed.flavor, resource))
            if quota.lending_limit is not None and quota.lending_limit.milli > quota.nominal.milli:
                problem = f"{quota.lending_limit} is above nominal, {quota.nominal}; lower it, or leave it out"
                raise RejectionError("lending_above_nominal", f"{field}.{resource[:80]}.lending_limit", problem)
