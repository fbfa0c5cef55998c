"""The pods that this node has of one order, from their preparation to their end."""

import asyncio
import os
import shutil
import socket
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import structlog
from msgspec import Struct

from fairlog.client.attempts import attempt_id
from fairlog.dispatch.orders import Order
from fairlog.errors import InputError
from fairlog.executor.endings import UNUSABLE, failure_words
from fairlog.executor.files import append_remark, write_whole
from fairlog.executor.launching import MOST_PODS
from fairlog.executor.node.accounts import Accounts
from fairlog.executor.node.cgroups import Cgroups
from fairlog.executor.node.environment import fixed_variables, torch_variables
from fairlog.executor.node.keeper import LEFTOVERS_GRACE_S, Outcome, Spec, now_s
from fairlog.executor.node.machine import Machine, gpus_in
from fairlog.executor.node.pods import Nursery, Pod
from fairlog.executor.payload import CannotRunError, read_payload
from fairlog.executor.shipping import Shipper
from fairlog.heartbeats.wire import Meeting, Share, ShareState
from fairlog_schemas.codec import decoder, encode

_WORST_FIRST: tuple[ShareState, ...] = ("lost", "failed", "stopped", "succeeded")
Ending = tuple[ShareState, str | None]


@dataclass(frozen=True, kw_only=True)
class Site:
    """What all shares of a node have in common."""

    node: str
    folder: Path
    machine: Machine
    accounts: Accounts
    cgroups: Cgroups
    nursery: Nursery
    shipper: Shipper
    on_change: Callable[[], object]


class _Note(Struct, frozen=True):
    """What a restarted executor must know."""

    order: Order
    devices: dict[int, list[str]]  # by rank
    port: int | None


