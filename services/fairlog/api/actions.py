"""What a caller may do to a workload, so that the dashboard offers no more than that."""

from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from fairlog.api.calls import Call, Query, Route
from fairlog.api.problems import ProblemError
from fairlog.readmodel.reader import WorkloadQuery
from fairlog.readmodel.states import STATE_WORDS
from fairlog_schemas.events import WorkloadCancelled, WorkloadUpdated
from fairlog_schemas.parts import Name


class ActionsQuery(Query, frozen=True, kw_only=True):
    namespace: Name = "default"
    name: Annotated[Name, Meta(description="The workload's.")]


class Actions(Struct, frozen=True):
    """Those of `cancel`, `suspend`, `resume` and `prioritize` that fit the workload's state and the caller's rights."""

    allowed: list[str]


async def actions(call: Call, query: ActionsQuery) -> Actions:
    """What the caller may do to a live workload now."""
    namespace, name, rights, allowed = query.namespace, query.name, call.rights(), []
    wanted = WorkloadQuery(namespace=namespace, name=name, states=STATE_WORDS["live"])
    for view in (await call.backend.reader.workloads(call.pool, wanted)).items:
        resumes = view.state == "suspended"
        events = {
            "prioritize": WorkloadUpdated(namespace=namespace, name=name, priority=view.priority),
            "resume" if resumes else "suspend": WorkloadUpdated(namespace=namespace, name=name, active=resumes),
            "cancel": WorkloadCancelled(namespace=namespace, name=name),
        }
        for action, event in events.items():
            with suppress(ProblemError):
                await rights.require_report(event, view.user, view.executor, view.cluster_queue)
                await rights.require_lifting(event, view)
                allowed.append(action)
    return Actions(allowed)


ROUTES = (Route("/v1/pools/{pool}/actions", actions, ActionsQuery, Actions),)
