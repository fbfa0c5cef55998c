"""A policy: the configuration in some files, each object with the last word that is said of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from dataclasses import replace as changed
from pathlib import Path

from msgspec.structs import replace

from fairlog.configuration.objects import KINDS, Key, key_of
from fairlog.engine.pool import RULES, Pool
from fairlog.errors import InputError
from fairlog.formats.amendments import Queues
from fairlog.formats.fields import Warn
from fairlog.formats.files import name_of_file, read_statements
from fairlog.formats.statements import Statement
from fairlog.simulate.setup import Setup, configuration_of
from fairlog_schemas import events as ev
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.records import Record

_ENDINGS = (".yaml", ".yml", ".json", ".jsonl")


@dataclass(frozen=True)
class Policy:
    """`strategy` overrides that of every ClusterQueue, and `rules` the version that a history had."""

    name: str
    statements: list[Statement] = field(default_factory=list)
    strategy: str | None = None
    rules: int | None = None

    def objects(
        self, settings: ev.PoolSet | None = None, today: Iterable[ev.ConfigEvent] = ()
    ) -> dict[Key, ev.ConfigEvent]:
        """In the order of creation. A format that cannot express all of a pool's `settings` keeps the others.

        Amendments apply to the policy's own queues, or else to those of `today`.
        """
        objects: dict[Key, ev.ConfigEvent] = {}
        queues = Queues(today)
        for statement in sorted(self.statements, key=lambda each: bool(each.amends)):
            event = queues.completed(statement).keeping(settings or ev.PoolSet()).event
            for inner in () if isinstance(event, Rejected) else ev.events_in(event):
                if isinstance(inner, ev.ConfigEvent):
                    objects[key_of(inner)] = self.overridden(
                        replace(inner, pool=None, id=None, actor=None, time=None, comment=None)
                    )
                    settings = inner if isinstance(inner, ev.PoolSet) else settings
        return dict(sorted(objects.items(), key=lambda item: KINDS.index(item[0].kind)))

    def of(self, events: Iterable[ev.ConfigEvent]) -> "Policy":
        """With these objects in place of its own."""
        return changed(self, statements=[Statement(Record(ev.DEFAULT_POOL, b"{}", e), self.name, 0) for e in events])

    def overridden(self, event: ev.ConfigEvent) -> ev.ConfigEvent:
        is_overridden = self.strategy is not None and isinstance(event, ev.ClusterQueueSet)
        return replace(event, strategy=self.strategy) if is_overridden else event

    def empty_pool(self, default_rules: int = RULES) -> Pool:
        return Pool(ev.DEFAULT_POOL, rules=self.rules or default_rules)

    def checked(self, events: Iterable[ev.ConfigEvent]) -> Setup:
        """What a pool makes of this configuration, or an InputError if the engine refuses it."""
        pool, batch = self.empty_pool(), ev.Batch(events=tuple(events))
        refusal = pool.decide(Record(pool.name, b"{}", batch), 0)[0].refusal
        if isinstance(refusal, Rejected):
            place, _, problem = refusal.message.partition("].")
            index = place.removeprefix("events[")
            where = batch.events[int(index)] if index.isdigit() else None
            said = f"{key_of(where)}: {problem}" if isinstance(where, ev.ConfigEvent) else refusal.message
            raise InputError(f"{self.name}: {said}")
        return Setup(configuration_of(pool))


def read_policy(path: str, pool: str | None, warn: Warn) -> Policy:
    """From a file, or from all in a folder. `pool` chooses where they configure several."""
    name, files = name_of_file(path), [Path(path)]
    if files[0].is_dir():
        files = sorted(file for file in files[0].iterdir() if file.suffix.lower() in _ENDINGS)
    pools: dict[str, list[Statement]] = {}
    has_work = False
    for statement in read_statements(files, pool=pool, warn=warn, live=False):
        if isinstance(event := statement.record.event, Rejected):
            raise InputError(f"{statement.place}: {event.message}")
        has_work |= any(isinstance(inner, ev.WorkloadEvent) for inner in ev.events_in(event))
        if any(isinstance(inner, ev.ConfigEvent) for inner in ev.events_in(event)):
            pools.setdefault(statement.record.pool, []).append(statement)
    if not pools:
        raise InputError(f"{name} holds no configuration; a policy is queues, quotas or nodes, as `apply` reads them")
    if has_work:
        warn(f"{name}: only its configuration is read, not its workloads")
    chosen = next(iter(pools)) if len(pools) == 1 else pool or ev.DEFAULT_POOL
    if chosen not in pools:
        raise InputError(f"{name} configures the pools {', '.join(sorted(pools))}; choose one with --pool")
    return Policy(name, pools[chosen])
