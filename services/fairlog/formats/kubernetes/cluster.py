"""Nodes, Namespaces and priority classes."""

from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import labels_in, metadata, name_of, spec_of
from fairlog.formats.kubernetes.selectors import taints
from fairlog_schemas.events import NamespaceSet, NodeSet, PriorityClassSet

DEFAULT = "default"  # the LocalQueue and the priority class of work that names none
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
_NODE_KEYS = (
    *("taints", "unschedulable", "podCIDR", "podCIDRs", "providerID", "configSource", "externalID"),
    "podPreemptionPolicy",
)


def node_set(node: Fields) -> NodeSet:
    """A node that is not ready needs no rule here: Kubernetes taints it."""
    spec = spec_of(node, *_NODE_KEYS)
    status = node.child("status")
    room = status.resources("allocatable" if "allocatable" in status else "capacity")
    if not room:
        status.warn("allocatable", "missing, so no pod fits on this node")
    return NodeSet(
        name=name_of(node),
        capacity={name: amount for name, amount in room.items() if amount.milli},
        labels=labels_in(metadata(node), "labels"),
        taints=taints(spec, "taints"),
        schedulable=not spec.flag("unschedulable"),
    )


def without_pods(node: NodeSet) -> NodeSet:
    """Where pods are not counted, room for them would only water down how full the node looks."""
    return replace(node, capacity={name: amount for name, amount in node.capacity.items() if name != "pods"})


def namespace_set(namespace: Fields) -> NamespaceSet:
    """With the label that the API server gives every namespace."""
    spec_of(namespace, "finalizers")
    name = name_of(namespace)
    return NamespaceSet(name=name, labels=labels_in(metadata(namespace), "labels") | {NAMESPACE_NAME_LABEL: name})


def priority_class_set(manifest: Fields) -> PriorityClassSet:
    """A PriorityClass or a WorkloadPriorityClass. Like Kueue, fairlog does not read `preemptionPolicy`."""
    manifest.only("apiVersion", "kind", "metadata", "value", "description", "globalDefault", "preemptionPolicy")
    manifest.required("value")
    return PriorityClassSet(name=name_of(manifest), value=manifest.number("value") or 0)
