"""Keeping this machine's pods in step with its orders, and saying so in heartbeats."""

import asyncio
import os
import socket
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

import structlog

from fairlog.dispatch.orders import Order, Orders
from fairlog.errors import FairlogError, UnavailableError
from fairlog.executor.files import own_folder, remove_old_output
from fairlog.executor.launching import refuse_root_with_a_token
from fairlog.executor.link import Link, open_link
from fairlog.executor.node.accounts import Accounts
from fairlog.executor.node.cgroups import open_cgroups
from fairlog.executor.node.keeper import LEFTOVERS_GRACE_S, now_s
from fairlog.executor.node.lease import Lease
from fairlog.executor.node.machine import address_towards, survey_machine
from fairlog.executor.node.memory import Memory
from fairlog.executor.node.pods import Nursery
from fairlog.executor.node.share import LocalShare, Site
from fairlog.executor.run import eviction_words, kill_within_s
from fairlog.executor.shipping import Shipper
from fairlog.heartbeats.wire import Heartbeat, Meeting, NodeState, Peer, Receipt, Timing
from fairlog.remote.address import api_url
from fairlog.service.health import Health, Outage
from fairlog.service.tasks import until_one_ends
from fairlog.settings import home_folder
from fairlog_schemas.quantity import Resources

_HURRIED_BEAT_S = 0.25
logger = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class NodeOptions:
    node: str
    pool: str
    capacity: Resources
    labels: dict[str, str]
    address: str | None
    port: int | None
    users: Path | None
    cgroup: Path | None
    timeout_s: int
    keep_output_s: int


