"""What the adapters of all kinds of job share: the pods that a manifest asks for, before they are read."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from fairlog.formats.fields import Fields


class Part(NamedTuple):
    """`pods` equal pods, numbered from `first_index` in groups of `group_size`. `job` is the spec of their Jobs.

    If they have no Job, `is_replaceable` says whether the work goes on when one of them is evicted.
    """

    name: str
    template: Fields
    pods: int
    group_size: int = 1
    first_index: int = 0
    job: Fields | None = None
    is_replaceable: bool = False


def count_in(fields: Fields, key: str, *, least: int = 0) -> int:
    """One if absent. Other projects' fields are not all known here, so only a misspelling of this one is refused."""
    for misspelt in () if key in fields.values else get_close_matches(key, fields, n=1, cutoff=0.85):
        raise fields.error(misspelt, f'no such field; did you mean "{key}"?')
    number = fields.number(key, least=least)
    return 1 if number is None else number


def with_values(fields: Fields, **values: Any) -> Fields:
    return replace(fields, values=fields.values | values)


def with_containers(template: Fields, containers: list[dict[str, Any]]) -> Fields:
    return with_values(template, spec=template.child("spec").values | {"containers": containers})


def containers_of(template: Fields) -> list[dict[str, Any]]:
    return [container.values for container in template.child("spec").children("containers")]
