"""Why a workload waits, and what would start it."""

from collections import Counter
from collections.abc import Iterator

from fairlog.cli.output import amounts, details, duration, printable, sections, table
from fairlog.explain.results import Explanation, Reason, Remedy, Spell
from fairlog.explain.words import listed


def explanation_text(found: Explanation, *, quick: bool) -> str:
    remedies = [line for number, each in enumerate(found.remedies, 1) for line in _remedy_lines(number, each)]
    if found.reasons and not remedies and not quick:
        remedies = ["no small change was found"]
    return sections(
        printable(found.summary),
        _facts(found, quick=quick),
        _section("Why", [line for reason in found.reasons for line in _reason_lines(reason)]),
        _section("Any one of these would start it", remedies),
        _section("Evictions", [printable(f"{each.time}  {each.message}") for each in found.evictions]),
        _section("Timeline", _timeline(found.timeline).splitlines()),
    )


def _facts(found: Explanation, *, quick: bool) -> str:
    start = None
    if found.outlook == "never":
        start = "never, unless something is changed"
    elif found.estimated_start:
        start = f"{found.estimated_start}, if nothing new arrives and all work runs to its time limit"
    elif found.outlook:
        start = "not yet" if quick else "not yet; the time limits of other work do not say when"
    return details(
        [
            ("ClusterQueue", found.cluster_queue),
            ("Place in line", found.place),
            ("Requests", amounts(found.requests)),
            ("Submitted", found.submitted),
            ("Start", start),
            ("As of", f"{found.time} (seq {found.seq})"),
        ]
    )


def _section(title: str, lines: list[str]) -> str:
    return "\n".join([f"{title}:", *(f"  {line}".rstrip() for line in lines)]) if lines else ""


def _reason_lines(reason: Reason) -> Iterator[str]:
    yield f"- {printable(reason.message)}"
    if setter := reason.setter:
        yield printable(f"  set{f' by {setter.actor}' if setter.actor else ''} at {setter.time} (seq {setter.seq})")
    if len(reason.held_by_queue) > 1:
        yield printable(
            f"  by ClusterQueue: {listed([f'{name} {held}' for name, held in reason.held_by_queue.items()])}"
        )
    if reason.holders:
        rows = [(h.workload, h.user, h.cluster_queue, h.state, amounts(h.holds), h.until) for h in reason.holders]
        headers = ("HELD BY", "USER", "CLUSTERQUEUE", "STATE", "HOLDS", "UNTIL")
        yield from (f"    {line}" for line in table(headers, rows).splitlines())
        if more := (reason.count or 0) - len(reason.holders):
            yield f"    and {more:,} more"


def _remedy_lines(number: int, remedy: Remedy) -> Iterator[str]:
    effects = [
        f"{verb} {listed(names)}"
        for verb, names in (("evicts", remedy.evicts), ("also starts", remedy.also_starts))
        if names
    ]
    yield printable(f"{number}. {remedy.summary}" + (f" (this {' and '.join(effects)})" if effects else ""))


def _timeline(spells: tuple[Spell, ...]) -> str:
    if not spells:
        return ""
    rows = [
        (each.start, each.seq, None if each.code == "ended" else _length(each.duration_ms), each.code, each.message)
        for each in spells
    ]
    totals: Counter[str] = Counter()
    for each in spells:
        if each.code != "ended":
            totals[each.code] += each.duration_ms
    in_all = ", ".join(f"{code} {_length(total_ms)}" for code, total_ms in totals.most_common())
    return table(("FROM", "SEQ", "FOR", "WHAT", "DETAIL"), rows) + (f"\nIn all: {in_all}" if in_all else "")


def _length(duration_ms: int) -> str:
    return duration(duration_ms // 1000)