class NodeExecutor:
    def __init__(self, options: NodeOptions, site: Site, link: Link, health: Health, changed: asyncio.Event) -> None:
        self._options = options
        self._site = site
        self._link = link
        self._health = health
        self._changed = changed
        self._timing = Timing(options.timeout_s)
        self._memory = Memory(site.folder)
        self._lease = Lease(self._memory, self._timing, self._renew)
        self._orders: dict[str, Order] | None = None
        self._cleared: dict[str, Meeting] = {}
        self._has_been_heard = False
        found = (
            LocalShare.find_again(site, folder, is_same_boot=self._memory.is_same_boot)
            for folder in (site.folder / "orders").iterdir()
        )
        self._shares = {share.order.id: share for share in found if share}

    async def run(self, address: str) -> None:
        """Until it is cancelled or fails."""
        with closing(await self._lease.listen(address, self._options.port)):
            contact = Peer(address=address, port=self._memory.of.port, key=self._memory.of.key)
            pruning = remove_old_output(self._site.folder / "output", self._options.keep_output_s, self._site.shipper)
            await until_one_ends(
                self._send_heartbeats(contact), self._follow_orders(), self._lease.consult_peers(), pruning
            )

    async def _follow_orders(self) -> NoReturn:
        outage, known = Outage("the ledger", self._health), self._memory.of
        while True:
            after = max(known.seq - (self._orders is None), 0)  # so that the first answer does not wait for a change
            orders = await outage.ride_out(
                partial(self._link.orders, self._options.node, known.log, after), self._may_pass
            )
            if orders.log != known.log or orders.seq >= known.seq:
                self._take_orders(orders)

    def _take_orders(self, orders: Orders) -> None:
        self._memory.of.log, self._memory.of.seq = orders.log, orders.seq
        self._orders = {order.id: order for order in orders.items}
        for share in self._shares.values():
            if share.order.id not in self._orders:
                share.stop(0, "killed, as the attempt has been released")
        for order in orders.items:
            share = self._shares.get(order.id) or self._shares.setdefault(order.id, LocalShare(self._site, order))
            share.order = order
            if order.stop_within_s is not None:
                eviction = order.attempt.eviction
                share.stop(
                    kill_within_s(order.stop_within_s),
                    eviction_words(eviction) if eviction else "stopped, as it is moved",
                )
        self._advance()

    def _advance(self) -> None:
        """Do whatever has become possible."""
        if self._orders is None:
            return
        over = [share for share in self._shares.values() if share.has_ended and share.order.id not in self._orders]
        if over:
            self._memory.save()  # or, after a restart, older orders could bring one of them back
        for share in over:
            self._shares.pop(share.order.id).forget()
        shares = self._shares.values()
        for share in shares:
            meeting, lease = self._cleared.get(share.order.id), self._lease.for_new_pods()
            if share.state is None:
                share.prepare({device for each in shares for device in each.devices}, {each.port for each in shares})
            elif share.state == "ready" and share.order.attempt.has_started and lease and meeting:
                share.launch(meeting, lease)

    def _renew(self, lease: tuple[float, float]) -> None:
        for share in self._shares.values():
            share.renew(lease)

    async def _send_heartbeats(self, contact: Peer) -> NoReturn:
        outage, shipper = Outage("the dispatcher", self._health), self._site.shipper
        while True:
            self._advance()
            self._changed.clear()
            beat, sent_s = self._heartbeat(contact), now_s()
            try:
                receipt = await self._link.hear(beat, self._timing.lease_s / 3)
            except FairlogError as error:
                if not self._may_pass(error):
                    raise
                shipper.note_answer(is_stored=False)
                with suppress(TimeoutError):
                    await asyncio.wait_for(outage.wait(error), self._timing.beat_s)
                continue
            outage.over()
            shipper.note_answer(is_stored=receipt.took_output)
            self._take_receipt(receipt, sent_s)
            ready = {order for order, share in self._shares.items() if share.state == "ready"}
            is_awaiting = receipt.outcome == "heard" and not ready.issubset(receipt.cleared)  # other nodes
            await shipper.wait(self._changed, _HURRIED_BEAT_S if is_awaiting else self._timing.beat_s)

    def _heartbeat(self, contact: Peer) -> Heartbeat:
        options, known = self._options, self._memory.of
        state = NodeState(
            machine=known.machine,
            boot=known.boot,
            uptime_ms=int(now_s() * 1000),
            contact=contact,
            capacity=self._site.machine.capacity,
            labels=options.labels,
            peers=self._lease.declare_peers(),
            steady_s=self._lease.steady_s,
            shares=tuple(report for share in self._shares.values() if (report := share.report())),
        )
        return Heartbeat(
            name=options.node,
            host=socket.gethostname(),
            timeout_s=options.timeout_s,
            keep_output_s=options.keep_output_s,
            node=state,
            output=self._site.shipper.chunks(),
        )

    def _take_receipt(self, receipt: Receipt, sent_s: float) -> None:
        self._cleared = receipt.cleared
        for order in receipt.stop:
            if share := self._shares.get(order):
                share.stop(min(LEFTOVERS_GRACE_S, self._timing.grace_s), "stopped, as its gang has broken off")
        if self._lease.take(receipt, sent_s):
            self._changed.set()
        self._advance()
        if receipt.problem and receipt.problem != self._health.problems.get("node"):
            logger.warning(receipt.problem)
        self._health.problems.pop("node", None)
        if receipt.problem:
            self._health.problems["node"] = receipt.problem
        elif self._orders is not None and not self._has_been_heard:
            self._has_been_heard = True
            del self._health.problems["executor"]
            logger.info("ready", node=self._options.node, pool=self._options.pool, found=len(self._shares))

    def _may_pass(self, error: BaseException) -> bool:
        """A wrong token ends it at once, unless that would leave pods behind."""
        is_at_work = self._has_been_heard or bool(self._shares)
        return isinstance(error, UnavailableError) or (is_at_work and isinstance(error, FairlogError))


async def run_node_executor(options: NodeOptions, health: Health) -> None:
    """Until cancelled. Its pods then run on, for as long as their lease lasts."""
    health.problems["executor"] = "not registered yet"
    _beware_of_root(options)
    changed, accounts, machine = asyncio.Event(), Accounts(options.users), survey_machine(options.capacity)
    async with AsyncExitStack() as stack:
        taken = f"the executor of node {options.node} already runs here; stop it, or give this one another --node"
        folder = stack.enter_context(
            own_folder(home_folder(), Path("nodes", options.node, options.pool), "orders", taken)
        )
        link = await stack.enter_async_context(open_link(options.pool, through_api=api_url() is not None))
        address = options.address or await Outage("the network", health).ride_out(
            lambda: asyncio.to_thread(address_towards, link.host)
        )
        site = Site(
            node=options.node,
            folder=folder,
            machine=machine,
            accounts=accounts,
            cgroups=open_cgroups(options.cgroup),  # before it has a child, which would stay in the wrong cgroup
            nursery=stack.enter_context(closing(Nursery())),
            shipper=Shipper(),
            on_change=changed.set,
        )
        await NodeExecutor(options, site, link, health, changed).run(address)


def _beware_of_root(options: NodeOptions) -> None:
    if os.geteuid() or options.users:
        return
    cure = "give --users, or run this as an account that owns nothing else"
    if api_url():
        refuse_root_with_a_token(cure)
    logger.warning(f"commands run as root, for whoever can send events; {cure}")
