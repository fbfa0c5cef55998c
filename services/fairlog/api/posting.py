"""POST /v1/events."""

import asyncio
from collections.abc import Iterator

from aiohttp import web
from msgspec import Raw

from fairlog.api.bodies import read_events
from fairlog.api.calls import Call, Query, Route
from fairlog.api.drafts import Draft, draft_of, require_valid
from fairlog.api.hiding import shown_entry
from fairlog.api.permits import Permits
from fairlog.api.problems import ProblemError, problem, problem_of, problem_response
from fairlog.api.repeats import reused_keys
from fairlog.errors import InputError, UnavailableError
from fairlog.log.publisher import NoVerdictError
from fairlog.remote.wire import NOT_SENT, Caller, Problem, Verdict, Verdicts
from fairlog_schemas import events as ev
from fairlog_schemas.codec import encode
from fairlog_schemas.decisions import Rejected
from fairlog_schemas.ledger import Entry

_LONGEST_KEY = 1000
_QUICK_BYTES = 20_000  # more than this is read in a thread
_STATUS_OF_REASON = {"access_denied": 403, "internal_error": 500}
_KEPT_BACK = Verdict(
    status=503, reason=NOT_SENT, detail="it was not sent, as one before it had no verdict; send it again"
)


async def post_events(call: Call, _: Query) -> Raw | Verdicts | web.Response:
    """Send one event and get its ledger entry, or many and get a verdict for each."""
    body, key = await read_events(call.request), _idempotency_key(call.request)
    if isinstance(body, list):
        keyed = [(json, key and f"{key}#{index}") for index, json in enumerate(body)]
        return Verdicts(await _verdicts(call, keyed))
    (verdict,) = await _verdicts(call, [(body, key)])
    if verdict.reason is None:
        return verdict.entry
    return problem_response(problem(verdict.status, verdict.reason, verdict.detail or "", verdict.entry))


def _idempotency_key(request: web.Request) -> str | None:
    if (written := request.headers.get("Idempotency-Key")) is None:
        return None
    key = written[1:-1] if len(written) > 1 and written[0] == written[-1] == '"' else written  # the standard quotes it
    if not (0 < len(key) <= _LONGEST_KEY and key.isascii() and key.isprintable()):
        raise InputError(f"Idempotency-Key cannot be used; write 1 to {_LONGEST_KEY:,} printable ASCII characters")
    return key


async def _verdicts(call: Call, keyed: list[tuple[bytes, str | None]]) -> list[Verdict]:
    is_quick = sum(len(json) for json, _ in keyed) <= _QUICK_BYTES
    drafts, verdicts = _drafts(call.caller, keyed) if is_quick else await asyncio.to_thread(_drafts, call.caller, keyed)
    for turn in [drafts] if call.caller.admin else _turns(drafts):
        try:
            await _send(call, turn, verdicts)
        except UnavailableError as error:
            # One problem for the request would say of all its events that they are stored.
            is_partly_stored = isinstance(error, NoVerdictError) and (verdicts or len(turn) < len(drafts))
            if not is_partly_stored and not any(verdict.entry for verdict in verdicts.values()):
                raise
            verdicts = dict.fromkeys(turn, _refusal(problem_of(error))) | verdicts
            break
    return [verdicts.get(index, _KEPT_BACK) for index in range(len(keyed))]


def _drafts(caller: Caller, keyed: list[tuple[bytes, str | None]]) -> tuple[dict[int, Draft], dict[int, Verdict]]:
    drafts, refusals = {}, {}
    for index, (json, key) in enumerate(keyed):
        try:
            drafts[index] = draft_of(json, caller, key)
        except ProblemError as error:
            refusals[index] = _refusal(error.problem)
    return drafts, refusals


def _turns(drafts: dict[int, Draft]) -> Iterator[dict[int, Draft]]:
    """Whose a name is cannot be checked until an earlier submission under that name has its verdict."""
    turn: dict[int, Draft] = {}
    submitted: set[tuple[str, str, str]] = set()
    for index, draft in drafts.items():
        if not submitted.isdisjoint(_names(draft, ev.WorkloadReport)):
            yield turn
            turn, submitted = {}, set()
        turn[index] = draft
        submitted.update(_names(draft, ev.WorkloadArrival))
    yield turn


def _names(draft: Draft, kind: type[ev.WorkloadEvent]) -> list[tuple[str, str, str]]:
    return [(draft.pool, event.namespace, event.name) for event, _ in draft.parts if isinstance(event, kind)]


async def _send(call: Call, drafts: dict[int, Draft], verdicts: dict[int, Verdict]) -> None:
    permits, allowed = Permits(call, drafts.values()), {}
    for index, draft in drafts.items():
        try:
            await permits.require(draft)
            require_valid(draft)
            allowed[index] = draft.fields
        except ProblemError as error:
            verdicts[index] = _refusal(error.problem)
    if not allowed:
        return
    entries = await (await call.backend.client()).send(allowed.values())
    last_seqs = {entry.pool: entry.seq for entry in entries}
    await asyncio.gather(*(call.backend.let_the_view_reach(pool, seq) for pool, seq in last_seqs.items()))
    rights = {pool: permits.rights(pool) for pool in last_seqs}
    sent = {index: (drafts[index], entry) for index, entry in zip(allowed, entries, strict=True)}
    first_uses = await reused_keys(call.backend.settings, sent)
    for index, (_, entry) in sent.items():
        verdicts[index] = _verdict(entry, await shown_entry(rights[entry.pool], encode(entry)), first_uses.get(index))


def _verdict(entry: Entry, shown: bytes, key_first_used: int | None) -> Verdict:
    if key_first_used:
        detail = f"the Idempotency-Key was used for another event, at seq {key_first_used}; give this one a new key"
        return Verdict(status=422, reason="idempotency_key_reused", detail=detail, entry=Raw(shown))
    if isinstance(refusal := entry.refusal, Rejected):
        status = _STATUS_OF_REASON.get(refusal.reason, 422)
        return Verdict(status=status, reason=refusal.reason, detail=refusal.message, entry=Raw(shown))
    return Verdict(status=200, entry=Raw(shown))


def _refusal(found: Problem) -> Verdict:
    return Verdict(status=found.status, reason=found.reason, detail=found.detail)


ROUTES = (Route("/v1/events", post_events, Query, Entry, method="POST", serves_checks=True),)
