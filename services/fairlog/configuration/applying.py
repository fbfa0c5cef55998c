"""Making plans against what the pools have now, and carrying them out."""

from collections.abc import Callable, Sequence
from typing import Protocol

from fairlog.configuration.current import read_current
from fairlog.configuration.older_rules import as_under_rules_1, differs_under_rules_1, losses_under_rules_1
from fairlog.configuration.plan import Plan, Step, make_plan, workloads_named
from fairlog.configuration.report import rejection_line, verdict_lines
from fairlog.configuration.signing import local_user, signed
from fairlog.formats.statements import Statement
from fairlog.readmodel.reader import Reader
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.ledger import Entry
from fairlog_schemas.records import Record

Say = Callable[[str], None]
Progress = Callable[[int], object]


class Sender(Protocol):
    async def publish_and_wait(self, records: Sequence[Record], progress: Progress | None = None) -> list[Entry]: ...


async def make_plans(reader: Reader, pools: dict[str, list[Statement]], *, prune: bool, now_ms: int = 0) -> list[Plan]:
    plans = []
    for pool, written in pools.items():
        configuration, live = await read_current(reader, pool, workloads_named(written))
        older = [each for each in written if differs_under_rules_1(each)]
        is_old = bool(older) and any((each.name, each.rules) == (pool, 1) for each in (await reader.pools()).items)
        statements = [*map(as_under_rules_1, written)] if is_old else written
        plans.append(make_plan(statements, configuration, live, prune=prune, now_ms=now_ms))
        for each in older if is_old else ():
            plans[-1].warnings += losses_under_rules_1(each)
    return plans


async def carry_out(publisher: Sender, plan: Plan, say: Say, complain: Say, progress: Progress) -> int:
    """The number of rejections. Work is not sent into a configuration that was rejected."""
    actor = local_user()  # an API that has identities puts the caller's in its place

    async def send(steps: list[Step]) -> int:
        rejections = 0
        entries = await publisher.publish_and_wait([signed(step.record, actor) for step in steps], progress)
        for step, entry in zip(steps, entries, strict=True):
            if rejection := next((each for each in entry.decisions if isinstance(each, Rejected)), None):
                complain(rejection_line(step, rejection))
                rejections += 1
            else:
                for line in verdict_lines(step, entry.seq, entry.decisions):
                    say(line)
        return rejections

    for sent, step in enumerate(plan.configuration):
        if await send([step]):
            complain(f"pool {plan.pool}: " + ("the remaining changes were not made" if sent else "nothing was changed"))
            return 1
    return await send(plan.work) if plan.work else 0
