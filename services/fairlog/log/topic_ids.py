"""Version 10 of Kafka's Metadata request, the first with topic ids. aiokafka stops at version 5."""

from typing import Any

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Boolean, CompactArray, CompactString, Int16, Int32, Int64, Schema

_TEXT = CompactString("utf-8")
_UUID = Schema(("high", Int64), ("low", Int64))
_NODES = CompactArray(Int32)
_BROKERS = CompactArray(("node", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), tagged_fields=())
_PARTITIONS = Schema(
    ("error_code", Int16),
    ("partition", Int32),
    ("leader", Int32),
    ("leader_epoch", Int32),
    ("replicas", _NODES),
    ("in_sync", _NODES),
    ("offline", _NODES),
    tagged_fields=(),
)
_TOPICS = Schema(
    ("error_code", Int16),
    ("name", _TEXT),
    ("id", _UUID),
    ("internal", Boolean),
    ("partitions", CompactArray(_PARTITIONS)),
    ("operations", Int32),
    tagged_fields=(),
)


class _Response(Response):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", _BROKERS),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        ("topics", CompactArray(_TOPICS)),
        ("operations", Int32),
        tagged_fields=(),
    )


class _Request(RequestStruct):  # type: ignore[misc]
    API_KEY = 3
    API_VERSION = 10
    RESPONSE_TYPE = _Response
    SCHEMA = Schema(
        ("topics", CompactArray(("id", _UUID), ("name", _TEXT), tagged_fields=())),
        ("create", Boolean),
        ("cluster_operations", Boolean),
        ("topic_operations", Boolean),
        tagged_fields=(),
    )


class DescribeTopicsRequest(Request[_Request]):  # type: ignore[misc]
    """Unlike the client's own request, it never makes the broker create a topic."""

    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self._topics = topics

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class([((0, 0), name) for name in self._topics], False, False, False)
