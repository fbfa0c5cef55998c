"""What every Kubernetes object has: a name, labels, annotations and conditions."""

import re

from fairlog.formats.fields import Fields
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import NAME_PATTERN
from fairlog_schemas.times import parse_time

_METADATA_KEYS = (
    *("name", "generateName", "namespace", "labels", "annotations", "selfLink", "uid", "resourceVersion"),
    *("generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "ownerReferences"),
    *("finalizers", "clusterName", "managedFields"),
)
_NAME = re.compile(NAME_PATTERN)
_LABEL_KEY = re.compile(r"([a-z0-9.-]+/)?[A-Za-z0-9][A-Za-z0-9_.-]*")


def metadata(manifest: Fields) -> Fields:
    return manifest.child("metadata").only(*_METADATA_KEYS)


def spec_of(manifest: Fields, *known: str) -> Fields:
    return manifest.only("apiVersion", "kind", "metadata", "spec", "status").child("spec").only(*known)


def reference(fields: Fields, key: str) -> str:
    """The name of an object. The check catches the quotes and spaces that come with pasted text."""
    name = fields.required(key)
    if not _NAME.fullmatch(name):
        raise fields.error(key, f"{show(name)} is no name; write one that matches {NAME_PATTERN}")
    return name


def optional_reference(fields: Fields, key: str) -> str | None:
    return reference(fields, key) if fields.text(key) else None


def name_of(manifest: Fields) -> str:
    return reference(metadata(manifest), "name")


def namespace_of(manifest: Fields) -> str:
    return optional_reference(metadata(manifest), "namespace") or "default"


def labels_in(fields: Fields, key: str) -> dict[str, str]:
    labels = fields.labels(key)
    for name, value in labels.items():
        if not _LABEL_KEY.fullmatch(name) or (value and not _NAME.fullmatch(value)):
            problem = f"{show(name)}: {show(value)} is no Kubernetes label; use letters, digits and - _ ."
            raise fields.child(key).error(name, problem)
    return labels


def moment_ms(fields: Fields, key: str) -> int:
    """Zero if absent. YAML libraries write a time with a space in place of the T."""
    try:
        return parse_time(fields.text(key).replace(" ", "T", 1)) if fields.text(key) else 0
    except ValueError as error:
        raise fields.error(key, str(error)) from None


def has_condition(manifest: Fields, *types: str) -> bool:
    conditions = manifest.child("status").children("conditions")
    return any(each.text("type") in types and each.text("status") == "True" for each in conditions)