class LocalShare:
    """Its `state` is None while it waits for GPUs that other pods are still leaving."""

    def __init__(self, site: Site, order: Order) -> None:
        self.order = order
        self.state: ShareState | None = None
        self.port: int | None = None
        self._site = site
        self._folder = site.folder / "orders" / order.id
        self._devices: dict[int, list[str]] = {}
        self._reason: str | None = None
        self._stopped_for: str | None = None
        self._watching: asyncio.Task[None] | None = None
        here = ((rank, pods) for ranks, pods in order.ranks_on(site.node) for rank in ranks)
        self._pod_sets = dict(islice(here, MOST_PODS + 1))  # one too many is enough to refuse it
        self._pods = {rank: Pod(self._folder / str(rank), f"{order.id}-{rank}") for rank in self._pod_sets}
        self._log = structlog.get_logger().bind(workload=order.attempt.workload, attempt=order.attempt.number)

    @classmethod
    def find_again(cls, site: Site, folder: Path, *, is_same_boot: bool) -> "LocalShare | None":
        try:
            note = decoder(_Note).decode((folder / "note.json").read_bytes())
        except (OSError, ValueError):
            for pipe in folder.glob("*.pipe"):  # nothing starts before the note is written, but it may be damaged
                (pod := Pod(pipe, "")).find_again()
                pod.stop(now_s())
            shutil.rmtree(folder, ignore_errors=True)
            return None
        share = cls(site, note.order)
        share.state, share._devices, share.port = "ready", note.devices, note.port
        if not is_same_boot or any(pod.was_launched for pod in share._pods.values()):  # a power cut may hide a launch
            for pod in share._pods.values():
                pod.find_again()
            share._watch()
        return share

    @property
    def has_ended(self) -> bool:
        return self.state not in (None, "ready", "running")

    @property
    def devices(self) -> set[str]:
        return set() if self.has_ended else {device for some in self._devices.values() for device in some}

    def report(self) -> Share | None:
        order, pods = self.order, len(self._pods)
        return self.state and Share(
            order=order.id, uid=order.attempt.uid, pods=pods, state=self.state, reason=self._reason, port=self.port
        )

    def prepare(self, taken_devices: Collection[str], taken_ports: Collection[int | None]) -> None:
        """Whatever would keep it from starting is found now, before any other node of its gang starts."""
        attempt, machine = self.order.attempt, self._site.machine
        try:
            if len(self._pods) > MOST_PODS:
                raise CannotRunError(f"too many of its pods are on one node, which runs {MOST_PODS}; ask for fewer")
            read_payload(attempt.payload)
            self._site.accounts.login_of(attempt.user)
            wanted = {rank: gpus_in(pods.requests) for rank, pods in self._pod_sets.items()}
            if sum(wanted.values()) > len(machine.devices):
                raise OSError(f"it has only {len(machine.devices)} GPUs")
            free = [device for device in machine.devices if device not in taken_devices]
            if sum(wanted.values()) > len(free):
                return
            self._devices = {rank: [free.pop(0) for _ in range(count)] for rank, count in wanted.items()}
            self.port = _free_port(taken_ports) if 0 in self._pods else None
            self._folder.mkdir(exist_ok=True)
            write_whole(self._folder / "note.json", encode(_Note(self.order, self._devices, self.port)))
        except (CannotRunError, InputError, OSError) as error:
            self._give_up(error)
        else:
            self.state = "ready"
            self._site.on_change()

    def launch(self, meeting: Meeting, lease: tuple[float, float]) -> None:
        try:
            specs = {rank: self._spec(rank, meeting) for rank in self._pods}
        except (CannotRunError, InputError, OSError) as error:
            return self._give_up(error)
        try:
            for rank, pod in self._pods.items():
                pod.launch(self._site.nursery, specs[rank], lease)
        except OSError as error:  # the pods that were not launched are found lost, and that stops the others
            self._log.warning("a pod could not be launched", cause=str(error))
        self._log.info("started", devices=sorted(self.devices))
        return self._watch()

    def renew(self, lease: tuple[float, float]) -> None:
        for pod in self._pods.values():
            pod.renew(lease)

    def stop(self, within_s: float, cause: str) -> None:
        if self.has_ended:
            return
        self._stopped_for = self._stopped_for or cause
        if self.state != "running":
            self._end("stopped", None)
        for pod in self._pods.values():
            pod.stop(now_s() + within_s)

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _spec(self, rank: int, meeting: Meeting) -> Spec:
        order, site, pods, devices = self.order, self._site, self._pod_sets[rank], self._devices[rank]
        payload, login = read_payload(order.attempt.payload), site.accounts.login_of(order.attempt.user)
        mark = self._pods[rank].mark
        env = login.env | torch_variables(rank, order.pod_count, meeting, len(devices)) | payload.env
        env |= fixed_variables(order, rank, pods.name, site.node, mark, devices)
        env |= {"PWD": payload.directory} if payload.directory else {}
        self._output(rank).parent.mkdir(parents=True, exist_ok=True)
        cgroup = site.cgroups.make(mark, pods.requests)
        return Spec(
            command=payload.command,
            directory=payload.directory,
            env=[(os.fsencode(name), os.fsencode(value)) for name, value in env.items()],
            output=bytes(self._output(rank)),
            account=login.account,
            cgroup=bytes(cgroup) if cgroup else None,
        )

    def _output(self, rank: int) -> Path:
        attempt = self.order.attempt
        return self._site.folder / "output" / attempt.namespace / attempt.name / f"{attempt_id(attempt)}.{rank}.log"

    def _watch(self) -> None:
        async def watch() -> None:
            endings = [await each for each in asyncio.as_completed(list(map(self._ending_of, self._pods)))]
            self._end(*min(endings, key=lambda ending: _WORST_FIRST.index(ending[0])))

        for rank in self._pods:
            self._site.shipper.open(self.order.attempt, self._output(rank), rank, self.order.pod_count)
        self.state, self._watching = "running", asyncio.create_task(watch())
        self._watching.add_done_callback(lambda task: task.cancelled() or task.result())  # so that a bug is logged

    async def _ending_of(self, rank: int) -> Ending:
        pod = self._pods[rank]
        state, reason = self._read(await pod.outcome(), rank)
        if self._site.cgroups.remove(pod.mark):
            append_remark(self._output(rank), "it needed more memory than it asked for, and the kernel killed it")
        if state != "succeeded":
            append_remark(self._output(rank), f"{state}: {reason}" if reason else self._stopped_for or state)
            self.stop(LEFTOVERS_GRACE_S, f"stopped, as pod {rank} of its gang has ended")
        self._site.shipper.close(self._output(rank))
        return state, reason

    def _read(self, outcome: Outcome | None, rank: int) -> Ending:
        node = f"node {self._site.node}"
        match outcome:
            case Outcome("exited", 0):
                return "succeeded", None
            case Outcome("exited", status):
                return "failed", failure_words(status, rank if self.order.pod_count > 1 else None)
            case Outcome("unusable"):
                return "failed", UNUSABLE
            case Outcome("stopped"):
                return "stopped", None
            case Outcome("shortage"):
                return "lost", f"{node} could not start it"
            case Outcome("lapsed"):
                return "lost", f"{node} was cut off or its executor was away, so it stopped its pods"
        return "lost", f"{node} was restarted, or a pod's keeper was killed"

    def _give_up(self, error: Exception) -> None:
        """Before any pod has been launched."""
        is_own_fault = isinstance(error, CannotRunError)
        output = self._output(rank := min(self._pods))
        append_remark(output, f"{'failed' if is_own_fault else 'lost'}: {error}")
        self._site.shipper.open(self.order.attempt, output, rank, self.order.pod_count)
        self._site.shipper.close(output)
        for pod in self._pods.values():
            self._site.cgroups.remove(pod.mark)
        if is_own_fault:
            self._end("failed", UNUSABLE)
        else:
            self._end("lost", f"node {self._site.node} could not start it")

    def _end(self, state: ShareState, reason: str | None) -> None:
        self.state, self._reason = state, reason
        self._log.info(state, reason=reason)
        self._site.on_change()


def _free_port(taken: Collection[int | None]) -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("", 0))
            if (port := int(probe.getsockname()[1])) not in taken:
                return port
