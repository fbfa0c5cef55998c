"""All that fairlog takes from aiokafka beyond its documented API.

Only fairlog's own clients are altered, never the library, which a user's program may share.
`tests/log/test_internals.py` fails when the code that this builds on changes.
"""

import asyncio
import random
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.client import AIOKafkaClient, ConnectionGroup, CoordinationType
from aiokafka.codec import lz4_decode, lz4_encode, snappy_decode, snappy_encode
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.coordinator.assignors.abstract import AbstractPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata
from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2
from aiokafka.producer import sender
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.protocol import fetch
from aiokafka.protocol.admin import (
    AlterConfigsResponse_v0,
    CreateTopicsRequest,
    DeleteRecordsRequest,
    DescribeConfigsRequest,
    DescribeGroupsRequest,
)
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest
from aiokafka.protocol.types import (
    Array,
    Boolean,
    CompactArray,
    CompactString,
    Int8,
    Int16,
    Int32,
    Int64,
    Schema,
    String,
)
from aiokafka.record.default_records import DefaultRecordBatch
from aiokafka.record.util import calc_crc32c, decode_varint_py

from fairlog.service.tasks import cancel_all

__all__ = [
    "AbstractPartitionAssignor",
    "Client",
    "ConnectionGroup",
    "Consumer",
    "ConsumerProtocolMemberAssignment",
    "ConsumerProtocolMemberMetadata",
    "CoordinationType",
    "CreateTopicsRequest",
    "DefaultRecordBatch",
    "DeleteRecordsRequest",
    "DescribeConfigsRequest",
    "DescribeGroupsRequest",
    "DescribeTopicsRequest",
    "FetchRequest",
    "FindCoordinatorRequest",
    "OffsetRequest",
    "Producer",
    "SetTopicConfigsRequest",
    "calc_crc32c",
    "decode_varint_py",
    "lacking_requests",
    "lz4_decode",
    "lz4_encode",
    "murmur2",
    "snappy_decode",
    "snappy_encode",
]

TOPIC_RESOURCE = 2
_BOOTSTRAP_S = 2
_NEXT_TRANSACTION_S = 0.002


class Client(AIOKafkaClient):  # type: ignore[misc]
    """It never makes the broker create a topic, and bootstraps again when no broker that it knows answers."""

    async def bootstrap_from(self, server: str) -> None:
        servers = self._bootstrap_servers  # type: ignore[has-type]
        self._bootstrap_servers = server
        try:
            await self.bootstrap()
        finally:
            self._bootstrap_servers = servers
        if not self.cluster.brokers():
            raise KafkaError("the server names no broker")

    async def _metadata_update(self, cluster_metadata: Any, topics: Collection[str] | None) -> bool:
        request = MetadataRequest(None if topics is None else list(topics), allow_auto_topic_creation=False)
        if await self._update_from_any_broker(cluster_metadata, request):
            return True
        with suppress(KafkaError, OSError):
            async with asyncio.timeout(_BOOTSTRAP_S):  # it takes the servers in a new order each time
                await self.bootstrap()
            return await self._update_from_any_broker(cluster_metadata, request)
        return False

    async def _update_from_any_broker(self, cluster_metadata: Any, request: Any) -> bool:
        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        for node in random.sample(nodes, len(nodes)):
            with suppress(KafkaError):
                if (metadata := await self.send(node, request)).brokers:
                    cluster_metadata.update_metadata(metadata)
                    return True
        return False


class Consumer(AIOKafkaConsumer):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._client.__class__ = Client


class Producer(AIOKafkaProducer):  # type: ignore[misc]
    """`compress` is given each finished batch. The library's own gzip and LZ4 have only their slowest level."""

    def __init__(self, compress: Callable[[bytes], bytes], **options: Any) -> None:
        super().__init__(**options)
        self.client.__class__ = Client
        self._sender.__class__ = _Sender
        self._message_accumulator._pending_batches = _PendingBatches()
        self._compress = compress

    def create_batch(self) -> Any:
        batch = super().create_batch()
        batch.__class__, batch.compress = _Batch, self._compress
        return batch

    async def coordinator(self) -> int:
        """The broker that keeps our transactions."""
        node: int = await self._sender._find_coordinator(
            CoordinationType.TRANSACTION, self._txn_manager.transactional_id
        )
        return node

    async def abandon(self) -> None:
        """`stop` would wait for what is unsent, which is for ever while the broker is away."""
        while tasks := [task for task in asyncio.all_tasks() if _sender_of(task) is self._sender]:
            await cancel_all(tasks, 0.05)
        self._closed = True
        await self.client.close()


