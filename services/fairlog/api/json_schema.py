"""JSON Schema from the structs, for the OpenAPI document and for the files in schemas/."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec
from msgspec import Raw

from fairlog_schemas.quantity import Quantity

Json = dict[str, Any]


def schema_components(kinds: Iterable[Any], reference: str) -> tuple[tuple[Json, ...], Json]:
    """A schema for each kind, and the definitions that they refer to, to which the caller must add `Quantity`."""

    def custom_type(kind: type) -> Json:
        if kind is not Quantity:
            raise NotImplementedError
        return {"allOf": [{"$ref": reference.format(name="Quantity")}]}

    stand_ins: dict[type, type] = {}
    described = [_describable(kind, stand_ins) for kind in kinds]
    return msgspec.json.schema_components(described, schema_hook=custom_type, ref_template=reference)


def _describable(kind: Any, stand_ins: dict[type, type]) -> Any:
    """msgspec cannot write a Quantity or a Raw as a default. So a struct that has one gives way to a subclass."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is None:
        return _stand_in(kind, stand_ins) if isinstance(kind, msgspec.StructMeta) else kind
    if origin is Annotated:
        return Annotated[_describable(arguments[0], stand_ins), *arguments[1:]]
    changed = tuple(_describable(argument, stand_ins) for argument in arguments)
    return reduce(or_, changed) if origin in (Union, UnionType) else origin[changed]


def _stand_in(struct: Any, stand_ins: dict[type, type]) -> type:
    if struct not in stand_ins:
        stand_ins[struct] = struct  # for one that holds itself
        changed = [
            (one.name, kind, msgspec.field(name=one.encode_name, **_default_of(one)))
            for one in msgspec.structs.fields(struct)
            if (kind := _describable(one.type, stand_ins)) != one.type or isinstance(one.default, Quantity | Raw)
        ]
        if changed:
            stand_ins[struct] = msgspec.defstruct(
                struct.__name__,
                changed,
                bases=(struct,),
                module=struct.__module__,
                namespace={"__doc__": struct.__doc__},
                tag=struct.__struct_config__.tag,
                kw_only=True,
            )
    return stand_ins[struct]


def _default_of(field: msgspec.structs.FieldInfo) -> dict[str, Any]:
    if isinstance(field.default, Quantity | Raw):
        return {"default": field.default.to_json() if isinstance(field.default, Quantity) else None}
    return {"default": field.default, "default_factory": field.default_factory}
