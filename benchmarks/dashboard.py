"""Every page of the dashboard in Chromium, in a large pool and in one with a tenth of its waiting work and entries."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

from playwright.sync_api import Page, sync_playwright

from benchmarks.chromium import launch_chromium
from benchmarks.paging import PATIENCE_S, loaded_api
from benchmarks.results import Options, Row, compared
from benchmarks.rig import Event
from fairlog.archive.files import open_archive
from fairlog.settings import ArchiveSettings
from fairlog.stack.kafka import KafkaCluster

WAITING, ENTRIES = 10_000, 200_000
_ROUNDS = 3
_SEGMENT = 20_000  # the archiver's default
_QUEUES, _USERS, _NODES = 8, 40, 128
_COMPLETE = "main[aria-busy=false]:not(:has(.loading))"
_EXPLAINED = "[aria-label='Why it waits'] li"
_LISTS = "workloads approvals queues nodes racks calendar executors people usage budgets shares changes"
# By title: the address, and what is on the page once it counts as complete.
PAGES = {
    "the front page": ("", _COMPLETE),
    **{name: (name, _COMPLETE) for name in _LISTS.split()},
    "a search": ("workloads?q=aiting-99", _COMPLETE),
    "a queue": ("queue?name=q0", _COMPLETE),
    "a node": ("node?name=n0", _COMPLETE),
    "a budget": ("budget?name=grant", _COMPLETE),
    "work that has ended": ("workload?name=brief", _COMPLETE),
    "the longest wait, up to its reasons": ("workload?name=waiting-0", _EXPLAINED),
    "the latest wait": ("workload?name=latest", _COMPLETE),
    "the longest wait": ("workload?name=waiting-0", _COMPLETE),
}


def dashboard(options: Options) -> Iterator[Row]:
    """Each size has a system of its own, with an archive, and the two take turns."""
    sizes = [(options.scaled(WAITING // part), options.scaled(ENTRIES // part)) for part in (10, 1)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="fairlog-dashboard-")))
        kafka = stack.enter_context(KafkaCluster(folder / "kafka")).bootstrap_servers
        urls = []
        for waiting, entries in sizes:
            (archive := folder / f"archive-{entries}").mkdir()
            http = stack.enter_context(
                loaded_api(folder / str(entries), kafka, events(waiting, entries), waiting, archive)
            )
            _wait_for_the_archive(archive, http.get("/v1/pools").json()["items"][0]["seq"])
            urls.append(str(http.base_url).rstrip("/"))
        page = stack.enter_context(launch_chromium(stack.enter_context(sync_playwright()))).new_page()
        yield from measure(page, urls)


def _wait_for_the_archive(archive: Path, seq: int) -> None:
    """Until less than a segment is left in Kafka alone."""
    deadline_s = perf_counter() + PATIENCE_S
    while seq >= _SEGMENT + open_archive(ArchiveSettings(str(archive))).catalog("default").end.last:
        if perf_counter() > deadline_s:
            raise RuntimeError("the archiver has not caught up")
        sleep(2)


def measure(page: Page, urls: list[str]) -> Iterator[Row]:
    """The first round is not counted, as it starts the API's workers."""
    for title, (address, mark) in PAGES.items():
        rounds = [[_seconds_until(page, f"{url}/#/{address}", mark) for url in urls] for _ in range(_ROUNDS + 1)]
        small_s, large_s = (median(times) for times in zip(*rounds[1:], strict=True))
        yield compared(f"The dashboard at ten times the size: {title}", small_s, large_s, at_most=2)


def _seconds_until(page: Page, url: str, mark: str) -> float:
    start_s = perf_counter()
    page.goto(url)
    page.wait_for_function("mark => document.querySelector(mark)", arg=mark, timeout=1000 * PATIENCE_S)
    seconds = perf_counter() - start_s
    if "This cannot be shown" in (text := page.inner_text("main")) or "There is no such" in text:
        raise RuntimeError(f"{url} shows a failure: {text}")
    page.goto("about:blank")
    return seconds


def events(waiting: int, entries: int) -> Iterator[Event]:
    """GPU work fills the quotas, and more of it arrives evenly and waits. The rest is brief CPU work."""
    yield {"type": "batch", "events": list(_configuration())}
    yield {"type": "batch", "events": [_work(f"running-{number}", number, "gpu") for number in range(_NODES)]}
    for number in range(waiting - 1):
        yield _work(f"waiting-{number}", number, "gpu")
        for brief in range(
            number * (entries - waiting) // waiting // 2, (number + 1) * (entries - waiting) // waiting // 2
        ):
            yield from _brief(f"brief-{brief}", brief)
    yield from _brief("brief", 0)
    yield _work("latest", 0, "gpu")


def _configuration() -> Iterator[Event]:
    yield {"type": "pool.set", "nodes": True, "usage_half_life_s": 604_800}
    yield {"type": "topology.set", "name": "net", "levels": ["rack"]}
    yield {"type": "flavor.set", "name": "any"}
    for number in range(_NODES):
        labels = {"rack": f"r{number // 16}"}
        yield {"type": "node.set", "name": f"n{number}", "capacity": {"cpu": 64, "gpu": 8}, "labels": labels}
    quotas = [{"flavor": "any", "resources": {"cpu": {"nominal": 64}, "gpu": {"nominal": _NODES // _QUEUES}}}]
    for name in (f"q{number}" for number in range(_QUEUES)):
        yield {"type": "cluster_queue.set", "name": name, "quotas": quotas}
        yield {"type": "local_queue.set", "name": name, "cluster_queue": name}
    yield {"type": "limits.set", "cluster_queue": "q1", "limits": [{"users": ["*"], "max_resources": {"gpu": 4}}]}
    yield {"type": "budget.set", "name": "grant", "user": "u0", "hours": {"gpu": 10_000}, "period": "month"}


def _work(name: str, number: int, resource: str) -> Event:
    owner = {"queue": f"q{number % _QUEUES}", "user": f"u{number % _USERS}"}
    return {"type": "workload.submitted", "name": name, "pod_sets": [{"requests": {resource: 1}}], **owner}


def _brief(name: str, number: int) -> Iterator[Event]:
    yield _work(name, number, "cpu")
    yield {"type": "workload.finished", "name": name}
