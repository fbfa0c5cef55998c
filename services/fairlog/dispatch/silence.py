"""When a silent node may be given up.

A node that is not heard cannot tell whether it is cut off, or whether nobody is heard. So it asks its peers, and its
pods run on only while enough of them vouch that they are not heard either. It is given up only if so many of those
peers have been heard, and have vouched for nobody, that too few were left to vouch. By then its pods have stopped.
"""

import hashlib
from collections.abc import Collection, Iterable

from fairlog.dispatch.gangs import Board
from fairlog.heartbeats.wire import MOST_PEERS, Timing


def vouchers_needed(peers: int) -> int:
    """With the node itself, they are a majority."""
    return max((peers + 1) // 2, 1)


def choose_peers(node: str, candidates: Iterable[str]) -> list[str]:
    """All others or, in a large pool, a choice that changes little when nodes come and go."""
    others = (name for name in candidates if name != node)
    return sorted(sorted(others, key=lambda name: hashlib.sha256(f"{node} {name}".encode()).digest())[:MOST_PEERS])


class Listener:
    """It counts silence by its own clock, and only while it can read the heartbeats. So an outage never counts."""

    def __init__(self) -> None:
        self._board: Board = {}
        self._news: dict[str, tuple[str, float]] = {}  # by node: its last stamp, and when that was first seen
        self._now_s = 0.0

    def listen(self, board: Board, now_s: float) -> None:
        self._board, self._now_s = board, now_s
        self._news = {
            node: known if (known := self._news.get(node)) and known[0] == record.stamp else (record.stamp, now_s)
            for node, record in board.items()
        }

    def silent_s(self, node: str) -> float:
        return self._now_s - self._news[node][1]

    def has_stopped_its_pods(self, node: str, peers: Collection[str], timing: Timing) -> bool:
        witnesses = sum(self._is_witness(peer, timing) for peer in peers)
        return self.silent_s(node) >= timing.timeout_s and len(peers) - witnesses < vouchers_needed(len(peers))

    def _is_witness(self, peer: str, timing: Timing) -> bool:
        """Whether it vouched for nobody from a timeout ago until a lease after that, and a little longer."""
        beat = record.beat if (record := self._board.get(peer)) else None
        if beat is None or beat.node is None:
            return False
        silent_s = self.silent_s(peer)
        return silent_s <= timing.timeout_s / 5 and silent_s + beat.node.steady_s >= timing.timeout_s
