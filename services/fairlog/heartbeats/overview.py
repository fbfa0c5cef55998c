"""A pool's executors, and the work that waits for one that is not there."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from fairlog.errors import FairlogError
from fairlog.heartbeats.roll import REPLY_TIMEOUT_S, Record, Records, Roll
from fairlog.heartbeats.wire import DEFAULT_EXECUTOR, TIMEOUT_LABEL, Timing
from fairlog.readmodel.connection import connect
from fairlog.readmodel.reader import CONFIG, MAX_PAGE_SIZE, NODES, Reader, WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader
from fairlog.readmodel.views import NodeView, PoolView, WorkloadState, WorkloadView
from fairlog.settings import Settings
from fairlog_schemas.events import PoolSet
from fairlog_schemas.times import parse_time

ExecutorState = Literal["up", "silent", "given_up", "off"]
_START_PATIENCE_S = 15
_BRIDGE = "kubernetes"  # it sends no heartbeats, and its pods may take long to start


class ExecutorView(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A node that is silent is `off` if it is cordoned and has no pods. `silent_s` is unknown if Redis has lost it."""

    pool: str
    name: str
    kind: Literal["node", "named"]
    state: ExecutorState
    host: str | None = None
    address: str | None = None
    silent_s: int | None = None
    pods: int | None = None


class Unserved(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Work that needs this `executor`, or the one on this `node`, which is not heard. `example` is one such."""

    pool: str
    executor: str
    node: str | None = None
    workloads: int
    example: str


class Executors(Struct, frozen=True):
    items: tuple[ExecutorView, ...] = ()
    unserved: tuple[Unserved, ...] = ()


async def all_executors(settings: Settings) -> Executors:
    found: list[Executors] = []
    with suppress(FairlogError):  # the view's state tells of that
        async with connect(settings, REPLY_TIMEOUT_S) as redis:
            reader = RedisReader(redis)
            for pool in (await reader.pools()).items:
                found.append(await read_executors(Roll(redis, settings, pool.name), reader, pool))
    return Executors(
        tuple(each for some in found for each in some.items), tuple(each for some in found for each in some.unserved)
    )


async def read_executors(roll: Roll, reader: Reader, pool: PoolView) -> Executors:
    records = await roll.read()
    nodes = (await reader.rows(pool.name, NODES)).items if pool.nodes else []
    found = [
        _node_view(pool.name, node, records.nodes.get(node.name, Record()))
        for node in nodes
        if TIMEOUT_LABEL in node.labels
    ]
    has_nodes_up = any(each.state == "up" for each in found)
    states: list[WorkloadState] = ["admitted"]
    if any(each.state != "up" for each in found) or not all(map(_is_heard, records.named.values())):
        states += ["running", "evicting"]
    if not has_nodes_up and not any(node.schedulable for node in nodes) and await _places_on_nodes(reader, pool.name):
        states.append("waiting")
    lacking: defaultdict[tuple[str, str | None], list[WorkloadView]] = defaultdict(list)
    if wanted := tuple(state for state in states if pool.workloads.get(state)):
        managed = {each.name for each in found}
        for view in (await reader.workloads(pool.name, WorkloadQuery(states=wanted, limit=MAX_PAGE_SIZE))).items:
            for node in _absentees(view, records, managed):
                lacking[view.executor or "", node].append(view)
    found += [
        ExecutorView(
            pool=pool.name,
            name=name,
            kind="named",
            state="up" if _is_heard(record) else "silent",
            host=record.beat.host if record.beat else None,
            silent_s=record.silent_s,
        )
        for name, record in records.named.items()
        if _is_heard(record) or (name, None) in lacking  # one that nothing needs may have been stopped for good
    ]
    unserved = (
        Unserved(pool=pool.name, executor=name, node=node, workloads=len(all_), example=_key(all_[0]))
        for (name, node), all_ in lacking.items()
    )
    return Executors(tuple(found), tuple(unserved))


def _absentees(view: WorkloadView, records: Records, managed: set[str]) -> list[str | None]:
    """The nodes whose executors it lacks. None stands for the executor that it names."""
    if view.executor in (None, _BRIDGE) or _is_heard(named := records.named.get(view.executor or "", Record())):
        return []
    if view.state == "waiting":
        return [None] * (view.executor == DEFAULT_EXECUTOR)
    is_overdue = view.state == "admitted" and time.time() - parse_time(view.admitted or "") / 1000 > _START_PATIENCE_S
    nodes = {node for each in view.assignments for node in each.nodes}
    if view.executor == DEFAULT_EXECUTOR and managed and nodes:
        absent = (node for node in sorted(nodes) if not _is_heard(records.nodes.get(node, Record())))
        return [node for node in absent if node in managed or is_overdue]
    return [None] * (is_overdue or named.beat is not None)  # an executor of your own making sends no heartbeats


def _is_heard(record: Record) -> bool:
    if record.beat is None or record.silent_s is None or record.is_given_up:
        return False
    return record.silent_s <= Timing(record.beat.timeout_s).lease_s / 2


def _node_view(pool: str, node: NodeView, record: Record) -> ExecutorView:
    beat = record.beat
    state: ExecutorState = "given_up" if record.is_given_up else "silent"
    if _is_heard(record):
        state = "up"
    elif node.cordoned and not node.workloads:
        state = "off"
    return ExecutorView(
        pool=pool,
        name=node.name,
        kind="node",
        state=state,
        host=beat.host if beat else None,
        address=beat.node.contact.address if beat and beat.node else None,
        silent_s=record.silent_s,
        pods=0 if record.is_given_up else sum(share.pods for share in record.shares if share.state == "running"),
    )


async def _places_on_nodes(reader: Reader, pool: str) -> bool:
    rows = (await reader.rows(pool, CONFIG, "pool")).items
    return any(isinstance(row.event, PoolSet) and row.event.nodes for row in rows)


def _key(view: WorkloadView) -> str:
    return f"{view.namespace}/{view.name}"


def executor_problems(executors: Executors) -> Iterator[str]:
    for each in executors.items:
        if each.state in ("silent", "given_up"):
            since = "" if each.silent_s is None else f" for {each.silent_s:,} s"
            if each.kind == "named":
                cure = f"start it again on {each.host}"
            else:
                cure = f"start `fairlog executor --node {each.name}` there, or cordon or delete the node"
            who = f"{'node' if each.kind == 'node' else 'executor'} {each.name} of pool {each.pool}"
            result = ", and its attempts are given up" * (each.state == "given_up")
            yield f"{who} has been silent{since}{result}; {cure}"


def executor_warnings(executors: Executors) -> Iterator[str]:
    for each in executors.unserved:
        more = f" and {each.workloads - 1:,} more wait" if each.workloads > 1 else " waits"
        whom = f"the executor of node {each.node}" if each.node else f"executor {each.executor}"
        yield f"in pool {each.pool}, {each.example}{more} for {whom}, which is not heard; start it"
