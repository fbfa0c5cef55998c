"""From the options of `submit` to its event, and from the event's entry to a sentence. Nothing is sent from here."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Raw
from msgspec.structs import replace

from fairlog.cli.arrays import ARRAY_TAG, INDEX_VARIABLE, member_name, read_indexes
from fairlog.cli.sending import checked_name, json_of, namespace_and_name, read_amounts, read_pairs, read_seconds
from fairlog.errors import InputError
from fairlog.executor.payload import Payload
from fairlog.heartbeats.wire import DEFAULT_EXECUTOR
from fairlog_schemas.decisions import Admitted, Ended, Evicted, Held, Queued, QuotaReserved, WorkloadDecision
from fairlog_schemas.events import NO_PAYLOAD, WorkloadSubmitted
from fairlog_schemas.ledger import Entry
from fairlog_schemas.parts import Dependency, PodSet, Slice, TopologyRequest
from fairlog_schemas.quantity import Quantity, Resources

_LEAST_MEMORY = Quantity("1M")


@dataclass(frozen=True, kw_only=True)
class Submission:
    name: str | None
    command: tuple[str, ...]
    cpu: str | None
    memory: str | None
    gpu: str | None
    requests: tuple[str, ...]
    count: int
    min_count: int | None
    required_level: str | None
    preferred_level: str | None
    slices: tuple[str, ...]
    queue: str | None
    priority: int | None
    priority_class: str | None
    max_runtime: str | None
    grace: str | None
    user: str | None
    groups: tuple[str, ...]
    account: str | None
    after: tuple[str, ...]
    after_any: tuple[str, ...]
    executor: str | None
    env: tuple[str, ...]
    selectors: tuple[str, ...]
    retries: int | None
    array: str | None
    namespace: str | None
    pool: str


def submitted_events(given: Submission, login: str | None) -> list[WorkloadSubmitted]:
    """One, or one for each index of an array."""
    event = _submitted_event(given, login)
    if given.array is None:
        return [event]
    return [
        replace(
            event,
            name=checked_name(member_name(event.name, index)),
            tags={ARRAY_TAG: event.name},
            payload=_payload(given, {INDEX_VARIABLE: str(index)}),
        )
        for index in read_indexes(given.array)
    ]


def _submitted_event(given: Submission, login: str | None) -> WorkloadSubmitted:
    if given.priority is not None and given.priority_class is not None:
        raise InputError("--priority and --priority-class both set the priority; give only one")
    if not given.command and given.executor == DEFAULT_EXECUTOR:
        raise InputError(f"executor {DEFAULT_EXECUTOR} needs a command; write it last, after --")
    namespace, name = namespace_and_name(
        _new_name(given.command) if given.name is None else given.name, given.namespace
    )
    event = WorkloadSubmitted(
        pool=given.pool,
        actor=login,
        namespace=namespace,
        name=name,
        queue=given.queue,
        user=login if given.user is None else given.user,
        groups=given.groups or (() if given.account is None else (given.account,)),
        account=given.account,
        after=(
            *(Dependency(name=_sibling(each, namespace)) for each in given.after),
            *(Dependency(name=_sibling(each, namespace), outcome="any") for each in given.after_any),
        ),
        priority=given.priority or 0,
        priority_class=given.priority_class,
        max_runtime_s=None if given.max_runtime is None else read_seconds("--max-runtime", given.max_runtime),
        eviction_grace_s=None if given.grace is None else read_seconds("--grace", given.grace),
        executor=DEFAULT_EXECUTOR if given.command and given.executor is None else given.executor,
        payload=_payload(given, {}),
        pod_sets=(_pod_set(given),),
    )
    return event if given.retries is None else replace(event, max_attempts=given.retries + 1)


def _pod_set(given: Submission) -> PodSet:
    if (given.min_count or 1) > given.count:
        raise InputError(f"--min-count {given.min_count} is above --count {given.count}; give the most pods as --count")
    if given.required_level is not None and given.preferred_level is not None:
        raise InputError("a level is either required or preferred; give only one")
    sizes = read_pairs("--slice", _items(given.slices), "rack=4")
    if wrong := next((level for level, size in sizes.items() if not re.fullmatch("[1-9][0-9]{0,8}", size)), None):
        raise InputError(f"--slice {wrong}={sizes[wrong]!a} gives no number of pods; write it like rack=4")
    slices = tuple(Slice(level=level, size=int(size)) for level, size in sizes.items())
    request = TopologyRequest(required=given.required_level, preferred=given.preferred_level, slices=slices)
    return PodSet(
        count=given.count,
        min_count=given.min_count,
        requests=_requests(given),
        node_selector=read_selector(given.selectors),
        topology=None if request == TopologyRequest() else request,
    )


def read_selector(texts: Iterable[str]) -> dict[str, str]:
    return read_pairs("--selector", _items(texts), "disk=ssd")


def _items(texts: Iterable[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _sibling(written: str, namespace: str) -> str:
    if "/" in written and not written.startswith(f"{namespace}/"):
        raise InputError(
            f"{written!a} is not in namespace {namespace}; work comes only after work of its own namespace"
        )
    return checked_name(written.removeprefix(f"{namespace}/"))


def verdict(event: WorkloadSubmitted, entry: Entry) -> str:
    key = f"{event.namespace}/{event.name}"
    own = {type(one): one for one in entry.decisions if isinstance(one, WorkloadDecision) and one.workload == key}
    victims = [one.workload for one in entry.decisions if isinstance(one, Evicted) and one.by == key]
    preempted = victims[0] if len(victims) == 1 else f"{len(victims):,} workloads"
    why = f"`fairlog explain {key}{'' if entry.pool == 'default' else f' --pool {entry.pool}'}` says why"
    if isinstance(admitted := own.get(Admitted), Admitted):
        runner = f", for executor {admitted.executor} to run" if admitted.executor else ""
        counts = [(each.count, asked.count) for each, asked in zip(admitted.pod_sets, event.pod_sets, strict=True)]
        part = "".join(f" with {count} of {most} pods" for count, most in counts if count is not None)
        return f"{key} is admitted to {admitted.cluster_queue}{part}{runner}" + (
            f"; it preempted {preempted}" * bool(victims)
        )
    if isinstance(kept := own.get(QuotaReserved), QuotaReserved):
        return f"{key} has room in {kept.cluster_queue}, and awaits admission check {', '.join(kept.checks)}"
    if isinstance(held := own.get(Held), Held) and victims:
        return f"{key} waits in {held.cluster_queue} for {preempted} to stop, which it has preempted"
    if isinstance(queued := own.get(Queued), Queued):
        return f"{key} waits in {queued.cluster_queue}; {why}"
    if Ended in own:
        return f"{key} is cancelled, as a workload that it comes after did not succeed"
    if event.after:
        return f"{key} waits for {', '.join(each.name for each in event.after)} to end"
    if not event.queue and not own:
        return f"{key} waits, as it names no queue; cancel it, and submit it with --queue"
    return f"{key} waits, and is in no line yet; {why}"


def array_verdict(events: Sequence[WorkloadSubmitted], entries: Sequence[Entry]) -> str:
    keys = {f"{event.namespace}/{event.name}" for event in events}
    decisions = (one for entry in entries for one in entry.decisions)
    admitted = len({one.uid for one in decisions if isinstance(one, Admitted) and one.workload in keys})
    rejected = sum(entry.refusal is not None for entry in entries)
    counts = {"admitted": admitted, "waiting": len(events) - admitted - rejected, "rejected": rejected}
    said = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    return f"array {events[0].namespace}/{events[0].tags[ARRAY_TAG]}: {said}"


def uid_in(event: WorkloadSubmitted, entry: Entry) -> int | None:
    """None if its entry has no decision about it, as when its queue does not exist yet."""
    key = f"{event.namespace}/{event.name}"
    return next((one.uid for one in entry.decisions if isinstance(one, WorkloadDecision) and one.workload == key), None)


def _new_name(command: tuple[str, ...]) -> str:
    program = re.sub("[^a-z0-9]+", "-", Path(command[0]).name.lower() if command else "")[:40].strip("-")
    return f"{program or 'workload'}-{secrets.token_hex(3)}"


def _payload(given: Submission, own_variables: dict[str, str]) -> Raw:
    env = read_pairs("--env", given.env, "EPOCHS=10")
    if reserved := next((name for name in env if name.startswith("FAIRLOG_")), None):
        raise InputError(f"--env {reserved}: the executor sets the FAIRLOG_* variables; choose another name")
    if not given.command:
        if env:
            raise InputError("--env is for a command; write one last, after --")
        return NO_PAYLOAD
    try:
        directory = str(Path.cwd())
    except FileNotFoundError:
        raise InputError("the current folder has been deleted; change to the one that the command runs in") from None
    return Raw(json_of(Payload(given.command, directory, env | own_variables)))


def _requests(given: Submission) -> Resources:
    own = [(name, text) for name in ("cpu", "memory", "gpu") if (text := getattr(given, name)) is not None]
    requests = read_amounts("--request", given.requests, own)
    if given.memory is not None and 0 < requests["memory"].milli < _LEAST_MEMORY.milli:
        raise InputError(
            f"--memory {given.memory} is {requests['memory']} bytes; write a unit, as in 512Mi or 4Gi, or if that is "
            f"meant, --request memory={given.memory}"
        )
    return requests
