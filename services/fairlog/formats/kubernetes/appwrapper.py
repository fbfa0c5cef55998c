"""The adapter of AppWrapper, whose components are any other objects."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.adapter import Edit, Json, Kind, Member, Steering
from fairlog.formats.kubernetes.parts import Part, count_in
from fairlog.formats.kubernetes.serving import as_template
from fairlog_schemas.diagnosis import show

NAME_LABEL = "workload.codeflare.dev/appwrapper"
_PART_LABEL = "fairlog.io/pod-set"


def app_wrapper_kind(parts_of: Callable[[Fields], list[Part]]) -> Kind:
    """`parts_of` gives all the pods of a wrapped object, if its kind is known."""
    return Kind(
        name="AppWrapper",
        api_version="workload.codeflare.dev/v1beta2",
        parts=partial(_components, parts_of),
        suspend=("suspend",),
        has_stopped=lambda job: job.child("status").text("phase") in ("", "Suspended"),
        steer=_steer,
        member=_member,
        selectors=(f"{NAME_LABEL}={{name}}",),
    )


def _components(parts_of: Callable[[Fields], list[Part]], spec: Fields) -> list[Part]:
    parts = []
    for index, component in enumerate(spec.children("components")):
        declared = [
            Part(str(n), _at_path(component, each), count_in(each, "replicas"))
            for n, each in enumerate(component.children("podSets"))
        ]
        found = declared or parts_of(component.child("template"))
        parts += [part._replace(name=f"{index}-{part.name}") for part in found]
    return parts


def _at_path(component: Fields, declared: Fields) -> Fields:
    found, path = component, declared.required("path")
    for key, index in re.findall(r"([^.\[\]]+)(?:\[(\d{1,9})\])?", path):
        if key not in found or (index and int(index) >= len(found.children(key))):
            raise declared.error("path", f"{show(path)} leads nowhere; give the way to a pod template")
        found = found.children(key)[int(index)] if index else found.child(key)
    return as_template(found)


def _steer(_spec: Json, steering: Steering) -> list[Edit]:
    """Its templates cannot change. Its controller adds each component's `podSetInfos` to them, in order."""
    infos: dict[int, list[Json]] = {}
    for part, new in steering:
        infos.setdefault(int(part.name.partition("-")[0]), []).append(new | {"labels": {_PART_LABEL: part.name}})
    return [(("components", index, "podSetInfos"), each) for index, each in infos.items()]


def _member(labels: Mapping[str, str]) -> Member | None:
    return Member(labels[NAME_LABEL], labels.get(_PART_LABEL, "")) if NAME_LABEL in labels else None
