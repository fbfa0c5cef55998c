"""Follows a pool's ledger just closely enough to say whom each event and decision concerns."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from msgspec import Raw, Struct
from msgspec.structs import replace

from fairlog.audit.tree import Level, level_of
from fairlog.configuration.changes import limits_by_owner
from fairlog.configuration.objects import Objects, dependent_of, key_of, object_of
from fairlog_schemas import decisions as dc
from fairlog_schemas import events as ev
from fairlog_schemas.codec import decoder, encode
from fairlog_schemas.parts import PodSet, RunningPodSet

SubjectKind = Literal["workload", "queue", "node", "user", "group", "config"]
Subject = tuple[SubjectKind, str]
CONFIG: Subject = ("config", "")
_UPDATABLE = ("priority", "max_runtime_s", "active", "queue", "pod_sets")
KIND_OF_TYPE: dict[str, SubjectKind] = {
    "node": "node",
    "cohort": "queue",
    "cluster_queue": "queue",
    "local_queue": "queue",
}


class Touch(NamedTuple):
    """One event, or one of a batch's, with its object before and after. `level` is the queue that it changes."""

    type: str
    target: str
    actor: str | None
    subjects: set[Subject]
    before: ev.Event | None = None
    after: ev.Event | None = None
    identity: tuple[str, ...] = ()
    level: Level | None = None
    comment: str | None = None


@dataclass(slots=True)
class _Workload:
    key: str
    user: str
    groups: tuple[str, ...]
    fields: ev.WorkloadUpdated  # what an update may change, as it stands
    cluster_queue: str | None = None
    nodes: frozenset[str] = frozenset()

    def subjects(self) -> set[Subject]:
        queues = (
            self.cluster_queue,
            self.fields.queue,
            self.fields.queue and f"{self.fields.namespace}/{self.fields.queue}",
        )
        found: set[Subject] = {("workload", self.key), ("user", self.user)}
        found.update(("group", name) for name in self.groups)
        found.update(("queue", name) for name in queues if name)
        found.update(("node", name) for name in self.nodes)
        return found


class _SavedWorkload(Struct, array_like=True):
    uid: int
    key: str
    user: str
    groups: tuple[str, ...]
    cluster_queue: str | None
    nodes: list[str]
    has_its_name: bool
    updatable: tuple[int | None, int | None, bool | None, str | None]
    is_adopted: bool
    pod_sets: Raw


class _Saved(Struct):
    objects: list[ev.ConfigEvent]
    last_uid: int
    workloads: list[_SavedWorkload]


