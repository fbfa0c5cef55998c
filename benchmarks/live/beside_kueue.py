"""The same Jobs through the same API server, under the real Kueue and then under fairlog."""

import asyncio
import os
import sys
from importlib import import_module
from typing import Any

from benchmarks.live.kubernetes import Namespace
from benchmarks.live.stack import Meter, Servers, System, on_servers
from benchmarks.results import Options, Row
from fairlog.kubernetes.api import Api, open_api
from fairlog.stack.child import Child

_QUOTA_CPUS = 100  # each Job takes one
_WARM_UP_JOBS = 5
_BETWEEN_LOOKS_S = 0.25
_WORKERS = 16  # as many as the bridge has
# The tests' own, which have no type annotations.
_real, _resources = (import_module(f"tests.kubernetes.kueue.{name}") for name in ("real", "resources"))
_KUEUES: dict[str, dict[str, Any]] = {
    "Kueue as it ships": {},
    "Kueue with no limit on requests": {
        "clientConnection": {"qps": -1},
        "controller": {"groupKindConcurrency": dict.fromkeys(("Job.batch", "Workload.kueue.x-k8s.io"), _WORKERS)},
    },
}


def beside_kueue(options: Options) -> list[Row]:
    count = options.scaled(1000)
    work = f"{count:,} Jobs through a quota for {_QUOTA_CPUS}"
    if _real.PROGRAM not in os.environ:
        return [Row(f"{work}: Kueue → fairlog", f"not run: it needs {_real.PROGRAM}")]
    meters = on_servers(lambda servers: _measure(servers, count))
    ours_s = meters["fairlog"].seconds
    rows = []
    for name in _KUEUES:
        rates = f"{count / meters[name].seconds:.1f} → {count / ours_s:.1f} a second"
        rows.append(Row(f"{work}: {name} → fairlog", rates, meters[name].seconds / ours_s, at_least=1))
    return rows + [Row(f"CPU seconds of that, under {name}", str(meter)) for name, meter in meters.items()]


async def _measure(servers: Servers, count: int) -> dict[str, Meter]:
    """fairlog goes last, when the API server holds the most."""
    meters = {}
    with import_module("tests.kubernetes.control_plane").ControlPlane(servers.folder / "kubernetes") as plane:
        async with open_api(plane.admin.kubeconfig) as api, servers.system() as system:
            children = (plane.etcd, plane.api_server, plane.controller_manager)
            system.pids |= {each.process.pid: each.name for each in children}
            for name, settings in _KUEUES.items():
                with _real.Kueue(plane, servers.folder / name, **settings) as kueue:
                    system.pids[kueue.process.pid] = "kueue"
                    meters[name] = await _warm_up_and_run(system, plane, api, count)
                    del system.pids[kueue.process.pid]
                plane.admin.kubectl("delete", *_real.WEBHOOKS)
            account = plane.install_chart({"kueue": {"resources": True}})
            await system.start("scheduler", "projector")
            options = ["--kueue-resources", "--kubeconfig", str(account.kubeconfig)]
            command = [sys.executable, "-m", "fairlog", "kubernetes", *options]
            system.launch(bridge := Child("bridge", command, servers.folder / "bridge.log", system.environment))
            bridge.wait_until(lambda: '"ready"' in bridge.output())
            return meters | {"fairlog": await _warm_up_and_run(system, plane, api, count)}


async def _warm_up_and_run(system: System, plane: Any, api: Api, count: int) -> Meter:
    """A few Jobs go first, behind whatever a controller does at its start."""
    await _run(system, plane, api, _WARM_UP_JOBS)
    return await _run(system, plane, api, count)


async def _run(system: System, plane: Any, api: Api, count: int) -> Meter:
    """From the first Job's creation until all are complete, and the queue's status shows none."""
    namespace, resources = Namespace(api, plane.namespace(), count), _resources.Resources(plane.admin)
    queue = _resources.cluster_queue(namespace.name, _QUOTA_CPUS)
    resources.apply(_resources.flavor("spot"), queue, _resources.local_queue(namespace.name, "main", namespace.name))
    resources.await_status("localqueues", f"{namespace.name}/main", Active="Ready")
    async with namespace.watched():
        meter = Meter(system)
        await namespace.create({"kueue.x-k8s.io/queue-name": "main"})
        await namespace.until_all_are(namespace.complete)
        while (await api.get(resources.path("clusterqueues", namespace.name)))["status"].get("reservingWorkloads"):  # noqa: ASYNC110
            await asyncio.sleep(_BETWEEN_LOOKS_S)
        meter.stop()
    return meter
