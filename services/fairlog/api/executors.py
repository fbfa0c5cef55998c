"""The routes of executors: their heartbeats and orders, who is heard, and what their commands have written."""

import asyncio
from contextlib import suppress
from typing import Annotated, get_args

from msgspec import Meta
from prometheus_client import Gauge

from fairlog.api.backend import Backend
from fairlog.api.bodies import read_body
from fairlog.api.calls import Call, Query, Route, Seq
from fairlog.api.problems import forbidden
from fairlog.dispatch.orders import Orders
from fairlog.errors import FairlogError, InputError
from fairlog.heartbeats.overview import Executors, ExecutorState, read_executors
from fairlog.heartbeats.reading import Output, OutputQuery, read_output
from fairlog.heartbeats.wire import Heartbeat, Receipt
from fairlog.readmodel.reader import NoSuchPoolError
from fairlog_schemas.codec import decoder
from fairlog_schemas.diagnosis import show
from fairlog_schemas.parts import Name

_SURVEY_EVERY_S = 10
_EXECUTORS = Gauge("fairlog_executors", "Executors that send heartbeats.", ["pool", "state"])
_UNSERVED = Gauge("fairlog_unserved_workloads", "Workloads that need an executor that is not heard.", ["pool"])


class OrdersQuery(Query, frozen=True, kw_only=True):
    node: Name
    log: Annotated[str, Meta(description="With `after`, those of the last answer: wait up to 10 s for a change.")] = ""
    after: Seq = 0


async def executors(call: Call, _: Query) -> Executors:
    """The executors that send heartbeats, and the work that waits for one that is not heard."""
    backend, page = call.backend, await call.backend.reader.pools()
    for pool in page.items:
        if pool.name == call.pool:
            return await read_executors(backend.dispatcher.roll(pool.name), backend.reader, pool)
    raise NoSuchPoolError(call.pool, page.view)


async def output(call: Call, query: OutputQuery) -> Output:
    """What a workload's command has written, a part at a time. For those who may see its payload."""

    async def require(user: str | None, executor: str | None, cluster_queue: str | None) -> None:
        if not await call.rights().may_see(user, executor, cluster_queue):
            raise forbidden(f"{query.workload} is someone else's; ask its owner or an administrator of its queue")

    return await read_output(call.backend.dispatcher.outputs(call.pool), call.backend.reader, call.pool, query, require)


async def orders(call: Call, query: OrdersQuery) -> Orders:
    """What a node is to run. It is for `fairlog executor`, and may change in any release."""
    _require_node(call, query.node)
    return await call.backend.dispatcher.orders(call.pool, query.node, query.log, query.after)


async def heartbeat(call: Call, _: Query) -> Receipt:
    """Say that an executor lives, and how its pods are. It is for `fairlog executor`, and may change in any release."""
    try:
        beat = decoder(Heartbeat).decode(await read_body(call.request))
    except (ValueError, RecursionError) as error:
        raise InputError(f"the body is no heartbeat ({error}); run the same version of fairlog as the API") from None
    if beat.node:
        _require_node(call, beat.name)
    elif not call.caller.admin and beat.name not in call.caller.executors:
        raise forbidden(f"{show(call.caller.user or '')} is not executor {beat.name}; use that executor's token")
    return await call.backend.dispatcher.hear(call.pool, beat)


def _require_node(call: Call, node: str) -> None:
    if not call.caller.admin and f"{call.pool}/{node}" not in call.caller.nodes:
        refusal = f"{show(call.caller.user or '')} is not node {node} of pool {call.pool}"
        raise forbidden(f"{refusal}; ask an administrator to list you under `nodes` in the identity file")


async def survey(backend: Backend) -> None:
    """Keep the metrics, and attend to every pool that has nodes' executors, even if all of them are silent."""
    while True:
        await asyncio.sleep(_SURVEY_EVERY_S)
        with suppress(FairlogError):  # /readyz tells of an outage
            for pool in (await backend.reader.pools()).items:
                found = await read_executors(backend.dispatcher.roll(pool.name), backend.reader, pool)
                for state in get_args(ExecutorState):
                    _EXECUTORS.labels(pool.name, state).set(sum(each.state == state for each in found.items))
                _UNSERVED.labels(pool.name).set(sum(each.workloads for each in found.unserved))
                if any(each.kind == "node" for each in found.items):
                    backend.dispatcher.attend(pool.name)


ROUTES = (
    Route("/v1/pools/{pool}/executors", executors, Query, Executors),
    Route("/v1/pools/{pool}/output", output, OutputQuery, Output),
    Route("/v1/pools/{pool}/orders", orders, OrdersQuery, Orders, serves_nodes=True),
    Route("/v1/pools/{pool}/heartbeat", heartbeat, Query, Receipt, method="POST", body=Heartbeat, serves_nodes=True),
)
