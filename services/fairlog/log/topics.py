"""Making the topics, and refusing any that would lose or reorder history."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import TypeVar
from uuid import uuid4

import msgspec
from aiokafka import errors

from fairlog.errors import FairlogError, UnavailableError
from fairlog.log.connection import REQUEST_TIMEOUT_MS, Kafka, RefusedError, Topic, raise_for
from fairlog.log.internals import TOPIC_RESOURCE, CreateTopicsRequest, DescribeConfigsRequest
from fairlog.log.names import Names
from fairlog.log.reader import REPAIR, read_records
from fairlog.log.writer import open_writer
from fairlog.service.patience import Patience

T = TypeVar("T")
_RECORD_BYTES = 1_048_588  # Kafka's default, which holds the largest event
_NEW_TOPIC_PATIENCE_S = 60
_SAFE = {"unclean.leader.election.enable": "false"}
_FOR_EVER = {**_SAFE, "cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
# Only full segments are compacted, so they are as small as Confluent Cloud allows.
_COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(50 * 1024 * 1024)}
# A hosted cluster may keep these to itself, so they are given up one by one, the dearest last.
_DISPENSABLE = ("segment.bytes", "unclean.leader.election.enable", "min.insync.replicas")
_REFUSALS = (errors.PolicyViolationError.errno, errors.InvalidConfigurationError.errno)


class UnsafeTopicError(FairlogError):
    """A topic would lose or reorder history."""


@dataclass(frozen=True)
class Log:
    """One creation of the topics. Offsets mean something only together with its `id`."""

    id: str
    partitions: int
    restoring: bool = False
    restores: int = 0  # how many have begun


class _Note(msgspec.Struct, frozen=True):
    """A record of the meta topic."""

    events: str
    ledger: str
    partitions: int
    restoring: bool = False


def _is_not_led_yet(error: BaseException) -> bool:
    """A slow broker is named as a new partition's leader well before it acts as one."""
    return isinstance(error.__cause__, errors.NotLeaderForPartitionError | errors.UnknownTopicOrPartitionError)


async def open_log(kafka: Kafka) -> Log:
    """Make the topics that are missing, and check them all. Services call it when they start."""
    return await Patience(_NEW_TOPIC_PATIENCE_S).ride_out(lambda: _open_log(kafka), _is_not_led_yet)


async def _open_log(kafka: Kafka) -> Log:
    topics = await _make_missing(kafka)
    if problems := await unsafe_settings(kafka):
        raise UnsafeTopicError(". Also, ".join(problems))
    if not (log := await read_log(kafka)):
        _check_partitions(kafka.names, topics, len(topics[kafka.names.events].leaders))
        await write_note(kafka, restoring=False)
    if log := log or await read_log(kafka):
        return log
    raise UnavailableError("Kafka does not show the topics that it has made; check its brokers")


async def read_log(kafka: Kafka) -> Log | None:
    """The log as it stands, or None if it is yet to be made. Nothing is written."""
    names = kafka.names
    topics = await kafka.describe(list(_required(names)))
    if names.ledger not in topics or not (notes := await _read_notes(kafka, topics)):
        return None
    if any(note.ledger != topics[names.ledger].id for note in notes):
        raise UnsafeTopicError(
            f"topic {names.ledger} was deleted, so every event would be decided a second time; {REPAIR}"
        )
    _check_partitions(names, topics, notes[0].partitions)
    return _log_of(notes)


async def find_log(kafka: Kafka) -> Log | None:
    """The log that the events topic began, whatever has become of its other topics."""
    notes = await _read_notes(kafka, await kafka.describe([kafka.names.events, kafka.names.meta]))
    return _log_of(notes) if notes else None


def _log_of(notes: list[_Note]) -> Log:
    log_id = sha256(f"{notes[0].events}{notes[0].ledger}".encode()).hexdigest()[:16]
    return Log(log_id, notes[0].partitions, notes[-1].restoring, sum(note.restoring for note in notes))


async def read_topic_ids(kafka: Kafka) -> dict[str, str]:
    """They change when any of the topics is deleted or made again."""
    return {name: topic.id for name, topic in (await kafka.describe(list(_wanted(kafka.names)))).items()}


async def count_partitions(kafka: Kafka, topic: str, *, create: bool = False) -> int:
    """It needs no right to any other topic, unless this one has to be made."""
    if found := (await kafka.describe([topic])).get(topic):
        return len(found.leaders)
    if create:
        return (await open_log(kafka)).partitions
    raise no_topic_error(topic)


def no_topic_error(topic: str) -> UnavailableError:
    return UnavailableError(f"Kafka has no topic {topic}; start `fairlog scheduler`, or check FAIRLOG_TOPIC_PREFIX")


async def write_note(kafka: Kafka, *, restoring: bool) -> None:
    names = kafka.names
    topics = await _make_missing(kafka)
    events = topics[names.events]
    await write_meta(kafka, _Note(events.id, topics[names.ledger].id, len(events.leaders), restoring))


async def write_meta(kafka: Kafka, record: msgspec.Struct) -> None:
    key = uuid4().hex.encode()  # should the topic be compacted by mistake, it still takes the record and keeps it
    async with open_writer(kafka.settings) as writer:
        await writer.write({(kafka.names.meta, 0): [(key, msgspec.json.encode(record), ())]})


async def read_meta(kafka: Kafka, kind: type[T]) -> list[T]:
    """The meta topic's records of one kind."""
    found = []
    async for record in read_records(kafka, kafka.names.meta, 0, patience_s=0):
        with suppress(msgspec.DecodeError):
            found.append(msgspec.json.decode(record.value or b"", type=kind))
    return found


