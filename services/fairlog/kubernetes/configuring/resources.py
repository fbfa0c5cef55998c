"""One of Kueue's resources, read as it would be from a file."""

from functools import lru_cache
from typing import NamedTuple

import structlog
from msgspec import Struct, json
from msgspec.structs import replace

from fairlog.configuration.objects import Key, key_of
from fairlog.errors import InputError
from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.surroundings import Surroundings
from fairlog.formats.kueue.checks import PROVISIONING, TIMEOUT
from fairlog.formats.kueue.provisioning import ProvisioningConfig, provisioning_config
from fairlog.formats.manifests import ManifestReader
from fairlog.formats.problems import Problems
from fairlog.kubernetes.api import Json
from fairlog_schemas import events as ev

GROUP = "kueue.x-k8s.io"
API_VERSIONS = (f"{GROUP}/v1beta2", f"{GROUP}/v1beta1", f"{GROUP}/v1alpha1")
CHECKS, CLUSTER_QUEUES, CONFIGS = "admissionchecks", "clusterqueues", "provisioningrequestconfigs"
CONFIG_KIND = "ProvisioningRequestConfig"
_PROVISIONING_TIMEOUT_S = 7 * 86_400  # a cloud may keep a request in line for days, and a new one starts at the back
_OF_THE_SERVER = ("metadata", "status")
logger = structlog.get_logger()


class Kind(NamedTuple):
    plural: str
    deleted_by: type[ev.ConfigEvent] | None  # None if the pool has no such object


KINDS = {
    "Topology": Kind("topologies", ev.TopologyDeleted),
    "AdmissionCheck": Kind(CHECKS, ev.AdmissionCheckDeleted),
    "ResourceFlavor": Kind("resourceflavors", ev.FlavorDeleted),
    "WorkloadPriorityClass": Kind("workloadpriorityclasses", ev.PriorityClassDeleted),
    "Cohort": Kind("cohorts", ev.CohortDeleted),
    "ClusterQueue": Kind(CLUSTER_QUEUES, ev.ClusterQueueDeleted),
    "LocalQueue": Kind("localqueues", ev.LocalQueueDeleted),
    CONFIG_KIND: Kind(CONFIGS, None),
}


class Reading(Struct, frozen=True, kw_only=True):
    """What a resource says, or its `problem`. A check that provisions has a `config_name`, which may be empty."""

    event: ev.ConfigEvent | None = None
    config: ProvisioningConfig | None = None
    config_name: str | None = None
    problem: str | None = None
    warnings: tuple[str, ...] = ()


class Resource(Struct, frozen=True, kw_only=True):
    kind: str
    namespace: str | None
    name: str
    uid: str
    version: str
    generation: int
    is_deleted: bool
    finalizers: tuple[str, ...]
    status: Json
    key: Key | None  # of its object in the pool
    reading: Reading

    @property
    def reference(self) -> Json:
        names = {"namespace": self.namespace, "name": self.name, "uid": self.uid}
        return {"apiVersion": API_VERSIONS[0], "kind": self.kind, **names}

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"


def read_resource(manifest: Json) -> Resource:
    names = manifest["metadata"]
    identity: Json = {key: names[key] for key in ("namespace", "name") if key in names}
    ours = {key: value for key, value in names.get("annotations", {}).items() if key.startswith("fairlog.io/")}
    said = {key: value for key, value in manifest.items() if key not in _OF_THE_SERVER}
    deleted_by = KINDS[manifest["kind"]].deleted_by
    return Resource(
        kind=manifest["kind"],
        namespace=names.get("namespace"),
        name=names["name"],
        uid=names["uid"],
        version=names["resourceVersion"],
        generation=names["generation"],
        is_deleted="deletionTimestamp" in names,
        finalizers=tuple(names.get("finalizers", ())),
        status=manifest.get("status", {}),
        key=key_of(deleted_by(**identity)) if deleted_by else None,
        reading=_reading(json.encode(said | {"metadata": identity | {"annotations": ours}})),
    )


@lru_cache(maxsize=1024)
def _reading(said: bytes) -> Reading:
    """Most changes are to the status alone."""
    problems, warnings = Problems(), list[str]()
    manifest = Fields(json.decode(said), on_warning=warnings.append, on_refusal=problems.add)
    subject = f'{manifest.text("kind")} "{manifest.child("metadata").text("name")}": '
    config_name = None
    try:
        with problems.noted():
            if (config_name := _config_name(manifest)) is not None:
                manifest.values["metadata"]["annotations"].setdefault(TIMEOUT, _PROVISIONING_TIMEOUT_S)
            reading = _read(manifest, problems)
        problems.raise_any()
    except InputError as error:
        return Reading(problem="; ".join(line.rpartition(subject)[2] for line in error.lines), config_name=config_name)
    except Exception:  # a copy would leave the resource out, and its object would be deleted from the pool
        logger.exception("a bug keeps a resource from being read", resource=subject)
        return Reading(
            problem="a bug in fairlog keeps it from being read; see the bridge's log", config_name=config_name
        )
    if config_name is not None:  # a file's warning is that nothing may answer the check
        return replace(reading, config_name=config_name)
    return replace(reading, warnings=tuple(each.removeprefix(subject) for each in warnings))


def _config_name(manifest: Fields) -> str | None:
    if manifest.text("kind") != "AdmissionCheck" or manifest.child("spec").text("controllerName") != PROVISIONING:
        return None
    parameters = manifest.child("spec").child("parameters")
    return parameters.text("name") if parameters.text("kind") == CONFIG_KIND else ""


def _read(manifest: Fields, problems: Problems) -> Reading:
    if manifest.text("kind") == CONFIG_KIND:
        return Reading(config=provisioning_config(manifest))
    if manifest.text("kind") == "ClusterQueue":
        _name_the_cohort_as_in_v1beta2(manifest)
    events = (
        statement.record.event for statement in ManifestReader(None, Surroundings(str), problems).read([manifest])
    )
    return Reading(event=next((each for each in events if isinstance(each, ev.ConfigEvent)), None))


def _name_the_cohort_as_in_v1beta2(manifest: Fields) -> None:
    """The chart's definitions convert nothing, so a ClusterQueue may have the field of either version."""
    spec = manifest.child("spec")
    if len({spec.text("cohort"), spec.text("cohortName")} - {""}) > 1:
        raise spec.error("cohort", "cohortName names another; remove one of the two")
    spec.values["cohortName"] = spec.values.pop("cohort", None) or spec.values.get("cohortName")
    manifest.values["apiVersion"] = API_VERSIONS[0]
