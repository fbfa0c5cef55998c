"""Dynamic resource allocation, as far as it is about whole devices. They count as a resource, by their class."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from fairlog.formats.fields import Fields
from fairlog_schemas.diagnosis import show
from fairlog_schemas.quantity import Quantity, Resources

_TEXT = r"""["']([^"']*)["']"""
_DRIVER_IS = re.compile(rf"device\.driver\s*==\s*{_TEXT}")
_ATTRIBUTE_IS = re.compile(rf"device\.attributes\[{_TEXT}\]\.(\w+)\s*==\s*{_TEXT}")
_WHOLE = "ask for a count of whole devices of one class"


@dataclass(frozen=True)
class Devices:
    """`templates` are the specs of ResourceClaimTemplates by `namespace/name`, and `classes` those of DeviceClasses.

    `resources` is the pool's `device_classes`.
    """

    templates: Mapping[str, Fields] = field(default_factory=dict)
    classes: Mapping[str, Fields] = field(default_factory=dict)
    resources: Mapping[str, str] = field(default_factory=dict)

    def claimed(self, pod_spec: Fields, namespace: str) -> Resources:
        counts: Counter[str] = Counter()
        for claim in pod_spec.children("resourceClaims"):
            claim.refuse("resourceClaimName", "a claim that pods share", "name a ResourceClaimTemplate")
            if "resourceClaimName" in claim:
                continue
            name = claim.required("resourceClaimTemplateName")
            if (template := self.templates.get(f"{namespace}/{name}")) is None:
                problem = "is not in these files; add" if claim.strict else "does not exist; create"
                raise claim.error("resourceClaimTemplateName", f"{show(name)} {problem} that ResourceClaimTemplate")
            for request in template.child("spec").child("devices").children("requests"):
                device_class, count = _whole_devices(request)
                counts[self._resource(device_class)] += count
        return {name: Quantity(count) for name, count in counts.items() if count}

    def offered(self, slices: Iterable[Fields]) -> Resources:
        """By the specs of one node's ResourceSlices. A device counts once for each resource whose class selects it."""
        counts: Counter[str] = Counter()
        tests = [(self._resource(name), _tests(spec)) for name, spec in self.classes.items()]
        for spec in _newest(list(slices)):
            for device in spec.children("devices"):
                facts = set(_facts(spec.text("driver"), device))
                counts.update({resource for resource, wanted in tests if wanted is not None and wanted <= facts})
        return {name: Quantity(counts[name]) for name in sorted(counts)}

    def _resource(self, device_class: str) -> str:
        extended = self.classes[device_class].text("extendedResourceName") if device_class in self.classes else ""
        return self.resources.get(device_class) or extended or device_class


def with_devices(resources: Resources, devices: Resources) -> Resources:
    added = {name: each.milli + resources.get(name, Quantity(0)).milli for name, each in devices.items()}
    return resources | {name: Quantity.from_milli(milli) for name, milli in added.items()}


def _whole_devices(request: Fields) -> tuple[str, int]:
    request.refuse("firstAvailable", "a choice among devices", _WHOLE)
    if "firstAvailable" in request:
        return "", 0
    exactly = request.child("exactly") if "exactly" in request else request  # v1beta1 has no such level
    exactly.refuse("capacity", "a share of a device", _WHOLE)
    if exactly.flag("adminAccess"):
        exactly.refuse("adminAccess", "access to devices that others hold")
    if exactly.choice("allocationMode", "ExactCount", "All") == "All":
        exactly.refuse("allocationMode", "a claim for all devices", _WHOLE)
    return exactly.required("deviceClassName"), exactly.number("count", least=1) or 1


def _newest(slices: list[Fields]) -> list[Fields]:
    """A driver that changes its devices writes all the slices of their pool again, with a higher generation."""
    pools = [(each.text("driver"), each.child("pool").text("name")) for each in slices]
    generations = [each.child("pool").number("generation") or 0 for each in slices]
    newest = dict(sorted(zip(pools, generations, strict=True)))
    return [each for each, pool, number in zip(slices, pools, generations, strict=True) if number == newest[pool]]


def _tests(device_class: Fields) -> set[tuple[str, ...]] | None:
    """None if its selectors are more than tests for a driver and for attributes' texts, joined by `&&`."""
    tests = set()
    for selector in device_class.children("selectors"):
        for test in map(str.strip, selector.child("cel").text("expression").split("&&")):
            if not (match := _DRIVER_IS.fullmatch(test) or _ATTRIBUTE_IS.fullmatch(test)):
                return None
            tests.add(match.groups())
    return tests


def _facts(driver: str, device: Fields) -> Iterator[tuple[str, ...]]:
    yield (driver,)
    attributes = (device.child("basic") if "basic" in device else device).child("attributes")
    for key in attributes:
        domain, _, name = key.rpartition("/")
        yield domain or driver, name, attributes.child(key).text("string")