def _required(names: Names) -> dict[str, dict[str, str]]:
    return {
        names.events: {**_FOR_EVER, "message.timestamp.type": "LogAppendTime"},
        names.ledger: _FOR_EVER,
        names.meta: _FOR_EVER,
        names.positions: {**_SAFE, "cleanup.policy": "compact"},
    }


def _wanted(names: Names) -> dict[str, dict[str, str]]:
    return {
        **_required(names),
        names.positions: _SAFE | _COMPACTED,
        names.dead: _FOR_EVER,
        names.snapshots("scheduler"): _COMPACTED,
        names.snapshots("projector"): _COMPACTED,
    }


async def _make_missing(kafka: Kafka) -> dict[str, Topic]:
    wanted, events = _wanted(kafka.names), kafka.names.events
    for _ in range(100):
        topics = await kafka.describe(list(wanted))
        if len(topics) == len(wanted):
            return topics
        # The events topic comes first, so that the rest take its partition count whoever made it.
        missing = [name for name in wanted if name not in topics] if events in topics else [events]
        await _create(kafka, {name: wanted[name] for name in missing}, topics)
        await asyncio.sleep(0.05)
    raise UnavailableError("Kafka does not show the topics that it has made; check its brokers")


async def _create(kafka: Kafka, missing: Mapping[str, Mapping[str, str]], present: Mapping[str, Topic]) -> None:
    settings, names = kafka.settings, kafka.names
    first = present.get(names.events) or present.get(names.ledger)
    partitions = len(first.leaders) if first else settings.partitions
    replication = settings.replication or max(min(len(kafka.client.cluster.brokers()), 3), settings.min_isr or 1)
    shared = {"min.insync.replicas": str(settings.min_isr or replication // 2 + (replication != 2))}
    # With the broker's own time on every record, it never refuses one for a writer's wrong clock.
    shared |= {"max.message.bytes": str(_RECORD_BYTES), "message.timestamp.type": "LogAppendTime"}

    async def attempt(left_out: Collection[str]) -> list[str]:
        new = []
        for name, own in missing.items():
            config = [(key, value) for key, value in {**own, **shared}.items() if key not in left_out]
            new.append((name, 1 if name in (names.meta, names.dead) else partitions, replication, (), config))
        refusals = []
        for name, code, message in (await kafka.ask(CreateTopicsRequest(new, REQUEST_TIMEOUT_MS, False))).topic_errors:
            if code == errors.InvalidReplicationFactorError.errno:
                raise UnavailableError(
                    f"cannot make {name}: {message} Start more brokers, or lower FAIRLOG_REPLICATION"
                )
            if code in _REFUSALS:
                refusals.append(f"{name} ({message})")
            elif code != errors.TopicAlreadyExistsError.errno:
                raise_for(code, f"{name}: {message}")
        return refusals

    for count in range(len(_DISPENSABLE) + 1):
        if not (refusals := await kafka.retrying(partial(attempt, _DISPENSABLE[:count]))):
            return
    raise RefusedError(
        f"Kafka refuses to make {refusals[0]}; set FAIRLOG_PARTITIONS and FAIRLOG_REPLICATION as it demands, "
        "or have its administrator make the topics"
    )


async def unsafe_settings(kafka: Kafka) -> list[str]:
    """Each with the command that mends it."""
    required = _required(kafka.names)

    async def attempt() -> dict[str, dict[str, str]]:
        response = await kafka.ask(DescribeConfigsRequest([(TOPIC_RESOURCE, name, None) for name in required]))
        for code, _, _, name, _ in response.resources:
            if (code, name) != (errors.UnknownTopicOrPartitionError.errno, kafka.names.positions):  # it is made again
                raise_for(code, name)
        return {name: {entry[0]: entry[1] for entry in entries} for *_, name, entries in response.resources}

    problems = []
    for name, config in (await kafka.retrying(attempt)).items():
        if wrong := dict(_wrong_settings(config, required[name], kafka.settings.min_isr)):
            has = ", ".join(f"{key}={config[key]}" for key in wrong)
            cure = ",".join(f"{key}={value}" for key, value in wrong.items())
            problems.append(
                f"topic {name} could lose or reorder history, as it has {has}; run `kafka-configs.sh "
                f"--bootstrap-server {kafka.settings.kafka} --alter --topic {name} --add-config {cure}`"
            )
    return problems


def _wrong_settings(
    config: Mapping[str, str], required: Mapping[str, str], min_isr: int | None
) -> Iterator[tuple[str, str]]:
    yield from ((key, value) for key, value in required.items() if config.get(key, value) != value)
    for key, least in (("max.message.bytes", _RECORD_BYTES), ("min.insync.replicas", min_isr or 1)):
        if int(config.get(key, least)) < least:
            yield key, str(least)


def _check_partitions(names: Names, topics: Mapping[str, Topic], partitions: int) -> None:
    for name in (names.events, names.ledger, names.positions):
        if name in topics and (count := len(topics[name].leaders)) != partitions:
            cure = "delete it, and it is made again" if name == names.positions else REPAIR
            raise UnsafeTopicError(
                f"topic {name} has {count} partitions, but the log began with {partitions}, and pools cannot move "
                f"between partitions; {cure}"
            )


async def _read_notes(kafka: Kafka, topics: Mapping[str, Topic]) -> list[_Note]:
    if kafka.names.events not in topics or kafka.names.meta not in topics:
        return []
    return [note for note in await read_meta(kafka, _Note) if note.events == topics[kafka.names.events].id]