class Subjects:
    """Memory follows the live configuration and workloads."""

    def __init__(self) -> None:
        self._objects: Objects = {}
        self._last_uid = 0
        self._by_key: dict[str, _Workload] = {}
        self._by_uid: dict[int, _Workload] = {}

    def save(self) -> bytes:
        workloads = [self._saved(uid, workload) for uid, workload in self._by_uid.items()]
        return encode(_Saved(list(self._objects.values()), self._last_uid, workloads))

    @classmethod
    def restore(cls, data: bytes) -> Self:
        saved, subjects = decoder(_Saved).decode(data), cls()
        subjects._objects, subjects._last_uid = {key_of(each): each for each in saved.objects}, saved.last_uid
        pod_sets = {False: decoder(tuple[PodSet, ...]), True: decoder(tuple[RunningPodSet, ...])}
        for each in saved.workloads:
            namespace, _, name = each.key.partition("/")
            values = (*each.updatable, pod_sets[each.is_adopted].decode(each.pod_sets))  # type: ignore[attr-defined]
            fields = replace(
                ev.WorkloadUpdated(namespace=namespace, name=name), **dict(zip(_UPDATABLE, values, strict=True))
            )
            workload = _Workload(each.key, each.user, each.groups, fields, each.cluster_queue, frozenset(each.nodes))
            subjects._by_uid[each.uid] = workload
            if each.has_its_name:
                subjects._by_key[each.key] = workload
        return subjects

    def _saved(self, uid: int, workload: _Workload) -> _SavedWorkload:
        fields, key = workload.fields, workload.key
        whose = (uid, key, workload.user, workload.groups, workload.cluster_queue, sorted(workload.nodes))
        updatable = (fields.priority, fields.max_runtime_s, fields.active, fields.queue)
        is_adopted = any(isinstance(each, RunningPodSet) for each in fields.pod_sets or ())
        return _SavedWorkload(
            *whose, self._by_key.get(key) is workload, updatable, is_adopted, Raw(encode(fields.pod_sets))
        )

    def of_event(self, event: ev.AnyEvent, *, accepted: bool) -> Iterator[Touch]:
        for each in ev.events_in(event):
            if isinstance(each, ev.WorkloadEvent):
                touch = self._of_workload(each, accepted)
            elif isinstance(each, ev.ClockTicked):
                touch = Touch(ev.type_of(each), "", None, set())
            elif isinstance(each, ev.PoolUpgraded):
                touch = Touch(ev.type_of(each), f"rules {each.rules}", None, {CONFIG})
            elif isinstance(each, ev.LedgerRedacted):
                redacted: set[Subject] = {("workload", key) for key in each.workloads}
                touch = Touch(ev.type_of(each), ", ".join(each.workloads), None, {CONFIG, *redacted})
            else:
                touch = self._of_config(each, accepted)
            actor = each.actor or event.actor
            if actor and not isinstance(each, ev.ClockTicked) and touch.subjects:
                touch.subjects.add(("user", actor))
            yield touch._replace(actor=actor, comment=each.comment or event.comment)

    def of_decision(self, decision: dc.AnyDecision) -> set[Subject]:
        if isinstance(decision, dc.QueueCreated | dc.QueueRemoved):
            parent = decision.parent if isinstance(decision, dc.QueueCreated) else None
            return {CONFIG, ("queue", decision.name), ("queue", parent or decision.name)}
        if isinstance(decision, dc.WindowRemoved):
            self._objects.pop(key_of(ev.WindowDeleted(name=decision.name)), None)
            return {CONFIG}
        if isinstance(decision, dc.WorkloadDecision) and (workload := self._by_uid.get(decision.uid)):
            return self._of_workload_decision(workload, decision)
        return set()

    def _of_workload_decision(self, workload: _Workload, decision: dc.WorkloadDecision) -> set[Subject]:
        if (group := getattr(decision, "group", None)) and group not in workload.groups:  # `*`, or its application's
            workload.groups += (group,)
        workload.cluster_queue = getattr(decision, "cluster_queue", None) or workload.cluster_queue
        nodes = frozenset(node for each in getattr(decision, "pod_sets", ()) for node in each.nodes)
        found = workload.subjects()
        found.update(("node", name) for name in nodes.union(getattr(decision, "nodes", ())))
        if by := getattr(decision, "by", None):
            found.add(("workload", by))
        match decision:
            case dc.Admitted() | dc.Moved() | dc.QuotaReserved():
                workload.nodes = nodes
            case dc.Released() | dc.QuotaReleased():
                workload.nodes = frozenset()
            case dc.Ended():
                del self._by_uid[decision.uid]
                if self._by_key.get(workload.key) is workload:
                    del self._by_key[workload.key]
        return found

    def _of_workload(self, event: ev.WorkloadEvent, accepted: bool) -> Touch:
        key = f"{event.namespace}/{event.name}"
        workload, before, after = self._by_key.get(key), None, event
        if isinstance(event, ev.WorkloadSubmitted | ev.WorkloadAdopted):
            workload = self._arrival(key, event)
            if accepted:
                self._last_uid += 1
                self._by_key[key] = self._by_uid[self._last_uid] = workload
        found = workload.subjects() if workload else set()
        if workload and isinstance(event, ev.WorkloadUpdated):
            given = {name: value for name in _UPDATABLE if (value := getattr(event, name)) is not None}
            before = workload.fields
            after = updated = replace(before, **given)
            if accepted:
                workload.fields = updated
                found |= workload.subjects()
        found.add(("workload", key))
        return Touch(ev.type_of(event), key, None, found, before, after, ("namespace", "name"))

    def _arrival(self, key: str, event: ev.WorkloadSubmitted | ev.WorkloadAdopted) -> _Workload:
        named = self._objects.get(key_of(ev.PriorityClassDeleted(name=event.priority_class or "")))
        fields = ev.WorkloadUpdated(
            namespace=event.namespace,
            name=event.name,
            priority=named.value if isinstance(named, ev.PriorityClassSet) else event.priority,
            max_runtime_s=event.max_runtime_s,
            active=True,
            queue=event.queue,
            pod_sets=event.pod_sets,
        )
        return _Workload(key, event.user or "", event.groups, fields)

    def _of_config(self, event: ev.ConfigEvent, accepted: bool) -> Touch:
        key, after = key_of(event), object_of(event)
        before = self._objects.get(key)
        is_deletion = isinstance(event, key.kind.deleted_by)
        if accepted and after is not None:
            self._objects[key] = after
        elif accepted:
            self._objects.pop(key, None)
            if is_deletion and (dependent := dependent_of(key)):
                self._objects.pop(dependent, None)
        is_news = before != after or not accepted or is_deletion  # an inventory feed repeats itself all day
        found = {CONFIG, *_named_in(event), *_named_in(before), *_limited_anew(before, after)} if is_news else set()
        target = "/".join(filter(None, key.identity))
        if isinstance(event, ev.PoolSet | ev.PoolDeleted):
            before, after = before or ev.PoolSet(), after or ev.PoolSet()
        return Touch(
            ev.type_of(event),
            target,
            None,
            found,
            before,
            after,
            key.kind.identity,
            level_of(event) if is_news else None,
        )


def _named_in(event: ev.ConfigEvent | None) -> Iterator[Subject]:
    if event is None:
        return
    name = getattr(event, "name", "")
    if kind := KIND_OF_TYPE.get(ev.type_of(event).partition(".")[0]):
        yield kind, name
    if isinstance(event, ev.LocalQueueSet | ev.LocalQueueDeleted):
        yield "queue", f"{event.namespace}/{name}"
    for field in ("cohort", "parent", "cluster_queue"):
        if queue := getattr(event, field, None):
            yield "queue", queue


def _limited_anew(before: ev.ConfigEvent | None, after: ev.ConfigEvent | None) -> Iterator[Subject]:
    """The users and groups whose own limits differ."""
    old, new = limits_by_owner(before), limits_by_owner(after)
    for kind, name in old.keys() | new.keys():
        if old.get((kind, name)) != new.get((kind, name)):
            yield ("user" if kind == "user" else "group"), name
