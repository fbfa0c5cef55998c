"""The engine's thousandths as quantities."""

from collections.abc import Mapping
from functools import lru_cache

from fairlog.engine.queries import WORKLOADS
from fairlog_schemas.quantity import Quantity, Resources

quantity = lru_cache(maxsize=4096)(Quantity.from_milli)


def resources(amounts: Mapping[str, int]) -> Resources:
    """By name, and never below zero."""
    return {name: quantity(max(0, amounts[name])) for name in sorted(amounts) if name != WORKLOADS}
