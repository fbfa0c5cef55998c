"""A model of a consumer group. A member learns of a rebalance some time after it has happened, or not at all."""

import asyncio

from fairlog.log.assignment import share_out
from fairlog.log.group import Group, Member

HEARTBEAT_S = 0.5
SESSION_TIMEOUT_S = 2.5


class Coordinator:
    def __init__(self, partitions, tally):
        self._partitions = range(partitions)
        self._tally = tally
        self._seen_s = {}
        self._shares = {}

    def heartbeat(self, member):
        now_s = self._seen_s[member] = asyncio.get_running_loop().time()
        self._seen_s = {name: seen_s for name, seen_s in self._seen_s.items() if now_s - seen_s < SESSION_TIMEOUT_S}
        if self._seen_s.keys() != self._shares.keys():
            self._tally["rebalances"] += 1
            self._shares = share_out(self._partitions, {name: self._shares.get(name, ()) for name in self._seen_s})
        return frozenset(self._shares[member])

    def leave(self, member):
        self._seen_s.pop(member, None)

    def describe(self):
        return Group(True, tuple(Member(name, "", tuple(share)) for name, share in self._shares.items()))
