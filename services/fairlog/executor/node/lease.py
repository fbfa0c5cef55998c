"""The right to run pods, which a heartbeat renews or, while nobody is heard, the word of peers.

`dispatch.silence` has the other half of the rule.
"""

import asyncio
import hmac
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NoReturn

import structlog

from fairlog.dispatch.silence import vouchers_needed
from fairlog.errors import FairlogError
from fairlog.executor.node.keeper import now_s
from fairlog.executor.node.memory import Memory
from fairlog.heartbeats.wire import Peer, Receipt, Timing

_VOUCH, _HEARD = b"unheard\n", b"heard\n"
_BEATS_MISSED = 2
logger = structlog.get_logger()


class Lease:
    """`on_renewal` is given the times at which pods get SIGTERM and SIGKILL, unless it is called again."""

    def __init__(self, memory: Memory, timing: Timing, on_renewal: Callable[[tuple[float, float]], object]) -> None:
        self._memory = memory
        self._timing = timing
        self._on_renewal = on_renewal
        self._heard_s: float | None = None  # when the last heartbeat that was heard was sent
        self._began_s = now_s()
        self._peers = memory.of.juries[-1] if memory.of.juries else ()
        self._tried: dict[str, Peer] = {}

    @property
    def steady_s(self) -> float:
        return now_s() - self._memory.of.vouched_s

    def for_new_pods(self) -> tuple[float, float] | None:
        """Only a heartbeat gives it, as only its answer tells whether the node has been given up."""
        is_fresh = self._heard_s is not None and now_s() - self._heard_s < self._timing.lease_s / 2
        return self._from(self._heard_s) if self._heard_s is not None and is_fresh else None

    def declare_peers(self) -> tuple[str, ...]:
        """For a heartbeat that is about to be sent, and may be stored even if no answer comes."""
        if self._peers not in self._memory.of.juries:
            self._memory.of.juries.append(self._peers)
            self._memory.save()
        return self._peers

    def take(self, receipt: Receipt, sent_s: float) -> bool:
        """Whether there are other peers to declare."""
        known, declared = self._memory.of, self._peers
        if receipt.outcome == "heard":
            self._heard_s, self._peers = sent_s, tuple(receipt.peers)
            contacts = {name: known.contacts[name] for name in declared} | receipt.peers
            if (known.juries, known.contacts) != ([declared], contacts):
                known.juries, known.contacts = [declared], contacts
                self._memory.save()
        if receipt.outcome == "heard" or (receipt.outcome == "unstored" and not any(known.juries)):
            self._on_renewal(self._from(sent_s))  # nobody is given up while Redis is away
        return declared != self._peers

    async def listen(self, address: str, port: int | None) -> asyncio.Server:
        """At the same port as before if it can, since peers that are not heard cannot learn of another."""
        known, problem = self._memory.of, ""
        for wanted in [port] if port else [known.port, 0]:
            try:
                server = await asyncio.start_server(self._answer, address, wanted, limit=1024)
                if not wanted and len(server.sockets) > 1:  # each of a name's addresses has got a port of its own
                    wanted = server.sockets[0].getsockname()[1]
                    server.close()
                    server = await asyncio.start_server(self._answer, address, wanted, limit=1024)
            except OSError as error:
                problem = error.strerror or str(error)
            else:
                known.port = server.sockets[0].getsockname()[1]
                self._memory.save()
                return server
        raise FairlogError(f"cannot listen at {address} ({problem}); give another --address or --port")

    async def consult_peers(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._timing.beat_s)
            asked_s, known = now_s(), self._memory.of
            if not self._is_unheard():
                await self._try_new_peers()
                continue
            juries, contacts = list(known.juries), dict(known.contacts)
            answers = dict(zip(contacts, await asyncio.gather(*map(self._ask, contacts.values())), strict=True))
            counts = [sum(answers.get(name) == _VOUCH for name in jury) - vouchers_needed(len(jury)) for jury in juries]
            if juries == known.juries and min(counts, default=-1) >= 0:
                self._on_renewal(self._from(asked_s))

    def _from(self, start_s: float) -> tuple[float, float]:
        lapse_s = start_s + self._timing.lease_s
        return lapse_s, lapse_s + self._timing.grace_s

    def _is_unheard(self) -> bool:
        return now_s() - (self._heard_s or self._began_s) > _BEATS_MISSED * self._timing.beat_s

    async def _try_new_peers(self) -> None:
        """A firewall would otherwise show only in an outage."""
        new = {name: peer for name, peer in self._memory.of.contacts.items() if self._tried.get(name) != peer}
        self._tried |= new
        for (name, peer), answer in zip(new.items(), await asyncio.gather(*map(self._ask, new.values())), strict=True):
            if answer is None:
                cure = "an outage of the API may stop the pods here, so check its --address and the firewall"
                logger.warning(f"a peer cannot be reached; {cure}", node=name, address=peer.address, port=peer.port)

    async def _ask(self, peer: Peer) -> bytes | None:
        with suppress(OSError, ValueError):
            async with asyncio.timeout(self._timing.beat_s):
                reader, writer = await asyncio.open_connection(peer.address, peer.port, limit=1024)
                with closing(writer):
                    writer.write(f"{peer.key}\n".encode())
                    return await reader.readline() or None
        return None

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError):
            async with asyncio.timeout(self._timing.beat_s):
                if hmac.compare_digest((await reader.readline()).strip(), self._memory.of.key.encode()):
                    if is_unheard := self._is_unheard():
                        self._memory.of.vouched_s = now_s()
                    writer.write(_VOUCH if is_unheard and self._memory.save() else _HEARD)
