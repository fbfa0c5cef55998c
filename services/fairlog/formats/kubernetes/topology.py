"""How close a pod set's pods must be, from a template's annotations or a Workload's `topologyRequest`."""

from typing import NamedTuple

from msgspec import DecodeError, json

from fairlog.formats.fields import Fields
from fairlog.formats.kubernetes.metadata import metadata
from fairlog.formats.kubernetes.parts import with_values
from fairlog_schemas.diagnosis import suggest
from fairlog_schemas.parts import Slice, TopologyRequest

_PREFIX = "kueue.x-k8s.io/podset-"
_HINTS = ("podIndexLabel", "subGroupIndexLabel", "subGroupCount")  # Kueue adds these to every Job's Workload


class _Keys(NamedTuple):
    required: str
    preferred: str
    unconstrained: str
    group: str
    slice_level: str
    slice_size: str
    layers: str


_ANNOTATIONS = _Keys(
    required=f"{_PREFIX}required-topology",
    preferred=f"{_PREFIX}preferred-topology",
    unconstrained=f"{_PREFIX}unconstrained-topology",
    group=f"{_PREFIX}group-name",
    slice_level=f"{_PREFIX}slice-required-topology",
    slice_size=f"{_PREFIX}slice-size",
    layers=f"{_PREFIX}slice-required-topology-constraints",
)
_FIELDS = _Keys(
    required="required",
    preferred="preferred",
    unconstrained="unconstrained",
    group="podSetGroupName",
    slice_level="podSetSliceRequiredTopology",
    slice_size="podSetSliceSize",
    layers="podsetSliceRequiredTopologyConstraints",
)


def annotated_request(template: Fields) -> TopologyRequest | None:
    annotations = metadata(template).child("annotations")
    for key in annotations:
        if key.startswith(_PREFIX) and key not in _ANNOTATIONS:
            raise annotations.error(key, f"no such annotation; {suggest(key, _ANNOTATIONS)}")
    if written := annotations.text(key := _ANNOTATIONS.layers):
        try:
            annotations = with_values(annotations, **{key: json.decode(written)})
        except (DecodeError, RecursionError):
            raise annotations.error(key, 'it is not JSON; write [{"topology": "LABEL", "size": 4}]') from None
    return _request(annotations, _ANNOTATIONS)


def written_request(request: Fields) -> TopologyRequest | None:
    return _request(request.only(*_FIELDS, *_HINTS), _FIELDS)


def warn_of_misplaced(annotations: Fields) -> None:
    for key in annotations:
        if key.startswith(_PREFIX):
            annotations.warn(key, "ignored, as in Kueue; move it to the annotations of the pods' template")


def _request(fields: Fields, keys: _Keys) -> TopologyRequest | None:
    """`unconstrained` asks for no level, which is the default here."""
    levels = [key for key in (keys.required, keys.preferred) if fields.text(key)]
    if len(modes := levels + [keys.unconstrained] * fields.flag(keys.unconstrained)) > 1:
        raise fields.error(modes[1], f"{modes[0]} is given too; keep one of the two")
    if fields.text(keys.group) and not levels:
        raise fields.error(keys.group, f"a group needs a level; add {keys.required} or {keys.preferred}")
    request = TopologyRequest(
        required=fields.text(keys.required) or None,
        preferred=fields.text(keys.preferred) or None,
        slices=_slices(fields, keys),
        group=fields.text(keys.group) or None,
    )
    return None if request == TopologyRequest() else request


def _slices(fields: Fields, keys: _Keys) -> tuple[Slice, ...]:
    layers = fields.children(keys.layers)
    if keys.slice_level not in fields and keys.slice_size not in fields:
        return tuple(_slice(layer.only("topology", "size"), "topology", "size") for layer in layers)
    if layers:
        raise fields.error(keys.layers, "a slice's level or size is given too; keep one of the two ways")
    return (_slice(fields, keys.slice_level, keys.slice_size),)


def _slice(fields: Fields, level: str, size: str) -> Slice:
    fields.required(size)
    return Slice(level=fields.required(level), size=fields.number(size, least=1) or 1)
