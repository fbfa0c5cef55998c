"""Resource groups as quotas."""

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import reference
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import FlavorQuota, ResourceQuota
from fairlog_schemas.quantity import Quantity


def quotas(spec: Fields) -> tuple[FlavorQuota, ...]:
    """The groups need not be kept: flavors that list the same resources are a group."""
    groups = [group.only("coveredResources", "flavors") for group in spec.children("resourceGroups")]
    spec.distinct("resourceGroups", [name for group in groups for name in _covered(group)], "covered resource")
    flavors = tuple(_flavor_quota(flavor, _covered(group)) for group in groups for flavor in group.children("flavors"))
    spec.distinct("resourceGroups", [quota.flavor for quota in flavors], "flavor")
    return flavors


def _covered(group: Fields) -> tuple[str, ...]:
    covered = group.texts("coveredResources")
    if not covered or not group.children("flavors"):
        raise group.error("flavors" if covered else "coveredResources", "missing; add at least one")
    return covered


def _flavor_quota(flavor: Fields, covered: tuple[str, ...]) -> FlavorQuota:
    entries = flavor.only("name", "resources").children("resources")
    resources = {entry.required("name"): _resource_quota(entry) for entry in entries}
    if len(entries) != len(covered) or resources.keys() != set(covered):
        raise flavor.error("resources", f"list each of the coveredResources once: {', '.join(map(show, covered))}")
    return FlavorQuota(flavor=reference(flavor, "name"), resources=resources)


def _resource_quota(entry: Fields) -> ResourceQuota:
    entry.only("name", "nominalQuota", "borrowingLimit", "lendingLimit").required("nominalQuota")
    return ResourceQuota(
        nominal=entry.quantity("nominalQuota") or Quantity(0),
        borrowing_limit=entry.quantity("borrowingLimit"),
        lending_limit=entry.quantity("lendingLimit"),
    )
