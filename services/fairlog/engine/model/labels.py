"""Kubernetes' label selectors, taints and tolerations."""

import re
from collections.abc import Iterable, Mapping, Sequence

from fairlog_schemas.events import FlavorSet
from fairlog_schemas.parts import AffinityTerm, LabelSelector, PodSet, Requirement, Taint, Toleration

INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def meets(labels: Mapping[str, str], requirement: Requirement) -> bool:
    value = labels.get(requirement.key)
    match requirement.operator:
        case "In":
            return value in requirement.values
        case "NotIn":
            return value not in requirement.values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
    if value is None or not INTEGER.fullmatch(value):
        return False
    bound = int(requirement.values[0])
    return int(value) > bound if requirement.operator == "Gt" else int(value) < bound


def selects(selector: LabelSelector, labels: Mapping[str, str]) -> bool:
    return has_all(labels, selector.match_labels.items()) and all(
        meets(labels, requirement) for requirement in selector.match_expressions
    )


def has_all(labels: Mapping[str, str], wanted: Iterable[tuple[str, str]]) -> bool:
    return all(labels.get(key) == value for key, value in wanted)


def has_affinity(labels: Mapping[str, str], terms: Sequence[AffinityTerm]) -> bool:
    return not terms or any(
        term.match_expressions and all(meets(labels, requirement) for requirement in term.match_expressions)
        for term in terms
    )


def tolerates(tolerations: Sequence[Toleration], taints: Iterable[Taint]) -> bool:
    return all(
        taint.effect == "PreferNoSchedule" or any(_covers(toleration, taint) for toleration in tolerations)
        for taint in taints
    )


def _covers(toleration: Toleration, taint: Taint) -> bool:
    return (
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )


def flavor_mismatch(flavor: FlavorSet, pod_set: PodSet) -> str | None:
    """The pod set's field that rules the flavor out, if any. Keys that the flavor lacks say nothing."""
    labels = flavor.node_labels
    if any(labels.get(key, value) != value for key, value in pod_set.node_selector.items()):
        return "node_selector"
    if pod_set.node_affinity and not any(
        all(meets(labels, requirement) for requirement in term.match_expressions if requirement.key in labels)
        for term in pod_set.node_affinity
    ):
        return "node_affinity"
    if not tolerates((*pod_set.tolerations, *flavor.tolerations), flavor.node_taints):
        return "tolerations"
    return None
