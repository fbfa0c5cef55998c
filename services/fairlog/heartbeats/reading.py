"""Finding a workload's output, for one who may see its payload."""

import codecs
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from fairlog.heartbeats.outputs import Outputs, Stored
from fairlog.heartbeats.wire import Bytes
from fairlog.readmodel.reader import ENDED_STATES, NoSuchPoolError, NotFoundError, Reader, WorkloadQuery
from fairlog.readmodel.views import WorkloadView
from fairlog_schemas.parts import NAME_PATTERN, Count, Ordinal

_PAGE_BYTES = 256 << 10
Require = Callable[[str | None, str | None, str | None], Awaitable[None]]  # given its user, executor and ClusterQueue


class OutputQuery(Struct, frozen=True, kw_only=True):
    workload: Annotated[
        str, Meta(pattern=rf"^({NAME_PATTERN}/)?{NAME_PATTERN}\Z", description="NAME or NAMESPACE/NAME.")
    ]
    attempt: Annotated[Ordinal, Meta(description="By default, the last that has output.")] | None = None
    pod: Annotated[Count, Meta(description="By default, the first that has output.")] | None = None
    after: Annotated[Bytes, Meta(description="The `next` of the answer before, for the same attempt and pod.")] = 0


class PodOutput(Struct, frozen=True, kw_only=True):
    """The bytes from `start` to `end` can be read here. All of it is in `file` on `host`."""

    pod: int
    node: str | None
    host: str
    file: str
    start: int
    end: int
    is_closed: bool


class Output(Struct, frozen=True, kw_only=True):
    """`text` is what `pod` wrote from the byte `offset` to the byte `next`. `attempts` are those that have output."""

    workload: str
    uid: int
    executor: str | None
    has_ended: bool
    attempts: tuple[int, ...] = ()
    attempt: int | None = None
    pod_count: int = 0
    pods: tuple[PodOutput, ...] = ()
    pod: int | None = None
    offset: int = 0
    next: int = 0
    text: str = ""


ReadOutput = Callable[[OutputQuery], Awaitable[Output]]


async def read_output(
    outputs: Outputs, reader: Reader, pool: str, query: OutputQuery, require: Require | None = None
) -> Output:
    """Of the last workload that has had the name. `require` raises for one who may not see it."""
    namespace, _, name = query.workload.rpartition("/")
    workload = f"{namespace or 'default'}/{name}"
    view = await _view(reader, pool, namespace or "default", name)  # first, so that an ended one has all its output
    stored = await outputs.of_workload(workload)
    if view:
        owner, identity = (view.user, view.executor, view.cluster_queue), (view.uid, view.submitted, view.executor)
    elif stored:  # the view has forgotten it
        last = max((each.header for each in stored), key=lambda header: (header.source.submitted, header.source.uid))
        owner = last.source.user, last.executor, last.source.cluster_queue
        identity = last.source.uid, last.source.submitted, last.executor
    else:
        raise NotFoundError(f'pool "{pool}" has no workload {workload}, nor any output of one; check the name')
    if require:
        await require(*owner)
    own = [each for each in stored if _identity(each) == identity]
    attempts = tuple(sorted({each.header.source.attempt for each in own}))
    attempt = query.attempt or max(attempts, default=None)
    by_pod = {each.header.source.pod: each for each in own if each.header.source.attempt == attempt}
    pod = min(by_pod, default=None) if query.pod is None else query.pod
    offset, text, size = query.after, "", 0
    if pod is not None and (chosen := by_pod.get(pod)):
        after = query.after if query.after <= chosen.header.end else 0  # the command has emptied its file
        offset, data = await outputs.read(workload, chosen, after, _PAGE_BYTES)
        text, size = _decoded(data, is_last=chosen.header.is_closed and offset + len(data) >= chosen.header.end)
    return Output(
        workload=workload,
        uid=identity[0],
        executor=identity[2],
        has_ended=view is None or view.state in ENDED_STATES,
        attempts=attempts,
        attempt=attempt,
        pod_count=max((each.header.source.pod_count for each in by_pod.values()), default=0),
        pods=tuple(_shown(by_pod[index]) for index in sorted(by_pod)),
        pod=pod,
        offset=offset,
        next=offset + size,
        text=text,
    )


async def _view(reader: Reader, pool: str, namespace: str, name: str) -> WorkloadView | None:
    with suppress(NoSuchPoolError):
        return next(iter((await reader.workloads(pool, WorkloadQuery(namespace=namespace, name=name))).items), None)
    return None


def _identity(stored: Stored) -> tuple[int, str, str]:
    """With the time, it differs even from that of a workload in a log that has been thrown away."""
    return stored.header.source.uid, stored.header.source.submitted, stored.header.executor


def _decoded(data: bytes, *, is_last: bool) -> tuple[str, int]:
    """The text, and the number of bytes in it. A character that is cut in two waits for its rest."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data, is_last)
    return text, len(data) - len(decoder.getstate()[0])


def _shown(stored: Stored) -> PodOutput:
    header = stored.header
    return PodOutput(
        pod=header.source.pod,
        node=header.node,
        host=header.host,
        file=header.source.file,
        start=stored.start,
        end=header.end,
        is_closed=header.is_closed,
    )
