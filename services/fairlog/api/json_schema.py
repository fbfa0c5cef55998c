"""JSON Schema from the structs, for the OpenAPI document and for the files in schemas/."""

from collections.abc import Iterable
from functools import partial
from typing import Any
from unittest.mock import patch

import msgspec

from fairlog_schemas.quantity import Quantity

Json = dict[str, Any]


def schema_components(kinds: Iterable[Any], reference: str) -> tuple[tuple[Json, ...], Json]:
    """A schema for each kind, and the definitions that they refer to, to which the caller must add `Quantity`."""

    def custom_type(kind: type) -> Json:
        if kind is not Quantity:
            raise NotImplementedError
        return {"allOf": [{"$ref": reference.format(name="Quantity")}]}

    # msgspec has a hook for the schema of a custom type, and none for its default value.
    with patch("msgspec._json_schema.to_builtins", partial(msgspec.to_builtins, enc_hook=_default)):
        return msgspec.json.schema_components(kinds, schema_hook=custom_type, ref_template=reference)


def _default(value: Quantity | msgspec.Raw) -> int | str | None:
    return value.to_json() if isinstance(value, Quantity) else None
