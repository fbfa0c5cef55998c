"""AdmissionChecks, and the lists of them in ClusterQueues."""

from msgspec.structs import replace

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.jobs import MULTI_KUEUE
from fairlog.formats.kubernetes.metadata import metadata, name_of, reference, spec_of
from fairlog_schemas.events import AdmissionCheckSet
from fairlog_schemas.parts import CheckUse

PROVISIONING = "kueue.x-k8s.io/provisioning-request"
TIMEOUT = "fairlog.io/timeout-seconds"


def admission_check_set(manifest: Fields) -> AdmissionCheckSet:
    spec = spec_of(manifest, "controllerName", "parameters", "retryDelayMinutes")
    if spec.required("controllerName") == MULTI_KUEUE:
        spec.refuse("controllerName", "MultiKueue", "remove this check")
    if spec.text("controllerName") == PROVISIONING:
        spec.warn("controllerName", "work waits until a bridge with --kueue-resources, or `fairlog check`, answers")
    else:
        spec.warn("controllerName", "it is not called, so work waits until `fairlog check` or a program answers")
    check = AdmissionCheckSet(name=name_of(manifest))
    timeout_s = metadata(manifest).child("annotations").number(TIMEOUT, least=1)
    return replace(check, timeout_s=timeout_s or check.timeout_s)


def check_uses(spec: Fields) -> tuple[CheckUse, ...]:
    rules = spec.child("admissionChecksStrategy").only("admissionChecks").children("admissionChecks")
    names = spec.texts("admissionChecks")
    if rules and names:
        raise spec.error("admissionChecks", "admissionChecksStrategy is given too; keep one of the two")
    by_flavor = (
        CheckUse(name=reference(rule.only("name", "onFlavors"), "name"), flavors=rule.texts("onFlavors"))
        for rule in rules
    )
    return (*(CheckUse(name=name) for name in names), *by_flavor)
