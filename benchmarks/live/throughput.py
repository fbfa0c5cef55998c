"""How many events a second the stack sustains, and what a second scheduler adds."""

import gc
from collections import Counter, deque
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from statistics import fmean
from time import process_time

from benchmarks.live.stack import Meter, Servers, cores, on_servers, wait_for_decisions
from benchmarks.live.traffic import Keyed, churn, churn_in_turns, sender
from benchmarks.results import Options, Row, compared
from benchmarks.rig import SLICE, decide_in_slices
from fairlog.engine.pool import Pool

_POOLS = 64


def throughput(options: Options) -> list[Row]:
    """One pool, from the first send until Redis shows the last entry."""
    warm_up, count = options.scaled(5000), options.scaled(100_000)
    events = list(islice(churn(), warm_up + count))
    pool, engine_s = _engine_alone(events[:warm_up], events[warm_up:])
    with ProcessPoolExecutor(2) as both:
        beside_s = fmean(both.map(_engine_s, [events[:warm_up]] * 2, [events[warm_up:]] * 2))
    meter = on_servers(lambda servers: _whole_stack(servers, events[:warm_up], events[warm_up:], pool))
    rates = f"{count / engine_s:,.0f} → {count / meter.seconds:,.0f}"
    return [
        Row("Events a second: the engine alone → the whole stack", rates, engine_s / meter.seconds, at_least=0.5),
        Row(f"The whole stack: CPU seconds for {count:,} events", f"{meter}; the engine alone {engine_s:.1f}"),
        compared("The engine's CPU time: alone → beside a second one", engine_s, beside_s, at_most=None),
        compared(
            "CPU time: deciding those events → applying their entries",
            engine_s,
            _applying_s(events, warm_up),
            at_most=None,
        ),
    ]


def _engine_alone(warm_up: list[Keyed], events: list[Keyed]) -> tuple[Pool, float]:
    gc.set_threshold(50_000)  # as in the scheduler
    pool = Pool("default")
    for some in (warm_up, events):
        values, start_s = [value for _, value in some], process_time()
        deque(decide_in_slices(pool, values), 0)
    return pool, process_time() - start_s


def _engine_s(warm_up: list[Keyed], events: list[Keyed]) -> float:
    return _engine_alone(warm_up, events)[1]


def _applying_s(events: list[Keyed], warm_up: int) -> float:
    """What any reader of the ledger pays before it shows anything."""
    lines, reader = list(decide_in_slices(Pool("default"), [value for _, value in events])), Pool("default")
    for some in (lines[:warm_up], lines[warm_up:]):
        start_s = process_time()
        for start in range(0, len(some), SLICE):
            deque(reader.apply_each(some[start : start + SLICE]), 0)
    return process_time() - start_s


async def _whole_stack(servers: Servers, warm_up: list[Keyed], events: list[Keyed], expected: Pool) -> Meter:
    async with servers.system() as system, sender(system.settings) as send:
        scheduler, _ = await system.start("scheduler", "projector")
        await send(warm_up)
        await system.shown(len(warm_up))
        meter = Meter(system)
        await send(events)
        shown = await system.shown(expected.seq)
        meter.stop()
        await wait_for_decisions([scheduler], expected.seq)
    states = Counter("admitted" if each.attempt else "waiting" for each in expected.state.workloads.values())
    if any(shown.workloads[state] != states[state] for state in ("admitted", "waiting")):
        raise RuntimeError(f"Redis shows {shown.workloads}, but the engine alone ended with {states}")
    return meter


def scaling(options: Options) -> list[Row]:
    """Until the ledger holds every entry. No projector runs."""
    warm_up, count = options.scaled(15_000), options.scaled(80_000)
    events = list(islice(churn_in_turns((f"p{number}" for number in range(_POOLS)), live=200), warm_up + count))

    async def both(servers: Servers) -> list[Meter]:
        return [await _schedulers(servers, size, events[:warm_up], events[warm_up:]) for size in (1, 2)]

    one, two = on_servers(both)
    rates = f"{count / one.seconds:,.0f} → {count / two.seconds:,.0f}"
    rows = [Row(f"Events a second over {_POOLS} pools: one scheduler → two", rates, one.seconds / two.seconds)]
    if "kafka" in one.cpu_s:
        shares = (f"{meter.cpu_s['kafka'] / meter.seconds / cores():.0%}" for meter in (one, two))
        rows.append(Row("The broker's share of the cores: one scheduler → two", " → ".join(shares)))
    return [*rows, Row("One scheduler: CPU seconds", str(one)), Row("Two schedulers: CPU seconds", str(two))]


async def _schedulers(servers: Servers, size: int, warm_up: list[Keyed], events: list[Keyed]) -> Meter:
    async with servers.system() as system, sender(system.settings) as send:
        schedulers = await system.start(*["scheduler"] * size)
        await send(warm_up)
        await wait_for_decisions(schedulers, len(warm_up))
        meter = Meter(system)
        await send(events)
        await wait_for_decisions(schedulers, len(warm_up) + len(events))
        meter.stop()
    return meter
