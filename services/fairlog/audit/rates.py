"""What an hour of each resource costs."""

import json
import re
from fractions import Fraction
from typing import Annotated

import msgspec
from msgspec import Meta

from fairlog.errors import InputError
from fairlog.formats.documents import read_yaml
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import Part

GI = 2**30
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_PRICE = re.compile(r"[0-9]{1,15}(\.[0-9]{1,15})?|\.[0-9]{1,15}")


class Rates(Part, frozen=True, kw_only=True):
    """Prices of an hour, as decimal text; of a Gi-hour, for bytes. A flavor's own price comes first."""

    currency: Annotated[str, Meta(max_length=16)] | None = None
    resources: dict[str, str] = {}
    flavors: dict[str, dict[str, str]] = {}

    def __post_init__(self) -> None:
        for prices in (self.resources, *self.flavors.values()):
            for resource, price in prices.items():
                if not _PRICE.fullmatch(price):
                    raise ValueError(f"{show(resource)} costs {show(price)}, which is no plain number such as 2.50")

    def hourly(self, flavor: str, resource: str) -> Fraction:
        """For one of the resource's own units. One without a price is refused, as the bill would be short."""
        if (price := self.flavors.get(flavor, {}).get(resource) or self.resources.get(resource)) is None:
            which = show(resource) + (f" of flavor {show(flavor)}" if flavor else "")
            raise InputError(f"the rates have no price for {which}; add it under `resources`, as 0 if it is free")
        return Fraction(price) / (GI if is_in_bytes(resource) else 1)


def is_in_bytes(resource: str) -> bool:
    return resource.startswith(_IN_BYTES)


def read_rates(text: str, source: str) -> Rates:
    """From YAML or JSON."""
    try:
        if len(documents := read_yaml(text, source)) != 1:
            raise InputError(f"{source} must hold one table of rates; write it like `resources: {{gpu: 2.50}}`")
        return msgspec.json.decode(json.dumps(documents[0].value), type=Rates)  # JSON makes each scalar a plain str
    except ValueError as error:
        raise InputError(f"{source}: {error}; it takes `currency`, `resources` and `flavors`") from None
