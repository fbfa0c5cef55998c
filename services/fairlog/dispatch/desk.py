"""One pool's nodes: answering their heartbeats, and dealing with their silence."""

import asyncio
import time
from contextlib import suppress
from typing import NoReturn

import structlog
from msgspec.structs import replace

from fairlog.client.attempts import claim_id
from fairlog.dispatch.gangs import Board, Gang
from fairlog.dispatch.orders import Order, OrderBook, nodes_start_id
from fairlog.dispatch.outbox import Outbox
from fairlog.dispatch.silence import Listener, choose_peers
from fairlog.errors import UnavailableError
from fairlog.heartbeats.roll import Record, Roll
from fairlog.heartbeats.wire import (
    DEFAULT_TIMEOUT_S,
    NAME_LABEL,
    TIMEOUT_LABEL,
    Heartbeat,
    NodeState,
    Peer,
    Receipt,
    Timing,
)
from fairlog_schemas.events import Batch, NodeSet, WorkloadReport

_ACTOR = "dispatcher"
_LISTEN_EVERY_S = 0.5
_LONGEST_DEAFNESS_S = 5  # a listener that has been held up for longer begins anew
logger = structlog.get_logger()


class Desk:
    def __init__(self, pool: str, roll: Roll, outbox: Outbox) -> None:
        self.book = OrderBook()
        self._pool = pool
        self._roll = roll
        self._outbox = outbox
        self._recent: Board | None = None

    async def own_part(self, name: str, node: NodeState) -> NodeState:
        """Less the pods that never were this node's, with which it could hold up other nodes' work."""
        own = {(order.id, order.attempt.uid) for order in self.book.on_node(name).values()}
        if all(share.has_ended or (share.order, share.uid) in own for share in node.shares):
            return node
        own.update((share.order, share.uid) for share in (await self._roll.last_of(name)).shares if not share.has_ended)
        return replace(
            node, shares=tuple(each for each in node.shares if each.has_ended or (each.order, each.uid) in own)
        )

    async def answer(self, beat: Heartbeat, node: NodeState, record: Record) -> Receipt:
        """`record` is the heartbeat as it has been stored."""
        orders = self._orders_in(beat.name, node)
        board: Board = {beat.name: record}
        is_first = beat.name not in (self._recent or {})
        if is_first or any(_concerns_others(order, state) for order, state in orders):
            board = self._recent = self._with_the_unheard((await self._roll.read()).nodes)
        cleared, stop = {}, []
        for order, state in orders:
            gang = Gang(order, board)
            self._report_end(order, gang)
            if gang.is_broken and state in ("ready", "running"):
                stop.append(order.id)
            elif state == "ready" and (meeting := gang.meeting()) and not self._may_hide_remains(order, board):
                cleared[order.id] = meeting
                self._claim(order)
        problem = self._register(beat, node)
        return Receipt(
            outcome="heard", problem=problem, peers=self._peers(beat.name), cleared=cleared, stop=tuple(stop)
        )

    def note_unstored(self, beat: Heartbeat, node: NodeState) -> None:
        """Without Redis nothing may start, but what has ended on one node alone can be reported."""
        for order, _ in self._orders_in(beat.name, node):
            self._report_end(order, Gang(order, {beat.name: Record(beat)}))

    async def listen(self) -> NoReturn:
        listener, heard_s = Listener(), time.monotonic()
        while True:
            try:
                records = await self._roll.read(only_if_writable=True)
                board = self._recent = self._with_the_unheard(records.nodes)
                if time.monotonic() - heard_s > _LONGEST_DEAFNESS_S:
                    listener = Listener()
                listener.listen(board, heard_s := time.monotonic())
                for name in board:
                    await self._judge(name, board, listener)
            except UnavailableError:
                listener = Listener()
            await asyncio.sleep(_LISTEN_EVERY_S)

    def _orders_in(self, name: str, node: NodeState) -> list[tuple[Order, str]]:
        """Only what the ledger has on a node can be reported on by it."""
        orders = self.book.on_node(name)
        return [(orders[share.order], share.state) for share in node.shares if share.order in orders]

    def _has_nodes(self) -> bool:
        return self.book.pool is not None and self.book.pool.state.catalog.has_nodes

    def _specs(self) -> dict[str, NodeSet]:
        return self.book.pool.state.catalog.nodes if self.book.pool else {}

    def _with_the_unheard(self, records: dict[str, Record]) -> dict[str, Record]:
        """Redis may have lost its data."""
        return {name: Record() for name, spec in self._specs().items() if TIMEOUT_LABEL in spec.labels} | records

    def _may_hide_remains(self, order: Order, board: Board) -> bool:
        """A node whose heartbeat Redis has lost may still run what the workload ran before."""
        specs = self._specs()
        unheard = (name for name, record in board.items() if record.beat is None and not record.is_given_up)
        return _may_have_run(order) and any(name in specs and specs[name].schedulable for name in unheard)

    def _peers(self, name: str) -> dict[str, Peer]:
        contacts = {
            other: record.beat.node.contact
            for other, record in (self._recent or {}).items()
            if record.beat and record.beat.node and not record.is_given_up
        }
        return {other: contacts[other] for other in choose_peers(name, contacts)}

    def _claim(self, order: Order) -> None:
        if not order.attempt.has_started:
            anyones, ours = claim_id(order.attempt), nodes_start_id(order.attempt)
            started = replace(order.attempt.started(), pool=None, id=ours)
            self._outbox.put(anyones, Batch(pool=self._pool, id=anyones, actor=_ACTOR, events=(started,)))

    def _report_end(self, order: Order, gang: Gang) -> None:
        report: WorkloadReport | None = gang.last_report()
        if report:
            event_id = f"{report.__struct_config__.tag}.{order.id}"
            self._outbox.put(event_id, replace(report, id=event_id, actor=_ACTOR))

    def _register(self, beat: Heartbeat, node: NodeState) -> str | None:
        """The taints, the other labels and what is `occupied` are an administrator's, and stay."""
        if self.book.pool is None:
            return None
        if not self._has_nodes():
            return f"pool {self._pool} has no nodes; check --pool, or apply {{type: pool.set, nodes: true}}"
        known = self._specs().get(beat.name) or NodeSet(name=beat.name)
        labels = known.labels | node.labels | {NAME_LABEL: beat.name, TIMEOUT_LABEL: str(beat.timeout_s)}
        self._set_node(known, replace(known, capacity=node.capacity, labels=labels, schedulable=True))
        return None

    def _set_node(self, known: NodeSet, wanted: NodeSet) -> None:
        subject = self._pool, known.name
        if wanted == known or not self._has_nodes():
            self._outbox.settle(subject)
        else:
            self._outbox.put(subject, replace(wanted, pool=self._pool, actor=_ACTOR, id=None, time=None, comment=None))

    async def _judge(self, name: str, board: dict[str, Record], listener: Listener) -> None:
        record, spec = board[name], self._specs().get(name)
        timing = Timing(record.beat.timeout_s if record.beat else _timeout_of(spec))
        if self.book.pool is None or listener.silent_s(name) < timing.lease_s:
            return
        if spec is None:  # an administrator has deleted it, and so answers for its being off
            if listener.silent_s(name) >= timing.timeout_s:
                await self._roll.forget(name, record)
            return
        self._set_node(spec, replace(spec, schedulable=False))
        if record.is_given_up or listener.has_stopped_its_pods(name, self._peers_of(name, board), timing):
            await self._give_up(name, board)

    def _peers_of(self, name: str, board: Board) -> list[str]:
        if (beat := board[name].beat) and beat.node:
            return list(beat.node.peers)
        specs = self._specs()
        return choose_peers(
            name, (each for each in board if board[each].beat or (each in specs and specs[each].schedulable))
        )

    async def _give_up(self, name: str, board: dict[str, Record]) -> None:
        """The mark comes first: once it is stored, the node will never start these orders, even if it is back."""
        record, orders = board[name], dict(self.book.on_node(name))
        marked = set(record.mark.orders if record.mark and record.is_given_up else ())
        if not record.is_given_up or not marked.issuperset(orders):
            if (changed := await self._roll.give_up(name, record, marked.union(orders))) is None:
                return
            board[name] = changed
            logger.warning("a silent node is given up", pool=self._pool, node=name, attempts=len(orders))
        for order in orders.values():
            self._report_end(order, Gang(order, board))


def _may_have_run(order: Order) -> bool:
    """As an earlier attempt, or on other nodes before it was moved."""
    return order.attempt.number > 1 or order.attempt.has_started


def _concerns_others(order: Order, state: str) -> bool:
    return len(order.nodes) > 1 or (state == "ready" and _may_have_run(order))


def _timeout_of(spec: NodeSet | None) -> int:
    with suppress(ValueError):
        return int(spec.labels.get(TIMEOUT_LABEL, "") if spec else "")
    return DEFAULT_TIMEOUT_S
