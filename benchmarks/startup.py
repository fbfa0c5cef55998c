"""How long a command takes, against an interpreter that does nothing."""

import subprocess
import sys
import time
from itertools import islice
from statistics import median

from benchmarks.live.stack import Servers, System, on_servers
from benchmarks.live.traffic import churn, sender
from benchmarks.results import Options, Row, compared, duration
from fairlog.readmodel.reader import WorkloadQuery
from fairlog.readmodel.redis_reader import RedisReader

_EVENTS = 60
_LIBRARIES = "click, msgspec, redis-py and tabulate"
# `fairlog.cli` only tunes the garbage collector, so that a library alone is imported as cheaply as in a command.
_IMPORT = "import fairlog.cli, "
# The interpreter's arguments, and something that the command must print.
_COMMANDS = {
    "bare": (["-c", "pass"], ""),
    "click": (["-c", _IMPORT + "click"], ""),
    "help": (["-m", "fairlog", "--help"], "explain"),
    "redis": (["-c", _IMPORT + "redis"], ""),
    "libraries": (["-c", _IMPORT + "click, msgspec, redis, tabulate"], ""),
    "get": (["-m", "fairlog", "get", "workloads"], "admitted"),
}


def startup(options: Options) -> list[Row]:
    took_s, trip_s = on_servers(lambda servers: _measure(servers, options.scaled(11)))
    bare_s = took_s["bare"]
    work = f"`python -c pass` and a round trip of {duration(trip_s)} → `fairlog get workloads`"
    return [
        compared("`python -c pass` → `fairlog --help`", bare_s, took_s["help"], at_most=5),
        compared("Importing click alone → `fairlog --help`", took_s["click"], took_s["help"], at_most=None),
        compared(work, bare_s + trip_s, took_s["get"], at_most=5),
        compared("`python -c pass` → importing redis-py alone", bare_s, took_s["redis"], at_most=None),
        compared(f"`python -c pass` → importing {_LIBRARIES} alone", bare_s, took_s["libraries"], at_most=None),
        compared("Importing those four alone → `fairlog get`", took_s["libraries"], took_s["get"], at_most=None),
    ]


async def _measure(servers: Servers, rounds: int) -> tuple[dict[str, float], float]:
    async with servers.system() as system, sender(system.settings) as send:
        scheduler, _ = await system.start("scheduler", "projector")
        await send(islice(churn(), _EVENTS))
        await system.shown(_EVENTS)
        scheduler.stop()
        return _command_times(system, rounds), median([await _round_trip(system) for _ in range(rounds)])


def _command_times(system: System, rounds: int) -> dict[str, float]:
    """Medians. The commands take turns, after one round that writes the bytecode, as an install does."""
    environment = system.environment | {"PYTHONPYCACHEPREFIX": str(system.folder / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    seconds: dict[str, list[float]] = {name: [] for name in _COMMANDS}
    for _ in range(rounds + 1):
        for name, (arguments, expected) in _COMMANDS.items():
            start_s = time.monotonic()
            result = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
            seconds[name].append(time.monotonic() - start_s)
            if result.returncode or expected not in result.stdout:
                raise RuntimeError(f"{' '.join(arguments)} did not do its work: {result.stdout}{result.stderr}")
    return {name: median(times[1:]) for name, times in seconds.items()}


async def _round_trip(system: System) -> float:
    start_s = time.monotonic()
    async with RedisReader.open(system.settings) as reader:
        await reader.workloads("default", WorkloadQuery())
    return time.monotonic() - start_s
