"""Which waiting work a limit or a budget keeps out of line. That changes with what other workloads hold."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from fairlog.engine.queries import EVERYONE, Changes, Owner, State, Workload, is_at_a_limit
from fairlog_schemas import events as ev

_OF_NO_ACCOUNT = (ev.NodeSet, ev.NodeDeleted, ev.NodeCordoned, ev.NodeUncordoned, ev.WindowSet, ev.WindowDeleted)


def is_held_back(state: State, workload: Workload) -> bool:
    return workload.queued_in is not None and is_at_a_limit(state, workload, workload.queued_in)


class _Alike:
    """Waiting workloads that limits and budgets treat alike."""

    __slots__ = ("is_held", "key", "members", "owners")

    def __init__(self, key: Hashable, first: Workload, is_held: bool) -> None:
        self.key = key
        self.is_held = is_held
        self.members: dict[int, Workload] = {}
        groups = (*first.groups, EVERYONE) if first.groups or first.application else ()
        self.owners: set[Owner] = {("user", first.user), *(("group", group) for group in groups)}


class HeldBack:
    """It asks once for all that are alike, and only when their owners' usage or a budget may have changed."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._has_begun = False
        self._groups: dict[Hashable, _Alike] = {}
        self._by_uid: dict[int, _Alike] = {}
        self._by_owner: defaultdict[Owner, set[_Alike]] = defaultdict(set)

    def turned(self, changes: Changes) -> list[Workload]:
        """Those that have left their line or come back to it, although they have not changed themselves."""
        state = self._state
        if not (state.catalog.limits or state.budgets.by_name or self._groups):
            return []
        is_reshaped = not self._has_begun or any(not isinstance(event, _OF_NO_ACCOUNT) for event in changes.config)
        self._has_begun = True
        for uid in changes.workloads:
            self._remove(uid)
        doubtful: Iterable[_Alike] = self._groups.values()
        if not is_reshaped and not state.budgets.by_name:
            doubtful = {alike for owner in changes.owners for alike in self._by_owner.get(owner, ())}
        turned: list[Workload] = []
        for alike in doubtful:
            if alike.is_held != (is_held := is_held_back(state, next(iter(alike.members.values())))):
                alike.is_held = is_held
                turned += alike.members.values()
        for workload in (state.by_uid if is_reshaped else changes.workloads).values():
            if workload.uid not in self._by_uid and self._add(workload):
                turned.append(workload)
        return turned

    def _add(self, workload: Workload) -> bool:
        """Whether it is held."""
        queue = workload.queued_in
        if queue is None or not (queue.limited_path or self._state.budgets.by_name):
            return False
        owner = workload.user, workload.groups, workload.account, workload.application
        key = queue, owner, workload.shape.key, workload.max_runtime_s, workload.claim and workload.uid
        if (alike := self._groups.get(key)) is None:
            alike = self._groups[key] = _Alike(key, workload, is_held_back(self._state, workload))
            for each in alike.owners:
                self._by_owner[each].add(alike)
        alike.members[workload.uid], self._by_uid[workload.uid] = workload, alike
        return alike.is_held

    def _remove(self, uid: int) -> None:
        if alike := self._by_uid.pop(uid, None):
            del alike.members[uid]
            if not alike.members:
                del self._groups[alike.key]
                for owner in alike.owners:
                    self._by_owner[owner].discard(alike)
                    if not self._by_owner[owner]:
                        del self._by_owner[owner]
