"""`submit --flavor`. A workload cannot name a flavor, so as in Kueue it selects the flavor's labels."""

from collections.abc import Sequence

from msgspec.structs import replace

from fairlog.errors import InputError
from fairlog_schemas.diagnosis import show, suggest
from fairlog_schemas.events import ClusterQueueSet, ConfigEvent, FlavorSet, LocalQueueSet, WorkloadSubmitted
from fairlog_schemas.parts import PodSet


def pods_on_flavor(event: WorkloadSubmitted, name: str, configuration: Sequence[ConfigEvent]) -> tuple[PodSet, ...]:
    flavors = {each.name: each for each in configuration if isinstance(each, FlavorSet)}
    if name not in flavors:
        cure = suggest(name, flavors) if flavors else "it has none at all, so leave out --flavor"
        raise InputError(f"pool {event.pool} has no flavor {show(name)}; {cure}")
    (pods,), labels = event.pod_sets, flavors[name].node_labels
    if clash := next((key for key, value in labels.items() if pods.node_selector.get(key, value) != value), None):
        raise InputError(f"flavor {show(name)} has {clash}={labels[clash]}, and --selector another value; drop one")
    for rival in _rivals(event, name, configuration):
        others = flavors[rival].node_labels if rival in flavors else {}
        if all(others.get(key, value) == value for key, value in labels.items()):
            cure = "ask an administrator to give them a label with different values"
            raise InputError(f"no label in `node_labels` tells flavor {show(name)} from {show(rival)}; {cure}")
    return (replace(pods, node_selector=pods.node_selector | labels),)


def _rivals(event: WorkloadSubmitted, name: str, configuration: Sequence[ConfigEvent]) -> list[str]:
    """The flavors that its ClusterQueue could give it instead, where that queue is known beforehand."""
    targets = [
        each.cluster_queue
        for each in configuration
        if isinstance(each, LocalQueueSet) and (each.namespace, each.name) == (event.namespace, event.queue)
    ]
    for queue in configuration:
        if isinstance(queue, ClusterQueueSet) and queue.name in targets and queue.quotas:
            offered = {quota.flavor: quota.resources.keys() for quota in queue.quotas}
            if name not in offered:
                raise InputError(
                    f"ClusterQueue {show(queue.name)} has no flavor {show(name)}; {suggest(name, offered)}"
                )
            return [other for other in offered if other != name and offered[other] == offered[name]]
    return []
