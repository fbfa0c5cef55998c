"""Jobs through a real control plane, resumed by the bridge and by bare patches. Each pod succeeds at once."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from importlib import import_module
from typing import Any, NamedTuple

from benchmarks.live.stack import POLL_S, Meter, Servers, System, on_servers
from benchmarks.results import Options, Row
from fairlog.client import connect
from fairlog.kubernetes.api import Api, Json, open_api
from fairlog.log.ledger import read_ledger
from fairlog.stack.child import Child
from fairlog_schemas.decisions import Admitted, Ended, Rejected
from fairlog_schemas.ledger import decode_entry

_AT_ONCE = 16  # as many requests as the bridge makes
_PATIENCE_S = 900


class _Times(NamedTuple):
    resuming_s: float
    whole: Meter


class Namespace:
    """Makes Jobs, plays their kubelets, and counts what the API server shows."""

    def __init__(self, api: Api, name: str, count: int) -> None:
        self.name = name
        self.jobs = [f"job-{number}" for number in range(count)]
        self.jobs_path = f"/apis/batch/v1/namespaces/{name}/jobs"
        self.explained: set[str] = set()
        self.complete: set[str] = set()
        self.starts: Counter[str] = Counter()
        self._pods: Counter[str] = Counter()
        self._pods_path = f"/api/v1/namespaces/{name}/pods"
        self._running: set[str] = set()
        self._api = api
        self._slots = asyncio.Semaphore(_AT_ONCE)

    @asynccontextmanager
    async def watched(self) -> AsyncIterator[None]:
        version = (await self._api.get(self.jobs_path))["metadata"]["resourceVersion"]
        async with asyncio.timeout(_PATIENCE_S), asyncio.TaskGroup() as tasks:
            watches = [
                tasks.create_task(self._watch(self.jobs_path, version, self._see_job)),
                tasks.create_task(self._watch(self._pods_path, version, lambda event: self._see_pod(event, tasks))),
            ]
            yield
            for watch in watches:
                watch.cancel()
        once = Counter(self.jobs)
        if self.starts != once or self._pods != once:
            raise RuntimeError("a Job was lost, or started twice")

    async def create(self, labels: dict[str, str]) -> None:
        containers = [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "1"}}}]
        spec = {"suspend": True, "template": {"spec": {"restartPolicy": "Never", "containers": containers}}}
        bodies = ({"metadata": {"name": name, "labels": labels}, "spec": spec} for name in self.jobs)
        await self.in_turn(self._api.create(self.jobs_path, body) for body in bodies)

    async def in_turn(self, requests: Iterable[Awaitable[Json]]) -> None:
        await asyncio.gather(*map(self._in_a_slot, requests))

    async def until_all_are(self, names: set[str] | Counter[str]) -> float:
        while len(names) < len(self.jobs):  # noqa: ASYNC110 - the watches fill it
            await asyncio.sleep(POLL_S)
        return time.monotonic()

    async def _in_a_slot(self, request: Awaitable[Json]) -> None:
        async with self._slots:
            await request

    async def _watch(self, path: str, version: str, see: Callable[[Json], None]) -> None:
        while True:
            async with self._api.watch(path, version) as events:
                async for event in events:
                    if event["type"] == "ERROR":
                        raise RuntimeError(f"the benchmark's watch failed: {event['object']['message']}")
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        see(event)

    def _see_job(self, event: Json) -> None:
        job = event["object"]
        name = job["metadata"]["name"]
        if job["spec"]["suspend"]:
            self._running.discard(name)
        elif name not in self._running:
            self._running.add(name)
            self.starts[name] += 1
        if "fairlog.io/status" in job["metadata"].get("annotations", {}):
            self.explained.add(name)
        if "completionTime" in job["status"]:
            self.complete.add(name)

    def _see_pod(self, event: Json, tasks: asyncio.TaskGroup) -> None:
        if event["type"] == "ADDED":
            names = event["object"]["metadata"]
            self._pods[names["labels"]["batch.kubernetes.io/job-name"]] += 1
            report = self._api.patch(
                f"{self._pods_path}/{names['name']}/status", "", {"status": {"phase": "Succeeded"}}
            )
            tasks.create_task(self._in_a_slot(report))


def kubernetes(options: Options) -> list[Row]:
    count = options.scaled(1000)
    bare, bridged = on_servers(lambda servers: _measure(servers, count))

    def row(work: str, bare_s: float, bridged_s: float) -> Row:
        rates = f"{count / bare_s:.0f} → {count / bridged_s:.0f} a second"
        return Row(f"{count:,} Kubernetes Jobs, {work}: bare patches → fairlog", rates, bare_s / bridged_s)

    return [
        row("resumed", bare.resuming_s, bridged.resuming_s),
        row("from creation to end", bare.whole.seconds, bridged.whole.seconds),
        Row("CPU seconds of that, with bare patches", str(bare.whole)),
        Row("CPU seconds of that, with fairlog", str(bridged.whole)),
    ]


async def _measure(servers: Servers, count: int) -> tuple[_Times, _Times]:
    # The tests' own control plane, which has no type annotations.
    with import_module("tests.kubernetes.control_plane").ControlPlane(servers.folder / "kubernetes") as plane:
        account = plane.install_chart()
        async with open_api(plane.admin.kubeconfig) as api, servers.system() as system:
            system.pids |= {
                each.process.pid: each.name for each in (plane.etcd, plane.api_server, plane.controller_manager)
            }
            bare = await _bare(system, api, Namespace(api, plane.namespace(), count))
            await system.start("scheduler")
            command = [sys.executable, "-m", "fairlog", "kubernetes", "--kubeconfig", str(account.kubeconfig)]
            bridge = Child("bridge", command, servers.folder / "bridge.log", system.environment)
            system.launch(bridge)
            bridge.wait_until(lambda: '"ready"' in bridge.output())
            return bare, await _bridged(system, Namespace(api, plane.namespace(), count))


async def _bare(system: System, api: Api, namespace: Namespace) -> _Times:
    async with namespace.watched():
        whole = Meter(system)
        await namespace.create({})
        opened_s = time.monotonic()
        resume = {"spec": {"suspend": False}}
        await namespace.in_turn(api.patch(f"{namespace.jobs_path}/{name}", "", resume) for name in namespace.jobs)
        resumed_s = await namespace.until_all_are(namespace.starts)
        await namespace.until_all_are(namespace.complete)
        whole.stop()
    return _Times(resumed_s - opened_s, whole)


async def _bridged(system: System, namespace: Namespace) -> _Times:
    """The queue is stopped until every Job has been told why it waits."""
    queue: dict[str, Any] = {"type": "cluster_queue.set", "name": "team"}
    local = {"type": "local_queue.set", "namespace": namespace.name, "name": "main", "cluster_queue": "team"}
    async with connect(system.environment) as client, namespace.watched():
        await client.send([queue | {"stop_policy": "Hold"}, local])
        whole = Meter(system)
        await namespace.create({"kueue.x-k8s.io/queue-name": "main"})
        opened_s = await namespace.until_all_are(namespace.explained)
        await client.publish([queue])
        resumed_s = await namespace.until_all_are(namespace.starts)
        await namespace.until_all_are(namespace.complete)
        async with aclosing(client.watch()) as changes:
            live = set[int]()
            async for change in changes:
                live = (live | {each.uid for each in change.workloads}) - {e.uid for e in change.workloads if e.ended}
                if not live:
                    break
        whole.stop()
    await _check_ledger(system, namespace)
    return _Times(resumed_s - opened_s, whole)


async def _check_ledger(system: System, namespace: Namespace) -> None:
    entries = [decode_entry(line.line) async for some in read_ledger(system.settings, pool="default") for line in some]
    decisions = [decision for entry in entries for decision in entry.decisions]
    admitted = Counter(each.workload for each in decisions if isinstance(each, Admitted))
    succeeded = Counter(each.workload for each in decisions if isinstance(each, Ended) and each.outcome == "succeeded")
    once = Counter(f"{namespace.name}/{name}" for name in namespace.jobs)
    if admitted != once or succeeded != once or any(isinstance(each, Rejected) for each in decisions):
        raise RuntimeError("the ledger does not show each Job admitted once, and succeeded")
