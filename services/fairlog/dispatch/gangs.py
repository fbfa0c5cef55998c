"""From the nodes' shares of an order to what holds for all of it: it starts as one, and it ends as one."""

from collections.abc import Mapping

from fairlog.dispatch.orders import Order
from fairlog.heartbeats.roll import Record
from fairlog.heartbeats.wire import Meeting, Share
from fairlog_schemas.events import WorkloadReport

Board = Mapping[str, Record]  # by node
_NOTHING_KNOWN = Record()


class Gang:
    """A single pod is a gang too."""

    def __init__(self, order: Order, board: Board) -> None:
        self._order = order
        self._board = board
        self._shares = [self._share_on(node) for node in order.nodes]

    @property
    def is_broken(self) -> bool:
        return any(share and share.has_ended and share.state != "succeeded" for share in self._shares)

    def meeting(self) -> Meeting | None:
        """None until it may start: every node is ready, and nothing runs any more of what the workload ran before."""
        first = self._shares[0]
        if not (first and first.port and all(self._shares)) or self.is_broken or self._order.attempt.eviction:
            return None
        beat = self._board[self._order.nodes[0]].beat
        return (
            Meeting(beat.node.contact.address, first.port) if beat and beat.node and not self._has_remains() else None
        )

    def last_report(self) -> WorkloadReport | None:
        """None while any pod may still run."""
        attempt, ended = self._order.attempt, [share for share in self._shares if share and share.has_ended]
        if len(ended) < len(self._shares):
            return None
        first_with = {share.state: share for share in reversed(ended)}
        if first_with.keys() == {"succeeded"}:
            return attempt.finished()
        # Pods fail when others of their gang are stopped or lost, so that is no fault of the command.
        if attempt.eviction and first_with.keys() != {"failed"}:
            return attempt.released()
        if "lost" not in first_with and (failed := first_with.get("failed")):
            return attempt.finished("failed", failed.reason)
        return attempt.lost(first_with.get("lost", ended[0]).reason or "its pods were stopped")

    def _share_on(self, node: str) -> Share | None:
        order, record = self._order, self._board.get(node, _NOTHING_KNOWN)
        share = next((share for share in record.shares if share.order == order.id), None)
        if record.has_given_up(order.id) and not (share and share.has_ended and share.state != "stopped"):
            return Share(order=order.id, uid=order.attempt.uid, pods=0, state="lost", reason=f"node {node} fell silent")
        return share

    def _has_remains(self) -> bool:
        """The ledger releases an evicted attempt when its grace is over, even if its node has not heard of that."""
        return any(
            share.uid == self._order.attempt.uid and share.order != self._order.id and not share.has_ended
            for record in self._board.values()
            if not record.is_given_up
            for share in record.shares
        )
