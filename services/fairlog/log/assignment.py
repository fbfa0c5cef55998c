"""Which member gets which partition: even shares, and as few moves as that allows, since each costs a restore."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from fairlog.log.internals import (
    AbstractPartitionAssignor,
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)


def share_out(partitions: Collection[int], held: Mapping[str, Collection[int]]) -> dict[str, list[int]]:
    """`held` is what each member says that it has. After a pause, two may claim one partition."""
    free = set(partitions)
    each, larger = divmod(len(free), len(held))
    members = sorted(held, key=lambda member: (-len(held[member]), member))
    sizes = {member: each + (place < larger) for place, member in enumerate(members)}
    shares = {}
    for member in members:
        shares[member] = sorted(free.intersection(held[member]))[: sizes[member]]
        free.difference_update(shares[member])
    for member in members:
        shares[member] += sorted(free)[: sizes[member] - len(shares[member])]
        free.difference_update(shares[member])
    return shares


def sticky_assignor(held: Callable[[], Collection[int]]) -> type:
    """aiokafka's own sticky assignor keeps its state in its class, so a process could be only one member."""

    class Assignor(AbstractPartitionAssignor):  # type: ignore[misc]
        name = "fairlog-sticky"

        @classmethod
        def metadata(cls, topics: Iterable[str]) -> Any:
            return ConsumerProtocolMemberMetadata(0, list(topics), json.dumps(sorted(held())).encode())

        @classmethod
        def assign(cls, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
            topic = next(iter(members.values())).subscription[0]
            claims = {member: json.loads(said.user_data) for member, said in members.items()}
            shares = share_out(cluster.partitions_for_topic(topic) or (), claims)
            return {member: ConsumerProtocolMemberAssignment(0, [(topic, shares[member])], b"") for member in members}

        @classmethod
        def on_assignment(cls, assignment: Any) -> None:
            """The listener is told too."""

    return Assignor
