"""Topologies, ResourceFlavors, Cohorts, ClusterQueues and LocalQueues."""

from typing import Any

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import NAMESPACE_NAME_LABEL
from fairlog.formats.kubernetes.metadata import (
    labels_in,
    metadata,
    name_of,
    namespace_of,
    optional_reference,
    reference,
    spec_of,
)
from fairlog.formats.kubernetes.selectors import label_selector, taints, tolerations
from fairlog.formats.kueue.checks import check_uses
from fairlog.formats.kueue.quotas import quotas
from fairlog_schemas.events import ClusterQueueSet, CohortSet, FlavorSet, LocalQueueSet, TopologySet
from fairlog_schemas.parts import LabelSelector, Preemption, Requirement
from fairlog_schemas.quantity import Quantity

_STOP_POLICIES = ("None", "Hold", "HoldAndDrain")
_CLUSTER_QUEUE_KEYS = (
    *("resourceGroups", "queueingStrategy", "namespaceSelector", "flavorFungibility", "preemption", "stopPolicy"),
    *("fairSharing", "admissionChecks", "admissionChecksStrategy", "admissionScope", "concurrentAdmissionPolicy"),
)
_NO_NAMESPACE = LabelSelector(
    match_expressions=(
        Requirement(key=NAMESPACE_NAME_LABEL, operator="Exists"),
        Requirement(key=NAMESPACE_NAME_LABEL, operator="DoesNotExist"),
    )
)


def topology_set(manifest: Fields) -> TopologySet:
    spec = spec_of(manifest, "levels")
    levels = tuple(level.only("nodeLabel").required("nodeLabel") for level in spec.children("levels"))
    if not levels:
        raise spec.error("levels", "missing; add at least one")
    spec.distinct("levels", levels, "label")
    return TopologySet(name=name_of(manifest), levels=levels)


def flavor_set(manifest: Fields) -> FlavorSet:
    spec = spec_of(manifest, "nodeLabels", "nodeTaints", "tolerations", "topologyName")
    return FlavorSet(
        name=name_of(manifest),
        node_labels=labels_in(spec, "nodeLabels"),
        node_taints=taints(spec, "nodeTaints"),
        tolerations=tolerations(spec),
        topology=optional_reference(spec, "topologyName"),
        autoscaled=metadata(manifest).child("annotations").flag("fairlog.io/autoscaled"),
    )


def cohort_set(manifest: Fields) -> CohortSet:
    spec = spec_of(manifest, "parentName", "resourceGroups", "fairSharing")
    parent = optional_reference(spec, "parentName")
    return CohortSet(name=name_of(manifest), parent=parent, quotas=quotas(spec) or None, weight=_weight(spec))


def cluster_queue_set(manifest: Fields) -> ClusterQueueSet:
    cohort_key = "cohort" if manifest.text("apiVersion").endswith("/v1beta1") else "cohortName"
    spec = spec_of(manifest, cohort_key, *_CLUSTER_QUEUE_KEYS)
    spec.refuse("concurrentAdmissionPolicy", "concurrent admission")
    search = spec.child("flavorFungibility").only("whenCanBorrow", "whenCanPreempt", "preference")
    preference = search.choice("preference", "BorrowingOverPreemption", "PreemptionOverBorrowing")
    scope = spec.child("admissionScope").only("admissionMode")
    mode = scope.choice("admissionMode", "NoAdmissionFairSharing", "UsageBasedAdmissionFairSharing")
    return ClusterQueueSet(
        name=name_of(manifest),
        cohort=optional_reference(spec, cohort_key),
        quotas=quotas(spec),  # none at all is an empty list, from which nothing can be had
        strategy=spec.choice("queueingStrategy", "BestEffortFIFO", "StrictFIFO"),
        preemption=_preemption(spec.child("preemption")),
        when_can_borrow=_flavor_search(search, "whenCanBorrow", "MayStopSearch", "TryNextFlavor", "Borrow"),
        when_can_preempt=_flavor_search(search, "whenCanPreempt", "TryNextFlavor", "MayStopSearch", "Preempt"),
        namespace_selector=_namespace_selector(spec),
        stop_policy=spec.choice("stopPolicy", *_STOP_POLICIES),
        weight=_weight(spec),
        order_by_usage=None if mode == "NoAdmissionFairSharing" else "local_queue",
        preference=None if preference == "BorrowingOverPreemption" else preference,  # rules 1 take only the default
        admission_checks=check_uses(spec),
    )


def local_queue_set(manifest: Fields) -> LocalQueueSet:
    spec = spec_of(manifest, "clusterQueue", "stopPolicy", "fairSharing")
    if _weight(spec) != Quantity(1):
        spec.refuse("fairSharing", "weights among LocalQueues")
    return LocalQueueSet(
        namespace=namespace_of(manifest),
        name=name_of(manifest),
        cluster_queue=reference(spec, "clusterQueue"),
        stop_policy=spec.choice("stopPolicy", *_STOP_POLICIES),
    )


def _flavor_search(search: Fields, key: str, *choices: str) -> Any:
    """`Borrow` and `Preempt` are v1beta1's names for `MayStopSearch`."""
    return "TryNextFlavor" if search.choice(key, *choices) == "TryNextFlavor" else "MayStopSearch"


def _preemption(preemption: Fields) -> Preemption:
    preemption.only("withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort")
    borrowing = preemption.child("borrowWithinCohort").only("policy", "maxPriorityThreshold")
    return Preemption(
        within_queue=preemption.choice("withinClusterQueue", "Never", "LowerPriority", "LowerOrNewerEqualPriority"),
        reclaim=preemption.choice("reclaimWithinCohort", "Never", "LowerPriority", "Any"),
        borrow=borrowing.choice("policy", "Never", "LowerPriority"),
        borrow_max_priority=borrowing.number("maxPriorityThreshold"),
    )


def _namespace_selector(spec: Fields) -> LabelSelector | None:
    if "namespaceSelector" not in spec:
        spec.warn("namespaceSelector", "absent, so the queue admits nothing, as in Kueue; write {} for all namespaces")
        return _NO_NAMESPACE
    selector = label_selector(spec.child("namespaceSelector"))
    return None if selector == LabelSelector() else selector


def _weight(spec: Fields) -> Quantity:
    return spec.child("fairSharing").only("weight").quantity("weight") or Quantity(1)
