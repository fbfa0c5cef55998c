"""Runs the benchmarks, each in a process of its own, and prints one table."""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

import click
from tabulate import tabulate
from tqdm import tqdm

from benchmarks.results import Options, Row

# Each is the function of that name in that module.
BENCHMARKS = {
    "busy": "busy",
    "schedules": "busy",
    "topology": "topology",
    "yunikorn": "yunikorn",
    "alibaba": "alibaba",
    "waiting": "growth",
    "tenants": "growth",
    "preemption": "growth",
    "budgets": "time_policies",
    "protection": "time_policies",
    "unkind": "unkind",
    "kueue_baseline": "live.kueue",
    "kueue_topology": "live.kueue",
    "backlog": "live.backlog",
    "kueue_large": "live.kueue",
    "throughput": "live.throughput",
    "scaling": "live.throughput",
    "latency": "live.latency",
    "short_jobs": "live.short_jobs",
    "takeover": "live.recovery",
    "restart": "live.recovery",
    "kubernetes": "live.kubernetes",
    "archive": "live.archive",
    "beside_kueue": "live.beside_kueue",
    "paging": "paging",
    "dashboard": "dashboard",
    "startup": "startup",
}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _rows(name: str, options: Options) -> list[Row]:
    benchmark: Callable[[Options], Iterable[Row]] = getattr(import_module(f"benchmarks.{BENCHMARKS[name]}"), name)
    return list(benchmark(options))


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--yunikorn", type=_FILE, help="YuniKorn core's test binary for pkg/scheduler/tests.")
@click.option("--alibaba", type=_FILE, help="Alibaba's 2023 GPU trace, as events.")
@click.option("--scale", default=1.0, help="Shrink every size by this factor, only to see that the benchmarks run.")
def main(names: tuple[str, ...], yunikorn: Path | None, alibaba: Path | None, scale: float) -> None:
    """Run the named benchmarks, or all."""
    rows = []
    for name in (progress := tqdm(names or BENCHMARKS, disable=None, leave=False)):
        progress.set_description(name)
        with ProcessPoolExecutor(1) as process:
            rows += process.submit(_rows, name, Options(yunikorn, alibaba, scale)).result()
    cells = [(r.work, r.measured, "" if r.ratio is None else f"{r.ratio:.2f}", r.target, r.verdict) for r in rows]
    click.echo(tabulate(cells, ["Work", "Measured", "Ratio", "Target", ""], tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    main()
