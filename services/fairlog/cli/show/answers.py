"""Answering `fairlog get` from any reader."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import click
import msgspec

from fairlog.cli.output import duration, echo_json, note, printable, sections
from fairlog.cli.show import checks, nodes, queues, times, trackers, workloads
from fairlog.cli.show.pages import in_one_namespace, one_page, only, workloads_on_node
from fairlog.errors import InputError
from fairlog.readmodel.reader import (
    DEFAULT_PAGE_SIZE,
    GROUPS,
    HOLDING_STATES,
    MAX_PAGE_SIZE,
    NODES,
    RESERVATIONS,
    USERS,
    WINDOWS,
    Freshness,
    NoSuchPoolError,
    NotFoundError,
    Page,
    Reader,
    V,
    WorkloadQuery,
)
from fairlog.readmodel.views import LocalQueueView, QueueView, ReservationView, WorkloadState, WorkloadView
from fairlog_schemas.codec import encode_hook

_NO_DOMAINS = ": one is listed once a node has the labels of all its levels"
_QUEUE_KINDS = {"cohorts": "cohort", "clusterqueues": "cluster_queue", "localqueues": "local_queue"}


class Question(msgspec.Struct, frozen=True, kw_only=True):
    kind: str
    name: str | None
    pool: str
    namespace: str | None
    queue: str | None
    user: str | None
    group: str | None
    states: tuple[WorkloadState, ...]
    prefix: str | None
    line: str | None
    node: str | None = None
    level: str | None
    limit: int | None
    after: str | None
    output: str


class Answer:
    """Ages are counted up to `now_ms`. Nothing is printed until all has been read."""

    def __init__(self, reader: Reader, question: Question, now_ms: int) -> None:
        self._reader = reader
        self._asked = question
        self._now_ms = now_ms

    async def show(self) -> None:
        kinds: dict[str, Callable[[], Awaitable[None]]] = {
            "pools": self._pools,
            "workloads": self._workloads if self._asked.name is None else self._workload,
            "nodes": self._nodes,
            "users": self._trackers,
            "groups": self._trackers,
            "reservations": self._reservations,
            "budgets": self._budgets,
            "shares": self._shares,
            "windows": self._windows,
            "topology": self._topology,
            "checks": self._checks,
            "config": self._config,
        }
        try:
            await kinds.get(self._asked.kind, self._queues)()
        except NoSuchPoolError as error:
            if self._asked.pool != "default" or self._asked.name is not None:
                _warn(error.view)
                raise NotFoundError(printable(str(error))) from None
            self._list(Page(items=[], total=0, view=error.view), str, "; `fairlog get pools` lists the pools")

    async def _pools(self) -> None:
        page = await self._reader.pools()
        page = only(page, lambda pool: self._asked.name in (None, pool.name))
        self._print(page, queues.pools_table, queues.pool_details)

    async def _queues(self) -> None:
        asked = self._asked
        whole = await self._reader.queues(asked.pool)

        def wanted(queue: QueueView | LocalQueueView) -> bool:
            if isinstance(queue, QueueView):
                kind, names, namespace = str(queue.kind), [queue.name], None
            else:
                kind, names, namespace = "local_queue", [queue.name, f"{queue.namespace}/{queue.name}"], queue.namespace
            return (
                kind == _QUEUE_KINDS.get(asked.kind, kind)
                and asked.name in (None, *names)
                and asked.namespace in (None, namespace)
            )

        page = only(whole, wanted)  # by key, so a ClusterQueue comes before a cohort or LocalQueue of its name
        if asked.name is not None and all(isinstance(queue, LocalQueueView) for queue in page.items):
            page = in_one_namespace(page, lambda queue: queue.namespace if isinstance(queue, LocalQueueView) else "")
        self._print(page, queues.queues_tables, lambda queue: queues.queue_details(queue, whole.items))

    async def _workloads(self) -> None:
        asked = self._asked
        query = self._query(asked.namespace, None)
        if asked.node is None:
            page = await self._reader.workloads(asked.pool, query)
        else:
            page = await workloads_on_node(self._reader, asked.pool, query, asked.node)
        is_all = len(page.items) == page.total
        self._list(page, lambda rows: self._table(workloads.with_lines_in_order(rows) if is_all else rows))

    async def _workload(self) -> None:
        page = await self._reader.workloads(self._asked.pool, self._query(*self._split_name()))
        self._print(in_one_namespace(page, lambda workload: workload.namespace), str, workloads.workload_details)

    def _query(self, namespace: str | None, name: str | None) -> WorkloadQuery:
        asked = self._asked
        return WorkloadQuery(
            namespace=namespace,
            name=name,
            prefix=asked.prefix or "",
            queue=asked.queue,
            user=asked.user,
            group=asked.group,
            states=asked.states,
            line=asked.line,
            limit=(asked.limit or DEFAULT_PAGE_SIZE) if name is None else MAX_PAGE_SIZE,
            after=asked.after,
        )

    def _split_name(self) -> tuple[str | None, str | None]:
        namespace, name = self._asked.namespace, self._asked.name
        if name is None or "/" not in name:
            return namespace, name
        written, name = name.split("/", 1)
        if namespace not in (None, written):
            raise InputError("the name and --namespace give different namespaces; give only one")
        return written, name

    def _table(self, rows: Sequence[WorkloadView]) -> str:
        return workloads.workloads_table(rows, self._now_ms)

    async def _nodes(self) -> None:
        page = await self._reader.rows(self._asked.pool, NODES, self._asked.name)
        self._print(one_page(page, self._asked.limit, self._asked.after), nodes.nodes_table, nodes.node_details)

    async def _trackers(self) -> None:
        asked, running = self._asked, ""
        title, table = ("USER", USERS) if asked.kind == "users" else ("GROUP", GROUPS)
        name = "" if (asked.name, table) == (trackers.NO_USER, USERS) else asked.name
        page = await self._reader.rows(asked.pool, table, name)
        if name is not None and page.items and asked.output == "table":
            user, group = (name, None) if table is USERS else (None, name)
            held = await self._reader.workloads(
                asked.pool, WorkloadQuery(user=user, group=group, states=HOLDING_STATES)
            )
            more = f"{len(held.items):,} of {held.total:,}. `fairlog get workloads --{title.lower()}` lists them all."
            running = sections(self._table(held.items), more if held.next else "")
        self._print(
            one_page(page, asked.limit, asked.after),
            lambda rows: trackers.trackers_table(title, rows),
            lambda tracker: sections(trackers.tracker_details(title, tracker), running),
            f": a {title.lower()} is listed only while it holds something",
        )

    async def _reservations(self) -> None:
        namespace, name = self._split_name()

        def wanted(each: ReservationView) -> bool:
            found = (*each.workload.split("/"), each.cluster_queue, each.user or "")
            given = (namespace, name, self._asked.queue, self._asked.user)
            return all(one in (None, other) for one, other in zip(given, found, strict=True))

        page = only(await self._reader.rows(self._asked.pool, RESERVATIONS), wanted)
        if name is not None:
            page = in_one_namespace(page, lambda each: each.workload.partition("/")[0])
        self._print(page, workloads.reservations_table, workloads.reservation_details)

    async def _budgets(self) -> None:
        name, page = self._asked.name, await self._reader.budgets(self._asked.pool, self._now_ms)
        page = only(page, lambda each: name in (None, each.name))
        if name is not None and not page.items:
            raise NotFoundError(printable(f'budget "{name}" not found{self._where()}'))
        self._list(page, times.budgets_table)

    async def _shares(self) -> None:
        asked, page = self._asked, await self._reader.shares(self._asked.pool, self._now_ms)
        page = only(page, lambda each: asked.name in (None, each.name) and asked.queue in (None, each.within))
        self._list(page, times.shares_table, ": usage is remembered only if pool.set gives a usage_half_life_s")

    async def _windows(self) -> None:
        page = await self._reader.rows(self._asked.pool, WINDOWS, self._asked.name)
        self._print(page, times.windows_table, times.window_details)

    async def _topology(self) -> None:
        asked, whole = self._asked, await self._reader.topology(self._asked.pool)
        page = only(whole, lambda each: asked.name in (None, each.topology))
        if asked.name is not None and not page.items:
            raise NotFoundError(printable(f'topology "{asked.name}" not found{self._where()}{_NO_DOMAINS}'))
        levels = dict.fromkeys(each.level for each in page.items)
        if levels and asked.level is not None and asked.level not in levels:
            raise InputError(printable(f'there is no level "{asked.level}"; choose from {", ".join(levels)}'))
        self._list(only(page, lambda each: asked.level in (None, each.level)), nodes.domains_table, _NO_DOMAINS)

    async def _checks(self) -> None:
        page = only(await self._reader.checks(self._asked.pool), lambda each: self._asked.name in (None, each.name))
        self._print(page, partial(checks.checks_table, self._now_ms), partial(checks.check_details, self._now_ms))

    async def _config(self) -> None:
        import yaml

        page = await self._reader.config(self._asked.pool)
        events = [msgspec.structs.replace(event, pool=self._asked.pool) for event in page.items]
        self._list(
            msgspec.structs.replace(page, items=events),
            lambda rows: yaml.dump_all(  # ASCII only, with escapes for the rest
                msgspec.to_builtins(rows, enc_hook=encode_hook),
                Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper),
                sort_keys=False,
            ).removesuffix("\n"),
        )

    def _print(
        self, page: Page[V], as_table: Callable[[Sequence[V]], str], in_detail: Callable[[V], str], hint: str = ""
    ) -> None:
        asked = self._asked
        if asked.name is None:
            return self._list(page, as_table, hint)
        _warn(page.view)
        if not page.items:
            raise NotFoundError(printable(f'{asked.kind[:-1]} "{asked.name}" not found{self._where()}{hint}'))
        return echo_json(page.items[0]) if asked.output == "json" else click.echo(in_detail(page.items[0]))

    def _list(self, page: Page[Any], as_table: Callable[[Sequence[Any]], str], hint: str = "") -> None:
        _warn(page.view)
        if self._asked.output == "json":
            echo_json(page)
        elif page.items:
            click.echo(as_table(page.items))
            if page.next:
                note(f"{len(page.items):,} of {page.total:,}. For the next page, add --after {shlex.quote(page.next)}")
        else:
            asked = self._asked
            filtered = (asked.queue, asked.user, asked.group, asked.prefix, asked.line, asked.node, asked.after) != (
                None,
            ) * 7
            matching = "matching " if filtered or asked.states != WorkloadQuery().states else ""
            note(f"No {matching}{asked.kind} found{self._where()}{hint}.")

    def _where(self) -> str:
        namespace = "" if self._asked.namespace is None else f' in namespace "{self._asked.namespace}"'
        return (
            ""
            if self._asked.kind == "pools"
            else f'{namespace} {"of" if namespace else "in"} pool "{self._asked.pool}"'
        )


def _warn(view: Freshness) -> None:
    if view.silent_s is not None:
        note(f"warning: no projector has updated this view for {duration(view.silent_s)}; see `fairlog status`")
    elif view.behind:
        note(f"warning: this view is about {view.behind:,} entries behind the ledger")
    if view.rebuilding:
        note("warning: the view is being rebuilt, so some pools may be missing")
