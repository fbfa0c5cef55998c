"""Kueue's Configuration, as those of a pool's settings that it speaks of."""

from typing import Any

from fairlog.formats.fields import Fields
from fairlog.formats.scalars import as_seconds

VERSIONS = ("config.kueue.x-k8s.io/v1beta2", "config.kueue.x-k8s.io/v1beta1")
_READ = ("apiVersion", "kind", "metadata", "fairSharing", "admissionFairSharing", "waitForPodsReady", "resources")
_ABOUT_KUEUE_ITSELF = (
    *("namespace", "webhook", "leaderElection", "metrics", "health", "pprofBindAddress", "controller", "tls"),
    *("manageJobsWithoutQueueName", "managedJobsNamespaceSelector", "internalCertManagement", "clientConnection"),
    *("integrations", "multiKueue", "featureGates", "objectRetentionPolicies", "visibilityServer", "queueVisibility"),
)
_STRATEGIES = ("LessThanOrEqualToFinalShare", "LessThanInitialShare")


def pool_settings(configuration: Fields) -> dict[str, Any]:
    """In v1beta1 a section needs `enable: true`. In v1beta2 it is enough that it is there."""
    configuration.only(*_READ, *_ABOUT_KUEUE_ITSELF)
    is_v1beta2 = configuration.text("apiVersion") != VERSIONS[1]
    if configuration.flag("manageJobsWithoutQueueName"):
        configuration.warn("manageJobsWithoutQueueName", "ignored: only jobs with the queue label are queued")
    settings = _resources(configuration.child("resources"))
    if "fairSharing" in configuration:
        settings["fair_sharing"] = _shares_fairly(configuration.child("fairSharing"), is_v1beta2)
    if "waitForPodsReady" in configuration:
        settings["start_timeout_s"] = _start_timeout_s(configuration.child("waitForPodsReady"), is_v1beta2)
        if "recoveryTimeout" in (waiting := configuration.child("waitForPodsReady")) and settings["start_timeout_s"]:
            is_off = as_seconds(waiting.text("recoveryTimeout")) == 0
            settings["recovery_timeout_s"] = 0 if is_off else _seconds(waiting, "recoveryTimeout")
    if "admissionFairSharing" in configuration:
        settings["usage_half_life_s"] = _half_life_s(configuration.child("admissionFairSharing"))
    return settings


def _resources(resources: Fields) -> dict[str, Any]:
    resources.only("excludeResourcePrefixes", "transformations", "deviceClassMappings", "quotaCheckStrategy")
    resources.refuse("transformations", "transformed resources", "give quota under the names that pods request")
    if resources.choice("quotaCheckStrategy", "BlockUndeclared", "IgnoreUndeclared") == "IgnoreUndeclared":
        resources.refuse("quotaCheckStrategy", "IgnoreUndeclared", "list the resources in excludeResourcePrefixes")
    settings: dict[str, Any] = {}
    for mapping in resources.children("deviceClassMappings"):
        mapping.only("name", "deviceClassNames", "sources").refuse("sources", "quota for parts of devices")
        names = dict.fromkeys(mapping.texts("deviceClassNames"), mapping.required("name"))
        settings.setdefault("device_classes", {}).update(names)
    key = "excludeResourcePrefixes"
    return settings | ({"ignored_resources": resources.texts(key)} if key in resources else {})


def _shares_fairly(sharing: Fields, is_v1beta2: bool) -> bool:
    if sharing.only("enable", "preemptionStrategies").texts("preemptionStrategies") not in ((), _STRATEGIES):
        sharing.warn("preemptionStrategies", f"ignored: fairlog tries {' and then '.join(_STRATEGIES)}")
    return sharing.flag("enable", default=is_v1beta2)


def _start_timeout_s(waiting: Fields, is_v1beta2: bool) -> int | None:
    waiting.only("enable", "timeout", "blockAdmission", "requeuingStrategy", "recoveryTimeout")
    if not waiting.flag("enable", default=is_v1beta2):
        return None
    if waiting.flag("blockAdmission", default=not is_v1beta2):
        waiting.warn("blockAdmission", "ignored: no admission waits for another's pods")
    if "requeuingStrategy" in waiting:
        waiting.warn("requeuingStrategy", "ignored: the back-off is fixed, and each workload has its max_attempts")
    if "timeout" in waiting:
        return _seconds(waiting, "timeout")
    return 1800 if is_v1beta2 else 300


def _half_life_s(sharing: Fields) -> int:
    if "resourceWeights" in sharing.only("usageHalfLifeTime", "usageSamplingInterval", "resourceWeights"):
        sharing.warn("resourceWeights", "ignored: usage is the greatest part that is held of any one resource")
    return _seconds(sharing, "usageHalfLifeTime")


def _seconds(fields: Fields, key: str) -> int:
    if not (seconds := as_seconds(fields.required(key))):
        raise fields.error(key, "it is no length of time; write one above zero, such as 10m or 168h")
    return seconds
