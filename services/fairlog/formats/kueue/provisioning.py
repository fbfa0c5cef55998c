"""ProvisioningRequestConfigs, which say what a check asks of the cluster's autoscaler."""

from msgspec import Struct

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import spec_of

_MOST_DOUBLINGS = 32
_LARGEST = 2**31 - 1  # of any of its numbers


class ProvisioningConfig(Struct, frozen=True, kw_only=True):
    """Without `resources`, all pods are asked for. `selectors` names the detail that has each node label's value."""

    class_name: str
    parameters: dict[str, str]
    resources: tuple[str, ...]
    merges_pod_sets: bool
    selectors: dict[str, str]
    retries: int
    first_back_off_s: int
    longest_back_off_s: int

    def back_off_s(self, failures: int) -> int:
        return max(1, min(self.first_back_off_s << min(failures - 1, _MOST_DOUBLINGS), self.longest_back_off_s))


def provisioning_config(manifest: Fields) -> ProvisioningConfig:
    keys = ("provisioningClassName", "parameters", "managedResources", "podSetMergePolicy")
    spec = spec_of(manifest, *keys, "podSetUpdates", "retryStrategy")
    retry = spec.child("retryStrategy").only("backoffLimitCount", "backoffBaseSeconds", "backoffMaxSeconds")
    detail = "valueFromProvisioningClassDetail"
    selectors = spec.child("podSetUpdates").only("nodeSelector").children("nodeSelector")

    def number(key: str, default: int) -> int:
        if (given := retry.number(key, least=0)) and given > _LARGEST:
            raise retry.error(key, f"it is too large; write at most {_LARGEST}")
        return default if given is None else given

    return ProvisioningConfig(
        class_name=spec.required("provisioningClassName"),
        parameters=spec.labels("parameters"),
        resources=spec.texts("managedResources"),
        merges_pod_sets=bool(
            spec.choice("podSetMergePolicy", "", "IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements")
        ),
        selectors={each.only("key", detail).required("key"): each.required(detail) for each in selectors},
        retries=number("backoffLimitCount", 3),
        first_back_off_s=number("backoffBaseSeconds", 60),
        longest_back_off_s=number("backoffMaxSeconds", 1800),
    )
