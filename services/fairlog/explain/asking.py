"""Finds a workload by name, in the live log or in files, now or at a past moment, and explains it."""

import dataclasses
import re
from difflib import get_close_matches

from msgspec.structs import replace

from fairlog.archive.catalog import Segment
from fairlog.archive.checkpoints import last_readable
from fairlog.audit.following import last_checkpoint
from fairlog.audit.moments import Moment
from fairlog.audit.replica import ViewedReplica
from fairlog.audit.source import Origin, archived_pool, read_into, view_at
from fairlog.engine.pool import Pool
from fairlog.errors import InputError
from fairlog.explain.explaining import explain
from fairlog.explain.results import Explanation
from fairlog.explain.story import Chronicle, ending_words
from fairlog.explain.words import listed, moment
from fairlog.log.archived import ArchivedPool
from fairlog.readmodel.reader import NotFoundError
from fairlog.readmodel.viewed import ViewedPool
from fairlog_schemas.parts import NAME_PATTERN

_WORKLOAD = re.compile(f"(?:({NAME_PATTERN})/)?({NAME_PATTERN})")
_MOST_NAMES_COMPARED = 20_000
BRIEF_WAIT_ENTRIES = 5000


async def ask(
    origin: Origin,
    pool: str,
    workload: str,
    *,
    at: Moment | None = None,
    timeline: bool = False,
    quick: bool = False,
    brief: bool = False,
) -> Explanation:
    """`workload` is `namespace/name`, or a name alone. A `brief` timeline leaves out the middle of a long wait."""
    name = _parts(workload)[1]
    now_ms = (at.time_ms or 0) if at else origin.present_ms()
    if origin.files or timeline:
        viewed, chronicle = await _read_through(origin, pool, name, at, timeline=timeline, brief=brief)
        return explain_named(viewed, workload, quick=quick, now_ms=now_ms, chronicle=chronicle)
    return explain_named(await view_at(origin, pool, at), workload, quick=quick, now_ms=now_ms)


def explain_named(
    viewed: ViewedPool, workload: str, *, quick: bool = False, now_ms: int = 0, chronicle: Chronicle | None = None
) -> Explanation:
    """For a workload that is live or ended lately. Raise NotFoundError for any other."""
    pool, rejections = viewed.pool, chronicle.rejections if chronicle else {}
    key = _find(viewed, workload, list(rejections))
    if live := pool.state.workloads.get(key):
        found = explain(pool, live, quick=quick, now_ms=now_ms)
    elif key in rejections:
        entry, rejection = rejections[key]
        summary = f"{key} was rejected at seq {entry.seq} ({rejection.reason}): {rejection.message}"
        return _gone(pool, key, "rejected", summary)
    else:
        found = _ended(viewed, key)
    story = chronicle.stories.get(key) if chronicle else None
    if story is None or story.uid != found.uid:
        return found
    return replace(found, evictions=tuple(story.evictions), timeline=story.timeline(max(now_ms, pool.time_ms)))


def _ended(viewed: ViewedPool, key: str) -> Explanation:
    view = viewed.ended[key]
    summary = f"{key} {ending_words(view.state, view.reason)} at {view.ended}"
    summary += f", after running in ClusterQueue {view.cluster_queue} from {view.admitted}" if view.admitted else ""
    summary += "" if view.attempt else ", and never ran"
    return replace(
        _gone(viewed.pool, key, view.state, summary),
        uid=view.uid,
        cluster_queue=view.cluster_queue,
        submitted=view.submitted,
        requests=view.requests,
    )


def _gone(pool: Pool, key: str, state: str, summary: str) -> Explanation:
    time_text = moment(pool.time_ms)
    return Explanation(pool=pool.name, seq=pool.seq, time=time_text, workload=key, state=state, summary=summary)


def _parts(workload: str) -> tuple[str | None, str]:
    if not (match := _WORKLOAD.fullmatch(workload)):
        raise InputError(f"{workload[:300]!a} is no workload's name; write NAME or NAMESPACE/NAME")
    return match[1], match[2]


def _find(viewed: ViewedPool, workload: str, rejected: list[str]) -> str:
    """A name alone means the live workload that has it, or else the one that had it. Namespace `default` wins a tie."""
    namespace, name = _parts(workload)
    likeliest = f"{namespace or 'default'}/{name}"
    live, gone = viewed.pool.state.workloads, [*viewed.ended, *rejected]
    if likeliest in live:
        return likeliest
    for keys in (live, gone):
        found = sorted({key for key in keys if key == likeliest or (not namespace and key.endswith(f"/{name}"))})
        if likeliest in found:
            return likeliest
        if len(found) > 1:
            raise InputError(f"several workloads are called {name}: {listed(found)}; write the namespace too")
        if found:
            return found[0]
    near = get_close_matches(likeliest, [*live, *gone][:_MOST_NAMES_COMPARED], n=1, cutoff=0.85)
    cure = f"did you mean {near[0]}?" if near else "check the pool, and for older work ask for the timeline"
    raise NotFoundError(f'workload "{workload}" is not live in pool {viewed.pool.name}, nor ended lately; {cure}')


async def _read_through(
    origin: Origin, pool: str, name: str, at: Moment | None, *, timeline: bool, brief: bool
) -> tuple[ViewedPool, Chronicle]:
    replica = ViewedReplica(pool)
    chronicle = Chronicle(replica, name, timeline=timeline)
    if archived := await archived_pool(origin, pool):
        await _read_archived(archived, replica, chronicle, name, at, BRIEF_WAIT_ENTRIES if brief else archived.seq)
    await read_into(origin, replica, at, chronicle.note)
    for key, view in chronicle.ended.items():  # the view forgets what ended long ago
        replica.viewed.ended.setdefault(key, view)
    return replica.viewed, chronicle


async def _read_archived(
    pool: ArchivedPool, replica: ViewedReplica, chronicle: Chronicle, name: str, at: Moment | None, wait_entries: int
) -> None:
    """Up to the last checkpoint by the moment. After each mention it follows a wait for so many entries, and leaps."""
    from fairlog.audit.archived.stories import mentions_of_last_lives

    async def leap_to(segment: Segment) -> None:
        if (start := last_readable(pool.catalog, segment)).last > replica.pool.seq:
            with chronicle.leap():
                await replica.load_checkpoint(pool, start)

    async def read_to(seq: int) -> None:
        await replica.take_archived(dataclasses.replace(pool, seq=seq), None, chronicle.note)

    if (end := last_checkpoint(pool, at)) is None:
        return
    mentions, mentioned_seq = mentions_of_last_lives(pool, name, at), 0
    for segment in pool.segments[: end.number]:
        if segment.number in mentions:
            await leap_to(pool.catalog.before(segment))
            await read_to(mentioned_seq := mentions[segment.number])
        if chronicle.follows_a_wait():
            await read_to(min(segment.last, mentioned_seq + wait_entries))
    await leap_to(end)