def _sender_of(task: asyncio.Task[Any]) -> object:
    """A sender keeps no list of its requests' tasks, and they would outlive it when it is cancelled."""
    frame = getattr(task.get_coro(), "cr_frame", None)
    return frame.f_locals.get("self") if frame and frame.f_code.co_filename in (sender.__file__, __file__) else None


class _PendingBatches(set[Any]):
    """When a sender fails during a retry, the library removes that batch twice, and logs the KeyError as an error."""

    remove = set.discard


class _Batch(BatchBuilder):  # type: ignore[misc]
    compress: Callable[[bytes], bytes]
    _buffer: bytes | None

    def _build(self) -> bytes:
        if self._buffer is None:
            self._buffer = self.compress(bytes(super()._build()))
        return self._buffer


class _Sender(sender.Sender):  # type: ignore[misc]
    async def _do_add_partitions_to_txn(self, tps: Any) -> Any:
        node = await self._find_coordinator(CoordinationType.TRANSACTION, self._txn_manager.transactional_id)
        return await _AddPartitions(self, tps).do(node)


class _AddPartitions(sender.AddPartitionsToTxnHandler):  # type: ignore[misc]
    def handle_response(self, resp: Any) -> Any:
        """A transaction begun right after another is told to retry. The library's pause, of 20 ms, is no option."""
        pause_s = super().handle_response(resp)
        return _NEXT_TRANSACTION_S if pause_s == sender.BACKOFF_OVERRIDE else pause_s


class FetchRequest(fetch.FetchRequest):  # type: ignore[misc]
    """Version 10, the last that only a leader answers. With later ones, a former leader goes on serving, but late."""

    def prepare(self, versions: dict[int, tuple[int, int]]) -> Any:
        return self.build(fetch.FetchRequest_v10)


async def lacking_requests(server: str, **security: Any) -> list[str]:
    """Connect and log in. Name the requests that fairlog needs and that the server does not know."""
    ((host, port, _),) = collect_hosts(server)
    connection = await create_conn(host, port, **security)
    connection.close()
    lacking = []
    for name, request in (("Metadata", _Request), ("Fetch", fetch.FetchRequest_v10)):
        oldest, newest = connection._versions.get(request.API_KEY, (0, 0))
        if not oldest <= request.API_VERSION <= newest:
            lacking.append(f"{name} v{request.API_VERSION}")
    return lacking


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
    """Version 10 of the Metadata request, the first with topic ids. aiokafka stops at version 5."""

    API_KEY = 3

    def __init__(self, topics: list[str]) -> None:
        self._topics = topics

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class([((0, 0), name) for name in self._topics], False, False, False)


class _SetConfigsResponse(Response):  # type: ignore[misc]
    API_KEY = 44
    API_VERSION = 0
    SCHEMA = AlterConfigsResponse_v0.SCHEMA


class _SetConfigs(RequestStruct):  # type: ignore[misc]
    API_KEY = 44
    API_VERSION = 0
    RESPONSE_TYPE = _SetConfigsResponse
    _CONFIGS = Array(("name", String("utf-8")), ("operation", Int8), ("value", String("utf-8")))
    SCHEMA = Schema(
        ("resources", Array(("type", Int8), ("name", String("utf-8")), ("configs", _CONFIGS))),
        ("validate_only", Boolean),
    )


class SetTopicConfigsRequest(Request[_SetConfigs]):  # type: ignore[misc]
    """IncrementalAlterConfigs. The older request, which aiokafka has, resets every setting that it does not name."""

    API_KEY = 44

    def __init__(self, topic: str, configs: dict[str, str]) -> None:
        self._resource = (TOPIC_RESOURCE, topic, [(name, 0, value) for name, value in configs.items()])

    def build(self, request_struct_class: Any) -> Any:
        return request_struct_class([self._resource], False)
