"""What an adapter says about its kind of job. Files need only its pods, and the bridge needs the rest too."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import has_condition
from fairlog.formats.kubernetes.parts import Part

Json = dict[str, Any]
Way = tuple[str | int, ...]  # from a job's spec to one of its fields
Edit = tuple[Way, Any]  # None removes the field
Steering = list[tuple[Part, Json]]  # each part, with its pods' new scheduling fields, and `annotations`


class Member(NamedTuple):
    """A pod's place in the job of that `name`. Its rank is `group` times the part's `group_size`, plus `number`."""

    name: str
    part: str = "main"
    number: int | None = None
    group: int = 0


def number_in(labels: Mapping[str, str], key: str) -> int | None:
    return int(labels[key]) if labels.get(key, "").isdecimal() else None


def way_to(fields: Fields) -> Way:
    steps = re.findall(r"([^.\[\]]+)|\[(\d+)\]", fields.path)
    return tuple(key or int(index) for key, index in steps[1:])


def in_templates(_spec: Json, steering: Steering) -> list[Edit]:
    edits: list[Edit] = []
    for part, new in steering:
        way = way_to(part.template)
        edits += [((*way, "spec", key), value) for key, value in new.items() if key != "annotations"]
        edits += [((*way, "metadata", "annotations", key), value) for key, value in new.get("annotations", {}).items()]
    return edits


@dataclass(frozen=True, kw_only=True)
class Kind:
    """`parts` are those of one workload, given the job's spec. With `copies`, that field says how many there are."""

    name: str
    api_version: str  # the bridge's. A file may have another of the same group
    parts: Callable[[Fields], list[Part]]
    copies: str | None = None
    labelled: tuple[str, ...] = ()  # the way to a template whose labels count as well

    suspend: tuple[str, ...] = ()  # the way to its switch. Without one, its pods are held at a gate
    has_stopped: Callable[[Fields], bool] = lambda job: has_condition(job, "Suspended")
    steer: Callable[[Json, Steering], list[Edit]] = in_templates
    is_steered_first: bool = False  # its webhook may refuse edits that come with the resumption

    pod_owners: tuple[str, ...] = ()  # the kinds that make its pods, if only some do
    member: Callable[[Mapping[str, str]], Member | None] = lambda _: None  # given a pod's labels
    selectors: tuple[str, ...] = ()  # together they find all its pods. `{name}` and `{uid}` stand for the job's

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        return f"{self.name.lower()}s"
