"""What a job in a file takes from the objects around it, as it would from its cluster. They may be in earlier files."""

from collections.abc import Callable
from dataclasses import replace as changed

from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.cluster import DEFAULT
from fairlog.formats.kubernetes.devices import Devices, with_devices
from fairlog.formats.kubernetes.jobs import PRIORITY_LABEL
from fairlog.formats.kubernetes.metadata import name_of, namespace_of
from fairlog.formats.kubernetes.parts import with_values
from fairlog.formats.kubernetes.trainer import RUNTIMES
from fairlog_schemas import events as ev

_CHANNEL = {"exactly": {"deviceClassName": "compute-domain-default-channel.nvidia.com"}}
LOOKED_UP = (*RUNTIMES, "ResourceClaimTemplate", "DeviceClass", "ResourceSlice", "ComputeDomain")


class Surroundings:
    """`name_after` makes a name from a `generateName`. Work for a `live` pool must suit rules 1 too."""

    def __init__(self, name_after: Callable[[str], str], *, live: bool = False) -> None:
        self.name_after = name_after
        self.is_live = live
        self.runtimes: list[Fields] = []
        self.with_default_queue: set[str] = set()  # namespaces
        self.workload_classes: set[str] = set()
        self._pod_classes: dict[str, int] = {}
        self._default_pod_priority: int | None = None
        self._templates: dict[str, Fields] = {}
        self._device_classes: dict[str, Fields] = {}
        self._slices: dict[str, list[Fields]] = {}  # by node
        self.devices = Devices(self._templates, self._device_classes)

    def note_manifest(self, manifest: Fields) -> None:
        """For the kinds in `LOOKED_UP`, which give no event, and may follow the work that names them."""
        kind, spec = manifest.text("kind"), manifest.child("spec")
        if kind in RUNTIMES:
            self.runtimes.insert(0, manifest)  # the last word is found first
        elif kind == "ResourceClaimTemplate":
            self._templates[f"{namespace_of(manifest)}/{name_of(manifest)}"] = spec
        elif kind == "DeviceClass":
            self._device_classes[name_of(manifest)] = spec
        elif kind == "ResourceSlice":
            self._slices.setdefault(spec.text("nodeName"), []).append(spec)
        elif kind == "ComputeDomain":  # NVIDIA's controller makes this template for it
            name = spec.child("channel").child("resourceClaimTemplate").text("name")
            made = with_values(spec, spec={"devices": {"requests": [_CHANNEL]}})
            self._templates[f"{namespace_of(manifest)}/{name}"] = made

    def note_event(self, event: object) -> None:
        if isinstance(event, ev.LocalQueueSet) and event.name == DEFAULT:
            self.with_default_queue.add(event.namespace)
        elif isinstance(event, ev.PriorityClassSet):
            self.workload_classes.add(event.name)
        elif isinstance(event, ev.PoolSet) and event.device_classes:
            self.devices = changed(self.devices, resources=event.device_classes)

    def note_pod_class(self, event: ev.PriorityClassSet, *, is_default: bool) -> None:
        self._pod_classes[event.name] = event.value
        if is_default:
            self._default_pod_priority = event.value

    def equipped(self, node: ev.NodeSet) -> ev.NodeSet:
        return replace(
            node, capacity=with_devices(node.capacity, self.devices.offered(self._slices.get(node.name, ())))
        )

    def completed(self, work: ev.WorkloadSubmitted, labels: Fields) -> ev.WorkloadSubmitted:
        """Its label's class goes first, then the one named `default`, then its pods', then the cluster's default."""
        if self.is_live:
            work = replace(work, eviction_grace_s=None)
        if labels.text(PRIORITY_LABEL):
            return work
        if DEFAULT in self.workload_classes:
            return replace(work, priority_class=DEFAULT)
        if work.priority_class is None:
            return replace(work, priority=self._default_pod_priority or 0)
        if work.priority_class in self.workload_classes and work.priority_class in self._pod_classes:
            return replace(work, priority_class=None, priority=self._pod_classes[work.priority_class])
        return work
